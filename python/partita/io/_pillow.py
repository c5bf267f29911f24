"""JPEG, WebP, BMP, GIF and animated PNG, through Pillow."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np
import PIL.Image
import PIL.ImageFile
from numpy.typing import NDArray

from partita._image import Image
from partita.io._decoding import (
    ORIENTATION_TAG,
    DecodeRequest,
    apply_orientation,
    attach_icc_profile,
    compute_aspect_spacing,
    create_image,
)
from partita.io._library_settings import SharedContext

_PLUGINS_BY_FIRST_BYTE = {b"\xff": "Jpeg", b"R": "WebP", b"B": "Bmp", b"G": "Gif", b"\x89": "Png"}
_PIXELS_PER_STRIP = 2**17
_FRAME_DURATION_MS = 100
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    # Chroma subsampling would desaturate boundaries that are one pixel wide.
    "JPEG": {"quality": 95, "subsampling": 0},
    "PNG": {"compress_level": 1},
    "WebP": {"lossless": True, "exact": True, "method": 0, "quality": 0},
    "GIF": {"disposal": 2},
}

_JPEG_HUFFMAN_TABLE = b"\xff\xc4"
_JPEG_START_OF_SCAN = b"\xff\xda"
_JPEG_END_OF_IMAGE = b"\xff\xd9"
_JPEG_LOOKAHEAD_BYTES = 16
_GIF_IMAGE_SEPARATOR = b","
_GIF_EXTENSION_INTRODUCER = b"!"
_GIF_TRAILER = b";"


@contextmanager
def _override_pillow_settings() -> Iterator[None]:
    """Make Pillow reject truncated files, and restore its global settings on exit."""
    saved_max_pixels = PIL.Image.MAX_IMAGE_PIXELS
    saved_load_truncated = PIL.ImageFile.LOAD_TRUNCATED_IMAGES
    PIL.ImageFile.LOAD_TRUNCATED_IMAGES = False
    try:
        yield
    finally:
        PIL.Image.MAX_IMAGE_PIXELS = saved_max_pixels
        PIL.ImageFile.LOAD_TRUNCATED_IMAGES = saved_load_truncated


_pillow_settings = SharedContext(_override_pillow_settings)


def decode_image(request: DecodeRequest) -> Image:
    with _pillow_settings:
        # The limit is increased, not disabled: GIF and WebP allocate while they are being opened.
        PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS or 0, request.max_pixels)
        try:
            return _decode_bytes(request.path.read_bytes(), request)
        except PIL.Image.DecompressionBombError:
            raise request.create_size_error("its header declares too many pixels") from None
        except PIL.UnidentifiedImageError:
            raise ValueError("invalid header") from None


def _decode_bytes(data: bytes, request: DecodeRequest) -> Image:
    plugin = _PLUGINS_BY_FIRST_BYTE[data[:1]]
    importlib.import_module(f"PIL.{plugin}ImagePlugin")
    stream = BytesIO(data)
    with PIL.Image.open(stream, formats=[plugin]) as pil_image:
        request.check_size((pil_image.height, pil_image.width))
        if plugin == "Jpeg":
            _remove_jpeg_end_marker(data, stream)
            frame_indices = range(1)  # Further images are previews, depth maps or gain maps.
        else:
            # An animated PNG may start with a default image that is not one of its frames.
            first_index = 1 if pil_image.info.get("default_image") else 0
            frame_indices = range(first_index, getattr(pil_image, "n_frames", 1))
        if plugin == "Gif":
            _check_gif_trailer(data)
        if len(frame_indices) > 1:
            image = create_image(_decode_animation(pil_image, frame_indices, request), "TYX")
        else:
            pil_image.seek(frame_indices[0])
            image = create_image(_decode_frame(pil_image, request), "YX")
        density = pil_image.info.get("jfif_density", pil_image.info.get("dpi"))
        image = replace(image, spacing=compute_aspect_spacing(image.axes, density))
        image = attach_icc_profile(image, pil_image.info.get("icc_profile"))
        return apply_orientation(image, read_orientation(pil_image))


def _remove_jpeg_end_marker(data: bytes, stream: BytesIO) -> None:
    """Make the decoding of a truncated scan fail. libjpeg would fill the missing rows with gray."""
    scan_start = stream.tell()
    scan_end = data.find(_JPEG_END_OF_IMAGE, scan_start)
    if scan_end < 0:
        raise ValueError("truncated")
    is_huffman_coded = _JPEG_HUFFMAN_TABLE in data[:scan_start]
    if is_huffman_coded and data.find(_JPEG_START_OF_SCAN, scan_start, scan_end) < 0:
        # A single Huffman scan needs no end marker, only a few bytes for the decoder's
        # lookahead. Without the marker, a truncated scan exhausts the input.
        stream.seek(scan_end)
        stream.write(bytes(_JPEG_LOOKAHEAD_BYTES))
        stream.truncate()


def _check_gif_trailer(data: bytes) -> None:
    """Raise if the trailer is missing. Pillow would return the frames before the truncation."""
    offset = 13 + _get_gif_color_table_bytes(data[10])
    while (block_type := data[offset : offset + 1]) != _GIF_TRAILER:
        if not block_type:
            raise ValueError("truncated")
        if block_type == _GIF_IMAGE_SEPARATOR:
            offset += 11 + _get_gif_color_table_bytes(data[offset + 9])
        elif block_type == _GIF_EXTENSION_INTRODUCER:
            offset += 2
        else:
            offset += 1
            continue
        # Each sub-block starts with its length, and a length of 0 ends the block.
        while offset < len(data) and data[offset]:
            offset += data[offset] + 1
        offset += 1


def _get_gif_color_table_bytes(packed_fields: int) -> int:
    has_color_table = packed_fields & 0x80
    color_count = 2 << (packed_fields & 0x07)
    return 3 * color_count if has_color_table else 0


def _decode_frame(pil_image: PIL.Image.Image, request: DecodeRequest) -> NDArray[Any]:
    pil_image.load()
    if request.as_labels and pil_image.mode in ("P", "1"):
        return np.asarray(pil_image).astype(np.uint8)
    mode = "L" if pil_image.mode in ("1", "L", "LA") else "RGB"
    if pil_image.has_transparency_data:
        mode += "A"
    width, height = pil_image.size
    samples = np.empty((height, width, len(mode)), np.uint8)
    # Strips fit in the cache, and avoid two full copies of a large photo.
    strip_height = max(1, _PIXELS_PER_STRIP // width)
    for top in range(0, height, strip_height):
        bottom = min(top + strip_height, height)
        strip = pil_image.crop((0, top, width, bottom))
        if strip.mode != mode:
            strip = strip.convert(mode)
        samples[top:bottom] = np.asarray(strip).reshape(-1, width, len(mode))
    return samples


def _decode_animation(
    pil_image: PIL.Image.Image, frame_indices: range, request: DecodeRequest
) -> NDArray[Any]:
    shape = (len(frame_indices), pil_image.height, pil_image.width)
    request.check_size(shape)
    is_16_bit = pil_image.mode == "I;16"
    samples = np.empty(shape, np.uint16) if is_16_bit else np.empty((*shape, 4), np.uint8)
    for output_index, frame_index in enumerate(frame_indices):
        pil_image.seek(frame_index)
        samples[output_index] = np.asarray(pil_image if is_16_bit else pil_image.convert("RGBA"))
    return samples


def read_orientation(source: PIL.Image.Image | bytes) -> object:
    """Return the orientation tag of an image or EXIF block, or None if the EXIF is corrupt."""
    try:
        if isinstance(source, bytes):
            exif = PIL.Image.Exif()
            exif.load(source)
        else:
            exif = source.getexif()
        return exif.get(ORIENTATION_TAG)
    except Exception:
        return None


def encode_frames(
    file: BinaryIO, frames: NDArray[Any], format_name: str, icc_profile: bytes | None
) -> None:
    """Write a still image or an animation. The first axis of `frames` is time."""
    if format_name == "GIF" and frames.shape[3:] == (4,):
        # GIF has binary transparency, and Pillow would make every alpha above 0 opaque.
        frames = np.where(frames[..., 3:] > 127, frames | np.uint8([0, 0, 0, 255]), 0)
    first_frame, *other_frames = map(PIL.Image.fromarray, frames)
    options = dict(_SAVE_OPTIONS.get(format_name, {}))
    if other_frames:
        options.update(
            save_all=True, append_images=other_frames, duration=_FRAME_DURATION_MS, loop=0
        )
    first_frame.save(file, format_name, icc_profile=icc_profile, **options)
