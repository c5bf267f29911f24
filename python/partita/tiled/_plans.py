"""Plans each method's tiling, so that the result is close to that for the full image."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita import _core
from partita._image import Image
from partita._input import prepare_image
from partita._labels import LabelArray
from partita.methods import registry
from partita.methods.boundaries import load_detector_config
from partita.tiled import _counting, _overview, _seams
from partita.tiled._cancellation import raise_if_cancelled
from partita.tiled._felzenszwalb import segment_felzenszwalb_window
from partita.tiled._layout import Index, Tile, TileLayout, compute_cube_side
from partita.tiled._raster import Raster
from partita.tiled._tile_hierarchy import HierarchyBuilder
from partita.tiled._tile_labels import Labeler, WindowLabels
from partita.tiled._valid_pixels import count_valid_pixels
from partita.tiled._workers import Workers

# Margins, by the number of axes. Above the maximum, a margin costs more than it gains.
_DEFAULT_MARGIN_PIXELS = {2: 128, 3: 24}
_MAX_MARGIN_PIXELS = {2: 384, 3: 48}
_FELZENSZWALB_MARGIN_PIXELS = {2: 256, 3: 24}
# The minimum and the preferred margin. The effect of a window's border spreads in each iteration.
_SLIC_MARGIN_SUPERPIXELS = {2: (4, 6), 3: (2, 4)}
_MAX_SLIC_WINDOW_PIXELS = 2**27
# SLIC's iterations sample every second, third or fourth row, counted from the top of the image.
_SLIC_PERIOD_ROWS = 12


@dataclass(frozen=True)
class TilingPlan:
    """How tiles are labeled and merged."""

    create_labeler: Callable[[Tile], Labeler]
    #: In pixels of the finest axis.
    margin: float
    merge_rule: _seams.MergeRule = _seams.match_by_overlap
    connectivity: int = 1
    #: A region on a seam that has fewer pixels merges with a neighbor.
    min_size: int = 0
    alignment: int = 1


@dataclass(frozen=True)
class PlanRequest:
    """A method with all its parameters, and the image to plan for."""

    method: str
    parameters: dict[str, Any]
    raster: Raster
    #: The tiles, without margins.
    layout: TileLayout
    #: The `margin` keyword, which overrides the plan's.
    margin: int | None
    workers: Workers

    @property
    def ndim(self) -> int:
        return len(self.raster.shape)

    def add_margins(self, default_margin: float, alignment: int = 1) -> TileLayout:
        """Return the tiles with margins. `default_margin` is in pixels of the finest axis."""
        margin = self.margin or default_margin
        min_margin = min(margin, 4)
        spacings = self.raster.relative_spacing
        margins = tuple(math.ceil(max(margin / spacing, min_margin)) for spacing in spacings)
        return replace(self.layout, margins=margins, alignment=alignment)

    def create_direct_labeler(self, tile: Tile) -> Labeler:
        """Return a labeler that runs the unmodified method on a window."""
        return partial(_run_method, self.method, self.parameters)

    def count_valid_pixels(self) -> int:
        """Return the number of valid pixels in the full image, or 1 if there are none."""
        workers = self.workers.create_stage(0, 0.3)
        results = workers.map_windows(self.raster, self.layout, lambda _: count_valid_pixels)
        return max(sum(count for _, count in results), 1)


def _run_method(
    method: str, parameters: dict[str, Any], image: Image, threads: int
) -> WindowLabels:
    labels = registry.METHODS[method].compute_labels(
        image, threads=threads, progress=raise_if_cancelled, **parameters
    )
    return WindowLabels(labels)


def _plan_connected_components(request: PlanRequest) -> TilingPlan:
    connectivity = int(request.parameters["connectivity"])
    return TilingPlan(request.create_direct_labeler, 1, _seams.match_by_window_label, connectivity)


def _plan_felzenszwalb(request: PlanRequest) -> TilingPlan:
    parameters = request.parameters
    # A region's size determines its merges, so a wide margin improves those of large regions.
    min_margin = _FELZENSZWALB_MARGIN_PIXELS[request.ndim]
    margin = _choose_margin(request, 8 * parameters["sigma"], min_margin)
    min_size = int(parameters["min_size"])
    connectivity = int(parameters["connectivity"])
    options = (float(parameters["scale"]), float(parameters["sigma"]), min_size, connectivity)

    def create_labeler(tile: Tile) -> Labeler:
        return partial(segment_felzenszwalb_window, tile.core_in_window, options)

    return TilingPlan(create_labeler, margin, _seams.find_deferred_weights, connectivity, min_size)


def _plan_mean_shift(request: PlanRequest) -> TilingPlan:
    parameters = request.parameters
    radius = (8 if request.ndim == 2 else 3) * parameters["spatial_bandwidth"]
    margin = _choose_margin(request, radius, _DEFAULT_MARGIN_PIXELS[request.ndim] / 2)
    return TilingPlan(request.create_direct_labeler, margin, min_size=parameters["min_size"])


def _choose_margin(request: PlanRequest, radius: float, min_margin: float) -> float:
    """Return a margin that covers a filter's `radius`, and twice the side of a minimal region."""
    min_region_side: float = float(request.parameters["min_size"]) ** (1 / request.ndim)
    return max(min_margin, radius, min(2 * min_region_side, _MAX_MARGIN_PIXELS[request.ndim]))


