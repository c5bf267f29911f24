"""Affinity matrices, graph Laplacians and their eigenvectors."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from partita import _checks, _core
from partita._affinity import check_affinity_options
from partita._input import ImageLike, Runner, create_runner, prepare_image
from partita._keywords import ImageOptions, Progress, takes_image, takes_runner
from partita.graph._sparse import Matrix, as_csr_arrays

#: The number of eigenvectors that is allowed for a graph of any size.
_ALWAYS_ALLOWED_VECTOR_COUNT = 256
#: For more eigenvectors, the maximum of ``k**2 * node_count``.
_MAX_OPERATION_COUNT = 2**34


class Eigenpairs(NamedTuple):
    """Eigenvalues and their eigenvectors."""

    #: The eigenvalues in ascending order, of shape (k,).
    values: NDArray[np.float64]
    #: The eigenvectors as columns, of shape (nodes, k).
    vectors: NDArray[np.float64]


class _SolverOptions(NamedTuple):
    tolerance: float
    max_iter: int
    seed: int


@takes_image
def affinity(
    image: ImageLike,
    radius: float = 5,
    *,
    spatial_scale: float | None = None,
    feature_scale: float | None = None,
    covariance: ArrayLike | None = None,
    boundaries: ImageLike | None = None,
    boundary_scale: float = 0.1,
    min_weight: float = 1e-4,
    **options: Unpack[ImageOptions],
) -> sparse.csr_array[np.float64]:
    """Compute the Gaussian affinity matrix of nearby pixels, after Shi and Malik.

    The affinity is ``exp(-d @ inv(S) @ d / 2 - b / boundary_scale)``, where ``d`` is the
    difference in position and features, ``S`` is their covariance, and ``b`` is the maximum
    boundary strength on the line between the two pixels (the intervening contour).

    Parameters
    ----------
    image : array_like or Image
        A 2-D or 3-D image with any number of channels.
    radius : float
        Maximum distance between connected pixels. Face neighbors are connected at any spacing.
    spatial_scale : float, optional
        Standard deviation of the position. By default, `radius`.
    feature_scale : float, optional
        Standard deviation of each feature. By default, 1.5 times the mean feature distance between
        face neighbors. With `boundaries` the default is infinity, which ignores the features.
    covariance : array_like of shape (D, D), optional
        Replaces `feature_scale`: the covariance of the channels, or of the position followed by
        the channels.
    boundaries : array_like or Image of the image's spatial shape, optional
        Boundary strength of each pixel, such as the result of `partita.boundaries`. uint8 and
        uint16 images are scaled to the range 0 to 1.
    boundary_scale : float
        The boundary strength that divides an affinity by e.
    min_weight : float
        Minimum affinity. It prevents a few outlier pixels from dominating the spectrum.

    Returns
    -------
    affinity : csr_array of float64, of shape (N, N)
        Exactly symmetric, with one row per pixel in raster order and an empty diagonal. The rows
        of nodata pixels are empty.

    Raises
    ------
    ValueError
        If a parameter is out of range, `covariance` is not symmetric positive definite, or the
        matrix would have over ``2**31 - 1`` entries.

    See Also
    --------
    laplacian, eigenvectors, normalized_cut

    Notes
    -----
    The features are L*a*b* for a color image, and otherwise the channels with their range scaled
    to 0 to 100. Time and memory are linear in the number of entries, at 12 bytes each.

    References
    ----------
    .. [1] J. Shi and J. Malik, "Normalized cuts and image segmentation", IEEE TPAMI, 2000.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> pt.graph.affinity(np.uint8([[0, 0, 51]]), 1, feature_scale=10).toarray().round(2)
    array([[0.  , 0.61, 0.  ],
           [0.61, 0.  , 0.08],
           [0.  , 0.08, 0.  ]])
    """
    prepared_image = prepare_image(image, **options)
    parameters = check_affinity_options(
        prepared_image.shape,
        radius=radius,
        spatial_scale=spatial_scale,
        feature_scale=feature_scale,
        covariance=covariance,
        boundaries=boundaries,
        boundary_scale=boundary_scale,
        min_weight=min_weight,
    )
    return _build_canonical_csr(*_core.spectral.build_affinity(prepared_image, parameters))


@takes_runner
def laplacian(
    affinity: Matrix,
    kind: Literal["plain", "symmetric", "random_walk"] = "plain",
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> sparse.csr_array[np.float64]:
    """Compute the Laplacian matrix of a graph.

    Parameters
    ----------
    affinity : sparse matrix or array_like of shape (N, N)
        Non-negative edge weights ``A``. The degree matrix ``D`` has its row sums on the diagonal.
    kind : {"plain", "symmetric", "random_walk"}
        "plain" is ``D - A``, "symmetric" is ``D**-0.5 @ (D - A) @ D**-0.5``, and "random_walk" is
        ``inv(D) @ (D - A)``.

    Returns
    -------
    laplacian : csr_array of float64, of shape (N, N)
        For every `kind`, a node of degree 0 has a row of zeros.

    Raises
    ------
    ValueError
        If `affinity` is not square, finite and non-negative.

    See Also
    --------
    affinity, eigenvectors

    Notes
    -----
    The time is linear in the number of entries.

    Examples
    --------
    >>> import partita as pt
    >>> pt.graph.laplacian([[0, 3, 1], [3, 0, 0], [1, 0, 0]]).toarray()
    array([[ 4., -3., -1.],
           [-3.,  3.,  0.],
           [-1.,  0.,  1.]])
    """
    _checks.check_choice("kind", kind, ["plain", "symmetric", "random_walk"])
    csr_arrays = as_csr_arrays(affinity)
    run_options = create_runner(threads, progress)
    return _build_canonical_csr(*_core.spectral.build_laplacian(csr_arrays, kind, run_options))


@takes_runner
def eigenvectors(
    affinity: Matrix,
    k: int,
    *,
    tolerance: float = 0.01,
    max_iter: int = 500,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Eigenpairs:
    """Compute the `k` smallest eigenpairs of ``(D - A) y = mu D y`` with multilevel LOBPCG.

    Parameters
    ----------
    affinity : sparse matrix or array_like of shape (N, N)
        Symmetric, non-negative edge weights ``A``. The degree matrix ``D`` has its row sums on
        the diagonal.
    k : int
        Number of eigenpairs, including those with eigenvalue 0. Above 256, ``k**2 * N`` must be at
        most ``2**34``.
    tolerance : float
        Maximum estimated relative error of each eigenvalue. An absolute error of 1e-12 is allowed
        in addition.
    max_iter : int
        Maximum number of iterations on the finest graph.
    seed : int
        Seed of the random initial vectors, which are used if the graph does not coarsen well.

    Returns
    -------
    values : ndarray of float64, of shape (k,)
        Eigenvalues from 0 to 2, in ascending order. Each connected component gives an exact 0.
    vectors : ndarray of float64, of shape (N, k)
        Eigenvectors as columns. ``vectors.T @ D @ vectors`` is the identity, and the entry of
        largest magnitude in each column is positive. The indicator vectors of the components come
        first, in descending order of volume. A node of degree 0, such as a nodata pixel, is
        excluded and is 0 in every vector.

    Raises
    ------
    ValueError
        If `affinity` is not square, symmetric, finite and non-negative, or `k` is too large.
    RuntimeError
        If `tolerance` is not reached in `max_iter` iterations.

    See Also
    --------
    dncuts, affinity, partita.plot.eigenvectors

    Notes
    -----
    LOBPCG [1]_ is initialized and preconditioned with a hierarchy of coarsened graphs. An
    iteration takes ``O(k * entries + k**2 * N)`` time, and image graphs need only a few.

    References
    ----------
    .. [1] A. V. Knyazev, "Toward the optimal preconditioned eigensolver: locally optimal block
           preconditioned conjugate gradient method", SIAM J. Sci. Comput., 2001.

    Examples
    --------
    >>> import partita as pt
    >>> values, vectors = pt.graph.eigenvectors([[0, 1, 0], [1, 0, 1], [0, 1, 0]], 2)
    >>> values.round(6), vectors[:, 0]
    (array([0., 1.]), array([0.5, 0.5, 0.5]))
    """
    solver_options = _check_solver_options(tolerance, max_iter, seed)
    return _compute_eigenpairs(affinity, k, None, solver_options, create_runner(threads, progress))


@takes_runner
def dncuts(
    affinity: Matrix,
    k: int,
    shape: Sequence[int],
    *,
    tolerance: float = 0.01,
    max_iter: int = 500,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Eigenpairs:
    """Approximate `eigenvectors` with downsampled normalized cuts (DNCuts).

    Parameters
    ----------
    affinity : sparse matrix or array_like of shape (N, N)
        As in `eigenvectors`, with one row per pixel in raster order.
    k : int
        Number of eigenpairs, within the limit of `eigenvectors`.
    shape : sequence of 2 or 3 int
        Spatial shape of the image.
    tolerance : float
        As in `eigenvectors`, for the decimated problem only.
    max_iter : int
        As in `eigenvectors`, for the decimated problem only.
    seed : int
        Random seed, as in `eigenvectors`.

    Returns
    -------
    values : ndarray of float64, of shape (k,)
        Upper bounds on the exact eigenvalues, in ascending order.
    vectors : ndarray of float64, of shape (N, k)
        Approximate eigenvectors as columns.

    Raises
    ------
    ValueError
        If `shape` does not match `affinity`, and as in `eigenvectors`.
    RuntimeError
        If the decimated problem does not converge.

    See Also
    --------
    eigenvectors

    Notes
    -----
    The matrix is squared and decimated to every other pixel along each axis, twice. The
    eigenvectors of the result are upsampled, and orthonormalized on the full graph.

    References
    ----------
    .. [1] P. Arbeláez et al., "Multiscale combinatorial grouping", CVPR, 2014.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> halves = np.repeat([[0.2, 0.8]], 40, axis=1).repeat(60, axis=0)
    >>> _, vectors = pt.graph.dncuts(pt.graph.affinity(halves, 2), 2, halves.shape)
    >>> bool(vectors[0, 1] * vectors[-1, 1] < 0)
    True
    """
    if not np.iterable(shape) or len(shape) not in (2, 3):
        raise ValueError(f"shape must be 2 or 3 axis lengths, got {shape!r}")
    grid_shape = [_checks.check_integer("shape", length, minimum=1) for length in shape]
    solver_options = _check_solver_options(tolerance, max_iter, seed)
    return _compute_eigenpairs(
        affinity, k, grid_shape, solver_options, create_runner(threads, progress)
    )


def _build_canonical_csr(
    values: NDArray[np.float64], column_indices: NDArray[np.int32], row_offsets: NDArray[np.int32]
) -> sparse.csr_array[np.float64]:
    """Wrap CSR arrays whose rows are sorted and free of duplicates, without a copy."""
    node_count = len(row_offsets) - 1
    matrix = sparse.csr_array((values, column_indices, row_offsets), shape=(node_count, node_count))
    matrix.has_canonical_format = True
    return matrix


def _check_solver_options(tolerance: float, max_iter: int, seed: int) -> _SolverOptions:
    return _SolverOptions(
        _checks.check_float("tolerance", tolerance),
        _checks.check_integer("max_iter", max_iter, minimum=1),
        _checks.check_integer("seed", seed),
    )


def _compute_eigenpairs(
    affinity: Matrix,
    k: int,
    decimation_shape: list[int] | None,
    solver_options: _SolverOptions,
    run_options: Runner,
) -> Eigenpairs:
    """Run LOBPCG on the full graph, or DNCuts on a grid of `decimation_shape`."""
    csr_arrays = as_csr_arrays(affinity)
    vector_count = _checks.check_integer("k", k, minimum=1)
    node_count = csr_arrays.node_count
    max_vector_count = max(
        _ALWAYS_ALLOWED_VECTOR_COUNT, math.isqrt(_MAX_OPERATION_COUNT // max(node_count, 1))
    )
    if min(vector_count, node_count) > max_vector_count:
        raise ValueError(
            f"k must be at most {max_vector_count} for a graph of {node_count} nodes, "
            f"got {vector_count}: the time grows as k**2 * nodes"
        )
    values, vectors = _core.spectral.compute_eigenvectors(
        csr_arrays, vector_count, solver_options, decimation_shape, run_options
    )
    return Eigenpairs(values, vectors)
