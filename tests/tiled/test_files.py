"""Tiled sources and outputs, resumption, locking, worker failure and the CLI."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from numpy.testing import assert_array_equal

import partita as pt
from helpers.cli_runner import run_cli
from helpers.synthetic_images import make_blob_mask, make_voronoi_image
from partita.tiled import _dask_arrays, _stitching, _tile_store

PHOTO = make_voronoi_image((90, 120), region_count=12)
VOLUME = make_voronoi_image((6, 40, 50), 1)[..., 0]
KEYWORDS = {"method": "connected_components", "threshold": 12, "tile": 48}
EXPECTED = pt.connected_components(PHOTO, threshold=12)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def small_reads(monkeypatch):
    monkeypatch.setattr(_dask_arrays, "_PIXELS_PER_READ", 2000)


def list_directory():
    return sorted(path.name for path in Path().iterdir())


def read_labels(path):
    return zarr.open_array(path, mode="r")[:] if path.endswith(".zarr") else pt.io.read_labels(path)


def write_geotiff(path, array, **keywords):
    height, width, count = array.shape
    transform = rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)
    profile = {"height": height, "width": width, "count": count, "dtype": array.dtype}
    with rasterio.open(
        path, "w", crs="EPSG:32633", transform=transform, **profile, **keywords
    ) as file:
        file.write(np.moveaxis(array, -1, 0))


MASK = make_blob_mask(PHOTO.shape[:2])
PALETTE = np.random.default_rng(0).integers(0, 2**16, (3, 256), np.uint16)
TIFF_CASES = {
    "tiled": (PHOTO, {"tile": (32, 32), "compression": "zlib"}),
    "strips": (PHOTO, {"rowsperstrip": 7, "compression": "lzw"}),
    "jpeg": (PHOTO, {"tile": (32, 32), "compression": "jpeg"}),
    "big-endian": (PHOTO.astype(np.uint16) * 9, {"byteorder": ">", "photometric": "rgb"}),
    "planar": (np.moveaxis(PHOTO, -1, 0), {"planarconfig": "separate", "photometric": "rgb"}),
    "alpha": (np.dstack([PHOTO, MASK * np.uint8(255)]), {"extrasamples": ["unassalpha"]}),
    "palette": (PHOTO[..., 0] // 32, {"colormap": PALETTE}),
    "bilevel": (MASK, {}),
    "rotated": (PHOTO, {"extratags": [(274, "H", 1, 6)]}),
    "stack": (VOLUME, {"compression": "zlib"}),
    "imagej": (np.stack([VOLUME] * 2, 1), {"imagej": True, "metadata": {"axes": "ZCYX"}}),
}


@pytest.mark.parametrize("case", TIFF_CASES)
def test_tiff_matches_in_memory_read(case):
    array, options = TIFF_CASES[case]
    tifffile.imwrite("in.tif", array, **options)
    expected = pt.connected_components(pt.io.read("in.tif"), threshold=12)
    assert_array_equal(pt.tiled.segment("in.tif", **KEYWORDS), expected)


def test_other_sources():
    np.save("in.npy", PHOTO)
    pt.io.write_picture("in.png", PHOTO)
    array = zarr.create_array("in.zarr", data=PHOTO, chunks=(17, 23, 2))
    planar = np.moveaxis(PHOTO, -1, 0)
    zarr.create_group("named.zarr").create_array(
        "a", data=planar, dimension_names=["band", "y", "x"]
    )
    multiscales = [{"axes": [{"name": name} for name in "tczyx"], "datasets": [{"path": "0"}]}]
    ome_group = zarr.create_group(
        "ome.zarr", attributes={"multiscales": multiscales}, zarr_format=2
    )
    ome_group.create_array("0", data=planar[None, :, None])
    arrays = [array, np.load("in.npy", mmap_mode="r"), pt.io.read("in.png"), da.from_zarr(array)]
    for source in ["in.npy", "in.png", "in.zarr", "named.zarr", Path("ome.zarr"), *arrays]:
        assert_array_equal(pt.tiled.segment(source, **KEYWORDS), EXPECTED)


def test_zarr_nodata_attribute():
    image = np.where(MASK[..., None], PHOTO.astype(np.int16), -99)
    zarr.create_array("in.zarr", data=image, chunks=(40, 40, 1), attributes={"nodata": -99})
    expected = pt.connected_components(image, threshold=12, mask=MASK)
    assert_array_equal(pt.tiled.segment("in.zarr", **KEYWORDS), expected)


def test_unreadable_source_errors():
    tifffile.imwrite("truncated.tif", PHOTO, tile=(32, 32))
    os.truncate("truncated.tif", 9000)
    Path("directory").mkdir()
    for name in ("truncated.tif", "directory"):
        with pytest.raises(ValueError, match=f"cannot read .*{name}"):
            pt.tiled.segment_to("out.zarr", name, **KEYWORDS)
    assert list_directory() == ["directory", "truncated.tif"]


@pytest.mark.parametrize("name", ["out.zarr", "out.tif", "out.npy"])
def test_write_and_replace_labels(name):
    assert pt.tiled.segment_to(name, PHOTO, **KEYWORDS) == EXPECTED.max()
    assert_array_equal(read_labels(name), EXPECTED)
    keywords = {"channel_axis": None, "spacing": (3, 1, 1)}
    pt.tiled.segment_to(name, VOLUME, **KEYWORDS, **keywords)
    assert_array_equal(read_labels(name), pt.connected_components(VOLUME, threshold=12, **keywords))
    assert list_directory() == [name]
    if name == "out.tif":
        assert pt.io.read(name).spacing == (3, 1, 1)
    if name == "out.zarr":
        assert zarr.open_array(name).attrs["partita"]["format"] == 1


def test_geotiff_georeferencing_and_nodata():
    image = np.where(MASK[..., None], PHOTO.astype(np.int16), -9999)
    write_geotiff("in.tif", image, nodata=-9999, tiled=True, blockxsize=32, blockysize=32)
    pt.tiled.segment_to("out.tif", "in.tif", **KEYWORDS)
    with rasterio.open("in.tif") as source, rasterio.open("out.tif") as output:
        assert (output.crs, output.transform, output.nodata) == (source.crs, source.transform, 0)
        assert output.profile["tiled"]
        assert_array_equal(output.read(1), pt.connected_components(image, threshold=12, mask=MASK))


def test_foreign_files_are_protected():
    zarr.create_array("foreign.zarr", data=PHOTO)
    Path("blocked.zarr.partial").mkdir()
    Path("blocked.zarr.partial/notes.txt").write_text("keep")
    for name in ("foreign.zarr", "blocked.zarr"):
        with pytest.raises(FileExistsError, match="exists"):
            pt.tiled.segment_to(name, PHOTO, **KEYWORDS)
    pt.tiled.segment_to("labels.zarr", PHOTO, **KEYWORDS)
    for source in ("labels.zarr", zarr.open_array("labels.zarr")):
        with pytest.raises(ValueError, match="would replace an input"):
            pt.tiled.segment_to("labels.zarr", source, **KEYWORDS)
    assert_array_equal(read_labels("foreign.zarr"), PHOTO)
    assert Path("blocked.zarr.partial/notes.txt").read_text() == "keep"


def test_concurrent_run_is_rejected():
    def start_other_runs(fraction_done):
        if fraction_done > 0:
            return
        for _ in range(2):  # A rejected run must leave the lock in place.
            with pytest.raises(FileExistsError, match="another run"):
                pt.tiled.segment_to("out.zarr", PHOTO, **KEYWORDS)

    pt.tiled.segment_to("out.zarr", PHOTO, progress=start_other_runs, **KEYWORDS)
    assert list_directory() == ["out.zarr"]
    assert_array_equal(read_labels("out.zarr"), EXPECTED)


@pytest.mark.parametrize("error_number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_file_system_without_locks(error_number, monkeypatch):
    descriptors = []

    def fail_to_lock(descriptor, operation):
        descriptors.append(descriptor)
        raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", fail_to_lock)
    pt.tiled.segment_to("out.zarr", PHOTO, **KEYWORDS)
    assert descriptors
    assert_array_equal(read_labels("out.zarr"), EXPECTED)
    assert list_directory() == ["out.zarr"]


def record_calls(monkeypatch, module, name):
    """Return a list that receives the arguments of each later call of a function."""
    calls = []
    function = getattr(module, name)

    def record_call(*arguments):
        calls.append(arguments)
        return function(*arguments)

    monkeypatch.setattr(module, name, record_call)
    return calls


def record_segmented_tiles(monkeypatch):
    return record_calls(monkeypatch, _tile_store, "describe_tile")


def run_until_interrupt(name, image, max_fraction, **keywords):
    def raise_interrupt(fraction_done):
        if fraction_done > max_fraction:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pt.tiled.segment_to(name, image, progress=raise_interrupt, threads=1, **KEYWORDS | keywords)
    assert list_directory() == [f"{name}.partial"]


@pytest.mark.parametrize("name", ["out.zarr", "out.tif"])
def test_interrupted_write_resumes(name, monkeypatch):
    run_until_interrupt(name, PHOTO, 0.9)
    segmented_tiles = record_segmented_tiles(monkeypatch)
    written_tiles = record_calls(monkeypatch, _stitching, "load_components")
    pt.tiled.segment_to(name, PHOTO, **KEYWORDS)
    assert not segmented_tiles
    assert len(written_tiles) <= 3
    assert_array_equal(read_labels(name), EXPECTED)


@pytest.mark.parametrize(
    ("change", "recomputed_count"),
    [("pixel", 1), ("mask", 1), ("corruption", 1), ("threshold", 6), ("data_range", 6)],
)
def test_stale_tiles_are_recomputed(change, recomputed_count, monkeypatch):
    run_until_interrupt("out.zarr", PHOTO, 0.9)
    image = PHOTO.copy()
    keywords = {"threshold": 12}
    match change:
        case "pixel":
            image[5, 5] += 100
        case "mask":
            keywords["mask"] = np.arange(90 * 120).reshape(90, 120) > 3
        case "corruption":
            os.truncate(next(Path().rglob("*.npz")), 100)
        case "threshold":
            keywords["threshold"] = 9
        case "data_range":
            keywords["data_range"] = (0, 200)
    segmented_tiles = record_segmented_tiles(monkeypatch)
    pt.tiled.segment_to("out.zarr", image, **KEYWORDS | keywords)
    assert len(segmented_tiles) == recomputed_count
    assert_array_equal(read_labels("out.zarr"), pt.connected_components(image, **keywords))


def test_killed_run_resumes(monkeypatch):
    np.save("in.npy", PHOTO)
    code = f"""
