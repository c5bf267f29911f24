from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from partita._input import Input, Runner
from partita._labels import LabelArray

from .hierarchy import MergeTree

__all__ = [
    "Pyramid",
    "build_pyramid",
    "build_pyramid_with_model",
    "check_model",
    "classify_regions",
    "fit_model",
]

type _Float32Array = NDArray[np.float32]
type _CsrArrays = tuple[_Float32Array, NDArray[np.int32], NDArray[np.int32]]
type _OptionTuple = tuple[float, float, float, float, float, float, int]

def build_pyramid(input: Input, options: _OptionTuple) -> tuple[MergeTree, Pyramid]: ...
def fit_model(
    examples: list[tuple[Input, NDArray[np.uint32]]],
    n_components: int,
    seed: int,
    options: _OptionTuple,
    runner: Runner,
) -> dict[str, Any]: ...
def check_model(model: dict[str, Any], options: _OptionTuple) -> None: ...
def build_pyramid_with_model(
    input: Input, model: dict[str, Any], options: _OptionTuple, bayesian: bool
) -> tuple[MergeTree, Pyramid]: ...
def classify_regions(
    pyramid: Pyramid, model: dict[str, Any], options: _OptionTuple, runner: Runner
) -> tuple[LabelArray, NDArray[np.int32], _Float32Array]: ...

@final
class Pyramid:
    def node_counts(self) -> list[int]: ...
    def seeds(self, level: int) -> NDArray[np.int32]: ...
    def interpolation(self, level: int) -> _CsrArrays: ...
    def graph(self, level: int, runner: Runner) -> _CsrArrays: ...
    def statistics(self, level: int, runner: Runner) -> list[tuple[str, _Float32Array]]: ...
    def memberships(
        self, level: int, snap: float, sweeps: int, runner: Runner
    ) -> tuple[NDArray[np.int32], _Float32Array]: ...
    def nodes(self, level: int, snap: float, sweeps: int, runner: Runner) -> LabelArray: ...
    def labels(self, level: int, snap: float, sweeps: int, runner: Runner) -> LabelArray: ...
    def salient_segments(
        self, segment_count: int, runner: Runner
    ) -> list[tuple[int, int, float, float]]: ...
