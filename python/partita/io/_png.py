"""PNG through libpng, which keeps 16-bit color and applies tRNS at every bit depth."""

import struct
import zlib
from dataclasses import replace
from typing import Any, BinaryIO

import imagecodecs
from numpy.typing import NDArray
from PIL.PngImagePlugin import putchunk

from partita._image import Image
from partita.io import _pillow
from partita.io._decoding import (
    DecodeRequest,
    apply_orientation,
    attach_icc_profile,
    compute_aspect_spacing,
    create_image,
)

_PALETTE_COLOR_TYPE = 3
_SIGNATURE_BYTES = 8
#: The signature and the IHDR chunk.
_HEADER_BYTES = 33
_MAX_PROFILE_BYTES = 2**24
#: The chunks that affect pixel values. Only their checksums are verified.
_PIXEL_CHUNK_TYPES = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"fdAT", b"fcTL")


def decode_image(request: DecodeRequest) -> Image:
    data = request.path.read_bytes()
    width, height, bit_depth, color_type = struct.unpack_from(">IIBB", data, 16)
    request.check_size((height, width))
    chunks = _parse_chunks(data)
    if b"fdAT" in chunks:
        return _pillow.decode_image(request)
    samples = imagecodecs.png_decode(data)
    if request.as_labels and color_type == _PALETTE_COLOR_TYPE:
        # libpng has validated the pixels, but only Pillow returns their palette indices.
        return _pillow.decode_image(request)
    if request.as_labels and bit_depth < 8:
        samples //= 255 // (2**bit_depth - 1)
    image = create_image(samples, "YX")
    if len(chunks.get(b"pHYs", b"")) == 9:
        density = struct.unpack_from(">II", chunks[b"pHYs"])
        image = replace(image, spacing=compute_aspect_spacing(image.axes, density))
    if b"iCCP" in chunks:
        image = attach_icc_profile(image, _decode_profile(bytes(chunks[b"iCCP"])))
    if b"eXIf" in chunks:
        image = apply_orientation(image, _pillow.read_orientation(bytes(chunks[b"eXIf"])))
    return image


def _decode_profile(chunk: bytes) -> bytes | None:
    """Return the profile in an iCCP chunk. A corrupt one does not invalidate the pixels."""
    _, _, compressed = chunk.partition(b"\0\0")
    decompressor = zlib.decompressobj()
    try:
        profile = decompressor.decompress(compressed, _MAX_PROFILE_BYTES)
    except zlib.error:
        return None
    return profile if decompressor.eof else None


def _parse_chunks(data: bytes) -> dict[bytes, memoryview]:
    """Return the last chunk of each type. Raise if the file is truncated or a checksum is wrong."""
    chunks: dict[bytes, memoryview] = {}
    view = memoryview(data)
    # A chunk is its length, its type, its data, and the CRC of its type and data.
    chunk_start = _SIGNATURE_BYTES
    while b"IEND" not in chunks:
        type_start = chunk_start + 4
        data_start = type_start + 4
        data_end = data_start + int.from_bytes(data[chunk_start:type_start])
        chunk_end = data_end + 4
        if chunk_end > len(data):
            raise ValueError("truncated")
        chunk_type = data[type_start:data_start]
        checksum = int.from_bytes(data[data_end:chunk_end])
        if chunk_type in _PIXEL_CHUNK_TYPES and zlib.crc32(view[type_start:data_end]) != checksum:
            raise ValueError(f"wrong checksum in {chunk_type.decode()}")
        chunks[chunk_type] = view[data_start:data_end]
        chunk_start = chunk_end
    return chunks


def encode_samples(file: BinaryIO, samples: NDArray[Any], icc_profile: bytes | None) -> None:
    """Write uint8 or uint16 samples, with the filter and strategy that suit constant regions."""
    png = imagecodecs.PNG
    # The encoder also checks the stride of an axis of length 1, which NumPy leaves arbitrary.
    rows = samples.ravel().reshape(samples.shape)
    data = imagecodecs.png_encode(rows, 1, strategy=png.STRATEGY.RLE, filter=png.FILTER.UP)
    file.write(data[:_HEADER_BYTES])
    if icc_profile is not None:
        putchunk(file, b"iCCP", b"ICC Profile\0\0", zlib.compress(icc_profile))
    file.write(memoryview(data)[_HEADER_BYTES:])
