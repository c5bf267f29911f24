"""Splits a tile's core into connected components, and describes its seams."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partita import _core
from partita._image import Image
from partita._input import prepare_image
from partita._labels import LabelArray
from partita.tiled._cancellation import raise_if_cancelled
from partita.tiled._layout import Index, Tile, TileLayout, list_offsets

# By the number of axes: the distances from a seam at which tiles are compared, in margins.
_LAYER_DEPTH_FRACTIONS = {2: (0, 1 / 8, 1 / 4, 1 / 2), 3: (0, 1 / 3)}
# By the offset to a neighbor along an axis: the index of the core's border on that axis.
_BORDER_INDICES: dict[int, int | slice] = {-1: 0, 0: slice(None), 1: -1}


class DeferredMerges(NamedTuple):
    """The merges in a window that the driver decides, between labels that touch a seam."""

    #: Shape (m, 2). The flat indices in the window of each edge's pixels.
    pixels: NDArray[np.uint32]
    weights: NDArray[np.float32]
    #: For each label, the maximum weight that its region accepts in this window.
    thresholds: NDArray[np.float32]


class WindowLabels(NamedTuple):
    """A tile's labels for its entire window."""

    labels: LabelArray
    #: The pixels that count toward a component's size, or None for all.
    is_counted: NDArray[np.bool_] | None = None
    deferred: DeferredMerges | None = None


#: Takes a window and a thread count.
type Labeler = Callable[[Image, int], WindowLabels]


class Face(NamedTuple):
    """A tile's data on the seam with one neighbor. The last axes of the arrays run along it."""

    #: For each border pixel of the core, an index into `TileSummary.components`, or -1 for nodata.
    nodes: NDArray[np.int32]
    #: The window's labels in layers on both sides of the seam. The neighbor samples the same ones.
    layers: LabelArray
    #: The tile's deferred merges across seams: pairs of window labels, and their weights.
    merge_labels: LabelArray
    merge_weights: NDArray[np.float32]


class TileSummary(NamedTuple):
    """The data that a tile sends to the driver. Components are numbered from 1 in raster order."""

    #: The hash of all inputs of the tile, and the stem of its file.
    digest: str
    #: The number of components whose first pixel is in each row.
    row_counts: NDArray[np.int32]
    #: The components that touch a seam, in ascending order, and their sizes.
    components: NDArray[np.int32]
    sizes: NDArray[np.int64]
    #: For each of those, the maximum weight of a deferred merge that it accepts.
    thresholds: NDArray[np.float32]
    #: The deferred merges within the core: pairs of indices into `components`, and their weights.
    merge_nodes: NDArray[np.int32]
    merge_weights: NDArray[np.float32]
    #: By the offset to the neighboring tile.
    faces: dict[Index, Face]

    @classmethod
    def from_arrays(cls, digest: str, arrays: Any, offsets: list[Index]) -> TileSummary:
        """Build a summary from the result of `describe_tile`, or from its stored copy."""
        seam_merges = (arrays["seam_merge_labels"], arrays["seam_merge_weights"])
        faces = {
            offset: Face(arrays[f"nodes{index}"], arrays[f"layers{index}"], *seam_merges)
            for index, offset in enumerate(offsets)
        }
        fields = {name: arrays[name] for name in cls._fields if name not in ("digest", "faces")}
        return cls(digest, faces=faces, **fields)


def list_neighbor_offsets(layout: TileLayout, tile: Tile, connectivity: int) -> list[Index]:
    offsets = list_offsets(len(tile.index), connectivity)
    return [
        offset for offset in offsets if any(offset) and layout.find_neighbor(tile.index, offset)
    ]


