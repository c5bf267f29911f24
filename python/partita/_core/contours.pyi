import numpy as np
from numpy.typing import NDArray

from partita._input import Input
from partita._labels import LabelArray
from partita.methods.boundaries import DetectorConfig

from .hierarchy import MergeTree

__all__ = [
    "build_hierarchy",
    "build_hierarchy_from_boundaries",
    "build_tile_hierarchy",
    "detect_boundaries",
    "segment_image",
]

def detect_boundaries(
    input: Input, detector: DetectorConfig, thin: bool
) -> NDArray[np.float32]: ...
def build_hierarchy(input: Input, detector: DetectorConfig) -> MergeTree: ...
def build_hierarchy_from_boundaries(input: Input) -> MergeTree: ...
def segment_image(input: Input, n_segments: int | None, detector: DetectorConfig) -> LabelArray: ...
def build_tile_hierarchy(
    input: Input, detector: DetectorConfig, allow_small_objects: bool
) -> tuple[MergeTree, float]: ...
