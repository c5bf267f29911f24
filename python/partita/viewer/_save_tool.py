"""The tool that saves a labels layer as a mask, a cut-out or polygons."""

from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np
from magicgui.widgets import CheckBox
from napari.layers import Labels
from numpy.typing import NDArray
from qtpy.QtWidgets import QFileDialog

import partita as pt
from partita.io._output_path import OutputPath
from partita.methods._cutout import write_cutout
from partita.viewer._layer_files import attach_icc_profile, find_layer_inputs, get_layer_path
from partita.viewer._layers import get_full_resolution_data, get_layer_shape
from partita.viewer._source import ImageSource
from partita.viewer._tool import ButtonSpec, Tool
from partita.viewer._worker import Job
from partita.viewer._workspace import Workspace

type OutputKind = Literal["mask", "cutout", "polygons"]

_NAME_FILTERS: dict[OutputKind, str] = {
    "mask": "Labels (*.png *.tif *.tiff *.nii *.nii.gz *.npy)",
    "cutout": "Images with transparency (*.png *.tif *.tiff *.webp)",
    "polygons": "GeoJSON (*.geojson *.json)",
}


class SaveTool(Tool):
    """Writes any labels layer, with the spacing and georeferencing of its image."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.labels_selector = workspace.create_layer_selector(Labels)
        self.single_label_checkbox = CheckBox(text="Only its selected label")
        self.controls_layout.addWidget(self.labels_selector.native)
        self.controls_layout.addWidget(self.single_label_checkbox.native)
        save_mask = partial(self.open_save_dialog, "mask")
        save_cutout = partial(self.open_save_dialog, "cutout")
        save_polygons = partial(self.open_save_dialog, "polygons")
        self.add_button_row(
            ButtonSpec("Mask", "Save the labels as an image.", save_mask),
            ButtonSpec("Cut-out", "Save the image, transparent where unlabeled.", save_cutout),
            ButtonSpec("Polygons", "Save the contours of the regions.", save_polygons),
        )
        workspace.result_updated.connect(self.labels_selector.select_layer)
        # A write cannot be interrupted.
        self.buttons["Cancel"].hide()
        self.layout().setContentsMargins(0, 0, 0, 0)

    def open_save_dialog(self, kind: OutputKind) -> None:
        """Prompt for a path, and save the selected layer there."""
        layer, source = self._get_selection()
        default_path = _get_default_path(kind, layer, source)
        dialog = QFileDialog(self, f"Save {layer.name}", filter=_NAME_FILTERS[kind])
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(default_path.suffix)
        dialog.selectFile(str(default_path))
        if dialog.exec():
            self.save_labels(kind, Path(dialog.selectedFiles()[0]))
        dialog.deleteLater()

    def save_labels(self, kind: OutputKind, path: Path) -> None:
        """Validate `path` and the selected layer, and queue the write."""
        layer, source = self._get_selection()
        if source is None and kind == "cutout":
            raise ValueError(f"a cut-out needs an image with the shape of {layer.name}: select one")
        inputs = chain.from_iterable(map(find_layer_inputs, self.workspace.viewer.layers))
        OutputPath.create(path, self.workspace.mask_path, *inputs)
        labels = self._copy_labels(kind, layer, source)
        read_image = None if source is None else source.create_image_reader()

        def write_file() -> None:
            image = None if read_image is None else read_image()
            if kind == "mask":
                _write_mask(path, labels, image)
            elif kind == "polygons":
                pt.regions.write_geojson(path, labels, like=image)
            else:
                assert source is not None
                assert image is not None
                image = attach_icc_profile(image, source.layer)
                _write_cutout(path, labels, image, self.workspace.threads)

        self.submit_job(Job(write_file, lambda _: self.set_status(f"Saved {path}.")))

    def _get_selection(self) -> tuple[Labels, ImageSource | None]:
        """Return the selected labels layer, and its own source or else the selected one."""
        layer = self.labels_selector.value
        if layer is None:
            raise ValueError("there is no labels layer to save")
        candidates = [self.workspace.layer_sources.get(layer)]
        if self.workspace.image_selector.value is not None:
            candidates.append(self.workspace.get_source())
        for source in candidates:
            if source is not None and source.is_compatible(layer):
                return layer, source
        return layer, None

    def _copy_labels(
        self, kind: OutputKind, layer: Labels, source: ImageSource | None
    ) -> NDArray[Any]:
        """Return a copy of the labels to save, since the user may paint during the write."""
        labels: NDArray[Any]
        if source is None:
            labels = np.array(get_full_resolution_data(layer))
        else:
            read_labels = source.create_array_reader(layer)
            labels = read_labels()
        if not self.single_label_checkbox.value:
            return labels
        label = layer.selected_label
        is_selected = labels == label
        labels = is_selected if kind == "mask" else np.where(is_selected, label, 0)
        if not labels.any():
            raise ValueError(f"{layer.name} has no region with label {label}")
        return labels


def _get_default_path(kind: OutputKind, layer: Labels, source: ImageSource | None) -> Path:
    image_path = None if source is None else get_layer_path(source.layer)
    directory = Path() if image_path is None else image_path.parent
    stem = "labels" if source is None else source.layer.name
    if kind == "polygons":
        suffix = ".geojson"
    elif sum(length > 1 for length in get_layer_shape(layer)) > 2:
        suffix = ".tif"
    else:
        suffix = ".png"
    return directory / f"{stem}-{kind}{suffix}"


def _write_mask(path: Path, labels: NDArray[Any], image: pt.Image | None) -> None:
    # A PNG displays a bool array in black and white.
    is_binary = labels.min() >= 0 and labels.max() <= 1
    pt.io.write(path, labels > 0 if is_binary else labels, image)


def _write_cutout(path: Path, labels: NDArray[Any], image: pt.Image, threads: int | None) -> None:
    is_foreground = labels != 0
    if not is_foreground.any():
        raise ValueError("no pixel has a label, so the cut-out would be empty")
    if is_foreground.all():
        raise ValueError('every pixel has a label: check "Only its selected label" to cut one out')
    write_cutout(path, image, is_foreground, hard=False, threads=threads)
