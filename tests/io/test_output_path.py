"""Every writer is atomic, notices short writes, and never replaces an input."""

import errno
import multiprocessing
import os
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import rasterio
import zarr
from numpy.testing import assert_array_equal

import partita as pt
from partita.io._output_path import OutputPath

resource = pytest.importorskip("resource")

RNG = np.random.default_rng(0)
PHOTO = RNG.integers(1, 256, (70, 90, 3), np.uint8)
CLIP = RNG.integers(0, 256, (4, 32, 48, 3), np.uint8)
LABELS = RNG.integers(1, 200, (70, 90), np.int32)
TRANSFORM = np.array([[0, 10, 5e5], [-10, 0, 5e6], [0, 0, 1]])
RASTER = pt.Image(PHOTO, "YXC", transform=TRANSFORM, crs="EPSG:32633")
#: GeoTIFF tags cannot hold this CRS, so it goes to a sidecar.
SIDECAR_RASTER = pt.Image(PHOTO, "YXC", transform=TRANSFORM, crs="+proj=eqearth +lon_0=10")


def save_class_model(path):
    pt.ClassModel.fit([PHOTO], [LABELS % 2], n_components=1).save(path)


def segment_in_tiles(path, source):
    pt.tiled.segment_to(path, source, "connected_components", tile=24, threads=1)


WRITERS = {
    **{
        f"labels{suffix}": partial(pt.io.write, labels=LABELS)
        for suffix in (".png", ".pgm", ".tif", ".nii", ".nii.gz", ".npy")
    },
    **{
        f"image{suffix}": partial(pt.io.write_picture, pixels=PHOTO)
        for suffix in (".png", ".jpg", ".webp", ".gif", ".bmp", ".ppm", ".tif", ".npy")
    },
    **{
        f"animation{suffix}": partial(pt.io.write_picture, pixels=CLIP)
        for suffix in (".png", ".webp", ".gif", ".tif")
    },
    **{
        f"video{suffix}": partial(pt.io.write_video, pictures=CLIP)
        for suffix in (".mp4", ".mov", ".mkv", ".webm")
    },
    "mask.png": partial(pt.io.write, labels=LABELS > 100),
    "geo.tif": partial(pt.io.write, labels=LABELS, like=RASTER),
    "geo-image.tif": partial(pt.io.write_picture, pixels=PHOTO, like=RASTER),
    "table.csv": partial(pt.regions.write_csv, table={"label": LABELS.ravel()}),
    "regions.geojson": partial(pt.regions.write_geojson, labels=LABELS[:20]),
    "coco.json": partial(pt.regions.write_coco, labels=LABELS),
    "model.json": save_class_model,
    "tiled.npy": partial(segment_in_tiles, source=PHOTO),
    "tiled.tif": partial(segment_in_tiles, source=PHOTO),
    "tiled-geo.tif": partial(segment_in_tiles, source=RASTER),
}


