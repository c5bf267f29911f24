//! Felzenszwalb and Huttenlocher's method on tiles.
//!
//! Whether a component accepts an edge depends on its size and its internal difference, which a
//! window underestimates for a component that extends beyond it. So a tile defers each merge of
//! two components that both contain a seam pixel, and the driver decides those for the full image.

use super::{ContractedGraph, FelzenszwalbOptions};
use crate::error::{require, require_indices_below, require_length};
use crate::graph::local_variation::{Component, merge_components};
use crate::graph::{DisjointSets, Edge};
use crate::grid::Offset;
use crate::image::PreparedImage;
use crate::{Control, ImageView, Labels, Result, memory};

const EDGES_PER_CANCELLATION_CHECK: usize = 1 << 16;

/// Chosen by the measures of `benches/tiled.py`: a higher value adds boundaries along seams.
const THRESHOLD_STANDARD_DEVIATIONS: f64 = 0.5;

/// The segmentation of a window, without the deferred merges.
pub(crate) struct WindowSegmentation {
    pub labels: Labels,
    /// The two pixel indices of each deferred merge.
    pub deferred_pixels: Vec<u32>,
    pub deferred_weights: Vec<f32>,
    /// For each seam pixel, Int(C) + scale / |C| of its component C with no merge deferred.
    pub thresholds: Vec<f32>,
}

/// Segments `image`, and defers the merges between components that contain `seam_pixels`.
/// `is_border` marks the pixels that can have a neighbor outside the window.
pub(crate) fn segment_window(
    image: &ImageView,
    options: &FelzenszwalbOptions,
    seam_pixels: &[u32],
    is_border: &[bool],
    control: Control,
) -> Result<WindowSegmentation> {
    let &FelzenszwalbOptions { scale, min_size, connectivity, .. } = options;
    let source = PreparedImage::new(image, control)?;
    let grid = source.grid();
    require_length("is_border", is_border.len(), grid.pixels())?;
    for &pixel in seam_pixels {
        let is_valid = (pixel as usize) < grid.pixels() && grid.is_valid(pixel as usize);
        require(is_valid, "seam_pixels", pixel, "indices of valid pixels")?;
    }
    let ContractedGraph { nodes: mut components, block_edges, node_map } =
        ContractedGraph::new(&source, options, Some(is_border), control)?;
    let node_count = components.len();
    let mut merges: Vec<Edge<f32>> = memory::with_capacity(node_count)?;
    merge_components(
        memory::copy_slice(&components)?,
        &block_edges,
        scale,
        min_size,
        control.for_stage(0.7, 0.95),
        |edge| merges.push(*edge),
    )?;
    drop(block_edges);

    // The merges are replayed: all of them in `complete_sets`, and those that are not deferred in
    // `partial_sets`.
    let offsets = grid.list_forward_offsets(connectivity);
    let mut has_seam_pixel = memory::allocate_filled(false, node_count)?;
    for &pixel in seam_pixels {
        has_seam_pixel[node_map.find_node(pixel as usize) as usize] = true;
    }
    let mut complete_sets = DisjointSets::new(node_count)?;
    let mut partial_sets = DisjointSets::new(node_count)?;
    let mut deferred_pixels = memory::with_capacity(2 * seam_pixels.len())?;
    let mut deferred_weights = memory::with_capacity(seam_pixels.len())?;
    for batch in merges.chunks(EDGES_PER_CANCELLATION_CHECK) {
        control.check_cancellation()?;
        for edge in batch {
            let roots = edge.endpoints.map(|node| complete_sets.find(node));
            let [first, second] = roots.map(|root| components[root as usize]);
            let mut endpoints = edge.endpoints;
            if edge.weight <= first.merge_threshold.min(second.merge_threshold) {
                let [child, root] = order_by_size(roots, first.size < second.size);
                complete_sets.set_parent(child, root);
                components[root as usize] =
                    Component::new(first.size + second.size, edge.weight, scale);
            } else {
                // A merge for `min_size` names the roots of its components, not its own nodes.
                endpoints = decode_pixels(edge, &offsets).map(|pixel| node_map.find_node(pixel));
            }
            let roots = endpoints.map(|node| partial_sets.find(node));
            if roots.iter().all(|&root| has_seam_pixel[root as usize]) {
                deferred_pixels.extend(decode_pixels(edge, &offsets).map(|pixel| pixel as u32));
                deferred_weights.push(edge.weight);
            } else {
                let [child, root] = order_by_size(roots, first.size < second.size);
                partial_sets.set_parent(child, root);
                has_seam_pixel[root as usize] |= has_seam_pixel[child as usize];
            }
        }
    }
    let thresholds = memory::collect(seam_pixels.iter().map(|&pixel| {
        let root = complete_sets.find(node_map.find_node(pixel as usize));
        components[root as usize].merge_threshold
    }))?;
    let labels = node_map.label_pixels(grid, partial_sets)?;
    Ok(WindowSegmentation { labels, deferred_pixels, deferred_weights, thresholds })
}

