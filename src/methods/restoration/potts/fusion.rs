//! Region fusion (Nguyen and Brown, ICCV 2015).
//!
//! Two adjacent regions merge if the increase in squared error is at most the penalty for their
//! boundary. The penalty increases gradually, so the most similar regions merge first.

use super::lattice::PottsLattice;
use super::partition::{PIXELS_PER_CANCEL_CHECK, Partition};
use crate::graph::DisjointSets;
use crate::numeric::simd::math::compute_squared_distance;
use crate::numeric::sort_key::pack_cost_key;
use crate::regions::{RegionGraph, RegionMeans, label_connected_components};
use crate::{Connectivity, Control, Result, memory};

impl<'a> Partition<'a> {
    /// Runs the first iteration directly on the grid: each pixel tries to merge with its most
    /// similar face neighbor.
    pub(super) fn from_pixels(
        lattice: &'a PottsLattice,
        penalty: f32,
        control: Control,
    ) -> Result<Self> {
        let pixel_count = lattice.grid.pixels();
        let mut means = lattice.compute_singleton_means()?;
        let mut sets = DisjointSets::new(pixel_count)?;
        for pixel in 0..pixel_count {
            if pixel.is_multiple_of(PIXELS_PER_CANCEL_CHECK) {
                control.check_cancellation()?;
            }
            let mut min_key = u64::MAX;
            lattice.for_each_neighbor(pixel, lattice.face_offsets, |neighbor, _| {
                let distance =
                    compute_squared_distance(lattice.get_pixel(pixel), lattice.get_pixel(neighbor));
                min_key = min_key.min(pack_cost_key(distance, neighbor));
            });
            if min_key != u64::MAX {
                let neighbor = min_key as u32 as usize;
                let weight = lattice.get_edge_weight(pixel.min(neighbor), pixel.max(neighbor));
                try_merge(&mut means, &mut sets, [pixel as u32, neighbor as u32], penalty * weight);
            }
        }
        let (ids, _) = sets.into_labels()?;
        means.compact_records(&ids);
        Ok(Self { lattice, ids, means })
    }

    /// Splits disconnected regions, then merges while the penalty doubles from `initial_penalty` to
    /// `final_penalty`.
    ///
    /// Stops when an iteration at `final_penalty` merges at most the fraction `tolerance` of the
    /// regions.
    pub(super) fn fuse_regions(
        &mut self,
        [initial_penalty, final_penalty]: [f32; 2],
        tolerance: f32,
        control: Control,
    ) -> Result<()> {
        let lattice = self.lattice;
        let silent_control = control.without_progress();
        let components = label_connected_components(
            &lattice.grid,
            &self.ids,
            Connectivity::Full,
            silent_control,
        )?;
        let edge_weight = |pixel, neighbor| lattice.get_edge_weight(pixel, neighbor);
        let mut graph =
            RegionGraph::new(&components, Connectivity::Full, silent_control, edge_weight)?;
        let mut means = lattice.compute_means(components.ids(), components.count() + 1)?;
        let mut region_of_component = memory::collect(0..means.region_count() as u32)?;
        let mut penalty = initial_penalty;
        loop {
            control.check_cancellation()?;
            let old_count = means.region_count();
            let sets = merge_min_cost_neighbors(&graph, &mut means, penalty)?;
            let (id_map, new_count) = sets.into_labels()?;
            let merge_count = old_count - new_count;
            if merge_count > 0 {
                means.compact_records(&id_map);
                region_of_component
                    .iter_mut()
                    .for_each(|region| *region = id_map[*region as usize]);
            }
            if penalty >= final_penalty && merge_count as f32 <= tolerance * old_count as f32 {
                break;
            }
            graph.contract(&id_map)?;
            penalty = (2.0 * penalty).max(f32::MIN_POSITIVE).min(final_penalty);
        }
        self.ids = components.relabel(&region_of_component, means.region_count() - 1)?.into_ids();
        self.means = means;
        Ok(())
    }
}

/// Runs one iteration, in which each region tries the boundary of minimum cost per unit length.
fn merge_min_cost_neighbors(
    graph: &RegionGraph,
    means: &mut RegionMeans,
    penalty: f32,
) -> Result<DisjointSets> {
    // The minimum cost of each region in the high half, and that boundary's index in the low half.
    let mut min_keys = memory::allocate_filled(u64::MAX, means.region_count())?;
    for (index, boundary) in graph.borders().iter().enumerate() {
        let [first, second] = boundary.regions;
        let key = pack_cost_key(compute_ward_cost(means, first, second) / boundary.strength, index);
        min_keys[first as usize] = min_keys[first as usize].min(key);
        min_keys[second as usize] = min_keys[second as usize].min(key);
    }
    let mut sets = DisjointSets::new(means.region_count())?;
    let max_key = pack_cost_key(penalty, u32::MAX as usize);
    for key in min_keys.into_iter().filter(|&key| key <= max_key) {
        let boundary = graph.borders()[key as u32 as usize];
        try_merge(means, &mut sets, boundary.regions, penalty * boundary.strength);
    }
    Ok(sets)
}

/// Merges the sets of the two `regions` if the cost, from the current means, is at most `max_cost`.
///
/// Earlier merges can only have lengthened the boundary, so such a merge still lowers the energy.
#[inline(always)]
fn try_merge(means: &mut RegionMeans, sets: &mut DisjointSets, regions: [u32; 2], max_cost: f32) {
    let [first, second] = regions.map(|region| sets.find(region));
    if first != second && compute_ward_cost(means, first, second) <= max_cost {
        let kept = first.min(second);
        let absorbed = first.max(second);
        sets.set_parent(absorbed, kept);
        means.merge_regions(kept, absorbed);
    }
}

/// Returns the increase in squared error from merging two regions.
#[inline(always)]
fn compute_ward_cost(means: &RegionMeans, first: u32, second: u32) -> f32 {
    let first_size = means.size(first);
    let second_size = means.size(second);
    let weight = first_size * second_size / (first_size + second_size);
    weight * compute_squared_distance(means.mean(first), means.mean(second))
}
