//! The grid graph of an image, weighted by feature distance and built block by block.
//!
//! A block fits the cache, so sorting and merging its edges is several times faster than doing so
//! for the full image, and blocks are processed in parallel. A *cell* is a position in a block,
//! including its one-pixel halo.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::Zeroable;
use rayon::prelude::*;

use crate::error::require_count_at_most;
use crate::graph::Edge;
use crate::grid::Offset;
use crate::image::Planes;
use crate::image::planes::add_squared_differences;
use crate::numeric::radix_sort::radix_sort_by_key;
use crate::numeric::simd::vectorized;
use crate::{Connectivity, Control, Grid, Result, memory};

/// The partition of a grid graph into blocks.
pub(crate) struct PixelGraph {
    grid: Grid,
    connectivity: Connectivity,
    /// The size of a block, without its halo.
    block_dims: [usize; 3],
    block_counts: [usize; 3],
}

impl PixelGraph {
    pub(crate) fn new(grid: &Grid, connectivity: Connectivity) -> Result<Self> {
        let offset_count = grid.list_forward_offsets(connectivity).len();
        require_count_at_most(
            "edges",
            grid.pixels() as u128 * offset_count as u128,
            u32::MAX.into(),
        )?;
        let dims = grid.dims();
        let max_side = find_max_block_side(dims);
        let block_dims = dims.map(|len| len.div_ceil(len.div_ceil(max_side)));
        let block_counts = [0, 1, 2].map(|axis| dims[axis].div_ceil(block_dims[axis]));
        Ok(Self { grid: grid.clone(), connectivity, block_dims, block_counts })
    }

    pub(crate) fn block_width(&self) -> usize {
        self.block_dims[2]
    }

    /// Returns the index of the block that owns `pixel`, and the pixel's cell index in that block.
    pub(crate) fn locate_pixel(&self, pixel: usize) -> (usize, usize) {
        let mut block_index = 0;
        let mut cell = 0;
        for (axis, coordinate) in self.grid.unravel_index(pixel).into_iter().enumerate() {
            let side = self.block_dims[axis];
            let halo_width = get_halo_width(self.grid.dims()[axis]);
            block_index = block_index * self.block_counts[axis] + coordinate / side;
            cell = cell * (side + 2 * halo_width) + coordinate % side + halo_width;
        }
        (block_index, cell)
    }