import os
import signal

import partita as pt

def kill_process(fraction_done):
    if fraction_done > 0.4:
        os.kill(os.getpid(), signal.SIGKILL)

pt.tiled.segment_to("out.zarr", "in.npy", threads=1, progress=kill_process, **{KEYWORDS})
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert list_directory() == ["in.npy", "out.zarr.partial"]
    segmented_tiles = record_segmented_tiles(monkeypatch)
    pt.tiled.segment_to("out.zarr", "in.npy", **KEYWORDS)
    assert 1 <= len(segmented_tiles) <= 3
    assert_array_equal(read_labels("out.zarr"), EXPECTED)
    assert list_directory() == ["in.npy", "out.zarr"]


def test_scratch_directory_resumes(monkeypatch):
    pt.tiled.segment(PHOTO, scratch="scratch", **KEYWORDS)
    segmented_tiles = record_segmented_tiles(monkeypatch)
    assert_array_equal(pt.tiled.segment(PHOTO, scratch="scratch", **KEYWORDS), EXPECTED)
    assert not segmented_tiles


def test_cluster_survives_worker_failure():
    from distributed import Client, LocalCluster

    tifffile.imwrite("in.tif", PHOTO.astype(np.uint16), tile=(32, 32), photometric="rgb")
    keywords = {"method": "felzenszwalb", "tile": 24, "margin": 12}
    expected = pt.tiled.segment("in.tif", **keywords).compute()
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": "cluster"}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        address = cluster.scheduler_address
        pids_to_kill = [cluster.workers[0].pid]

        def kill_worker(fraction_done):
            if fraction_done > 0.15 and pids_to_kill:
                os.kill(pids_to_kill.pop(), signal.SIGKILL)

        pt.tiled.segment_to(
            "out.zarr", "in.tif", scheduler=address, progress=kill_worker, **keywords
        )
        assert not pids_to_kill
        assert_array_equal(read_labels("out.zarr"), expected)
        with Client(address) as client:
            labels = pt.tiled.segment(da.from_array(PHOTO, 50), scheduler=client, **KEYWORDS)
            assert_array_equal(labels.compute(), EXPECTED)


def run_segment_command(arguments):
    return run_cli(f"segment -m connected_components --threshold 12 {arguments}")


def test_cli_zarr_and_tile_option(monkeypatch):
    zarr.create_array("in.zarr", data=np.where(MASK[..., None], PHOTO, 7))
    expected = pt.connected_components(PHOTO, threshold=12, mask=MASK)
    pt.io.write("mask.tif", MASK)
    run_segment_command("in.zarr --nodata 7")
    assert_array_equal(read_labels("in-labels.zarr"), expected)
    result = run_segment_command("in.zarr --mask mask.tif --tile 40,50 -o in-labels.zarr")
    assert "in tiles" in result.stderr
    assert zarr.open_array("in-labels.zarr").chunks == (40, 50)
    assert_array_equal(read_labels("in-labels.zarr"), expected)
    pt.io.write_picture("in.png", PHOTO)
    segmented_tiles = record_segmented_tiles(monkeypatch)
    run_segment_command("in.png --tile 48 -o out.png --overlay overlay.png")
    assert len(segmented_tiles) == 6
    assert_array_equal(read_labels("out.png"), EXPECTED)
    result = run_cli("segment in.png -m potts --tile 48", exit_code=2)
    assert all(name in result.stderr for name in pt.tiled.METHODS)
