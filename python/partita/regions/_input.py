"""Conversion of a label map and its optional image into the input of the Rust extension."""

from typing import Any, Literal, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from partita import _checks
from partita._arrays import as_bool_mask, as_borrowable, as_real_array, get_dtype_code
from partita._class_map import NODATA_CLASS, ClassMap
from partita._image import Image
from partita._input import ImageLike, Input, Runner, check_pixel_count, create_runner, prepare_image
from partita._keywords import ImageOptions, check_keywords
from partita._labels import as_integer_labels, check_label_map

_BORROWED_DTYPES = {"u1", "u2", "u4", "u8", "i4", "i8"}


class LabelInput(NamedTuple):
    """Validated labels, their image, and the pixel size in absolute units."""

    ids: NDArray[Any]
    image: Input | None
    spacing: tuple[float, ...] | None
    runner: Runner
    #: The value that was added to each label so that nodata is 0.
    id_offset: int


def prepare_labels(
    labels: ImageLike, image: ImageLike | None = None, **options: Unpack[ImageOptions]
) -> LabelInput:
    """Validate `labels`, the optional `image` and the shared keywords."""
    check_keywords(options)
    region_ids = as_region_ids(labels)
    shape = region_ids.shape
    spacing = options.get("spacing")
    source = None
    if image is None:
        region_ids = _apply_mask(region_ids, options.get("mask"))
    else:
        if options.get("channel_axis", "auto") == "auto" and not isinstance(image, Image):
            image = as_real_array("image", image)
            options["channel_axis"] = _infer_channel_axis(image.shape, shape)
        source = prepare_image(image, **options)
        if source.shape != shape:
            raise ValueError(
                f"labels must have the image's spatial shape {source.shape}, got {shape}"
            )
        spacing = source.spacing
    if spacing is None and isinstance(labels, Image):
        spacing = labels.spacing
    return LabelInput(
        ids=region_ids,
        image=source,
        spacing=None if spacing is None else _checks.check_floats("spacing", spacing, len(shape)),
        runner=create_runner(options.get("threads"), options.get("progress")),
        id_offset=_get_id_offset(labels),
    )


def as_region_ids(labels: ImageLike) -> NDArray[Any]:
    """Return `labels` as integers that Rust can borrow, with 0 where masked or not finite."""
    if isinstance(labels, Image) and labels.channel_axis is not None:
        raise ValueError(f"labels must not have channels, got the axes {labels.axes}")
    array = check_label_map("labels", labels.array if isinstance(labels, Image) else labels)
    check_pixel_count("labels", array.shape)
    if id_offset := _get_id_offset(labels):
        array = array + np.int64(id_offset)

    is_valid = None
    if isinstance(labels, Image) and labels.mask is not None:
        is_valid = as_bool_mask("mask", labels.mask, array.shape)
    if array.dtype.kind == "f":
        is_finite = np.isfinite(np.asarray(array))
        is_valid = is_finite if is_valid is None else is_valid & is_finite
    region_ids = as_integer_labels("labels", array, valid=is_valid)
    code = get_dtype_code(region_ids)
    return as_borrowable(region_ids, code if code in _BORROWED_DTYPES else np.int32)


def get_reference_image(
    labels: ImageLike, like: Image | None, shape: tuple[int, ...]
) -> Image | None:
    """Return the image that georeferences labels of this `shape`: `like`, or else `labels`."""
    if like is None:
        return labels if isinstance(labels, Image) else None
    if not isinstance(like, Image):
        raise TypeError(f"like must be a partita.Image or None, got {type(like).__name__}")
    if like.spatial_shape != shape:
        raise ValueError(
            f"like must have the spatial shape of labels, {shape}, got {like.spatial_shape}"
        )
    return like


def _get_id_offset(labels: ImageLike) -> int:
    array = labels.array if isinstance(labels, Image) else labels
    return -NODATA_CLASS if isinstance(array, ClassMap) else 0


def _infer_channel_axis(
    image_shape: tuple[int, ...], label_shape: tuple[int, ...]
) -> int | Literal["auto"] | None:
    """Return the axis whose removal leaves `label_shape`, or "auto" if it is not unique."""
    if image_shape == label_shape:
        return None
    candidate_axes = [
        axis
        for axis in range(len(image_shape))
        if image_shape[:axis] + image_shape[axis + 1 :] == label_shape
    ]
    return candidate_axes[0] if len(candidate_axes) == 1 else "auto"


def _apply_mask(region_ids: NDArray[Any], mask: object) -> NDArray[Any]:
    if mask is None:
        return region_ids
    is_valid = as_bool_mask("mask", mask, region_ids.shape)
    return as_integer_labels("labels", region_ids, valid=is_valid)
