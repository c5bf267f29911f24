"""Writes labels and rendered images."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita._arrays import fill_masked
from partita._class_map import NODATA_CLASS, ClassMap
from partita._extras import import_optional
from partita._image import Image
from partita.io._output_formats import ArrayDescription, OutputFormat, select_output_format
from partita.io._output_path import OutputPath

# Narrowest first. From 32 bits, more programs read the signed type than the unsigned one.
_LABEL_DTYPES = (np.uint8, np.uint16, np.int32, np.uint32, np.int64, np.uint64)


def write(path: str | os.PathLike[str], labels: ArrayLike, like: Image | None = None) -> None:
    """Write labels losslessly and atomically.

    Parameters
    ----------
    path : str or path-like
        The extension selects the format: .png or .pgm (2-D, 0 to 65535), .tif, .nii, .nii.gz
        or .npy.
    labels : array_like of int or bool, shape (H, W) or (D, H, W)
        A GeoTIFF declares 0 as nodata. For a `partita.ClassMap`, any TIFF declares -1 instead.
    like : Image, optional
        The image that was segmented. TIFF takes its axes, spacing and georeferencing, and
        NIfTI its affine. Its own file is never replaced.

    Raises
    ------
    ValueError
        If the format cannot store `labels`, in which case the message lists those that can; if
        the shapes of `labels` and `like` differ; or if `path` is the file of `like`.
    TypeError
        If `labels` has another dtype, or `like` is not an `Image`.
    OSError
        If `path` is not writable or the disk is full. An existing file is then unchanged.

    See Also
    --------
    read_labels, write_picture, check_writable

    Examples
    --------
    >>> import tempfile
    >>> from partita.io import read_labels
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write(f"{directory}/labels.png", [[1, 300]])
    ...     read_labels(f"{directory}/labels.png")
    array([[  1, 300]], dtype=uint16)
    """
    labels = np.asanyarray(labels.array if isinstance(labels, Image) else labels)
    array = np.asarray(fill_masked(labels))
    if array.dtype.kind not in "bui":
        raise TypeError(f"labels must have an integer or boolean dtype, got {array.dtype}")
    description = _describe_array(path, array.shape, like, is_labels=True)
    min_label = int(array.min())
    max_label = int(array.max())
    dtype = _select_label_dtype(min_label, max_label)
    if min_label < 0:
        value_description = f"negative labels ({min_label})"
    else:
        value_description = f"labels above 65535 ({max_label})"
    description = replace(
        description, bit_depth=8 * dtype.itemsize, value_description=value_description
    )
    output_format = select_output_format(Path(path), description)
    nodata = 0 if like is not None and like.is_georeferenced else None
    if isinstance(labels, ClassMap) and output_format.name == "TIFF":
        nodata = NODATA_CLASS
        dtype = np.promote_types(np.int32, dtype) if max_label < 2**32 else np.dtype(np.int64)
    # A 1-bit PNG shows a mask in black and white, and still reads back as 0 and 1.
    is_1_bit_png = output_format.name == "PNG" and array.dtype.kind == "b"
    if not (is_1_bit_png or output_format.name == "NumPy"):
        array = array.astype(dtype, copy=False)
    output = OutputPath.create(path, like)
    _write_image(output, output_format, _attach_metadata(array, description, like), nodata)


def write_picture(
    path: str | os.PathLike[str], pixels: ArrayLike, like: Image | None = None
) -> None:
    """Write a gray, RGB or RGBA image, or a stack of them, atomically.

    Parameters
    ----------
    path : str or path-like
        The extension selects the format: .png, .jpg, .webp, .gif, .bmp, .pgm, .ppm, .tif or
        .npy. PNG, WebP and GIF store a stack as an animation.
    pixels : array_like of uint8 or uint16, shape ([D,] H, W[, C])
        uint16 needs PNG, PNM, TIFF or .npy. A last axis of length 1, 3 or 4 is the channel axis,
        unless the full shape is the spatial shape of `like`.
    like : Image, optional
        The image that `pixels` renders. TIFF takes its axes, spacing and georeferencing if the
        spatial shapes are equal. PNG, JPEG, WebP and TIFF embed its ICC profile. Its own file is
        never replaced.

    Raises
    ------
    ValueError
        If the format cannot store `pixels`, in which case the message lists those that can, or if
        `path` is the file of `like`.
    TypeError
        If `pixels` has another dtype, or `like` is not an `Image`.
    OSError
        If `path` is not writable or the disk is full. An existing file is then unchanged.

    See Also
    --------
    write, write_video, check_writable

    Examples
    --------
    >>> import tempfile
    >>> from partita.io import read
    >>> cutout = np.array([[[200, 30, 30, 255], [0, 0, 0, 0]]], np.uint8)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_picture(f"{directory}/cutout.png", cutout)
    ...     read(f"{directory}/cutout.png").mask
    array([[ True, False]])
    """
    array = np.asarray(pixels)
    if array.dtype.kind != "u" or array.itemsize > 2:
        message = f"pixels must have dtype uint8 or uint16, got {array.dtype}"
        if array.dtype.kind == "i":
            message += ": save labels with write, or draw them with partita.plot"
        raise TypeError(message)
    description = _describe_array(path, array.shape, like, is_labels=False)
    description = replace(
        description, bit_depth=8 * array.itemsize, value_description="16-bit pixels"
    )
    output_format = select_output_format(Path(path), description)
    array = array.astype(f"u{array.itemsize}", copy=False)
    if description.channel_count == 1:
        array = array.reshape(description.spatial_shape)
    output = OutputPath.create(path, like)
    _write_image(output, output_format, _attach_metadata(array, description, like))


def check_writable(
    path: str | os.PathLike[str],
    *,
    shape: Sequence[int],
    like: Image | None = None,
    picture: bool = False,
) -> None:
    """Raise the error that a later `write` or `write_picture` would raise.

    Everything is checked except the values and the dtype of the array. No file is created.

    Parameters
    ----------
    path : str or path-like
        The file that will be written.
    shape : sequence of int
        The shape of the array that will be written.
    like : Image, optional
        The `like` argument of that call.
    picture : bool
        Whether to check for `write_picture` instead of `write`.

    Raises
    ------
    ValueError, TypeError, OSError
        As `write` and `write_picture` do.
    ModuleNotFoundError
        If the format needs an extra that is not installed.

    Examples
    --------
    >>> check_writable("labels.png", shape=(8, 20, 30))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: cannot write labels.png: PNG cannot store a volume ...; use .tif, .nii.gz or .npy
    """
    description = _describe_array(path, tuple(shape), like, is_labels=not picture)
    output_format = select_output_format(Path(path), description)
    OutputPath.create(path, like)
    if output_format.name == "NIfTI":
        import_optional("nibabel", "medical")
    if output_format.name == "TIFF" and like is not None and like.is_georeferenced:
        import_optional("rasterio", "geo")


def _select_label_dtype(min_label: int, max_label: int) -> np.dtype[Any]:
    """Return the first of `_LABEL_DTYPES` that represents both values."""
    return next(
        np.dtype(dtype)
        for dtype in _LABEL_DTYPES
        if np.iinfo(dtype).min <= min_label and max_label <= np.iinfo(dtype).max
    )


def _describe_array(
    path: str | os.PathLike[str], shape: tuple[int, ...], like: Image | None, *, is_labels: bool
) -> ArrayDescription:
    """Validate `shape` against `like`, and split it into spatial axes and channels."""
    if not (like is None or isinstance(like, Image)):
        raise TypeError(f"like must be a partita.Image or None, got {type(like).__name__}")
    matches_like = like is not None and shape == like.spatial_shape
    spatial_shape = shape
    channel_count = 1
    if not (is_labels or matches_like) and len(shape) > 2 and shape[-1] in (1, 3, 4):
        spatial_shape = shape[:-1]
        channel_count = shape[-1]
    if len(spatial_shape) not in (2, 3) or min(spatial_shape) < 1:
        requirement = "pixels must be a non-empty gray, RGB or RGBA image or a stack of them"
        if is_labels:
            requirement = "labels must be a non-empty 2-D or 3-D array"
        raise ValueError(f"cannot write {path}: {requirement}, got shape {shape}")
    if is_labels and like is not None and not matches_like:
        raise ValueError(
            f"cannot write {path}: labels must have the spatial shape of like, "
            f"{like.spatial_shape}, got {shape}"
        )
    return ArrayDescription(spatial_shape, is_labels, channel_count)


def _attach_metadata(
    array: NDArray[Any], description: ArrayDescription, like: Image | None
) -> Image:
    """Return `array` with the axes and georeferencing of `like`, if their spatial shapes match."""
    is_color = description.channel_count > 1
    channel_letter = "C" if is_color else ""
    icc_profile = like.icc_profile if like is not None and is_color else None
    if like is None or like.spatial_shape != description.spatial_shape:
        spatial_axes = "ZYX"[-len(description.spatial_shape) :]
        return Image(array, spatial_axes + channel_letter, icc_profile=icc_profile)
    axes = like.axes.replace("C", "") + channel_letter
    return replace(like, array=array, axes=axes, mask=None, icc_profile=icc_profile)


def _write_image(
    output: OutputPath, output_format: OutputFormat, image: Image, nodata: int | None = None
) -> None:
    # Each encoder is imported on first use, because it imports its library.
    format_name = output_format.name
    if format_name == "TIFF":
        from partita.io._tiff_write import write_tiff

        write_tiff(output, image, nodata=nodata)
        return
    array = image.array
    is_stack = len(image.spatial_shape) > 2
    with output.open() as file:
        if format_name == "NIfTI":
            from partita.io import _nifti

            _nifti.encode_labels(file, image, compress=output.path.suffix.lower() == ".gz")
        elif format_name == "NumPy":
            from partita.io import _npy

            _npy.encode_array(file, array)
        elif format_name in ("PGM", "PPM"):
            from partita.io import _pnm

            needs_channels = format_name == "PPM" and array.ndim == 2
            _pnm.encode_samples(file, np.dstack([array] * 3) if needs_channels else array)
        elif format_name == "PNG" and not is_stack and array.dtype.kind == "u":
            from partita.io import _png

            _png.encode_samples(file, array, image.icc_profile)
        else:
            from partita.io import _pillow

            frames = array if is_stack else array[None]
            _pillow.encode_frames(file, frames, format_name, image.icc_profile)
