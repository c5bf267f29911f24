from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from partita._input import Input

__all__ = ["draw_boundaries", "fill_mean_colors", "render_image"]

def render_image(input: Input) -> NDArray[np.uint8]: ...
def draw_boundaries(
    input: Input, keys: NDArray[np.uint32], color: Sequence[int], width: int
) -> NDArray[np.uint8]: ...
def fill_mean_colors(input: Input, keys: NDArray[np.uint32]) -> NDArray[np.uint8]: ...
