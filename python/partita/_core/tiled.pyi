from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from partita._input import Input, Runner
from partita._labels import LabelArray

__all__ = [
    "build_range_histogram",
    "compute_cut_level",
    "compute_working_pixels",
    "estimate_range",
    "flood_from_seeds",
    "grow_seeds",
    "label_components",
    "merge_below_thresholds",
    "segment_felzenszwalb_window",
    "segment_slic_tile",
]

def build_range_histogram(
    input: Input, intervals: Sequence[tuple[float, float]]
) -> list[tuple[int, int, float, float]]: ...
def estimate_range(
    buckets: Sequence[tuple[int, float, float]],
) -> tuple[tuple[float, float] | None, list[int]]: ...
def label_components(
    input: Input, labels: LabelArray, connectivity: int
) -> tuple[LabelArray, NDArray[np.uint32]]: ...
def segment_slic_tile(
    input: Input,
    tile_context: tuple[Sequence[int], Sequence[int]],
    n_segments: int,
    options: tuple[float, float, int],
) -> LabelArray: ...
def segment_felzenszwalb_window(
    input: Input,
    seam_pixels: NDArray[np.uint32],
    is_border: NDArray[np.bool_],
    options: tuple[float, float, int, int],
) -> tuple[LabelArray, NDArray[np.uint32], NDArray[np.float32], NDArray[np.float32]]: ...
def merge_below_thresholds(
    edges: NDArray[np.uint32],
    weights: NDArray[np.float32],
    sizes: NDArray[np.int64],
    thresholds: NDArray[np.float32],
    runner: Runner,
) -> NDArray[np.uint32]: ...
def grow_seeds(input: Input, regions: LabelArray, seeds: LabelArray) -> LabelArray: ...
def flood_from_seeds(input: Input, seeds: LabelArray) -> LabelArray: ...
def compute_cut_level(max_level: float) -> float: ...
def compute_working_pixels(n_segments: int) -> int: ...
