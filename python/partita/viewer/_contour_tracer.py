"""The part of the live-wire tool that runs on the worker thread."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partita.methods.live_wire import LiveWire
from partita.viewer._source import ImageSource

type PixelCoordinates = NDArray[np.integer]

#: The idle search expands so few pixels in a step that a cursor move hardly waits for it.
_PIXELS_PER_SEARCH_STEP = 8192
#: Limits the memory of the idle search to about 130 MB.
_MAX_SEARCH_STEPS = 512
_MIN_ANCHOR_COUNT = 3
#: A closed contour retraces itself if its area is below this multiple of the open path's length,
#: and that path's ends are further apart than `_MAX_GAP_FRACTION` of its length.
_MIN_AREA_TO_LENGTH_RATIO = 1.2
_MAX_GAP_FRACTION = 0.25
_EMPTY_PATH = np.empty((0, 2), np.int32)


class ContourState(NamedTuple):
    """What the tool displays after a step, in image coordinates."""

    path: PixelCoordinates = _EMPTY_PATH
    anchors: PixelCoordinates = _EMPTY_PATH
    #: The enclosed pixels, if the step closed the contour.
    interior: PixelCoordinates | None = None


class ContourTracer:
    """A live-wire on `plane`, which is a 2-D slice of `fill_source`."""

    def __init__(
        self, plane: ImageSource, fill_source: ImageSource, create_wire: Callable[[], LiveWire]
    ) -> None:
        self.plane = plane
        self.fill_source = fill_source
        self._create_wire = create_wire
        self._wire: LiveWire | None = None
        self._committed_state = ContourState()
        self._remaining_search_steps = 0

    def add_anchor(
        self, point: NDArray[np.float64], closing_radii: NDArray[np.float64]
    ) -> ContourState:
        """Anchor at `point`, or close if it is within `closing_radii` of the first anchor."""
        if self._wire is None:
            self._wire = self._create_wire()
        anchors = self._wire.anchors
        can_close = len(anchors) >= _MIN_ANCHOR_COUNT
        if can_close and np.linalg.norm((point - anchors[0]) / closing_radii) <= 1:
            return self.close_contour()
        self._wire.anchor(point)
        return self._commit_state(self._wire)

    def preview_path(self, point: NDArray[np.float64]) -> ContourState:
        """Return the committed path, extended by the shortest path to `point`."""
        live_path = _EMPTY_PATH
        if self._wire is not None and len(self._committed_state.path):
            # `point` may be nodata.
            with suppress(ValueError):
                live_path = self._wire.path_to(point)
                # Path cooling may have added an anchor.
                if (live_path[0] != self._committed_state.path[-1]).any():
                    self._commit_state(self._wire)
        path = np.concatenate([self._committed_state.path, live_path])
        return self._committed_state._replace(path=path)

    def undo_anchor(self) -> ContourState:
        if self._wire is None:
            return self._committed_state
        self._wire.undo()
        return self._commit_state(self._wire)

    def close_contour(self) -> ContourState:
        """Return the interior of the closed contour, and reset the wire."""
        anchor_count = 0 if self._wire is None else len(self._wire.anchors)
        if self._wire is None or anchor_count < _MIN_ANCHOR_COUNT:
            raise ValueError(f"a contour needs at least three anchors to close, got {anchor_count}")
        interior = np.argwhere(self._wire.mask())
        path = self._wire.outline
        is_thin = len(interior) < _MIN_AREA_TO_LENGTH_RATIO * len(path)
        gap = np.abs(path[-1] - path[0]).max()
        if is_thin and gap > _MAX_GAP_FRACTION * len(path):
            raise ValueError(
                "the closing path retraces the contour: add anchors further around the object"
            )
        self._wire.reset()
        return self._commit_state(self._wire)._replace(interior=interior)

    def expand_search(self) -> bool:
        """Run one step of the shortest-path search, or return False if none remains."""
        if self._wire is None or self._remaining_search_steps <= 0:
            return False
        if self._wire.search_ahead(_PIXELS_PER_SEARCH_STEP):
            self._remaining_search_steps -= 1
        else:
            self._remaining_search_steps = 0
        return True

    def _commit_state(self, wire: LiveWire) -> ContourState:
        state = ContourState(wire.outline, wire.anchors)
        self._committed_state = state
        self._remaining_search_steps = _MAX_SEARCH_STEPS if len(state.anchors) else 0
        return state
