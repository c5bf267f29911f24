//! Batch merging of adjacent regions by their mean features, as in Borůvka's algorithm.

use super::run_boruvka_round;
use crate::graph::DisjointSets;
use crate::image::Planes;
use crate::regions::{Border, Labels, RegionGraph, RegionMeans};
use crate::{Control, Result, memory};

/// A partition that is coarsened in iterations of simultaneous merges. Region 0 is nodata.
pub(crate) struct RegionMerger {
    leaves: Labels,
    /// The current region of each leaf.
    region_of_leaf: Vec<u32>,
    graph: RegionGraph,
    means: RegionMeans,
}

impl RegionMerger {
    /// Starts from `leaves`, whose region adjacency graph is `graph`.
    pub(crate) fn new(leaves: Labels, graph: RegionGraph, planes: &Planes) -> Result<Self> {
        let means = RegionMeans::from_planes(&leaves, &planes.bands)?;
        let region_of_leaf = memory::collect(0..means.region_count() as u32)?;
        Ok(Self { leaves, region_of_leaf, graph, means })
    }

    pub(crate) fn size(&self, region: u32) -> u32 {
        self.means.pixel_count(region)
    }

    /// Returns the squared Euclidean distance between the means of the regions of `boundary`.
    pub(crate) fn compute_squared_distance(&self, boundary: &Border) -> f32 {
        self.means.compute_squared_distance(boundary.regions)
    }

    /// Merges across every boundary that satisfies `should_merge`, until no boundary does.
    pub(crate) fn merge_regions_where(
        &mut self,
        control: Control,
        should_merge: impl Fn(&Self, &Border) -> bool,
    ) -> Result<()> {
        loop {
            control.check_cancellation()?;
            let mut sets = DisjointSets::new(self.means.region_count())?;
            for boundary in self.graph.borders() {
                if should_merge(self, boundary) {
                    sets.union(boundary.regions[0], boundary.regions[1]);
                }
            }
            if !self.merge_sets(sets)? {
                return Ok(());
            }
        }
    }

    /// Merges each region with fewer than `min_size` pixels into the neighbor with the nearest
    /// mean, until only regions without neighbors are that small.
    pub(crate) fn merge_small_regions(&mut self, min_size: usize, control: Control) -> Result<()> {
        self.merge_small_regions_by(min_size, control, Self::compute_squared_distance)
    }

    /// Like [`Self::merge_small_regions`], but selects the boundary that minimizes
    /// `compute_cost`, which must be non-negative.
    pub(crate) fn merge_small_regions_by(
        &mut self,
        min_size: usize,
        control: Control,
        compute_cost: impl Fn(&Self, &Border) -> f32,
    ) -> Result<()> {
        let compute_small_cost = |merger: &Self, boundary: &Border| {
            let is_small = boundary.regions.map(|id| (merger.size(id) as usize) < min_size);
            let cost = if is_small[0] | is_small[1] { compute_cost(merger, boundary) } else { 0.0 };
            (cost, is_small)
        };
        loop {
            control.check_cancellation()?;
            if !self.merge_min_cost_neighbors(compute_small_cost)? {
                return Ok(());
            }
        }
    }

    /// Runs one round of [`run_boruvka_round`], and returns whether any regions merged.
    pub(crate) fn merge_min_cost_neighbors(
        &mut self,
        compute_cost: impl Fn(&Self, &Border) -> (f32, [bool; 2]),
    ) -> Result<bool> {
        let linkage = |boundary: &Border| compute_cost(self, boundary);
        let sets = run_boruvka_round(&self.graph, self.means.region_count(), linkage)?;
        self.merge_sets(sets)
    }

    /// Merges the regions of each set, and returns whether any set has several regions.
    fn merge_sets(&mut self, sets: DisjointSets) -> Result<bool> {
        if sets.parents.iter().zip(0..).all(|(&parent, region)| parent == region) {
            return Ok(false);
        }
        let (id_map, region_count) = sets.into_labels()?;
        self.means = self.means.contract(&id_map, region_count)?;
        self.region_of_leaf.iter_mut().for_each(|region| *region = id_map[*region as usize]);
        self.graph.contract(&id_map)?;
        Ok(true)
    }

    pub(crate) fn into_labels(self) -> Result<Labels> {
        self.leaves.relabel(&self.region_of_leaf, self.means.region_count() - 1)
    }
}

/// Applies [`RegionMerger::merge_small_regions`] to `labels`, with face connectivity and the means
/// of `planes`.
pub(crate) fn enforce_min_region_size(
    labels: Labels,
    planes: &Planes,
    min_size: usize,
    control: Control,
) -> Result<Labels> {
    if min_size <= 1 {
        return Ok(labels);
    }
    let graph =
        RegionGraph::from_small_regions(&labels, min_size, control.for_stage(0.0, 0.5), |_, _| {
            0.0
        })?;
    let mut merger = RegionMerger::new(labels, graph, planes)?;
    merger.merge_small_regions(min_size, control)?;
    merger.into_labels()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Connectivity;

    #[test]
    fn small_regions_merge_unless_isolated() {
        let leaves = Labels::new(&[1, 8], vec![1, 1, 2, 3, 3, 0, 4, 0]).unwrap();
        let values = vec![0.0, 0.0, 8.0, 9.0, 9.0, 0.0, 9.0, 0.0];
        let planes = Planes { grid: leaves.grid().clone(), bands: vec![values] };
        let graph = RegionGraph::new(&leaves, Connectivity::Face, Control::NONE, |_, _| 0.0);
        let mut merger = RegionMerger::new(leaves, graph.unwrap(), &planes).unwrap();
        merger.merge_small_regions(2, Control::NONE).unwrap();
        assert_eq!(merger.means.mean(2), [26.0 / 3.0]);
        assert_eq!(merger.into_labels().unwrap().ids(), [1, 1, 2, 2, 2, 0, 3, 0]);
    }
}
