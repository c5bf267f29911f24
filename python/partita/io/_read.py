"""Detects a file's format from its content, and dispatches to the decoder."""

import importlib
import operator
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partita._formatting import USER_ERRORS
from partita._image import Image
from partita._labels import as_integer_labels
from partita.io._decoding import ChannelAxis, DecodeRequest, UnreadableFileError
from partita.io._library_settings import library_message_filter

#: The default limit on the pixels in a file, over all its slices or frames.
MAX_PIXELS = 600_000_000

#: NIfTI-1 has the last signature, which ends at this offset.
_SIGNATURE_BYTES = 348
_MAX_DETAIL_CHARACTERS = 160

# MP4 and QuickTime but not the still images that share their layout, Matroska, AVI, MPEG
# streams, Ogg, Flash, Windows Media and raw YUV.
_VIDEO_SIGNATURE = (
    rb"....(ftyp(?!hei|avif|mif1|crx)|moov|mdat|wide|free)|\x1aE\xdf\xa3|RIFF....AVI "
    rb"|\0\0\x01[\xb3\xba]|(....)?G.{187}(....)?G|OggS|FLV|0&\xb2u|YUV4MPEG"
)


class _InputFormat(NamedTuple):
    #: The module of `partita.io` whose `decode_image` reads it.
    module_name: str
    #: A regular expression for the leading bytes.
    signature: bytes
    suffixes: tuple[str, ...]


