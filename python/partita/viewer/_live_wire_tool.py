"""The tool that traces contours with the live-wire."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels, Layer, Points
from numpy.typing import ArrayLike
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QCheckBox, QHBoxLayout, QSpinBox

from partita.methods.live_wire import LiveWire
from partita.methods.options import list_options
from partita.viewer._contour_tracer import ContourState, ContourTracer, PixelCoordinates
from partita.viewer._parameter_form import ParameterForm
from partita.viewer._source import ImageSource
from partita.viewer._tool import ButtonSpec, Tool
from partita.viewer._worker import Job
from partita.viewer._workspace import Workspace

#: A click within this distance of the first anchor closes the contour.
_CLOSING_RADIUS_SCREEN_PIXELS = 8
#: A press that moves further is a drag, which pans the view.
_DRAG_THRESHOLD_SCREEN_PIXELS = 4
_LEFT_BUTTON = 1
_RIGHT_BUTTON = 2
_HINT = "Click to anchor. Click the first anchor, right-click or press Enter to close."


class LiveWireTool(Tool):
    """Displays the shortest path to the cursor, and fills closed contours into a labels layer."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        #: These two layers are None while the tool is inactive.
        self.path_layer: Points = None
        self.anchor_layer: Points = None
        self._source: ImageSource | None = None
        self._tracer: ContourTracer | None = None
        self._fill_layers: dict[ImageSource, Labels] = {}
        self._last_fill_layer: Labels = None

        self.add_button_row(
            ButtonSpec("Trace", "Trace a contour with the mouse.", self.start_tracing),
            ButtonSpec("Close", "Close the contour, and fill it (Enter).", self.close_contour),
            ButtonSpec(
                "Undo", "Undo the last anchor, or else the last fill (Ctrl+Z).", self.undo_edit
            ),
            ButtonSpec(
                "Finish", "Discard any open contour, and stop tracing.", self.finish_tracing
            ),
        )
        self.label_box = QSpinBox(minimum=1, maximum=2**16 - 1, prefix="Label ")
        self.increment_checkbox = QCheckBox(
            "Auto-increment", checked=True, toolTip="Give each contour a new label."
        )
        label_layout = QHBoxLayout()
        label_layout.addWidget(self.label_box, stretch=1)
        label_layout.addWidget(self.increment_checkbox)
        self.controls_layout.addLayout(label_layout)
        self.form = ParameterForm(workspace, list_options(LiveWire.__init__))
        self.forms_layout.addWidget(self.form.container.native)
        workspace.source_changed.connect(self._finish_tracing_deferred)

    def start_tracing(self) -> None:
        source = self.workspace.get_source().to_unsliced()
        if source != self._source:
            self.finish_tracing()
            self._source = source
            self.path_layer = self._add_points_layer(
                source, "wire", "yellow", size=1.5, canvas_size_limits=(1.5, 10_000)
            )
            self.anchor_layer = self._add_points_layer(
                source, "anchors", "red", size=1, canvas_size_limits=(5, 5)
            )
            self._bind_input_events(self.path_layer)
        self.workspace.activate_layer(self.path_layer, "pan_zoom")
        self.set_status(_HINT)

    def place_anchor(self, world_position: ArrayLike) -> None:
        """Add an anchor at `world_position`, or close the contour if the first anchor is there."""
        plane = self.workspace.get_source(single_plane=True)
        if self._tracer is None:
            self._tracer = self._create_tracer(plane)
        elif plane != self._tracer.plane:
            raise ValueError("the contour is on another slice: return to it, or press Escape")
        world_pixel_sizes = np.abs(plane.layer.extent.step[plane.spatial_axes])
        screen_pixel_sizes = world_pixel_sizes * self.workspace.viewer.scene.camera.zoom
        closing_radii = _CLOSING_RADIUS_SCREEN_PIXELS / screen_pixel_sizes
        point = plane.convert_world_to_image(world_position)
        self._submit_step(ContourTracer.add_anchor, point, closing_radii)

    def move_cursor(self, world_position: ArrayLike) -> None:
        if self._tracer is not None:
            point = self._tracer.plane.convert_world_to_image(world_position)
            self._submit_step(ContourTracer.preview_path, point, key="move")

    def close_contour(self) -> None:
        self._submit_step(ContourTracer.close_contour)

    def undo_edit(self) -> None:
        """Undo the last anchor of the open contour, or else the last fill."""
        if self._tracer is not None:
            self._submit_step(ContourTracer.undo_anchor)
        elif self.workspace.has_layer(self._last_fill_layer):
            self._last_fill_layer.undo()
            self.set_status(_HINT)

    def discard_contour(self) -> None:
        self.cancel_jobs()
        self._tracer = None
        for layer in (self.path_layer, self.anchor_layer):
            if self.workspace.has_layer(layer):
                layer.data = layer.data[:0]

    def finish_tracing(self) -> None:
        self.workspace.remove_layers(*self._detach_layers())

    def on_layer_invalidated(self, layer: Layer) -> None:
        viewer = self.workspace.viewer
        for source in list(self._fill_layers):
            if not source.is_valid(viewer):
                del self._fill_layers[source]
        if self._source is None:
            return
        is_tool_layer = layer is self.path_layer or layer is self.anchor_layer
        if is_tool_layer or not self._source.is_valid(viewer):
            self._finish_tracing_deferred()
        elif layer in self._source.layers:
            self.discard_contour()

    def _finish_tracing_deferred(self) -> None:
        # napari may be in the middle of removing several layers.
        layers = self._detach_layers()
        QTimer.singleShot(0, partial(self.workspace.remove_layers, *layers))

    def _detach_layers(self) -> tuple[Points | None, Points | None]:
        """Deactivate the tool, and return the layers that it was using."""
        self.cancel_jobs()
        self.set_status("")
        layers = (self.path_layer, self.anchor_layer)
        self.path_layer = None
        self.anchor_layer = None
        self._source = None
        self._tracer = None
        return layers

    def _create_tracer(self, plane: ImageSource) -> ContourTracer:
        keywords = self.form.parse_keywords() | self.runner_keywords
        read_image = plane.create_image_reader()
        fill_source = self.workspace.get_source()
        return ContourTracer(plane, fill_source, lambda: LiveWire(read_image(), **keywords))

    def _add_points_layer(
        self, source: ImageSource, title: str, color: str, **style: Any
    ) -> Points:
        return self.workspace.add_layer(
            "points",
            source,
            None,
            title,
            ndim=len(source.result_shape),
            face_color=color,
            # napari draws a border around points that it enlarges, whatever `border_width` is.
            border_color=color,
            border_width=0,
            **style,
        )

    def _bind_input_events(self, layer: Points) -> None:
        layer.mouse_drag_callbacks.append(self._on_mouse_pressed)
        layer.mouse_move_callbacks.append(self._on_mouse_moved)
        key_actions = {
            "Enter": self.close_contour,
            "Escape": self.discard_contour,
            "Control-Z": self.undo_edit,
            "Backspace": self.undo_edit,
        }
        for key, action in key_actions.items():
            layer.bind_key(key, lambda _, action=action: self.run_action(action))

    def _on_mouse_pressed(self, layer: Points, event: Any) -> Iterator[None]:
        button = event.button
        world_position = event.position
        press_position = np.array(event.pos)
        max_displacement = 0
        yield
        while event.type == "mouse_move":
            max_displacement = max(max_displacement, abs(event.pos - press_position).max())
            yield
        is_click = max_displacement <= _DRAG_THRESHOLD_SCREEN_PIXELS
        if not (is_click and layer is self.path_layer and button in (_LEFT_BUTTON, _RIGHT_BUTTON)):
            return
        if self.workspace.viewer.dims.ndisplay == 3:
            self.set_status("The live-wire requires the 2-D view.")
        elif button == _LEFT_BUTTON:
            self.run_action(partial(self.place_anchor, world_position))
        else:
            self.run_action(self.close_contour)

    def _on_mouse_moved(self, layer: Points, event: Any) -> None:
        if not event.is_dragging:
            self.move_cursor(event.position)

    def _submit_step(
        self, method: Callable[..., ContourState], *arguments: object, key: object = None
    ) -> None:
        """Queue a call of `method` on the tracer of the open contour, if there is one."""
        tracer = self._tracer
        if tracer is not None:
            compute_state = partial(method, tracer, *arguments)
            show_state = partial(self._show_state, tracer)
            self.submit_job(Job(compute_state, show_state, key, on_idle=tracer.expand_search))

    def _show_state(self, tracer: ContourTracer, state: ContourState) -> None:
        if tracer is not self._tracer or self._source is None:
            return
        self.path_layer.data = tracer.plane.convert_image_to_result(state.path, self._source)
        anchors = tracer.plane.convert_image_to_result(state.anchors, self._source)
        if not np.array_equal(anchors, self.anchor_layer.data):
            self.anchor_layer.data = anchors
            self.set_status(_HINT)
        if state.interior is not None:
            interior = tracer.plane.convert_image_to_result(state.interior, tracer.fill_source)
            self._fill_pixels(tracer.fill_source, interior)
        if not len(anchors) and not self.worker.is_busy:
            self._tracer = None

    def _fill_pixels(self, source: ImageSource, pixels: PixelCoordinates) -> None:
        if not self.workspace.has_layer(self._fill_layers.get(source)):
            self._fill_layers[source] = self._add_fill_layer(source)
        layer = self._fill_layers[source]
        label = self.label_box.value()
        self._last_fill_layer = layer
        layer.data_setitem(tuple(pixels.T), label)
        layer.selected_label = label
        self.workspace.result_updated.emit(layer)
        if self.increment_checkbox.isChecked():
            self.label_box.setValue(label + 1)
        self.set_status(f"Filled {len(pixels):,} pixels with label {label}.")

    def _add_fill_layer(self, source: ImageSource) -> Labels:
        """Add an empty labels layer below the path layer."""
        labels = np.zeros(source.result_shape, np.uint16)
        layer = self.workspace.add_layer("labels", source, labels, "traced", opacity=0.5)
        layers = self.workspace.viewer.layers
        layers.move(layers.index(layer), layers.index(self.path_layer))
        layers.selection.active = self.path_layer
        return layer
