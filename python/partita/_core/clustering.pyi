from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita._clustering import MixtureOptions, PixelOptions, SolverOptions
from partita._input import Input, Runner
from partita._labels import LabelArray

__all__ = [
    "compute_responsibilities",
    "evaluate_mixture",
    "find_nearest_centers",
    "gaussian_mixture",
    "kmeans",
    "segment_by_kmeans",
    "segment_by_mixture",
]

type _PointArray = NDArray[np.floating[Any]]
type _Float64Array = NDArray[np.float64]

def kmeans(
    points: _PointArray, cluster_count: int, solver: SolverOptions, runner: Runner
) -> tuple[LabelArray, _Float64Array, float, int, bool]: ...
def find_nearest_centers(
    points: _PointArray, centers: _Float64Array, runner: Runner
) -> LabelArray: ...
def gaussian_mixture(
    points: _PointArray, mixture: MixtureOptions, runner: Runner
) -> tuple[LabelArray, _Float64Array, _Float64Array, _Float64Array, float, float, int, bool]: ...
def evaluate_mixture(
    points: _PointArray,
    mixture: tuple[_Float64Array, _Float64Array, _Float64Array],
    output_kind: str,
    runner: Runner,
) -> NDArray[Any]: ...
def segment_by_kmeans(
    input: Input, cluster_count: int, solver: SolverOptions, pixels: PixelOptions
) -> LabelArray: ...
def segment_by_mixture(
    input: Input, mixture: MixtureOptions, pixels: PixelOptions
) -> LabelArray: ...
def compute_responsibilities(
    input: Input, mixture: MixtureOptions, pixels: PixelOptions
) -> NDArray[np.float32]: ...
