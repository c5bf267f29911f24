"""Opens any source as a raster, and applies the shared keywords."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from partita import _input
from partita._extras import import_optional
from partita._image import Image
from partita.tiled import _files, _zarr
from partita.tiled._dask_arrays import as_sliceable_array, to_channels_last, to_dask_array
from partita.tiled._layout import Index
from partita.tiled._raster import Raster


def open_raster(source: Any, options: dict[str, Any]) -> Raster:
    """Open `source`. Apply the `options` that describe an image, and remove them from the dict."""
    raster = _open_source(source, options.pop("channel_axis", "auto"))
    mask = options.pop("mask", None)
    if mask is not None:
        raster = replace(raster, masks=(*raster.masks, _open_mask(mask, raster.shape)))
    overrides = {}
    for name in ("data_range", "color", "spacing"):
        if name in options:
            overrides[name] = options.pop(name)
    validated = _input.prepare_image(raster.create_dummy_image(), **overrides)
    return raster.replace_header(
        data_range=validated.data_range,
        spacing=validated.spacing,
        color="auto" if validated.color else False,
    )


def _open_source(source: Any, channel_axis: Any) -> Raster:
    if isinstance(source, Raster):
        return source
    if isinstance(source, str | os.PathLike):
        return _files.open_file(Path(source).absolute(), channel_axis)
    zarr = import_optional("zarr", "tiled")
    if isinstance(source, zarr.Array | zarr.Group):
        return _zarr.open_node(source, channel_axis)
    if isinstance(source, Image):
        return Raster.from_image(source, channel_axis).replace_header(alpha=None)
    return Raster.from_samples(to_channels_last(source, channel_axis))


def _open_mask(mask: Any, shape: Index) -> Any:
    if isinstance(mask, str | os.PathLike):
        mask = _files.open_mask(Path(mask).absolute())
    mask = as_sliceable_array("mask", mask)
    if mask.shape != shape:
        raise ValueError(f"mask must have the image's spatial shape {shape}, got {mask.shape}")
    return to_dask_array(mask, None)
