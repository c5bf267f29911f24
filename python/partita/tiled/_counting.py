"""Counts the regions of tiles' hierarchies, and splits basins to reach a higher count."""

import functools

import numpy as np
from numpy.typing import NDArray

from partita import _core
from partita._hierarchy import Hierarchy
from partita._input import prepare_image
from partita._labels import LabelArray
from partita.tiled._cancellation import raise_if_cancelled
from partita.tiled._layout import Box, Tile

#: The hierarchy levels, and the seed densities, at which regions are counted.
THRESHOLDS = np.geomspace(1e-7, 1, 8192)


def count_regions(tree: Hierarchy, core: Box) -> NDArray[np.intp]:
    """Return the number of regions whose first pixel is in `core`, at each level in `THRESHOLDS`.

    A region that crosses a seam is thus counted by one tile only.
    """
    leaves = tree.cut(max(tree.n_leaves, 1), threads=1)
    # Leaves are numbered in raster order, so each begins where the running maximum reaches it.
    running_max = np.maximum.accumulate(leaves.ravel())
    first_pixels = np.searchsorted(running_max, np.arange(1, tree.n_leaves + 1, dtype=np.int32))
    is_core = np.zeros(leaves.shape, bool)
    is_core[core] = True
    begins_in_core = is_core.ravel()[first_pixels]
    merge_levels = tree.levels[begins_in_core[_find_absorbed_leaves(tree) - 1]]
    return np.count_nonzero(begins_in_core) - np.searchsorted(merge_levels, THRESHOLDS, "right")


def _find_absorbed_leaves(tree: Hierarchy) -> NDArray[np.intp]:
    """Return, for each merge, the first leaf of the region that begins later in raster order."""
    parents = list(range(tree.n_leaves + 1))

    def find_root(leaf: int) -> int:
        while parents[leaf] != leaf:
            parents[leaf] = parents[parents[leaf]]
            leaf = parents[leaf]
        return leaf

    absorbed_leaves = []
    for leaves in tree.merges.tolist():
        raise_if_cancelled()
        earlier, later = sorted(map(find_root, leaves))
        parents[later] = earlier
        absorbed_leaves.append(later)
    return np.array(absorbed_leaves, np.intp)


def count_splits(basins: LabelArray, tile: Tile) -> NDArray[np.intp]:
    """Return how many regions `split_basins` adds in the core, at each density in `THRESHOLDS`."""
    ranks = _rank_pixels(tile.window)
    min_ranks = np.ones(basins.max() + 1)
    np.minimum.at(min_ranks, basins.ravel(), ranks.ravel())
    raise_if_cancelled()
    core_basins = basins[tile.core_in_window]
    core_ranks = ranks[tile.core_in_window]
    # The first seed of a basin adds no region.
    adds_region = (core_basins > 0) & (core_ranks > min_ranks[core_basins])
    return np.searchsorted(np.sort(core_ranks[adds_region]), THRESHOLDS)


def split_basins(basins: LabelArray, tile: Tile, density: float) -> LabelArray:
    """Divide each basin among the seeds in it. `density` is the number of seeds per pixel."""
    is_seed = (_rank_pixels(tile.window) < density) & (basins > 0)
    seeds = np.zeros_like(basins)
    seeds[is_seed] = basins.max() + 1 + np.arange(np.count_nonzero(is_seed))
    placeholder = np.empty(basins.shape, np.uint8)
    grid = prepare_image(placeholder, channel_axis=None, progress=raise_if_cancelled, threads=1)
    nearest_seeds = _core.tiled.grow_seeds(grid, basins, seeds)
    return np.where(nearest_seeds > 0, nearest_seeds, basins)


def _rank_pixels(window: Box) -> NDArray[np.float64]:
    """Return a rank from 0 to 1 for each pixel. Those below any rank are evenly distributed.

    It is the pixel's Morton code with its bits reversed.
    """
    bit_indices = np.arange(52 // len(window))
    axis_ranks = []
    for axis, span in enumerate(window):
        bits = (np.arange(span.start, span.stop)[:, None] >> bit_indices) & 1
        axis_ranks.append((bits * 0.5 ** (bit_indices * len(window) + axis + 1)).sum(axis=1))
    return functools.reduce(np.add.outer, axis_ranks)
