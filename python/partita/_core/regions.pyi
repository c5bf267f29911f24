from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita.regions._input import LabelInput

__all__ = [
    "compute_adjacency",
    "compute_statistics",
    "encode_coco_polygons",
    "encode_coco_rle",
    "merge_regions",
    "remove_small_regions",
    "trace_contours",
]

type _Float64Array = NDArray[np.float64]
type _Int64Array = NDArray[np.int64]

def compute_statistics(
    input: LabelInput,
) -> tuple[
    NDArray[Any],
    _Int64Array,
    list[_Float64Array],
    list[tuple[_Float64Array, _Int64Array, _Int64Array]],
    list[list[_Float64Array]],
]: ...
def compute_adjacency(
    input: LabelInput, connectivity: int
) -> tuple[int, NDArray[np.int32], _Float64Array]: ...
def merge_regions(
    input: LabelInput, n_segments: int, threshold: float | None, use_ward: bool
) -> NDArray[np.int32]: ...
def remove_small_regions(
    input: LabelInput, min_size: int, drop_isolated: bool
) -> NDArray[np.int32]: ...
def trace_contours(
    input: LabelInput, tolerance: float
) -> tuple[NDArray[Any], _Float64Array, list[_Int64Array]]: ...
def encode_coco_rle(input: LabelInput) -> list[tuple[int, int, list[int], str]]: ...
def encode_coco_polygons(
    input: LabelInput,
) -> list[tuple[int, int, list[int], list[list[int]]]]: ...
