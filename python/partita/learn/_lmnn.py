"""Large margin nearest neighbor metric learning."""

import math
from typing import Unpack

import numpy as np
from scipy.spatial.distance import cdist

from partita import _checks
from partita._keywords import ImageOptions, takes_image
from partita.learn._metric import Metric
from partita.learn._optimization import calibrate_metric, compute_rms_norm, minimize_loss
from partita.learn._training_set import FloatArray, Images, IndexArray, LabelMaps, TrainingSet

#: Pixels are compared only within a batch, whose cost is quadratic in its size.
_MAX_BATCH_PIXELS = 400


@takes_image
def lmnn(
    images: Images,
    labels: LabelMaps,
    *,
    n_pixels: int = 1600,
    n_neighbors: int = 3,
    push: float = 0.5,
    max_iter: int = 60,
    seed: int = 0,
    **options: Unpack[ImageOptions],
) -> Metric:
    """Fit a Mahalanobis metric with the large margin nearest neighbor method (LMNN).

    Parameters
    ----------
    images, labels
        As in `itml`.
    n_pixels : int
        Number of pixels to sample, with at least 100 from each image. Labels are sampled equally.
    n_neighbors : int
        Number of target neighbors of each pixel: the nearest pixels with the same label, by
        Euclidean distance.
    push : float
        Weight in (0, 1] of the push term, which penalizes other labels within the margin. The pull
        term, on the distances to target neighbors, has the weight ``1 - push``.
    max_iter : int
        Maximum number of L-BFGS iterations.
    seed : int
        Random seed for sampling the pixels.

    Returns
    -------
    metric : Metric
        The metric, scaled so that pixels with different labels are at a root mean square distance
        of 50.

    Raises
    ------
    ValueError
        If `labels` does not match `images`, no image has two labels, no label has two pixels,
        pixels with different labels have the same values, or a parameter is out of range.

    See Also
    --------
    itml, forest

    Notes
    -----
    LMNN [1]_ finds a metric under which each pixel's nearest neighbors have its label, by a margin.
    Pixels are compared within random batches of at most 400 from one image, so an iteration takes
    time linear in their number.

    References
    ----------
    .. [1] K. Q. Weinberger and L. K. Saul, "Distance metric learning for large margin nearest
       neighbor classification", JMLR, 2009.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> labels = np.repeat([[1, 2]], 20, axis=0).repeat(10, axis=1)
    >>> noise = np.random.default_rng(0).random(labels.shape)
    >>> image = pt.Image(np.dstack([noise, labels / 20]), "YXC")
    >>> metric = pt.learn.lmnn(image, labels)
    >>> bool((pt.kmeans(metric.transform(image), 2) == labels).all())
    True
    """
    push = _checks.check_float("push", push)
    if not 0 < push <= 1:
        raise ValueError(f"push must be positive and at most 1, got {push}")
    n_neighbors = _checks.check_integer("n_neighbors", n_neighbors, minimum=1)
    max_iter = _checks.check_integer("max_iter", max_iter, minimum=1)
    rng = np.random.default_rng(_checks.check_integer("seed", seed))
    training_set = TrainingSet(images, labels, options)
    n_pixels = _checks.check_integer("n_pixels", n_pixels, minimum=1, maximum=10**6)
    pixels_per_image = training_set.count_samples_per_image(n_pixels, minimum=100)
    samples = []
    differences_by_image = []
    for training_image in training_set:
        pixel_indices = training_image.sample_pixels(pixels_per_image, rng)
        batch_count = math.ceil(len(pixel_indices) / _MAX_BATCH_PIXELS)
        for offset in range(batch_count):
            batch_indices = pixel_indices[offset::batch_count]
            classes = training_image.classes.reshape(-1)[batch_indices]
            samples.append((training_image.get_vectors(batch_indices), classes))
        pairs, is_dissimilar = training_image.sample_pairs(2 * pixels_per_image, rng)
        differences_by_image.append(training_image.compute_differences(pairs[:, is_dissimilar]))
    dissimilar_differences = np.concatenate(differences_by_image)
    rms_norm = compute_rms_norm(dissimilar_differences)
    batches = [LmnnBatch(vectors / rms_norm, classes, n_neighbors) for vectors, classes in samples]
    if not any(batch.has_target.any() for batch in batches):
        raise ValueError("labels must assign some label to at least two valid pixels")

    def compute_total_loss(factor: FloatArray) -> tuple[float, FloatArray]:
        results = [batch.compute_loss(factor, push) for batch in batches]
        losses, gradients = zip(*results, strict=True)
        return sum(losses), np.sum(gradients, axis=0)

    matrix = minimize_loss(compute_total_loss, dissimilar_differences / rms_norm, max_iter, options)
    return calibrate_metric(matrix, dissimilar_differences)


class LmnnBatch:
    """Labeled feature vectors, each with its target neighbors."""

    def __init__(self, vectors: FloatArray, classes: IndexArray, n_neighbors: int) -> None:
        self.vectors = vectors - vectors.mean(axis=0)
        self.is_same_class = classes[:, None] == classes
        distances = np.where(self.is_same_class, cdist(vectors, vectors, "sqeuclidean"), np.inf)
        np.fill_diagonal(distances, np.inf)
        self.target_indices = np.argsort(distances, axis=1, kind="stable")[:, :n_neighbors]
        self.has_target = np.take_along_axis(distances, self.target_indices, axis=1) < np.inf

    def compute_loss(self, factor: FloatArray, push: float) -> tuple[float, FloatArray]:
        """Return the sum of the paper's pull and push terms, and its gradient."""
        projected = self.vectors @ factor
        squared_norms = np.square(projected).sum(axis=1)
        squared_distances = squared_norms[:, None] + squared_norms - 2 * projected @ projected.T
        target_pairs = (np.arange(len(self.vectors))[:, None], self.target_indices)
        margins = np.where(self.has_target, squared_distances[target_pairs] + 1, -np.inf)
        # Both terms are sums of squared distances, so one matrix holds all their coefficients.
        impostor_counts = np.zeros(squared_distances.shape, np.uint16)
        target_weights = []
        for margin in margins.T:
            is_impostor = (squared_distances < margin[:, None]) & ~self.is_same_class
            impostor_counts += is_impostor
            target_weights.append(1 - push + push * np.count_nonzero(is_impostor, axis=1))
        weights = -push * impostor_counts
        weights[target_pairs] += np.transpose(target_weights) * self.has_target
        loss = np.vdot(weights, squared_distances) + push * impostor_counts.sum()
        degrees = weights.sum(axis=0) + weights.sum(axis=1)
        laplacian_product = degrees[:, None] * projected - weights @ projected
        laplacian_product -= weights.T @ projected
        return float(loss), 2 * self.vectors.T @ laplacian_product
