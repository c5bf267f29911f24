"""`partita compare`."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

import partita as pt
from partita._formatting import USER_ERRORS, format_count, format_duration, format_error
from partita._labels import LabelArray
from partita.cli._image_reader import ImageReader
from partita.cli._options import image_options, overwrite_option, threads_option
from partita.cli._output_registry import OutputRegistry
from partita.cli._parameter_types import UNCHECKED_PATH, MethodName
from partita.cli._terminal import print_line, report_errors, show_progress_bar
from partita.io._listing import get_stem
from partita.methods.registry import METHODS, Method
from partita.plot._montage import Panel, create_montage

_PANEL_GAP_PIXELS = 10


@click.command()
@click.argument("path", metavar="IMAGE", type=UNCHECKED_PATH)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="Where to write the montage.  [default: NAME-compare.png]",
)
@click.option(
    "-m",
    "--method",
    "selected_methods",
    multiple=True,
    type=MethodName(),
    help="Show only this method. May be repeated.",
)
@click.option(
    "--size",
    type=click.IntRange(16, 4000),
    default=480,
    metavar="PIXELS",
    help="The longer side of each panel.  [default: 480]",
)
@click.option("--mean-color", is_flag=True, help="Fill regions with their mean colors.")
@image_options
@overwrite_option
@threads_option
def compare(
    path: Path,
    output: Path | None,
    selected_methods: tuple[Method, ...],
    size: int,
    mean_color: bool,
    overwrite: bool,
    threads: int | None,
    **options: Any,
) -> None:
    """Draw a montage of every method's regions, with run times and region counts.

    Methods run on the full image, and a volume is shown by its middle slice. The panel of a method
    that rejects the image shows the error.
    """
    reader = ImageReader.pop_from(options)
    method_names = [method.name for method in selected_methods] or sorted(METHODS)
    methods = [METHODS[name] for name in dict.fromkeys(method_names)]
    output = output or Path(f"{get_stem(path)}-compare.png")
    with report_errors(), show_progress_bar() as update_bar:
        image = reader.read(path)
        output_path = OutputRegistry([path, reader.mask], overwrite=overwrite).check(output)
        pt.io.check_writable(output, shape=(size, size, 3), picture=True)
        thumbnail = _create_thumbnail(pt.plot.picture(image, threads=threads), image, size)
        renderer = _PanelRenderer(image, thumbnail, size, mean_color, threads)
        method_panels = []
        for index, method in enumerate(methods):
            update_bar(method.name, index / len(methods))
            panel = renderer.render_method(method)
            print_line(f"{method.name}: {panel.caption}")
            method_panels.append(panel)
        if all(panel.pixels is None for panel in method_panels):
            raise ValueError(f"no method could segment {path}")
        shape_text = " x ".join(map(str, image.spatial_shape))
        input_panel = Panel(thumbnail, click.format_filename(path.name), shape_text)
        montage = create_montage([input_panel, *method_panels], gap=_PANEL_GAP_PIXELS)
        pt.io.write_picture(output_path, montage)
    print_line(f"{path} -> {output}")


@dataclass(frozen=True)
class _PanelRenderer:
    """Segments `image`, and draws the region boundaries on its `thumbnail`."""

    image: pt.Image
    thumbnail: NDArray[np.uint8]
    size: int
    mean_color: bool
    threads: int | None

    def render_method(self, method: Method) -> Panel:
        """Return the panel of `method`. If that fails, the panel has the error and no pixels."""
        try:
            labels, elapsed_seconds = _time_method(method, self.image, self.threads)
        except USER_ERRORS as error:
            return Panel(None, method.name, format_error(error))
        thumbnail_labels = _create_thumbnail(labels, self.image, self.size)
        background = self.thumbnail
        if self.mean_color:
            background = pt.plot.mean_colors(thumbnail_labels, background)
        caption = f"{format_count(int(labels.max()), 'region')}, {format_duration(elapsed_seconds)}"
        return Panel(pt.plot.outlines(thumbnail_labels, background), method.name, caption)


def _time_method(method: Method, image: pt.Image, threads: int | None) -> tuple[LabelArray, float]:
    """Return the labels and the run time in seconds."""
    # A warm-up call keeps the import of libraries out of the measurement.
    with suppress(*USER_ERRORS):
        method.compute_labels(np.eye(8), threads=threads, **method.preview_values)
    start_time = time.perf_counter()
    labels = method.compute_labels(image, threads=threads, **method.preview_values)
    return labels, time.perf_counter() - start_time


def _create_thumbnail(array: NDArray[Any], image: pt.Image, size: int) -> NDArray[Any]:
    """Resize the middle slice of labels or RGB pixels to square pixels and a longer side `size`."""
    import PIL.Image

    plane = array[len(array) // 2] if len(image.spatial_shape) == 3 else array
    extents = np.multiply(plane.shape[:2], image.spacing[-2:] if image.spacing else 1)
    height, width = (max(1, round(extent * size / extents.max())) for extent in extents)
    is_labels = plane.ndim == 2
    resampling = PIL.Image.Resampling.NEAREST if is_labels else PIL.Image.Resampling.BOX
    return np.asarray(PIL.Image.fromarray(plane).resize((width, height), resampling))
