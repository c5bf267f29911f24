"""Mean shift clustering of points."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks, _core
from partita._arrays import as_real_array
from partita._input import create_runner
from partita._keywords import Progress, takes_runner
from partita._labels import LabelArray
from partita.cluster._points import as_point_matrix

type Kernel = Literal["epanechnikov", "gaussian"]


class Search(NamedTuple):
    """The options of the mode search. The Rust extension reads these fields by name."""

    bandwidth: NDArray[np.float64]
    gaussian: bool
    exact: bool
    max_iter: int
    tol: float


def check_search_options(
    bandwidth_name: str,
    bandwidth: ArrayLike,
    kernel: Kernel,
    exact: bool,
    max_iter: int,
    tol: float,
) -> Search:
    """Validate the arguments that mean shift takes for both images and points."""
    bandwidth_array = as_real_array(bandwidth_name, bandwidth)
    shape = bandwidth_array.shape
    is_square_matrix = len(shape) == 2 and shape[0] == shape[1]
    if len(shape) == 0:
        _checks.check_float(bandwidth_name, bandwidth)
    elif len(shape) != 1 and not is_square_matrix:
        raise ValueError(
            f"{bandwidth_name} must be a scalar, a vector or a square matrix, got shape {shape}"
        )
    return Search(
        np.array(bandwidth_array, np.float64, order="C"),
        _checks.check_choice("kernel", kernel, ["epanechnikov", "gaussian"]) == "gaussian",
        _checks.check_bool("exact", exact),
        _checks.check_integer("max_iter", max_iter, minimum=1),
        _checks.check_float("tol", tol),
    )


@dataclass(frozen=True, eq=False)
class MeanShift:
    """The result of `mean_shift`: the modes of a kernel density estimate, and their clusters.

    Attributes
    ----------
    labels : ndarray of int32, of shape (N,)
        Index of the mode that each point is assigned to.
    modes : ndarray of float64, of shape (K, D)
        Coordinates of the modes, in descending order of density.
    densities : ndarray of float64, of shape (K,)
        Probability density at each mode.
    """

    labels: LabelArray
    modes: NDArray[np.float64]
    densities: NDArray[np.float64]
    _points: NDArray[np.float64] = field(repr=False)
    _search: Search = field(repr=False)

    @takes_runner
    def density(
        self, points: ArrayLike, *, threads: int | None = None, progress: Progress | None = None
    ) -> NDArray[np.float64]:
        """Evaluate the kernel density estimate.

        Parameters
        ----------
        points : array_like of shape (M, D)
            Query points.

        Returns
        -------
        densities : ndarray of float64, of shape (M,)
            Probability density at each query point.

        Examples
        --------
        >>> import partita as pt
        >>> pt.cluster.mean_shift([0.0], 1).density([0, 0.5, 1]).round(4)
        array([0.75  , 0.5625, 0.    ])
        """
        query_points = _copy_points(points, self._points.shape[1])
        return _core.mean_shift.evaluate_density(
            self._points, self._search, query_points, create_runner(threads, progress)
        )

    @takes_runner
    def trajectories(
        self,
        points: ArrayLike | None = None,
        *,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> list[NDArray[np.float64]]:
        """Compute the mean shift trajectory from each starting point to its mode.

        Parameters
        ----------
        points : array_like of shape (M, D), optional
            Starting points. By default, the clustered points.

        Returns
        -------
        trajectories : list of M ndarray of float64, of shape (positions, D)
            Each begins with its starting point. A starting point with no data in the support of
            its kernel does not move.

        Examples
        --------
        >>> import partita as pt
        >>> pt.cluster.mean_shift([0, 1, 2], 2).trajectories([-1.5])[0].ravel()
        array([-1.5,  0. ,  0.5,  1. ])
        """
        dimension_count = self._points.shape[1]
        start_points = self._points if points is None else _copy_points(points, dimension_count)
        return _core.mean_shift.compute_trajectories(
            self._points, self._search, start_points, create_runner(threads, progress)
        )


@takes_runner
def mean_shift(
    points: ArrayLike,
    bandwidth: ArrayLike,
    *,
    kernel: Kernel = "epanechnikov",
    exact: bool = False,
    max_iter: int = 300,
    tol: float = 1e-3,
    threads: int | None = None,
    progress: Progress | None = None,
) -> MeanShift:
    """Cluster points with mean shift, by the modes of their kernel density estimate.

    Parameters
    ----------
    points : array_like of shape (N, D) or (N,)
        Finite coordinates. A 1-D array contains points of one dimension.
    bandwidth : float, or array_like of shape (D,) or (D, D)
        Radius of the Epanechnikov kernel, or standard deviation of the Gaussian kernel. A matrix
        is positive definite and in squared units, like a covariance.
    kernel : {"epanechnikov", "gaussian"}
        "epanechnikov" moves to the unweighted mean of the points within the bandwidth, and
        "gaussian" to a weighted mean.
    exact : bool
        If True, a trajectory starts from every point. Otherwise trajectories start only from
        seeds, and every point is within one bandwidth of a seed. If the seeds near a point reach
        different modes, the point is assigned to the nearer mode.
    max_iter : int
        Maximum number of steps in a trajectory.
    tol : float
        A trajectory ends after a step of at most this length, in bandwidths.

    Returns
    -------
    result : MeanShift
        The labels and the modes, with methods that compute densities and trajectories.

    Raises
    ------
    ValueError
        If `points` is empty, masked or not finite, or `bandwidth` is not positive definite or does
        not match D.

    See Also
    --------
    kmeans, gaussian_mixture, partita.mean_shift

    Notes
    -----
    A trajectory that ends within one bandwidth of a denser mode is assigned to that mode. Building
    the spatial index takes O(N log N) time, and a step is at most linear in the number of points
    near the kernel.

    References
    ----------
    .. [1] K. Fukunaga and L. Hostetler, "The estimation of the gradient of a density function,
           with applications in pattern recognition", IEEE Trans. Information Theory, 1975.
    .. [2] D. Comaniciu and P. Meer, "Mean shift: a robust approach toward feature space analysis",
           IEEE TPAMI, 2002.

    Examples
    --------
    >>> import partita as pt
    >>> result = pt.cluster.mean_shift([[0, 0], [1, 0], [2, 0], [9, 9]], 4)
    >>> result.labels
    array([0, 0, 0, 1], dtype=int32)
    >>> result.modes
    array([[1., 0.],
           [9., 9.]])
    """
    point_matrix = _copy_points(points)
    search_options = check_search_options("bandwidth", bandwidth, kernel, exact, max_iter, tol)
    labels, modes, densities = _core.mean_shift.find_modes(
        point_matrix, search_options, create_runner(threads, progress)
    )
    return MeanShift(labels, modes, densities, point_matrix, search_options)


def _copy_points(points: ArrayLike, dimension_count: int | None = None) -> NDArray[np.float64]:
    """Return a float64 copy, which later changes to `points` do not affect."""
    return as_point_matrix(points, dimension_count).astype(np.float64)
