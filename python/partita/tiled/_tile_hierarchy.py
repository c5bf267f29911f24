"""A tile's part of `segment`: builds the contour hierarchy of its window, and cuts it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from partita import _core
from partita._hierarchy import Hierarchy
from partita._image import Image
from partita._input import prepare_image
from partita._labels import LabelArray
from partita.methods.boundaries import DetectorConfig
from partita.tiled import _counting
from partita.tiled._cancellation import raise_if_cancelled
from partita.tiled._layout import Tile
from partita.tiled._tile_labels import WindowLabels
from partita.tiled._valid_pixels import count_valid_pixels


@dataclass(frozen=True)
class HierarchyBuilder:
    """The settings from which every tile builds its hierarchy."""

    detector: DetectorConfig
    #: The number of working pixels per valid pixel.
    working_fraction: float
    #: Only for the natural cut may a tile be treated as a field of small objects, because the
    #: levels of such a field and of a detector agree at no other.
    is_natural_cut: bool

    def build_hierarchy(self, image: Image, threads: int) -> tuple[Hierarchy, float]:
        """Return the hierarchy and its noise level."""
        working_pixels = max(round(self.working_fraction * count_valid_pixels(image)), 1)
        tree, noise_level = _core.contours.build_tile_hierarchy(
            prepare_image(image, threads=threads, progress=raise_if_cancelled),
            self.detector._replace(working_pixels=working_pixels),
            self.is_natural_cut,
        )
        return Hierarchy._from_tree(tree), noise_level

    def cut_at_level(self, level: float, image: Image, threads: int) -> WindowLabels:
        tree, noise_level = self.build_hierarchy(image, threads)
        if self.is_natural_cut:
            level = max(level, noise_level)
        return WindowLabels(tree.cut(threshold=level, threads=threads))

    def split_basins(self, tile: Tile, density: float, image: Image, threads: int) -> WindowLabels:
        return WindowLabels(_counting.split_basins(self.find_basins(image, threads), tile, density))

    def find_basins(self, image: Image, threads: int) -> LabelArray:
        """Return the finest partition that `count_regions` counts."""
        tree, _ = self.build_hierarchy(image, threads)
        return tree.cut(threshold=float(_counting.THRESHOLDS[0]), threads=threads)

    def find_max_level(self, image: Image) -> float:
        tree, _ = self.build_hierarchy(image, 1)
        return float(tree.levels.max(initial=0))

    def count_regions(self, tile: Tile, image: Image) -> NDArray[np.intp]:
        tree, _ = self.build_hierarchy(image, 1)
        return _counting.count_regions(tree, tile.core_in_window)

    def count_splits(self, tile: Tile, image: Image) -> NDArray[np.intp]:
        return _counting.count_splits(self.find_basins(image, 1), tile)
