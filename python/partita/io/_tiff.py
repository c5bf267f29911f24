"""Reads TIFF through tifffile: selects the series, checks for truncation, and names the axes."""

import math
import struct
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from partita._class_map import NODATA_CLASS, ClassMap
from partita._image import Image
from partita.io import _geotiff
from partita.io._decoding import (
    ORIENTATION_TAG,
    DecodeRequest,
    UnreadableFileError,
    apply_orientation,
    attach_icc_profile,
    drop_trivial_mask,
    normalize_alpha,
)
from partita.io._tiff_samples import find_alpha_index, interpret_samples, read_nodata
from partita.io._tiff_spacing import read_spacing

# Bit depth, description, strips, palette, tiles, alpha, sample format, JPEG tables and nodata.
_CRITICAL_TAGS = (258, 270, 273, 279, 320, 324, 325, 338, 339, 347, 42113)
_MAX_TRAILING_PADDING_BYTES = 32


def decode_image(request: DecodeRequest) -> Image:
    with tifffile.TiffFile(request.path) as tiff:
        series_list = select_series(tiff, request)
        page = series_list[0].keyframe
        samples, axes = _read_samples(series_list, request)
        alpha_index = find_alpha_index(samples, page)
        alpha = None if alpha_index is None else normalize_alpha(samples[..., alpha_index])
        pages = [series_page for series in series_list for series_page in series]
        samples, mask, is_color = interpret_samples(
            samples, page, pages, as_labels=request.as_labels
        )
        mask = _combine_with_mask_page(mask, tiff, samples.shape[:-1])
        spacing, unit = read_spacing(tiff, series_list[0], axes)
        if samples.shape[-1] == 1:
            image = Image(samples[..., 0], axes)
        else:
            image = Image(samples, axes + "C", color="auto" if is_color else False)
        image = replace(image, mask=mask, alpha=alpha, spacing=spacing, unit=unit)
        image = attach_icc_profile(image, page.iccprofile)
        if request.as_labels and samples.dtype.kind == "i" and read_nodata(page) == NODATA_CLASS:
            image = replace(image, array=ClassMap(image.array))
        if axes == "YX" and not request.as_labels and _geotiff.is_georeferenced(request.path, page):
            # The affine transform defines the orientation, and GDAL ignores the tag.
            return _geotiff.attach_georeferencing(image, request.path, page)
        return apply_orientation(image, page.tags.valueof(ORIENTATION_TAG))


def _read_samples(series_list: list[Any], request: DecodeRequest) -> tuple[NDArray[Any], str]:
    """Return the stored samples with one channel axis last, and the spatial axes' letters."""
    stored_shape, spatial_axes, channel_axes, axis_letters = compute_axis_layout(
        series_list, request
    )
    spatial_shape = [stored_shape[axis] for axis in spatial_axes]
    channel_count = math.prod(stored_shape[axis] for axis in channel_axes)
    request.check_size(spatial_shape, channel_count)
    for series in series_list:
        check_series_data(series, request)
    if len(series_list) > 1:
        array = np.stack([series.asarray() for series in series_list])
    else:
        array = series_list[0].asarray()
    axis_order = spatial_axes + channel_axes
    array = np.moveaxis(array.reshape(stored_shape), axis_order, range(len(axis_order)))
    return np.ascontiguousarray(array).reshape(*spatial_shape, channel_count), axis_letters


def select_series(tiff: Any, request: DecodeRequest) -> list[Any]:
    """Return the series of the requested image. Raise if a page or a critical tag is missing."""
    _check_page_chain(tiff)
    _check_critical_tags(tiff)
    resolve_single_page_imagej(tiff)
    return _select_image(tiff, request.series)


def compute_axis_layout(
    series_list: list[Any], request: DecodeRequest
) -> tuple[tuple[int, ...], list[int], list[int], str]:
    """Return the stored shape, followed by the results of `_classify_axes`."""
    shape = series_list[0].shape
    letters = series_list[0].axes
    if len(series_list) > 1:
        shape = (len(series_list), *shape)
        letters = "I" + letters
    return shape, *_classify_axes(shape, letters, request)


def _select_image(tiff: Any, index: int) -> list[Any]:
    """Return the series of image `index`: one, or several if a stack was written page by page."""
    candidates = [
        series
        for series in tiff.series
        if not (series.keyframe.is_reduced or series.keyframe.is_mask)
    ]
    candidates = candidates or tiff.series
    layouts = {
        (series.shape, series.axes, series.dtype, series.keyframe.photometric)
        for series in candidates
    }
    has_single_pages = all(series.kind == "shaped" and len(series) == 1 for series in candidates)
    is_one_stack = len(layouts) == 1 and has_single_pages
    images = [candidates] if is_one_stack else [[series] for series in candidates]
    if not 0 <= index < len(images):
        raise UnreadableFileError(f"series must be from 0 to {len(images) - 1}, got {index}")
    return images[index]