/// Returns the two pixel indices that the id of `edge` encodes.
fn decode_pixels(edge: &Edge<f32>, offsets: &[Offset]) -> [usize; 2] {
    let pixel = edge.id as usize / offsets.len();
    [pixel, offsets[edge.id as usize % offsets.len()].get_neighbor(pixel)]
}

/// Returns `[smaller, larger]`.
fn order_by_size([first, second]: [u32; 2], is_first_smaller: bool) -> [u32; 2] {
    if is_first_smaller { [first, second] } else { [second, first] }
}

/// The thresholds that the windows gave the pixels of one component.
#[derive(Clone, Copy)]
struct ThresholdStatistics {
    pixel_count: f64,
    mean: f64,
    variance: f64,
    min: f64,
}

impl ThresholdStatistics {
    fn new(pixel_count: i64, threshold: f32) -> Self {
        let mean = threshold.into();
        Self { pixel_count: pixel_count as f64, mean, variance: 0.0, min: mean }
    }

    /// Pools two sets of statistics. Equal thresholds stay exactly equal to the mean.
    fn combine(self, other: Self) -> Self {
        let pixel_count = self.pixel_count + other.pixel_count;
        let fraction = other.pixel_count / pixel_count.max(1.0);
        let difference = other.mean - self.mean;
        let variance = (1.0 - fraction) * (self.variance + fraction * difference.powi(2))
            + fraction * other.variance;
        let mean = self.mean + fraction * difference;
        Self { pixel_count, mean, variance, min: self.min.min(other.min) }
    }

    /// Estimates the component's threshold in the full image. It is below the mean, because a
    /// larger component stops growing at a lower weight than its parts do in their windows.
    fn estimate_threshold(self) -> f64 {
        (self.mean - THRESHOLD_STANDARD_DEVIATIONS * self.variance.sqrt()).max(self.min)
    }
}

/// Returns each node's component, numbered from 0. `edges` are in ascending order of `weights`.
///
/// An edge merges two components if its weight exceeds the estimated threshold of neither.
pub(crate) fn merge_deferred(
    edges: &[[u32; 2]],
    weights: &[f32],
    sizes: &[i64],
    thresholds: &[f32],
    control: Control,
) -> Result<Vec<u32>> {
    require_length("weights", weights.len(), edges.len())?;
    require_length("thresholds", thresholds.len(), sizes.len())?;
    require_indices_below("edges", edges.as_flattened(), sizes.len())?;
    let mut sets = DisjointSets::new(sizes.len())?;
    let mut statistics = memory::collect(
        sizes.iter().zip(thresholds).map(|(&size, &value)| ThresholdStatistics::new(size, value)),
    )?;
    for (index, (edge, &weight)) in edges.iter().zip(weights).enumerate() {
        if index.is_multiple_of(EDGES_PER_CANCELLATION_CHECK) {
            control.check_cancellation()?;
        }
        let roots = edge.map(|node| sets.find(node));
        let [first, second] = roots.map(|root| statistics[root as usize]);
        let threshold = first.estimate_threshold().min(second.estimate_threshold());
        if roots[0] != roots[1] && f64::from(weight) <= threshold {
            let [child, root] = order_by_size(roots, first.pixel_count < second.pixel_count);
            sets.set_parent(child, root);
            statistics[root as usize] = first.combine(second);
        }
    }
    let (component_of_node, _) = sets.into_labels()?;
    Ok(component_of_node)
}
