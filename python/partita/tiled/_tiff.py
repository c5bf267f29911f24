"""Reads a TIFF in windows, and interprets its samples as `partita.io.read` does."""

import math
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from partita._extras import import_optional
from partita.io import _geotiff, _tiff
from partita.io._decoding import ORIENTATION_TAG, DecodeRequest, UnreadableFileError
from partita.io._library_settings import library_message_filter
from partita.io._read import wrap_decoder_errors
from partita.io._tiff_samples import compute_valid_mask, interpret_samples
from partita.io._tiff_spacing import read_spacing
from partita.tiled._dask_arrays import to_dask_array
from partita.tiled._layout import Box, Index
from partita.tiled._raster import Raster

_TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)
_Y_FLIPPED_ORIENTATIONS = (3, 4, 7, 8)
_X_FLIPPED_ORIENTATIONS = (2, 3, 6, 7)


def open_tiff(path: Path, channel_axis: Any, *, as_labels: bool = False) -> Raster:
    request = DecodeRequest(path, sys.maxsize, channel_axis=channel_axis)
    with wrap_decoder_errors(path, "TIFF"), library_message_filter, tifffile.TiffFile(path) as tiff:
        series_list = _tiff.select_series(tiff, request)
        array = _TiffArray.from_series(tiff, series_list, request, as_labels=as_labels)
        page = series_list[0].keyframe
        spacing, unit = read_spacing(tiff, series_list[0], array.axes)
        header: dict[str, Any] = {
            "axes": array.axes + "C",
            "spacing": spacing,
            "unit": unit,
            "color": "auto" if array.is_color else False,
        }
        masks = []
        for series in tiff.series:
            if series.keyframe.is_mask and series.shape == array.shape[:-1]:
                mask = _TiffArray.from_series(tiff, [series], request, as_labels=True)
                masks.append(mask.to_dask_array())
                break
        orientation = page.tags.valueof(ORIENTATION_TAG)
        if array.axes == "YX" and not as_labels and _geotiff.is_georeferenced(path, page):
            with _geotiff.open_dataset(path, page.index) as dataset:
                header |= _geotiff.read_georeferencing(dataset)
                if path.with_name(f"{path.name}.aux.xml").is_file():
                    array = replace(array, sidecar_nodata=dataset.nodata)
            mask_path = path.with_name(f"{path.name}.msk")
            if mask_path.is_file():
                masks.append(open_tiff(mask_path, "auto", as_labels=True).samples)
            orientation = None
    samples = _apply_orientation(array.to_dask_array(), orientation)
    masks = [_apply_orientation(mask, orientation)[..., 0] for mask in masks]
    if orientation in _TRANSPOSED_ORIENTATIONS and spacing is not None:
        header["spacing"] = (*spacing[:-2], spacing[-1], spacing[-2])
    return Raster.from_samples(samples, masks, **header)


def _apply_orientation(array: Any, orientation: object) -> Any:
    if orientation in _TRANSPOSED_ORIENTATIONS:
        array = array.swapaxes(-3, -2)
    if orientation in _Y_FLIPPED_ORIENTATIONS:
        array = array[..., ::-1, :, :]
    if orientation in _X_FLIPPED_ORIENTATIONS:
        array = array[..., ::-1, :]
    return array


