"""The options that export regions, shared by `partita segment` and `partita regions`."""

import dataclasses
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click
import numpy as np
from numpy.typing import NDArray

import partita as pt
from partita._extras import import_optional
from partita.cli._image_reader import use_option_names
from partita.cli._options import group_options
from partita.cli._output_registry import OutputRegistry
from partita.cli._output_template import OutputTemplate
from partita.io._output_path import OutputPath

if TYPE_CHECKING:
    from partita.regions._coco import CocoDataset, CocoForm

#: For each format, the kind and the suffix of its file in a directory.
_DEFAULT_NAMES = {
    "csv": ("regions", ".csv"),
    "geojson": ("regions", ".geojson"),
    "coco": ("coco", ".json"),
}
#: A text file with one of these suffixes would be mistaken for another format.
_UNSUPPORTED_SUFFIXES = (
    ".shp",
    ".gpkg",
    ".kml",
    ".kmz",
    ".fgb",
    ".xls",
    ".xlsx",
    ".ods",
    ".parquet",
)


#: The options that `ExportSettings.pop_from` uses.
export_options = group_options(
    click.option("--csv", metavar="PATH", help="Where to write a table of the regions."),
    click.option("--geojson", metavar="PATH", help="Where to write their polygons."),
    click.option("--coco", metavar="PATH", help="Where to write them as COCO annotations."),
    click.option(
        "--band-names", metavar="A,B,...", help="The names of the bands in the table's columns."
    ),
    click.option(
        "--simplify",
        type=click.FloatRange(0, math.inf, max_open=True),
        default=0,
        metavar="PIXELS",
        help="The maximum distance of GeoJSON polygons from the pixel edges.",
    ),
    click.option("--keep-crs", is_flag=True, help="Keep GeoJSON in the raster's own CRS."),
    click.option(
        "--coco-form",
        type=click.Choice(["rle", "polygons"]),
        default="rle",
        show_default=True,
        help="How COCO masks are stored.",
    ),
)


@dataclasses.dataclass(frozen=True)
class ExportSettings:
    """The values of `export_options`."""

    #: By format: "csv", "geojson" and "coco".
    templates: dict[str, OutputTemplate]
    band_names: list[str] | None
    simplify: float
    keep_crs: bool
    coco_form: CocoForm
    threads: int | None

    @classmethod
    def pop_from(cls, options: dict[str, Any]) -> Self:
        """Create the settings from a command's `options`, and remove all but `threads`."""
        templates = {}
        for name, (kind, _) in _DEFAULT_NAMES.items():
            if text := options.pop(name):
                templates[name] = OutputTemplate.parse(text, kind)
        band_names = options.pop("band_names")
        return cls(
            templates=templates,
            band_names=None if band_names is None else band_names.split(","),
            simplify=options.pop("simplify"),
            keep_crs=options.pop("keep_crs"),
            coco_form=options.pop("coco_form"),
            threads=options["threads"],
        )


