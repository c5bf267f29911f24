"""Gaussian mixture models of points."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _clustering, _core
from partita._input import create_runner
from partita._keywords import Progress, takes_runner
from partita._labels import LabelArray
from partita.cluster._points import as_point_matrix

_DEFAULT_COMPONENT_RANGE = (1, 20)


@dataclass(frozen=True, eq=False)
class GaussianMixture:
    """The result of `gaussian_mixture`. The components are in order of their first point.

    Attributes
    ----------
    labels : ndarray of int32, of shape (N,)
        Index of the most probable component for each point.
    weights : ndarray of float64, of shape (k,)
        Mixture weights, which sum to 1. An empty component has weight 0.
    means : ndarray of float64, of shape (k, D)
        Component means.
    covariances : ndarray of float64, of shape (k, D, D)
        Covariance matrices. Entries outside the diagonal blocks are 0.
    log_likelihood : float
        Mean log density of the points.
    description_length : float
        ``-log L + parameters / 2 * log n``, in nats: half the Bayesian information criterion.
    n_iter : int
        Number of EM iterations that ran.
    converged : bool
        Whether the iterations stopped because `tol` was reached.
    """

    labels: LabelArray
    weights: NDArray[np.float64]
    means: NDArray[np.float64]
    covariances: NDArray[np.float64]
    log_likelihood: float
    description_length: float
    n_iter: int
    converged: bool

    @takes_runner
    def predict(self, points: ArrayLike, *, threads: int | None = None) -> LabelArray:
        """Assign each point to its most probable component.

        Parameters
        ----------
        points : array_like of shape (M, D)
            Query points.

        Returns
        -------
        labels : ndarray of int32, of shape (M,)
            Component indices.
        """
        return self._evaluate_points(points, "labels", threads)

    @takes_runner
    def ownerships(self, points: ArrayLike, *, threads: int | None = None) -> NDArray[np.float32]:
        """Compute the responsibility of each component for each point.

        Parameters
        ----------
        points : array_like of shape (M, D)
            Query points.

        Returns
        -------
        responsibilities : ndarray of float32, of shape (M, k)
            Posterior probability of each component.
        """
        return self._evaluate_points(points, "ownerships", threads)

    @takes_runner
    def log_density(self, points: ArrayLike, *, threads: int | None = None) -> NDArray[np.float32]:
        """Compute the log of the mixture's probability density at each point.

        Parameters
        ----------
        points : array_like of shape (M, D)
            Query points.

        Returns
        -------
        log_densities : ndarray of float32, of shape (M,)
            Natural logarithms.
        """
        return self._evaluate_points(points, "log_densities", threads)

    def _evaluate_points(
        self, points: ArrayLike, output_name: str, threads: int | None
    ) -> NDArray[Any]:
        point_matrix = as_point_matrix(points, self.means.shape[1])
        parameters = (self.weights, self.means, self.covariances)
        return _core.clustering.evaluate_mixture(
            point_matrix, parameters, output_name, create_runner(threads)
        )


@takes_runner
def gaussian_mixture(
    points: ArrayLike,
    k: _clustering.ComponentCount = None,
    *,
    covariance: Literal["full", "diagonal"] | Sequence[int] = "full",
    regularization: float | None = None,
    max_iter: int = 100,
    tol: float = 1e-3,
    n_init: int = 4,
    sample_size: int | None = None,
    effective_size: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> GaussianMixture:
    """Fit a Gaussian mixture model with expectation-maximization (EM).

    Parameters
    ----------
    points : array_like of shape (N, D) or (N,)
        Finite coordinates. A 1-D array contains points of one dimension. Each column can have its
        own origin and unit.
    k : int or (int, int), optional
        Number of components, or a range ``(min, max)`` from which it is selected by minimum
        description length. The search increases the count until three consecutive counts give no
        improvement. By default, ``(1, 20)``.
    covariance : {"full", "diagonal"} or sequence of int
        Structure of the covariance matrices. A sequence such as ``(3, 2)`` gives the sizes of the
        blocks of consecutive columns that can be correlated.
    regularization : float, optional
        Value added to every variance. By default, 1e-10 times each column's squared spread.
    max_iter : int
        Maximum number of iterations.
    tol : float
        Stop when an iteration changes the mean log-likelihood by less than this. With 0, all
        `max_iter` iterations run.
    n_init : int
        Number of k-means++ initializations. The best is selected on a small sample.
    sample_size : int, optional
        Approximate number of points to fit the model to. By default, all.
    effective_size : int, optional
        Number of independent observations in the description length. Smaller values favor fewer
        components. By default, N.
    seed : int
        Random seed.

    Returns
    -------
    result : GaussianMixture
        The labels and the fitted parameters.

    Raises
    ------
    ValueError
        If `points` is empty, masked or not finite, `k` exceeds the number of points, or the block
        sizes do not sum to D.

    See Also
    --------
    kmeans, mean_shift, partita.gaussian_mixture

    Notes
    -----
    The time of an iteration is proportional to N, to `k` and to the number of free entries in a
    covariance matrix.

    References
    ----------
    .. [1] A. P. Dempster, N. M. Laird and D. B. Rubin, "Maximum likelihood from incomplete data
           via the EM algorithm", Journal of the Royal Statistical Society B, 1977.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> rng = np.random.default_rng(0)
    >>> points = np.concatenate([rng.normal(0, 1, (300, 2)), rng.normal(9, 2, (100, 2))])
    >>> pt.cluster.gaussian_mixture(points).weights.round(2)
    array([0.75, 0.25])
    """
    model_options = _clustering.check_mixture_options(
        _clustering.check_component_range("k", k, _DEFAULT_COMPONENT_RANGE),
        covariance,
        regularization,
        effective_size,
        _clustering.check_solver_options(max_iter, tol, n_init, sample_size, seed),
    )
    fields = _core.clustering.gaussian_mixture(
        as_point_matrix(points), model_options, create_runner(threads, progress)
    )
    return GaussianMixture(*fields)
