//! The costs of the links between pixels, computed lazily for each tile that the search enters.

use rayon::prelude::*;

use super::geometry::{LINK_OFFSETS, Pixel, Rectangle};
use super::options::WireCost;
use super::patch::Patch;
use super::scissors::{EdgeFeatures, TrainedCosts, compute_gradient_magnitudes};
use super::snapshot::ImageSnapshot;
use crate::graph::shortest_paths::{RasterCosts, estimate_bucket_width};
use crate::grid::BoundingBox;
use crate::image::MAX_INTENSITY;
use crate::numeric::simd::vectorized;
use crate::{Control, Result, memory};

/// The side length of a tile, in pixels.
const TILE_SIZE: usize = 128;
/// The number of tiles on which the maximum edge strength is measured.
const MEASURED_TILE_COUNT: usize = 16;
/// The subsampling step of the contrast estimate that selects those tiles.
const CONTRAST_SAMPLE_STEP: usize = 8;

pub(super) struct CostMap {
    pub image: ImageSnapshot,
    cost_function: WireCost,
    /// The estimated maximum edge strength in the image.
    max_strength: f32,
    trained_costs: Option<TrainedCosts>,
    tile_column_count: usize,
    is_tile_computed: Vec<bool>,
    /// The costs of each pixel's [`LINK_OFFSETS`], in consecutive tiles whose memory is untouched
    /// until needed. Each tile has one extra row above, and one extra column on each side.
    link_costs: Vec<[f32; 4]>,
    tile_row_stride: usize,
    tile_len: usize,
}

impl CostMap {
    pub(super) fn new(
        image: ImageSnapshot,
        cost_function: WireCost,
        control: Control,
    ) -> Result<Self> {
        let dims = image.grid().dims();
        let [_, tile_row_count, tile_column_count] = dims.map(|len| len.div_ceil(TILE_SIZE));
        let [_, tile_height, tile_width] = dims.map(|len| len.min(TILE_SIZE));
        let tile_count = tile_row_count * tile_column_count;
        let tile_row_stride = tile_width + 2;
        let tile_len = (tile_height + 1) * tile_row_stride;
        let mut cost_map = Self {
            image,
            cost_function,
            max_strength: 1.0,
            trained_costs: None,
            tile_column_count,
            is_tile_computed: memory::allocate_zeroed(tile_count)?,
            link_costs: memory::allocate_zeroed(tile_count * tile_len)?,
            tile_row_stride,
            tile_len,
        };
        if cost_function != WireCost::Given {
            cost_map.max_strength = cost_map.estimate_max_strength(control)?.max(1e-12);
        }
        Ok(cost_map)
    }

    /// Returns the difference between a node index and its pixel index. It gives the neighbors
    /// outside the image valid node indices.
    #[inline(always)]
    pub(super) fn node_offset(&self) -> usize {
        self.image.grid().width() + 1
    }

    fn get_tile_rectangle(&self, tile: usize) -> Rectangle {
        let tile_position = [tile / self.tile_column_count, tile % self.tile_column_count];
        let tile_box = BoundingBox(tile_position.map(|i| i * TILE_SIZE..(i + 1) * TILE_SIZE));
        tile_box.pad([0; 2], self.image.grid())
    }

    /// Ranks the tiles by subsampled contrast, and measures the highest ones at full resolution.
    fn estimate_max_strength(&self, control: Control) -> Result<f32> {
        let tile_count = self.is_tile_computed.len();
        let rank_tile = |tile: usize| {
            control.check_cancellation()?;
            let needs_ranking = tile_count > MEASURED_TILE_COUNT;
            let contrast_bits = if needs_ranking { self.sample_tile_contrast(tile)? } else { 0 };
            Ok((contrast_bits, tile))
        };
        let mut ranked_tiles =
            (0..tile_count).into_par_iter().map(rank_tile).collect::<Result<Vec<_>>>()?;
        ranked_tiles.sort_unstable();
        let measure_tile = |&(_, tile): &(u32, usize)| {
            let strengths = self.compute_edge_strengths(&self.get_tile_rectangle(tile))?;
            let max_bits = strengths.iter().map(|strength| strength.to_bits()).max();
            Ok(f32::from_bits(max_bits.unwrap_or(0)))
        };
        let tile_maxima = ranked_tiles.par_iter().rev().take(MEASURED_TILE_COUNT).map(measure_tile);
        let max_strength = tile_maxima.try_reduce(|| 0.0, |a, b| Ok(a.max(b)))?;
        // If the subsampling missed every edge, strengths are relative to the full data range.
        Ok(if max_strength > 0.0 { max_strength } else { MAX_INTENSITY })
    }

