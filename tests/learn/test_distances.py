"""ITML, LMNN and the random forest distance."""

import itertools
import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from sklearn.metrics import adjusted_rand_score

import partita as pt
from partita.learn._itml import solve_primal
from partita.learn._lmnn import LmnnBatch
from partita.learn._pair_features import PairFeatureExtractor, find_adjacent_pairs

METRIC_LEARNERS = [pt.learn.itml, pt.learn.lmnn]
LEARNERS = [*METRIC_LEARNERS, pt.learn.forest]


def create_correlated_image(seed, shape=(36, 40)):
    """Return two channels with strong common noise, whose difference encodes the labels."""
    rng = np.random.default_rng(seed)
    split_axis = seed % 2
    labels = 1 + (np.indices(shape)[split_axis] >= shape[split_axis] // 2)
    common_noise = rng.normal(0, 20, shape)
    channels = np.stack([common_noise + 4 * labels, common_noise], axis=-1)
    channels += rng.normal(0, 0.1, channels.shape)
    return pt.Image(channels, "ZYXC"[-channels.ndim :], rescale=False), labels


def create_stripes(stripe_width):
    """Return four stripes and their labels. Only the weakest step edge is a region boundary."""
    image = np.repeat(np.uint8([[0, 200, 220, 100]]), 30, axis=0).repeat(stripe_width, axis=1)
    return image, np.where((image == 0) | (image == 200), 1, 2)


def apply_model(model, image, **options):
    if isinstance(model, pt.learn.Metric):
        return model.transform(image, **options).array
    return model.boundaries(image, **options)


IMAGE, LABELS = create_correlated_image(0)


def test_itml_matches_bregman_projections():
    rng = np.random.default_rng(0)
    gamma = 0.7
    is_dissimilar = np.arange(30) % 2 == 1
    deviations = np.where(is_dissimilar[:, None], [1, 0.3, 0.5], [0.2, 0.6, 0.4])
    differences = rng.normal(size=(30, 3)) * deviations
    similar_bound, dissimilar_bound = np.percentile((differences**2).sum(axis=1), [5, 95])
    expected = np.eye(3)
    slack = np.where(is_dissimilar, dissimilar_bound, similar_bound)
    duals = np.zeros(30)
    for _, (i, difference) in itertools.product(range(200), enumerate(differences)):
        distance = difference @ expected @ difference
        sign = -1 if is_dissimilar[i] else 1
        alpha = min(duals[i], sign * gamma / (gamma + 1) * (1 / distance - 1 / slack[i]))
        slack[i] = gamma * slack[i] / (gamma + sign * alpha * slack[i])
        duals[i] -= alpha
        beta = sign * alpha / (1 - sign * alpha * distance)
        projected = expected @ difference
        expected = expected + beta * np.outer(projected, projected)
    assert_allclose(solve_primal(differences, is_dissimilar, gamma, 200, {}), expected, atol=5e-3)


def test_lmnn_loss_and_gradient():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(20, 3))
    factor = rng.normal(size=(3, 3))
    classes = np.repeat([1, 2, 3, 4], [9, 8, 2, 1])
    distances = (((vectors[:, None] - vectors) @ factor) ** 2).sum(axis=-1)
    expected_loss = 0
    for i in range(20):
        candidates = [j for j in range(20) if j != i and classes[j] == classes[i]]
        for j in sorted(candidates, key=lambda j: np.linalg.norm(vectors[i] - vectors[j]))[:3]:
            hinges = (1 + distances[i, j] - distances[i, classes != classes[i]]).clip(0)
            expected_loss += 0.7 * distances[i, j] + 0.3 * hinges.sum()
    batch = LmnnBatch(vectors, classes, 3)
    loss, gradient = batch.compute_loss(factor, 0.3)
    assert loss == pytest.approx(expected_loss)
    numerical_gradient = optimize.approx_fprime(
        factor.ravel(), lambda parameters: batch.compute_loss(parameters.reshape(3, 3), 0.3)[0]
    )
    assert_allclose(gradient.ravel(), numerical_gradient, atol=1e-3)


