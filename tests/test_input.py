"""Data range, color conversion and smoothing, compared with NumPy, scikit-image and SciPy."""

import numpy as np
import pytest
import skimage.color
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import partita as pt
from helpers.strategies import SEEDS, generate_shapes
from partita._core import prepared_image
from partita._input import prepare_image


def compute_data_range(image, **options):
    return prepared_image.compute_data_range(prepare_image(image, **options))


@given(
    shape=st.tuples(st.integers(1, 250), st.integers(1, 250), st.integers(1, 3)),
    degrees_of_freedom=st.sampled_from([0.5, 2, 30]),
    seed=SEEDS,
)
def test_data_range_excludes_outliers(shape, degrees_of_freedom, seed):
    rng = np.random.default_rng(seed)
    image = 50 + 9 * rng.standard_t(degrees_of_freedom, shape)
    mask = rng.random(shape[:2]) < 0.9
    mask[0, 0] = True
    values = image[mask]
    low, high = np.percentile(values, [0.1, 99.9])
    inliers = values[abs(values - (low + high) / 2) <= 1.5 * (high - low)]
    assert compute_data_range(image, channel_axis=-1, mask=mask) == (inliers.min(), inliers.max())


def test_data_range_by_dtype():
    assert compute_data_range(np.uint8([[3, 9]])) == (0, 255)
    assert compute_data_range(np.float32([[0.2, 0.3]])) == (0, 1)
    assert compute_data_range(np.float32([[-0.25, 0.5]])) == (-0.25, 0.5)
    assert compute_data_range(np.uint16([[3, 9]])) == (3, 9)
    assert compute_data_range(pt.Image(np.uint16([[3, 9]]), "YX", rescale=False)) is None


def test_data_range_with_constant_background():
    image = np.full((200, 200), 100, np.uint16)
    image[5, 5:9] = 900
    assert compute_data_range(image) == (100, 900)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_common_dtypes_are_borrowed(dtype):
    image = np.zeros((5, 6, 3), dtype)
    assert np.shares_memory(prepare_image(image).samples, image)


@pytest.mark.parametrize("space", ["lab", "luv"])
def test_color_spaces_match_skimage(space):
    image = np.random.default_rng(0).integers(0, 256, (60, 60, 3), np.uint8)
    image[0] = np.linspace(0, 255, 60)[:, None]
    expected = getattr(skimage.color, f"rgb2{space}")(image)
    assert_allclose(
        np.dstack(prepared_image.compute_planes(prepare_image(image), space, 0)),
        expected,
        atol=0.02,
    )
    unconverted = prepared_image.compute_planes(prepare_image(image, color=False), space, 0)
    assert_allclose(np.dstack(unconverted), image / 2.55, rtol=1e-6)


@given(shape=generate_shapes(14), sigma=st.floats(0, 4), is_masked=st.booleans(), seed=SEEDS)
def test_masked_smoothing_matches_scipy(shape, sigma, is_masked, seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, shape, np.uint8)
    valid_fraction = 0.7 if is_masked else 1
    mask = rng.random(shape) < valid_fraction
    spacing = rng.uniform(1, 3, len(shape))
    axis_sigmas = sigma * spacing.min() / spacing
    weighted_sums = ndimage.gaussian_filter(np.where(mask, image, 0).astype(float), axis_sigmas)
    weights = ndimage.gaussian_filter(mask.astype(float), axis_sigmas)
    prepared = prepare_image(image, channel_axis=None, mask=mask, spacing=spacing)
    [smoothed] = prepared_image.compute_planes(prepared, "bands", sigma)
    assert_allclose(smoothed[mask], weighted_sums[mask] / weights[mask], atol=2e-3)
    assert not smoothed[~mask].any()


def test_features_are_not_rescaled():
    features = np.random.default_rng(0).normal(0, 900, (4, 5, 3)).astype(np.float32)
    planes = prepared_image.compute_planes(
        prepare_image(pt.Image(features, "YXC", rescale=False)), "lab", 0
    )
    assert_array_equal(np.dstack(planes), features)


def test_bools_stored_as_255():
    bools = np.uint8([[255, 1, 0]]).view(bool)
    assert pt.connected_components(bools).tolist() == [[1, 1, 2]]
    assert pt.connected_components(np.zeros((1, 3)), mask=bools).tolist() == [[1, 1, 0]]


def test_numpy_bool_color():
    image = np.zeros((2, 2, 3))
    assert prepare_image(image, color=np.True_).color is True
    assert prepare_image(image, color=np.False_).color is False
    assert prepare_image(pt.Image(image, "YXC"), color=np.False_).color is False