    /// Loads the blocks in parallel, and returns the results of `process_block` in block order.
    /// Each thread has one `Scratch`.
    pub(crate) fn map_blocks<Scratch: Default, Output: Send>(
        &self,
        planes: &Planes,
        control: Control,
        process_block: impl Fn(&Block, &mut Scratch) -> Result<Output> + Sync,
    ) -> Result<Vec<Output>> {
        let block_count: usize = self.block_counts.iter().product();
        let next_block_index = AtomicUsize::new(0);
        let counter = control.create_counter(block_count);
        let run_worker = |_| {
            let mut block = Block::new(self)?;
            let mut scratch = Scratch::default();
            let mut results = Vec::new();
            loop {
                let block_index = next_block_index.fetch_add(1, Relaxed);
                if block_index >= block_count {
                    return Ok(results);
                }
                block.load(self, planes, block_index)?;
                results.push((block_index, process_block(&block, &mut scratch)?));
                counter.add(1)?;
            }
        };
        let workers = (0..rayon::current_num_threads().min(block_count)).into_par_iter();
        let worker_results = workers.map(run_worker).collect::<Result<Vec<_>>>()?;
        let mut results: Vec<_> = worker_results.into_iter().flatten().collect();
        results.sort_unstable_by_key(|&(block_index, _)| block_index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}

/// Finds, by binary search, the longest block side whose cell count is within the limit.
fn find_max_block_side(dims: [usize; 3]) -> usize {
    // A larger fraction of a 3-D block is near its surface, so 3-D blocks have more cells.
    let max_cell_count = if dims.contains(&1) { 1 << 14 } else { 1 << 15 };
    let count_cells = |side: usize| {
        dims.iter().map(|&len| len.min(side) + 2 * get_halo_width(len)).product::<usize>()
    };
    let mut side = 0;
    for bit in (0..16).rev() {
        let candidate = side | 1 << bit;
        if count_cells(candidate) <= max_cell_count {
            side = candidate;
        }
    }
    side
}

/// Returns the width of a block's halo: 1 pixel, except along an axis of length 1.
fn get_halo_width(axis_len: usize) -> usize {
    usize::from(axis_len > 1)
}

/// The kind of a cell. Two adjacent cells form an edge if the product of their values is at
/// least 2.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CellKind {
    Nodata = 0,
    Halo = 1,
    Owned = 2,
}

/// An edge between two cells of a block, in ascending order of cell index.
#[derive(Debug, Clone, Copy, Zeroable)]
pub(crate) struct BlockEdge {
    pub weight: f32,
    pub cells: [u16; 2],
}

/// A run of consecutive cells that corresponds to consecutive pixels of one row.
struct CellRun {
    first_cell: usize,
    first_pixel: usize,
    len: usize,
}

/// The pixel coordinates that a block covers along one axis.
struct BlockExtent {
    /// The coordinate of cell 0. It wraps around to `usize::MAX` if that cell is outside the grid.
    origin: usize,
    owned: Range<usize>,
    /// `owned` plus the halo, clipped to the grid.
    with_halo: Range<usize>,
}

impl BlockExtent {
    fn new(block_coordinate: usize, side: usize, axis_len: usize) -> Self {
        let owned = block_coordinate * side..axis_len.min((block_coordinate + 1) * side);
        let with_halo = owned.start.saturating_sub(1)..axis_len.min(owned.end + 1);
        Self { origin: owned.start.wrapping_sub(get_halo_width(axis_len)), owned, with_halo }
    }
}

/// A box of pixels with its halo.
pub(crate) struct Block {
    pub cell_kinds: Vec<CellKind>,
    /// Every edge of an owned pixel, sorted by weight and then by the raster order of its cells.
    pub edges: Vec<BlockEdge>,
    cell_grid: Grid,
    offsets: Vec<Offset>,
    /// The pixel index of each cell.
    cell_pixels: Vec<u32>,
    /// The value of each cell in the band that is being loaded.
    band_values: Vec<f32>,
    /// A plane of feature distances for each offset.
    distances: Vec<f32>,
    sort_buffer: Vec<BlockEdge>,
}

impl Block {
    fn new(graph: &PixelGraph) -> Result<Self> {
        let cell_dims = [0, 1, 2]
            .map(|axis| graph.block_dims[axis] + 2 * get_halo_width(graph.grid.dims()[axis]));
        let cell_grid = Grid::new(&cell_dims)?;
        let cell_count = cell_grid.pixels();
        let offsets = cell_grid.list_forward_offsets(graph.connectivity);
        let max_edge_count = cell_count * offsets.len();
        Ok(Self {
            cell_kinds: memory::allocate_filled(CellKind::Nodata, cell_count)?,
            edges: memory::with_capacity(max_edge_count + 1)?,
            cell_pixels: memory::allocate_zeroed(cell_count)?,
            band_values: memory::allocate_zeroed(cell_count)?,
            distances: memory::allocate_zeroed(max_edge_count)?,
            sort_buffer: memory::with_capacity(max_edge_count + 1)?,
            cell_grid,
            offsets,
        })
    }

    /// Returns whether this block reports `edge`. An edge that crosses a seam is in two blocks.
    #[inline(always)]
    pub(crate) fn owns_edge(&self, edge: BlockEdge) -> bool {
        self.cell_kinds[usize::from(edge.cells[0])] == CellKind::Owned
    }

    /// Converts `edge` to an edge between pixels. Ids ascend in raster order of the endpoints.
    #[inline(always)]
    pub(crate) fn to_pixel_edge(&self, edge: BlockEdge) -> Edge<f32> {
        let [cell, neighbor] = edge.cells.map(usize::from);
        let offset_index =
            self.offsets.iter().filter(|offset| offset.get_neighbor(cell) < neighbor).count();
        let pixels = [self.cell_pixels[cell], self.cell_pixels[neighbor]];
        let id = pixels[0] * self.offsets.len() as u32 + offset_index as u32;
        Edge { weight: edge.weight, id, endpoints: pixels }
    }

    /// Replaces the cells and the edges with those of the block at `block_index`.
    fn load(&mut self, graph: &PixelGraph, planes: &Planes, block_index: usize) -> Result<()> {
        let cell_runs = self.assign_cells(graph, block_index);
        self.compute_distances(planes, &cell_runs);
        self.collect_edges();
        radix_sort_by_key(&mut self.edges, &mut self.sort_buffer, |edge| {
            edge.weight.to_bits().into()
        })
    }

