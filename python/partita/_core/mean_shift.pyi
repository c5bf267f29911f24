import numpy as np
from numpy.typing import NDArray

from partita._input import Input, Runner
from partita._labels import LabelArray
from partita.cluster._mean_shift import Search

__all__ = [
    "compute_trajectories",
    "edison",
    "evaluate_density",
    "filter_image",
    "find_modes",
    "segment_image",
]

def segment_image(
    input: Input, search: Search, spatial_bandwidth: float, min_size: int
) -> LabelArray: ...
def filter_image(input: Input, search: Search, spatial_bandwidth: float) -> NDArray[np.float64]: ...
def edison(
    input: Input,
    search: Search,
    spatial_bandwidth: float,
    min_size: int,
    edge_options: tuple[int, float, float],
    edges: NDArray[np.float32] | None,
) -> LabelArray: ...
def find_modes(
    points: NDArray[np.float64], search: Search, runner: Runner
) -> tuple[LabelArray, NDArray[np.float64], NDArray[np.float64]]: ...
def evaluate_density(
    points: NDArray[np.float64], search: Search, query_points: NDArray[np.float64], runner: Runner
) -> NDArray[np.float64]: ...
def compute_trajectories(
    points: NDArray[np.float64], search: Search, start_points: NDArray[np.float64], runner: Runner
) -> list[NDArray[np.float64]]: ...
