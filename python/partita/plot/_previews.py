"""Previews of the cuts of a hierarchy and of the levels of a pyramid."""

import io
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from partita import _checks, _core
from partita._input import Input
from partita._labels import LabelArray
from partita.plot._montage import Panel, create_montage
from partita.plot._pictures import outlines

#: The longer side of a tile in `Pyramid.picture`.
TILE_SIDE_PIXELS = 400
#: The longer side of a tile in a notebook.
SMALL_TILE_SIDE_PIXELS = 240

_CUT_COLUMN_COUNT = 4
_BOUNDARY_COLOR = (20, 20, 20)


def render_cuts(titled_cuts: Iterable[tuple[str, LabelArray]]) -> NDArray[np.uint8]:
    """Render nested partitions, from coarse to fine. The largest child keeps its parent's color."""
    rng = np.random.default_rng(0)
    tiles = []
    previous_cut = None
    for title, full_labels in titled_cuts:
        slice_labels = full_labels[_select_slice(full_labels.shape, None)]
        labels = _resize_tile(slice_labels, SMALL_TILE_SIDE_PIXELS)
        _, first_pixels, region_indices, areas = np.unique(
            labels, return_index=True, return_inverse=True, return_counts=True
        )
        palette = rng.integers(90, 256, (len(areas), 3), np.uint8)
        if previous_cut is not None:
            parent_indices, parent_palette = previous_cut
            parents = parent_indices.flat[first_pixels]
            area_order = np.argsort(-areas, kind="stable")
            _, first_ranks = np.unique(parents[area_order], return_index=True)
            largest_children = area_order[first_ranks]
            palette[largest_children] = parent_palette[parents[largest_children]]
        previous_cut = (region_indices, palette)
        colors = palette[region_indices]
        colors[labels == 0] = 0
        tiles.append((title, outlines(labels, colors, line_color=_BOUNDARY_COLOR)))
    return create_titled_montage(tiles, _CUT_COLUMN_COUNT)


def render_mean_color_tile(
    image: Input, labels: LabelArray, plane: int | None, longer_side: int, *, outlined: bool
) -> NDArray[np.integer]:
    """Render one slice of the regions in their mean colors, `longer_side` pixels long."""
    slice_index = _select_slice(image.shape, plane)
    label_keys = labels.view(np.uint32).reshape(-1)
    colors = _core.render.fill_mean_colors(image._replace(rescale=True), label_keys)
    tile = _resize_tile(colors[slice_index], longer_side)
    if not outlined:
        return tile
    tile_labels = _resize_tile(labels[slice_index], longer_side)
    return outlines(tile_labels, tile, line_color=_BOUNDARY_COLOR)


def create_titled_montage(
    titled_tiles: Sequence[tuple[str, NDArray[np.integer]]], column_count: int
) -> NDArray[np.uint8]:
    """Arrange pairs of a title and a tile in a montage."""
    return create_montage([Panel(tile, title) for title, tile in titled_tiles], column_count)


def encode_png(pixels: NDArray[np.uint8]) -> bytes:
    """Encode an RGB image as PNG."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return buffer.getvalue()


def _select_slice(shape: tuple[int, ...], plane: int | None) -> tuple[int, ...]:
    """Return the index of a volume's slice, by default the middle one, or () for a 2-D image."""
    if plane is None:
        return (shape[0] // 2,) if len(shape) == 3 else ()
    if len(shape) == 2 or _checks.check_integer("plane", plane, minimum=-shape[0]) >= shape[0]:
        raise ValueError(f"plane must be a slice index of a volume, got {plane} for shape {shape}")
    return (plane,)


def _resize_tile(tile: NDArray[np.integer], longer_side: int) -> NDArray[np.integer]:
    """Resize 2-D labels or an RGB image by nearest-neighbor sampling, keeping the aspect ratio."""
    shape = tile.shape[:2]
    height, width = (max(1, round(length * longer_side / max(shape))) for length in shape)
    return np.asarray(Image.fromarray(tile).resize((width, height), Image.Resampling.NEAREST))