@dataclass(frozen=True)
class _TiffArray:
    """An array with its channels last. It opens the file for each read, so it can be pickled."""

    path: Path
    #: If there are several series, they form the first stored axis.
    series_indices: list[int]
    stored_shape: Index
    #: Indices into `stored_shape`.
    spatial_axes: list[int]
    channel_axes: list[int]
    #: The letters of the spatial axes.
    axes: str
    is_color: bool
    as_labels: bool
    shape: Index
    chunks: Index
    dtype: np.dtype[Any]
    sidecar_nodata: float | None = None

    @classmethod
    def from_series(
        cls, tiff: Any, series_list: list[Any], request: DecodeRequest, *, as_labels: bool
    ) -> _TiffArray:
        page = series_list[0].keyframe
        stored_shape, spatial_axes, channel_axes, axes = _tiff.compute_axis_layout(
            series_list, request
        )
        if len(spatial_axes) > 3:
            raise UnreadableFileError(
                f"it has the axes {axes}, but at most 3 can be segmented together"
            )
        for series in series_list:
            _tiff.check_series_data(series, request)
        stored_channel_count = math.prod(stored_shape[axis] for axis in channel_axes)
        stored_pixel = np.zeros((1, 1, stored_channel_count), series_list[0].dtype)
        pixel, _, is_color = interpret_samples(stored_pixel, page, [page], as_labels=as_labels)
        shape = (*(stored_shape[axis] for axis in spatial_axes), pixel.shape[-1])
        if series_list[0].dataoffset is not None:  # Contiguous data is memory-mapped.
            block_shape = (1, 1)
        elif page.is_tiled:
            block_shape = (page.tilelength, page.tilewidth)
        else:
            block_shape = (page.rowsperstrip, shape[-2])
        return cls(
            path=request.path,
            series_indices=[tiff.series.index(series) for series in series_list],
            stored_shape=stored_shape,
            spatial_axes=spatial_axes,
            channel_axes=channel_axes,
            axes=axes,
            is_color=is_color,
            as_labels=as_labels,
            shape=shape,
            chunks=(*(1 for _ in spatial_axes[2:]), *block_shape, shape[-1]),
            dtype=pixel.dtype,
        )

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def to_dask_array(self) -> Any:
        return to_dask_array(self, self.ndim - 1)

    def __getitem__(self, box: Box) -> NDArray[Any]:
        with (
            wrap_decoder_errors(self.path, "TIFF"),
            library_message_filter,
            tifffile.TiffFile(self.path) as tiff,
        ):
            _tiff.resolve_single_page_imagej(tiff)
            series_list = [tiff.series[index] for index in self.series_indices]
            raw_samples = self._read_raw_samples(series_list, box)
            keyframe = series_list[0].keyframe
            pages: list[Any] = [keyframe]
            if keyframe.photometric == tifffile.PHOTOMETRIC.PALETTE and len(self.spatial_axes) == 3:
                all_pages = [page for series in series_list for page in series]
                pages = all_pages[box[0]]
            samples, is_valid, _ = interpret_samples(
                raw_samples, keyframe, pages, as_labels=self.as_labels
            )
        if self.sidecar_nodata is not None:
            has_data = compute_valid_mask(raw_samples, self.sidecar_nodata)
            is_valid = has_data if is_valid is None else has_data & is_valid
        if is_valid is not None and not self.as_labels:
            is_masked = np.broadcast_to(~is_valid[..., None], samples.shape)
            samples = np.ma.masked_array(samples, is_masked)
        return samples[..., box[-1]]

    def _read_raw_samples(self, series_list: list[Any], box: Box) -> NDArray[Any]:
        """Return the stored samples in the spatial part of `box`, with all channels last."""
        stored_box = [slice(None)] * len(self.stored_shape)
        for axis, span in zip(self.spatial_axes, box, strict=False):
            stored_box[axis] = span
        if len(series_list) > 1:
            series_box = tuple(stored_box[1:])
            selected_series = series_list[stored_box[0]]
            array = np.stack([_read_box(series, series_box) for series in selected_series])
        else:
            array = _read_box(series_list[0], tuple(stored_box))
        axis_order = self.spatial_axes + self.channel_axes
        array = np.moveaxis(array, axis_order, range(len(axis_order)))
        return array.reshape(*array.shape[: len(self.spatial_axes)], -1)


def _read_box(series: Any, box: Box) -> NDArray[Any]:
    if series.dataoffset is not None:
        dtype = series.dtype.newbyteorder(series.parent.byteorder)
        path = series.parent.filehandle.path
        memory_map = np.memmap(path, dtype, "r", series.dataoffset, series.shape)
        return np.array(memory_map[box], series.dtype)
    with series.aszarr(level=0) as store:
        return np.asarray(import_optional("zarr", "tiled").open_array(store, mode="r")[box])
