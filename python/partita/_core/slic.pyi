from partita._input import Input
from partita._labels import LabelArray

__all__ = ["segment_image"]

def segment_image(
    input: Input, n_segments: int, compactness: float, sigma: float, max_iter: int
) -> LabelArray: ...
