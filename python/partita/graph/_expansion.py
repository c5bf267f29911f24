"""Multi-label energy minimization with alpha-expansion and alpha-beta swap moves."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from partita import _checks, _core
from partita._input import create_runner
from partita._keywords import Progress, takes_runner
from partita._labels import LabelArray, check_label_indices, check_label_range
from partita.graph._capacities import as_capacity_matrix, as_flat_array, as_native_array
from partita.graph._edges import Edges, Offset, build_grid_edges
from partita.graph._sparse import Matrix


@takes_runner
def alpha_expansion[Key: Offset](
    unary: ArrayLike,
    pairwise: ArrayLike,
    edges: Mapping[Key, ArrayLike] | Matrix | None = None,
    *,
    initial: ArrayLike | None = None,
    max_cycles: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> LabelArray:
    """Minimize a multi-label energy with alpha-expansion or alpha-beta swap moves.

    The energy is the sum of ``unary[p, label[p]]`` over the nodes and of
    ``weight * pairwise[label[p], label[q]]`` over the edges.

    Parameters
    ----------
    unary : array_like of shape (..., L)
        Cost of each of the L labels at each node. The leading axes are a grid of 1 to 3 axes, or
        the nodes of a graph. Infinity forbids a label.
    pairwise : array_like of shape (L, L), or float
        Cost of each pair of labels. A scalar is the cost of any two different labels (the Potts
        model).
    edges : mapping or sparse matrix, optional
        Offsets and weights as in `grid_max_flow`, or a square matrix in which each entry is an
        edge. Only the upper triangle of a symmetric matrix is used. By default, face neighbors
        are connected with weight 1.
    initial : array_like of int, of shape ``unary.shape[:-1]``, optional
        Initial labels. By default, the label of minimum unary cost at each node.
    max_cycles : int, optional
        Maximum number of cycles over the labels. By default, the cycles continue until the energy
        stops decreasing.

    Returns
    -------
    labels : ndarray of int32, of shape ``unary.shape[:-1]``
        Label indices from 0 to ``L - 1``. No single move lowers their energy, unless `max_cycles`
        was reached.

    Raises
    ------
    ValueError
        If the shapes disagree, a cost is NaN, an edge weight is negative, or `unary` forbids every
        label at a node.

    See Also
    --------
    grid_max_flow : The minimum cut, which solves two-label problems exactly.

    Notes
    -----
    If `pairwise` is a metric, a cycle computes one minimum cut per label, in which any node can
    take that label (expansion). Otherwise it computes one cut per pair of labels, in which the
    nodes with those labels can exchange them (swap).

    References
    ----------
    .. [1] Y. Boykov, O. Veksler and R. Zabih, "Fast approximate energy minimization via graph
           cuts", IEEE TPAMI, 2001.

    Examples
    --------
    >>> import partita as pt
    >>> pt.graph.alpha_expansion([[[0, 9], [2, 0], [0, 9]]], [[0, 3], [3, 0]])
    array([[0, 0, 0]], dtype=int32)
    """
    run_options = create_runner(threads, progress)
    unary_costs = _check_unary(unary)
    shape = unary_costs.shape[:-1]
    label_count = unary_costs.shape[-1]
    pairwise_costs = _check_pairwise(pairwise, label_count)
    graph = _build_edges(edges, shape)
    cost_dtype = _select_cost_dtype(unary_costs, pairwise_costs, graph)
    labels = _core.cuts.minimize_energy(
        graph.build_network(),
        graph.forward_weights,
        as_flat_array(unary_costs.astype(cost_dtype, copy=False)),
        as_flat_array(pairwise_costs),
        None if initial is None else _check_initial_labels(initial, shape, label_count),
        sys.maxsize if max_cycles is None else _checks.check_integer("max_cycles", max_cycles),
        run_options,
    )
    return labels.reshape(shape)


def _check_unary(unary: ArrayLike) -> NDArray[Any]:
    costs = as_native_array("unary", unary)
    if costs.ndim < 2 or costs.size == 0:
        raise ValueError(f"unary must have a non-empty shape (nodes..., labels), got {costs.shape}")
    if costs.dtype.kind != "f":
        return costs
    min_cost = costs.min()
    if not min_cost > -np.inf:
        raise ValueError(f"unary must be finite or +inf, got {min_cost}")
    if costs.max() == np.inf:
        infeasible_nodes = np.flatnonzero(np.isinf(costs).all(axis=-1))
        if infeasible_nodes.size:
            raise ValueError(
                "unary must allow a label at every node, got only +inf at node "
                f"{infeasible_nodes[0]}: the hard constraints conflict"
            )
    return costs


def _check_pairwise(pairwise: ArrayLike, label_count: int) -> NDArray[Any]:
    """Return the matrix of pairwise costs. A scalar is expanded to the Potts model."""
    costs = as_native_array("pairwise", pairwise)
    if costs.ndim == 0:
        costs = np.where(np.eye(label_count, dtype=bool), costs.dtype.type(0), costs)
    expected_shape = (label_count, label_count)
    if costs.shape != expected_shape:
        raise ValueError(f"pairwise must have shape {expected_shape}, got {costs.shape}")
    return costs


def _check_initial_labels(
    initial: ArrayLike, shape: tuple[int, ...], label_count: int
) -> NDArray[np.uint32]:
    labels = check_label_indices("initial", initial, shape)
    check_label_range("initial", labels, label_count - 1)
    return as_flat_array(labels.astype(np.uint32))


def _build_edges(edges: Mapping[Any, ArrayLike] | Matrix | None, shape: tuple[int, ...]) -> Edges:
    if edges is None:
        face_offsets = np.eye(len(shape), dtype=int)[::-1]
        edges = {tuple(offset): 1 for offset in face_offsets}
    if isinstance(edges, Mapping):
        graph = build_grid_edges("edges", edges, shape)
        for offset, forward, backward in zip(
            edges, graph.forward_weights, graph.backward_weights, strict=True
        ):
            if forward is not backward:
                raise ValueError(f"edges[{offset!r}] must be one weight per edge, got a pair")
        return graph
    csr = as_capacity_matrix("edges", edges)
    if shape != csr.shape[:1]:
        raise ValueError(
            f"edges must have one row per node of unary, whose nodes have shape {shape}, "
            f"got shape {csr.shape}"
        )
    is_symmetric = (csr - csr.T).count_nonzero() == 0
    coo = sparse.triu(csr) if is_symmetric else csr.tocoo()
    endpoints = np.column_stack([coo.row, coo.col]).astype(np.uint32)
    weights = as_flat_array(as_native_array("edges", coo.data))
    return Edges(shape, [], endpoints, [weights], [])


def _select_cost_dtype(
    unary_costs: NDArray[Any], pairwise_costs: NDArray[Any], graph: Edges
) -> type[np.generic]:
    """Return the narrowest dtype that holds the costs, and in which no sum at a node overflows."""
    arrays = (unary_costs, pairwise_costs, *graph.forward_weights)
    if any(array.dtype.kind == "f" for array in arrays):
        return np.float64
    if graph.endpoints is None:
        max_degree = 2 * len(graph.offsets)
    else:
        max_degree = int(np.bincount(graph.endpoints.reshape(-1)).max(initial=0))
    max_weight = max([1, *map(_compute_max_magnitude, graph.forward_weights)])
    max_pairwise_cost = max(_compute_max_magnitude(pairwise_costs), 1)
    node_sum_bound = 32 * max(max_degree, 1) * max_weight * max_pairwise_cost
    is_unary_wide = unary_costs.itemsize > 4 and _compute_max_magnitude(unary_costs) >= 2**31
    return np.int64 if is_unary_wide or node_sum_bound >= 2**31 - 2**10 else np.int32


def _compute_max_magnitude(array: NDArray[np.integer]) -> int:
    return max(int(array.max(initial=0)), -int(array.min(initial=0)))
