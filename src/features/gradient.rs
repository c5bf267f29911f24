//! Finite differences and gradients, in units per pixel of the finest axis.

use crate::grid::Offset;
use crate::image::{Planes, zero_nodata};
use crate::numeric::simd::vectorized;
use crate::{Control, Grid, Result};

/// One row of a plane, with access to the adjacent rows. A neighbor that is outside the grid or
/// nodata takes the center pixel's value, so neither creates an edge.
struct RowNeighborhood<'a> {
    grid: &'a Grid,
    plane: &'a [f32],
    row: usize,
}

impl RowNeighborhood<'_> {
    /// Adds `weight * (neighbor - center)` to `output`, for the neighbor at `displacement`.
    fn add_difference(&self, displacement: [isize; 3], weight: f32, output: &mut [f32]) {
        let offset = self.grid.create_offset(displacement);
        let Some(run) = self.grid.get_in_bounds_run(self.row, offset) else { return };
        let neighbor_run = offset.get_neighbor_run(&run);
        let sums = &mut output[run.start - self.grid.get_row_range(self.row).start..];
        let pairs = self.plane[neighbor_run.clone()].iter().zip(&self.plane[run]);
        let differences = pairs.map(|(neighbor, center)| neighbor - center);
        match self.grid.mask() {
            None => vectorized!(for (sum, difference) in sums.iter_mut().zip(differences) {
                *sum += weight * difference;
            }),
            Some(mask) => {
                vectorized!(for ((sum, difference), &is_valid) in
                    sums.iter_mut().zip(differences).zip(&mask[neighbor_run])
                {
                    *sum += if is_valid { weight * difference } else { 0.0 };
                })
            }
        }
    }
}

impl Planes {
    /// Adds the central differences of one row of `band` to `output`. `axis` indexes the grid's
    /// shape, so it is less than `ndim`.
    pub(super) fn add_derivative(&self, band: usize, axis: usize, row: usize, output: &mut [f32]) {
        let grid = &self.grid;
        let volume_axis = axis + 3 - grid.ndim();
        let neighborhood = RowNeighborhood { grid, plane: &self.bands[band], row };
        for sign in [1, -1] {
            let mut displacement = [0; 3];
            displacement[volume_axis] = sign;
            let weight = 0.5 * sign as f32 / grid.spacing()[volume_axis];
            neighborhood.add_difference(displacement, weight, output);
        }
    }

    /// Adds to `output` the squared feature distances from each pixel of `row` to its valid
    /// neighbors at `offsets`, each times `get_weight(offset)`. Unlike central differences, these
    /// one-sided differences detect thin lines.
    pub(crate) fn add_squared_neighbor_distances(
        &self,
        row: usize,
        offsets: &[Offset],
        get_weight: impl Fn(Offset) -> f32,
        output: &mut [f32],
    ) {
        const CHUNK_LEN: usize = 512;
        let grid = &self.grid;
        let mut buffer = [0.0; CHUNK_LEN];
        for &offset in offsets {
            let Some(run) = grid.get_in_bounds_run(row, offset) else { continue };
            let weight = get_weight(offset);
            let run_sums = &mut output[run.start - grid.get_row_range(row).start..];
            for (start, sums) in run.clone().step_by(CHUNK_LEN).zip(run_sums.chunks_mut(CHUNK_LEN))
            {
                let chunk = start..run.end.min(start + CHUNK_LEN);
                let neighbor_run = offset.get_neighbor_run(&chunk);
                let squared_distances = &mut buffer[..chunk.len()];
                self.compute_squared_distances(chunk, neighbor_run.clone(), squared_distances);
                if let Some(mask) = grid.mask() {
                    zero_nodata(squared_distances, &mask[neighbor_run]);
                }
                for (sum, squared_distance) in sums.iter_mut().zip(squared_distances) {
                    *sum += weight * *squared_distance;
                }
            }
        }
    }

    /// Returns the derivative of `band` along each of the grid's 2 or 3 axes.
    pub(crate) fn compute_gradient(&self, band: usize, control: Control) -> Result<Self> {
        Self::from_rows(&self.grid, self.grid.ndim(), control, |row, derivatives| {
            for (axis, derivative) in derivatives.iter_mut().enumerate() {
                self.add_derivative(band, axis, row, derivative);
            }
        })
    }
}
