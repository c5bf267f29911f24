"""Tiled labels, compared with those of the full image in memory."""

import gc
import math
import pickle
import tempfile

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image
from skimage.data import coffee

import partita as pt
from helpers.synthetic_images import make_blob_mask, make_voronoi_image
from partita import _core
from partita._input import prepare_image
from partita.tiled import _overview, _stitching
from partita.tiled._layout import TileLayout, resolve_tile_shape
from partita.tiled._range_scan import find_data_range
from partita.tiled._sources import open_raster
from partita.tiled._workers import start_workers

PHOTO = make_voronoi_image((150, 190), region_count=25)
VOLUME = make_voronoi_image((24, 40, 44), 1, region_count=8)[..., 0]
PARAMETERS = {
    "connected_components": {"threshold": 12},
    "felzenszwalb": {},
    "mean_shift": {"spatial_bandwidth": 3},
    "segment": {"detector": "untrained"},
    "slic": {"n_segments": 250},
}


def segment_tiled(source, method, tile=64, **keywords):
    return pt.tiled.segment(source, method, tile=tile, **keywords).compute()


def count_seam_cuts(labels, tile):
    """Return the number of adjacent pixel pairs across seams whose labels differ."""
    cut_count = 0
    for axis in range(labels.ndim):
        slices = labels.swapaxes(0, axis)
        cut_count += (slices[tile - 1 : -1 : tile] != slices[tile::tile]).sum()
    return cut_count


def compute_covering(expected, labels):
    intersections = np.zeros((expected.max() + 1, labels.max() + 1))
    np.add.at(intersections, (expected, labels), 1)
    sizes = intersections.sum(1)
    unions = sizes[:, None] + intersections.sum(0) - intersections
    return (intersections / np.maximum(unions, 1)).max(1) @ sizes / expected.size


def assert_connected_in_raster_order(labels, connectivity=1):
    keywords = {"mask": labels, "channel_axis": None, "connectivity": connectivity}
    assert_array_equal(pt.connected_components(labels, **keywords), labels)


@given(st.data())
def test_connected_components_are_identical(data):
    shape = data.draw(st.lists(st.integers(1, 7), min_size=2, max_size=3))
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    image = rng.integers(0, 3, shape).astype(np.uint8)
    keywords = {
        "connectivity": data.draw(st.integers(1, len(shape))),
        "threshold": data.draw(st.sampled_from([0, 1])),
        "mask": rng.random(shape) < data.draw(st.sampled_from([0, 0.6, 1])),
        "channel_axis": None,
    }
    tile = [data.draw(st.integers(math.ceil(length / 3), length)) for length in shape]
    labels = segment_tiled(image, "connected_components", tile, **keywords)
    assert labels.dtype == np.int32
    assert_array_equal(labels, pt.connected_components(image, **keywords))


@pytest.mark.parametrize("method", PARAMETERS)
@pytest.mark.parametrize(
    ("image", "tile", "margin"), [(PHOTO, 64, 32), (VOLUME, 20, 12)], ids=["2d", "3d"]
)
def test_seams_add_no_boundaries(method, image, tile, margin, monkeypatch):
    monkeypatch.setattr(_overview, "MAX_PIXEL_COUNT", 8000)
    keywords = {"channel_axis": None if image is VOLUME else -1, **PARAMETERS[method]}
    expected = getattr(pt, method)(image, **keywords)
    labels = segment_tiled(image, method, tile, margin=margin, **keywords)
    assert count_seam_cuts(labels, tile) <= 1.2 * count_seam_cuts(expected, tile)
    assert compute_covering(expected, labels) >= 0.85
    assert_connected_in_raster_order(labels, 2 if method == "felzenszwalb" else 1)
    if method in ("felzenszwalb", "mean_shift"):
        assert np.bincount(labels.ravel())[1:].min() >= 20


