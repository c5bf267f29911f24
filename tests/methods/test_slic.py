"""SLIC superpixels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import ndimage

import partita as pt
from helpers import reference
from helpers.synthetic_images import make_blob_mask, make_voronoi_image


@given(
    shape=st.lists(st.integers(1, 40), min_size=2, max_size=3).map(tuple),
    channel_count=st.integers(1, 7),
    n_segments=st.integers(1, 300),
    noise_sigma=st.sampled_from([0, 5, 500]),
    nodata_fraction=st.sampled_from([0, 0.4]),
)
def test_connectivity_and_count(shape, channel_count, n_segments, noise_sigma, nodata_fraction):
    image = make_voronoi_image(shape, channel_count, noise_sigma=noise_sigma)
    mask = make_blob_mask(shape, nodata_fraction=nodata_fraction)
    labels = pt.slic(image, n_segments, channel_axis=-1, mask=mask)
    assert reference.is_connected(labels, 1)
    expected_count = min(n_segments, mask.sum())
    _, component_count = ndimage.label(mask)
    assert 0.9 * expected_count <= labels.max() <= expected_count + component_count - 1


@pytest.mark.parametrize("shape", [(120, 150), (30, 40, 50)])
@pytest.mark.parametrize("channel_count", [1, 3, 8])
def test_boundary_adherence(shape, channel_count):
    ground_truth = make_voronoi_image(shape, 1, noise_sigma=0)[..., 0] > 128
    clean = 80 + 100 * ground_truth[..., None]
    image = np.random.default_rng(0).normal(clean, 4, (*shape, channel_count))
    labels = pt.slic(image, 100, channel_axis=-1)
    foreground_fractions = ndimage.mean(ground_truth, labels, np.arange(labels.max()) + 1)
    majority_classes = foreground_fractions[labels - 1] > 0.5
    assert (majority_classes == ground_truth).mean() > 0.995


@pytest.mark.parametrize(("shape", "spacing"), [((90, 120), (1, 1)), ((12, 48, 48), (4, 1, 1))])
def test_constant_image_regular_grid(shape, spacing):
    labels = pt.slic(np.zeros(shape), 64, channel_axis=None, spacing=spacing)
    sizes = np.bincount(labels.ravel())[1:]
    assert sizes.max() < 2 * sizes.min()
    box_shapes = [labels[box].shape for box in ndimage.find_objects(labels)]
    physical_extents = np.mean(box_shapes, axis=0) * spacing
    assert physical_extents.max() < 1.3 * physical_extents.min()


def test_duplicate_channel_invariance():
    image = make_voronoi_image((60, 70), 1)
    assert_array_equal(pt.slic(image.repeat(4, -1), 20, color=False), pt.slic(image, 20))


@pytest.mark.parametrize("n_segments", [200, 10_000])
def test_unassigned_pixels_are_merged(n_segments):
    noise = np.random.default_rng(0).integers(0, 256, (481, 321, 3), np.uint8)
    labels = pt.slic(noise, n_segments)
    assert labels.min() == 1
    assert labels.max() == pytest.approx(n_segments, rel=0.05)


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("n_segments", 0, ValueError),
        ("n_segments", 2.5, TypeError),
        ("compactness", 0, ValueError),
        ("compactness", np.nan, ValueError),
        ("sigma", -1, ValueError),
        ("max_iter", -1, ValueError),
    ],
)
def test_invalid_arguments(name, value, error):
    with pytest.raises(error, match=name):
        pt.slic(np.zeros((5, 5)), **{"n_segments": 2, name: value})
