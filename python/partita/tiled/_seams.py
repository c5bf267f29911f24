"""Which pieces of two neighbouring tiles belong together."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partita.tiled._layout import Index, steps
from partita.tiled._pieces import Face

type Weights = NDArray[np.float32]

#: The weight of an edge that is merged unconditionally, and of one that only `min_size` can merge.
JOINED = np.float32(-np.inf)
SEPARATE = np.float32(np.inf)

# Two regions are one if they share more than this part of the smaller, where both tiles see.
_OVERLAP = 0.5
# They also are if both tiles carry them across the seam for so many pairs of pixels. Fewer may be
# only an outline that the tiles place a little differently.
_AGREED_PAIRS = (48, 48, 384)  # By the axes that the seam runs along.


class Pairs(NamedTuple):
    """Neighbouring valid pixels p and q on the two sides of a seam. p is in the first tile."""

    #: The labels of p and q in the first tile's view, and in the second's.
    first: tuple[NDArray[Any], NDArray[Any]]
    second: tuple[NDArray[Any], NDArray[Any]]
    faces: tuple[Face, Face]


class Edges(NamedTuple):
    """Pairs of pieces that touch."""

    #: Shape (m, 2).
    nodes: NDArray[np.int64]
    #: The number of adjacent pixel pairs of each.
    lengths: NDArray[np.int64]
    weights: Weights


#: Returns each pair's weight: `JOINED`, `SEPARATE`, or that of a deferred merge.
type Rule = Callable[[Pairs], Weights]


def by_own_view(pairs: Pairs) -> Weights:
    """For a method that is never wrong to join two pixels, however little it sees."""
    return np.where(pairs.first[0] == pairs.first[1], JOINED, SEPARATE)


def by_name(pairs: Pairs) -> Weights:
    """For labels that mean the same in every tile."""
    return np.where(pairs.first[0] == pairs.second[1], JOINED, SEPARATE)


def by_overlap(pairs: Pairs) -> Weights:
    """For views that may disagree. Joining whatever both carry across would leak and chain."""
    own, other = (face.layers.ravel() for face in pairs.faces)
    p, q = pairs.first[0], pairs.second[1]
    shared = _occurrences(_keys(p, q), _keys(own, other))
    smaller = np.minimum(np.bincount(own)[p], np.bincount(other)[q])
    agreed = (p == pairs.first[1]) & (q == pairs.second[0])
    length = _occurrences(_keys(p, q), _keys(p, q)[agreed])
    is_long = length >= _AGREED_PAIRS[pairs.faces[0].nodes.ndim]
    return np.where((shared > _OVERLAP * smaller) | is_long, JOINED, SEPARATE)


def find_deferred_weights(pairs: Pairs) -> Weights:
    """For views that defer every uncertain merge across a seam."""
    return np.minimum(
        _look_up_weights(pairs.faces[0], *pairs.first),
        _look_up_weights(pairs.faces[1], *pairs.second),
    )


def _look_up_weights(face: Face, p_labels: NDArray[Any], q_labels: NDArray[Any]) -> Weights:
    """Return the weight at which the view of `face` merges each two labels."""
    merge_keys = _keys(face.merge_labels.min(axis=1), face.merge_labels.max(axis=1))
    pair_keys = _keys(np.minimum(p_labels, q_labels), np.maximum(p_labels, q_labels))
    is_deferred = np.isin(pair_keys, merge_keys)
    order = np.argsort(merge_keys)
    merge_indices = order[np.searchsorted(merge_keys, pair_keys[is_deferred], sorter=order)]
    weights = np.where(p_labels == q_labels, JOINED, SEPARATE)
    weights[is_deferred] = face.merge_weights[merge_indices]
    return weights


def contacts(first: Face, second: Face, side: Index, connectivity: int, rule: Rule) -> Edges:
    """Return an edge for each two pieces that touch, with the minimum weight of their pairs.

    `second` is the tile on that `side` of `first`.
    """
    middles = [n // 2 for n in first.layers.shape]
    crossing = list(zip(filter(None, side), middles, strict=False))
    near = tuple(middle - (by > 0) for by, middle in crossing)
    far = tuple(middle - (by < 0) for by, middle in crossing)
    at_p = np.stack([first.nodes, first.layers[near], second.layers[near]])
    at_q = np.stack([second.nodes, first.layers[far], second.layers[far]])
    cut = {-1: slice(1, None), 0: slice(None), 1: slice(-1)}
    slants = steps(first.nodes.ndim, connectivity - len(crossing))
    p = np.hstack([at_p[:, *(cut[by] for by in slant)].reshape(3, -1) for slant in slants])
    q = np.hstack([at_q[:, *(cut[-by] for by in slant)].reshape(3, -1) for slant in slants])
    valid = (p[0] >= 0) & (q[0] >= 0)
    p, q = p[:, valid], q[:, valid]
    pair_weights = rule(Pairs((p[1], q[1]), (p[2], q[2]), (first, second)))
    keys = _keys(p[0], q[0])
    touching, edge_of_pair, lengths = np.unique(keys, return_inverse=True, return_counts=True)
    weights = np.full(len(touching), SEPARATE)
    np.minimum.at(weights, edge_of_pair, pair_weights)
    return Edges(_split_keys(touching), lengths, weights)


def find_edges_along_seam(face: Face, is_small: NDArray[np.bool_]) -> Edges:
    """Return the edges from small pieces to their neighbors in `face`, as a last resort.

    A region under `min_size` that crosses a seam may touch no other across it.
    """
    keys = [np.zeros(0, np.int64)]
    for axis in range(face.nodes.ndim):
        nodes = np.moveaxis(face.nodes, axis, 0)
        is_boundary = (nodes[:-1] != nodes[1:]) & (nodes[:-1] >= 0) & (nodes[1:] >= 0)
        keys.append(_keys(nodes[:-1][is_boundary], nodes[1:][is_boundary]))
    pairs = _split_keys(np.unique(np.concatenate(keys)))
    pairs = pairs[is_small[pairs].any(axis=1)]
    return Edges(pairs, np.zeros(len(pairs), np.int64), np.full(len(pairs), SEPARATE))


def _split_keys(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1)


def _keys(high: NDArray[Any], low: NDArray[Any]) -> NDArray[np.int64]:
    return np.asarray(high.astype(np.int64) << 32 | low)


def _occurrences(keys: NDArray[np.int64], among: NDArray[np.int64]) -> NDArray[np.intp]:
    among = np.sort(among)
    return np.searchsorted(among, keys, "right") - np.searchsorted(among, keys)
