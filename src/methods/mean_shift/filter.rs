//! Mean shift filtering: mode seeking from every pixel, with merging of trajectories.

use fearless_simd::{f32x16, prelude::*};
use rayon::prelude::*;

use super::MeanShiftOptions;
use super::window::{JointSamples, SubpixelPosition};
use crate::image::Planes;
use crate::numeric::simd::vectorized;
use crate::{Control, Grid, Result, memory};

/// Trajectories through the same pixel merge if their squared color distance is below this value,
/// in squared range bandwidths.
const MERGE_SQUARED_DISTANCE: f32 = 0.1;

const PIXELS_PER_TILE: usize = 1 << 14;
const MAX_TILE_DEPTH: usize = 16;

/// Returns the color of each pixel's mode, in units of the range bandwidth.
pub(super) fn find_modes(
    samples: JointSamples,
    options: &MeanShiftOptions,
    control: Control,
) -> Result<Planes> {
    let grid = samples.grid.clone();
    let band_count = samples.band_count;
    let tile_shape = compute_tile_shape(&grid);
    let tile_counts = [0, 1, 2].map(|axis| grid.dims()[axis].div_ceil(tile_shape[axis]));
    let tile_count: usize = tile_counts.iter().product();
    let counter = control.create_counter(tile_count);
    let tiles = (0..tile_count).into_par_iter().with_max_len(1).map(|index| {
        let tile_row = index / tile_counts[2];
        let tile_position =
            [tile_row / tile_counts[1], tile_row % tile_counts[1], index % tile_counts[2]];
        let origin = [0, 1, 2].map(|axis| tile_position[axis] * tile_shape[axis]);
        let dims = [0, 1, 2].map(|axis| tile_shape[axis].min(grid.dims()[axis] - origin[axis]));
        let mut tile = TileFilter::new(&samples, options, origin, dims)?;
        tile.seek_modes(control)?;
        counter.add(1)?;
        Ok((dims, tile.modes))
    });
    let tiles = tiles.collect::<Result<Vec<_>>>()?;
    drop(samples);

    Planes::from_rows(&grid, band_count, control.for_stage(1.0, 1.0), |row, planes| {
        let [z, y, _] = grid.unravel_index(grid.get_row_range(row).start);
        let tile_row = z / tile_shape[0] * tile_counts[1] + y / tile_shape[1];
        let row_tiles = &tiles[tile_row * tile_counts[2]..];
        for (band, plane) in planes.iter_mut().enumerate() {
            for (values, (dims, modes)) in plane.chunks_mut(tile_shape[2]).zip(row_tiles) {
                let first_cell = (z % tile_shape[0] * dims[1] + y % tile_shape[1]) * dims[2];
                let row_modes = modes[first_cell * band_count..].chunks(band_count);
                for (value, mode) in values.iter_mut().zip(row_modes) {
                    *value = mode[band];
                }
            }
        }
    })
}

/// Returns the shape of the tiles. Trajectories merge only within a tile, so the shape must not
/// depend on the thread count.
fn compute_tile_shape(grid: &Grid) -> [usize; 3] {
    let [depth, height, width] = grid.dims();
    let tile_depth = depth.min(MAX_TILE_DEPTH);
    let pixels_per_slice = PIXELS_PER_TILE / tile_depth;
    let tile_height = height.min(pixels_per_slice.isqrt().max(pixels_per_slice / width));
    let tile_width = width.min(pixels_per_slice / tile_height);
    [tile_depth, tile_height, tile_width]
}

#[derive(Clone, Copy, PartialEq)]
enum CellState {
    Unvisited,
    /// The cell will receive the mode of the current trajectory.
    Pending,
    Converged,
}

/// The state of mode seeking in one tile. A cell is a pixel's raster index within the tile.
struct TileFilter<'a> {
    samples: &'a JointSamples,
    options: &'a MeanShiftOptions,
    origin: [usize; 3],
    dims: [usize; 3],
    states: Vec<CellState>,
    /// The color of each cell's mode, with interleaved bands.
    modes: Vec<f32>,
    pending_cells: Vec<usize>,
    /// For each cell, the color of the last trajectory through it.
    trajectory_colors: Vec<f32>,
    /// For each cell, the start cell of the last trajectory through it.
    trajectory_starts: Vec<u32>,
}

impl<'a> TileFilter<'a> {
    fn new(
        samples: &'a JointSamples,
        options: &'a MeanShiftOptions,
        origin: [usize; 3],
        dims: [usize; 3],
    ) -> Result<Self> {
        let cell_count: usize = dims.iter().product();
        let value_count = cell_count * samples.band_count;
        Ok(Self {
            samples,
            options,
            origin,
            dims,
            states: memory::allocate_filled(CellState::Unvisited, cell_count)?,
            modes: memory::allocate_zeroed(value_count)?,
            pending_cells: Vec::new(),
            trajectory_colors: memory::allocate_filled(f32::INFINITY, value_count)?,
            trajectory_starts: memory::allocate_zeroed(cell_count)?,
        })
    }

