"""`partita view`."""

import os
import sys
from pathlib import Path
from typing import Any

import click

import partita as pt
from partita._extras import import_optional
from partita.cli._image_reader import ImageReader
from partita.cli._inputs import find_inputs
from partita.cli._options import image_options, threads_option
from partita.cli._parameter_types import UNCHECKED_PATH
from partita.cli._terminal import report_errors
from partita.io._listing import get_stem

_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
# napari's default size leaves little space for the canvas beside the dock widget.
_MIN_WINDOW_WIDTH_PIXELS = 1200
_MIN_WINDOW_HEIGHT_PIXELS = 720


@click.command()
@click.argument("paths", metavar="[IMAGES]...", nargs=-1, type=UNCHECKED_PATH)
@image_options
@threads_option
def view(paths: tuple[Path, ...], threads: int | None, **options: Any) -> None:
    """Open images in napari, to segment them interactively."""
    reader = ImageReader.pop_from(options)
    with report_errors():
        napari = import_optional("napari", "viewer")
        inputs = find_inputs(paths)
        inputs.print_skipped(quiet=False)
        images = {path: reader.read(path) for path in inputs.files}
    _check_display()
    viewer = napari.Viewer(title="Partita")
    _populate_viewer(viewer, images, reader.mask, threads)
    napari.run()


def _check_display() -> None:
    # Without a display, Qt aborts the process.
    if sys.platform == "linux" and not any(map(os.getenv, _DISPLAY_VARIABLES)):
        raise click.ClickException("there is no display to open a window on: DISPLAY is not set")


def _populate_viewer(
    viewer: Any, images: dict[Path, pt.Image], mask_path: str | None, threads: int | None
) -> None:
    """Add a layer for each image and the plugin's dock widget, and fit the view."""
    from qtpy.QtCore import QTimer

    from partita.viewer._source import add_image

    for path, image in images.items():
        add_image(viewer, image, click.format_filename(get_stem(path)))
    _, panel = viewer.window.add_plugin_dock_widget("partita", "Segment")
    panel.workspace.threads = threads
    panel.workspace.mask_path = mask_path
    *_, width, height = viewer.window.geometry()
    viewer.window.resize(
        max(width, _MIN_WINDOW_WIDTH_PIXELS), max(height, _MIN_WINDOW_HEIGHT_PIXELS)
    )
    QTimer.singleShot(0, viewer.reset_view)
