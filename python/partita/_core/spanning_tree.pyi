import numpy as np
from numpy.typing import NDArray

from partita._input import Input, Runner
from partita._labels import LabelArray

from .hierarchy import MergeTree

__all__ = ["connected_components", "minimum_spanning_tree", "single_linkage"]

def minimum_spanning_tree(
    node_count: int, endpoints: NDArray[np.uint32], weights: NDArray[np.float64], runner: Runner
) -> NDArray[np.uint32]: ...
def connected_components(input: Input, threshold: float, connectivity: int) -> LabelArray: ...
def single_linkage(input: Input, connectivity: int) -> MergeTree: ...
