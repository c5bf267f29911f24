"""The watershed transform, against scikit-image and its defining properties."""

import numpy as np
import pytest
import skimage.measure
import skimage.morphology
import skimage.segmentation
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import ndimage

import partita as pt
from helpers import reference
from helpers.synthetic_images import make_voronoi_image

shapes = st.lists(st.integers(1, 12), min_size=2, max_size=3).map(tuple)
random_seeds = st.integers(0, 999)


def flood_surface(surface, markers=None, **keywords):
    """Return the watershed of a single-channel surface."""
    return pt.watershed(surface, markers, channel_axis=None, **keywords)


def create_random_markers(shape, rng, marker_count=4):
    markers = np.zeros(shape, np.int32)
    markers.flat[rng.integers(markers.size, size=marker_count)] = 3 + 4 * np.arange(marker_count)
    return markers


@given(
    shape=shapes,
    seed=random_seeds,
    connectivity=st.integers(1, 3),
    dtype=st.sampled_from(["i2", "f4", "f8"]),
)
def test_matches_skimage_without_ties(shape, seed, connectivity, dtype):
    rng = np.random.default_rng(seed)
    connectivity = min(connectivity, len(shape))
    surface = (rng.permutation(np.prod(shape)).reshape(shape) - 40).astype(dtype)
    markers = create_random_markers(shape, rng)
    mask = rng.random(shape) < 0.85
    expected = skimage.segmentation.watershed(surface, markers, connectivity, mask=mask)
    labels = flood_surface(surface, markers, connectivity=connectivity, mask=mask)
    assert_array_equal(np.where(labels > markers.max(), 0, labels), expected)
    if surface.size > 1:
        expected = skimage.segmentation.watershed(surface, connectivity=connectivity)
        labels = flood_surface(surface, connectivity=connectivity)
        assert_array_equal(labels, reference.relabel_in_raster_order(expected))


@pytest.mark.parametrize("shape", [(300, 310), (30, 50, 60)])
def test_large_surfaces_match_skimage(shape):
    rng = np.random.default_rng(0)
    surface = ndimage.gaussian_filter(rng.normal(size=shape), 3)
    markers = create_random_markers(shape, rng, 30)
    expected = skimage.segmentation.watershed(surface, markers)
    assert_array_equal(flood_surface(surface, markers), expected)
    expected = reference.relabel_in_raster_order(skimage.segmentation.watershed(surface))
    assert_array_equal(flood_surface(surface), expected)


def test_wide_integer_range_matches_skimage():
    # The heights exceed the range of the counting sort, and the surface exceeds the cache.
    rng = np.random.default_rng(0)
    surface = rng.permutation(750 * 750).reshape(750, 750)
    markers = create_random_markers(surface.shape, rng, 99)
    expected = skimage.segmentation.watershed(surface, markers)
    assert_array_equal(flood_surface(surface, markers), expected)


@given(
    shape=shapes, seed=random_seeds, level_count=st.integers(2, 5), connectivity=st.integers(1, 2)
)
def test_one_basin_per_minimum(shape, seed, level_count, connectivity):
    surface = np.random.default_rng(seed).integers(level_count, size=shape, dtype=np.uint8)
    labels = flood_surface(surface, connectivity=connectivity)
    is_minimum = skimage.morphology.local_minima(surface, connectivity=connectivity)
    # scikit-image finds no minimum in a constant image.
    is_minimum |= np.ptp(surface) == 0
    minima = skimage.measure.label(is_minimum, connectivity=connectivity)
    minimum_basin_pairs = set(zip(minima[is_minimum], labels[is_minimum], strict=True))
    assert len(minimum_basin_pairs) == len(set(labels[is_minimum])) == minima.max() == labels.max()
    assert reference.is_connected(labels, connectivity)


@given(shape=shapes, seed=random_seeds)
def test_minimax_paths_with_ties(shape, seed):
    rng = np.random.default_rng(seed)
    surface = rng.integers(4, size=shape)
    markers = create_random_markers(shape, rng)
    labels = flood_surface(surface, markers, spacing=(3, 1, 1.5)[: len(shape)])
    assert_array_equal(labels[markers != 0], markers[markers != 0])
    for level in range(4):
        sublevel_components = skimage.measure.label(surface <= level, connectivity=1)
        for component in set(sublevel_components[markers != 0]) - {0}:
            is_in_component = sublevel_components == component
            assert set(labels[is_in_component]) == set(markers[is_in_component]) - {0}


