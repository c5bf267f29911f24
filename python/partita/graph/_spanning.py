"""Algorithms that process edges in ascending order of weight, as Kruskal's does."""

import numpy as np
from scipy import sparse

from partita import _checks, _core
from partita._input import create_runner
from partita._keywords import Progress, takes_runner
from partita._labels import LabelArray
from partita.graph._sparse import Matrix, to_edge_list


@takes_runner
def minimum_spanning_tree(
    weights: Matrix, *, threads: int | None = None, progress: Progress | None = None
) -> sparse.csr_array[np.float64]:
    """Compute a minimum spanning forest with Kruskal's algorithm.

    Parameters
    ----------
    weights : sparse matrix or array_like of shape (N, N)
        Edge weights. Each stored entry is an undirected edge, explicit zeros included, so one
        triangle is sufficient.

    Returns
    -------
    tree : csr_array of float64, of shape (N, N)
        The edges of the forest, in the upper triangle. Edges of weight 0 are stored explicitly.

    Raises
    ------
    ValueError
        If `weights` is not square, or contains NaN.

    See Also
    --------
    felzenszwalb, partita.single_linkage

    Notes
    -----
    The edges are ordered by a radix sort, with ties broken in row-major order.

    Examples
    --------
    >>> import partita as pt
    >>> pt.graph.minimum_spanning_tree([[0, 5, 2], [0, 0, 1], [0, 0, 0]]).toarray()
    array([[0., 0., 2.],
           [0., 0., 1.],
           [0., 0., 0.]])
    """
    graph = to_edge_list("weights", weights)
    tree_edge_indices = _core.spanning_tree.minimum_spanning_tree(
        *graph, create_runner(threads, progress)
    )
    tree_edge_indices.sort()  # SciPy assembles entries much faster in row order.
    tails, heads = graph.endpoints.take(tree_edge_indices, axis=0).view(np.int32).T
    coordinates = (np.minimum(tails, heads), np.maximum(tails, heads))
    shape = (graph.node_count, graph.node_count)
    return sparse.csr_array((graph.weights[tree_edge_indices], coordinates), shape=shape)


@takes_runner
def felzenszwalb(
    weights: Matrix,
    *,
    scale: float = 300,
    min_size: int = 1,
    threads: int | None = None,
    progress: Progress | None = None,
) -> LabelArray:
    """Partition a graph with Felzenszwalb and Huttenlocher's method.

    Parameters
    ----------
    weights : sparse matrix or array_like of shape (N, N)
        Dissimilarities, interpreted as in `minimum_spanning_tree`.
    scale : float
        Scale parameter, in the units of the weights. Larger values give larger components.
    min_size : int
        Minimum number of nodes in a component. Smaller ones are merged into a neighbor.

    Returns
    -------
    labels : ndarray of int32, of shape (N,)
        Components, numbered from 1 in order of their first node.

    Raises
    ------
    ValueError
        If `weights` is not square or contains NaN, or `scale` is negative.

    See Also
    --------
    partita.felzenszwalb : The same method for images.

    Notes
    -----
    Edges are processed in ascending order of weight. An edge merges two components if, for each of
    them, its weight is at most ``Int(C) + scale / |C|``. The internal difference ``Int(C)`` is the
    maximum weight of the edges that formed the component, and ``|C|`` is its number of nodes.

    References
    ----------
    .. [1] P. F. Felzenszwalb and D. P. Huttenlocher, "Efficient graph-based image segmentation",
           IJCV, 2004.

    Examples
    --------
    >>> import partita as pt, scipy.sparse
    >>> path = scipy.sparse.diags_array([1.0, 9.0, 1.0], offsets=1)
    >>> pt.graph.felzenszwalb(path, scale=4)
    array([1, 1, 2, 2], dtype=int32)
    """
    return _core.felzenszwalb.segment_graph(
        *to_edge_list("weights", weights),
        _checks.check_float("scale", scale),
        _checks.check_integer("min_size", min_size),
        create_runner(threads, progress),
    )