    /// Returns the maximum squared difference between neighbors in a subsample of `tile`, as the
    /// bits of a non-negative float, which sort in the same order.
    fn sample_tile_contrast(&self, tile: usize) -> Result<u32> {
        let rectangle =
            self.get_tile_rectangle(tile).pad([CONTRAST_SAMPLE_STEP; 2], self.image.grid());
        let planes = self.image.read_planes(&rectangle, CONTRAST_SAMPLE_STEP)?;
        let width = planes.grid.width();
        let mut squares = memory::allocate_zeroed(planes.grid.pixels())?;
        let mut max_bits = 0u32;
        for offset in [1, width] {
            let pair_count = squares.len() - offset;
            let neighbors = offset..offset + pair_count;
            planes.compute_squared_distances(0..pair_count, neighbors, &mut squares[..pair_count]);
            let is_valid_pair = |&pixel: &usize| {
                planes.grid.is_valid(pixel) && planes.grid.is_valid(pixel + offset)
            };
            // A horizontal pair must not wrap to the next row.
            let pairs_per_row = if offset == 1 && width > 1 { width - 1 } else { width };
            for row_start in (0..pair_count).step_by(width) {
                for pixel in (row_start..row_start + pairs_per_row).filter(is_valid_pair) {
                    max_bits = max_bits.max(squares[pixel].to_bits());
                }
            }
        }
        Ok(max_bits)
    }

    /// Returns the edge strength of each pixel of `rectangle`, in raster order.
    pub(super) fn compute_edge_strengths(&self, rectangle: &Rectangle) -> Result<Vec<f32>> {
        let patch = self.image.read_patch(rectangle)?;
        let cell_strengths = match self.cost_function {
            WireCost::Scissors => compute_gradient_magnitudes(&patch)?,
            WireCost::Given => memory::collect(patch.bands[0].iter().map(|cost| -cost))?,
            WireCost::Filter => {
                let [mut max_responses, other_planes @ ..] = compute_filter_responses(&patch)?;
                for responses in other_planes {
                    for (max_response, response) in max_responses.iter_mut().zip(responses) {
                        *max_response = max_response.max(response);
                    }
                }
                max_responses
            }
        };
        let [rows, columns] = &rectangle.0;
        let mut strengths = memory::with_capacity(rows.len() * columns.len())?;
        for row in rows.clone() {
            let first_cell = patch.get_cell_index([row, columns.start]);
            strengths.extend_from_slice(&cell_strengths[first_cell..][..columns.len()]);
        }
        Ok(strengths)
    }

    /// Returns a bucket width for the search's priority queue that suits the scale of the costs.
    pub(super) fn choose_bucket_width(&self) -> Result<f64> {
        Ok(match self.cost_function {
            WireCost::Scissors => 0.125,
            WireCost::Filter => f64::from(self.max_strength) / 4.0,
            WireCost::Given => {
                let grid = self.image.grid();
                let step = (grid.row_count().max(grid.width()) / 32).max(1);
                let sample = self
                    .image
                    .read_planes(&Rectangle::from_dims([grid.row_count(), grid.width()]), step)?;
                estimate_bucket_width(sample.bands[0].iter().map(|&cost| cost.into()))
            }
        })
    }

