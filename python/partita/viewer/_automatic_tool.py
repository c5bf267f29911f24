"""The tool that runs the automatic methods, with a slider that cuts a hierarchy."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QComboBox, QHBoxLayout, QLabel, QSlider, QSpinBox, QWidget

from partita._formatting import format_count
from partita._hierarchy import Hierarchy
from partita._labels import LabelArray
from partita.methods.options import list_options
from partita.methods.registry import DEFAULT_METHOD, DEFAULT_SEGMENT_COUNT, METHODS
from partita.viewer._parameter_form import ParameterForm
from partita.viewer._result_layer import ResultLayer
from partita.viewer._source import ImageSource
from partita.viewer._tool import ButtonSpec, Tool
from partita.viewer._worker import Job
from partita.viewer._workspace import Workspace

_SLIDER_STEP_COUNT = 1000


class _Segmentation(NamedTuple):
    labels: LabelArray
    region_count: int
    #: The hierarchy that `labels` was cut from, and the region count of its coarsest cut.
    hierarchy: Hierarchy | None = None
    min_region_count: int = 1


class AutomaticTool(Tool):
    """Runs any method in `METHODS`."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._result_layers: dict[tuple[ImageSource, str], ResultLayer] = {}
        self._source: ImageSource | None = None
        self._displayed_hierarchy: tuple[Hierarchy, ResultLayer] | None = None

        self.method_selector = QComboBox()
        self.method_selector.addItems(sorted(METHODS))
        self.method_selector.setCurrentText(DEFAULT_METHOD)
        self._summary_label = QLabel(wordWrap=True)
        self.slider = QSlider(Qt.Orientation.Horizontal, maximum=_SLIDER_STEP_COUNT)
        self.region_count_box = QSpinBox(keyboardTracking=False, toolTip="The number of regions.")
        self._slider_row = QWidget(visible=False)
        slider_layout = QHBoxLayout(self._slider_row)
        slider_layout.setContentsMargins(0, 0, 0, 0)
        slider_layout.addWidget(self.slider, stretch=1)
        slider_layout.addWidget(self.region_count_box)

        self.controls_layout.addWidget(self.method_selector)
        self.controls_layout.addWidget(self._summary_label)
        self.add_button_row(ButtonSpec("Run", "Segment the image.", self.run_method))
        self.controls_layout.addWidget(self._slider_row)
        self.forms = {
            name: ParameterForm(workspace, list_options(method.function), method.preview_values)
            for name, method in METHODS.items()
        }
        for form in self.forms.values():
            self.forms_layout.addWidget(form.container.native)

        self.method_selector.currentTextChanged.connect(self._show_method_form)
        self.slider.valueChanged.connect(self._on_slider_moved)
        self.region_count_box.valueChanged.connect(self._on_region_count_changed)
        self._show_method_form(DEFAULT_METHOD)

    def run_method(self) -> None:
        """Segment the selected image with the selected method."""
        method = METHODS[self.method_selector.currentText()]
        form = self.forms[method.name]
        source = self.workspace.get_source()
        read_image = source.create_image_reader()
        keywords = form.parse_keywords() | self.runner_keywords
        array_readers = form.create_array_readers(source)
        threshold: Any = method.preview_values.get("threshold")
        initial_cut = (
            {"threshold": threshold} if threshold else {"n_segments": DEFAULT_SEGMENT_COUNT}
        )

        def segment_image() -> _Segmentation:
            arrays = {name: read_array() for name, read_array in array_readers.items()}
            result = method.function(read_image(), **keywords, **arrays)
            if not isinstance(result, Hierarchy):
                # Markers keep their labels, which need not be consecutive.
                region_count = np.count_nonzero(np.unique(result)) if arrays else result.max()
                return _Segmentation(result, int(region_count))
            labels = result.cut(**initial_cut, threads=self.workspace.threads)
            root_count = result.n_leaves - len(result.levels)
            return _Segmentation(labels, int(labels.max()), result, max(root_count, 1))

        self._reset_state()
        self._source = source
        self.set_status(f"Running {method.name}.")
        self.submit_job(Job(segment_image, partial(self._show_segmentation, source, method.name)))

    def on_layer_invalidated(self, layer: Layer) -> None:
        for source, method_name in list(self._result_layers):
            if not source.is_valid(self.workspace.viewer):
                del self._result_layers[source, method_name]
        if self._source is not None and layer in self._source.layers:
            self._reset_state()

    def _reset_state(self) -> None:
        self.cancel_jobs("Cancelled, because the image changed.")
        self._source = None
        self._displayed_hierarchy = None
        self._slider_row.hide()

    def _show_method_form(self, selected_name: str) -> None:
        self._summary_label.setText(METHODS[selected_name].summary.replace("`", ""))
        for name, form in self.forms.items():
            form.container.visible = name == selected_name

    def _show_segmentation(
        self, source: ImageSource, method_name: str, segmentation: _Segmentation
    ) -> None:
        key = (source, method_name)
        if key not in self._result_layers:
            self._result_layers[key] = ResultLayer(self.workspace, source, method_name, opacity=0.5)
        result_layer = self._result_layers[key]
        layer = result_layer.show_labels(segmentation.labels)
        self.workspace.viewer.layers.selection.active = layer
        if segmentation.hierarchy is not None:
            max_region_count = max(segmentation.hierarchy.n_leaves, 1)
            self.region_count_box.setRange(segmentation.min_region_count, max_region_count)
            self.region_count_box.setValue(segmentation.region_count)
            self._move_slider(self.region_count_box.value())
            self._slider_row.show()
            # Set last, so that initializing the controls submits no cut.
            self._displayed_hierarchy = (segmentation.hierarchy, result_layer)
        self._show_region_count(segmentation.region_count)

    def _convert_position_to_count(self, position: int) -> int:
        """Return the region count at a slider position, on a logarithmic scale."""
        min_count = self.region_count_box.minimum()
        max_count = self.region_count_box.maximum()
        region_count: float = min_count * (max_count / min_count) ** (position / _SLIDER_STEP_COUNT)
        return round(region_count)

    def _move_slider(self, region_count: int) -> None:
        if region_count == self._convert_position_to_count(self.slider.value()):
            return
        min_count = self.region_count_box.minimum()
        max_count = self.region_count_box.maximum()
        fraction = math.log(region_count / min_count, max_count / min_count)
        with QSignalBlocker(self.slider):
            self.slider.setValue(round(_SLIDER_STEP_COUNT * fraction))

    def _on_slider_moved(self, position: int) -> None:
        self.region_count_box.setValue(self._convert_position_to_count(position))

    def _on_region_count_changed(self, region_count: int) -> None:
        self._move_slider(region_count)
        if self._displayed_hierarchy is None:
            return
        hierarchy, result_layer = self._displayed_hierarchy

        def show_cut(labels: LabelArray) -> None:
            result_layer.show_labels(labels)
            self._show_region_count(region_count)

        cut_hierarchy = partial(hierarchy.cut, region_count, threads=self.workspace.threads)
        self.submit_job(Job(cut_hierarchy, show_cut, key="cut"))

    def _show_region_count(self, region_count: int) -> None:
        self.set_status(f"{format_count(region_count, 'region')}.")
