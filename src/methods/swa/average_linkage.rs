//! Size-weighted average linkage of the SWA leaves, in batches.
//!
//! In each iteration, a fixed fraction of the regions merge with their nearest neighbors, so the
//! work decreases geometrically. Merging one pair at a time from a heap would give a different
//! tree, and would not take linear time.

use rayon::prelude::*;

use crate::graph::DisjointSets;
use crate::numeric::simd::math::pow;
use crate::numeric::sort_key::{pack_cost_key, unpack_cost_key};
use crate::regions::RegionGraph;
use crate::{Control, Hierarchy, Labels, Result, memory};

/// The merge cost of a region below this fraction of the image is multiplied by
/// `(fraction / SMALL_REGION_FRACTION).powf(SMALL_REGION_EXPONENT)`.
const SMALL_REGION_FRACTION: f32 = 0.05;
const SMALL_REGION_EXPONENT: f32 = 0.2;

/// The merge cost that maps to level ½ of the hierarchy.
const HALF_LEVEL_COST: f32 = 2.0;

/// A region of the current partition.
#[derive(Clone, Copy)]
struct Cluster {
    /// One of its leaves, which identifies it in the list of merges.
    leaf: u32,
    size: u32,
    /// The maximum cost of the merges that formed it.
    height: f32,
}

pub(super) fn merge_by_average_linkage(
    leaves: Labels,
    mut graph: RegionGraph,
    control: Control,
) -> Result<Hierarchy> {
    let sizes = leaves.sizes()?;
    let pixel_count = sizes[1..].iter().sum::<u32>() as f32;
    let create_cluster =
        |leaf: usize| Cluster { leaf: leaf as u32, size: sizes[leaf], height: 0.0 };
    let mut clusters = memory::collect((0..sizes.len()).map(create_cluster))?;
    let mut merges = memory::with_capacity(leaves.count())?;
    while !graph.borders().is_empty() {
        control.report_progress(merges.len(), leaves.count())?;
        let keys = select_boundaries(&graph, &clusters, pixel_count)?;
        let mut sets = DisjointSets::new(clusters.len())?;
        for key in keys {
            let (cost, boundary_index) = unpack_cost_key(key);
            let boundary = &graph.borders()[boundary_index as usize];
            let roots = boundary.regions.map(|region| sets.find(region));
            if sets.union(roots[0], roots[1]) {
                let [first, second] = roots.map(|root| clusters[root as usize]);
                let height = cost.max(first.height).max(second.height);
                merges.push((height, [first.leaf, second.leaf]));
                clusters[roots[0].min(roots[1]) as usize] =
                    Cluster { leaf: first.leaf, size: first.size + second.size, height };
            }
        }
        // A set's root is its member with the lowest index.
        let mut is_root = (0..).zip(&sets.parents).map(|(region, &parent)| region == parent);
        clusters.retain(|_| is_root.next() == Some(true));
        let (new_indices, _) = sets.into_labels()?;
        graph.contract(&new_indices)?;
    }
    merges.par_sort_by_key(|(height, _)| height.to_bits());
    let compute_level = |height: f32| 1.0 - HALF_LEVEL_COST / (height + HALF_LEVEL_COST);
    let levels = memory::collect(merges.iter().map(|&(height, _)| compute_level(height)))?;
    let leaf_pairs = memory::collect(merges.iter().map(|&(_, leaf_pair)| leaf_pair))?;
    Ok(Hierarchy::from_parts(leaves, leaf_pairs, levels))
}

/// Returns the sorted [`pack_cost_key`] keys of the boundaries to merge in one iteration.
fn select_boundaries(
    graph: &RegionGraph,
    clusters: &[Cluster],
    pixel_count: f32,
) -> Result<Vec<u64>> {
    let size_weights = memory::collect(clusters.iter().map(|cluster| {
        let relative_size = cluster.size.max(1) as f32 / pixel_count / SMALL_REGION_FRACTION;
        pow(relative_size.min(1.0), SMALL_REGION_EXPONENT)
    }))?;
    let mut min_keys = memory::allocate_filled(u64::MAX, clusters.len())?;
    for (index, boundary) in graph.borders().iter().enumerate() {
        let [first, second] = boundary.regions.map(|region| region as usize);
        let size_weight = size_weights[first].min(size_weights[second]);
        let cost = boundary.strength / boundary.length as f32 * size_weight;
        let key = pack_cost_key(cost, index);
        min_keys[first] = min_keys[first].min(key);
        min_keys[second] = min_keys[second].min(key);
    }
    min_keys.retain(|&key| key != u64::MAX);
    // The last iterations are fast and affect the result the most, so they use smaller batches.
    let batch_divisor = if min_keys.len() > 1000 { 2 } else { 12 };
    let batch_len = min_keys.len().div_ceil(batch_divisor);
    min_keys.select_nth_unstable(batch_len - 1);
    min_keys.truncate(batch_len);
    min_keys.sort_unstable();
    Ok(min_keys)
}