def _classify_axes(
    shape: tuple[int, ...], letters: str, request: DecodeRequest
) -> tuple[list[int], list[int], str]:
    """Return the indices of the spatial axes, those of the channel axes, and spatial letters."""
    if letters == "CYXS":  # Writers that are given no axes label the pages of a stack as channels.
        letters = "IYXS"
    # These axes are kept even if their length is 1.
    required_letters = "TZYX" if len(letters.replace("S", "")) <= 3 else "YX"
    kept_axes = [
        axis for axis, letter in enumerate(letters) if shape[axis] > 1 or letter in required_letters
    ]
    channel_axes = [axis for axis in kept_axes if letters[axis] in "CSE"]
    spatial_axes = [axis for axis in kept_axes if axis not in channel_axes]
    requested_axis = request.channel_axis
    if isinstance(requested_axis, int) and not channel_axes and len(spatial_axes) > 2:
        if not -len(spatial_axes) <= requested_axis < len(spatial_axes):
            raise UnreadableFileError(
                f"channel_axis must be an axis of the stack of shape {shape}, got {requested_axis}"
            )
        channel_axes = [spatial_axes.pop(requested_axis)]
    if not 2 <= len(spatial_axes) <= 4:
        raise UnreadableFileError(
            f"expected 2 to 4 spatial axes, got axes {letters} of shape {shape}"
        )
    spatial_letters = [letters[axis] for axis in spatial_axes]
    return spatial_axes, channel_axes, _replace_unknown_letters(spatial_letters)


def _replace_unknown_letters(letters: list[str]) -> str:
    """Give each axis that is not T, Z, Y or X an unused one of those, starting at the last axis."""
    unused_letters = [letter for letter in "XYZT" if letter not in letters]
    axes = ""
    for letter in reversed(letters):
        known_letter = letter if letter in "TZYX" else unused_letters.pop(0)
        axes = known_letter + axes
    return axes


def _check_page_chain(tiff: Any) -> None:
    """Raise at an invalid page offset. tifffile would return the pages before it."""
    if len(tiff.pages) == 0:
        raise ValueError("no pages")
    tiff_format = tiff.tiff
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    offset_bytes = tiff.filehandle.read(tiff_format.offsetsize)
    is_truncated = len(offset_bytes) < tiff_format.offsetsize
    if is_truncated or struct.unpack(tiff_format.offsetformat, offset_bytes)[0] != 0:
        raise ValueError("truncated: pages are missing")


def _check_critical_tags(tiff: Any) -> None:
    """Raise if the value of a critical tag is past the end of the file. tifffile would skip it."""
    file = tiff.filehandle
    tiff_format = tiff.tiff
    page = tiff.pages.first
    file.seek(page.offset)
    (tag_count,) = struct.unpack(tiff_format.tagnoformat, file.read(tiff_format.tagnosize))
    entries = file.read(tag_count * tiff_format.tagsize)
    entry_format = f"{tiff_format.byteorder}H{tiff_format.tagsize - 2}x"
    for (code,) in struct.iter_unpack(entry_format, entries):
        if code in _CRITICAL_TAGS and code not in page.tags:
            raise ValueError(f"truncated: its {tifffile.TIFF.TAGS[code]} is missing")


def resolve_single_page_imagej(tiff: Any) -> None:
    """Ignore the ImageJ metadata of a slice that was copied out of a stack.

    A large ImageJ stack also has one page, which the data of its other slices follows. In both
    cases the description has the slice count of the full stack.
    """
    if not tiff.is_imagej or len(tiff.pages) != 1:
        return
    page = tiff.pages.first
    declared_slice_count = tiff.imagej_metadata.get("images", 1)
    if declared_slice_count == 1:
        return
    tag_end_offsets = [tag.valueoffset + tag.valuebytecount for tag in page.tags]
    page_end_offset = max(*tag_end_offsets, _get_data_end_offset(page))
    if tiff.filehandle.size <= page_end_offset + _MAX_TRAILING_PADDING_BYTES:
        tiff.is_imagej = False
    elif tiff.filehandle.size < page.dataoffsets[0] + declared_slice_count * page.nbytes:
        raise ValueError("truncated: slices are missing")


def _get_data_end_offset(page: Any) -> int:
    segments = zip(page.dataoffsets, page.databytecounts, strict=False)
    return int(max(offset + byte_count for offset, byte_count in segments))


def check_series_data(series: Any, request: DecodeRequest) -> None:
    """Raise if a page, strip or tile is missing. tifffile would fill it with zeros."""
    keyframe = series.keyframe
    if keyframe.is_tiled:
        request.check_size(keyframe.tile, keyframe.samplesperpixel)
    if series.dataoffset is not None:
        if series.dataoffset + series.nbytes > series.parent.filehandle.size:
            raise ValueError("truncated")
        return
    for page in series:
        if page is None:
            raise ValueError("some of its planes are missing")
        segment_count = min(len(page.dataoffsets), len(page.databytecounts))
        if segment_count < math.prod(keyframe.chunked):
            raise ValueError("some of its strips or tiles are missing")
        if _get_data_end_offset(page) > page.parent.filehandle.size:
            raise ValueError("truncated")


def _combine_with_mask_page(
    mask: NDArray[np.bool_] | None, tiff: Any, spatial_shape: tuple[int, ...]
) -> NDArray[np.bool_] | None:
    """Intersect `mask` with the transparency mask that GDAL stores as a separate page."""
    for series in tiff.series:
        if series.keyframe.is_mask and series.shape == spatial_shape:
            page_mask = series.asarray() != 0
            return drop_trivial_mask(page_mask if mask is None else page_mask & mask)
    return mask