def test_felzenszwalb_merges_do_not_chain():
    upsampled = np.asarray(Image.fromarray(coffee()).resize((1800, 1200), Image.BICUBIC))
    noise = np.random.default_rng(0).integers(-4, 5, upsampled.shape, np.int16)
    image = (upsampled + noise).clip(0, 255).astype(np.uint8)
    expected = pt.felzenszwalb(image)
    labels = segment_tiled(image, "felzenszwalb", 430, margin=110)
    largest_size = np.bincount(labels.ravel()).max()
    assert largest_size == pytest.approx(np.bincount(expected.ravel()).max(), rel=0.15)
    assert labels.max() == pytest.approx(expected.max(), rel=0.15)
    assert compute_covering(expected, labels) > 0.75


@given(st.data())
def test_felzenszwalb_exact_with_full_windows(data):
    shape = data.draw(st.lists(st.integers(1, 12), min_size=2, max_size=3))
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    image = rng.integers(0, data.draw(st.sampled_from([3, 256])), shape).astype(np.uint8)
    keywords = {
        "scale": data.draw(st.sampled_from([0, 2, 100])),
        "sigma": data.draw(st.sampled_from([0, 0.8])),
        "min_size": 1,
        "connectivity": data.draw(st.integers(1, len(shape))),
        "mask": rng.random(shape) < data.draw(st.sampled_from([0, 0.8, 1])),
        "channel_axis": None,
    }
    tile = [data.draw(st.integers(math.ceil(length / 3), length)) for length in shape]
    labels = segment_tiled(image, "felzenszwalb", tile, margin=12, **keywords)
    assert_array_equal(labels, pt.felzenszwalb(image, **keywords))


@pytest.mark.parametrize("shape", [(150, 160), (24, 40, 44)])
@pytest.mark.parametrize("connectivity", [1, 2])
def test_felzenszwalb_connectivity_and_min_size(shape, connectivity):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    keywords = {"scale": 30, "min_size": 12, "connectivity": connectivity, "channel_axis": None}
    labels = segment_tiled(image, "felzenszwalb", shape[1] // 3, margin=2, **keywords)
    assert np.bincount(labels.ravel())[1:].min() >= 12
    assert_connected_in_raster_order(labels, connectivity)


@pytest.mark.parametrize("method", PARAMETERS)
def test_single_tile_is_exact(method):
    keywords = {"mask": make_blob_mask(PHOTO.shape[:2]), "spacing": (2, 1), **PARAMETERS[method]}
    expected = getattr(pt, method)(PHOTO, **keywords)
    assert_array_equal(segment_tiled(PHOTO, method, None, **keywords), expected)


@pytest.mark.parametrize("method", PARAMETERS)
def test_nodata_values_are_ignored(method, monkeypatch):
    monkeypatch.setattr(_overview, "MAX_PIXEL_COUNT", 8000)
    is_valid = make_blob_mask(PHOTO.shape[:2], nodata_fraction=0.1)
    is_valid[:100, :100] = False
    image = PHOTO.astype(np.float32)
    keywords = {"tile": 80, "margin": 16, **PARAMETERS[method]}
    labels = segment_tiled(np.where(is_valid[..., None], image, np.nan), method, **keywords)
    assert_array_equal(labels > 0, is_valid)
    image[~is_valid] = 1e6
    assert_array_equal(
        segment_tiled(image, method, mask=da.from_array(is_valid, 70), **keywords), labels
    )
    masked = np.ma.masked_array(image, np.dstack([~is_valid] * 3))
    assert_array_equal(
        segment_tiled(da.from_array(masked, 90, asarray=False), method, **keywords), labels
    )
    assert not segment_tiled(image, method, mask=np.zeros_like(is_valid), **keywords).any()


@pytest.mark.parametrize("chunks", [-1, (37, 53, 1), (5, -1, 2), ((1, 148, 1), (189, 1), 3)])
def test_labels_ignore_chunks(chunks):
    source = da.from_array(PHOTO, chunks)
    labels = pt.tiled.segment(source, "felzenszwalb", tile=100, margin=20)
    assert labels.chunks == source.chunks[:2]
    planar = np.moveaxis(PHOTO, -1, 0).astype(">u1")
    assert_array_equal(
        labels, segment_tiled(planar, "felzenszwalb", 100, margin=20, channel_axis=0, threads=1)
    )


def generate_range_images():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(60, 70))
    yield noise
    with_hot_pixel = rng.integers(100, 1000, noise.shape).astype(np.uint16)
    with_hot_pixel[3, 4] = 65535
    yield with_hot_pixel
    sparse = np.zeros(noise.shape)
    sparse[0, :2] = 7, 900
    yield sparse
    yield sparse + 1e9 + (noise > 0) * 1e-4
    yield 1e12 + noise
    yield 1 / noise
    yield noise.astype(np.float32) ** 9
    yield rng.random(noise.shape)
    yield np.full(noise.shape, -3.0)
    yield np.where(noise > 0, noise * 9, np.nan)
    yield np.int64(noise * 2**60)
    yield -0.0 * noise
    for offset in range(-2, 3):
        # One value is at the outlier threshold, or very close to it.
        near_threshold = np.where(noise > 0, 20.0, 10.0)
        near_threshold[0, :3] = 30 + offset * 1e-13, 30.5, 29.5
        yield near_threshold


