import numpy as np
from numpy.typing import NDArray

from partita._clustering import MixtureOptions
from partita._input import Input
from partita._labels import LabelArray

__all__ = ["blobs", "local_texture", "segment_image"]

type _OptionTuple = tuple[MixtureOptions, float, float, int | None]

def segment_image(input: Input, options: _OptionTuple) -> LabelArray: ...
def blobs(
    input: Input, options: _OptionTuple
) -> tuple[LabelArray, list[int], list[NDArray[np.float64]]]: ...
def local_texture(input: Input, min_contrast: float) -> list[NDArray[np.float32]]: ...
