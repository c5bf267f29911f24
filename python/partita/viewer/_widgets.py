"""The magicgui widgets that the panel's forms share."""

from collections.abc import Iterable
from typing import Any

from magicgui.widgets import ComboBox, Container, Widget
from napari.components import ViewerModel
from napari.layers import Layer


def create_form_container(fields: Iterable[Widget]) -> Container:
    """Return a column of labeled `fields`, without margins."""
    container = Container()
    container.margins = (0, 0, 0, 0)
    # magicgui aligns the labels of appended widgets, but not of those passed to the constructor.
    container.extend(fields)
    return container


class LayerSelector(ComboBox):
    """Selects a layer of one of `layer_types`, or None if there is none or it is `optional`."""

    null_string = "none"
    choices: tuple[Any, ...]
    value: Any

    def __init__(
        self, viewer: ViewerModel, *layer_types: type[Layer], optional: bool = False
    ) -> None:
        def list_choices(_: object) -> list[tuple[str, Layer]]:
            layers = [layer for layer in viewer.layers if isinstance(layer, layer_types)]
            return [(layer.name, layer) for layer in layers]

        super().__init__(choices=list_choices, nullable=optional)
        # A long layer name must not widen the panel.
        policy = self.native.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        self.native.setSizeAdjustPolicy(policy)

    def select_layer(self, layer: Layer | None) -> None:
        """Select `layer` if it is one of the choices."""
        if layer in self.choices:
            self.value = layer

    def refresh_layers(self) -> None:
        """List the viewer's current layers, and keep the selection even if it was renamed."""
        previous_layer = self.value
        with self.changed.blocked():
            # magicgui matches choices by name, and would append a renamed layer at the end.
            self.choices = ()
            self.reset_choices()
            self.select_layer(previous_layer)
        if self.value is not previous_layer:
            self.changed.emit(self.value)
