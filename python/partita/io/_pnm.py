"""PBM, PGM, PPM and PFM. Pillow would reduce 16-bit color to 8 bits and rescale labels."""

import math
import re
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from partita._image import Image
from partita.io._decoding import DecodeRequest, create_image, scale_to_8_bits

_COMMENT_PATTERN = rb"#[^\r\n]*+"
_FIELD_PATTERN = rb"(?:\s|" + _COMMENT_PATTERN + rb")++([^\s#]++)"
_HEADER_END_PATTERN = b"(?:" + _COMMENT_PATTERN + rb")?\s"

_PLAIN_PBM = b"P1"
_RAW_PBM = b"P4"
_PLAIN_PGM_OR_PPM = (b"P2", b"P3")
_PFM = (b"Pf", b"PF")
_COLOR_MAGIC_NUMBERS = (b"P3", b"P6", b"PF")


def decode_image(request: DecodeRequest) -> Image:
    data = request.path.read_bytes()
    magic_number = data[:2]
    is_bitmap = magic_number in (_PLAIN_PBM, _RAW_PBM)
    field_count = 2 if is_bitmap else 3
    header = re.match(b"P." + _FIELD_PATTERN * field_count + _HEADER_END_PATTERN, data)
    if header is None:
        raise ValueError("invalid header")
    width = int(header[1])
    height = int(header[2])
    request.check_size((height, width))
    channel_count = 3 if magic_number in _COLOR_MAGIC_NUMBERS else 1
    shape = (height, width, channel_count)
    raster = memoryview(data)[header.end() :]
    if magic_number in _PFM:
        return create_image(_decode_floats(raster, shape, float(header[3])), "YX")

    max_value = 1 if is_bitmap else int(header[3])
    if not 0 < max_value < 65536:
        raise ValueError(f"the maximum value must be from 1 to 65535, got {max_value}")
    samples = _decode_integers(raster, shape, magic_number, max_value)
    if samples.max() > max_value:
        raise ValueError(f"a sample exceeds the maximum value, {max_value}")
    samples = samples.astype(np.uint8 if max_value < 256 else np.uint16).reshape(shape)
    if is_bitmap:
        samples = 1 - samples  # A set bit is black.
    if not request.as_labels:
        samples = scale_to_8_bits(samples, max_value)
    return create_image(samples, "YX")


def _decode_floats(raster: memoryview, shape: tuple[int, ...], scale: float) -> NDArray[np.float32]:
    """Decode a PFM raster, whose rows run from bottom to top."""
    if not abs(scale) > 0:
        raise ValueError(f"the scale must have a sign, which gives the byte order, got {scale}")
    samples = _view_samples(raster, "<f4" if scale < 0 else ">f4", math.prod(shape))
    return samples.reshape(shape)[::-1].astype(np.float32)


def _decode_integers(
    raster: memoryview, shape: tuple[int, int, int], magic_number: bytes, max_value: int
) -> NDArray[Any]:
    sample_count = math.prod(shape)
    if magic_number == _PLAIN_PBM:
        digits = re.sub(_COMMENT_PATTERN + rb"|\s", b"", raster)
        return np.asarray(_view_samples(digits, "u1", sample_count) - ord("0"))
    if magic_number == _RAW_PBM:
        height, width, _ = shape
        bytes_per_row = (width + 7) // 8
        packed_rows = _view_samples(raster, "u1", height * bytes_per_row).reshape(height, -1)
        return np.unpackbits(packed_rows, axis=1, count=width)
    if magic_number in _PLAIN_PGM_OR_PPM:
        tokens = re.sub(_COMMENT_PATTERN, b"", raster).split()
        if len(tokens) < sample_count:
            raise ValueError("truncated")
        return np.array(tokens[:sample_count], dtype=np.uint32)
    return _view_samples(raster, "u1" if max_value < 256 else ">u2", sample_count)


def _view_samples(buffer: memoryview | bytes, dtype: str, sample_count: int) -> NDArray[Any]:
    if len(buffer) < sample_count * np.dtype(dtype).itemsize:
        raise ValueError("truncated")
    return np.frombuffer(buffer, dtype, sample_count)


def encode_samples(file: BinaryIO, samples: NDArray[Any]) -> None:
    """Write uint8 or uint16 samples as a binary PGM, or as a PPM if they have channels."""
    height, width = samples.shape[:2]
    magic_number = "P5" if samples.ndim == 2 else "P6"
    file.write(f"{magic_number}\n{width} {height}\n{np.iinfo(samples.dtype).max}\n".encode())
    file.write(np.ascontiguousarray(samples, samples.dtype.newbyteorder(">")).data)
