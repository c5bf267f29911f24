"""Conversion of an image and the shared keywords into the input of the Rust extension."""

import math
import os
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks
from partita._arrays import (
    as_bool_mask,
    as_borrowable,
    as_real_array,
    get_dtype_code,
    normalize_bools,
)
from partita._image import Image
from partita._keywords import ImageOptions, Progress, check_keywords

type ImageLike = ArrayLike | Image

#: The limit of the Rust extension's pixel indices.
_MAX_PIXEL_COUNT = 2**31 - 1
_BORROWED_DTYPES = {"u1", "u2", "i2", "i8", "u8", "f4", "f8"}
#: Lossless conversions to a borrowed dtype. Any other dtype is converted to float64.
_PROMOTED_DTYPES = {"i1": "i2", "i4": "i8", "u4": "i8", "f2": "f4"}


# Pickles store the module and the field order of `Runner` and `Input`.
class Runner(NamedTuple):
    """The thread limit and the progress callback of a call into the Rust extension."""

    threads: int | None
    progress: Progress | None


class Input(NamedTuple):
    """A validated image, as the Rust extension reads it. Strides are in samples, not bytes."""

    samples: NDArray[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    bands: int
    band_stride: int
    mask: NDArray[np.bool_] | None
    spacing: tuple[float, ...] | None
    data_range: tuple[float, ...] | None
    rescale: bool
    color: bool
    runner: Runner


def create_runner(threads: int | None = None, progress: Progress | None = None) -> Runner:
    """Validate the `threads` and `progress` keywords, and return them as a `Runner`."""
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of the completed fraction, got {progress!r}")
    return Runner(_checks.check_optional_integer("threads", threads, minimum=1), progress)


def prepare_image(image: ImageLike, **options: Unpack[ImageOptions]) -> Input:
    """Validate an image and its keywords. The samples are borrowed if dtype and layout allow."""
    check_keywords(options)
    array = _get_image_array(image)
    masks = [options.get("mask")]
    rescale = True
    if isinstance(image, Image):
        options = _apply_image_defaults(options, image)
        masks.append(image.mask)
        rescale = image.rescale

    channel_index = resolve_channel_axis(array.shape, options.get("channel_axis", "auto"))
    channel_count = 1 if channel_index is None else array.shape[channel_index]
    spatial_axes = [axis for axis in range(array.ndim) if axis != channel_index]
    shape = tuple(array.shape[axis] for axis in spatial_axes)
    check_pixel_count("image", shape)

    is_masked = getattr(array, "mask", None)
    if is_masked is not None and is_masked.any():
        masks.append(~(is_masked if channel_index is None else is_masked.any(axis=channel_index)))
    bool_masks = [as_bool_mask("mask", mask, shape) for mask in masks if mask is not None]

    color = _checks.check_bool_or_auto("color", options.get("color", "auto"))
    if color is True and channel_count not in (3, 4):
        raise ValueError(f"image must have 3 or 4 channels if color is True, got {channel_count}")
    spacing = options.get("spacing")
    data_range = options.get("data_range")
    if data_range is None and array.dtype == bool:
        data_range = (0, 1)

    samples = _as_samples(np.asarray(array))
    strides = _get_sample_strides(samples)
    return Input(
        samples=samples.reshape(-1),
        shape=shape,
        strides=tuple(strides[axis] for axis in spatial_axes),
        bands=channel_count,
        band_stride=1 if channel_index is None else strides[channel_index],
        mask=np.logical_and.reduce(bool_masks).reshape(-1) if bool_masks else None,
        spacing=None if spacing is None else _checks.check_floats("spacing", spacing, len(shape)),
        data_range=None
        if data_range is None
        else _checks.check_floats("data_range", data_range, 2),
        rescale=rescale,
        color=color is not False,
        runner=create_runner(options.get("threads"), options.get("progress")),
    )


def check_pixel_count(name: str, spatial_shape: tuple[int, ...]) -> None:
    """Raise ValueError if an array has more pixels than the Rust extension can index."""
    pixel_count = math.prod(spatial_shape)
    if pixel_count > _MAX_PIXEL_COUNT:
        raise ValueError(
            f"{name} must be within the limit of {_MAX_PIXEL_COUNT} pixels, got {pixel_count}: "
            "process it in tiles"
        )


def resolve_channel_axis(shape: tuple[int, ...], axis: int | Literal["auto"] | None) -> int | None:
    """Return the non-negative index of the channel axis of `shape`, or None if it has none."""
    ndim = len(shape)
    if not 2 <= ndim <= 4:
        raise ValueError(f"image must have 2 or 3 axes besides its channels, got shape {shape}")
    if isinstance(axis, str):
        _checks.check_choice("channel_axis", axis, ["auto"])
        if ndim == 2:
            return None
        if ndim == 3 and shape[-1] in (1, 3, 4):
            return 2
        raise ValueError(
            f"image shape {shape} is ambiguous: pass channel_axis=None for a single-channel "
            "volume, or the index of the channel axis, such as channel_axis=0 or channel_axis=-1"
        )
    if axis is not None:
        axis = _checks.check_integer("channel_axis", axis, minimum=-ndim, maximum=ndim - 1)
    spatial_ndim = ndim if axis is None else ndim - 1
    if spatial_ndim not in (2, 3):
        raise ValueError(
            f"channel_axis must leave 2 or 3 axes of the image's shape {shape}, got {axis}"
        )
    return None if axis is None else axis % ndim


def _get_image_array(image: ImageLike) -> NDArray[Any]:
    if isinstance(image, str | os.PathLike):
        raise TypeError(f"image must be an array, got {image!r}: pass partita.io.read(path)")
    array = as_real_array("image", image.array if isinstance(image, Image) else image)
    if array.size == 0:
        raise ValueError(f"image must not be empty, got shape {array.shape}")
    if isinstance(image, Image) and len(image.spatial_shape) > 3:
        raise ValueError(
            f"image must have at most 3 axes besides C, got the axes {image.axes}: "
            "segment one time point at a time"
        )
    return array


def _apply_image_defaults(options: ImageOptions, image: Image) -> ImageOptions:
    """Return a copy of `options` in which unspecified keywords have the values of `image`."""
    merged = options.copy()
    if options.get("channel_axis", "auto") == "auto":
        merged["channel_axis"] = image.channel_axis
    if options.get("color", "auto") == "auto":
        merged["color"] = image.color
    if options.get("spacing") is None:
        merged["spacing"] = image.spacing
    if options.get("data_range") is None:
        merged["data_range"] = image.data_range
    return merged


def _as_samples(array: NDArray[Any]) -> NDArray[Any]:
    """Return `array` with a dtype and a layout that the Rust extension can borrow."""
    if array.dtype == bool:
        array = normalize_bools(array).view(np.uint8)
    code = get_dtype_code(array)
    dtype = code if code in _BORROWED_DTYPES else _PROMOTED_DTYPES.get(code, "f8")
    return as_borrowable(array, dtype)


def _get_sample_strides(array: NDArray[Any]) -> list[int]:
    # NumPy leaves the stride of an axis of length 1 arbitrary.
    return [
        stride // array.itemsize if length > 1 else 1
        for length, stride in zip(array.shape, array.strides, strict=True)
    ]
