"""Normalized cuts of a graph."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from partita import _checks, _core
from partita._affinity import encode_group_labels
from partita._input import create_runner
from partita._keywords import Progress, takes_runner
from partita._labels import LabelArray
from partita.graph._sparse import Matrix, as_csr_arrays


@takes_runner
def normalized_cut(
    affinity: Matrix,
    n_segments: int,
    *,
    method: Literal["kway", "recursive"] = "kway",
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> LabelArray:
    """Partition a graph with spectral normalized cuts.

    The partition approximately minimizes `normalized_cut_value`.

    Parameters
    ----------
    affinity : sparse matrix or array_like of shape (N, N)
        Symmetric, non-negative edge weights.
    n_segments : int
        Number of connected segments. The result has at least one per connected component, and at
        most one per node.
    method : {"kway", "recursive"}
        "kway" discretizes the result of one `eigenvectors` call with Yu and Shi's rotation [1]_.
        "recursive" is Shi and Malik's bipartitioning [2]_, with every threshold evaluated for each
        two-way cut.
    seed : int
        Random seed, as in `eigenvectors`.

    Returns
    -------
    labels : ndarray of int32, of shape (N,)
        Segments, numbered from 1 in order of their first node. A node of degree 0, such as a
        nodata pixel, has label 0.

    Raises
    ------
    ValueError
        If `affinity` is not square, symmetric, finite and non-negative.

    See Also
    --------
    affinity, eigenvectors, partita.normalized_cut

    References
    ----------
    .. [1] S. X. Yu and J. Shi, "Multiclass spectral clustering", ICCV, 2003.
    .. [2] J. Shi and J. Malik, "Normalized cuts and image segmentation", IEEE TPAMI, 2000.

    Examples
    --------
    >>> import partita as pt, scipy.sparse
    >>> path = scipy.sparse.diags_array([9.0, 1.0, 9.0], offsets=1)
    >>> pt.graph.normalized_cut(path + path.T, 2)
    array([1, 1, 2, 2], dtype=int32)
    """
    return _core.spectral.cut_graph(
        as_csr_arrays(affinity),
        _checks.check_integer("n_segments", n_segments, minimum=1),
        _checks.check_choice("method", method, ["kway", "recursive"]) == "recursive",
        _checks.check_integer("seed", seed),
        create_runner(threads, progress),
    )


@takes_runner
def normalized_cut_value(
    affinity: Matrix, labels: ArrayLike, *, threads: int | None = None
) -> float:
    """Compute the normalized cut objective of a partition.

    Parameters
    ----------
    affinity : sparse matrix or array_like of shape (N, N)
        Symmetric, non-negative edge weights.
    labels : array_like with N elements
        The segment of each node. A label image is read in raster order.

    Returns
    -------
    value : float
        The sum over the segments of the weight of the edges that leave the segment, divided by its
        volume. For two segments F and G, this is Shi and Malik's
        ``cut * (1 / vol(F) + 1 / vol(G))``.

    Raises
    ------
    ValueError
        If `affinity` is invalid, or `labels` does not have one element per node.

    See Also
    --------
    normalized_cut

    Examples
    --------
    >>> import partita as pt
    >>> pt.graph.normalized_cut_value([[0, 1, 0], [1, 0, 1], [0, 1, 1]], [1, 2, 2])
    1.25
    """
    csr_arrays = as_csr_arrays(affinity)
    segment_indices = encode_group_labels("labels", np.ravel(labels), (csr_arrays.node_count,))
    return _core.spectral.compute_cut_value(csr_arrays, segment_indices, create_runner(threads))
