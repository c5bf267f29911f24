import numpy as np
from numpy.typing import NDArray

from partita._input import Input, Runner
from partita._labels import LabelArray

from .hierarchy import MergeTree

__all__ = ["build_hierarchy", "segment_graph", "segment_image"]

def segment_image(
    input: Input, scale: float, sigma: float, min_size: int, connectivity: int
) -> LabelArray: ...
def build_hierarchy(
    input: Input, scale: float, sigma: float, min_size: int, connectivity: int, growth: float
) -> MergeTree: ...
def segment_graph(
    node_count: int,
    endpoints: NDArray[np.uint32],
    weights: NDArray[np.float64],
    scale: float,
    min_size: int,
    runner: Runner,
) -> LabelArray: ...
