"""Spectral min-cut on synthetic images with ground truth."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

import partita as pt
from helpers import reference
from helpers.synthetic_images import make_blob_mask, make_voronoi_image


def compute_adjusted_rand(labels, ground_truth):
    return adjusted_rand_score(labels.ravel(), ground_truth.ravel())


def test_recovers_fractal_regions():
    image, ground_truth = pt.evaluate.fractal((90, 120), 5, shading=0.02, seed=3)
    assert compute_adjusted_rand(pt.spectral_min_cut(image), ground_truth) > 0.97


@pytest.mark.parametrize(
    ("shape", "region_count", "fractal_options", "spacing"),
    [
        ((16, 24, 28), 5, {"shading": 0.02, "seed": 3}, (1, 1, 1)),
        ((16, 24, 28), 5, {"seed": 5}, (1, 1, 1)),
        ((32, 40, 40), 4, {"shading": 0.02, "color": False, "seed": 6}, (1, 1, 1)),
        ((48, 48, 48), 6, {"shading": 0.03, "seed": 7}, (4, 1, 1)),
        ((40, 40, 40), 5, {"shading": 0.03, "seed": 8}, (1, 1, 2)),
    ],
)
def test_recovers_volume_regions(shape, region_count, fractal_options, spacing):
    volume, ground_truth = pt.evaluate.fractal(shape, region_count, **fractal_options)
    subsampling = tuple(slice(None, None, step) for step in spacing)
    ground_truth = ground_truth[subsampling]
    volume = volume[subsampling].reshape(*ground_truth.shape, -1)
    labels = pt.spectral_min_cut(volume, channel_axis=-1, spacing=spacing)
    assert labels.max() == region_count
    assert compute_adjusted_rand(labels, ground_truth) > 0.98


def test_noisy_ball_without_slivers():
    z, y, x = np.indices((32, 40, 40))
    ball = (z - 16) ** 2 + (y - 20) ** 2 + (x - 14) ** 2 < 100
    volume = np.uint8(np.random.default_rng(0).normal(80 + 80 * ball, 12))
    labels = pt.spectral_min_cut(volume, channel_axis=None)
    assert labels.max() == 2
    assert compute_adjusted_rand(labels, ball) > 0.98


def test_strong_edge_without_slivers():
    image, ground_truth = pt.evaluate.fractal(seed=100)
    assert pt.spectral_min_cut(image).max() == ground_truth.max()


def test_closes_contour_gap():
    image = np.zeros((60, 91), np.uint8)
    image[:27, 45] = 255
    image[33:, 45] = 255
    labels = pt.spectral_min_cut(image, n_eigenvectors=4, threshold=0)
    assert set(labels[:, :43].flat).isdisjoint(labels[:, 48:].flat)


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (3, 3), (1, 3000), (50, 70), (9, 10, 11)])
def test_constant_image_single_region(shape):
    assert_array_equal(pt.spectral_min_cut(np.full(shape, 7.5), channel_axis=None), 1)


def test_step_edge_localization():
    image = np.full((40, 60), 50, np.uint8)
    image[10:30, 20:40] = 200
    assert_array_equal(pt.spectral_min_cut(image), 1 + (image == 200))


def test_single_row_image():
    ground_truth = np.repeat([0, 2, 1, 3], 500)[None]
    labels = pt.spectral_min_cut(np.uint8(80 * ground_truth))
    assert_array_equal(labels, reference.relabel_in_raster_order(ground_truth + 1))


def test_more_components_than_eigenvectors():
    y, x = np.indices((44, 55))
    mask = (y % 11 < 10) & (x % 11 < 10)
    image = np.uint8(255 * (x % 11 < 5))
    labels = pt.spectral_min_cut(image, mask=mask, n_eigenvectors=8)
    assert_array_equal(labels, pt.connected_components(image, mask=mask, connectivity=1))


def test_threshold_reduces_region_count():
    image = make_voronoi_image((60, 80), region_count=12)
    fine_count, medium_count, coarse_count = (
        pt.spectral_min_cut(image, threshold=threshold, min_size=0).max()
        for threshold in (0, 0.1, 1)
    )
    assert fine_count > medium_count > coarse_count == 1


def test_min_size_is_enforced():
    labels = pt.spectral_min_cut(
        make_voronoi_image((60, 80), region_count=12), threshold=0, min_size=150
    )
    assert np.bincount(labels.ravel())[1:].min() >= 150


@pytest.mark.parametrize("shape", [(200, 260), (30, 44, 50)])
def test_full_resolution_refinement(shape):
    image, ground_truth = pt.evaluate.fractal(shape, 4, shading=0.01, roughness=0.1, seed=1)
    labels = pt.spectral_min_cut(image, channel_axis=-1, working_pixels=8000)
    assert labels.max() == 4
    assert compute_adjusted_rand(labels, ground_truth) > 0.97


@pytest.mark.parametrize("working_pixels", [1, 7, 900])
def test_downsampling_preserves_label_contract(working_pixels):
    image = make_voronoi_image((70, 90))
    mask = make_blob_mask((70, 90), nodata_fraction=0.5)
    labels = pt.spectral_min_cut(image, mask=mask, working_pixels=working_pixels)
    assert_array_equal(labels != 0, mask)
    assert_array_equal(labels, reference.relabel_in_raster_order(labels))
    assert reference.is_connected(labels, connectivity=1)
    image[~mask] = 255
    serial_labels = pt.spectral_min_cut(image, mask=mask, working_pixels=working_pixels, threads=1)
    assert_array_equal(serial_labels, labels)


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("n_eigenvectors", 1, ValueError),
        ("n_eigenvectors", 257, ValueError),
        ("n_eigenvectors", 2.5, TypeError),
        ("threshold", -1, ValueError),
        ("threshold", np.nan, ValueError),
        ("min_size", -1, ValueError),
        ("working_pixels", 0, ValueError),
    ],
)
def test_invalid_arguments(name, value, error):
    with pytest.raises(error, match=name):
        pt.spectral_min_cut(np.zeros((4, 4)), **{name: value})
