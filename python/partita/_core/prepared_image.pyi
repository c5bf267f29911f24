from typing import Literal

import numpy as np
from numpy.typing import NDArray

from partita._input import Input

__all__ = ["compute_data_range", "compute_planes", "compute_valid_mask"]

def compute_valid_mask(input: Input) -> NDArray[np.bool_] | None: ...
def compute_data_range(input: Input) -> tuple[float, float] | None: ...
def compute_planes(
    input: Input, space: Literal["bands", "lab", "luv"], sigma: float
) -> NDArray[np.float32]: ...
