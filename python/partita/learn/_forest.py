"""The random forest distance between adjacent pixels."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Unpack

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from partita import _checks, _resources
from partita._extras import import_optional
from partita._input import ImageLike, create_runner
from partita._keywords import ImageOptions, takes_image
from partita.learn._pair_features import PairFeatureExtractor, find_adjacent_pairs
from partita.learn._training_set import (
    Images,
    IndexArray,
    LabelMaps,
    TrainingImage,
    TrainingSet,
    compute_features,
)

if TYPE_CHECKING:
    from sklearn.ensemble import RandomForestClassifier  # type: ignore[import-untyped]

type Classifier = RandomForestClassifier

#: The weight in `Forest.graph` of a boundary with probability 1: the full 8-bit range.
_MAX_EDGE_WEIGHT = 255
_PAIRS_PER_TASK = 1 << 15
#: More pairs per pixel would mostly be duplicates.
_MAX_PAIRS_PER_PIXEL = 4
#: The limit for a tiny image, whose trees still need enough samples to split.
_MIN_PAIR_LIMIT = 1000


@dataclass(frozen=True, eq=False)
class Forest:
    """A random forest distance: the probability that two adjacent pixels have different labels.

    `forest` fits one. Its graphs have a node for each pixel in raster order, and an edge between
    valid pixels that share a face, so nodata pixels are isolated.

    Attributes
    ----------
    classifier : sklearn.ensemble.RandomForestClassifier
        The classifier of pixel pairs.
    scales : tuple of float
        Standard deviations of the Gaussian filters of its features, in pixels.
    """

    classifier: Classifier
    scales: tuple[float, ...]

    @takes_image
    def graph(
        self, image: ImageLike, **options: Unpack[ImageOptions]
    ) -> sparse.csr_array[np.float64]:
        """Compute the distance graph of an image, for `partita.graph.felzenszwalb`.

        Parameters
        ----------
        image : array_like or Image, of shape ([D,] H, W[, C])
            Image with the same channels as the training images.

        Returns
        -------
        distances : scipy.sparse.csr_array of float64, of shape (N, N)
            Upper triangular matrix of distances in [0, 255], where N is the number of pixels.
        """
        valid_mask, (first, second), probabilities = self._predict_edges(image, options)
        shape = (valid_mask.size, valid_mask.size)
        return sparse.csr_array((_MAX_EDGE_WEIGHT * probabilities, (first, second)), shape=shape)

    @takes_image
    def affinity(
        self, image: ImageLike, **options: Unpack[ImageOptions]
    ) -> sparse.csr_array[np.float64]:
        """Compute the affinity matrix of an image, for `partita.graph.normalized_cut`.

        Parameters
        ----------
        image : array_like or Image, of shape ([D,] H, W[, C])
            Image with the same channels as the training images.

        Returns
        -------
        affinity : scipy.sparse.csr_array of float64, of shape (N, N)
            Symmetric matrix of weights in [exp(-10), 1], where N is the number of pixels.
        """
        upper_triangle = self.graph(image, **options)
        upper_triangle.data = np.exp(-10 / _MAX_EDGE_WEIGHT * upper_triangle.data)
        return sparse.csr_array(upper_triangle + upper_triangle.T)

    @takes_image
    def boundaries(self, image: ImageLike, **options: Unpack[ImageOptions]) -> NDArray[np.float32]:
        """Compute the boundary map of an image, for `partita.contour_hierarchy`.

        Parameters
        ----------
        image : array_like or Image, of shape ([D,] H, W[, C])
            Image with the same channels as the training images.

        Returns
        -------
        boundaries : ndarray of float32, of shape ([D,] H, W)
            Mean distance from each pixel to its neighbors, in [0, 1].
        """
        valid_mask, pairs, probabilities = self._predict_edges(image, options)
        sums = sum(np.bincount(endpoints, probabilities, valid_mask.size) for endpoints in pairs)
        degrees = np.bincount(pairs.reshape(-1), minlength=valid_mask.size).clip(1)
        return np.asarray(sums / degrees, np.float32).reshape(valid_mask.shape)

    def _predict_edges(
        self, image: ImageLike, options: ImageOptions
    ) -> tuple[NDArray[np.bool_], IndexArray, NDArray[np.float64]]:
        """Return the valid mask, the adjacent pairs, and each pair's boundary probability."""
        threads, progress = create_runner(options.get("threads"), options.get("progress"))
        # Each scale has 2 * channel_count + 1 features.
        channel_count = self.classifier.n_features_in_ // len(self.scales) // 2
        feature_image = compute_features(image, options, channel_count)
        extractor = PairFeatureExtractor(feature_image, self.scales, threads)
        pairs = find_adjacent_pairs(extractor.valid_mask)
        probabilities = np.empty(pairs.shape[1])
        chunk_starts = range(0, pairs.shape[1], _PAIRS_PER_TASK)
        trees = self.classifier.estimators_

        def predict_chunk(start: int) -> None:
            chunk = slice(start, start + _PAIRS_PER_TASK)
            pair_features = extractor.extract_features(pairs[:, chunk], is_adjacent=True)
            votes = (tree.predict_proba(pair_features, check_input=False)[:, 1] for tree in trees)
            probabilities[chunk] = sum(votes) / len(trees)

        # RandomForestClassifier.predict_proba sums in a varying order, and is not thread-safe.
        executor = ThreadPoolExecutor(threads or _resources.get_cpu_count())
        try:
            for completed_count, _ in enumerate(executor.map(predict_chunk, chunk_starts), 1):
                if progress:
                    progress(completed_count / len(chunk_starts))
        finally:
            executor.shutdown(cancel_futures=True)
        return extractor.valid_mask, pairs, probabilities


