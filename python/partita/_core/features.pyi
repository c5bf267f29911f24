import numpy as np
from numpy.typing import NDArray

from partita._input import Input

__all__ = ["stack_features"]

def stack_features(
    input: Input,
    extras: list[tuple[Input, float]],
    appearance: tuple[float, str, float],
    texture: tuple[float, list[float], int | None, float | None],
    position: float,
) -> tuple[NDArray[np.float32], NDArray[np.bool_] | None]: ...
