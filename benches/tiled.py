"""Tiled segmentation: `seams` compares it with the full image, and `raster` times a large one."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
import zarr
from numpy.typing import NDArray

import partita as pt
from benches import inputs
from benches.measure import time_call
from partita.tiled import _overview

CHUNK_SIDE_PIXELS = 1024
MAX_OVERVIEW_PIXELS = _overview.MAX_PIXEL_COUNT
SEGMENT_SCRIPT = """
import sys
import partita as pt
from benches.measure import get_peak_resident_bytes
region_count = pt.tiled.segment_to(*sys.argv[1:])
print(region_count, get_peak_resident_bytes())
"""


def count_seam_cuts(labels: NDArray[Any], tile: int) -> int:
    """Return the number of adjacent pixel pairs across seams whose labels differ."""
    cut_count = 0
    for axis in range(labels.ndim):
        slices = labels.swapaxes(0, axis)
        cut_count += int((slices[tile - 1 : -1 : tile] != slices[tile::tile]).sum())
    return cut_count


def compute_covering(expected: NDArray[Any], tiled: NDArray[Any]) -> float:
    """Return the area-weighted mean of each `expected` region's best IoU with a `tiled` one."""
    pair_keys, intersections = np.unique(
        expected.astype(np.int64) << 32 | tiled, return_counts=True
    )
    expected_labels = pair_keys >> 32
    tiled_labels = pair_keys & 0xFFFFFFFF
    expected_sizes = np.bincount(expected_labels, intersections)
    tiled_sizes = np.bincount(tiled_labels, intersections)
    unions = expected_sizes[expected_labels] + tiled_sizes[tiled_labels] - intersections
    best_ious = np.zeros(len(expected_sizes))
    np.maximum.at(best_ious, expected_labels, intersections / unions)
    return float(best_ious @ expected_sizes / expected.size)


def measure_largest_region(labels: NDArray[Any]) -> float:
    """Return the fraction of the pixels that are in the largest region."""
    return float(np.bincount(labels.ravel()).max() / labels.size)


def load_images() -> Iterator[tuple[str, NDArray[Any], int]]:
    """Yield each image's name, array and tile side."""
    for name in ("flower", "wisteria"):
        yield name, pt.io.read(inputs.get_data_directory() / f"photos/{name}.jpg").array, 512
    yield "retina", skimage.data.retina(), 512
    yield "deep field", skimage.data.hubble_deep_field(), 256
    yield "12mp", inputs.load_image("12mp"), 2560
    yield "3d", inputs.load_image("3d")[:, :256, :256], 128


def choose_keywords(method: str, image_name: str, pixel_count: int) -> dict[str, Any]:
    keywords: dict[str, Any] = {"channel_axis": inputs.get_channel_axis(image_name)}
    match method:
        case "slic":
            keywords["n_segments"] = pixel_count // 900
        case "connected_components":
            keywords["threshold"] = 8
        case "mean_shift" if image_name == "3d":
            keywords["spatial_bandwidth"] = 3
    return keywords


def format_scores(expected: NDArray[Any], tiled: NDArray[Any], tile: int) -> list[str]:
    cut_ratio = count_seam_cuts(tiled, tile) / max(count_seam_cuts(expected, tile), 1)
    is_identical = np.array_equal(expected, tiled)
    return [
        f"{cut_ratio:.2f}x",
        "identical" if is_identical else f"{compute_covering(expected, tiled):.3f}",
        f"{tiled.max()} / {expected.max()}",
        f"{measure_largest_region(tiled):.0%} / {measure_largest_region(expected):.0%}",
    ]


