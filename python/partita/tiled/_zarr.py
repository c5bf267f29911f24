"""Opens Zarr arrays as rasters."""

from pathlib import Path
from typing import Any

import numpy as np

from partita._extras import import_optional
from partita.io._tiff_samples import compute_valid_mask
from partita.tiled._dask_arrays import to_channels_last, to_dask_array
from partita.tiled._raster import Raster

_CHANNEL_AXIS_NAMES = ("c", "band", "bands", "channel", "channels")


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def open_directory(path: Path, channel_axis: Any) -> Raster:
    if not is_zarr(path):
        raise ValueError(f"cannot read {path}: it is a directory, but not a Zarr array")
    return open_node(import_optional("zarr", "tiled").open(path, mode="r"), channel_axis)


def open_node(node: Any, channel_axis: Any) -> Raster:
    """Open an array, the finest level of an OME-Zarr image, or a group's only image."""
    array, axis_names, scale = (node, None, None) if hasattr(node, "shape") else _find_image(node)
    axis_names = [str(name).lower() for name in axis_names or _read_axis_names(array)]
    store_root = getattr(array.store, "root", None)
    path = None if store_root is None else Path(store_root, array.path).absolute()
    nodata = array.attrs.get("nodata", array.attrs.get("_FillValue"))
    spacing = None
    if channel_axis == "auto" and axis_names[-2:] == ["y", "x"]:
        axes = range(array.ndim)
        stored_axis = next((axis for axis in axes if axis_names[axis] in _CHANNEL_AXIS_NAMES), None)
        # OME-Zarr pads images to five axes with axes of length 1.
        required_axes = (stored_axis, *axes[-2:])
        kept_axes = [axis for axis in axes if array.shape[axis] > 1 or axis in required_axes]
        selection = tuple(slice(None) if axis in kept_axes else 0 for axis in axes)
        array = to_dask_array(array, stored_axis)[selection]
        channel_axis = None if stored_axis is None else kept_axes.index(stored_axis)
        if scale:
            spacing = tuple(scale[axis] for axis in kept_axes if axis != stored_axis)
    elif channel_axis == "auto" and axis_names and axis_names[-1] in _CHANNEL_AXIS_NAMES:
        channel_axis = -1
    samples = to_channels_last(array, channel_axis)
    masks = [_create_nodata_mask(samples, nodata)] if isinstance(nodata, int | float) else []
    return Raster.from_samples(samples, masks, path=path, spacing=spacing)


def _read_axis_names(array: Any) -> list[str | None]:
    """Return Zarr 3's dimension names, or else xarray's."""
    dimension_names = getattr(array.metadata, "dimension_names", None)
    return list(dimension_names or array.attrs.get("_ARRAY_DIMENSIONS") or [])


def _create_nodata_mask(samples: Any, nodata: float) -> Any:
    """Return a Dask array that is false where a pixel is `nodata`."""
    channel_axis = samples.ndim - 1
    pixels = samples.rechunk({channel_axis: -1})
    meta = np.empty((0,) * channel_axis, bool)
    return pixels.map_blocks(compute_valid_mask, nodata, drop_axis=channel_axis, meta=meta)


def _find_image(group: Any) -> tuple[Any, list[str] | None, list[float] | None]:
    """Return the array, with the names and the spacing of its axes if the group declares them."""
    if multiscales := group.attrs.get("ome", group.attrs).get("multiscales"):
        finest_level = multiscales[0]["datasets"][0]
        transforms = finest_level.get("coordinateTransformations", [])
        scale = next((transform["scale"] for transform in transforms if "scale" in transform), None)
        axes = multiscales[0].get("axes", "tczyx")
        axis_names = [axis["name"] if isinstance(axis, dict) else axis for axis in axes]
        return group[finest_level["path"]], axis_names, scale
    images = {name: array for name, array in group.arrays() if array.ndim >= 2}
    if len(images) != 1:
        raise ValueError(
            f"the Zarr group {group.store_path} must contain one image, got {sorted(images)}: "
            "pass the path of one array"
        )
    (image,) = images.values()
    return image, None, None