class Exports:
    """Writes the regions of each input to its own files, or those of a batch to one file."""

    def __init__(
        self, settings: ExportSettings, registry: OutputRegistry, sources: Sequence[Path]
    ) -> None:
        self.templates = settings.templates
        self._settings = settings
        self._registry = registry
        self._tables: list[dict[str, Any]] = []
        self._dataset: CocoDataset | None = None
        #: The files that contain the entire batch, by format.
        self._batch_outputs: dict[str, OutputPath] = {}
        #: The directory to which the image names in a batch's COCO file are relative.
        self._image_root = ""
        if len(sources) > 1:
            self._reserve_batch_outputs(sources)

    def check(self, source: Path, shape: tuple[int, ...]) -> None:
        """Raise, before segmentation, the error that `write` would raise."""
        for name, template in self.templates.items():
            if name != "csv" and len(shape) != 2:
                raise ValueError(f"--{name} needs a 2-D image, got shape {shape}")
            if name == "geojson":
                import_optional("shapely", "geo")
            if name not in self._batch_outputs:
                path = self._get_path(name, source)
                template.create_directory(path)
                _check_suffix(path)
                self._registry.check(path)

    def write(
        self, source: Path, labels: pt.Image, image: pt.Image | None, image_path: Path
    ) -> list[OutputPath]:
        """Export the regions of the input `source`, and return their output files."""
        settings = self._settings
        table: dict[str, Any] = {}
        if self.templates.keys() - {"coco"}:
            table = pt.regions.statistics(
                labels, image, band_names=settings.band_names, threads=settings.threads
            )
        outputs = {name: self._get_output(name, source) for name in self.templates}
        for name, output in outputs.items():
            if name == "geojson":
                self._write_geojson(output, labels, table)
            elif name == "coco":
                self._add_coco_image(image_path, labels)
            else:
                file_column = np.full(len(table["label"]), str(source), object)
                self._tables.append({"file": file_column} | table)
            if name not in self._batch_outputs:
                self._flush_output(name, output)
        return list(outputs.values())

    def finish(self) -> None:
        """Write the files that contain the entire batch."""
        for name, output in self._batch_outputs.items():
            self._flush_output(name, output)

    def _reserve_batch_outputs(self, sources: Sequence[Path]) -> None:
        for name, template in self.templates.items():
            if not template.is_single_file:
                continue
            if name == "geojson":
                raise ValueError(
                    f"{template.text} is one file, but there are several inputs: give a "
                    "directory, or a pattern such as {name}.geojson"
                )
            path = Path(template.text)
            _check_suffix(path)
            self._batch_outputs[name] = self._registry.reserve(path, f"the {name} file")
        if "coco" in self._batch_outputs:
            directories = {os.path.abspath(source.parent) for source in sources}  # noqa: PTH100
            self._image_root = os.path.commonpath(directories)

    def _get_path(self, name: str, source: Path) -> Path:
        _, default_suffix = _DEFAULT_NAMES[name]
        return self.templates[name].get_path(source, default_suffix)

    def _get_output(self, name: str, source: Path) -> OutputPath:
        if name in self._batch_outputs:
            return self._batch_outputs[name]
        return self._registry.reserve(self._get_path(name, source), f"the {name} file of {source}")

    def _write_geojson(self, output: OutputPath, labels: pt.Image, table: dict[str, Any]) -> None:
        settings = self._settings
        with use_option_names():
            pt.regions.write_geojson(
                output,
                labels,
                properties=table,
                simplify=settings.simplify,
                keep_crs=settings.keep_crs,
                threads=settings.threads,
            )

    def _add_coco_image(self, image_path: Path, labels: pt.Image) -> None:
        from partita.regions._coco import CocoDataset

        if self._dataset is None:
            self._dataset = CocoDataset(self._settings.coco_form, self._settings.threads)
        relative_path = os.path.relpath(image_path, self._image_root or image_path.parent)
        self._dataset.add_image(Path(relative_path).as_posix(), labels)

    def _flush_output(self, name: str, output: OutputPath) -> None:
        """Write the collected regions. They are cleared first, so a failure affects one file."""
        if name == "csv" and self._tables:
            tables = self._tables
            self._tables = []
            pt.regions.write_csv(output, tables)
        elif name == "coco" and self._dataset:
            dataset = self._dataset
            self._dataset = None
            dataset.write(output)


def attach_geometry(labels: NDArray[Any], image: pt.Image) -> pt.Image:
    """Return `labels` with the spacing, mask and georeferencing of `image`."""
    return dataclasses.replace(image, array=labels, axes=image.axes.replace("C", ""))


def _check_suffix(path: Path) -> None:
    # Such a name is most likely an input that a shell pattern has put after the option.
    if path.name.lower().endswith(pt.io.SUFFIXES):
        raise ValueError(f"cannot write {path}: that is the name of an image, not of a table")
    if path.suffix.lower() in _UNSUPPORTED_SUFFIXES:
        raise ValueError(
            f"cannot write {path}: regions can be exported only to .csv, .geojson or .json"
        )
