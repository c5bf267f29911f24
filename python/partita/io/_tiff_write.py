"""The TIFF writer: deflate-compressed, with axes, spacing and georeferencing that read back."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import tifffile
from numpy.typing import NDArray

from partita._image import Image
from partita._resources import get_cpu_count
from partita.io._geotiff import encode_georeferencing
from partita.io._output_path import OutputPath
from partita.io._tiff_samples import GDAL_NODATA_TAG

TILE_SIDE_PIXELS = 256
_MAX_CLASSIC_TIFF_BYTES = 2**32 - 2**26
_COMPRESSION_BUFFER_BYTES = 2**25
_COMPRESSION_OPTIONS: dict[str, Any] = {"compression": "zlib", "compressionargs": {"level": 1}}


def write_tiff(
    output: OutputPath,
    image: Image,
    *,
    nodata: int | None = None,
    strips: Iterable[NDArray[Any]] | None = None,
) -> None:
    """Write `image`, whose channels are last, as a GeoTIFF if it is georeferenced.

    With `strips`, `image.array` gives only the shape and dtype. Each strip holds the next rows of
    a slice: a multiple of `TILE_SIDE_PIXELS`, or all that remain.
    """
    array = image.array
    channel_count = 1 if image.channel_axis is None else array.shape[-1]
    is_tiled = image.is_georeferenced or strips is not None
    is_bigtiff = array.nbytes > _MAX_CLASSIC_TIFF_BYTES
    tags: list[Any] = []
    sidecars: dict[str, bytes] = {}
    options: dict[str, Any] = {"metadata": None}
    if image.is_georeferenced:
        tags, sidecars = encode_georeferencing(image)
    else:
        options = _describe_axes(image, allow_imagej=not (is_tiled or is_bigtiff))
    if nodata is not None:
        tags.append((GDAL_NODATA_TAG, "s", 0, str(nodata), True))
    with output.open(sidecars) as file:
        tifffile.imwrite(
            file,
            array if strips is None else _split_into_tiles(strips),
            shape=array.shape,
            dtype=array.dtype,
            bigtiff=is_bigtiff,
            ome=False,
            photometric="rgb" if channel_count > 1 else "minisblack",
            planarconfig="contig" if channel_count > 1 else None,
            extrasamples=["unassalpha"] if channel_count == 4 else None,
            iccprofile=image.icc_profile,
            tile=(TILE_SIDE_PIXELS, TILE_SIDE_PIXELS) if is_tiled else None,
            buffersize=_COMPRESSION_BUFFER_BYTES,
            maxworkers=get_cpu_count(),
            extratags=tags,
            **_COMPRESSION_OPTIONS,
            **options,
        )


@contextmanager
def open_page_writer(output: OutputPath) -> Iterator[Callable[[NDArray[Any]], object]]:
    """Yield a function that appends a 2-D page, for stacks of unknown length."""
    with output.open() as file, tifffile.TiffWriter(file, bigtiff=True, ome=False) as writer:
        yield partial(writer.write, photometric="minisblack", metadata=None, **_COMPRESSION_OPTIONS)


def _split_into_tiles(strips: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    for strip in strips:
        for y in range(0, strip.shape[0], TILE_SIDE_PIXELS):
            for x in range(0, strip.shape[1], TILE_SIDE_PIXELS):
                # A view would keep its entire strip in memory while it waits for compression.
                yield strip[y : y + TILE_SIDE_PIXELS, x : x + TILE_SIDE_PIXELS].copy()


def _describe_axes(image: Image, *, allow_imagej: bool) -> dict[str, Any]:
    """Return tifffile options for ImageJ metadata if it can describe `image`, or else for JSON."""
    array = image.array
    axes = image.axes.replace("C", "S")
    spatial_axes = axes.removesuffix("S")
    channel_count = array.shape[-1] if "S" in axes else 1
    spacing = dict(zip(axes, image.spacing or (), strict=False))
    fits_rational = all(1e-4 <= size <= 1e4 for size in spacing.values())
    is_imagej = (
        allow_imagej
        and spatial_axes in ("YX", "ZYX", "TYX")
        and (array.dtype.name, channel_count) in (("uint8", 1), ("uint16", 1), ("uint8", 3))
        and min(array.shape) > 1
        and fits_rational
        and "T" not in spacing
    )
    metadata: dict[str, Any] = {"axes": axes}
    if spacing and is_imagej:
        metadata["unit"] = _encode_imagej_unit(image.unit or "pixel")
        if "Z" in spacing:
            metadata["spacing"] = spacing["Z"]
    elif spacing:
        metadata["spacing"] = [float(size) for size in spacing.values()]
        metadata["unit"] = image.unit
    has_resolution = bool(spacing) and fits_rational and spatial_axes.endswith("YX")
    return {
        "imagej": is_imagej,
        "resolution": (1 / spacing["X"], 1 / spacing["Y"]) if has_resolution else None,
        "resolutionunit": "none",
        "metadata": metadata,
    }


def _encode_imagej_unit(unit: str) -> str:
    if unit == "µm":
        return "micron"
    return "".join(letter if letter.isascii() else f"\\u{ord(letter):04X}" for letter in unit)
