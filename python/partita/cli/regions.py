"""`partita regions`."""

import dataclasses
from pathlib import Path
from typing import Any

import click
import numpy as np

import partita as pt
from partita import _core
from partita._input import prepare_image
from partita.cli._exports import Exports, ExportSettings, attach_geometry, export_options
from partita.cli._image_reader import ImageReader
from partita.cli._options import image_options, overwrite_option, quiet_option, threads_option
from partita.cli._output_registry import OutputRegistry
from partita.cli._output_template import create_shared_directories
from partita.cli._terminal import print_line, report_errors
from partita.io._read import detect_format

_EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("labels_path", metavar="LABELS", type=_EXISTING_FILE)
@click.option(
    "--image", "image_path", type=_EXISTING_FILE, help="The image whose values are measured."
)
@click.option("--classes", is_flag=True, help="Treat 0 as a class and -1 as nodata.")
@export_options
@image_options
@overwrite_option
@threads_option
@quiet_option
def regions(
    labels_path: Path,
    image_path: Path | None,
    classes: bool,
    overwrite: bool,
    quiet: bool,
    **options: Any,
) -> None:
    """Export the statistics and polygons of the regions in a label file.

    Each PATH is a file, a directory, or a pattern such as out/{name}.csv. With none given, the
    table goes to NAME-regions.csv in the current directory. Label 0 is no region, except with
    --classes or in a TIFF that declares -1 as nodata.
    """
    reader = ImageReader.pop_from(options)
    if not (options["csv"] or options["geojson"] or options["coco"]):
        options["csv"] = "."
    registry = OutputRegistry([labels_path, image_path, reader.mask], overwrite=overwrite)
    exports = Exports(ExportSettings.pop_from(options), registry, [labels_path])
    with report_errors():
        labels = _read_label_image(labels_path, as_classes=classes)
        image = None
        if image_path is None:
            labels = reader.apply_options(labels)
        else:
            image = reader.read(image_path)
            labels = _merge_metadata(labels, image, prefer_image_spacing=reader.spacing is not None)
            image = dataclasses.replace(image, spacing=labels.spacing)
        create_shared_directories(list(exports.templates.values()))
        exports.check(labels_path, labels.shape)
        outputs = exports.write(labels_path, labels, image, image_path or labels_path)
    if not quiet:
        print_line(f"{labels_path} -> {', '.join(map(str, outputs))}")


def _read_label_image(path: Path, *, as_classes: bool) -> pt.Image:
    """Return the labels with the mask, spacing and georeferencing of their file."""
    labels = pt.io.read_labels(path)
    if as_classes:
        labels = pt.ClassMap(labels)
    if detect_format(path) in ("TIFF", "NIfTI"):
        return attach_geometry(labels, pt.io.read(path))
    return pt.Image(labels, "ZYX"[-labels.ndim :])


def _merge_metadata(labels: pt.Image, image: pt.Image, *, prefer_image_spacing: bool) -> pt.Image:
    """Return `labels` with both masks, and with the geometry of `image` unless it has none."""
    if labels.shape != image.spatial_shape:
        raise ValueError(
            f"LABELS must have the spatial shape of --image, {image.spatial_shape}, "
            f"got {labels.shape}"
        )
    image_mask = _core.prepared_image.compute_valid_mask(prepare_image(image))
    masks = [mask for mask in (labels.mask, image_mask) if mask is not None]
    if _has_world_coordinates(image) or not _has_world_coordinates(labels):
        spacing = image.spacing or labels.spacing
        labels = dataclasses.replace(attach_geometry(labels.array, image), spacing=spacing)
    elif prefer_image_spacing:
        labels = dataclasses.replace(labels, spacing=image.spacing)
    return dataclasses.replace(labels, mask=np.logical_and.reduce(masks) if masks else None)


def _has_world_coordinates(image: pt.Image) -> bool:
    return image.transform is not None or image.is_georeferenced