    /// Sets the kind and the pixel of each cell. Returns the runs of cells inside the grid.
    fn assign_cells(&mut self, graph: &PixelGraph, block_index: usize) -> Vec<CellRun> {
        let grid = &graph.grid;
        let [_, y_count, x_count] = graph.block_counts;
        let block_coordinates = [
            block_index / (y_count * x_count),
            block_index / x_count % y_count,
            block_index % x_count,
        ];
        let [z_extent, y_extent, x_extent] = [0, 1, 2].map(|axis| {
            BlockExtent::new(block_coordinates[axis], graph.block_dims[axis], grid.dims()[axis])
        });
        let first_x = x_extent.with_halo.start;
        let len = x_extent.with_halo.len();
        self.cell_kinds.fill(CellKind::Nodata);
        let mut cell_runs = Vec::new();
        for z in z_extent.with_halo.clone() {
            for y in y_extent.with_halo.clone() {
                let first_pixel = grid.ravel_index([z, y, first_x]);
                let first_cell = self.cell_grid.ravel_index([
                    z.wrapping_sub(z_extent.origin),
                    y.wrapping_sub(y_extent.origin),
                    first_x.wrapping_sub(x_extent.origin),
                ]);
                let kinds = &mut self.cell_kinds[first_cell..first_cell + len];
                kinds.fill(CellKind::Halo);
                if z_extent.owned.contains(&z) && y_extent.owned.contains(&y) {
                    let owned_x = &x_extent.owned;
                    kinds[owned_x.start - first_x..][..owned_x.len()].fill(CellKind::Owned);
                }
                if let Some(mask) = grid.mask() {
                    for (kind, &is_valid) in kinds.iter_mut().zip(&mask[first_pixel..]) {
                        *kind = if is_valid { *kind } else { CellKind::Nodata };
                    }
                }
                let cell_pixels = &mut self.cell_pixels[first_cell..first_cell + len];
                for (cell_pixel, pixel) in cell_pixels.iter_mut().zip(first_pixel as u32..) {
                    *cell_pixel = pixel;
                }
                cell_runs.push(CellRun { first_cell, first_pixel, len });
            }
        }
        cell_runs
    }

    /// Computes the Euclidean feature distance from each cell to its neighbor at each offset.
    fn compute_distances(&mut self, planes: &Planes, cell_runs: &[CellRun]) {
        let Self { offsets, band_values, distances, .. } = self;
        distances.fill(0.0);
        for band in &planes.bands {
            for &CellRun { first_cell, first_pixel, len } in cell_runs {
                band_values[first_cell..first_cell + len]
                    .copy_from_slice(&band[first_pixel..first_pixel + len]);
            }
            for (offset, sums) in offsets.iter().zip(distances.chunks_mut(band_values.len())) {
                add_squared_differences(band_values, &band_values[offset.get_neighbor(0)..], sums);
            }
        }
        vectorized!(distances.iter_mut().for_each(|distance| *distance = distance.sqrt()));
    }

    /// Lists the edges in raster order of their cells.
    fn collect_edges(&mut self) {
        /// A branch-free filter: it writes every candidate, and advances only past a valid one.
        #[inline(always)]
        fn write_edges(
            offsets: &[Offset],
            kinds: &[CellKind],
            weights: &[f32],
            edges: &mut [BlockEdge],
        ) -> usize {
            let mut edge_count = 0;
            for (cell, &kind) in
                kinds.iter().enumerate().filter(|&(_, &kind)| kind != CellKind::Nodata)
            {
                for (offset_index, offset) in offsets.iter().enumerate() {
                    let neighbor = offset.get_neighbor(cell);
                    // An offset that wraps around a row joins two halo cells, so it is dropped too.
                    let neighbor_kind = kinds.get(neighbor).map_or(0, |&kind| kind as u8);
                    edges[edge_count] = BlockEdge {
                        weight: weights[offset_index * kinds.len() + cell],
                        cells: [cell as u16, neighbor as u16],
                    };
                    edge_count += usize::from(kind as u8 * neighbor_kind >= 2);
                }
            }
            edge_count
        }
        let offsets = &self.offsets[..];
        let kinds = &self.cell_kinds[..];
        let distances = &self.distances[..];
        self.edges.resize(distances.len() + 1, BlockEdge::zeroed());
        // A constant number of offsets lets the inner loop unroll.
        let edge_count = match offsets.len() {
            2 => write_edges(&offsets[..2], kinds, distances, &mut self.edges),
            3 => write_edges(&offsets[..3], kinds, distances, &mut self.edges),
            4 => write_edges(&offsets[..4], kinds, distances, &mut self.edges),
            _ => write_edges(offsets, kinds, distances, &mut self.edges),
        };
        self.edges.truncate(edge_count);
    }
}
