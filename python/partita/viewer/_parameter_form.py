"""A magicgui form for the parameters of a segmentation method."""

import html
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, LineEdit
from napari.layers import Image, Labels
from numpy.typing import NDArray
from qtpy.QtCore import QObject, Signal

from partita.methods.options import Option, parse_value
from partita.viewer._source import ImageSource
from partita.viewer._widgets import LayerSelector, create_form_container
from partita.viewer._workspace import Workspace

type Field = CheckBox | ComboBox | LineEdit


class ParameterForm(QObject):
    """Has a field for each option. Text is parsed as in the CLI, and arrays are layers."""

    #: Emitted when an edit is complete, and not for each keystroke.
    edited = Signal()

    def __init__(
        self,
        workspace: Workspace,
        options: Sequence[Option],
        initial_values: Mapping[str, object] = {},
    ) -> None:
        super().__init__()
        self.fields: dict[str, Field] = {}
        for option in options:
            initial_value = initial_values.get(option.name, option.default)
            field = self._create_field(workspace, option, initial_value)
            field.label = option.name
            # Qt wraps a tooltip only if it is rich text.
            field.tooltip = f"<p>{html.escape(option.description)}</p>"
            self.fields[option.name] = field
        self.container = create_form_container(self.fields.values())

    def parse_keywords(self) -> dict[str, Any]:
        """Return the values of the checkboxes and text fields. Empty fields are omitted."""
        keywords = {}
        for name, field in self.fields.items():
            if isinstance(field, CheckBox):
                keywords[name] = field.value
            elif not isinstance(field, LayerSelector):
                text = field.native.currentText() if isinstance(field, ComboBox) else field.value
                if text.strip():
                    keywords[name] = parse_value(text.strip())
        return keywords

    def create_array_readers(self, source: ImageSource) -> dict[str, Callable[[], NDArray[Any]]]:
        """Return a reader for each array parameter that has a selected layer."""
        return {
            name: source.create_array_reader(field.value)
            for name, field in self.fields.items()
            if isinstance(field, LayerSelector) and field.value is not None
        }

    def _create_field(self, workspace: Workspace, option: Option, value: object) -> Field:
        if option.is_array and not option.choices:
            return workspace.create_layer_selector(Image, Labels, optional=True)
        field: Field
        if isinstance(value, bool):
            field = CheckBox(value=value, text=option.name)
            field.changed.connect(self._emit_edited)
        elif option.choices:
            choices = list(dict.fromkeys([*option.choices, str(value)]))
            field = ComboBox(value=str(value), choices=choices)
            # A parameter such as `covariance` takes numbers as well as its named choices.
            field.native.setEditable(True)
            field.native.activated.connect(self._emit_edited)
        else:
            field = LineEdit(value=str(value).lower())
            field.native.editingFinished.connect(self._emit_edited)
        return field

    def _emit_edited(self) -> None:
        self.edited.emit()
