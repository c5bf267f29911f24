from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from partita._input import Input, Runner

from .hierarchy import MergeTree

__all__ = [
    "MAX_DISTANCE",
    "compute_best_overlaps",
    "compute_boundary_map",
    "compute_boundary_recall",
    "compute_compactness",
    "compute_explained_variation",
    "compute_overlaps",
    "score_labels",
    "score_map",
]

type _LabelKeys = NDArray[np.uint32]
type _ScoreTables = tuple[list[list[int]], list[list[float]], float]

MAX_DISTANCE: float

def score_labels(
    label_maps: Sequence[_LabelKeys],
    ground_truths: Sequence[_LabelKeys],
    spacing: Sequence[float] | None,
    max_distance: float,
    runner: Runner,
) -> _ScoreTables: ...
def score_map(
    values: NDArray[np.float64],
    is_ucm: bool,
    thresholds: NDArray[np.float64],
    ground_truths: Sequence[_LabelKeys],
    max_distance: float,
    runner: Runner,
) -> _ScoreTables: ...
def compute_boundary_map(keys: _LabelKeys, runner: Runner) -> NDArray[np.bool_]: ...
def compute_overlaps(keys: _LabelKeys, ground_truth: _LabelKeys) -> NDArray[np.uint32]: ...
def compute_best_overlaps(
    tree: MergeTree,
    thresholds: Sequence[float],
    ground_truth: _LabelKeys,
    is_counted: NDArray[np.bool_],
    runner: Runner,
) -> NDArray[np.float64]: ...
def compute_boundary_recall(
    keys: _LabelKeys,
    ground_truth: _LabelKeys,
    spacing: Sequence[float] | None,
    tolerance: float,
    runner: Runner,
) -> float: ...
def compute_compactness(
    keys: _LabelKeys, spacing: Sequence[float] | None, runner: Runner
) -> float: ...
def compute_explained_variation(input: Input, keys: _LabelKeys) -> float: ...