    fn seek_modes(&mut self, control: Control) -> Result<()> {
        // With a constant band count, the sums stay in registers.
        match self.samples.band_count {
            1 => vectorized!(simd => {
                self.follow_trajectories(simd, &mut [0.0], &mut [splat_zero(simd)], control)
            }),
            3 => vectorized!(simd => {
                self.follow_trajectories(simd, &mut [0.0; 3], &mut [splat_zero(simd); 3], control)
            }),
            band_count => vectorized!(simd => {
                let mut color = vec![0.0; band_count];
                let mut sums = vec![splat_zero(simd); band_count];
                self.follow_trajectories(simd, &mut color, &mut sums, control)
            }),
        }
    }

    /// Finds the mode of every valid cell. `color` and `sums` are scratch buffers with one element
    /// for each band.
    #[inline(always)]
    fn follow_trajectories<S: Simd>(
        &mut self,
        simd: S,
        color: &mut [f32],
        sums: &mut [f32x16<S>],
        control: Control,
    ) -> Result<()> {
        let samples = self.samples;
        let band_count = color.len();
        let [_, height, width] = self.dims;
        let convergence = self.options.seeking;
        for row in 0..self.states.len() / width {
            let z = self.origin[0] + row / height;
            let y = self.origin[1] + row % height;
            for (cell, x) in (row * width..(row + 1) * width).zip(self.origin[2]..) {
                let start = [z, y, x];
                if self.states[cell] == CellState::Converged
                    || !samples.grid.is_valid(samples.grid.ravel_index(start))
                {
                    continue;
                }
                let mut position = SubpixelPosition { origin: start, offset: [0.0; 3] };
                for (band, value) in color.iter_mut().enumerate() {
                    *value = samples.get_value(start, band);
                }
                self.mark_pending(cell);
                for _ in 0..convergence.max_iter {
                    control.check_cancellation()?;
                    let squared_step = samples.shift_to_mean(simd, &mut position, color, sums);
                    if f64::from(squared_step) <= convergence.tol * convergence.tol {
                        break;
                    }
                    if self.options.exact {
                        continue;
                    }
                    if let Some(converged_cell) = self.merge_trajectory(cell, position, color) {
                        let mode = &self.modes[converged_cell * band_count..][..band_count];
                        color.copy_from_slice(mode);
                        break;
                    }
                }
                for pending_cell in self.pending_cells.drain(..) {
                    self.states[pending_cell] = CellState::Converged;
                    self.modes[pending_cell * band_count..][..band_count].copy_from_slice(color);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn mark_pending(&mut self, cell: usize) {
        self.states[cell] = CellState::Pending;
        self.pending_cells.push(cell);
    }

    /// Records that the trajectory from `start_cell` passes through `position` with `color`.
    ///
    /// An earlier trajectory through that pixel, or the pixel itself, has the same mode if its
    /// color is nearly equal. Returns a cell that already has the mode, if there is one.
    #[inline(always)]
    fn merge_trajectory(
        &mut self,
        start_cell: usize,
        position: SubpixelPosition,
        color: &[f32],
    ) -> Option<usize> {
        let mut pixel = position.origin;
        let mut cell = 0;
        for (axis, coordinate) in pixel.iter_mut().enumerate() {
            let offset = position.offset[axis].round_ties_even() as isize;
            *coordinate = coordinate.wrapping_add_signed(offset);
            let tile_coordinate = coordinate.wrapping_sub(self.origin[axis]);
            if tile_coordinate >= self.dims[axis] {
                return None;
            }
            cell = cell * self.dims[axis] + tile_coordinate;
        }
        let mut squared_pixel_distance = 0.0;
        let mut squared_trajectory_distance = 0.0;
        let previous_color = &mut self.trajectory_colors[cell * color.len()..][..color.len()];
        for (band, (&value, previous_value)) in color.iter().zip(previous_color).enumerate() {
            squared_pixel_distance += (self.samples.get_value(pixel, band) - value).powi(2);
            squared_trajectory_distance += (*previous_value - value).powi(2);
            *previous_value = value;
        }
        let previous_start = self.trajectory_starts[cell] as usize;
        self.trajectory_starts[cell] = start_cell as u32;
        if squared_trajectory_distance < MERGE_SQUARED_DISTANCE && previous_start != start_cell {
            return Some(previous_start);
        }
        let matches_pixel = squared_pixel_distance < MERGE_SQUARED_DISTANCE;
        match self.states[cell] {
            CellState::Converged if matches_pixel => return Some(cell),
            CellState::Unvisited if matches_pixel => self.mark_pending(cell),
            _ => (),
        }
        None
    }
}

#[inline(always)]
fn splat_zero<S: Simd>(simd: S) -> f32x16<S> {
    f32x16::splat(simd, 0.0)
}