@pytest.mark.parametrize(
    ("offset", "step"), [(1.0, 2.0**-52), (-1e300, 1e285), (0.0, 5e-324), (2**62, 1), (-(2**62), 1)]
)
def test_heights_are_compared_exactly(offset, step):
    surface = offset + step * np.array([[0, 1, 2, 3, 4, 6, 5, 0, 0]])
    surface[0, -1] = abs(offset) + 1000
    assert_array_equal(flood_surface(surface), [[1] * 6 + [2] * 3])
    markers = [[3, 0, 0, 0, 0, 0, 0, -7, 0]]
    assert_array_equal(flood_surface(surface, markers), [[3] * 6 + [-7] * 3])


@pytest.mark.parametrize("inset", [0, 10])
@pytest.mark.parametrize("connectivity", [1, 2])
@pytest.mark.parametrize("is_flipped", [False, True])
def test_plateau_splits_evenly(inset, connectivity, is_flipped):
    markers = np.zeros((30, 30), int)
    markers[inset, inset] = 1
    markers[-1 - inset, -1 - inset] = 2
    if is_flipped:
        markers = markers[::-1]
    from_markers = flood_surface(np.zeros((30, 30)), markers, connectivity=connectivity)
    from_minima = flood_surface(markers == 0, connectivity=connectivity)
    for labels in (from_markers, from_minima):
        assert abs((labels == 1).sum() - 450) <= 30


def test_plateau_distance_follows_spacing():
    markers = np.zeros((9, 21), int)
    markers[0, 0] = 1
    markers[4, 8] = 2
    assert flood_surface(np.zeros((9, 21)), markers)[4, 0] == 1
    assert flood_surface(np.zeros((9, 21)), markers, spacing=(4, 1))[4, 0] == 2


def test_unmarked_components_get_new_labels():
    surface = [[1, 2, np.nan, 1, 5, 1, np.nan, 0]]
    labels = flood_surface(surface, [[0, 7, 2, 0, 0, 0, 0, 0]])
    assert_array_equal(labels, [[7, 7, 0, 8, 8, 8, 0, 9]])
    with pytest.raises(ValueError, match="markers"):
        flood_surface(surface, [[2**31 - 1, 0, 0, 0, 0, 0, 0, 0]])


def test_multichannel_uses_gradient():
    image = np.zeros((12, 20, 3), np.uint8)
    image[:, :5, 0] = 200
    image[:, 5:, 1] = 200
    markers = np.zeros((12, 20), np.uint8)
    markers[0, 0] = 1
    markers[-1, -1] = 2
    expected = 1 + (image[..., 1] > 0)
    assert_array_equal(pt.watershed(image), expected)
    assert_array_equal(pt.watershed(image, markers), expected)
    assert_array_equal(pt.watershed(image[..., 0], markers, gradient=True), expected)


@pytest.mark.parametrize("channel_count", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("shape", [(1, 1), (1, 600), (300, 1), (40, 257), (5, 9, 11)])
@pytest.mark.parametrize("level_count", [4, 256])
def test_uint8_gradient_matches_float(shape, channel_count, level_count):
    rng = np.random.default_rng(0)
    image = rng.integers(level_count, size=(*shape, channel_count), dtype=np.uint8)
    keywords = {"channel_axis": -1, "gradient": True, "data_range": (0, 255)}
    for markers in (None, create_random_markers(shape, rng)):
        expected = pt.watershed(image.astype(np.float32), markers, **keywords)
        assert_array_equal(pt.watershed(image, markers, **keywords), expected)


def test_smoothing_reduces_basin_count():
    image = make_voronoi_image((60, 70), 1)
    assert pt.watershed(image, sigma=3).max() < pt.watershed(image).max() / 10


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("markers", 5),
        ("markers", np.zeros((4, 3))),
        *(("markers", np.full((3, 4), label)) for label in (0.5, np.nan, 2**31, -(2**31))),
        ("gradient", False),
        ("gradient", "yes"),
        ("sigma", -1),
        ("connectivity", 3),
    ],
)
def test_invalid_arguments(name, value):
    with pytest.raises(ValueError, match=name):
        pt.watershed(np.zeros((3, 4, 3)), **{name: value})
