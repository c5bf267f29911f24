"""Information-theoretic metric learning."""

from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from partita import _checks
from partita._keywords import ImageOptions, takes_image
from partita.learn._metric import Metric
from partita.learn._optimization import calibrate_metric, compute_rms_norm, minimize_loss
from partita.learn._training_set import FloatArray, Images, LabelMaps, TrainingSet


@takes_image
def itml(
    images: Images,
    labels: LabelMaps,
    *,
    n_pairs: int = 10_000,
    gamma: float = 1,
    max_iter: int = 200,
    seed: int = 0,
    **options: Unpack[ImageOptions],
) -> Metric:
    """Fit a Mahalanobis metric with information-theoretic metric learning (ITML).

    Parameters
    ----------
    images : array_like or Image, or a list of them
        Training images with the same channels. Pass the output of `partita.features` to include
        texture or custom channels.
    labels : array_like of int, of shape ([D,] H, W), or a list of them
        Label map of each image, with 0 for unlabeled pixels. Labels may denote classes or regions,
        since they are compared only within an image.
    n_pairs : int
        Number of pixel pairs to sample. Each label is sampled equally often.
    gamma : float
        Penalty for violating a distance constraint. Lower values stay closer to the Euclidean
        metric.
    max_iter : int
        Maximum number of L-BFGS iterations.
    seed : int
        Random seed for sampling the pairs.

    Returns
    -------
    metric : Metric
        The metric, scaled so that pixels with different labels are at a root mean square distance
        of 50.

    Raises
    ------
    ValueError
        If `labels` does not match `images`, no image has two labels, pixels with different labels
        have the same values, or a parameter is out of range.

    See Also
    --------
    lmnn, forest

    Notes
    -----
    ITML [1]_ finds the metric closest to the Euclidean one that keeps pairs with the same label
    within an upper bound and other pairs beyond a lower bound. The bounds are the 5th and 95th
    percentiles of the Euclidean distances. An iteration takes time linear in the number of pairs
    and quadratic in the number of channels.

    References
    ----------
    .. [1] J. V. Davis, B. Kulis, P. Jain, S. Sra and I. S. Dhillon, "Information-theoretic metric
       learning", ICML, 2007.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> labels = np.repeat([[1, 2]], 20, axis=0).repeat(10, axis=1)
    >>> noise = np.random.default_rng(0).random(labels.shape)
    >>> image = pt.Image(np.dstack([noise, labels / 20]), "YXC")
    >>> metric = pt.learn.itml(image, labels)
    >>> bool((pt.kmeans(metric.transform(image), 2) == labels).all())
    True
    """
    gamma = _checks.check_float("gamma", gamma)
    if not 0 < gamma <= 1e6:
        raise ValueError(f"gamma must be positive and at most 1e6, got {gamma}")
    max_iter = _checks.check_integer("max_iter", max_iter, minimum=1)
    rng = np.random.default_rng(_checks.check_integer("seed", seed))
    training_set = TrainingSet(images, labels, options)
    n_pairs = _checks.check_integer("n_pairs", n_pairs, minimum=2, maximum=10**7)
    pairs_per_image = training_set.count_samples_per_image(n_pairs, minimum=2)
    difference_batches = []
    dissimilarity_batches = []
    for training_image in training_set:
        pairs, is_dissimilar = training_image.sample_pairs(pairs_per_image, rng)
        difference_batches.append(training_image.compute_differences(pairs))
        dissimilarity_batches.append(is_dissimilar)
    differences = np.concatenate(difference_batches)
    is_dissimilar = np.concatenate(dissimilarity_batches)
    rms_norm = compute_rms_norm(differences[is_dissimilar])
    matrix = solve_primal(differences / rms_norm, is_dissimilar, gamma, max_iter, options)
    return calibrate_metric(matrix, differences[is_dissimilar])


def solve_primal(
    differences: FloatArray,
    is_dissimilar: NDArray[np.bool_],
    gamma: float,
    max_iter: int,
    options: ImageOptions,
) -> FloatArray:
    """Return the paper's optimum, from the primal problem instead of Bregman projections.

    The optimal slack of a pair is its bound if the constraint is satisfied, and otherwise its
    distance. Eliminating the slacks leaves a smooth function of the matrix.
    """
    # The distance between equal vectors is 0 under every metric.
    is_nonzero = differences.any(axis=1)
    differences = differences[is_nonzero]
    is_dissimilar = is_dissimilar[is_nonzero]
    similar_bound, dissimilar_bound = np.percentile(np.square(differences).sum(axis=1), [5, 95])
    bounds = np.where(is_dissimilar, dissimilar_bound, similar_bound)

    def compute_loss(factor: FloatArray) -> tuple[float, FloatArray]:
        projected = differences @ factor
        ratios = np.einsum("ni,ni->n", projected, projected) / bounds + 1e-300
        slack = np.where(is_dissimilar, np.minimum(ratios, 1), np.maximum(ratios, 1))
        log_det_divergence = np.square(factor).sum() - 2 * np.linalg.slogdet(factor)[1]
        slack_penalty = gamma * (slack - np.log(slack) - 1).sum()
        pair_weights = gamma * (1 - 1 / slack) / bounds
        slack_gradient = differences.T @ (projected * pair_weights[:, None])
        gradient = 2 * (factor - np.linalg.pinv(factor).T + slack_gradient)
        return log_det_divergence + slack_penalty, gradient

    return minimize_loss(compute_loss, differences, max_iter, options)
