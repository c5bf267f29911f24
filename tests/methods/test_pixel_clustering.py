"""k-means and Gaussian mixtures of an image's pixels."""

import numpy as np
import pytest
import skimage.measure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import partita as pt
from helpers import reference
from helpers.synthetic_images import make_blob_mask, make_voronoi_image

COLORS = np.array([[200, 60, 50], [60, 150, 70], [70, 80, 190], [220, 210, 90], [110, 110, 110]])

parametrize_method = pytest.mark.parametrize("method", [pt.kmeans, pt.gaussian_mixture])


def create_stripes(stripe_count, shape=(321, 481), noise_sigma=6):
    """Return an image of vertical stripes of unequal widths, and each pixel's stripe index."""
    stripe_by_column = (np.linspace(0, 0.999, shape[1]) ** 1.5 * stripe_count).astype(int)
    ground_truth = np.broadcast_to(stripe_by_column, shape)
    rng = np.random.default_rng(stripe_count)
    noise = noise_sigma * rng.standard_normal((*shape, 3), np.float32)
    return np.uint8(COLORS[ground_truth] + noise.clip(-35, 35)), ground_truth


def compute_min_region_size(labels):
    return np.bincount(labels.ravel())[1:].min()


@pytest.mark.parametrize("stripe_count", range(1, 6))
@pytest.mark.parametrize(
    "keywords",
    [{}, {"position": 100}, {"sample_size": None}, {"covariance": "block", "position": 9}],
)
def test_mdl_selects_component_count(stripe_count, keywords):
    image, ground_truth = create_stripes(stripe_count)
    assert_array_equal(pt.gaussian_mixture(image, **keywords), ground_truth + 1)


@pytest.mark.parametrize("noise_sigma", [0, 1, 10])
def test_mdl_on_large_image(noise_sigma):
    image, _ = create_stripes(3, (1200, 1600), noise_sigma)
    assert pt.gaussian_mixture(image).max() == 3
    assert pt.gaussian_mixture(image[..., 0] - np.int16(image[..., 1]), (1, 6)).max() == 3


def test_mdl_on_many_channels():
    y, x, _ = np.ogrid[:64, :64, :1]
    noise = np.random.default_rng(0).normal(0, 0.02, (64, 64, 16))
    image = 0.2 + 0.2 * (y // 32 * 2 + x // 32) + noise
    assert pt.gaussian_mixture(image, channel_axis=-1).max() == 4


def test_mixture_separates_by_variance():
    ground_truth = np.indices((100, 100))[1] >= 50
    image = np.random.default_rng(0).normal(0.5, np.where(ground_truth, 0.1, 0.003))
    labels = pt.gaussian_mixture(image.clip(0, 1), connected=True, min_size=200)
    assert labels.max() == 2
    assert adjusted_rand_score(ground_truth.ravel(), labels.ravel()) > 0.9


@parametrize_method
def test_sampling_keeps_small_object(method):
    image = np.zeros((1000, 1000), np.uint8)
    image[700, 300:302] = 255
    assert_array_equal(method(image, 2), 1 + (image > 0))


@parametrize_method
def test_fewer_colors_than_clusters(method):
    assert method(np.full((30, 30, 3), 77, np.uint8), 4).max() == 1
    assert_array_equal(method(np.uint8([[0, 255, 0]]), 10**12), [[1, 2, 1]])


@parametrize_method
def test_connected_and_min_size(method):
    image = make_voronoi_image((60, 70), noise_sigma=25)
    mask = make_blob_mask((60, 70), nodata_fraction=0.02)
    clusters = method(image, 4, mask=mask)
    components = method(image, 4, mask=mask, connected=True, min_size=0)
    expected = reference.relabel_in_raster_order(skimage.measure.label(clusters, connectivity=1))
    assert_array_equal(components, expected)
    assert compute_min_region_size(components) < 30
    regions = method(image, 4, mask=mask, connected=True, min_size=30)
    assert reference.is_connected(regions)
    assert compute_min_region_size(regions) >= 30
    filtered_clusters = method(image, 4, mask=mask, min_size=30)
    assert filtered_clusters.max() <= 4
    assert compute_min_region_size(skimage.measure.label(filtered_clusters, connectivity=1)) >= 30


@parametrize_method
def test_position_splits_constant_image(method):
    labels = method(np.zeros((1, 40)), 2, position=100)
    assert_array_equal(labels[0, [0, 10, 30, -1]], [1, 1, 2, 2])


def test_ownerships_match_labels():
    image = make_voronoi_image((50, 60), noise_sigma=30)
    mask = make_blob_mask((50, 60))
    probabilities = pt.ownerships(image, 4, mask=mask)
    assert_allclose(probabilities.sum(-1), mask, atol=1e-5)
    labels = np.where(mask, probabilities.argmax(-1) + 1, 0)
    assert_array_equal(labels, pt.gaussian_mixture(image, 4, mask=mask))
    assert ((probabilities > 0.2) & (probabilities < 0.8)).any()
    assert not pt.ownerships(np.full((3, 3), np.nan)).any()


@parametrize_method
@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("sigma", -1, ValueError),
        ("position", np.nan, ValueError),
        ("connected", "no", ValueError),
        ("min_size", -1, ValueError),
    ],
)
def test_invalid_arguments(method, name, value, error):
    with pytest.raises(error, match=name):
        method(np.eye(4), 2, **{name: value})
