"""For regions larger than tiles: segments a downsampled image, and refines at full resolution."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita import _core
from partita._image import Image
from partita._input import prepare_image
from partita._labels import LabelArray
from partita.tiled._cancellation import raise_if_cancelled
from partita.tiled._layout import Index, Tile, TileLayout, scale_pixel_budget
from partita.tiled._raster import Raster
from partita.tiled._tile_labels import Labeler, WindowLabels
from partita.tiled._valid_pixels import find_valid_pixels
from partita.tiled._workers import Workers

#: The maximum size of an overview of up to 8 channels.
MAX_PIXEL_COUNT = 2**23
#: Without smoothing, the watershed tends to leave boundaries on the borders of the blocks.
SIGMA_PIXELS = 1.5


def choose_factors(raster: Raster) -> Index:
    """Return the downsampling factor of each axis. Finely sampled axes are downsampled first."""
    max_pixel_count = scale_pixel_budget(MAX_PIXEL_COUNT, raster.channel_count)
    block_side = 1.0
    while True:
        axes = zip(raster.relative_spacing, raster.shape, strict=True)
        factors = tuple(min(max(round(block_side / spacing), 1), size) for spacing, size in axes)
        if count_pixels(raster, factors) <= max_pixel_count:
            return factors
        block_side *= 1.02


def count_pixels(raster: Raster, factors: Index) -> int:
    """Return the number of pixels in the overview."""
    return len(TileLayout(raster.shape, factors))


def compute_spacing(raster: Raster, factors: Index) -> tuple[float, ...]:
    """Return the overview's spacing, in pixels of the image's finest axis."""
    return tuple(map(operator.mul, raster.relative_spacing, factors, strict=True))


def downsample_raster(
    raster: Raster, factors: Index, layout: TileLayout, workers: Workers
) -> Image:
    """Return the means of the valid pixels in each block, or a copy if all `factors` are 1."""
    header = raster.header
    dtype = header.array.dtype
    downsample_window: Callable[[Image], Image] = replace
    if max(factors) > 1:
        if raster.channel_count == 4 and header.color and header.rescale:
            # Rounding could make the constant fourth channel vary.
            raster = raster.select_first_channels(3)
        # Only 8-bit data has no explicit range. Scaled to [0, 1], any data fits float32.
        low, high = (header.data_range or (0, 255)) if header.rescale else (0, 1)
        downsample_window = partial(_compute_block_means, factors, low, high)
        dtype = np.dtype(np.float32)
        header = replace(header, data_range=(0, 1), spacing=compute_spacing(raster, factors))
    shape = TileLayout(raster.shape, factors).grid_shape
    samples = np.empty((*shape, raster.channel_count), dtype)
    is_valid = np.ones(shape, bool)
    axes = zip(layout.tile_shape, factors, strict=True)
    blocks_per_tile = tuple(max(side // factor, 1) for side, factor in axes)
    output_layout = TileLayout(shape, blocks_per_tile)
    input_tile_shape = tuple(map(operator.mul, blocks_per_tile, factors, strict=True))
    input_layout = TileLayout(raster.shape, input_tile_shape)
    for tile, means in workers.map_windows(raster, input_layout, lambda _: downsample_window):
        box = output_layout.get_tile(tile.index).core
        samples[box] = means.array
        if means.mask is not None:
            is_valid[box] = means.mask
    return replace(header, array=samples, mask=is_valid)


def _compute_block_means(factors: Index, low: float, high: float, image: Image) -> Image:
    is_valid = find_valid_pixels(image)
    if is_valid is None:
        samples = image.array
        is_valid = np.ones(image.spatial_shape, bool)
    else:
        samples = np.where(is_valid[..., None], image.array, 0)
    counts = _sum_blocks(is_valid, factors)
    means = _sum_blocks(samples, factors) / np.maximum(counts, 1)[..., None]
    scaled_means = ((means - low) / (high - low)).clip(-1e12, 1e12)
    return Image(scaled_means.astype(np.float32), image.axes, mask=counts > 0)


def _sum_blocks(array: NDArray[Any], factors: Index) -> NDArray[Any]:
    for axis, factor in enumerate(factors):
        slices = array.swapaxes(0, axis)
        sums = slices[::factor].astype(np.float64)
        for offset in range(1, factor):
            addends = slices[offset::factor]
            sums[: len(addends)] += addends
        array = sums.swapaxes(0, axis)
    return array


def create_refiner(coarse_labels: LabelArray, factors: Index, shape: Index, tile: Tile) -> Labeler:
    """Return a labeler that upsamples `coarse_labels`. It holds only the crop that `tile` needs."""
    box = []
    adjacent_blocks = []
    for span, factor, length in zip(tile.window, factors, shape, strict=True):
        starts = np.arange(0, length, factor)
        centers = (starts + np.minimum(starts + factor, length) - 1) // 2
        coordinates = np.arange(span.start, span.stop)
        previous_blocks = (np.searchsorted(centers, coordinates, "right") - 1).clip(0)
        next_blocks = np.searchsorted(centers, coordinates).clip(None, len(centers) - 1)
        first_block = previous_blocks[0]
        box.append(slice(first_block, next_blocks[-1] + 1))
        adjacent_blocks.append((previous_blocks - first_block, next_blocks - first_block))
    return partial(_refine_labels, coarse_labels[tuple(box)].copy(), adjacent_blocks)


def _refine_labels(
    coarse_labels: LabelArray,
    adjacent_blocks: list[tuple[NDArray[np.intp], NDArray[np.intp]]],
    image: Image,
    threads: int,
) -> WindowLabels:
    # A pixel is a seed if the block centers around it have one label. That includes the
    # lines between adjacent centers, which keep each region connected.
    seeds = coarse_labels
    for axis in reversed(range(len(adjacent_blocks))):
        previous_blocks, next_blocks = adjacent_blocks[axis]
        previous_labels = seeds.take(previous_blocks, axis)
        seeds = previous_labels * (previous_labels == seeds.take(next_blocks, axis))
    is_valid = find_valid_pixels(image)
    if is_valid is not None:
        seeds *= is_valid
    is_seed = seeds != 0
    is_complete = is_seed.all() if is_valid is None else np.array_equal(is_seed, is_valid)
    if is_complete:
        return WindowLabels(seeds, is_seed)
    source = prepare_image(image, threads=threads, progress=raise_if_cancelled)
    colors = _core.prepared_image.compute_planes(source, "lab", SIGMA_PIXELS)
    smoothed = Image(colors, f"C{image.axes[:-1]}", image.spacing, is_valid, rescale=False)
    source = prepare_image(smoothed, threads=threads, progress=raise_if_cancelled)
    return WindowLabels(_core.tiled.flood_from_seeds(source, seeds), is_seed)
