"""NumPy's .npy files, which name no axes."""

import math
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from partita._image import Image
from partita._input import resolve_channel_axis
from partita.io._decoding import DecodeRequest, UnreadableFileError


def decode_image(request: DecodeRequest) -> Image:
    with request.path.open("rb") as file:
        is_version_1 = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if dtype.kind not in "buif":
            raise UnreadableFileError(f"values must be real numbers, got dtype {dtype}")
        try:
            axis = resolve_channel_axis(shape, None if request.as_labels else request.channel_axis)
        except ValueError as error:
            raise UnreadableFileError(str(error)) from None
        spatial_shape = [length for index, length in enumerate(shape) if index != axis]
        request.check_size(spatial_shape, 1 if axis is None else shape[axis])
        if file.tell() + math.prod(shape) * dtype.itemsize > request.path.stat().st_size:
            raise ValueError("truncated")
        file.seek(0)
        array = npy.read_array(file, allow_pickle=False)
    spatial_axes = "ZYX"[-len(spatial_shape) :]
    if axis is None:
        return Image(array, spatial_axes)
    return Image(np.moveaxis(array, axis, -1), spatial_axes + "C")


def encode_array(file: BinaryIO, array: NDArray[Any]) -> None:
    np.save(file, array, allow_pickle=False)


def encode_strips(file: BinaryIO, template: NDArray[Any], strips: Iterable[NDArray[Any]]) -> None:
    """Write an array with the shape and dtype of `template` from consecutive strips, in C order."""
    header = {"descr": template.dtype.str, "fortran_order": False, "shape": template.shape}
    npy.write_array_header_1_0(file, header)
    for strip in strips:
        file.write(np.ascontiguousarray(strip).data)
