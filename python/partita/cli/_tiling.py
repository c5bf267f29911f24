"""When and how `partita segment` works in tiles."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click
import numpy as np

import partita as pt
from partita import _resources
from partita._labels import LabelArray
from partita.cli._image_reader import ImageReader, use_option_names
from partita.cli._inputs import is_zarr_directory
from partita.cli._options import group_options
from partita.cli._parameter_types import NumberList
from partita.io._decoding import exceeds_pixel_limit
from partita.io._read import read_size
from partita.methods.registry import Method

if TYPE_CHECKING:
    from partita.tiled._raster import Raster

#: An input that needs more is tiled. It is a constant, so that labels do not depend on the machine.
MAX_IN_MEMORY_BYTES = 8 * 10**9
_BYTES_PER_GB = 1e9

#: The options that `Tiling.pop_from` uses.
tiling_options = group_options(
    click.option(
        "--tile",
        type=NumberList(int, lengths=(1, 2, 3), positive=True),
        metavar="SIDE",
        help="Work in tiles of this size.  [default: only if the input needs over 8 GB]",
    ),
    click.option("--no-tile", is_flag=True, help="Work in memory even if that needs over 8 GB."),
    click.option(
        "--scheduler", metavar="ADDRESS", help="Work in tiles on this dask.distributed cluster."
    ),
)


@dataclasses.dataclass(frozen=True)
class TilingPlan:
    """How one input is segmented."""

    is_tiled: bool
    #: Why it is tiled, if no option asked for that.
    reason: str | None = None
    #: Whether the pixels are too many to hold in memory as one image.
    exceeds_pixel_limit: bool = False


@dataclasses.dataclass(frozen=True)
class Tiling:
    """Chooses between memory and tiles from the input and the options alone."""

    tile: int | tuple[int, ...] | None
    no_tile: bool
    scheduler: str | None
    reader: ImageReader

    @classmethod
    def pop_from(cls, options: dict[str, Any], reader: ImageReader) -> Self:
        """Create an instance from a command's `options`, and remove the ones that it uses."""
        tile = options.pop("tile")
        if tile is not None and len(tile) == 1:
            tile = tile[0]
        tiling = cls(tile, options.pop("no_tile"), options.pop("scheduler"), reader)
        if tiling.no_tile and tiling.is_requested:
            raise click.UsageError("--no-tile cannot be combined with --tile or --scheduler")
        return tiling

    @property
    def is_requested(self) -> bool:
        return self.tile is not None or self.scheduler is not None

    def check_method(self, method: Method) -> None:
        """Raise ValueError unless `method` can work in tiles."""
        if method.name not in pt.tiled.METHODS:
            raise ValueError(
                f"tiles and Zarr need one of the methods {', '.join(pt.tiled.METHODS)}, "
                f"got {method.name}"
            )

    def create_plan(self, method: Method, source: Path) -> TilingPlan:
        """Decide whether to tile `source`. Raises MemoryError if it is not tiled and cannot fit."""
        if is_zarr_directory(source):
            raster = self.open_raster(source)
            size: tuple[Sequence[int], int] | None = (raster.shape, raster.channel_count)
        else:
            size = read_size(source, self.reader.channel_axis)
        if size is None:
            return TilingPlan(self.is_requested)
        shape, channel_count = size
        exceeds_limit = exceeds_pixel_limit(shape, channel_count, pt.io.MAX_PIXELS)
        if self.is_requested:
            return TilingPlan(True, exceeds_pixel_limit=exceeds_limit)
        required_bytes = _resources.estimate_peak_memory(tuple(shape), channel_count)
        requirement = f"it needs about {required_bytes / _BYTES_PER_GB:.2g} GB of memory"
        is_large = exceeds_limit or required_bytes > MAX_IN_MEMORY_BYTES
        available_bytes = _resources.get_available_memory()
        fits_memory = required_bytes <= available_bytes
        if self.no_tile or (fits_memory and not is_large) or method.name not in pt.tiled.METHODS:
            return TilingPlan(False)
        if exceeds_limit:
            reason = f"it has over {pt.io.MAX_PIXELS:,} pixels"
            return TilingPlan(True, reason, exceeds_pixel_limit=True)
        if is_large:
            return TilingPlan(True, requirement)
        raise MemoryError(
            f"{requirement}, and {available_bytes / _BYTES_PER_GB:.2g} GB is available: "
            "pass --tile SIDE to work in tiles, or --no-tile to try in memory"
        )

    def segment_image(self, method: Method, image: pt.Image, **keywords: Any) -> LabelArray:
        """Segment in tiles an image that is in memory."""
        labels = pt.tiled.segment(
            image, method.name, tile=self.tile, scheduler=self.scheduler, **keywords
        )
        return np.asarray(labels.compute(scheduler="threads"))

    def segment_file(
        self, method: Method, source: Path, output: Any, plan: TilingPlan, **keywords: Any
    ) -> int:
        """Segment from file to file, and return the number of regions."""
        raster = self.open_raster(source)
        tile = self.tile if plan.is_tiled else raster.shape
        return pt.tiled.segment_to(
            output, raster, method.name, tile=tile, scheduler=self.scheduler, **keywords
        )

    def open_raster(self, source: Path) -> Raster:
        from partita.tiled._sources import open_raster

        reader = self.reader
        options = {
            "channel_axis": reader.channel_axis,
            "data_range": reader.data_range,
            "mask": reader.mask,
            "spacing": reader.spacing,
            "color": False if reader.no_color else "auto",
        }
        with use_option_names():
            raster = open_raster(source, options)
        if reader.nodata is None:
            return raster
        is_valid = (raster.samples != reader.nodata).any(axis=-1)
        return dataclasses.replace(raster, masks=(*raster.masks, is_valid))