    /// Replaces the trained costs by those of `pixels`, and invalidates every tile.
    pub(super) fn train(&mut self, pixels: &[Pixel]) -> Result<()> {
        self.is_tile_computed.fill(false);
        self.trained_costs = None;
        if pixels.len() > 1
            && let Some(bounds) = Rectangle::from_positions(pixels.iter().copied())
        {
            let patch = self.image.read_patch(&bounds)?;
            self.trained_costs = Some(TrainedCosts::new(&patch, pixels, self.max_strength)?);
        }
        Ok(())
    }

    /// Computes in parallel the missing tiles in the rectangle that `endpoints` span, since a
    /// search between them needs most of those.
    #[cold]
    pub(super) fn compute_tiles_between(
        &mut self,
        endpoints: [Pixel; 2],
        control: Control,
    ) -> Result<()> {
        let [first_box, second_box] = endpoints
            .map(|pixel| Rectangle::from_position(pixel.map(|coordinate| coordinate / TILE_SIZE)));
        let [tile_rows, tile_columns] = first_box.union(&second_box).0;
        let first_tile = tile_rows.start * self.tile_column_count + tile_columns.start;
        let end_tile = (tile_rows.end - 1) * self.tile_column_count + tile_columns.end;
        let is_missing = |tile: usize| {
            !self.is_tile_computed[tile] && tile_columns.contains(&(tile % self.tile_column_count))
        };
        // The costs are moved out so that the tasks can borrow the rest of `self`.
        let mut link_costs = std::mem::take(&mut self.link_costs);
        let tile_buffers = link_costs[first_tile * self.tile_len..].chunks_mut(self.tile_len);
        let missing_tiles: Vec<_> =
            tile_buffers.zip(first_tile..end_tile).filter(|&(_, tile)| is_missing(tile)).collect();
        let results = missing_tiles.into_par_iter().map(|(tile_buffer, tile)| {
            control.check_cancellation()?;
            self.compute_tile(tile, tile_buffer)?;
            Ok(tile)
        });
        let computed_tiles = results.collect::<Result<Vec<_>>>();
        self.link_costs = link_costs;
        for tile in computed_tiles? {
            self.is_tile_computed[tile] = true;
        }
        Ok(())
    }

    fn compute_tile(&self, tile: usize, tile_buffer: &mut [[f32; 4]]) -> Result<()> {
        let rectangle = self.get_tile_rectangle(tile);
        let patch = self.image.read_patch(&rectangle)?;
        let mut cost_planes = self.compute_costs_per_length(&patch)?;
        let values = &patch.bands[0];
        for (costs, offset) in cost_planes.iter_mut().zip(LINK_OFFSETS) {
            let endpoint_values =
                patch.get_shifted(values, [0, 0]).iter().zip(patch.get_shifted(values, offset));
            let length = patch.compute_length(offset);
            vectorized!(for (cost, (value, neighbor_value)) in
                costs[patch.interior_cells()].iter_mut().zip(endpoint_values)
            {
                let touches_nodata = (value + neighbor_value).is_nan();
                *cost = if touches_nodata { f32::INFINITY } else { *cost * length };
            })
        }

        // Interleave the four planes, starting one row above and one column left of the tile.
        let [rows, columns] = rectangle.0;
        let first_cell = patch.get_cell_index([rows.start, columns.start]) - patch.row_stride - 1;
        for (row, buffer_row) in (0..=rows.len()).zip(tile_buffer.chunks_mut(self.tile_row_stride))
        {
            let row_start = first_cell + row * patch.row_stride;
            let [east, southwest, south, southeast] =
                cost_planes.each_ref().map(|costs| &costs[row_start..][..columns.len() + 2]);
            let row_costs = east.iter().zip(southwest).zip(south.iter().zip(southeast));
            for (output, ((&east, &southwest), (&south, &southeast))) in
                buffer_row.iter_mut().zip(row_costs)
            {
                *output = [east, southwest, south, southeast];
            }
        }
        Ok(())
    }

