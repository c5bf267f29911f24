"""Supervoxel accuracy on DAVIS car-shadow, and memory of streaming: `python -m benches.video`."""

import multiprocessing
import tempfile
import time
import zlib
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray
from PIL import Image

import partita as pt
from benches import inputs
from benches.measure import get_peak_resident_bytes, time_call
from benches.tables import print_header, print_row

SUPERVOXEL_COUNT = 200
PARTITA_METHODS = ("swa", "felzenszwalb_hierarchy")
#: (n_segments, compactness). SLIC returns fewer supervoxels than requested, hence the last pair.
SLIC_SETTINGS = [(200, 3), (200, 10), (200, 30), (250, 10)]


def load_car_shadow(reduction: int) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Return the frames and the car's masks, downsampled by the factor `reduction`."""

    def load_stack(subdirectory: str) -> NDArray[np.uint8]:
        frames = pt.io.frames(inputs.get_data_directory() / "video/car-shadow" / subdirectory)
        return np.stack([Image.fromarray(frame.array).reduce(reduction) for frame in frames])

    return load_stack("frames"), load_stack("masks") > 127


def print_scores(
    title: str, segment: Callable[[], NDArray[Any]], car_mask: NDArray[np.bool_], *, show_time: bool
) -> None:
    labels, seconds = time_call(segment, time.process_time)
    sizes = np.bincount(labels.ravel())
    car_sizes = np.bincount(labels[car_mask], minlength=len(sizes))
    background_sizes = sizes - car_sizes
    accuracy = np.maximum(car_sizes, background_sizes).sum() / car_mask.size
    is_car = car_sizes > background_sizes
    iou = car_sizes[is_car].sum() / (car_sizes.sum() + background_sizes[is_car].sum())
    supervoxel_count = np.count_nonzero(sizes)
    counts_by_frame = [np.count_nonzero(np.bincount(frame.ravel())) for frame in labels]
    mean_duration = sum(counts_by_frame) / supervoxel_count
    cells = [title, supervoxel_count, f"{accuracy:.4f}", f"{iou:.3f}", f"{mean_duration:.1f}"]
    print_row([*cells, f"{seconds:.1f}" if show_time else ""])


def score_partita_method(
    method: str, frames: NDArray[np.uint8], car_mask: NDArray[np.bool_], *, use_flow: bool
) -> None:
    title = f"`{method}`"
    flow = False
    if use_flow:
        title += " with flow"
        flow = list(map(pt.video.optical_flow, frames[:-1], frames[1:], strict=True))
    cache: dict[int, pt.Hierarchy] = {}

    def segment_window_cached(image: pt.Image, **options: Any) -> pt.Hierarchy:
        checksum = zlib.crc32(image.array)
        if checksum not in cache:
            hierarchy = getattr(pt, method)(image, **options)
            cache[checksum] = pt.Hierarchy(hierarchy.leaves, hierarchy.merges, hierarchy.levels)
        return cache[checksum]

    def segment_full_clip() -> NDArray[Any]:
        return pt.video.supervoxels(frames, SUPERVOXEL_COUNT, method=method, flow=flow)

    def segment_stream(n_segments: int = SUPERVOXEL_COUNT) -> NDArray[Any]:
        stream = pt.video.stream(frames, n_segments, method=segment_window_cached, flow=flow)
        return np.stack(list(stream))

    def segment_within_budget() -> NDArray[Any]:
        """Reduce `n_segments` until the clip has at most `SUPERVOXEL_COUNT` supervoxels."""
        n_segments = SUPERVOXEL_COUNT // 2
        while (labels := segment_stream(n_segments)).max() > SUPERVOXEL_COUNT:
            n_segments = n_segments * SUPERVOXEL_COUNT // int(labels.max())
        return labels

    for variant, segment, show_time in [
        ("whole", segment_full_clip, True),
        (f"streamed, {SUPERVOXEL_COUNT} a window", segment_stream, True),
        (f"streamed, at most {SUPERVOXEL_COUNT} in all", segment_within_budget, False),
    ]:
        print_scores(f"{title}, {variant}", segment, car_mask, show_time=show_time)


@click.group()
def main() -> None:
    """Print Markdown tables."""


@main.command("accuracy")
@click.argument("methods", nargs=-1, type=click.Choice([*PARTITA_METHODS, "slic"]))
@click.option("--reduction", default=1, help="Downsampling factor of the frames.")
@click.option("--flow/--no-flow", "requested_flow", default=None, help="By default, both.")
def print_accuracy_table(
    methods: tuple[str, ...], reduction: int, requested_flow: bool | None
) -> None:
    """Print the accuracy and the car's IoU when each supervoxel takes its majority label."""
    from skimage.segmentation import slic

    frames, car_mask = load_car_shadow(reduction)
    flow_settings = (False, True) if requested_flow is None else (requested_flow,)
    print_header(["method", "supervoxels", "accuracy", "IoU", "mean frames", "processor seconds"])
    for method in methods or (*PARTITA_METHODS, "slic"):
        if method == "slic":
            for n_segments, compactness in SLIC_SETTINGS:
                title = f"scikit-image SLIC, {n_segments} asked, compactness {compactness}"
                segment = partial(slic, frames, n_segments, compactness)
                print_scores(title, segment, car_mask, show_time=True)
        else:
            for use_flow in flow_settings:
                score_partita_method(method, frames, car_mask, use_flow=use_flow)


def measure_stream_memory(path: Path, method: str) -> tuple[int, int]:
    """Return the peak resident bytes before and after streaming. Call it in a new process."""
    stream = pt.video.stream(path, method=method)
    next(pt.io.frames(path))
    initial_bytes = get_peak_resident_bytes()
    deque(stream, maxlen=0)
    return initial_bytes, get_peak_resident_bytes()


@main.command("memory")
@click.option("--reduction", default=6, help="Downsampling factor of the frames.")
def print_memory_table(reduction: int) -> None:
    """Print the peak resident memory of streaming an MP4 that loops forward and backward."""
    frame_counts = (40, 160, 640)
    # A forked process inherits its parent's memory, so the workers come from a fork server.
    with (
        multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool,
        tempfile.TemporaryDirectory() as directory,
    ):
        frames, _ = load_car_shadow(reduction)
        loop = [*frames, *frames[::-1]]
        paths = [Path(directory, f"{frame_count}.mp4") for frame_count in frame_counts]
        for path, frame_count in zip(paths, frame_counts, strict=True):
            pt.io.write_video(path, [loop[index % len(loop)] for index in range(frame_count)])
        print_header(["MB", "at the start", *(f"{count} frames" for count in frame_counts)])
        for method in PARTITA_METHODS:
            results = [pool.apply(measure_stream_memory, (path, method)) for path in paths]
            initial_peaks, final_peaks = zip(*results, strict=True)
            peaks = [initial_peaks[0], *final_peaks]
            print_row([f"`{method}`", *(f"{peak / 2**20:.0f}" for peak in peaks)])


if __name__ == "__main__":
    main()
