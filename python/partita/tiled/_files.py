"""Opens files as rasters."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita import _resources, io
from partita.io._read import detect_format, wrap_decoder_errors
from partita.tiled import _zarr
from partita.tiled._dask_arrays import to_channels_last
from partita.tiled._layout import Box
from partita.tiled._raster import Raster


def open_file(path: Path, channel_axis: Any) -> Raster:
    """Open Zarr, TIFF or .npy for windowed reads, or decode any other format in full."""
    if path.is_dir():
        return _zarr.open_directory(path, channel_axis).replace_header(path=path)
    match detect_format(path):
        case "TIFF":
            from partita.tiled import _tiff

            raster = _tiff.open_tiff(path, channel_axis)
        case "NumPy":
            raster = Raster.from_samples(to_channels_last(_NpyArray(path), channel_axis))
        case _:
            image = io.read(path, max_pixels=_get_max_decoded_pixels(), channel_axis=channel_axis)
            raster = Raster.from_image(image).replace_header(alpha=None)
    return raster.replace_header(path=path)


def open_mask(path: Path) -> Any:
    """Return the stored values of a single-channel file."""
    if path.is_dir():
        return _zarr.open_directory(path, None).samples[..., 0]
    match detect_format(path):
        case "TIFF":
            from partita.tiled import _tiff

            samples = _tiff.open_tiff(path, "auto", as_labels=True).samples
            return samples[..., 0] if samples.shape[-1] == 1 else samples.any(axis=-1)
        case "NumPy":
            return _NpyArray(path)
    return io.read_labels(path, max_pixels=_get_max_decoded_pixels())


def _get_max_decoded_pixels() -> int:
    return int(min(_resources.get_available_memory() / 8, sys.maxsize)) + 1


class _NpyArray:
    """Maps the file for each read, so that it pickles as a path and keeps no pages resident."""

    chunks = None

    def __init__(self, path: Path) -> None:
        self.path = path
        memory_map = self._map_file()
        self.shape = memory_map.shape
        self.dtype = memory_map.dtype
        self.ndim = memory_map.ndim

    def _map_file(self) -> Any:
        with wrap_decoder_errors(self.path, "NumPy"):
            return np.load(self.path, mmap_mode="r")

    def __getitem__(self, box: Box) -> NDArray[Any]:
        return np.array(self._map_file()[box])
