"""Converts array-like objects to Dask arrays, and reads windows from them."""

import itertools
import math
import uuid
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita import _input
from partita._arrays import as_bool_mask, as_real_array
from partita._extras import import_optional
from partita.tiled._layout import Box, Index, TileLayout

# Stored chunks are read in groups of about this size, since each task has an overhead.
_PIXELS_PER_READ = 2**20


def to_channels_last(array: Any, channel_axis: Any) -> Any:
    """Return `array` as a Dask array whose last axis holds the channels."""
    array = as_sliceable_array("image", array)
    axis = _input.resolve_channel_axis(array.shape, channel_axis)
    array = to_dask_array(array, axis)
    if axis is None:
        return array[..., None]
    return import_optional("dask.array", "tiled").moveaxis(array, axis, -1)


def as_sliceable_array(name: str, value: Any) -> Any:
    """Return `value` as a nonempty real array of known shape, without loading a lazy one."""
    if hasattr(value, "coords"):  # xarray
        value = value.data
    if not (hasattr(value, "chunks") and isinstance(getattr(value, "dtype", None), np.dtype)):
        value = as_real_array(name, value)
    if value.dtype.kind not in "buif":
        raise TypeError(f"{name} must be an array of real numbers, got dtype {value.dtype}")
    if any(map(math.isnan, value.shape)):
        raise ValueError(f"{name} has chunks of unknown size: call its compute_chunk_sizes() first")
    if 0 in value.shape:
        raise ValueError(f"{name} must not be empty, got shape {value.shape}")
    return value


def to_dask_array(array: Any, channel_axis: int | None) -> Any:
    """Return `array` as a Dask array whose chunks contain entire stored chunks and all channels."""
    da = import_optional("dask.array", "tiled")
    if isinstance(array, da.Array):
        return array
    chunk_shape = _choose_chunk_shape(array, channel_axis)
    name = f"read-{uuid.uuid4().hex}"
    meta = np.empty((0,) * array.ndim, array.dtype)
    if not isinstance(array, np.ndarray):
        return da.from_array(array, chunk_shape, name=name, asarray=False, meta=meta)
    # `from_array` would copy the array, even from a memory map.
    layout = TileLayout(array.shape, chunk_shape, margins=(0,) * array.ndim)
    graph = {(name, *tile.index): array[tile.core] for tile in layout}
    return da.Array(graph, name, da.core.normalize_chunks(chunk_shape, array.shape), meta=meta)


def _choose_chunk_shape(array: Any, channel_axis: int | None) -> Index:
    """Double the shortest side of a stored chunk until it has `_PIXELS_PER_READ` pixels."""
    sides = list(getattr(array, "chunks", None) or (1,) * array.ndim)
    if channel_axis is not None:
        sides[channel_axis] = array.shape[channel_axis]
    spatial_axes = [axis for axis in range(array.ndim) if axis != channel_axis]
    while math.prod(sides[axis] for axis in spatial_axes) < _PIXELS_PER_READ:
        growable_axes = [axis for axis in spatial_axes if sides[axis] < array.shape[axis]]
        if not growable_axes:
            break
        shortest_axis = min(growable_axes, key=sides.__getitem__)
        sides[shortest_axis] *= 2
    return tuple(sides)


def list_window_chunks(array: Any, window: Box) -> tuple[list[Box], list[Any]]:
    """Return the boxes, relative to `window`, of the chunks in it, and the delayed chunks."""
    cropped = array[window]
    spans_by_axis = []
    for lengths in cropped.chunks:
        bounds = itertools.accumulate(lengths, initial=0)
        spans_by_axis.append([slice(start, stop) for start, stop in itertools.pairwise(bounds)])
    boxes = list(itertools.product(*spans_by_axis))
    return boxes, cropped.to_delayed(optimize_graph=False).ravel().tolist()


def assemble_window(
    samples: NDArray[Any], boxes: list[list[Box]], chunks: list[list[Any]]
) -> NDArray[np.bool_] | None:
    """Copy `chunks[0]` into `samples`, and return the valid mask, or None if all are valid.

    The other lists in `chunks` belong to masks.
    """
    is_valid = None

    def apply_mask(box: Box, mask: NDArray[np.bool_]) -> None:
        nonlocal is_valid
        if mask.all():
            return
        if is_valid is None:
            is_valid = np.ones(samples.shape[:-1], bool)
        is_valid[box] &= mask

    for box, chunk in zip(boxes[0], chunks[0], strict=True):
        samples[box] = np.ma.getdata(chunk)
        if np.ma.is_masked(chunk):
            apply_mask(box[:-1], ~chunk.mask.any(axis=-1))
    for box, chunk in zip(itertools.chain(*boxes[1:]), itertools.chain(*chunks[1:]), strict=True):
        apply_mask(box, as_bool_mask("mask", chunk, chunk.shape))
    return is_valid
