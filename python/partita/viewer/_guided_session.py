"""The seed, box and result layers of a guided cut, with their undo history."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from napari.layers import Labels, Layer, Shapes
from napari.utils.events import Event
from numpy.typing import NDArray
from qtpy.QtCore import QTimer

from partita.viewer._guided_solver import GuidedSolver, SeedArray
from partita.viewer._result_layer import ResultLayer
from partita.viewer._source import ImageSource
from partita.viewer._worker import Job

if TYPE_CHECKING:
    from partita.viewer._guided_tools import GuidedTool

#: The corners of each rectangle, in the coordinates of the result layer.
type Rectangles = list[NDArray[np.float64]]


class _UndoEntry(NamedTuple):
    undo: Callable[[], object]
    redo: Callable[[], object]


class GuidedSession:
    """The seeds and the box on one image, and the cut that is updated after each edit."""

    def __init__(self, tool: GuidedTool, source: ImageSource) -> None:
        self.source = source
        self.is_open = True
        self._tool = tool
        self._workspace = tool.workspace
        self._solver = GuidedSolver(tool, source.create_image_reader())
        self._method_name = type(tool).method_function.__name__
        self._seed_layer: Labels = None
        self._box_layer: Shapes = None
        self._rectangles: Rectangles = []
        self._undo_stack: list[_UndoEntry] = []
        self._redo_stack: list[_UndoEntry] = []
        self._displayed_labels: SeedArray | None = None
        self.cut_layer = ResultLayer(
            tool.workspace, source, self._method_name, opacity=0.45, **tool.result_style
        )
        self.cut_layer.show_labels(self._create_empty_labels())

    @property
    def input_layers(self) -> list[Layer | None]:
        return [self._seed_layer, self._box_layer]

    def ensure_seed_layer(self) -> Labels:
        """Return the layer of the brush strokes, which is added if it is missing."""
        if not self._workspace.has_layer(self._seed_layer):
            seeds = self._create_empty_labels()
            self._seed_layer = self._add_input_layer(
                "labels", seeds, "strokes", opacity=0.9, **self._tool.seed_style
            )
            self._seed_layer.brush_size = max(3, max(seeds.shape) // 80)
            self._seed_layer.events.paint.connect(self._on_seeds_painted)
            # A script that calls `undo` or assigns `data` emits no paint event.
            self._seed_layer.events.set_data.connect(self._on_seeds_refreshed)
        return self._seed_layer

    def ensure_box_layer(self) -> Shapes:
        """Return the layer of the rectangles, which is added if it is missing."""
        if not self._workspace.has_layer(self._box_layer):
            shape = self.source.result_shape
            self._box_layer = self._add_input_layer(
                "shapes",
                self._rectangles,
                "box",
                ndim=len(shape),
                edge_color="gold",
                face_color="transparent",
                edge_width=1 + max(shape) // 300,
            )
            self._box_layer.events.data.connect(self._on_shapes_changed)
        return self._box_layer

    def undo_edit(self) -> None:
        if self._undo_stack:
            entry = self._undo_stack.pop()
            self._redo_stack.append(entry)
            entry.undo()
            self.update_cut()

    def redo_edit(self) -> None:
        if self._redo_stack:
            entry = self._redo_stack.pop()
            self._undo_stack.append(entry)
            entry.redo()
            self.update_cut()

    def reload_image(self) -> None:
        """Recompute the cut after the image's data or spacing changed."""
        self._solver = GuidedSolver(self._tool, self.source.create_image_reader())
        self.update_cut()

    def update_cut(self) -> None:
        """Cancel any running cut of this session, activate it, and submit a new cut."""
        if self.is_open:
            self._tool.worker.cancel_jobs(self)
            self._tool.active_session = self
            self._submit_cut()

    def _submit_cut(self) -> None:
        if self._workspace.has_layer(self._seed_layer):
            seeds = self._seed_layer.data
        else:
            seeds = self._create_empty_labels()
        keywords = self._tool.form.parse_keywords()
        if self._rectangles:
            keywords["box"] = self._compute_box()
        compute_cut = partial(self._solver.compute_cut, seeds, keywords)
        self._tool.submit_job(Job(compute_cut, self._show_cut, key=self))

    def _show_cut(self, labels: SeedArray | None) -> None:
        self._tool.set_status(self._tool.hint if labels is None else "Paint to correct the cut.")
        if labels is not self._displayed_labels:
            self._displayed_labels = labels
            # napari paints in place, which would corrupt the solver's cached array.
            data = self._create_empty_labels() if labels is None else labels.copy()
            self.cut_layer.show_labels(data)

    def _create_empty_labels(self) -> SeedArray:
        return np.zeros(self.source.result_shape, np.uint8)

    def _add_input_layer(
        self, layer_type: Literal["labels", "shapes"], data: object, title: str, **style: Any
    ) -> Layer:
        full_title = f"{self._method_name} {title}"
        layer = self._workspace.add_layer(layer_type, self.source, data, full_title, **style)
        layer.bind_key("Control-Z", lambda _: self.undo_edit())
        layer.bind_key("Control-Shift-Z", lambda _: self.redo_edit())
        return layer

    def _record_edit(self, entry: _UndoEntry) -> None:
        self._undo_stack.append(entry)
        self._redo_stack.clear()
        self.update_cut()

    def _on_seeds_painted(self, event: Event) -> None:
        self._record_edit(_UndoEntry(event.source.undo, event.source.redo))

    def _on_seeds_refreshed(self, event: Event) -> None:
        # The seeds may be unchanged, so a running cut is not cancelled.
        if self.is_open:
            self._submit_cut()

    def _on_shapes_changed(self, event: Event) -> None:
        if event.action in ("added", "changed", "removed"):
            # Deferred until napari has finished handling the mouse event.
            QTimer.singleShot(0, self._read_rectangles)

    def _read_rectangles(self) -> None:
        if not (self.is_open and self._workspace.has_layer(self._box_layer)):
            return
        newest_by_slice = {_get_slice_key(corners): corners for corners in self._box_layer.data}
        previous_rectangles = self._rectangles
        new_rectangles = [corners.copy() for corners in newest_by_slice.values()]
        if not _are_rectangles_equal(new_rectangles, previous_rectangles):
            entry = _UndoEntry(
                undo=partial(self._set_rectangles, previous_rectangles),
                redo=partial(self._set_rectangles, new_rectangles),
            )
            self._set_rectangles(new_rectangles)
            self._record_edit(entry)

    def _set_rectangles(self, rectangles: Rectangles) -> None:
        self._rectangles = rectangles
        if not _are_rectangles_equal(self._box_layer.data, rectangles):
            self._box_layer.selected_data = set()
            self._box_layer.data = [corners.copy() for corners in rectangles]

    def _compute_box(self) -> tuple[float, ...]:
        """Return the bounding box of the rectangles. A single one extends through all slices."""
        corners = self.source.convert_result_to_image(np.concatenate(self._rectangles))
        min_corner = corners.min(axis=0)
        max_corner = corners.max(axis=0)
        is_volume = len(self.source.spatial_shape) > 2
        is_depth_axis = (min_corner == max_corner) & is_volume
        # A pixel's center is at its index in napari, and at its index + 0.5 in `box`.
        starts = np.where(is_depth_axis, 0, min_corner + 0.5)
        stops = np.where(is_depth_axis, self.source.spatial_shape, max_corner + 0.5)
        return (*starts.tolist(), *stops.tolist())


def _get_slice_key(corners: NDArray[np.float64]) -> tuple[float, ...]:
    """Return a rectangle's index along each axis that it does not span, and -1 along the others."""
    is_spanned = np.ptp(corners, axis=0) > 0
    return tuple(np.where(is_spanned, -1, corners[0].round()))


def _are_rectangles_equal(first: Rectangles, second: Rectangles) -> bool:
    return len(first) == len(second) and all(map(np.array_equal, first, second, strict=True))
