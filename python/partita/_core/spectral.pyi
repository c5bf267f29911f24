import numpy as np
from numpy.typing import NDArray

from partita._affinity import AffinityOptions
from partita._input import Input, Runner
from partita._labels import LabelArray

__all__ = [
    "apply_unsharp_mask",
    "build_affinity",
    "build_laplacian",
    "compute_cut_value",
    "compute_eigenvectors",
    "cut_graph",
    "cut_image",
]

type _Float64Array = NDArray[np.float64]
type _CsrInput = tuple[NDArray[np.uint32], NDArray[np.uint32], _Float64Array]
type _CsrArrays = tuple[_Float64Array, NDArray[np.int32], NDArray[np.int32]]

def build_affinity(input: Input, options: AffinityOptions) -> _CsrArrays: ...
def apply_unsharp_mask(
    strength: NDArray[np.float32], shape: list[int], sigma: float, runner: Runner
) -> NDArray[np.float32]: ...
def build_laplacian(affinity: _CsrInput, kind: str, runner: Runner) -> _CsrArrays: ...
def compute_eigenvectors(
    affinity: _CsrInput,
    vector_count: int,
    solver_options: tuple[float, int, int],
    decimation_shape: list[int] | None,
    runner: Runner,
) -> tuple[_Float64Array, _Float64Array]: ...
def cut_graph(
    affinity: _CsrInput, n_segments: int, is_recursive: bool, seed: int, runner: Runner
) -> LabelArray: ...
def compute_cut_value(
    affinity: _CsrInput, classes: NDArray[np.uint32], runner: Runner
) -> float: ...
def cut_image(
    input: Input,
    affinity_options: AffinityOptions,
    superpixels: NDArray[np.uint32] | None,
    cut_options: tuple[int, bool, int, int],
) -> LabelArray: ...
