from partita._input import Input
from partita._labels import LabelArray

__all__ = ["segment_image"]

def segment_image(
    input: Input, n_eigenvectors: int, threshold: float, min_size: int, working_pixels: int
) -> LabelArray: ...
