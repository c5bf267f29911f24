//! Simultaneous merging as in Borůvka's algorithm: each region selects its minimum-cost boundary.

use std::hint::select_unpredictable;

use crate::graph::DisjointSets;
use crate::numeric::sort_key::{pack_cost_key, unpack_cost_key};
use crate::regions::{Border, RegionGraph};
use crate::{Result, memory};

/// The key of a region that has selected no boundary.
const NO_BOUNDARY: u64 = u64::MAX;

/// A linkage criterion for [`run_boruvka_round`].
pub(crate) trait BoruvkaLinkage {
    /// Returns the non-negative cost of `boundary`, and whether each of its two regions may select
    /// it. All costs are computed before the first merge.
    fn compute_cost(&self, boundary: &Border) -> (f32, [bool; 2]);

    /// Merges the sets of the two regions of a selected `boundary`, or declines to.
    fn try_merge(&mut self, sets: &mut DisjointSets, boundary: &Border) {
        sets.union(boundary.regions[0], boundary.regions[1]);
    }
}

impl<CostFn: Fn(&Border) -> (f32, [bool; 2])> BoruvkaLinkage for CostFn {
    #[inline(always)]
    fn compute_cost(&self, boundary: &Border) -> (f32, [bool; 2]) {
        self(boundary)
    }
}

/// Merges across the minimum-cost boundary of each region, in ascending order of region id.
///
/// Ties go to the neighbor with the lowest id. The ids in `graph` must be less than `region_count`.
pub(crate) fn run_boruvka_round(
    graph: &RegionGraph,
    region_count: usize,
    mut linkage: impl BoruvkaLinkage,
) -> Result<DisjointSets> {
    // The minimum cost of each region in the high half, and that boundary's index in the low half.
    let mut min_keys = memory::allocate_filled(NO_BOUNDARY, region_count)?;
    for (index, boundary) in graph.borders().iter().enumerate() {
        let (cost, may_select) = linkage.compute_cost(boundary);
        let key = pack_cost_key(cost, index);
        for (region, may_select) in boundary.regions.into_iter().zip(may_select) {
            let min_key = &mut min_keys[region as usize];
            *min_key = select_unpredictable(may_select, key, NO_BOUNDARY).min(*min_key);
        }
    }
    let mut sets = DisjointSets::new(region_count)?;
    for key in min_keys.into_iter().filter(|&key| key != NO_BOUNDARY) {
        let (_, index) = unpack_cost_key(key);
        linkage.try_merge(&mut sets, &graph.borders()[index as usize]);
    }
    Ok(sets)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Connectivity, Control, Labels};

    #[test]
    fn ties_go_to_lowest_neighbor() -> Result<()> {
        let labels = Labels::new(&[1, 3], vec![1, 2, 3])?;
        let graph = RegionGraph::new(&labels, Connectivity::Face, Control::NONE, |_, _| 0.0)?;
        let compute_cost = |boundary: &Border| (1.0, boundary.regions.map(|region| region == 2));
        let sets = run_boruvka_round(&graph, 4, compute_cost)?;
        assert_eq!(labels.merge_sets(sets)?.ids(), [1, 1, 2]);
        Ok(())
    }
}