def describe_tile(
    window: WindowLabels, layout: TileLayout, connectivity: int, tile: Tile, threads: int
) -> tuple[LabelArray, dict[str, Any]]:
    """Return the connected components of the core, and the arrays of its `TileSummary`."""
    core_labels = np.ascontiguousarray(window.labels[tile.core_in_window])
    placeholder = np.empty(core_labels.shape, np.uint8)
    grid = prepare_image(
        placeholder, channel_axis=None, threads=threads, progress=raise_if_cancelled
    )
    components, areas = _core.tiled.label_components(grid, core_labels, connectivity)
    sizes = areas.astype(np.int64)
    if window.is_counted is not None:
        is_excluded = ~window.is_counted[tile.core_in_window]
        sizes -= np.bincount(components[is_excluded], minlength=len(sizes))

    offsets = list_neighbor_offsets(layout, tile, connectivity)
    borders = [_get_border(components, offset) for offset in offsets]
    border_ids = np.concatenate([np.zeros(1, np.int32), *map(np.ravel, borders)])
    seam_components = np.unique(border_ids)[1:]
    thresholds = np.zeros(len(seam_components), np.float32)
    arrays = _split_deferred_merges(window, tile, components, seam_components)
    for index, (offset, border) in enumerate(zip(offsets, borders, strict=True)):
        nodes = np.asarray(np.searchsorted(seam_components, border, "right") - 1, np.int32)
        arrays[f"nodes{index}"] = nodes
        arrays[f"layers{index}"] = _sample_layers(window.labels, layout, tile, offset)
        if window.deferred is not None:
            is_valid = nodes >= 0
            border_labels = _get_border(core_labels, offset)[is_valid]
            thresholds[nodes[is_valid]] = window.deferred.thresholds[border_labels]

    running_max = np.maximum.accumulate(components.max(axis=-1).ravel())
    row_counts = np.diff(running_max, prepend=np.int32(0))
    arrays["row_counts"] = row_counts.reshape(components.shape[:-1])
    arrays["components"] = seam_components
    arrays["sizes"] = sizes[seam_components]
    arrays["thresholds"] = thresholds
    return components, arrays


def _get_border(core: LabelArray, offset: Index) -> LabelArray:
    """Return the pixels of `core` that touch the tile at `offset`."""
    return np.asarray(core[tuple(_BORDER_INDICES[delta] for delta in offset)])


def _split_deferred_merges(
    window: WindowLabels, tile: Tile, components: LabelArray, seam_components: LabelArray
) -> dict[str, Any]:
    """Return the deferred merges within the core, and those that cross its seams."""
    pixels = np.zeros((0, 2), np.uint32) if window.deferred is None else window.deferred.pixels
    weights = np.zeros(0, np.float32) if window.deferred is None else window.deferred.weights
    core_origin = [span.start for span in tile.core_in_window]
    coordinates = np.stack(np.unravel_index(pixels, window.labels.shape), axis=-1) - core_origin
    is_in_core = ((coordinates >= 0) & (coordinates < components.shape)).all(axis=-1)
    is_internal = is_in_core.all(axis=1)
    is_crossing = is_in_core.any(axis=1) & ~is_internal
    merged_components = components[np.unstack(coordinates[is_internal], axis=-1)]
    return {
        "merge_nodes": np.searchsorted(seam_components, merged_components).astype(np.int32),
        "merge_weights": weights[is_internal],
        "seam_merge_labels": window.labels.ravel()[pixels[is_crossing]],
        "seam_merge_weights": weights[is_crossing],
    }


def _sample_layers(labels: LabelArray, layout: TileLayout, tile: Tile, offset: Index) -> LabelArray:
    """Return the labels at a few depths on each side of a seam, with its normal axes first."""
    normal_axes = [axis for axis, delta in enumerate(offset) if delta]
    depth_fractions = _LAYER_DEPTH_FRACTIONS[len(offset)]
    box = list(tile.core_in_window)
    layer_indices = []
    for axis in normal_axes:
        box[axis] = slice(None)
        seam = tile.core[axis].stop if offset[axis] > 0 else tile.core[axis].start
        depths = np.unique(np.multiply(depth_fractions, layout.margins[axis]).astype(np.intp))
        coordinates = np.concatenate([seam - 1 - depths[::-1], seam + depths])
        layer_indices.append(coordinates.clip(0, layout.shape[axis] - 1) - tile.window[axis].start)
    strip = np.moveaxis(labels[tuple(box)], normal_axes, range(len(normal_axes)))
    return strip[np.ix_(*layer_indices)]