def _plan_slic(request: PlanRequest) -> TilingPlan:
    """Seed all windows from one lattice, so that they nearly agree where they overlap."""
    raster = request.raster
    parameters = request.parameters
    valid_count = request.count_valid_pixels()
    valid_seed_count = min(int(parameters["n_segments"]), valid_count)
    seed_count = round(valid_seed_count * raster.pixel_count / valid_count)
    axes = list(zip(raster.shape, raster.relative_spacing, strict=True))
    lengths = [size * spacing for size, spacing in axes]
    grid_interval = compute_cube_side(lengths, math.prod(lengths) / seed_count)
    min_margin, preferred_margin = (
        superpixel_count * grid_interval + 4 * parameters["sigma"]
        for superpixel_count in _SLIC_MARGIN_SUPERPIXELS[request.ndim]
    )
    margin = max(min_margin, min(preferred_margin, _MAX_MARGIN_PIXELS[request.ndim]))
    has_large_regions = margin > _MAX_MARGIN_PIXELS[request.ndim]

    factors = _overview.choose_factors(raster)
    is_small_image = max(factors) == 1
    min_overview_pixels = seed_count * 5**request.ndim
    fits_overview = is_small_image or _overview.count_pixels(raster, factors) >= min_overview_pixels
    # Seeds can be fitted around nodata only if the full image is in memory.
    can_fit_seeds = is_small_image and valid_count < raster.pixel_count
    if (has_large_regions and fits_overview) or can_fit_seeds:
        sigma = parameters["sigma"] / min(_overview.compute_spacing(raster, factors))
        return _plan_from_overview(request, factors, sigma=sigma)
    window_shape = [min(size, 3 * margin / spacing) for size, spacing in axes]
    if has_large_regions and math.prod(window_shape) > _MAX_SLIC_WINDOW_PIXELS:
        raise ValueError(
            "n_segments must give regions that are small enough for tiles or few enough for an "
            f"overview, got {parameters['n_segments']}: request far more or far fewer, or "
            "downsample the image"
        )
    options = (
        float(parameters["compactness"]),
        float(parameters["sigma"]),
        int(parameters["max_iter"]),
    )

    def create_labeler(tile: Tile) -> Labeler:
        shape_3d = (1, *raster.shape)[-3:]
        origin_3d = (0, *(span.start for span in tile.window))[-3:]
        return partial(_segment_slic_window, (shape_3d, origin_3d), seed_count, options)

    min_size = raster.pixel_count // seed_count // 8
    return TilingPlan(
        create_labeler, max(margin, 8), min_size=min_size, alignment=_SLIC_PERIOD_ROWS
    )


def _segment_slic_window(
    shape_and_origin: tuple[Index, Index],
    seed_count: int,
    options: tuple[float, float, int],
    image: Image,
    threads: int,
) -> WindowLabels:
    source = prepare_image(image, threads=threads, progress=raise_if_cancelled)
    return WindowLabels(
        _core.tiled.segment_slic_tile(source, shape_and_origin, seed_count, options)
    )


