//! Brute-force search for the nearest center, one tile of points at a time.

use std::ops::Range;

use fearless_simd::Simd;

use super::batches::split_range;
use super::points::Points;
use super::tile::{MIN_BLOCKED_DIMS, POINTS_PER_TILE, Tile};

// In high dimensions the search is blocked over tiles, dimensions and centers, because a hardware
// prefetcher cannot follow hundreds of columns at once.
const TILES_PER_BLOCK: usize = 16;
const DIMS_PER_BLOCK: usize = 4;
const CENTERS_PER_BLOCK: usize = 16;

/// The nearest center of each point of a tile. Ties go to the lowest index.
#[derive(Clone, Copy)]
pub(super) struct NearestCenters<S: Simd> {
    pub squared_distances: Tile<S>,
    pub indices: Tile<S>,
}

impl<S: Simd> NearestCenters<S> {
    /// Returns the state before any center is compared.
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self {
            squared_distances: Tile::splat(simd, f32::INFINITY),
            indices: Tile::splat(simd, 0.0),
        }
    }

    /// Assigns the center `center_index` to the points for which it is the nearest so far.
    #[inline(always)]
    fn compare_center(&mut self, simd: S, squared_distances: Tile<S>, center_index: usize) {
        let index = Tile::splat(simd, center_index as i32 as f32);
        self.indices =
            squared_distances.select_if_less(self.squared_distances, index, self.indices);
        self.squared_distances = self.squared_distances.min(squared_distances);
    }
}

/// A search over the consecutive tiles of one batch of points.
pub(super) struct NearestCenterSearch<'a, S: Simd> {
    simd: S,
    points: &'a Points,
    centers: &'a [f32],
    batch: Range<usize>,
    /// The current tile's points, with one entry for each dimension.
    coordinates: Vec<Tile<S>>,
    /// The result for each tile of the current block.
    block_results: Vec<NearestCenters<S>>,
    /// The partial squared distances for each tile and center of the current block.
    block_distances: Vec<Tile<S>>,
}

impl<'a, S: Simd> NearestCenterSearch<'a, S> {
    #[inline(always)]
    pub(super) fn new(
        simd: S,
        points: &'a Points,
        centers: &'a [f32],
        batch: Range<usize>,
    ) -> Self {
        Self {
            simd,
            points,
            centers,
            batch,
            coordinates: vec![Tile::splat(simd, 0.0); points.len()],
            block_results: Vec::new(),
            block_distances: Vec::new(),
        }
    }

    /// Searches the points in `tile_range`. Callers must pass every tile of the batch, in order.
    #[inline(always)]
    pub(super) fn find_nearest(&mut self, tile_range: &Range<usize>) -> NearestCenters<S> {
        let simd = self.simd;
        let dim_count = self.points.len();
        if dim_count >= MIN_BLOCKED_DIMS {
            let start = tile_range.start;
            let index_in_block = (start - self.batch.start) / POINTS_PER_TILE % TILES_PER_BLOCK;
            if index_in_block == 0 {
                let end = self.batch.end.min(start + TILES_PER_BLOCK * POINTS_PER_TILE);
                self.search_block(start..end);
            }
            return self.block_results[index_in_block];
        }
        Tile::load_points(simd, self.points, tile_range, &mut self.coordinates);
        let mut nearest = NearestCenters::new(simd);
        for (center_index, center) in self.centers.chunks_exact(dim_count).enumerate() {
            let distances = Tile::compute_squared_distances(simd, &self.coordinates, center);
            nearest.compare_center(simd, distances, center_index);
        }
        nearest
    }

    /// Returns the coordinates of `tile_range`, which must be the tile that was searched last.
    #[inline(always)]
    pub(super) fn get_coordinates(&mut self, tile_range: &Range<usize>) -> &[Tile<S>] {
        if self.points.len() >= MIN_BLOCKED_DIMS {
            Tile::load_points(self.simd, self.points, tile_range, &mut self.coordinates);
        }
        &self.coordinates
    }

    /// Fills `block_results` for the points in `block_range`.
    #[inline(always)]
    fn search_block(&mut self, block_range: Range<usize>) {
        let simd = self.simd;
        let dim_count = self.points.len();
        let zero = Tile::splat(simd, 0.0);
        self.block_results.clear();
        self.block_results.resize(TILES_PER_BLOCK, NearestCenters::new(simd));
        let center_blocks = self.centers.chunks(CENTERS_PER_BLOCK * dim_count);
        for (center_block, centers) in center_blocks.enumerate() {
            let center_count = centers.len() / dim_count;
            self.block_distances.clear();
            self.block_distances.resize(TILES_PER_BLOCK * center_count, zero);

            let (column_blocks, remainder) = self.points.as_chunks::<DIMS_PER_BLOCK>();
            for (column_block, columns) in column_blocks.iter().enumerate() {
                let first_dim = column_block * DIMS_PER_BLOCK;
                self.accumulate_distances(columns, &block_range, centers, first_dim);
            }
            for (column, dim) in remainder.iter().zip(dim_count - remainder.len()..) {
                self.accumulate_distances(std::array::from_ref(column), &block_range, centers, dim);
            }

            let first_center = center_block * CENTERS_PER_BLOCK;
            let tile_distances = self.block_distances.chunks_exact(center_count);
            for (nearest, center_distances) in self.block_results.iter_mut().zip(tile_distances) {
                for (index, &distances) in center_distances.iter().enumerate() {
                    nearest.compare_center(simd, distances, first_center + index);
                }
            }
        }
    }

    /// Adds to `block_distances` the squared offsets from `centers` along `columns`, which start
    /// at dimension `first_dim`.
    #[inline(always)]
    fn accumulate_distances<const COLUMN_COUNT: usize>(
        &mut self,
        columns: &[Vec<f32>; COLUMN_COUNT],
        block_range: &Range<usize>,
        centers: &[f32],
        first_dim: usize,
    ) {
        let simd = self.simd;
        let dim_count = self.points.len();
        let center_count = self.block_distances.len() / TILES_PER_BLOCK;
        let tile_ranges = split_range(block_range.clone(), POINTS_PER_TILE);
        let tile_distances = self.block_distances.chunks_exact_mut(center_count);
        for (tile_range, center_distances) in tile_ranges.zip(tile_distances) {
            let mut coordinates = [Tile::splat(simd, 0.0); COLUMN_COUNT];
            for (tile, column) in coordinates.iter_mut().zip(columns) {
                *tile = Tile::load(simd, &column[tile_range.clone()]);
            }
            for (center_index, sum) in center_distances.iter_mut().enumerate() {
                let center = &centers[center_index * dim_count + first_dim..][..COLUMN_COUNT];
                *sum = *sum + Tile::compute_squared_distances(simd, &coordinates, center);
            }
        }
    }
}
