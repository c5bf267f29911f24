from partita._input import Input
from partita._labels import LabelArray

__all__ = ["segment_image"]

def segment_image(
    input: Input, markers: LabelArray | None, gradient: bool | None, sigma: float, connectivity: int
) -> LabelArray: ...
