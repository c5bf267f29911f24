"""Maximum flow and minimum s-t cut."""

import threading
from collections.abc import Mapping
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks, _core
from partita._input import Runner, create_runner
from partita._keywords import Progress, takes_runner
from partita.graph._capacities import (
    as_capacity_matrix,
    as_native_array,
    broadcast_to_nodes,
    check_capacities,
)
from partita.graph._edges import Edges, GridEdges, Offset, build_grid_edges, build_matrix_edges
from partita.graph._sparse import Matrix

type AxisIndex = ArrayLike | slice | EllipsisType | None
type ArrayIndex = AxisIndex | tuple[AxisIndex, ...]

_NO_NODES = np.empty(0, np.uint32)


class Cut(NamedTuple):
    """A minimum s-t cut."""

    #: The maximum flow, which equals the cut's capacity. An exact `int` if all inputs are integers.
    flow: int | float
    #: The nodes that are reachable from the source in the residual graph. This is the smallest
    #: source side of any minimum cut.
    source_side: NDArray[np.bool_]


class CutProblem(NamedTuple):
    """A minimum cut problem. The Rust extension reads these fields by name."""

    network: _core.cuts.Network
    source: NDArray[Any]
    sink: NDArray[Any]
    #: The forward and the backward edge capacities.
    along: list[NDArray[Any]]
    back: list[NDArray[Any]]


