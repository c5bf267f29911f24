"""Tile geometry."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from partita import _checks

type Box = tuple[slice, ...]
type Index = tuple[int, ...]

#: The size of a default tile of up to 8 channels.
DEFAULT_TILE_PIXEL_COUNT = 2560**2


@dataclass(frozen=True)
class Tile:
    """A `core`, which only this tile labels, and the surrounding `window` that it reads."""

    index: Index
    core: Box
    window: Box

    @property
    def core_in_window(self) -> Box:
        """The core, relative to the window's origin."""
        return tuple(
            slice(core.start - window.start, core.stop - window.start)
            for core, window in zip(self.core, self.window, strict=True)
        )


@dataclass(frozen=True)
class TileLayout:
    """A regular grid of tiles over an image, iterated in raster order."""

    shape: Index
    tile_shape: Index
    margins: Index = (0, 0, 0)
    #: Windows start at multiples of this many pixels.
    alignment: int = 1

    @property
    def grid_shape(self) -> Index:
        """The number of tiles along each axis."""
        axes = zip(self.shape, self.tile_shape, strict=True)
        return tuple(math.ceil(length / side) for length, side in axes)

    def __len__(self) -> int:
        return math.prod(self.grid_shape)

    def __iter__(self) -> Iterator[Tile]:
        return map(self.get_tile, itertools.product(*map(range, self.grid_shape)))

    def get_tile(self, index: Index) -> Tile:
        core = []
        window = []
        axes = zip(index, self.shape, self.tile_shape, self.margins, strict=False)
        for position, length, side, margin in axes:
            start = position * side
            stop = min(start + side, length)
            core.append(slice(start, stop))
            window_start = max(start - margin, 0)
            window_start -= window_start % self.alignment
            window.append(slice(window_start, min(stop + margin, length)))
        return Tile(index, tuple(core), tuple(window))

    def find_neighbor(self, index: Index, offset: Index) -> Index | None:
        """Return the index of the tile at `offset` from `index`, or None outside the grid."""
        neighbor = tuple(position + delta for position, delta in zip(index, offset, strict=True))
        axes = zip(neighbor, self.grid_shape, strict=True)
        return neighbor if all(0 <= position < count for position, count in axes) else None


def get_box_shape(box: Box) -> Index:
    return tuple(span.stop - span.start for span in box)


def list_offsets(ndim: int, connectivity: int) -> list[Index]:
    """Return the offsets that change at most `connectivity` axes by 1, including zero."""
    offsets = itertools.product((-1, 0, 1), repeat=ndim)
    return [offset for offset in offsets if sum(map(abs, offset)) <= connectivity]


def compute_cube_side(lengths: Sequence[float], volume: float) -> float:
    """Return the side of the cube whose volume is `volume` after clipping to `lengths`."""
    for clipped_count, length in enumerate(sorted(lengths)):
        side: float = volume ** (1 / (len(lengths) - clipped_count))
        if side <= length:
            break
        volume /= length
    return side


def scale_pixel_budget(pixel_count: int, channel_count: int) -> int:
    """Return how many pixels of `channel_count` channels use the memory of `pixel_count` of 8."""
    return max(pixel_count * 8 // max(channel_count, 8), pixel_count // 64)


def resolve_tile_shape(tile: int | Sequence[int] | None, shape: Index, channel_count: int) -> Index:
    """Return the validated `tile` keyword, or the default, clipped to `shape`."""
    if tile is None:
        pixel_count = scale_pixel_budget(DEFAULT_TILE_PIXEL_COUNT, channel_count)
        tile = 32 * max(round(compute_cube_side(shape, pixel_count) / 32), 1)
    sides = list(tile) if np.iterable(tile) else [tile] * len(shape)
    if len(sides) != len(shape):
        raise ValueError(f"tile must be one length or {len(shape)} lengths, got {tile!r}")
    checked_sides = [_checks.check_integer("tile", side, minimum=1) for side in sides]
    return tuple(map(min, checked_sides, shape, strict=True))
