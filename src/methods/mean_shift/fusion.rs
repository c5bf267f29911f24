//! Region fusion after mean shift filtering. Distances are in units of the range bandwidth.

use crate::image::Planes;
use crate::regions::{Border, MAX_RUN_LEN, RegionGraph, RegionMerger, label_components_by};
use crate::{Connectivity, Control, Labels, Result};

/// Neighboring pixels whose modes are closer than this have converged to the same mode.
const SAME_MODE_DISTANCE: f32 = 0.0625;

/// Neighboring regions whose mean modes are closer than this fuse.
const FUSION_DISTANCE: f32 = 0.5;

/// The fusion distance for a boundary whose measured edge strength is 0. It increases in stages, so
/// that the most similar regions fuse first.
const WEAK_BOUNDARY_FUSION_DISTANCES: [f32; 4] = [1.25, 2.5, 3.75, 5.0];

/// The boundary of a region with fewer pixels is too short for a reliable mean edge strength.
const MIN_RELIABLE_SIZE: usize = 20;

/// Added to a boundary's mean edge strength, so that color still ranks boundaries of strength 0.
const STRENGTH_OFFSET: f32 = 0.3;

/// An edge map that prevents the fusion of regions on opposite sides of an edge.
#[derive(Debug, Clone, Copy)]
pub(in crate::methods) struct EdgeConstraint<'a> {
    /// The edge strength of each pixel, from 0 to 1.
    pub strengths: &'a [f32],
    /// A boundary is an edge if its mean strength is at least this value.
    pub threshold: f32,
    /// Whether the map was measured from the image. A measured map covers every color change, so a
    /// weak boundary is evidence for fusion. A caller's map may omit changes, and may also have
    /// edges in constant areas.
    pub is_measured: bool,
}

impl EdgeConstraint<'_> {
    #[inline(always)]
    fn compute_pair_strength(&self, pixel: usize, neighbor: usize) -> f32 {
        self.strengths[pixel].max(self.strengths[neighbor])
    }
}

/// Groups pixels by mode, fuses similar regions, and absorbs regions smaller than `min_size`.
pub(super) fn fuse_regions(
    modes: Planes,
    constraint: Option<EdgeConstraint>,
    min_size: usize,
    control: Control,
) -> Result<Labels> {
    let caller_constraint = constraint.filter(|constraint| !constraint.is_measured);
    let basins = label_basins(&modes, caller_constraint, control.for_stage(0.0, 0.3))?;
    let compute_strength = |pixel, neighbor| {
        constraint.map_or(0.0, |constraint| constraint.compute_pair_strength(pixel, neighbor))
    };
    let graph = RegionGraph::new(
        &basins,
        Connectivity::Face,
        control.for_stage(0.3, 0.6),
        compute_strength,
    )?;
    let mut merger = RegionMerger::new(basins, graph, &modes)?;
    drop(modes);

    let threshold = constraint.map_or(1.0, |constraint| constraint.threshold);
    // 1 for a boundary of strength 0, and at most 0 for an edge.
    let compute_weakness =
        |boundary: &Border| 1.0 - boundary.strength / (threshold * boundary.length as f32);
    let should_fuse = |merger: &RegionMerger, boundary: &Border| {
        merger.compute_squared_distance(boundary) < FUSION_DISTANCE * FUSION_DISTANCE
            && compute_weakness(boundary) > 0.0
    };
    let has_measured_edges = constraint.is_some_and(|constraint| constraint.is_measured);
    if has_measured_edges {
        // Fusion is transitive, so one fragment with a weak boundary to each side of an edge would
        // merge both sides. Absorption assigns each fragment to a single neighbor first.
        merger.merge_small_regions_by(
            min_size.min(MIN_RELIABLE_SIZE),
            control,
            compute_merge_cost,
        )?;
    }
    merger.merge_regions_where(control, should_fuse)?;
    if has_measured_edges {
        for max_distance in WEAK_BOUNDARY_FUSION_DISTANCES {
            merger.merge_regions_where(control, |merger, boundary| {
                merger.compute_squared_distance(boundary).sqrt()
                    < max_distance * compute_weakness(boundary)
            })?;
        }
    }
    // Absorption makes similar regions adjacent, so it alternates with fusion at increasing sizes.
    let sizes = std::iter::successors(Some(MIN_RELIABLE_SIZE), |size| size.checked_mul(4));
    for size in sizes.take_while(|&size| size < min_size).chain([min_size]) {
        merger.merge_small_regions_by(size, control, compute_merge_cost)?;
        merger.merge_regions_where(control, should_fuse)?;
    }
    merger.into_labels()
}

/// Returns the cost of absorbing a small region across `boundary`.
///
/// It is low for similar colors and for a long, weak boundary. It also favors small neighbors, so
/// that the fragments of a texture merge with each other and not with the surrounding region.
fn compute_merge_cost(merger: &RegionMerger, boundary: &Border) -> f32 {
    let [first, second] = boundary.regions;
    let length = boundary.length as f32;
    let larger_size = merger.size(first).max(merger.size(second)) as f32;
    let strength = boundary.strength / length + STRENGTH_OFFSET;
    merger.compute_squared_distance(boundary) * strength * strength * larger_size.sqrt() / length
}

/// Labels the basins of attraction: the connected components of pixels with the same mode.
fn label_basins(
    modes: &Planes,
    constraint: Option<EdgeConstraint>,
    control: Control,
) -> Result<Labels> {
    label_components_by(
        &modes.grid,
        Connectivity::Face,
        control,
        |pixels, neighbors, connections| {
            let squared_distances = &mut [0.0; MAX_RUN_LEN][..pixels.len()];
            modes.compute_squared_distances(pixels.clone(), neighbors.clone(), squared_distances);
            for (is_connected, squared_distance) in connections.iter_mut().zip(squared_distances) {
                *is_connected = *squared_distance < SAME_MODE_DISTANCE * SAME_MODE_DISTANCE;
            }
            if let Some(constraint) = constraint {
                for ((is_connected, pixel), neighbor) in
                    connections.iter_mut().zip(pixels).zip(neighbors)
                {
                    let strength = constraint.compute_pair_strength(pixel, neighbor);
                    *is_connected &= strength < constraint.threshold;
                }
            }
        },
    )
}
