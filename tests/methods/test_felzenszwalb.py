"""Felzenszwalb's segmentation, against a reference implementation and scikit-image."""

import inspect
import os

import numpy as np
import pytest
import skimage.segmentation
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import partita as pt
from helpers import reference
from helpers.c_library import Library
from helpers.synthetic_images import make_blob_mask, make_voronoi_image
from partita._core import prepared_image
from partita._input import prepare_image


def assert_matches_reference(image, *, scale, sigma, min_size, connectivity, mask=None):
    options = {"channel_axis": -1, "color": False, "mask": mask}
    planes = prepared_image.compute_planes(prepare_image(image, **options), "bands", sigma)
    edges = reference.list_pixel_edges(planes, connectivity, mask)
    roots = reference.compute_felzenszwalb_roots(planes[0].size, edges, np.float32(scale), min_size)
    expected = roots.reshape(planes.shape[1:])
    if mask is not None:
        expected[~mask] = 0
    labels = pt.felzenszwalb(
        image, scale=scale, sigma=sigma, min_size=min_size, connectivity=connectivity, **options
    )
    assert_array_equal(labels, reference.relabel_in_raster_order(expected))


@given(
    shape=st.lists(st.integers(1, 12), min_size=2, max_size=3),
    channel_count=st.integers(1, 5),
    level_count=st.sampled_from([2, 5, 256]),
    scale=st.sampled_from([0, 1, 30, 300, 1e5]),
    sigma=st.sampled_from([0, 0.8]),
    min_size=st.integers(0, 30),
    connectivity=st.integers(1, 3),
    is_masked=st.booleans(),
    seed=st.integers(0, 999),
)
def test_random_images_match_reference(
    shape, channel_count, level_count, is_masked, seed, **parameters
):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, level_count, (*shape, channel_count), np.uint8)
    mask = rng.random(shape) < 0.8 if is_masked else None
    parameters["connectivity"] = min(parameters["connectivity"], len(shape))
    assert_matches_reference(image, mask=mask, **parameters)


@pytest.mark.parametrize(
    ("shape", "channel_count", "noise_sigma", "scale", "sigma", "connectivity", "is_masked"),
    [
        ((140, 270), 3, 8, 300, 0.8, 1, False),
        ((140, 270), 3, 8, 10, 0.8, 2, True),
        ((260, 130), 1, 1, 3, 0, 1, False),
        ((130, 131), 1, 3, 40, 0, 2, True),
        ((2, 9000), 2, 8, 50, 0.5, 2, False),
        ((20000, 1), 1, 8, 50, 0, 1, True),
        ((33, 34, 35), 1, 8, 20, 0.8, 1, True),
        ((33, 32, 31), 2, 8, 30, 0, 3, False),
    ],
)
def test_multiple_blocks_match_reference(
    shape, channel_count, noise_sigma, scale, sigma, connectivity, is_masked
):
    image = make_voronoi_image(shape, channel_count, noise_sigma=noise_sigma)
    mask = make_blob_mask(shape) if is_masked else None
    assert_matches_reference(
        image, mask=mask, scale=scale, sigma=sigma, min_size=9, connectivity=connectivity
    )


def test_all_nodata_block():
    mask = np.ones((260, 260), bool)
    mask[:100, :100] = False
    mask[160:, 160:] = False
    image = make_voronoi_image(mask.shape)
    assert_matches_reference(image, mask=mask, scale=50, sigma=0.8, min_size=5, connectivity=1)


@pytest.mark.parametrize(("scale", "min_size"), [(50, 1), (300, 20), (1000, 60)])
def test_matches_skimage_without_ties(scale, min_size):
    rng = np.random.default_rng(0)
    image = 0.9 * make_voronoi_image((150, 140)) / 255 + 0.1 * rng.random((150, 140, 3))
    expected = skimage.segmentation.felzenszwalb(image, scale, 0, min_size)
    labels = pt.felzenszwalb(image, scale=scale, sigma=0, min_size=min_size)
    assert labels.max() > 3
    assert_array_equal(labels, reference.relabel_in_raster_order(expected + 1))


def test_two_constant_halves():
    halves = np.repeat(np.uint8([[[0], [255]]]), 10, axis=1).repeat(20, axis=0)
    assert pt.felzenszwalb(halves, sigma=0).max() == 2
    assert_matches_reference(halves, scale=300, sigma=0.8, min_size=20, connectivity=2)


def test_constant_image_with_nodata():
    mask = np.ones((40, 40), bool)
    mask[10:20, 15:18] = False
    labels = pt.felzenszwalb(np.full((40, 40), 0.7), scale=0, min_size=1, mask=mask)
    assert_array_equal(labels, mask)


def test_smoothing_follows_spacing():
    volume = np.uint8([0, 0, 200, 200])[:, None, None] * np.ones((4, 12, 12), np.uint8)
    assert pt.felzenszwalb(volume, channel_axis=None).max() == 4
    assert pt.felzenszwalb(volume, channel_axis=None, spacing=(10, 1, 1)).max() == 2


@pytest.mark.skipif(
    not os.environ.get("PARTITA_C_LIBRARY"), reason="requires the C library: run `make c-test`"
)
def test_defaults_match_rust():
    # The C function returns the `Default` of the Rust options.
    rust_defaults = Library(os.environ["PARTITA_C_LIBRARY"]).felzenszwalb_defaults()
    parameters = inspect.signature(pt.felzenszwalb).parameters
    for name, _ in rust_defaults._fields_:
        assert np.float32(getattr(rust_defaults, name)) == np.float32(parameters[name].default), (
            name
        )


@pytest.mark.parametrize("method", [pt.felzenszwalb, pt.felzenszwalb_hierarchy])
@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        *[("scale", value, ValueError) for value in (-1, np.nan, np.inf)],
        *[("scale", value, TypeError) for value in ("1", None)],
        *[("sigma", value, ValueError) for value in (-1, np.nan, np.inf)],
        *[("sigma", value, TypeError) for value in ("1", None)],
        ("min_size", -1, ValueError),
        *[("min_size", value, TypeError) for value in (2.5, np.nan)],
        *[("connectivity", value, ValueError) for value in (0, 3, 8)],
        ("connectivity", "full", TypeError),
    ],
)
def test_invalid_arguments(method, name, value, error):
    with pytest.raises(error, match=name):
        method(make_voronoi_image((8, 8)), **{name: value})


def test_extreme_parameters_single_region():
    image = make_voronoi_image((30, 40))
    for keywords in ({"sigma": 1e30}, {"scale": 1e38}, {"min_size": 10**30}):
        assert pt.felzenszwalb(image, **keywords).max() == 1