@pytest.mark.parametrize("fit", METRIC_LEARNERS)
@pytest.mark.parametrize("shape", [(36, 40), (12, 14, 10)])
def test_metric_generalizes_with_defaults(fit, shape):
    image, ground_truth = create_correlated_image(1, shape)
    metric = fit(*create_correlated_image(0, shape))
    transformed = metric.transform(image)
    for method in (pt.swa, pt.felzenszwalb_hierarchy):
        assert adjusted_rand_score(ground_truth.ravel(), method(image).cut(2).ravel()) < 0.5
    assert_array_equal(pt.swa(transformed).cut(2), ground_truth)
    assert_array_equal(pt.kmeans(transformed, 2), ground_truth)
    assert_array_equal(pt.felzenszwalb(transformed, sigma=0), ground_truth)


@pytest.mark.parametrize("fit", METRIC_LEARNERS)
def test_calibration_is_scale_invariant(fit):
    for scale in (1e-4, 1e4):
        image = pt.Image(IMAGE.array * scale, "YXC", rescale=False)
        transformed = fit(image, LABELS).transform(image).array
        differences = transformed[LABELS == 1] - transformed[LABELS == 2]
        assert np.sqrt((differences**2).sum(axis=1).mean()) == pytest.approx(50, rel=0.05)


def test_transform_distances_and_metadata():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(3, 2))
    mask = rng.random((6, 7)) < 0.8
    image = pt.Image(rng.random((6, 7, 3)), "YXC", spacing=(2, 1), mask=mask)
    transformed = pt.learn.Metric(factor @ factor.T).transform(image)
    differences = np.diff(pt.features(image, texture=0).array[mask], axis=0)
    distances = np.linalg.norm(np.diff(transformed.array[mask], axis=0), axis=1)
    assert_allclose(distances, np.linalg.norm(differences @ factor, axis=1), rtol=1e-4)
    assert (transformed.rescale, transformed.spacing) == (False, (2, 1))
    assert_array_equal(transformed.mask, mask)


@pytest.mark.parametrize("fit", LEARNERS)
def test_fit_is_reproducible(fit):
    """Threads, pickling, the values at nodata and the numbering of labels have no effect."""
    mask = np.random.default_rng(0).random(LABELS.shape) < 0.8
    sample_size = {"n_pixels": 200} if fit is pt.learn.lmnn else {"n_pairs": 1000}
    fractions = []
    model = fit(IMAGE, LABELS, mask=mask, threads=1, progress=fractions.append, **sample_size)
    nan_image = pt.Image(np.where(mask[..., None], IMAGE.array, np.nan), "YXC", rescale=False)
    nan_model = fit([nan_image], [np.where(mask, LABELS * 70.0, 5)], **sample_size)
    restored_model = pickle.loads(pickle.dumps(nan_model))
    expected = apply_model(model, IMAGE, mask=mask, threads=1)
    assert_array_equal(apply_model(restored_model, nan_image), expected)
    assert fractions[-1] == 1


def test_forest_outputs_segment_stripes():
    forest = pt.learn.forest(*create_stripes(20), n_pairs=4000)
    image, ground_truth = (array.T for array in create_stripes(15))
    assert_array_equal(pt.graph.felzenszwalb(forest.graph(image), scale=3000), ground_truth.ravel())
    boundaries = forest.boundaries(image)
    assert_array_equal(pt.contour_hierarchy(image, boundaries=boundaries).cut(2), ground_truth)
    affinity = forest.affinity(image)
    assert (affinity != affinity.T).nnz == 0
    assert affinity.nnz == 2 * forest.graph(image).nnz == 2 * (59 * 30 + 60 * 29)
    is_positive = pt.graph.eigenvectors(affinity, 2).vectors[:, 1] > 0
    assert_array_equal(is_positive == is_positive[0], ground_truth.ravel() == 1)


def test_threaded_prediction_matches_classifier():
    warning_filters = list(warnings.filters)
    forest = pt.learn.forest(*create_stripes(20), n_pairs=200, n_trees=3, scales=[1])
    image = pt.features(np.random.default_rng(0).random((150, 300)), texture=0)
    weights = forest.graph(image, threads=3)
    assert warnings.filters == warning_filters
    extractor = PairFeatureExtractor(image, [1], None)
    pairs = find_adjacent_pairs(extractor.valid_mask)
    pair_features = extractor.extract_features(pairs, is_adjacent=True)
    probabilities = forest.classifier.predict_proba(pair_features)[:, 1]
    assert_allclose(weights[pairs[0], pairs[1]], 255 * probabilities)


