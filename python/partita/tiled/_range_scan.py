"""Finds the data range and the color model of the full image, before any tile is segmented."""

from functools import partial
from typing import NamedTuple

import numpy as np

from partita import _core
from partita._image import Image
from partita._input import prepare_image
from partita.tiled._cancellation import raise_if_cancelled
from partita.tiled._layout import TileLayout
from partita.tiled._raster import Raster
from partita.tiled._valid_pixels import find_valid_pixels
from partita.tiled._workers import Workers

type _Interval = tuple[float, float]


class _HistogramBin(NamedTuple):
    sample_count: int
    minimum: float
    maximum: float


def resolve_range_and_color(
    raster: Raster, layout: TileLayout, workers: Workers, *, needs_range: bool
) -> Raster:
    """Return `raster` with an explicit color model and data range, which all tiles then share."""
    if not raster.header.rescale or not needs_range:
        return raster
    scanned_raster = raster
    if raster.channel_count == 4 and raster.header.color:
        if _is_fourth_channel_constant(raster, layout, workers.create_stage(0, 0.5)):
            scanned_raster = raster.select_first_channels(3)
        else:
            raster = raster.replace_header(color=False)
            scanned_raster = raster
    # The range of 8-bit data is fixed.
    if raster.header.data_range or raster.header.array.dtype == np.uint8:
        return raster
    low, high = find_data_range(scanned_raster, layout, workers.create_stage(0.5, 1))
    if not low < high:  # The image is constant, but an explicit range cannot be empty.
        low, high = sorted((low, low / 2))
    return raster.replace_header(data_range=(low, high))


def find_data_range(raster: Raster, layout: TileLayout, workers: Workers) -> _Interval:
    """Return exactly the range that a method finds in memory. It nearly always takes one pass."""
    bins = _compute_histogram(raster, layout, workers, [(-np.inf, np.inf)])
    while True:
        data_range, ambiguous_indices = _core.tiled.estimate_range(bins)
        if data_range is not None:
            return data_range
        intervals = [(bins[index].minimum, bins[index].maximum) for index in ambiguous_indices]
        refined_bins = _compute_histogram(raster, layout, workers.create_stage(1, 1), intervals)
        kept_bins = [bins[index] for index in range(len(bins)) if index not in ambiguous_indices]
        bins = sorted(kept_bins + refined_bins, key=lambda histogram_bin: histogram_bin.minimum)


def _compute_histogram(
    raster: Raster, layout: TileLayout, workers: Workers, intervals: list[_Interval]
) -> list[_HistogramBin]:
    """Return the nonempty bins of the samples within `intervals`, in ascending order."""
    bins: dict[int, _HistogramBin] = {}
    compute_window_histogram = partial(_compute_window_histogram, intervals)
    for _, window_bins in workers.map_windows(raster, layout, lambda _: compute_window_histogram):
        for index, sample_count, minimum, maximum in window_bins:
            previous = bins.get(index, _HistogramBin(0, minimum, maximum))
            bins[index] = _HistogramBin(
                previous.sample_count + sample_count,
                min(previous.minimum, minimum),
                max(previous.maximum, maximum),
            )
    return [bins[index] for index in sorted(bins)]


def _compute_window_histogram(
    intervals: list[_Interval], image: Image
) -> list[tuple[int, int, float, float]]:
    return _core.tiled.build_range_histogram(
        prepare_image(image, threads=1, progress=raise_if_cancelled), intervals
    )


def _is_fourth_channel_constant(raster: Raster, layout: TileLayout, workers: Workers) -> bool:
    values: set[float] = set()
    for _, extrema in workers.map_windows(raster, layout, lambda _: _find_fourth_channel_extrema):
        values.update(extrema)
        if len(values) > 1:
            return False
    return True


def _find_fourth_channel_extrema(image: Image) -> list[float]:
    is_valid = find_valid_pixels(image)
    values = image.array[..., 3] if is_valid is None else image.array[..., 3][is_valid]
    return [values.min().item(), values.max().item()] if values.size else []