@pytest.mark.parametrize("image", list(generate_range_images()))
def test_data_range_is_exact(image):
    layout = TileLayout(image.shape, (40, 40))
    with start_workers(None, 1, None, 1) as workers:
        data_range = find_data_range(open_raster(image, {}), layout, workers)
    assert data_range == _core.prepared_image.compute_data_range(prepare_image(image))


@pytest.mark.parametrize("corner_value", [255, 0])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_fourth_channel_check_is_global(corner_value, dtype):
    image = np.dstack([PHOTO // 2, np.full(PHOTO.shape[:2], 255)]).astype(dtype)
    image[-1, -1, 3] = corner_value
    for method in ("connected_components", "slic"):
        expected = getattr(pt, method)(image, **PARAMETERS[method])
        assert (
            compute_covering(expected, segment_tiled(image, method, 100, **PARAMETERS[method]))
            > 0.97
        )


@pytest.mark.parametrize("value", [0, -3.5, 700])
def test_constant_image_is_one_region(value):
    assert (segment_tiled(np.full((50, 70), value), "felzenszwalb", 30) == 1).all()


@pytest.mark.parametrize(("method", "count"), [("segment", 9), ("slic", 6)])
def test_small_region_count_is_exact(method, count, monkeypatch):
    monkeypatch.setattr(_overview, "MAX_PIXEL_COUNT", 30_000)
    image = make_voronoi_image((400, 600), region_count=9)
    keywords = {"n_segments": count}
    if method == "segment":
        keywords["working_pixels"] = 10_000
    labels = segment_tiled(image, method, 200, **keywords)
    assert labels.max() == count
    assert compute_covering(getattr(pt, method)(image, **keywords), labels) > 0.9
    assert_connected_in_raster_order(labels)


@pytest.mark.parametrize("method", ["slic", "segment"])
def test_large_region_count_is_global(method, monkeypatch):
    monkeypatch.setattr(_overview, "MAX_PIXEL_COUNT", 8000)
    is_valid = np.tri(300, dtype=bool)
    keywords = {"detector": "untrained"} if method == "segment" else {}
    image = make_voronoi_image((300, 300), region_count=60)
    labels = segment_tiled(image, method, 150, n_segments=300, mask=is_valid, **keywords)
    assert labels.max() == pytest.approx(300, rel=0.1)


@pytest.mark.parametrize("count", [20, 50, 110])
def test_seam_regions_count_once(count, monkeypatch):
    monkeypatch.setattr(_overview, "MAX_PIXEL_COUNT", 8000)
    keywords = {"n_segments": count, "mask": np.tri(300, dtype=bool), "detector": "untrained"}
    labels = segment_tiled(
        make_voronoi_image((300, 300), region_count=60), "segment", 100, **keywords
    )
    assert labels.max() == pytest.approx(count, rel=0.1)


def test_small_objects_in_sparse_volume(monkeypatch):
    monkeypatch.setattr(_overview, "MAX_PIXEL_COUNT", 8000)
    is_object = ((np.indices((32, 64, 144)) % 16 - 8) ** 2).sum(0) < 16
    is_object[..., 80:] = False
    noise = np.random.default_rng(0).normal(0, 5, is_object.shape)
    image = np.uint8(np.where(is_object, 180, 60) + noise)
    labels = segment_tiled(image, "segment", 40, channel_axis=None)
    assert labels.max() == 2 * 4 * 5 + 1
    assert ((labels > 1) == is_object).mean() > 0.98


def test_noise_is_one_region(monkeypatch):
    monkeypatch.setattr(_overview, "MAX_PIXEL_COUNT", 8000)
    noise = np.random.default_rng(0).integers(0, 2, (240, 300, 3)) * 1.0
    for detector in ("auto", "untrained"):
        assert segment_tiled(noise, "segment", 150, detector=detector).max() == 1


def test_int32_overflow_gives_int64(monkeypatch):
    monkeypatch.setattr(_stitching, "_MAX_INT32", 100)
    image = np.arange(120).reshape(10, 12)
    labels = segment_tiled(image, "connected_components", 5)
    assert labels.dtype == np.int64
    assert_array_equal(labels, image + 1)


def test_progress_is_monotonic():
    fractions = []
    segment_tiled(PHOTO.astype(float), "slic", n_segments=300, progress=fractions.append)
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert len(set(fractions)) > 9


def test_temporary_directory_lifetime(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    corner = pt.tiled.segment(PHOTO, "felzenszwalb", tile=100)[:9, :9] + 0
    gc.collect()
    assert corner.compute()[0, 0] == 1
    del corner
    gc.collect()
    assert not any(tmp_path.iterdir())
    copy = pickle.loads(pickle.dumps(pt.tiled.segment(PHOTO, "felzenszwalb")))
    gc.collect()
    assert_array_equal(copy, pt.felzenszwalb(PHOTO))


def test_default_tile_shape():
    assert resolve_tile_shape(None, (10**5, 10**5), 3) == (2560, 2560)
    assert resolve_tile_shape(None, (900, 900, 900), 1) == (192, 192, 192)
    assert resolve_tile_shape(None, (4, 10**4, 10**4), 1) == (4, 1280, 1280)
    assert resolve_tile_shape(None, (10**5, 10**5), 128) == (640, 640)


@pytest.mark.parametrize(
    ("keywords", "error", "pattern"),
    [
        ({"method": "kmeans"}, ValueError, "method .*'kmeans'"),
        ({"scale": -1}, ValueError, "scale"),
        ({"unknown_keyword": True}, TypeError, "unknown_keyword"),
        ({"tile": 0}, ValueError, r"tile .*\b0\b"),
        ({"tile": (4, 4, 4)}, ValueError, "one length or 2"),
        ({"margin": 0.5}, TypeError, "margin"),
        ({"mask": np.ones((3, 3))}, ValueError, r"mask .*shape .*got \(3, 3\)"),
        ({"data_range": (5, 5)}, ValueError, "data_range"),
        ({"spacing": (0, 1)}, ValueError, "spacing"),
        ({"scheduler": 4}, TypeError, "scheduler .*got 4"),
        ({"scheduler": "threads"}, ValueError, "address"),
        ({"method": "slic"}, TypeError, "n_segments"),
        ({"source": da.zeros((8, 20, 30))}, ValueError, "ambiguous"),
        ({"source": da.zeros((0, 20))}, ValueError, "empty"),
        ({"source": da.zeros((4, 20), dtype=complex)}, TypeError, "real numbers"),
        ({"source": da.ones((4, 4))[da.ones(4) > 0]}, ValueError, "unknown size"),
    ],
)
def test_invalid_arguments(keywords, error, pattern):
    with pytest.raises(error, match=pattern):
        pt.tiled.segment(**{"source": PHOTO, "method": "felzenszwalb", **keywords})