    /// Returns a plane of costs per unit length for each of [`LINK_OFFSETS`].
    fn compute_costs_per_length(&self, patch: &Patch) -> Result<[Vec<f32>; 4]> {
        match self.cost_function {
            WireCost::Scissors => EdgeFeatures::new(patch)?.compute_costs_per_length(
                patch,
                self.max_strength,
                self.trained_costs.as_ref(),
            ),
            WireCost::Filter => {
                let mut planes = compute_filter_responses(patch)?;
                for plane in &mut planes {
                    for value in plane {
                        *value = (self.max_strength - *value).max(0.0);
                    }
                }
                Ok(planes)
            }
            WireCost::Given => patch.build_link_planes(|offset, costs| {
                let pixel_costs = patch.get_shifted(&patch.bands[0], [0, 0]);
                let neighbor_costs = patch.get_shifted(&patch.bands[0], offset);
                let endpoint_costs = pixel_costs.iter().zip(neighbor_costs);
                for (cost, (pixel_cost, neighbor_cost)) in costs.iter_mut().zip(endpoint_costs) {
                    *cost = 0.5 * (pixel_cost + neighbor_cost);
                }
            }),
        }
    }
}

impl RasterCosts for CostMap {
    #[inline(always)]
    fn width(&self) -> u32 {
        self.image.grid().width() as u32
    }

    /// Returns the index in `link_costs` of the northwest neighbor of `node`.
    #[inline(always)]
    fn locate_costs(&mut self, node: u32) -> Result<usize> {
        let width = self.width();
        let pixel = node - self.node_offset() as u32;
        let row = (pixel / width) as usize;
        let column = (pixel % width) as usize;
        let tile = row / TILE_SIZE * self.tile_column_count + column / TILE_SIZE;
        if !self.is_tile_computed[tile] {
            self.compute_tiles_between([[row, column]; 2], Control::NONE)?;
        }
        Ok(tile * self.tile_len + row % TILE_SIZE * self.tile_row_stride + column % TILE_SIZE)
    }

    #[inline(always)]
    fn get_costs(&self, northwest_index: usize) -> [f32; 8] {
        let row_above = &self.link_costs[northwest_index..][..3];
        let current_row = &self.link_costs[northwest_index + self.tile_row_stride..][..2];
        let northwest = row_above[0][3];
        let north = row_above[1][2];
        let northeast = row_above[2][1];
        let west = current_row[0][0];
        let [east, southwest, south, southeast] = current_row[1];
        [northwest, north, northeast, west, east, southwest, south, southeast]
    }
}

/// Returns the derivative perpendicular to each link, as a Euclidean norm over the bands. It is 0
/// next to nodata.
fn compute_filter_responses(patch: &Patch) -> Result<[Vec<f32>; 4]> {
    patch.build_link_planes(|offset, responses| {
        // The stencil has two pixels on one side of the link, and then two on the other.
        let (stencil, stencil_width) = match offset {
            [0, _] => ([[-1, 0], [-1, 1], [1, 0], [1, 1]], patch.compute_length([2, 0])),
            [_, 0] => ([[0, -1], [1, -1], [0, 1], [1, 1]], patch.compute_length([0, 2])),
            [_, dx] => ([[0, dx], [0, dx], [1, 0], [1, 0]], patch.compute_length(offset)),
        };
        for band in &patch.bands {
            let taps = stencil.map(|tap_offset| patch.get_shifted(band, tap_offset));
            let positive_side = taps[0].iter().zip(taps[1]);
            let negative_side = taps[2].iter().zip(taps[3]);
            let sides = positive_side.zip(negative_side);
            for (sum, (positive, negative)) in responses.iter_mut().zip(sides) {
                *sum += ((positive.0 + positive.1) - (negative.0 + negative.1)).powi(2);
            }
        }
        for response in responses {
            *response = response.max(0.0).sqrt() * (0.5 / stencil_width);
        }
    })
}