def print_seam_table(methods: list[str], image_names: list[str] | None) -> None:
    print("| method | image | tile | cuts on seams | covering | regions | largest region |")
    print("|---" * 7 + "|")
    for method in methods:
        for name, image, tile in load_images():
            if image_names and name not in image_names:
                continue
            pixel_count = image.size if name == "3d" else image.size // 3
            keywords = choose_keywords(method, name, pixel_count)
            # A small image would be its own overview, and its tiling would not be measured.
            _overview.MAX_PIXEL_COUNT = min(pixel_count // 3, MAX_OVERVIEW_PIXELS)
            expected = getattr(pt, method)(image, **keywords)
            tiled = pt.tiled.segment(image, method, tile=tile, **keywords).compute()
            cells = [method, name, str(tile), *format_scores(expected, tiled, tile)]
            print(f"| {' | '.join(cells)} |", flush=True)


def write_raster(path: Path, side: int) -> None:
    """Write a square Zarr array that is filled with mirrored copies of a photograph."""
    photo = pt.io.read(inputs.get_data_directory() / "photos/wisteria.jpg").array
    height, width, _ = photo.shape
    chunk_side = CHUNK_SIDE_PIXELS
    period = np.pad(photo, [(0, height), (0, width), (0, 0)], mode="symmetric")
    period = np.pad(period, [(0, chunk_side), (0, chunk_side), (0, 0)], mode="wrap")
    chunks = (chunk_side, chunk_side, 3)
    array = zarr.create_array(path, shape=(side, side, 3), chunks=chunks, dtype="u1")
    for y in range(0, side, chunk_side):
        rows = period[y % (2 * height) :][: min(chunk_side, side - y)]
        blocks = [rows[:, x % (2 * width) :][:, :chunk_side] for x in range(0, side, chunk_side)]
        array[y : y + chunk_side] = np.hstack(blocks)[:, :side]


def benchmark_raster(path: Path, method: str) -> None:
    """Time Zarr to Zarr in a subprocess, and the same method on 25 MP in memory."""
    array = zarr.open_array(path, mode="r")
    pixel_count = array.shape[0] * array.shape[1]
    crop = array[:5000, :5000]
    with tempfile.TemporaryDirectory(dir=path.parent) as directory:
        command = [sys.executable, "-c", SEGMENT_SCRIPT, f"{directory}/labels.zarr", path, method]
        output, seconds = time_call(partial(subprocess.check_output, command))
        output_bytes = sum(file.stat().st_size for file in Path(directory).rglob("*"))
    region_count, peak_bytes = map(int, output.split())
    segment_crop = partial(getattr(pt, method), crop)
    crop_seconds = [time_call(segment_crop)[1] for _ in range(3)]
    tiled_ns_per_pixel = seconds / pixel_count * 1e9
    in_memory_ns_per_pixel = min(crop_seconds) / (crop.size // 3) * 1e9
    ratio = tiled_ns_per_pixel / in_memory_ns_per_pixel
    print(
        f"{method}, {pixel_count / 1e6:.0f} MP: {seconds:.1f} s, {tiled_ns_per_pixel:.1f} ns each "
        f"against {in_memory_ns_per_pixel:.1f} in memory = {ratio:.2f}x; "
        f"peak {peak_bytes / 1e9:.2f} GB; {region_count} regions in {output_bytes / 1e6:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    seams_parser = commands.add_parser("seams", help="cuts along tile borders, and covering")
    seams_parser.add_argument("methods", nargs="*", default=list(pt.tiled.METHODS))
    seams_parser.add_argument("-i", "--images", nargs="+")
    make_parser = commands.add_parser("make", help="write the input of `raster`")
    make_parser.add_argument("path", type=Path)
    make_parser.add_argument("--side", type=int, default=32768)
    raster_parser = commands.add_parser("raster", help="time and peak memory, from Zarr to Zarr")
    raster_parser.add_argument("path", type=Path)
    raster_parser.add_argument("--method", default="felzenszwalb")
    arguments = parser.parse_args()
    match arguments.command:
        case "seams":
            print_seam_table(arguments.methods, arguments.images)
        case "make":
            write_raster(arguments.path, arguments.side)
        case "raster":
            benchmark_raster(arguments.path, arguments.method)


if __name__ == "__main__":
    main()
