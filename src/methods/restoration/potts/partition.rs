//! The state of the local search: a label image with its region means.

use super::lattice::PottsLattice;
use crate::Result;
use crate::numeric::simd::math::compute_squared_distance;
use crate::regions::RegionMeans;

pub(super) const PIXELS_PER_CANCEL_CHECK: usize = 1 << 16;

/// A region id for each pixel. Between fusion moves, a region may be disconnected or empty.
pub(super) struct Partition<'a> {
    pub lattice: &'a PottsLattice<'a>,
    pub ids: Vec<u32>,
    pub means: RegionMeans,
}

impl Partition<'_> {
    /// Moves `pixel` to `region`, and updates the means of its old and its new region.
    #[inline(always)]
    pub(super) fn relabel_pixel(&mut self, pixel: usize, region: u32) {
        let values = self.lattice.get_pixel(pixel);
        let old_region = std::mem::replace(&mut self.ids[pixel], region);
        self.means.update_mean(old_region, values, -1);
        self.means.update_mean(region, values, 1);
    }

    /// Returns the Potts energy, with the means recomputed from the pixels.
    pub(super) fn compute_energy(&self, gamma: f32) -> Result<f64> {
        let Self { lattice, ids, means } = self;
        let means = lattice.compute_means(ids, means.region_count())?;
        let is_boundary = lattice.find_boundary_pixels(ids, 0..ids.len())?;
        let mut energy = 0.0;
        for (pixel, &id) in ids.iter().enumerate() {
            energy += f64::from(compute_squared_distance(lattice.get_pixel(pixel), means.mean(id)));
            if is_boundary[pixel] {
                // Branch-free. Each edge is visited from both ends, so each visit adds half.
                lattice.for_each_neighbor(pixel, PottsLattice::ALL_OFFSETS, |neighbor, weight| {
                    energy += f64::from(gamma * weight / 2.0) * f64::from(ids[neighbor] != id);
                });
            }
        }
        Ok(energy)
    }

    /// Splits the regions along a grid with `cells_per_axis` cells on each axis.
    ///
    /// This invalidates the means, so a fusion move must follow.
    pub(super) fn split_regions(&mut self, cells_per_axis: usize) {
        let [depth, height, width] = self.lattice.grid.dims();
        let get_cell_parity = |coordinate: usize, len: usize| coordinate * cells_per_axis / len % 2;
        for (row, row_ids) in self.ids.chunks_mut(width).enumerate() {
            let z_parity = get_cell_parity(row / height, depth);
            let y_parity = get_cell_parity(row % height, height);
            for (x, id) in row_ids.iter_mut().enumerate() {
                let parity_bits = 4 * z_parity + 2 * y_parity + get_cell_parity(x, width);
                *id = *id * 8 + parity_bits as u32;
            }
        }
    }
}
