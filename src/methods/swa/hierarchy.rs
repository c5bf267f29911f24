//! Conversion of the SWA pyramid, whose levels do not nest, to a hierarchy of nested partitions.
//!
//! The leaves are the segments of one fine level. The strength of the boundary between two leaves
//! is the distance between the aggregates on its sides, summed over the levels that separate them.

use rayon::prelude::*;

use super::average_linkage::merge_by_average_linkage;
use super::transitions::reassign_transition_pixels;
use super::{Pyramid, SharpeningOptions};
use crate::image::PreparedImage;
use crate::numeric::simd::math::pow;
use crate::regions::{RegionGraph, label_connected_components};
use crate::{Connectivity, Control, Hierarchy, Labels, Result, memory};

/// Relaxation sweeps are slow, and the sum over levels smooths the boundaries equally well.
const SNAP_ONLY: SharpeningOptions = SharpeningOptions { snap: 0.15, sweeps: 0 };

/// A distance is weighted by this power of the smaller aggregate's fraction of the image.
const VOLUME_EXPONENT: f32 = 0.25;

const BOUNDARIES_PER_TASK: usize = 1 << 12;

pub(super) fn build_hierarchy(
    pyramid: &Pyramid,
    source: &PreparedImage,
    control: Control,
) -> Result<Hierarchy> {
    let mut nodes = pyramid.nodes(pyramid.leaf_level, SNAP_ONLY, control.for_stage(0.0, 0.2))?;
    reassign_transition_pixels(pyramid, source, &mut nodes, control.for_stage(0.2, 0.3))?;
    let leaves = label_connected_components(
        pyramid.grid(),
        &nodes,
        Connectivity::Face,
        control.for_stage(0.3, 0.4),
    )?;
    let mut node_of_leaf = memory::allocate_zeroed(leaves.count() + 1)?;
    for (&leaf, node) in leaves.ids().iter().zip(nodes) {
        node_of_leaf[leaf as usize] = node;
    }
    let graph = build_leaf_graph(pyramid, &leaves, &node_of_leaf, control.for_stage(0.4, 0.8))?;
    merge_by_average_linkage(leaves, graph, control.for_stage(0.8, 1.0))
}

/// Builds the region adjacency graph of `leaves`, with the strength of each boundary.
fn build_leaf_graph(
    pyramid: &Pyramid,
    leaves: &Labels,
    node_of_leaf: &[u32],
    control: Control,
) -> Result<RegionGraph> {
    let mut graph =
        RegionGraph::new(leaves, Connectivity::Face, control.for_stage(0.0, 0.4), |_, _| 0.0)?;
    for level in pyramid.leaf_level..pyramid.levels.len() {
        add_level_strengths(&mut graph, pyramid, level, node_of_leaf, control)?;
    }
    Ok(graph)
}

/// Adds the weighted distance between aggregates to each boundary whose sides differ at `level`.
fn add_level_strengths(
    graph: &mut RegionGraph,
    pyramid: &Pyramid,
    level: usize,
    node_of_leaf: &[u32],
    control: Control,
) -> Result<()> {
    let statistics = match pyramid.get_cache(level) {
        Some((_, statistics)) => statistics,
        None => &pyramid.pixel_level.statistics,
    };
    let affinity = pyramid.affinity_model.build_affinity(statistics)?;
    let pixel_count = pyramid.pixel_level.node_count() as f32;
    let volume_weights = memory::collect((0..statistics.node_count()).map(|node| {
        let volume = statistics.spatial_moments.get(node).map_or(1.0, |moments| moments.volume);
        pow(volume / pixel_count, VOLUME_EXPONENT)
    }))?;
    let memberships =
        pyramid.interpolate_memberships(level, pyramid.leaf_level, SNAP_ONLY, control)?;
    let ancestor_of_leaf =
        memory::collect(node_of_leaf.iter().map(|&node| {
            memberships.get(node as usize).map_or(0, |membership| membership.nodes[0])
        }))?;
    graph.borders_mut().par_chunks_mut(BOUNDARIES_PER_TASK).try_for_each(|boundaries| {
        let mut boundary_indices = [0; BOUNDARIES_PER_TASK];
        let mut first_nodes = [0; BOUNDARIES_PER_TASK];
        let mut second_nodes = [0; BOUNDARIES_PER_TASK];
        let mut pair_count = 0;
        for (index, boundary) in (0u32..).zip(&*boundaries) {
            let [first, second] = boundary.regions.map(|leaf| ancestor_of_leaf[leaf as usize]);
            // Branch-free compaction: a pair with equal ancestors is overwritten by the next.
            boundary_indices[pair_count] = index;
            first_nodes[pair_count] = first;
            second_nodes[pair_count] = second;
            pair_count += usize::from(first != second);
        }
        let distances = affinity.compute_distances(&first_nodes[..pair_count], &second_nodes)?;
        for (pair, distance) in distances.iter().enumerate() {
            let first_weight = volume_weights[first_nodes[pair] as usize];
            let second_weight = volume_weights[second_nodes[pair] as usize];
            let boundary = &mut boundaries[boundary_indices[pair] as usize];
            boundary.strength +=
                boundary.length as f32 * distance * first_weight.min(second_weight);
        }
        control.check_cancellation()
    })
}
