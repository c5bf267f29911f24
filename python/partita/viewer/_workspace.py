"""The selection of the image to segment, and the events of the viewer's layers."""

from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np
from magicgui.widgets import CheckBox, ComboBox
from napari.components import ViewerModel
from napari.layers import Image, Layer
from napari.utils.events import Event, EventEmitter
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QOpenGLWidget, QVBoxLayout, QWidget

from partita.viewer._layers import get_layer_shape
from partita.viewer._source import ImageSource
from partita.viewer._widgets import LayerSelector, create_form_container

_TRANSFORM_EVENTS = ("scale", "translate", "rotate", "shear", "affine", "units")
_CHANNEL_AXIS_LABELS = ("c", "channel", "band")
#: The values of the channel selector, apart from the index of an axis.
_SINGLE_LAYER = "single layer"
_VISIBLE_LAYERS = "visible layers"


class Workspace(QWidget):
    """Selects the image, adds result layers, and notifies the tools of changes to layers."""

    #: Emitted when a layer is added, removed or renamed.
    layer_list_changed = Signal()
    #: Emitted with a removed layer, or with an image layer whose data or transform changed.
    layer_invalidated = Signal(object)
    #: Emitted when the selection of the image, its channels or its slice changes.
    source_changed = Signal()
    #: Emitted with a labels layer that has a new result.
    result_updated = Signal(object)

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.viewer = viewer
        #: The maximum number of threads of each call.
        self.threads: int | None = None
        #: The file of `partita view --mask`, which is an input but not a layer.
        self.mask_path: str | None = None
        #: The source of each layer that `add_layer` created.
        self.layer_sources: WeakKeyDictionary[Layer, ImageSource] = WeakKeyDictionary()
        self._selected_shape: tuple[int, ...] = ()

        self.image_selector = self.create_layer_selector(Image)
        self.image_selector.label = "Image"
        self.image_selector.select_layer(viewer.layers.selection.active)
        self.channel_selector = ComboBox(label="Bands", choices=self._list_channel_choices)
        self.slice_checkbox = CheckBox(text="Only the slice in view")
        self._form = create_form_container(
            [self.image_selector, self.channel_selector, self.slice_checkbox]
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._form.native)

        self.image_selector.changed.connect(self._reset_channel_selector)
        self.channel_selector.changed.connect(lambda: self.source_changed.emit())
        self.slice_checkbox.changed.connect(lambda: self.source_changed.emit())
        self._connect_layer_events()
        self._reset_channel_selector()

    def create_layer_selector(
        self, *layer_types: type[Layer], optional: bool = False
    ) -> LayerSelector:
        """Return a selector that tracks the viewer's layers of `layer_types`."""
        selector = LayerSelector(self.viewer, *layer_types, optional=optional)
        self.layer_list_changed.connect(selector.refresh_layers)
        return selector

    def get_source(self, *, single_plane: bool = False) -> ImageSource:
        """Return the selection. Axes beyond three, or two with `single_plane`, are fixed."""
        layer = self.image_selector.value
        if layer is None:
            raise ValueError("open an image first")
        shape = get_layer_shape(layer)
        channel_choice = self.channel_selector.value
        channel_axis = channel_choice if isinstance(channel_choice, int) else None
        layers = [layer]
        if channel_choice == _VISIBLE_LAYERS:
            layers += [
                other
                for other in self.image_selector.choices
                if other is not layer and other.visible and get_layer_shape(other) == shape
            ]

        dims = self.viewer.dims
        # napari aligns a layer with the last axes of the viewer.
        axis_offset = dims.ndim - layer.ndim
        display_order = [axis - axis_offset for axis in dims.order if axis >= axis_offset]
        fixed_axes = [axis for axis in display_order if axis != channel_axis][:-2]
        depth_axes = [axis for axis in fixed_axes if shape[axis] > 1]
        if depth_axes and not (single_plane or self.slice_checkbox.value):
            fixed_axes.remove(depth_axes[-1])
        position = np.clip(np.rint(layer.world_to_data(dims.point)), 0, np.subtract(shape, 1))
        fixed_indices = tuple((axis, int(position[axis])) for axis in sorted(fixed_axes))
        return ImageSource(tuple(layers), shape, channel_axis, fixed_indices)

    def add_layer(
        self,
        layer_type: Literal["labels", "points", "shapes"],
        source: ImageSource,
        data: object,
        title: str,
        **style: Any,
    ) -> Layer:
        """Add a layer that is aligned with `source`, without changing the active layer."""
        name = f"{source.layer.name} {title}"
        for axis, index in source.fixed_indices:
            if source.layer_shape[axis] > 1:
                name += f" @{index}"
        selection = self.viewer.layers.selection
        active_layer = selection.active
        add_typed_layer = getattr(self.viewer, f"add_{layer_type}")
        layer = add_typed_layer(data, name=name, **source.compute_result_transform(), **style)
        self.layer_sources[layer] = source
        if active_layer is not None:
            selection.active = active_layer
        return layer

    def has_layer(self, layer: Layer | None) -> bool:
        return layer is not None and layer in self.viewer.layers

    def remove_layers(self, *layers: Layer | None) -> None:
        for layer in layers:
            if self.has_layer(layer):
                self.viewer.layers.remove(layer)

    def activate_layer(self, layer: Layer, mode: str) -> None:
        """Make `layer` receive the mouse events, in the interaction `mode`."""
        self.viewer.layers.selection.active = layer
        layer.visible = True
        layer.mode = mode

    def _list_channel_choices(self, _: object) -> list[tuple[str, str | int]]:
        layer = self.image_selector.value
        is_rgb = layer is not None and layer.rgb
        choices: list[tuple[str, str | int]] = [
            ("RGB" if is_rgb else "One band", _SINGLE_LAYER),
            ("All visible images of its shape", _VISIBLE_LAYERS),
        ]
        if len(self._selected_shape) > 2:
            for axis, length in enumerate(self._selected_shape):
                choices.append((f"The {length} along axis {axis}", axis))
        return choices

    def _reset_channel_selector(self) -> None:
        layer = self.image_selector.value
        self._selected_shape = () if layer is None else get_layer_shape(layer)
        has_extra_axes = len(self._selected_shape) > 2
        with self.channel_selector.changed.blocked():
            # Clearing the choices also clears the selection.
            self.channel_selector.choices = ()
            self.channel_selector.reset_choices()
            if has_extra_axes:
                for axis, axis_label in enumerate(layer.axis_labels):
                    if axis_label.lower() in _CHANNEL_AXIS_LABELS:
                        self.channel_selector.value = axis
        self.slice_checkbox.enabled = has_extra_axes
        self.source_changed.emit()

    def _connect_layer_events(self) -> None:
        events = self.viewer.layers.events
        connections = [
            (events.inserted, self._on_layer_inserted),
            (events.removing, self._on_layer_removing),
            (events.removed, self._on_layer_removed),
            (events.renamed, self._on_layer_renamed),
        ]

        def disconnect_events() -> None:
            for emitter, callback in connections:
                emitter.disconnect(callback)

        for emitter, callback in connections:
            emitter.connect(callback)
        self.destroyed.connect(disconnect_events)
        for layer in self.viewer.layers:
            self._connect_image_events(layer)

    def _connect_image_events(self, layer: Layer) -> None:
        for emitter in _list_image_emitters(layer):
            emitter.connect(self._on_image_changed)

    def _on_layer_inserted(self, event: Event) -> None:
        self._connect_image_events(event.value)
        self.layer_list_changed.emit()

    def _on_layer_removing(self, event: Event) -> None:
        # napari frees a layer's buffers in whichever OpenGL context is current. Under Qt 6 that
        # may be the window's and not the canvas's, and Mesa then crashes on the next frame.
        window = self
        while window.parentWidget() is not None:
            window = window.parentWidget()
        for canvas in window.findChildren(QOpenGLWidget):
            canvas.makeCurrent()

    def _on_layer_removed(self, event: Event) -> None:
        for emitter in _list_image_emitters(event.value):
            emitter.disconnect(self._on_image_changed)
        self.layer_list_changed.emit()
        self.layer_invalidated.emit(event.value)

    def _on_layer_renamed(self, event: Event) -> None:
        self.layer_list_changed.emit()

    def _on_image_changed(self, event: Event) -> None:
        image_layer = event.source
        if event.type in _TRANSFORM_EVENTS:
            self._propagate_transform(image_layer, event.type)
        is_selected = image_layer is self.image_selector.value
        if is_selected and get_layer_shape(image_layer) != self._selected_shape:
            self._reset_channel_selector()
        self.layer_invalidated.emit(image_layer)

    def _propagate_transform(self, image_layer: Image, attribute: str) -> None:
        """Realign the result layers of `image_layer` after its `attribute` changed."""
        for layer, source in list(self.layer_sources.items()):
            if source.layer is image_layer and source.is_valid(self.viewer):
                transform = source.compute_result_transform()
                setattr(layer, attribute, transform[attribute])
                layer.translate = transform["translate"]


def _list_image_emitters(layer: Layer) -> list[EventEmitter]:
    """Return the emitters of the data and transform events of `layer`, if it is an image."""
    if not isinstance(layer, Image):
        return []
    return [layer.events[name] for name in ("data", *_TRANSFORM_EVENTS)]
