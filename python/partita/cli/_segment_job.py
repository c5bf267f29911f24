"""The work that `partita segment` does for one input."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import partita as pt
from partita._keywords import Progress
from partita._labels import LabelArray
from partita.cli._exports import Exports, attach_geometry
from partita.cli._image_reader import ImageReader
from partita.cli._inputs import is_zarr_directory
from partita.cli._output_registry import OutputRegistry
from partita.cli._output_template import OutputTemplate, select_image_suffix, select_label_suffix
from partita.cli._terminal import print_line
from partita.cli._tiling import Tiling, TilingPlan
from partita.io._output_path import OutputPath
from partita.io._read import detect_format
from partita.methods.registry import Method

_STREAMABLE_SUFFIXES = (".zarr", ".tif", ".tiff", ".npy")


@dataclass(frozen=True)
class SegmentJob:
    """A method with its parameters, and the outputs to write for each input."""

    method: Method
    parameters: dict[str, Any]
    reader: ImageReader
    #: By kind: "labels", "overlay" and "mean".
    templates: dict[str, OutputTemplate]
    exports: Exports
    tiling: Tiling
    registry: OutputRegistry

    def run(self, source: Path, progress: Progress) -> str:
        """Segment `source`, write its outputs, and return a summary."""
        progress(0)
        keywords = self.parameters | {"progress": progress}
        plan = self.tiling.create_plan(self.method, source)
        if plan.is_tiled:
            reason = f", because {plan.reason}" if plan.reason else ""
            print_line(f"{source}: segmenting in tiles{reason}", to_stderr=True)
        if path := self._find_streaming_path(source, plan):
            return self._stream_labels(source, path, plan, keywords)
        image = self.reader.read(source)
        self._check_outputs(source, image)
        if plan.is_tiled:
            labels = self.tiling.segment_image(self.method, image, **keywords)
        else:
            labels = self.method.compute_labels(image, **keywords)
        return self._write_outputs(source, labels, image)

    def _check_outputs(self, source: Path, image: pt.Image) -> None:
        # In a directory, the format of the labels depends on their count, and is checked later.
        for template in self.templates.values():
            if not (template.is_directory and template.kind == "labels"):
                self.registry.check(self._prepare_path(template, source, image, max_label=0))
        self.exports.check(source, image.spatial_shape)

    def _write_outputs(self, source: Path, labels: LabelArray, image: pt.Image) -> str:
        region_count = int(labels.max())
        outputs = {}
        for kind, template in self.templates.items():
            path = self._prepare_path(template, source, image, region_count)
            outputs[kind] = self.registry.reserve(path, f"the {kind} file of {source}")
        for kind, output in outputs.items():
            self._write_output(kind, output, labels, image)
        exported_paths = self.exports.write(source, attach_geometry(labels, image), image, source)
        return _format_summary(region_count, [*outputs.values(), *exported_paths])

    def _find_streaming_path(self, source: Path, plan: TilingPlan) -> Path | None:
        """Return the labels path if `source` is segmented from file to file, or else None."""
        is_zarr_input = is_zarr_directory(source)
        template = self.templates.get("labels")
        default_suffix = ".zarr" if is_zarr_input else ".tif"
        path = template.get_path(source, default_suffix) if template else None
        suffix = path.suffix.lower() if path else ""
        must_stream = is_zarr_input or suffix == ".zarr" or plan.exceeds_pixel_limit
        has_other_outputs = len(self.templates) + len(self.exports.templates) > 1
        can_stream = suffix in _STREAMABLE_SUFFIXES and not has_other_outputs
        if must_stream and not can_stream:
            raise ValueError(
                f"{source} must be segmented from file to file, as Zarr and inputs of over "
                f"{pt.io.MAX_PIXELS:,} pixels are: that gives only labels, as .tif, .zarr or .npy"
            )
        if not (must_stream or (plan.is_tiled and can_stream)):
            return None
        # Only NIfTI output keeps the affine of a NIfTI input, and it cannot be streamed.
        is_default_format = template is not None and template.is_directory
        if is_default_format and not is_zarr_input and detect_format(source) == "NIfTI":
            return None
        return path

    def _stream_labels(
        self, source: Path, path: Path, plan: TilingPlan, keywords: dict[str, Any]
    ) -> str:
        self.tiling.check_method(self.method)
        self.templates["labels"].create_directory(path)
        description = f"the labels file of {source}"
        output: Path | OutputPath = path
        if path.suffix.lower() == ".zarr":
            self.registry.reserve_directory(path, description)
        else:
            output = self.registry.reserve(path, description)
        region_count = self.tiling.segment_file(self.method, source, output, plan, **keywords)
        return _format_summary(region_count, [path])

    def _prepare_path(
        self, template: OutputTemplate, source: Path, image: pt.Image, max_label: int
    ) -> Path:
        """Return the output path after creating its directory and checking its format."""
        is_labels = template.kind == "labels"
        suffix = select_label_suffix(image, max_label) if is_labels else select_image_suffix(image)
        path = template.get_path(source, suffix)
        template.create_directory(path)
        shape = image.spatial_shape if is_labels else (*image.spatial_shape, 3)
        pt.io.check_writable(path, shape=shape, like=image, picture=not is_labels)
        return path

    def _write_output(
        self, kind: str, output: OutputPath, labels: LabelArray, image: pt.Image
    ) -> None:
        if kind == "labels":
            pt.io.write(output, labels, like=image)
            return
        render = pt.plot.outlines if kind == "overlay" else pt.plot.mean_colors
        pixels = render(labels, image, threads=self.parameters["threads"])
        pt.io.write_picture(output, pixels, like=image)


def _format_summary(region_count: int, paths: list[Path | OutputPath]) -> str:
    noun = "region" if region_count == 1 else "regions"
    note = "" if region_count else " (every pixel is masked, or nodata in at least one band)"
    return f"{region_count} {noun}{note} -> {', '.join(map(str, paths))}"
