"""Bayesian model-aware affinities and region classification."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import partita as pt
from helpers import reference
from helpers.synthetic_images import make_blob_mask

CLASSES = np.array([0, 3, 7])
CLASS_MEANS = np.array([[40, 40], [60, 40], [50, 60]])


def create_scene(seed, shape=(64, 64)):
    """Return a two-channel image of three classes with overlapping values, and its class map."""
    coarse_shape = np.array(shape) // 4
    masks = [make_blob_mask(coarse_shape, seed=2 * seed + i, nodata_fraction=0.5) for i in (0, 1)]
    class_indices = np.kron(np.count_nonzero(masks, axis=0), np.ones((4,) * len(shape), int))
    noise = np.random.default_rng(seed).normal(0, 12, (*shape, 2))
    return CLASS_MEANS[class_indices] + noise, CLASSES[class_indices]


@pytest.fixture(scope="module")
def model():
    return pt.ClassModel.fit(*create_scene(0), parameters={"sigma": 0}, channel_axis=-1)


@pytest.fixture
def model_json(model, tmp_path):
    model.save(tmp_path / "model.json")
    return json.loads((tmp_path / "model.json").read_text())


def compute_features(model_json, image):
    minimum, maximum = model_json["data_range"]
    return (image.reshape(-1, 2) - minimum) * 100 / (maximum - minimum)


def compute_likelihoods(model_json, features):
    """Return the mixture density of each class, with shape (pixels, classes)."""
    likelihoods = np.zeros((len(features), len(CLASSES)))
    for class_index, weights in enumerate(model_json["weights"]):
        means = np.reshape(model_json["means"][class_index], (-1, 2))
        covariances = np.reshape(model_json["covariances"][class_index], (-1, 2, 2))
        for weight, mean, covariance in zip(weights, means, covariances, strict=True):
            density = stats.multivariate_normal(mean, covariance).pdf(features)
            likelihoods[:, class_index] += weight * density
    return likelihoods


def test_affinities_match_formula(model, model_json):
    image = create_scene(1)[0][:12, :12]
    features = compute_features(model_json, image)
    likelihoods = compute_likelihoods(model_json, features)
    pair_priors = np.reshape(model_json["pair_priors"], (3, 3))
    pair_thetas = np.reshape(model_json["pair_thetas"], (3, 3, 2))
    graph = model.segment(image, channel_axis=-1).pyramid.graph(0).tocoo()
    pair_weights = likelihoods[graph.row, :, None] * likelihoods[graph.col, None, :] * pair_priors
    differences = abs(features[graph.row] - features[graph.col])
    distances = np.einsum("abc,ec->eab", pair_thetas, differences)
    expected = (pair_weights * np.exp(-distances)).sum((1, 2)) / pair_weights.sum((1, 2))
    assert_allclose(graph.data, expected, rtol=5e-3, atol=1e-5)


def test_pyramid_outperforms_pixelwise_bayes(model, model_json):
    image, ground_truth = create_scene(1)
    class_priors = np.reshape(model_json["pair_priors"], (3, 3)).sum(1)
    posteriors = compute_likelihoods(model_json, compute_features(model_json, image)) * class_priors
    pixelwise_classes = model.with_depth(0).segment(image, channel_axis=-1).class_map
    assert (pixelwise_classes.ravel() == CLASSES[posteriors.argmax(1)]).mean() > 0.999
    pixelwise_accuracy = (pixelwise_classes == ground_truth).mean()
    pyramid_accuracy = (model.segment(image, channel_axis=-1).class_map == ground_truth).mean()
    assert pyramid_accuracy > pixelwise_accuracy + 0.08


def test_region_class_is_argmax(model):
    shape = (16, 24, 32)
    volume, _ = create_scene(2, shape)
    mask = make_blob_mask(shape)
    result = model.segment(volume, mask=mask, channel_axis=-1)
    assert_array_equal(result.class_map >= 0, mask)
    assert_array_equal(result.regions, reference.relabel_in_raster_order(result.regions))
    assert reference.is_connected(result.regions, connectivity=1)
    assert_array_equal(result.classes, CLASSES[result.probabilities.argmax(axis=1)])
    assert_allclose(result.probabilities.sum(axis=1), 1, rtol=1e-5)
    assert not model.segment(np.full((3, 3, 2), np.nan), channel_axis=-1).regions.any()


def test_serialization_and_thread_invariance(model, tmp_path):
    image, _ = create_scene(1)
    model.save(tmp_path / "model.json")
    expected = model.segment(image, channel_axis=-1)
    for copy in (pt.ClassModel.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        result = pickle.loads(pickle.dumps(copy.segment(image, threads=1, channel_axis=-1)))
        assert_array_equal(result.probabilities, expected.probabilities)
        assert_array_equal(result.pyramid.labels(4), expected.pyramid.labels(4))


def test_unlabeled_encodings_are_equivalent():
    image, ground_truth = create_scene(0)
    second_image, second_ground_truth = create_scene(3, (32, 48))
    is_labeled = np.indices(ground_truth.shape)[0] % 8 == 0

    def compute_probabilities(labels, **keywords):
        model = pt.ClassModel.fit(
            [image, second_image], [labels, second_ground_truth], channel_axis=-1, **keywords
        )
        assert model.classes == (0, 3, 7)
        return model.segment(second_image, channel_axis=-1).probabilities

    expected = compute_probabilities(np.where(is_labeled, ground_truth, -1))
    assert_array_equal(compute_probabilities(np.where(is_labeled, ground_truth, np.nan)), expected)
    assert_array_equal(compute_probabilities(np.ma.array(ground_truth, mask=~is_labeled)), expected)
    void_labels = np.where(is_labeled, ground_truth, 255).astype(np.uint8)
    assert_array_equal(compute_probabilities(void_labels, ignore=255), expected)


def test_uses_training_data_range(model):
    image, ground_truth = create_scene(1)
    mask = ground_truth == 7
    class_map = model.segment(image, mask=mask, channel_axis=-1).class_map
    assert (class_map[mask] == 7).mean() > 0.8
    with pytest.raises(ValueError, match="units"):
        model.segment(image * 1000, channel_axis=-1)
    with pytest.raises(ValueError, match=r"band|channel"):
        model.segment(image[..., 0])


@pytest.mark.parametrize(
    ("labels", "keywords", "message"),
    [
        (np.zeros((9, 9)), {}, r"class.* 1\b"),
        (np.full((9, 9), -1), {}, r"class.* 0\b"),
        (np.arange(81).reshape(9, 9), {}, "2 to 64"),
        (np.eye(9) / 2, {}, r"labels must hold integers.*, got 0\.5"),
        (np.eye(9) * 2.0**63, {}, r"labels must hold integers that fit in int64"),
        (np.eye(8), {}, "shape"),
        (np.eye(9), {"n_components": 0}, "n_components"),
        (np.eye(9), {"parameters": {"alpha": 1}}, "alpha"),
        (np.eye(9), {"parameters": {"beta": 2}}, "beta"),
    ],
)
def test_invalid_fit_arguments(labels, keywords, message):
    with pytest.raises(ValueError, match=message):
        pt.ClassModel.fit(np.eye(9), labels, **keywords)


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        ([], [], "images must not be empty"),
        ([np.eye(9)], np.eye(9), "labels must be a list"),
        ([np.eye(9)], [np.eye(9)] * 2, r"one array per image \(1\), got 2"),
    ],
)
def test_mismatched_example_lists(images, labels, message):
    with pytest.raises(ValueError, match=message):
        pt.ClassModel.fit(images, labels)


def test_rejects_corrupt_files(model_json, tmp_path):
    corruptions = [
        {"version": 2},
        {"classes": [1]},
        {"means": [[]] * 3},
        {"pair_priors": [0] * 9},
        {"pair_thetas": [-1] * 18},
        {"covariances": [[np.nan] * 12] * 3},
        {"depth": "deep"},
    ]
    corrupt_texts = ["", "[1]", "{}"]
    corrupt_texts += [json.dumps(model_json | corruption) for corruption in corruptions]
    for text in corrupt_texts:
        (tmp_path / "corrupt.json").write_text(text)
        with pytest.raises(ValueError, match=r"corrupt\.json as a class model"):
            pt.ClassModel.load(tmp_path / "corrupt.json")
