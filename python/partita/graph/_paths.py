"""Shortest paths by Dijkstra's algorithm."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from partita import _checks, _core
from partita._arrays import as_real_array
from partita._input import create_runner
from partita._keywords import Progress, takes_runner
from partita.graph._sparse import Matrix, as_square_csr, as_uint32_indices


class ShortestPaths(NamedTuple):
    """A shortest-path forest."""

    #: The distance from the nearest source to each node, or infinity if it is unreachable.
    distances: NDArray[np.float64]
    #: The previous node on the path to each node, or -1 for sources and unreachable nodes.
    predecessors: NDArray[np.int32]

    def path_to(self, target: int) -> NDArray[np.int32]:
        """Return the shortest path from the nearest source to a node.

        Parameters
        ----------
        target : int
            Index of the path's last node.

        Returns
        -------
        path : ndarray of int32
            The node indices, from the source to `target`. Empty if `target` is unreachable.

        Raises
        ------
        ValueError
            If `target` is not a node of the graph.
        """
        node = _checks.check_integer("target", target)
        if node >= len(self.distances):
            raise ValueError(f"target must be below {len(self.distances)}, got {target}")
        if not math.isfinite(self.distances[node]):
            return np.empty(0, np.int32)
        reversed_path = []
        while node >= 0:
            reversed_path.append(node)
            node = self.predecessors.item(node)
        return np.array(reversed_path[::-1], np.int32)


@takes_runner
def shortest_paths(
    costs: Matrix,
    source: ArrayLike,
    *,
    directed: bool = True,
    limit: float = math.inf,
    threads: int | None = None,
    progress: Progress | None = None,
) -> ShortestPaths:
    """Compute the shortest paths from one or more sources with Dijkstra's algorithm.

    Parameters
    ----------
    costs : sparse matrix or array_like of shape (N, N)
        Non-negative arc costs. Each stored entry ``costs[i, j]`` is an arc from node i to node j,
        explicit zeros included.
    source : int or array_like of int
        Indices of the source nodes. Each path starts at the nearest one.
    directed : bool
        If False, every arc can be traversed in both directions.
    limit : float
        Maximum distance. The search stops there, and more distant nodes are unreachable.

    Returns
    -------
    paths : ShortestPaths
        ``(distances, predecessors)``, each of shape (N,), with the method ``path_to(target)``.

    Raises
    ------
    ValueError
        If a cost is negative or NaN, or `source` is not a node of the graph.

    See Also
    --------
    partita.LiveWire : Interactive shortest paths along image edges.

    Notes
    -----
    With a bucket queue, the time is about linear in the number of arcs E, and O(E log N) in the
    worst case. Distances are not quantized.

    References
    ----------
    .. [1] E. W. Dijkstra, "A note on two problems in connexion with graphs", Numerische
           Mathematik, 1959.

    Examples
    --------
    >>> import partita as pt
    >>> paths = pt.graph.shortest_paths([[0, 1, 5], [0, 0, 2], [0, 0, 0]], 0)
    >>> paths.distances, paths.path_to(2)
    (array([0., 1., 3.]), array([0, 1, 2], dtype=int32))
    """
    graph = as_square_csr("costs", costs)
    node_count = graph.shape[0]
    arc_heads = graph.indices
    if not _checks.check_bool("directed", directed):
        # Unlike a sum with the transpose, stacking keeps opposite arcs and explicit zeros.
        graph = sparse.hstack([graph, graph.T.tocsr()], format="csr")
        arc_heads = graph.indices % max(node_count, 1)
    if graph.nnz >= 2**32:
        raise ValueError(f"costs must have fewer than {2**32} arcs, got {graph.nnz}")
    source_nodes = as_real_array("source", source).reshape(-1)
    if source_nodes.size and source_nodes.dtype.kind not in "iu":
        raise TypeError(f"source must be one or more integers, got {source!r}")
    if source_nodes.size == 0 or source_nodes.min() < 0 or source_nodes.max() >= node_count:
        raise ValueError(
            f"source must be one or more node indices in range({node_count}), got {source!r}"
        )
    distances, predecessors = _core.paths.shortest_paths(
        as_uint32_indices(graph.indptr),
        as_uint32_indices(arc_heads),
        np.ascontiguousarray(graph.data, np.float64),
        as_uint32_indices(source_nodes),
        _checks.check_float("limit", limit),
        create_runner(threads, progress),
    )
    return ShortestPaths(distances, predecessors)
