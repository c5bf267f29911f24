//! Iterated conditional modes (ICM): greedy relabeling of single boundary pixels.
//!
//! No move increases the energy at the given penalty.

use super::lattice::PottsLattice;
use super::partition::{PIXELS_PER_CANCEL_CHECK, Partition};
use crate::numeric::simd::math::compute_squared_distance;
use crate::{Control, Result};

/// A power of two of at least 26, the maximum number of neighbors. Indexing modulo this value
/// eliminates bounds checks.
const NEIGHBOR_BUFFER_LEN: usize = 32;
/// The energy decrease that a move must exceed, as a fraction of the penalty.
const MIN_RELATIVE_DECREASE: f32 = 1e-4;

impl Partition<'_> {
    /// Moves each boundary pixel to the adjacent region of minimum cost, or to a new region.
    ///
    /// The means are updated after each move, which matters for small regions.
    pub(super) fn run_icm(
        &mut self,
        penalty: f32,
        sweep_count: usize,
        control: Control,
    ) -> Result<()> {
        let lattice = self.lattice;
        let mut is_pending = lattice.find_boundary_pixels(&self.ids, 0..self.ids.len())?;
        for _ in 0..sweep_count {
            for pixel in 0..is_pending.len() {
                if pixel.is_multiple_of(PIXELS_PER_CANCEL_CHECK) {
                    control.check_cancellation()?;
                }
                if std::mem::take(&mut is_pending[pixel])
                    && let Some(region) = self.find_better_region(pixel, penalty)?
                {
                    self.relabel_pixel(pixel, region);
                    lattice.for_each_neighbor(pixel, PottsLattice::ALL_OFFSETS, |neighbor, _| {
                        is_pending[neighbor] = true;
                    });
                }
            }
        }
        Ok(())
    }

    /// Returns the region of minimum cost for `pixel`, or `None` if that is its current region.
    ///
    /// If a region of its own has the minimum cost, an empty region is added for it.
    #[inline(always)]
    fn find_better_region(&mut self, pixel: usize, penalty: f32) -> Result<Option<u32>> {
        let current_region = self.ids[pixel];
        let values = self.lattice.get_pixel(pixel);
        let means = &self.means;

        // Collects the region and the weight of each edge to another region, without branches.
        let mut boundary_edges = [(0, 0.0); NEIGHBOR_BUFFER_LEN];
        let mut edge_count = 0;
        let mut interior_weight = 0.0;
        let mut boundary_weight = 0.0;
        self.lattice.for_each_neighbor(pixel, PottsLattice::ALL_OFFSETS, |neighbor, weight| {
            let is_boundary = self.ids[neighbor] != current_region;
            boundary_edges[edge_count % NEIGHBOR_BUFFER_LEN] = (self.ids[neighbor], weight);
            edge_count += usize::from(is_boundary);
            interior_weight += weight * f32::from(!is_boundary);
            boundary_weight += weight * f32::from(is_boundary);
        });

        // Costs are relative to that of a singleton region for the pixel.
        let compute_cost = |region: u32, size_change: f32, shared_weight: f32| {
            let size = means.size(region);
            let error = compute_squared_distance(values, means.mean(region)) * size;
            error / (size + size_change).max(1.0) - penalty * shared_weight
        };
        let current_cost = if means.size(current_region) > 1.0 {
            compute_cost(current_region, -1.0, interior_weight)
        } else {
            0.0
        };
        let mut min_cost = current_cost - MIN_RELATIVE_DECREASE * penalty;
        let cost_lower_bound = -penalty * boundary_weight;
        if min_cost <= cost_lower_bound {
            return Ok(None);
        }
        // `None` represents a new singleton region.
        let mut best_region = Some(current_region);
        if min_cost > 0.0 {
            min_cost = 0.0;
            best_region = None;
        }
        while edge_count > 0 {
            // Sums and removes the edges to one region, without branches.
            let (region, _) = boundary_edges[0];
            let mut shared_weight = 0.0;
            let mut remaining_count = 0;
            for i in 0..edge_count {
                let (edge_region, weight) = boundary_edges[i % NEIGHBOR_BUFFER_LEN];
                boundary_edges[remaining_count % NEIGHBOR_BUFFER_LEN] = (edge_region, weight);
                remaining_count += usize::from(edge_region != region);
                shared_weight += weight * f32::from(edge_region == region);
            }
            edge_count = remaining_count;
            let cost = compute_cost(region, 1.0, shared_weight);
            if cost < min_cost {
                min_cost = cost;
                best_region = Some(region);
            }
        }
        match best_region {
            Some(region) => Ok((region != current_region).then_some(region)),
            None => self.means.add_region().map(Some),
        }
    }
}
