"""Layout of images in a grid, with optional titles and captions."""

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_TITLE_FONT_SIZE = 14
_TITLE_HEIGHT_PIXELS = 22
_TITLE_PADDING_PIXELS = 3
_CAPTION_FONT_SIZE = 13
_CAPTION_LINE_HEIGHT_PIXELS = 20
_CAPTION_CHARACTER_WIDTH_PIXELS = 7
_CAPTION_COLOR = "#444"
_MIN_TEXT_WIDTH_PIXELS = 200
#: The width divided by the height, which the default number of columns approximates.
_TARGET_ASPECT_RATIO = 1.5


class Panel(NamedTuple):
    """One cell of a montage: a title, a wrapped caption and an image, from top to bottom."""

    #: uint8 RGB of shape (height, width, 3), or None for a panel with text only.
    pixels: NDArray[np.integer] | None
    title: str = ""
    caption: str = ""


def create_montage(
    panels: Sequence[Panel], column_count: int | None = None, *, gap: int = 6, background: int = 255
) -> NDArray[np.uint8]:
    """Arrange panels in rows of equal cells, and return them as one RGB image.

    Parameters
    ----------
    panels : sequence of Panel
        One or more panels, in row-major order.
    column_count : int, optional
        Maximum number of panels in a row. By default, the montage has an aspect ratio near 3:2.
    gap : int
        Distance between cells, in pixels. A montage with text also has a margin of this width.
    background : int
        Gray level of the background, from 0 to 255.
    """
    cells = _render_cells(panels, background)
    cell_height, cell_width = cells[0].shape[:2]
    row_stride = cell_height + gap
    column_stride = cell_width + gap
    if column_count is None:
        column_count = _select_column_count(len(cells), column_stride / row_stride)
    column_count = min(column_count, len(cells))
    row_count = math.ceil(len(cells) / column_count)

    # The padding of the titles serves as the top margin.
    margin = gap if _has_text(panels) else 0
    height = row_count * row_stride - gap + margin
    width = column_count * column_stride - gap + 2 * margin
    montage = np.full((height, width, 3), background, np.uint8)
    for index, cell in enumerate(cells):
        row, column = divmod(index, column_count)
        top = row * row_stride
        left = margin + column * column_stride
        montage[top : top + cell_height, left : left + cell_width] = cell
    return montage


def _has_text(panels: Sequence[Panel]) -> bool:
    return any(panel.title or panel.caption for panel in panels)


def _select_column_count(cell_count: int, cell_aspect_ratio: float) -> int:
    row_count = round(math.sqrt(cell_count * cell_aspect_ratio / _TARGET_ASPECT_RATIO))
    return math.ceil(cell_count / max(row_count, 1))


def _render_cells(panels: Sequence[Panel], background: int) -> list[NDArray[np.uint8]]:
    """Render each panel into its own array, so that long text is clipped. All have one shape."""
    images = [panel.pixels for panel in panels if panel.pixels is not None]
    image_height = max((image.shape[0] for image in images), default=0)
    width = max((image.shape[1] for image in images), default=0)
    title_height = 0
    if _has_text(panels):
        width = max(width, _MIN_TEXT_WIDTH_PIXELS)
        title_height = _TITLE_HEIGHT_PIXELS

    # The images are aligned below their longest caption. A text-only panel can use the full cell.
    image_top = 0
    height = 0
    for panel in panels:
        line_count = len(_wrap_caption(panel.caption, width))
        text_height = title_height + line_count * _CAPTION_LINE_HEIGHT_PIXELS
        height = max(height, text_height)
        if panel.pixels is not None:
            image_top = max(image_top, text_height)
    height = max(height, image_top + image_height)

    cells = []
    for panel in panels:
        cell = np.full((height, width, 3), background, np.uint8)
        if panel.title or panel.caption:
            cell = _draw_text(cell, panel)
        if panel.pixels is not None:
            pixel_rows, pixel_columns = panel.pixels.shape[:2]
            cell[image_top : image_top + pixel_rows, :pixel_columns] = panel.pixels
        cells.append(cell)
    return cells


def _wrap_caption(caption: str, cell_width: int) -> list[str]:
    return textwrap.wrap(caption, max(cell_width // _CAPTION_CHARACTER_WIDTH_PIXELS, 1))


def _draw_text(cell: NDArray[np.uint8], panel: Panel) -> NDArray[np.uint8]:
    """Return a copy of `cell` with the title and the caption of `panel`."""
    from PIL import Image, ImageDraw

    canvas = Image.fromarray(cell)
    draw = ImageDraw.Draw(canvas)
    draw.text((0, _TITLE_PADDING_PIXELS), panel.title, "black", font_size=_TITLE_FONT_SIZE)
    for line_index, line in enumerate(_wrap_caption(panel.caption, canvas.width)):
        top = _TITLE_HEIGHT_PIXELS + line_index * _CAPTION_LINE_HEIGHT_PIXELS
        draw.text((0, top), line, _CAPTION_COLOR, font_size=_CAPTION_FONT_SIZE)
    return np.array(canvas)
