"""Optimization and normalization of Mahalanobis matrices, shared by ITML and LMNN."""

import itertools
from collections.abc import Callable

import numpy as np
from scipy import optimize

from partita._input import create_runner
from partita._keywords import ImageOptions
from partita._lapack import limit_blas_threads
from partita.learn._metric import Metric
from partita.learn._training_set import FloatArray

#: A fitted metric's root mean square distance between pixels with different labels. It is half
#: of the lightness range, which is the contrast that the methods' defaults expect.
TARGET_RMS_DISTANCE = 50.0


def minimize_loss(
    compute_loss: Callable[[FloatArray], tuple[float, FloatArray]],
    differences: FloatArray,
    max_iter: int,
    options: ImageOptions,
) -> FloatArray:
    """Return the matrix ``factor @ factor.T`` of minimum loss, by L-BFGS from the identity.

    `compute_loss` takes the factor, and returns the loss and its gradient. `differences` are
    typical difference vectors, with a mean squared norm near 1, and define the preconditioner.
    """
    channel_count = differences.shape[1]
    progress = create_runner(progress=options.get("progress")).progress
    iterations = itertools.count(1)

    def compute_preconditioned_loss(parameters: FloatArray) -> tuple[float, FloatArray]:
        loss, gradient = compute_loss(whitening @ parameters.reshape(channel_count, channel_count))
        return loss, (whitening.T @ gradient).reshape(-1)

    def report_progress(xk: FloatArray) -> None:  # SciPy's type stubs require this name.
        if progress:
            progress(next(iterations) / max_iter)

    with limit_blas_threads():
        variances, eigenvectors = np.linalg.eigh(differences.T @ differences / len(differences))
        whitening = eigenvectors / np.sqrt(variances.clip(0) + 1e-4)
        result = optimize.minimize(
            compute_preconditioned_loss,
            np.linalg.inv(whitening).reshape(-1),
            jac=True,
            method="L-BFGS-B",
            callback=report_progress,
            options={"maxiter": max_iter, "ftol": 1e-7},
        )
    if progress:
        progress(1.0)
    factor: FloatArray = whitening @ result.x.reshape(channel_count, channel_count)
    matrix: FloatArray = factor @ factor.T
    return matrix


def compute_rms_norm(dissimilar_differences: FloatArray) -> float:
    """Return the root mean square norm of differences between pixels with different labels."""
    if not dissimilar_differences.any():
        raise ValueError(
            "images must differ between labels, got the same values in every sampled pair"
        )
    return float(np.sqrt(np.square(dissimilar_differences).sum(axis=1).mean()))


def calibrate_metric(matrix: FloatArray, dissimilar_differences: FloatArray) -> Metric:
    """Return `matrix` scaled so that `dissimilar_differences` have `TARGET_RMS_DISTANCE`."""
    sum_of_squares = np.einsum("ni,ij,nj->", dissimilar_differences, matrix, dissimilar_differences)
    return Metric(matrix * TARGET_RMS_DISTANCE**2 / sum_of_squares * len(dissimilar_differences))
