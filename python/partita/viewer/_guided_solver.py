"""The part of a guided session that runs on the worker thread."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partita._image import Image

if TYPE_CHECKING:
    from partita.viewer._guided_tools import GuidedTool

type SeedArray = NDArray[np.uint8]


class _CachedCut(NamedTuple):
    seeds: SeedArray
    labels: SeedArray


class GuidedSolver:
    """Reuses one `GrabCut` or `GraphCut` for as long as its keywords are unchanged."""

    def __init__(self, tool: GuidedTool, read_image: Callable[[], Image]) -> None:
        self._tool = tool
        self._read_image = read_image
        self._editor: Any = None
        self._keywords: dict[str, Any] | None = None
        self._spatial_shape: tuple[int, ...] = ()
        self._cached_cut: _CachedCut | None = None

    def compute_cut(self, seeds: SeedArray, keywords: dict[str, Any]) -> SeedArray | None:
        """Return the labels, or None for too few seeds. Unchanged input gives the same object."""
        cached_cut = self._cached_cut
        if keywords == self._keywords and cached_cut and np.array_equal(seeds, cached_cut.seeds):
            return cached_cut.labels
        # A stroke that is painted during this copy submits another job.
        seeds = np.array(seeds)
        if not self._tool.has_sufficient_seeds(seeds, keywords):
            return None
        if keywords != self._keywords:
            self._create_editor(keywords)
        self._editor.set_marks(seeds.reshape(self._spatial_shape))
        labels = self._tool.compute_labels(self._editor).astype(seeds.dtype)
        self._cached_cut = _CachedCut(seeds, labels)
        return labels

    def _create_editor(self, keywords: dict[str, Any]) -> None:
        image = self._read_image()
        editor_class = type(self._tool).editor_class
        self._editor = editor_class(image, **keywords, **self._tool.runner_keywords)
        self._keywords = keywords
        self._spatial_shape = image.spatial_shape
        self._cached_cut = None
