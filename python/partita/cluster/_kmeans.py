"""k-means clustering of points."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks, _clustering, _core
from partita._input import create_runner
from partita._keywords import Progress, takes_runner
from partita._labels import LabelArray
from partita.cluster._points import as_point_matrix


@dataclass(frozen=True, eq=False)
class KMeans:
    """The result of `kmeans`.

    Attributes
    ----------
    labels : ndarray of int32, of shape (N,)
        Index of the nearest center to each point.
    centers : ndarray of float64, of shape (k, D)
        Cluster centers, in order of their first point. With fewer than k distinct points, the last
        clusters are empty.
    inertia : float
        Sum of the squared distances from the points to their centers.
    n_iter : int
        Number of iterations that ran.
    converged : bool
        Whether the iterations stopped because `tol` was reached.
    """

    labels: LabelArray
    centers: NDArray[np.float64]
    inertia: float
    n_iter: int
    converged: bool

    @takes_runner
    def predict(self, points: ArrayLike, *, threads: int | None = None) -> LabelArray:
        """Assign each point to its nearest center.

        Parameters
        ----------
        points : array_like of shape (M, D)
            Query points.

        Returns
        -------
        labels : ndarray of int32, of shape (M,)
            Row indices into `centers`.
        """
        point_matrix = as_point_matrix(points, self.centers.shape[1])
        return _core.clustering.find_nearest_centers(
            point_matrix, self.centers, create_runner(threads)
        )


@takes_runner
def kmeans(
    points: ArrayLike,
    k: int,
    *,
    max_iter: int = 300,
    tol: float = 1e-4,
    n_init: int = 4,
    sample_size: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> KMeans:
    """Cluster points with k-means: Lloyd's algorithm with k-means++ initialization.

    Parameters
    ----------
    points : array_like of shape (N, D) or (N,)
        Finite coordinates. A 1-D array contains points of one dimension.
    k : int
        Number of clusters, at most N.
    max_iter : int
        Maximum number of iterations.
    tol : float
        Stop when the sum of the centers' squared displacements is below this fraction of the
        within-cluster variance. With 0, all `max_iter` iterations run.
    n_init : int
        Number of initializations. The best is selected on a small sample.
    sample_size : int, optional
        Approximate number of points to fit the centers to. By default, all.
    seed : int
        Random seed.

    Returns
    -------
    result : KMeans
        The labels, the centers and the inertia.

    Raises
    ------
    ValueError
        If `points` is empty, masked or not finite, or `k` exceeds the number of points.

    See Also
    --------
    gaussian_mixture, mean_shift, partita.kmeans

    Notes
    -----
    The algorithm finds a local minimum of the sum of squared distances to the nearest center. An
    iteration takes O(N D k) time.

    References
    ----------
    .. [1] D. Arthur and S. Vassilvitskii, "k-means++: the advantages of careful seeding", SODA,
           2007.

    Examples
    --------
    >>> import partita as pt
    >>> result = pt.cluster.kmeans([[0, 0], [10, 10], [0, 2], [10, 12]], 2)
    >>> result.labels, result.centers.tolist()
    (array([0, 1, 0, 1], dtype=int32), [[0.0, 1.0], [10.0, 11.0]])
    """
    solver_options = _clustering.check_solver_options(max_iter, tol, n_init, sample_size, seed)
    cluster_count = _checks.check_integer("k", k, minimum=1)
    fields = _core.clustering.kmeans(
        as_point_matrix(points), cluster_count, solver_options, create_runner(threads, progress)
    )
    return KMeans(*fields)
