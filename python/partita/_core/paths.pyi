import numpy as np
from numpy.typing import NDArray

from partita._input import Runner

__all__ = ["shortest_paths"]

def shortest_paths(
    row_starts: NDArray[np.uint32],
    heads: NDArray[np.uint32],
    costs: NDArray[np.float64],
    sources: NDArray[np.uint32],
    limit: float,
    runner: Runner,
) -> tuple[NDArray[np.float64], NDArray[np.int32]]: ...
