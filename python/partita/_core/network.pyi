import numpy as np
from numpy.typing import NDArray

from partita._input import Input

__all__ = ["predict_boundaries"]

def predict_boundaries(input: Input, weights: bytes) -> NDArray[np.float32]: ...