@takes_image
def forest(
    images: Images,
    labels: LabelMaps,
    *,
    pairs: Literal["auto", "touching", "any"] = "auto",
    n_pairs: int = 20_000,
    scales: Sequence[float] = (0, 1, 2, 4),
    n_trees: int = 24,
    seed: int = 0,
    **options: Unpack[ImageOptions],
) -> Forest:
    """Fit a random forest distance, which predicts whether two pixels have different labels.

    Parameters
    ----------
    images, labels
        As in `itml`.
    pairs : {"auto", "touching", "any"}
        "touching" trains on adjacent pixels, and so learns the appearance of boundaries. "any"
        trains on pairs at any distance, as scribbles require. "auto" selects "touching" for an
        image whose valid pixels are mostly labeled and whose labels are adjacent.
    n_pairs : int
        Maximum number of pairs to sample. Half have different labels. An image contributes at most
        four per valid pixel, or 1,000 if that is more.
    scales : sequence of float
        Standard deviations of the Gaussian filters of the features, in pixels.
    n_trees : int
        Number of decision trees.
    seed : int
        Random seed for sampling the pairs and fitting the trees.

    Returns
    -------
    forest : Forest
        The fitted distance.

    Raises
    ------
    ValueError
        If `labels` does not match `images`, no image has two labels, `pairs` is "touching" and no
        labels are adjacent, or a parameter is out of range.

    See Also
    --------
    itml, lmnn

    Notes
    -----
    The random forest distance [1]_ uses the mean of a pair's feature vectors as well as their
    difference, so the same contrast can be a boundary between some values and not between others.
    It requires the ``learn`` extra. Prediction takes time linear in the number of pixels and of
    trees.

    References
    ----------
    .. [1] C. Xiong, D. Johnson, R. Xu and J. J. Corso, "Random forests for metric learning with
       implicit pairwise position dependence", KDD, 2012.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> image = np.repeat(np.uint8([[0, 200, 220]]), 30, axis=0).repeat(20, axis=1)
    >>> distance = pt.learn.forest(image, np.where(image < 220, 1, 2))
    >>> boundaries = distance.boundaries(image)
    >>> pt.contour_hierarchy(image, boundaries=boundaries).cut(n_segments=2)[0, 10::20]
    array([1, 1, 2], dtype=int32)
    """
    ensemble = import_optional("sklearn.ensemble", "learn")
    _checks.check_choice("pairs", pairs, ["auto", "touching", "any"])
    sigmas = _checks.check_floats("scales", scales, max(np.size(scales), 1))
    if not all(0 <= sigma < np.inf for sigma in sigmas):
        raise ValueError(f"scales must be finite and non-negative, got {scales!r}")
    n_trees = _checks.check_integer("n_trees", n_trees, minimum=1)
    threads, progress = create_runner(options.get("threads"), options.get("progress"))
    rng = np.random.default_rng(_checks.check_integer("seed", seed))
    training_set = TrainingSet(images, labels, options)
    n_pairs = _checks.check_integer("n_pairs", n_pairs, minimum=2, maximum=10**7)
    pairs_per_image = training_set.count_samples_per_image(n_pairs, minimum=2)
    feature_batches = []
    target_batches = []
    for training_image in training_set:
        extractor = PairFeatureExtractor(training_image.image, sigmas, threads)
        valid_count = int(np.count_nonzero(extractor.valid_mask))
        pair_count = min(pairs_per_image, max(_MAX_PAIRS_PER_PIXEL * valid_count, _MIN_PAIR_LIMIT))
        is_densely_labeled = 2 * np.count_nonzero(training_image.classes) > valid_count
        sample = None
        if pairs == "touching" or (pairs == "auto" and is_densely_labeled):
            sample = _sample_adjacent_pairs(training_image, pair_count, rng)
        is_adjacent = sample is not None
        if sample is None:
            if pairs == "touching":
                continue
            sample = training_image.sample_pairs(pair_count, rng)
        sampled_pairs, is_dissimilar = sample
        feature_batches.append(extractor.extract_features(sampled_pairs, is_adjacent=is_adjacent))
        target_batches.append(is_dissimilar)
    if not feature_batches:
        raise ValueError(
            'pairs="touching" requires adjacent pixels with equal and with different labels: '
            'try "any"'
        )
    classifier = ensemble.RandomForestClassifier(
        n_trees,
        max_depth=14,
        min_samples_leaf=5,
        max_samples=0.5,
        n_jobs=threads or -1,
        random_state=int(rng.integers(2**32)),
    )
    # scikit-learn's threads each replace the global warning filters, and may not restore them.
    with warnings.catch_warnings():
        classifier.fit(np.concatenate(feature_batches), np.concatenate(target_batches))
    if progress:
        progress(1.0)
    return Forest(classifier, sigmas)


def _sample_adjacent_pairs(
    training_image: TrainingImage, pair_count: int, rng: np.random.Generator
) -> tuple[IndexArray, NDArray[np.bool_]] | None:
    """Sample adjacent pairs like `TrainingImage.sample_pairs`, or None if one kind is absent."""
    pairs = find_adjacent_pairs(training_image.classes > 0)
    first_classes, second_classes = training_image.classes.reshape(-1)[pairs]
    is_dissimilar = first_classes != second_classes
    if is_dissimilar.all() or not is_dissimilar.any():
        return None
    similar_indices = rng.choice(np.flatnonzero(~is_dissimilar), pair_count // 2)
    dissimilar_indices = rng.choice(np.flatnonzero(is_dissimilar), pair_count // 2)
    selected = np.concatenate([similar_indices, dissimilar_indices])
    return pairs[:, selected], is_dissimilar[selected]