_INPUT_FORMATS = {
    "PNG": _InputFormat("_png", rb"\x89PNG", (".png", ".apng")),
    "JPEG": _InputFormat("_pillow", rb"\xff\xd8\xff", (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo")),
    "WebP": _InputFormat("_pillow", rb"RIFF....WEBP", (".webp",)),
    "BMP": _InputFormat("_pillow", rb"BM", (".bmp",)),
    "GIF": _InputFormat("_pillow", rb"GIF8[79]a", (".gif",)),
    "PNM": _InputFormat("_pnm", rb"P[1-6fF][\s#]", (".pbm", ".pgm", ".ppm", ".pnm", ".pfm")),
    "TIFF": _InputFormat("_tiff", rb"II[*+]\0|MM\0[*+]", (".tif", ".tiff", ".btf")),
    "NumPy": _InputFormat("_npy", rb"\x93NUMPY", (".npy",)),
    "NIfTI": _InputFormat("_nifti", rb"\x1f\x8b|.{344}n\+1\0|....n\+2\0", (".nii", ".nii.gz")),
    # No suffixes, so that the listing of a directory's images excludes videos.
    "video": _InputFormat("_video", _VIDEO_SIGNATURE, ()),
}

#: Suffixes of readable files, for ``path.name.lower().endswith(SUFFIXES)``.
SUFFIXES = tuple(suffix for entry in _INPUT_FORMATS.values() for suffix in entry.suffixes)


def read(
    path: str | os.PathLike[str],
    *,
    max_pixels: int = MAX_PIXELS,
    channel_axis: ChannelAxis = "auto",
    series: int = 0,
) -> Image:
    """Read an image, volume or animation with its metadata.

    Parameters
    ----------
    path : str or path-like
        A PNG, JPEG, WebP, BMP, GIF, PNM, TIFF, NIfTI, .npy or video file. The format is detected
        from the content, not from the name.
    max_pixels : int
        A file whose header declares more pixels is rejected. Four bands count as one pixel.
    channel_axis : int, None or "auto"
        For a .npy file, which names no axes: the axis of the bands, or None for a volume.
        For a TIFF stack, 0 reads the pages as bands.
    series : int
        The index of the image in a TIFF that contains several, such as pages of different sizes.

    Returns
    -------
    image : Image
        The pixels, with the file's orientation tag applied and any channels last.

    Raises
    ------
    ValueError
        If the file is corrupt, too large or in an unsupported format. The message is one line.
    OSError
        If the file is missing or cannot be opened.

    See Also
    --------
    read_labels, frames

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     np.save(f"{directory}/bands.npy", np.zeros((6, 20, 30)))
    ...     image = read(f"{directory}/bands.npy", channel_axis=0)
    >>> image.axes, image.array.shape
    ('YXC', (20, 30, 6))
    """
    if channel_axis is not None and channel_axis != "auto":
        channel_axis = _as_integer("channel_axis", channel_axis, '"auto", None or an integer')
    series = _as_integer("series", series)
    request = DecodeRequest(Path(path), max_pixels, channel_axis=channel_axis, series=series)
    return replace(_decode_file(request), path=request.path.absolute())


def read_labels(
    path: str | os.PathLike[str], *, max_pixels: int = MAX_PIXELS
) -> NDArray[np.integer]:
    """Read a label map or mask as the integers that it stores.

    A palette file gives its indices, and no value is scaled.

    Parameters
    ----------
    path : str or path-like
        A file in any format of `read`. Floats must have integer values, and the channels of a
        color file must be equal.
    max_pixels : int
        A file whose header declares more pixels is rejected.

    Returns
    -------
    labels : ndarray of int, with the spatial shape of the file
        A `partita.ClassMap` if the file is a TIFF that declares -1 as nodata.

    Raises
    ------
    ValueError
        If the values are not labels, or as `read` does.
    OSError
        If the file is missing or cannot be opened.

    See Also
    --------
    read, write

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     np.save(f"{directory}/labels.npy", [[0.0, 2.0]])
    ...     read_labels(f"{directory}/labels.npy")
    array([[0, 2]], dtype=int32)
    """
    return _decode_file(DecodeRequest(Path(path), max_pixels, as_labels=True)).array


def read_size(path: Path, channel_axis: ChannelAxis) -> tuple[Sequence[int], int] | None:
    """Return the spatial shape and the channel count from a file's header, or None on an error."""
    with suppress(*USER_ERRORS):
        try:
            _decode_file(_HeaderRequest(path, sys.maxsize, channel_axis=channel_axis))
        except _HeaderDecoded as header:
            return header.args[0], header.args[1]
    return None


class _HeaderDecoded(BaseException):
    """Stops a decoder after the header. Its handlers of corrupt data catch only `Exception`."""


class _HeaderRequest(DecodeRequest):
    def check_size(self, spatial_shape: Sequence[int], channel_count: int = 1) -> None:
        raise _HeaderDecoded([int(length) for length in spatial_shape], int(channel_count))


def _as_integer(name: str, value: Any, expected: str = "an integer") -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be {expected}, got {value!r}") from None


def _decode_file(request: DecodeRequest) -> Image:
    if not request.max_pixels >= 1:
        raise ValueError(f"max_pixels must be at least 1, got {request.max_pixels!r}")
    format_name = detect_format(request.path)
    decoder = importlib.import_module(f"partita.io.{_INPUT_FORMATS[format_name].module_name}")
    with wrap_decoder_errors(request.path, format_name):
        if request.series and format_name != "TIFF":
            raise UnreadableFileError(
                f"series must be 0 because a {format_name} file contains one image, "
                f"got {request.series}"
            )
        with library_message_filter:
            image: Image = decoder.decode_image(request)
        dtype = image.array.dtype
        if dtype.kind not in "buif":
            raise UnreadableFileError(f"values must be real numbers, got dtype {dtype}")
        if not dtype.isnative:
            image = replace(image, array=image.array.astype(dtype.newbyteorder("=")))
        return _convert_to_labels(image) if request.as_labels else image


@contextmanager
def wrap_decoder_errors(path: Path, format_name: str) -> Iterator[None]:
    """Convert a decoder's exception to a one-line ValueError that names `path`."""
    try:
        yield
    except UnreadableFileError as error:
        raise _create_read_error(path, str(error)) from None
    except MemoryError, ModuleNotFoundError:
        raise
    except Exception as error:  # Decoders raise exceptions of every type on corrupt data.
        detail = str(error)[:_MAX_DETAIL_CHARACTERS] or type(error).__name__
        reason = f"corrupt or unsupported {format_name} ({detail})"
        raise _create_read_error(path, reason) from error


def detect_format(path: Path) -> str:
    """Return the name of the format whose signature the file has."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise _create_read_error(path, "it is not a regular file")
    with path.open("rb") as file:
        leading_bytes = file.read(_SIGNATURE_BYTES)
    if not leading_bytes:
        raise _create_read_error(path, "it is empty")
    for format_name, input_format in _INPUT_FORMATS.items():
        if re.match(input_format.signature, leading_bytes, re.DOTALL):
            return format_name
    raise _create_read_error(path, f"not a known image format ({', '.join(_INPUT_FORMATS)})")


def _create_read_error(path: Path, reason: str) -> ValueError:
    return ValueError(" ".join(f"cannot read {path}: {reason}".splitlines()))


def _convert_to_labels(image: Image) -> Image:
    values = image.array
    if image.channel_axis is not None:
        if not (values == values[..., :1]).all():
            raise UnreadableFileError(
                f"labels must have one value per pixel, got {values.shape[-1]} channels that differ"
            )
        values = values[..., 0].copy()
    if values.dtype.kind == "b":
        values = values.astype(np.uint8)
    elif values.dtype.kind == "f":
        values = _round_float_labels(values, image.mask)
    return Image(values, image.axes.replace("C", ""))


def _round_float_labels(values: NDArray[Any], mask: NDArray[np.bool_] | None) -> NDArray[Any]:
    """Convert integer-valued floats to integers, with 0 at non-finite and masked pixels."""
    is_valid = np.isfinite(values)
    if mask is not None:
        is_valid &= mask
    values = np.where(is_valid, values, 0)
    rounded = np.rint(values)
    # The tolerance is for NIfTI's scale slope, which can store 1 as 0.99999997.
    values = np.where(np.isclose(values, rounded, rtol=1e-7, atol=1e-4), rounded, values)
    try:
        labels = as_integer_labels("labels", values)
    except ValueError as error:
        raise UnreadableFileError(str(error)) from None
    return labels.astype(np.int32) if float(np.abs(rounded).max()) < 2**31 else labels
