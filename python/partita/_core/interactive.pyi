from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from partita._input import Input, Runner
from partita._labels import LabelArray

__all__ = ["Canvas", "compute_matte"]

@final
class Canvas:
    def __new__(cls, input: Input) -> Self: ...
    def brush(self, points: NDArray[np.float64], radius: float) -> NDArray[np.intp]: ...
    def graph_cut(
        self, seeds: LabelArray, options: tuple[float, bool, bool], runner: Runner
    ) -> LabelArray: ...
    def grabcut(
        self,
        bounds: list[tuple[int, int]] | None,
        trimap: LabelArray,
        options: tuple[float, bool | None, int],
        runner: Runner,
    ) -> NDArray[np.bool_]: ...

def compute_matte(
    input: Input, mask: NDArray[np.bool_], width: float
) -> tuple[NDArray[np.float32], NDArray[np.uint32]]: ...