@takes_runner
def max_flow(
    capacities: Matrix,
    source: int,
    sink: int,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Cut:
    """Compute the maximum flow and a minimum s-t cut of a directed graph.

    Parameters
    ----------
    capacities : sparse matrix or array_like of shape (N, N)
        Entry ``[i, j]`` is the capacity of the arc from node i to node j: an integer, a float or
        infinity.
    source, sink : int
        Indices of two different nodes.

    Returns
    -------
    cut : Cut
        ``flow``, and ``source_side``, a bool array of shape (N,).

    Raises
    ------
    ValueError
        If a capacity is negative or NaN, or a path of infinite capacity connects the source to the
        sink.

    See Also
    --------
    grid_max_flow : The same for the implicit graph of a pixel grid.
    MaxFlow : Reuses the flow after terminal capacities change.

    Notes
    -----
    The search trees are reused and repaired as in [1]_, breadth-first and with excesses as in
    [2]_. Pseudoflow [3]_ completes the flows that need long paths. The time is nearly linear on
    image graphs.

    References
    ----------
    .. [1] Y. Boykov and V. Kolmogorov, "An experimental comparison of min-cut/max-flow algorithms
           for energy minimization in vision", IEEE TPAMI, 2004.
    .. [2] A. V. Goldberg et al., "Faster and more dynamic maximum flow by incremental
           breadth-first search", ESA, 2015.
    .. [3] D. S. Hochbaum, "The pseudoflow algorithm: a new algorithm for the maximum-flow
           problem", Operations Research, 2008.

    Examples
    --------
    >>> import partita as pt
    >>> pt.graph.max_flow([[0, 5, 1], [0, 0, 2], [0, 0, 0]], 0, 2)
    Cut(flow=3, source_side=array([ True,  True, False]))
    """
    run_options = create_runner(threads, progress)
    csr = as_capacity_matrix("capacities", capacities)
    node_count = csr.shape[0]
    source = _checks.check_integer("source", source)
    sink = _checks.check_integer("sink", sink)
    if source == sink or max(source, sink) >= node_count:
        raise ValueError(
            f"source and sink must differ and be below {node_count}, got {source} and {sink}"
        )
    arc_capacities = as_native_array("capacities", csr.data)

    source_capacities = np.zeros(node_count, arc_capacities.dtype)
    source_arcs = slice(*csr.indptr[source : source + 2])
    source_capacities[csr.indices[source_arcs]] = arc_capacities[source_arcs]

    sink_capacities = np.zeros(node_count, arc_capacities.dtype)
    sink_arcs = np.flatnonzero(csr.indices[: csr.nnz] == sink)
    sink_arc_tails = np.searchsorted(csr.indptr, sink_arcs, "right") - 1
    sink_capacities[sink_arc_tails] = arc_capacities[sink_arcs]

    # A direct arc from the source to the sink is routed through the source's own node.
    source_capacities[source] = sink_capacities[source]
    source_capacities[sink] = 0
    sink_capacities[sink] = 0

    edges = build_matrix_edges("capacities", csr, (source, sink))
    cut = _solve_once(source_capacities, sink_capacities, edges, run_options)
    cut.source_side[source] = True
    return cut


@takes_runner
def grid_max_flow[Key: Offset](
    source: ArrayLike,
    sink: ArrayLike,
    edges: GridEdges[Key],
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Cut:
    """Compute the maximum flow and a minimum s-t cut of a grid graph with 1 to 3 axes.

    Parameters
    ----------
    source, sink : array_like of the grid's shape
        Capacities from the source to each pixel, and from each pixel to the sink. Infinity is a
        hard constraint.
    edges : mapping from tuple of int to array_like
        Maps each offset to an array ``w`` of the grid's shape, or to a scalar. ``w[p]`` is the
        capacity between ``p`` and ``p + offset`` in both directions, and is ignored if that pixel
        is outside the grid. A tuple ``(forward, backward)`` gives each direction its own capacity.

    Returns
    -------
    cut : Cut
        ``flow``, and ``source_side``, a bool array of the grid's shape.

    Raises
    ------
    ValueError
        If the shapes disagree, a capacity is negative or NaN, or the hard constraints conflict.

    See Also
    --------
    max_flow, MaxFlow, alpha_expansion

    Notes
    -----
    The algorithm is that of `max_flow`, with implicit neighbors. Blocks of the grid are solved in
    parallel and then merged [1]_.

    References
    ----------
    .. [1] J. Liu and J. Sun, "Parallel graph-cuts by adaptive bottom-up merging", CVPR, 2010.

    Examples
    --------
    >>> import partita as pt
    >>> cut = pt.graph.grid_max_flow([[9, 0, 0]], [[0, 0, 9]], {(0, 1): [[4, 2, 0]]})
    >>> cut.flow, cut.source_side
    (2, array([[ True,  True, False]]))
    """
    run_options = create_runner(threads, progress)
    source = as_native_array("source", source)
    sink = as_native_array("sink", sink)
    grid_edges = build_grid_edges("edges", edges, source.shape or sink.shape)
    return _solve_once(source, sink, grid_edges, run_options)


class MaxFlow:
    """A dynamic minimum cut solver, which reuses its flow after terminal capacities change.

    Parameters
    ----------
    source, sink : array_like
        Capacities from the source to each node, and from each node to the sink.
    edges : mapping or sparse matrix
        Offsets and weights as in `grid_max_flow`, or a square matrix of the capacities between
        nodes as in `max_flow`.

    See Also
    --------
    grid_max_flow, max_flow

    Notes
    -----
    The inputs are copied. A pickle stores the problem without the flow. `set_terminals` can be
    called while another thread is solving, and the change applies to the next `solve`.

    Examples
    --------
    >>> import partita as pt
    >>> graph = pt.graph.MaxFlow([9, 0, 0], [0, 0, 9], {(1,): [4, 2, 0]})
    >>> graph.solve().source_side
    array([ True,  True, False])
    >>> graph.set_terminals(1, source=0, sink=float("inf"))
    >>> graph.solve()
    Cut(flow=4.0, source_side=array([ True, False, False]))
    """

    def __init__[Key: Offset](
        self, source: ArrayLike, sink: ArrayLike, edges: GridEdges[Key] | Matrix
    ) -> None:
        source = as_native_array("source", source)
        sink = as_native_array("sink", sink)
        if isinstance(edges, Mapping):
            graph = build_grid_edges("edges", edges, source.shape or sink.shape).copy_weights()
        else:
            graph = build_matrix_edges("edges", as_capacity_matrix("edges", edges), None)
        terminals = _check_terminals(source, sink, graph.shape)
        self.__setstate__((graph, [capacities.copy() for capacities in terminals]))

    def __getstate__(self) -> tuple[Edges, list[NDArray[Any]]]:
        with self._lock:
            return self._edges, [capacities.copy() for capacities in self._terminals]

    def __setstate__(self, state: tuple[Edges, list[NDArray[Any]]]) -> None:
        self._edges, terminals = state
        self._terminals = [np.require(array, requirements=("W", "O")) for array in terminals]
        self._network = self._edges.build_network()
        self._solver = _core.cuts.MaxFlowSolver()
        # The nodes whose terminal capacities changed since the last complete run of `_solver`.
        self._changed_nodes: list[NDArray[np.uint32]] = []
        self._is_solving = False
        self._lock = threading.Lock()

    def set_terminals(self, where: ArrayIndex, source: ArrayLike, sink: ArrayLike) -> None:
        """Replace the terminal capacities of the selected nodes.

        Parameters
        ----------
        where : NumPy index
            Selects nodes from an array of the nodes' shape: a mask, slices, coordinates or ``...``.
        source, sink : array_like
            Scalars, or arrays with the shape of the selection.

        Raises
        ------
        ValueError
            If a capacity is negative or NaN, or both capacities of a node are infinite.
        """
        nodes = _to_flat_indices(where, self._edges.shape)
        new_terminals = _check_terminals(source, sink, nodes.shape)
        with self._lock:
            for terminal_index, new_capacities in enumerate(new_terminals):
                capacities = self._terminals[terminal_index]
                dtype = np.promote_types(capacities.dtype, new_capacities.dtype)
                # A running solve reads the stored array without the GIL.
                capacities = capacities.astype(dtype, copy=self._is_solving)
                capacities[nodes.reshape(-1)] = new_capacities
                self._terminals[terminal_index] = capacities
            self._changed_nodes.append(nodes.reshape(-1))

    @takes_runner
    def solve(self, *, threads: int | None = None, progress: Progress | None = None) -> Cut:
        """Compute the minimum cut for the current capacities, starting from the previous flow.

        Returns
        -------
        cut : Cut
            ``flow``, and ``source_side``, a bool array of the nodes' shape.

        Raises
        ------
        ValueError
            If a path of infinite capacity connects the source to the sink.
        """
        run_options = create_runner(threads, progress)
        with self._lock:
            is_concurrent = self._is_solving
            source, sink = (array.copy() if is_concurrent else array for array in self._terminals)
            pending_changes = self._changed_nodes.copy()
            self._is_solving = True
        edges = self._edges
        if is_concurrent:
            # Another call is using the stored flow.
            return _solve_once(source, sink, edges, run_options)
        try:
            problem = CutProblem(
                self._network, source, sink, edges.forward_weights, edges.backward_weights
            )
            changed_nodes = np.concatenate([_NO_NODES, *pending_changes])
            flow, source_side = self._solver.solve(problem, changed_nodes, run_options)
            with self._lock:
                del self._changed_nodes[: len(pending_changes)]
        finally:
            self._is_solving = False
        return Cut(flow, source_side.reshape(edges.shape))


def _to_flat_indices(index: Any, shape: tuple[int, ...]) -> NDArray[np.uint32]:
    """Return the flat indices that `index` selects, without allocating an array of `shape`."""
    if isinstance(index, np.ndarray) and index.dtype == bool and index.shape == shape:
        return np.flatnonzero(index).astype(np.uint32)
    flat_indices = np.zeros((), np.uint32)
    for length, coordinates in zip(shape, np.indices(shape, np.uint32, sparse=True), strict=True):
        selected_coordinates = np.broadcast_to(coordinates, shape)[index]
        flat_indices = flat_indices * np.uint32(length) + selected_coordinates
    return np.asarray(flat_indices)


def _check_terminals(
    source: ArrayLike, sink: ArrayLike, shape: tuple[int, ...]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the source and the sink capacities as flat arrays."""
    source = broadcast_to_nodes("source", source, shape)
    sink = broadcast_to_nodes("sink", sink, shape)
    check_capacities("source", source)
    check_capacities("sink", sink)
    if _has_infinity(source) and _has_infinity(sink):
        conflicting_nodes = np.flatnonzero(np.isinf(source) & np.isinf(sink))
        if conflicting_nodes.size:
            raise ValueError(
                "source and sink must not both be infinite, got infinity in both at index "
                f"{conflicting_nodes[0]}: the hard constraints conflict"
            )
    return source, sink


def _has_infinity(capacities: NDArray[Any]) -> bool:
    return capacities.dtype.kind == "f" and bool(capacities.max(initial=0) == np.inf)


def _solve_once(source: ArrayLike, sink: ArrayLike, edges: Edges, run_options: Runner) -> Cut:
    source, sink = _check_terminals(source, sink, edges.shape)
    network = edges.build_network()
    problem = CutProblem(network, source, sink, edges.forward_weights, edges.backward_weights)
    flow, source_side = _core.cuts.solve_min_cut(problem, run_options)
    return Cut(flow, source_side.reshape(edges.shape))
