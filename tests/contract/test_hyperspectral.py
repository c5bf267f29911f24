"""Hyperspectral images with known classes, and the kernels for high channel counts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score

import partita as pt
from helpers.synthetic_images import HYPERSPECTRAL_KINDS, make_blob_mask, make_hyperspectral_image


@pytest.mark.parametrize("band_count", [25, 200])
@pytest.mark.parametrize("kind", HYPERSPECTRAL_KINDS)
def test_mixture_recovers_classes(kind, band_count):
    image, ground_truth = make_hyperspectral_image(kind, band_count)
    labels = pt.gaussian_mixture(image, channel_axis=-1)
    assert labels.max() == ground_truth.max() + 1
    assert adjusted_rand_score(ground_truth.ravel(), labels.ravel()) > 0.97


def test_small_classes_in_correlated_noise():
    image, ground_truth = make_hyperspectral_image("correlated", 100, class_count=8, seed=1)
    labels = pt.gaussian_mixture(image, channel_axis=-1)
    assert adjusted_rand_score(ground_truth.ravel(), labels.ravel()) > 0.97


def test_mostly_constant_bands():
    """A few noisy but informative bands are not attenuated to the level of the constant ones."""
    rng = np.random.default_rng(0)
    ground_truth = np.indices((60, 90))[1] // 30
    image = rng.normal(0.5, 1e-5, (60, 90, 30))
    class_means = rng.uniform(0.2, 0.8, (3, 3))
    image[..., :3] = class_means[ground_truth] + rng.normal(0, 0.02, (60, 90, 3))
    assert_array_equal(pt.gaussian_mixture(image, channel_axis=-1), ground_truth + 1)


def test_masked_ownerships_and_blobs():
    image, ground_truth = make_hyperspectral_image("variable", 100, class_count=4)
    mask = make_blob_mask(ground_truth.shape)
    responsibilities = pt.ownerships(np.where(mask[..., None], image, np.nan), channel_axis=-1)
    assert adjusted_rand_score(ground_truth[mask], responsibilities.argmax(-1)[mask]) > 0.97
    blobs = pt.blobs(image, channel_axis=-1)
    assert adjusted_rand_score(ground_truth.ravel(), blobs.labels.ravel()) > 0.9
    assert blobs.colors.shape == (blobs.labels.max(), 100)


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (3, 5)])
def test_fewer_pixels_than_bands(shape):
    image = np.full((*shape, 90), 0.2)
    image[0, 0, ::2] = 0.8
    labels = pt.gaussian_mixture(image, 2, channel_axis=-1).ravel()
    assert_array_equal(labels, np.minimum(np.arange(labels.size), 1) + 1)


@pytest.mark.parametrize("feature_count", [32, 63, 64, 70])
def test_high_dimensional_em_iteration(feature_count):
    rng = np.random.default_rng(feature_count)
    white_points = rng.normal(size=(4500, feature_count))
    mixing_matrix = np.eye(feature_count) + rng.normal(0, 0.05, (feature_count, feature_count))
    points = white_points @ mixing_matrix
    before = pt.cluster.gaussian_mixture(points, 3, max_iter=1, tol=0)
    after = pt.cluster.gaussian_mixture(points, 3, max_iter=2, tol=0)
    components = zip(before.weights, before.means, before.covariances, strict=True)
    densities = np.array(
        [
            weight * multivariate_normal(mean, covariance).pdf(points)
            for weight, mean, covariance in components
        ]
    )
    assert_allclose(before.log_density(points), np.log(densities.sum(0)), atol=1e-3)
    for responsibilities in densities / densities.sum(0):
        mean = np.average(points, 0, responsibilities)
        index = np.abs(after.means - mean).sum(1).argmin()
        assert_allclose(after.weights[index], responsibilities.mean(), atol=1e-4)
        assert_allclose(after.means[index], mean, atol=1e-4)
        covariance = np.cov(points.T, aweights=responsibilities, bias=True)
        assert_allclose(after.covariances[index], covariance, atol=1e-3)


@pytest.mark.parametrize(("feature_count", "cluster_count"), [(32, 3), (35, 20), (130, 5)])
def test_high_dimensional_kmeans_fixed_point(feature_count, cluster_count):
    points = np.random.default_rng(feature_count).normal(size=(5200, feature_count))
    model = pt.cluster.kmeans(points, cluster_count, tol=1e-12)
    squared_distances = np.array([np.square(points - center).sum(1) for center in model.centers])
    min_distances = squared_distances.min(0)
    assigned_distances = squared_distances[model.labels, np.arange(len(points))]
    assert_allclose(assigned_distances, min_distances, rtol=1e-5)
    assert_allclose(model.inertia, min_distances.sum(), rtol=1e-5)
    means = [points[model.labels == index].mean(0) for index in range(cluster_count)]
    assert_allclose(model.centers, means, atol=1e-5)


def test_more_clusters_than_values():
    image = np.random.default_rng(0).integers(0, 50_000, (240, 300)).astype(np.uint16)
    labels = pt.kmeans(image, 2**31)
    label_value_pairs = labels * 2.0**16 + image
    assert labels.max() == np.unique(image).size == np.unique(label_value_pairs).size
    model = pt.cluster.kmeans(np.arange(900.0)[:, None] % 200, 300)
    assert_array_equal(model.centers[model.labels, 0], np.arange(900) % 200)
    with pytest.raises(ValueError, match="n_components"):
        pt.gaussian_mixture(image, 2**31)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize(
    ("width", "band_count"), [(1, 8), (17, 9), (300, 16), (530, 37), (20, 600)]
)
def test_interleaved_equals_planar(width, band_count, dtype):
    rng = np.random.default_rng(band_count)
    image = rng.normal(120, 20, (6, width, band_count)).astype(dtype)
    image[2:4] = image[2, 0]
    image[3, 0, -1] += 1
    if dtype == np.float32:
        image[0, -1, -1] = np.nan
    planar = np.moveaxis(image, -1, 0).copy()
    mask = rng.random((6, width)) > 0.1
    for function in (pt.connected_components, pt.features):
        assert_array_equal(
            function(image, mask=mask, channel_axis=-1), function(planar, mask=mask, channel_axis=0)
        )
    restored = pt.total_variation(image, weight=0, channel_axis=-1)
    assert_allclose(restored[1:], image[1:], rtol=1e-5)


def restore_mumford_shah(image, **options):
    restored, _ = pt.mumford_shah(image, **options)
    return restored


@pytest.mark.parametrize("shape", [(1, 50), (70, 45), (3, 1500), (4, 30, 40)])
def test_coupled_bands_rotation_invariance(shape):
    rng = np.random.default_rng(0)
    stripes = np.indices(shape).sum(0) // 9 % 2
    two_band_image = rng.normal(0, 0.03, (*shape, 2)) + 0.4 * stripes[..., None]
    basis = np.linalg.qr(rng.normal(size=(21, 2))).Q.T
    embedded_image = two_band_image @ basis
    mask = rng.random(shape) > 0.05
    options = {"channel_axis": -1, "data_range": (0, 1), "mask": mask, "tol": 0, "max_iter": 30}
    for restore in (pt.total_variation, restore_mumford_shah):
        actual = restore(embedded_image, **options, threads=2)
        assert_allclose(actual, restore(two_band_image, **options) @ basis, atol=1e-4)
        assert_array_equal(actual, restore(embedded_image, **options, threads=1))


@pytest.mark.parametrize("restore", [pt.mrf_restore, pt.total_variation])
def test_uncoupled_bands_are_independent(restore):
    rng = np.random.default_rng(0)
    image = rng.random((12, 14, 17)) * 0.4 + np.linspace(0, 0.6, 17)
    options = {} if restore is pt.mrf_restore else {"coupled": False}
    restored_bands = [restore(band, **options) for band in np.moveaxis(image, -1, 0)]
    assert_array_equal(restore(image, **options, channel_axis=-1), np.stack(restored_bands, -1))
