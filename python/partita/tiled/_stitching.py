"""Merges the tiles' components into regions, and numbers those in raster order.

A node is a component that touches a seam. The row table has an entry for each row of each column
of tiles, so its flat order is the raster order of the image.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partita import _core
from partita._input import create_runner
from partita.tiled._layout import Index, Tile, TileLayout
from partita.tiled._seams import (
    SEPARATE,
    Edges,
    MergeRule,
    find_edges_across_seam,
    find_edges_along_seam,
)
from partita.tiled._tile_labels import Face, TileSummary
from partita.tiled._tile_store import load_components

type Int64Array = NDArray[np.int64]

_MAX_INT32 = 2**31 - 1


class TileRelabeling(NamedTuple):
    """The mapping from one tile's components to the final labels."""

    tile: Tile
    digest: str
    dtype: np.dtype[Any]
    #: For each row, the number of regions in the image that begin before it.
    row_offsets: Int64Array
    #: The components whose region begins in another component, and that region's label.
    absorbed_components: Int64Array
    absorbed_labels: Int64Array

    def load_labels(self, directory: Path) -> NDArray[Any]:
        components, row_counts = load_components(directory, self.digest, self.tile)
        first_rows = np.repeat(np.arange(row_counts.size), row_counts.ravel())
        kept_indices = np.delete(np.arange(len(first_rows)), self.absorbed_components - 1)
        kept_rows = first_rows[kept_indices]
        labels = np.zeros(len(first_rows) + 1, self.dtype)
        labels[kept_indices + 1] = (
            self.row_offsets.ravel()[kept_rows] + _rank_in_runs(kept_rows) + 1
        )
        labels[self.absorbed_components] = self.absorbed_labels
        return labels.take(components)


@dataclass(frozen=True)
class StitchedRegions:
    """The regions of the full image."""

    layout: TileLayout
    region_count: int
    #: By tile index.
    digests: dict[Index, str]
    node_ranges: dict[Index, slice]
    #: The row table of the number of regions that begin before each entry.
    row_offsets: Int64Array
    #: For each node: its component, its region's label, and whether that begins in another node.
    components: Int64Array
    labels: Int64Array
    is_absorbed: NDArray[np.bool_]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.int32 if self.region_count <= _MAX_INT32 else np.int64)

    def create_relabeling(self, tile: Tile) -> TileRelabeling:
        node_range = self.node_ranges[tile.index]
        absorbed_nodes = node_range.start + np.flatnonzero(self.is_absorbed[node_range])
        return TileRelabeling(
            tile,
            self.digests[tile.index],
            self.dtype,
            self.row_offsets[_get_table_index(tile)],
            self.components[absorbed_nodes],
            self.labels[absorbed_nodes],
        )


def stitch_tiles(
    summaries: Iterable[tuple[Tile, TileSummary]],
    layout: TileLayout,
    connectivity: int,
    merge_rule: MergeRule,
    min_size: int,
) -> StitchedRegions:
    """Merge `summaries`, which are in raster order. A face is kept until its neighbor arrives."""
    row_counts = np.zeros((*layout.shape[:-1], layout.grid_shape[-1]), np.int64)
    pending_faces: dict[tuple[Index, Index], tuple[Face, NDArray[np.bool_]]] = {}
    digests = {}
    node_ranges: dict[Index, slice] = {}
    node_attributes = []
    thresholds = []
    edges = []
    node_count = 0
    for tile, summary in summaries:
        first_node = node_count
        node_count += len(summary.components)
        digests[tile.index] = summary.digest
        node_ranges[tile.index] = slice(first_node, node_count)
        row_counts[_get_table_index(tile)] = summary.row_counts
        node_attributes.append(_describe_nodes(tile, summary, row_counts.shape))
        thresholds.append(summary.thresholds)
        merge_nodes = summary.merge_nodes.astype(np.int64) + first_node
        edges.append(Edges(merge_nodes, np.ones(len(merge_nodes), np.int64), summary.merge_weights))
        is_small = summary.sizes < min_size
        for offset, face in summary.faces.items():
            along_seam = find_edges_along_seam(face, is_small)
            edges.append(along_seam._replace(nodes=along_seam.nodes + first_node))
            neighbor = layout.find_neighbor(tile.index, offset)
            assert neighbor is not None
            if neighbor > tile.index:
                pending_faces[tile.index, neighbor] = (face, is_small)
                continue
            neighbor_face, neighbor_is_small = pending_faces.pop((neighbor, tile.index))
            nodes, lengths, weights = find_edges_across_seam(
                face, neighbor_face, offset, connectivity, merge_rule
            )
            has_small_node = is_small[nodes[:, 0]] | neighbor_is_small[nodes[:, 1]]
            can_merge = (weights < SEPARATE) | has_small_node
            global_nodes = nodes[can_merge] + np.array([first_node, node_ranges[neighbor].start])
            edges.append(Edges(global_nodes, lengths[can_merge], weights[can_merge]))
    components, sizes, table_indices, row_ranks = np.hstack(node_attributes)
    all_edges = Edges(*map(np.concatenate, zip(*edges, strict=True)))
    regions = _merge_nodes(all_edges, sizes, np.concatenate(thresholds), min_size)

    # A region begins in the first of its nodes, and the others consume no label.
    raster_order = np.argsort(table_indices, kind="stable")
    _, first_indices = np.unique(regions[raster_order], return_index=True)
    first_nodes = raster_order[first_indices]
    is_absorbed = np.ones(node_count, bool)
    is_absorbed[first_nodes] = False
    np.subtract.at(row_counts.reshape(-1), table_indices[is_absorbed], 1)
    region_count = int(row_counts.sum())
    row_offsets = row_counts.cumsum().reshape(row_counts.shape)
    row_offsets -= row_counts
    # For each node, the number of absorbed nodes before it in its row.
    absorbed_counts = is_absorbed.cumsum() - is_absorbed
    absorbed_counts -= absorbed_counts[np.arange(node_count) - _rank_in_runs(table_indices)]
    node_labels = row_offsets.reshape(-1)[table_indices] + row_ranks - absorbed_counts + 1
    labels = node_labels[first_nodes][regions]
    return StitchedRegions(
        layout, region_count, digests, node_ranges, row_offsets, components, labels, is_absorbed
    )


