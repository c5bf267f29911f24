import numpy as np
from numpy.typing import NDArray

from partita._input import Input, Runner
from partita._labels import LabelArray
from partita.methods._restoration import RestoredImage
from partita.methods.mrf import CostVolume

__all__ = [
    "edge_regions",
    "mrf_labels",
    "mrf_labels_energy",
    "mrf_restore",
    "mrf_restore_energy",
    "mumford_shah",
    "mumford_shah_energy",
    "potts",
    "potts_1d",
    "potts_energy",
    "potts_fit",
    "total_variation",
    "total_variation_energy",
]

def potts(input: Input, gamma: float) -> LabelArray: ...
def potts_fit(input: Input, gamma: float, as_float64: bool) -> tuple[RestoredImage, LabelArray]: ...
def potts_energy(images: tuple[Input, Input], gamma: float) -> float: ...
def potts_1d(
    signal: NDArray[np.float64], weights: NDArray[np.float64], gamma: float, runner: Runner
) -> NDArray[np.float64]: ...
def mumford_shah(
    input: Input, options: tuple[float, float], tol: float, max_iter: int, as_float64: bool
) -> tuple[RestoredImage, NDArray[np.bool_]]: ...
def mumford_shah_energy(images: tuple[Input, Input], options: tuple[float, float]) -> float: ...
def edge_regions(
    input: Input, edges: NDArray[np.bool_], gap: float, min_size: int
) -> LabelArray: ...
def total_variation(
    input: Input, options: tuple[float, bool], tol: float, max_iter: int, as_float64: bool
) -> RestoredImage: ...
def total_variation_energy(images: tuple[Input, Input], options: tuple[float, bool]) -> float: ...
def mrf_restore(
    input: Input,
    levels: int | NDArray[np.float64],
    smoothness: tuple[str, float, float],
    max_cycles: int,
    as_float64: bool,
) -> RestoredImage: ...
def mrf_restore_energy(
    images: tuple[Input, Input], smoothness: tuple[str, float, float], coupled: bool
) -> float: ...
def mrf_labels(
    costs: CostVolume,
    smoothness: tuple[str, float, float],
    initial_labels: LabelArray | None,
    max_cycles: int,
) -> LabelArray: ...
def mrf_labels_energy(
    costs: CostVolume, labels: LabelArray, smoothness: tuple[str, float, float]
) -> float: ...