@pytest.fixture(autouse=True)
def _temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def limit_file_size(byte_count):
    """Make every write past `byte_count` short or fail, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def read_files():
    return {str(path): path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize("position", ["start", "middle", "last byte"])
@pytest.mark.parametrize("name", WRITERS)
def test_full_disk_keeps_old_file(name, position):
    WRITERS[name](name)
    size = Path(name).stat().st_size
    Path(name).write_bytes(b"old")
    limit = {"start": 0, "middle": size // 2, "last byte": size - 1}[position]
    with limit_file_size(limit), pytest.raises(OSError, match=os.strerror(errno.EFBIG)):
        WRITERS[name](name)
    assert read_files() == {name: b"old"}


@pytest.mark.parametrize("limit", [0, 300])
def test_full_disk_keeps_old_zarr(limit):
    segment_in_tiles("labels.zarr", PHOTO[:8])
    expected = zarr.open_array("labels.zarr")[:]
    with limit_file_size(limit), pytest.raises(OSError, match=os.strerror(errno.EFBIG)):
        segment_in_tiles("labels.zarr", PHOTO)
    assert_array_equal(zarr.open_array("labels.zarr")[:], expected)


def test_failed_sidecar_keeps_old_files():
    like = pt.Image(PHOTO[:2, :2], "YXC", transform=TRANSFORM, crs=SIDECAR_RASTER.crs)
    pt.io.write("a.tif", LABELS[:2, :2], like=like)
    expected = read_files()
    assert len(expected["a.tif"]) < len(expected["a.tif.aux.xml"]) - 50
    with (
        limit_file_size(len(expected["a.tif.aux.xml"]) - 1),
        pytest.raises(OSError, match=r"a\.tif\.aux\.xml"),
    ):
        pt.io.write("a.tif", LABELS[2:4, :2], like=like)
    assert read_files() == expected


def test_swallowed_write_error_raised():
    def write_ignoring_errors():
        with OutputPath.create("a.bin").open() as file, limit_file_size(10), suppress(OSError):
            file.write(bytes(2**20))

    with pytest.raises(OSError, match=r"a\.bin"):
        write_ignoring_errors()
    assert read_files() == {}


def test_file_created_during_write_kept():
    def write_with_race():
        with OutputPath(Path("a.csv"), overwrite=False).open():
            Path("a.csv").write_text("user")

    with pytest.raises(FileExistsError, match="--overwrite"):
        write_with_race()
    assert read_files() == {"a.csv": b"user"}


def map_file():
    return np.load("input.npy", mmap_mode="r")


@pytest.mark.parametrize(
    "create_arguments",
    [
        lambda: {"source": "input.npy"},
        lambda: {"source": map_file()},
        lambda: {"source": np.asarray(map_file())[::-1]},
        lambda: {"source": pt.Image(map_file(), "YX")},
        lambda: {"source": np.ma.array(map_file())},
        lambda: {"source": PHOTO, "mask": "input.npy"},
        lambda: {"source": PHOTO, "mask": map_file()},
        lambda: {"source": pt.Image(PHOTO, "YXC", mask=map_file())},
    ],
)
def test_tiling_keeps_mapped_input(create_arguments):
    np.save("input.npy", LABELS)
    with pytest.raises(ValueError, match="would replace an input"):
        pt.tiled.segment_to("input.npy", method="felzenszwalb", **create_arguments())
    assert_array_equal(np.load("input.npy"), LABELS)


@pytest.mark.parametrize("keyword", ["source", "mask"])
@pytest.mark.parametrize(
    "open_array", [str, zarr.open_array, da.from_zarr, lambda path: da.from_zarr(path)[::-1] + 1]
)
def test_tiling_keeps_zarr_input(keyword, open_array):
    segment_in_tiles("input.zarr", PHOTO)
    expected = zarr.open_array("input.zarr")[:]
    arguments = {"source": PHOTO, keyword: open_array("input.zarr")}
    with pytest.raises(ValueError, match="would replace an input"):
        pt.tiled.segment_to("input.zarr", method="felzenszwalb", **arguments)
    assert_array_equal(zarr.open_array("input.zarr")[:], expected)


def test_write_keeps_mapped_like():
    np.save("input.npy", LABELS)
    with pytest.raises(ValueError, match="would replace an input"):
        pt.io.write("input.npy", LABELS + 1, like=pt.Image(map_file(), "YX"))


@pytest.mark.parametrize("writer", ["labels.tif", "image.tif", "tiled.tif"])
@pytest.mark.parametrize("sidecar", ["aux.xml", "world file"])
def test_plain_tiff_drops_old_georeferencing(writer, sidecar):
    if sidecar == "aux.xml":
        pt.io.write("a.tif", LABELS, like=SIDECAR_RASTER)
    else:
        pt.io.write("a.tif", LABELS)
        Path("a.tfw").write_text("10\n0\n0\n-10\n500\n900\n")
    assert pt.io.read("a.tif").is_georeferenced
    WRITERS[writer]("a.tif")
    assert not pt.io.read("a.tif").is_georeferenced
    assert list(read_files()) == ["a.tif"]


def test_shared_world_file_kept():
    pt.io.write_picture("a.png", PHOTO)
    Path("a.wld").write_text("10\n0\n0\n-10\n500\n900\n")
    for _ in range(2):
        pt.io.write("a.tif", LABELS)
    assert Path("a.wld").exists()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_geotiff_write_after_fork():
    labels = RNG.integers(1, 200, (600, 600))
    like = pt.Image(labels, "YX", transform=TRANSFORM, crs="EPSG:32633")
    pt.io.write("parent.tif", labels, like=like)
    context = multiprocessing.get_context("fork")
    child = context.Process(target=pt.io.write, args=("child.tif", labels, like), daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0
    with rasterio.open("child.tif") as dataset:
        assert_array_equal(dataset.read(1), labels)