def _get_table_index(tile: Tile) -> tuple[slice | int, ...]:
    """Return the index of a tile's entries in the row table."""
    return (*tile.core[:-1], tile.index[-1])


def _describe_nodes(tile: Tile, summary: TileSummary, table_shape: Index) -> Int64Array:
    """Return four rows: each node's component, size, flat table index and rank in its first row."""
    row_counts = summary.row_counts.ravel()
    cumulative_counts = row_counts.cumsum()
    rows = np.searchsorted(cumulative_counts, summary.components)
    row_coordinates = np.unravel_index(rows, summary.row_counts.shape)
    axes = zip(row_coordinates, tile.core, strict=False)
    table_coordinates = [coordinates + span.start for coordinates, span in axes]
    table_coordinates.append(np.full_like(rows, tile.index[-1]))
    table_indices = np.ravel_multi_index(tuple(table_coordinates), table_shape)
    row_ranks = summary.components - 1 - (cumulative_counts - row_counts)[rows]
    return np.stack([summary.components, summary.sizes, table_indices, row_ranks])


def _merge_nodes(
    edges: Edges, sizes: Int64Array, thresholds: NDArray[np.float32], min_size: int
) -> NDArray[Any]:
    """Return each node's region.

    A region under `min_size` merges by its edge of minimum weight, and among those the longest.
    """
    order = np.lexsort((-edges.lengths, edges.weights))
    sorted_edges = edges.nodes[order].astype(np.uint32)
    regions = _core.tiled.merge_below_thresholds(
        sorted_edges, edges.weights[order], sizes, thresholds, create_runner(1)
    )
    cut_edges = sorted_edges[regions[sorted_edges[:, 0]] != regions[sorted_edges[:, 1]]]
    directed_edges = np.stack([cut_edges, cut_edges[:, ::-1]], axis=1).reshape(-1, 2)
    while True:
        region_sizes = np.bincount(regions, sizes)
        region_pairs = regions[directed_edges]
        is_cut = region_pairs[:, 0] != region_pairs[:, 1]
        region_pairs = region_pairs[is_cut & (region_sizes[region_pairs[:, 0]] < min_size)]
        if not len(region_pairs):
            return regions
        _, best_indices = np.unique(region_pairs[:, 0], return_index=True)
        regions = _label_components(region_pairs[best_indices], len(region_sizes))[regions]


def _label_components(edges: NDArray[Any], node_count: int) -> NDArray[Any]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    weights = np.ones(len(edges), bool)
    graph = coo_array((weights, (edges[:, 0], edges[:, 1])), (node_count, node_count))
    _, labels = connected_components(graph, directed=False)
    return labels


def _rank_in_runs(values: NDArray[Any]) -> Int64Array:
    """Return each value's index within its run of equal values. `values` must be nonnegative."""
    indices = np.arange(len(values))
    is_run_start = np.diff(values, prepend=-1) != 0
    run_starts = np.maximum.accumulate(np.where(is_run_start, indices, 0))
    return np.asarray(indices - run_starts)