def test_forest_learns_from_scribbles():
    image, ground_truth = create_stripes(20)
    scribbles = np.zeros_like(ground_truth)
    scribbles[15] = np.where(np.arange(80) % 20 // 4 % 4 != 0, ground_truth[15], 0)
    boundaries = pt.learn.forest(image, scribbles, n_pairs=2000).boundaries(image)
    labels = pt.contour_hierarchy(image, boundaries=boundaries).cut(2)
    assert np.mean(labels == ground_truth) > 0.95


@pytest.mark.parametrize("shape", [(1, 7), (7, 1), (5, 6), (4, 1, 5), (3, 4, 5)])
def test_pair_separation_avoids_nodata(shape):
    mask = np.random.default_rng(0).random(shape) < 0.85
    spacing = np.array((2, 1, 1)[-len(shape) :])
    image = pt.Image(np.zeros(shape), "ZYX"[-len(shape) :], tuple(spacing), mask)
    pairs = find_adjacent_pairs(mask)
    separated_pairs = PairFeatureExtractor(image, [0], 1)._separate_pairs(pairs, 2)
    for pair, separated_pair in zip(pairs.T, separated_pairs.T, strict=True):
        endpoints = np.transpose(np.unravel_index(pair, shape))
        offset = (endpoints[1] - endpoints[0]) * (2 // spacing)
        moved_endpoints = endpoints + np.stack([-offset, offset])
        moved_pair = np.ravel_multi_index(moved_endpoints.T, shape, mode="clip")
        assert_array_equal(separated_pair, np.where(mask.flat[moved_pair], moved_pair, pair))


def test_forest_edgeless_graph():
    forest = pt.learn.forest(*create_stripes(5), n_pairs=100, n_trees=2)
    assert forest.boundaries([[0.5]]).tolist() == [[0]]
    assert forest.graph(np.full((3, 3), np.nan)).nnz == 0


@pytest.mark.parametrize("fit", LEARNERS)
def test_invalid_training_data(fit):
    for images, labels, message in [
        (IMAGE, LABELS == 2, "add 1 to a mask"),
        (IMAGE, LABELS[1:], r"labels .*\(35, 40\)"),
        (IMAGE, LABELS / 3, r"labels must hold integers.* at index \(0, 0\)"),
        ([IMAGE], [LABELS, LABELS], "1 images and 2 label maps"),
        ([IMAGE, LABELS], [LABELS, LABELS], "2 channels .* got 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit(images, labels)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pt.learn.itml(np.zeros_like(LABELS), LABELS), "same values"),
        (lambda: pt.learn.itml(IMAGE, LABELS, gamma=np.nan), "gamma"),
        (lambda: pt.learn.lmnn(IMAGE, LABELS, push=2), "push"),
        (lambda: pt.learn.lmnn([[0, 1]], [[1, 2]]), "at least two valid pixels"),
        (lambda: pt.learn.forest([[0, 1, 2]], [[1, 0, 2]], pairs="touching"), "adjacent pixels"),
        (lambda: pt.learn.forest(IMAGE, LABELS, scales=[-1]), "scales"),
        (lambda: pt.learn.Metric([[1, 2], [2, 1]]), "semidefinite"),
        (lambda: pt.learn.Metric([[1, 1], [0, 1]]), "symmetric"),
        (lambda: pt.learn.Metric([[np.nan]]), "finite, got nan"),
        (lambda: pt.learn.Metric(np.eye(3)).transform(IMAGE), "3 channels .* got 2"),
    ],
)
def test_invalid_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(("side", "expected_pair_count"), [(8, 1000), (20, 1600), (60, 2000)])
def test_forest_pair_count_limit(side, expected_pair_count):
    labels = 1 + (np.indices((side, side))[1] >= side // 2)
    image = labels / 2
    forest = pt.learn.forest(image, labels, n_pairs=2000, n_trees=1)
    # Each tree is fitted to half of the pairs.
    tree = forest.classifier.estimators_[0].tree_
    assert tree.weighted_n_node_samples[0] == expected_pair_count // 2
    assert_array_equal(forest.boundaries(image)[0].nonzero()[0], [side // 2 - 1, side // 2])
