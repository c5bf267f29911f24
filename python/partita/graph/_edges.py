"""The edges of graph cut problems, built from grid offsets or from an adjacency matrix."""

import math
import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from partita import _core
from partita.graph._capacities import as_flat_array, as_native_array, broadcast_to_nodes
from partita.graph._sparse import as_uint32_indices, check_index_limit

#: The displacement to a neighbor along each axis. A 1-D grid also accepts a plain integer.
type Offset = int | tuple[int, ...]
#: Maps each offset to its edge weights, or to a pair of forward and backward weights.
type GridEdges[Key: Offset] = Mapping[Key, ArrayLike | tuple[ArrayLike, ArrayLike]]


class Edges(NamedTuple):
    """Either a grid with a weight array per offset, or `endpoints` with a single weight array."""

    shape: tuple[int, ...]
    offsets: list[tuple[int, ...]]
    endpoints: NDArray[np.uint32] | None
    forward_weights: list[NDArray[Any]]
    backward_weights: list[NDArray[Any]]

    def build_network(self) -> _core.cuts.Network:
        """Return the graph's topology in the format of the Rust extension."""
        if self.endpoints is not None:
            return _core.cuts.Network.from_edges(self.shape[0], self.endpoints)
        missing_axis_count = 3 - len(self.shape)
        shape_3d = (1,) * missing_axis_count + self.shape
        offsets_3d = [(0,) * missing_axis_count + offset for offset in self.offsets]
        return _core.cuts.Network.grid(shape_3d, offsets_3d)

    def copy_weights(self) -> Edges:
        """Return edges that own their weights. An array that is used twice is copied once."""
        originals = {id(array): array for array in self.forward_weights + self.backward_weights}
        copies = {key: array.copy() for key, array in originals.items()}
        return self._replace(
            forward_weights=[copies[id(array)] for array in self.forward_weights],
            backward_weights=[copies[id(array)] for array in self.backward_weights],
        )


def build_grid_edges(name: str, edges: GridEdges[Any], shape: tuple[int, ...]) -> Edges:
    """Validate a mapping from offsets to weights, and return the edges of a grid of `shape`."""
    if not isinstance(edges, Mapping):
        raise TypeError(f"{name} must map offsets to weights, got a {type(edges).__name__}")
    if not 1 <= len(shape) <= 3 or 0 in shape:
        raise ValueError(f"the grid must have 1 to 3 non-empty axes, got shape {shape}")
    check_index_limit("the grid", math.prod(shape), "nodes")
    grid = Edges(shape, [], None, [], [])
    for offset, weights in edges.items():
        grid.offsets.append(_check_offset(name, offset, shape))
        directions = weights if isinstance(weights, tuple) and len(weights) == 2 else (weights,)
        arrays = [broadcast_to_nodes(f"{name}[{offset!r}]", value, shape) for value in directions]
        grid.forward_weights.append(arrays[0])
        grid.backward_weights.append(arrays[-1])
    return grid


def build_matrix_edges(
    name: str, csr: sparse.csr_array[Any], excluded_nodes: tuple[int, int] | None
) -> Edges:
    """Pair each arc of `csr` with its reverse arc, omitting the arcs of `excluded_nodes`."""
    node_count = csr.shape[0]
    row_offsets = as_flat_array(as_uint32_indices(csr.indptr))
    column_indices = as_flat_array(as_uint32_indices(csr.indices[: csr.nnz]))
    if column_indices.max(initial=0) >= max(node_count, 1):
        raise ValueError(
            f"{name} must have column indices below {node_count}, got {column_indices.max()}"
        )
    endpoints, forward_indices, backward_indices = _core.cuts.pair_arcs(
        row_offsets, column_indices, excluded_nodes or (node_count, node_count)
    )
    capacities = as_native_array(name, csr.data[: csr.nnz])
    # The index of a missing arc points to this appended zero.
    capacities = np.append(capacities, capacities.dtype.type(0))
    forward_weights = [capacities.take(forward_indices)]
    backward_weights = [capacities.take(backward_indices)]
    return Edges((node_count,), [], endpoints, forward_weights, backward_weights)


def _check_offset(name: str, offset: Offset, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return `offset` as a tuple that is clamped to the extent of the grid."""
    components = offset if isinstance(offset, tuple) else (offset,)
    is_integral = all(isinstance(component, numbers.Integral) for component in components)
    if len(components) != len(shape) or not is_integral:
        raise ValueError(f"each offset of {name} must be {len(shape)} integers, got {offset!r}")
    return tuple(
        max(-length, min(int(component), length))
        for component, length in zip(components, shape, strict=True)
    )