def _plan_segment(request: PlanRequest) -> TilingPlan:
    """Use the working scale and the cut level of the full image."""
    pixel_count = request.raster.pixel_count
    ndim = request.ndim
    region_count = request.parameters["n_segments"]
    requested_pixels = request.parameters["working_pixels"]
    working_pixels = requested_pixels
    if working_pixels is None and (ndim == 2 or region_count is not None):
        working_pixels = _core.tiled.compute_working_pixels(min(region_count or 1, pixel_count))
    factors = _overview.choose_factors(request.raster)
    required_pixels = min(working_pixels or pixel_count, pixel_count)
    if _overview.count_pixels(request.raster, factors) >= required_pixels:
        return _plan_from_overview(request, factors)
    working_fraction = 1.0
    if ndim == 2 or requested_pixels is not None:
        working_fraction = min(working_pixels / request.count_valid_pixels(), 1.0)
    detector = load_detector_config(request.parameters["detector"], None)
    builder = HierarchyBuilder(detector, working_fraction, is_natural_cut=region_count is None)
    scaled_margin = _DEFAULT_MARGIN_PIXELS[ndim] / working_fraction ** (1 / ndim)
    margin = min(scaled_margin, _MAX_MARGIN_PIXELS[ndim])
    min_size = round(8 / working_fraction)
    if region_count is None:
        labeler = partial(builder.cut_at_level, _find_natural_level(request, builder))
        return TilingPlan(lambda _: labeler, margin, min_size=min_size)
    create_labeler = _plan_region_count(request, builder, region_count, request.add_margins(margin))
    return TilingPlan(create_labeler, margin, min_size=min_size)


def _find_natural_level(request: PlanRequest, builder: HierarchyBuilder) -> float:
    compute_natural_level = _core.tiled.compute_cut_level
    workers = request.workers.create_stage(0.3, 1)
    results = workers.map_windows(request.raster, request.layout, lambda _: builder.find_max_level)
    max_level = 0.0
    for _, level in results:
        max_level = max(max_level, level)
        if compute_natural_level(max_level) == compute_natural_level(1):
            break
    return compute_natural_level(max_level)


def _plan_region_count(
    request: PlanRequest, builder: HierarchyBuilder, target_count: int, layout: TileLayout
) -> Callable[[Tile], Labeler]:
    """Return each tile's labeler, such that the full image has about `target_count` regions."""

    def sum_counts(
        count_in_tile: Callable[[Tile, Image], NDArray[np.intp]], workers: Workers
    ) -> NDArray[np.int64]:
        totals = np.zeros(len(_counting.THRESHOLDS), np.int64)
        results = workers.map_windows(
            request.raster, layout, lambda tile: partial(count_in_tile, tile)
        )
        for _, counts in results:
            totals += counts
        return totals

    def find_nearest_threshold(region_counts: NDArray[np.int64]) -> float:
        return float(_counting.THRESHOLDS[abs(region_counts - target_count).argmin()])

    region_counts = sum_counts(builder.count_regions, request.workers.create_stage(0.3, 0.8))
    basin_count = region_counts[0]
    if target_count <= basin_count:
        level = find_nearest_threshold(region_counts)
        return lambda _: partial(builder.cut_at_level, level)
    split_counts = sum_counts(builder.count_splits, request.workers.create_stage(0.8, 1))
    density = find_nearest_threshold(basin_count + split_counts)
    return lambda tile: partial(builder.split_basins, tile, density)


def _plan_from_overview(request: PlanRequest, factors: Index, **overrides: float) -> TilingPlan:
    raster = request.raster
    downsampling_stage = request.workers.create_stage(0.3, 0.8)
    overview = _overview.downsample_raster(raster, factors, request.layout, downsampling_stage)
    segmentation_stage = request.workers.create_stage(0.8, 1)
    coarse_labels: LabelArray = registry.METHODS[request.method].compute_labels(
        overview,
        threads=segmentation_stage.thread_count,
        progress=segmentation_stage.report_progress,
        **request.parameters | overrides,
    )
    create_labeler = partial(_overview.create_refiner, coarse_labels, factors, raster.shape)
    block_side = max(_overview.compute_spacing(raster, factors))
    margin = min(2 * block_side + 4 * _overview.SIGMA_PIXELS, _MAX_MARGIN_PIXELS[request.ndim])
    return TilingPlan(create_labeler, margin, _seams.match_by_global_label, min_size=1)


PLANNERS: dict[str, Callable[[PlanRequest], TilingPlan]] = {
    "connected_components": _plan_connected_components,
    "felzenszwalb": _plan_felzenszwalb,
    "mean_shift": _plan_mean_shift,
    "segment": _plan_segment,
    "slic": _plan_slic,
}

METHODS = tuple(PLANNERS)
"""The names of the methods that can be tiled."""
