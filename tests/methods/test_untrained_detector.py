"""The untrained boundary detector, and spectral globalization."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import partita as pt
from helpers.synthetic_images import make_blob_mask, make_voronoi_image

SHAPE = (64, 96)
RIGHT_HALF = np.indices(SHAPE)[1] >= 48


def detect_boundaries(image, **keywords):
    return pt.boundaries(image, detector="untrained", **keywords)


def create_noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def compute_error_rate(image, **keywords):
    """Return the fraction of pixels that `segment` does not assign to their half of the image."""
    return np.mean(pt.segment(image, detector="untrained", **keywords) != RIGHT_HALF + 1)


@pytest.mark.parametrize("globalize", [False, True])
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 90, 3), (41, 53, 3), (41, 53, 9), (7, 21, 33, 1)])
def test_constant_image_zero_response(shape, globalize):
    image = np.broadcast_to(np.linspace(0.3, 0.9, shape[-1]), shape)
    for mask in (None, make_blob_mask(shape[:-1], nodata_fraction=0.3), np.zeros(shape[:-1], bool)):
        assert not detect_boundaries(image, channel_axis=-1, mask=mask, globalize=globalize).any()


def test_weak_response_at_nodata_boundary():
    radii = np.hypot(*np.ogrid[-60:60, -60:60])
    strength = detect_boundaries(0.5 + 0.05 * create_noise(120, 120), mask=radii < 50)
    # Noise is averaged over fewer pixels beside nodata, but stays well below a boundary's 0.15.
    assert strength[(radii > 44) & (radii < 50)].mean() < 0.06


@pytest.mark.parametrize("contrast", [2, 10, 60, 150])
def test_step_response_is_unimodal(contrast):
    profile = detect_boundaries(np.uint8(100 + contrast * RIGHT_HALF))[32]
    assert profile.argmax() in (47, 48)
    assert np.diff(profile[:48]).min() > -0.05 * profile.max()
    assert np.diff(profile[48:]).max() < 0.05 * profile.max()


def test_weak_and_noisy_steps():
    assert compute_error_rate(np.uint8(120 + 20 * RIGHT_HALF)) == 0
    assert compute_error_rate(np.uint8(100 + 50 * RIGHT_HALF + 15 * create_noise(*SHAPE))) < 0.01


def test_separates_equal_mean_textures():
    rows, columns = np.indices(SHAPE)
    orientation_step = np.uint8(100 + 50 * (np.where(RIGHT_HALF, rows, columns) % 2))
    variance_step = np.uint8(128 + np.where(RIGHT_HALF, 20, 2) * create_noise(*SHAPE))
    for image in (orientation_step, variance_step):
        assert compute_error_rate(image, n_segments=2) < 0.04


def test_pools_contrast_across_channels():
    spectrum = np.sin(np.linspace(0, 2 * np.pi, 200))
    image = 0.5 + 0.05 * RIGHT_HALF[..., None] * spectrum + 0.1 * create_noise(*SHAPE, 200)
    assert compute_error_rate(image, n_segments=2, channel_axis=-1, data_range=(0, 1)) < 0.01


def test_duplicate_channel_invariance():
    gray = make_voronoi_image(SHAPE)[..., 0]
    strength = detect_boundaries(np.stack([gray] * 20), channel_axis=0)
    assert_allclose(strength, detect_boundaries(gray), atol=1e-3)


def test_transpose_and_flip_equivariance():
    volume = make_voronoi_image((18, 25, 31))[..., 0]
    spacing = np.array([2.5, 1, 1.2])
    expected = detect_boundaries(volume, channel_axis=None, spacing=spacing)
    strength = detect_boundaries(volume.T[::-1], channel_axis=None, spacing=1000 * spacing[::-1])
    assert_allclose(strength[::-1].T, expected, atol=1e-3)


def test_distant_slices_are_independent():
    volume = np.full((5, *SHAPE), 60, np.uint8)
    volume[2, RIGHT_HALF] = 200
    strength = detect_boundaries(volume, channel_axis=None, spacing=(100, 1, 1))
    assert strength[2, :, 47].min() > 100 * strength[1].max()


@settings(max_examples=25)
@given(
    shape=st.lists(st.integers(1, 20), min_size=2, max_size=3),
    channel_count=st.integers(1, 9),
    first_axis_spacing=st.sampled_from([1e-12, 0.3, 1, 1e12]),
    amplitude=st.sampled_from([1e-30, 50, 1e30]),
    globalize=st.booleans(),
)
def test_strength_in_unit_interval(shape, channel_count, first_axis_spacing, amplitude, globalize):
    axes = "YXC" if len(shape) == 2 else "ZYXC"
    image = pt.Image(amplitude * create_noise(*shape, channel_count), axes=axes, rescale=False)
    mask = create_noise(*shape) < 1
    spacing = [first_axis_spacing, 1, 1][: len(shape)]
    strength = detect_boundaries(image, mask=mask, spacing=spacing, globalize=globalize)
    assert ((strength >= 0) & (strength <= mask)).all()


def test_globalization_favors_closed_contours():
    rows, columns = np.indices((120, 160))
    image = 60.0 + 120 * (np.hypot(rows - 60, columns - 45) < 30)
    image[55:65, 120:130] += np.linspace(120, 0, 10)
    local_strength = detect_boundaries(np.uint8(image), globalize=False)
    global_strength = detect_boundaries(np.uint8(image), globalize=True)
    gain = global_strength / local_strength.clip(1e-9)
    assert gain[60, 15] > 1
    assert gain[60, 15] > gain[60, 120]


@pytest.mark.parametrize("detector", ["auto", "untrained"])
def test_globalization_localization_and_progress(detector):
    image = np.uint8(40 + 150 * RIGHT_HALF)
    keywords = {"detector": detector, "globalize": True}
    progress_fractions = []
    hierarchy = pt.contour_hierarchy(image, progress=progress_fractions.append, **keywords)
    assert_array_equal(hierarchy.cut(threshold=0.5), RIGHT_HALF + 1)
    assert progress_fractions == sorted(progress_fractions)
    assert progress_fractions[-1] == 1
    thinned = pt.boundaries(image, thin=True, threads=1, **keywords)
    assert_array_equal(np.count_nonzero(thinned[1:-1] > 0.1, axis=1), 1)
    assert_array_equal(thinned, pt.boundaries(image, thin=True, **keywords))


def test_custom_map_rejects_globalize():
    with pytest.raises(ValueError, match="globalize=True"):
        pt.contour_hierarchy(RIGHT_HALF, boundaries=RIGHT_HALF, globalize=True)
