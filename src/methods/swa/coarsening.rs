//! Bottom-up construction of the SWA pyramid by algebraic multigrid coarsening.

use super::affinity::AffinityModel;
use super::pixel_level::PixelLevel;
use super::pyramid::CoarseLevel;
use super::{NodeStatistics, Pyramid};
use crate::graph::Csr;
use crate::graph::coarsening::{
    IncidentWeights, Sparsity, build_coarse_graph_with_hints, build_interpolation, choose_seeds,
};
use crate::graph::csr::{BuildHints, RowGroups};
use crate::{Control, Result, memory};

/// A level with at most this many nodes can be the leaf level, whatever `leaf_size` is.
const SMALL_LEVEL_NODE_COUNT: usize = 256;

/// A node is forced to be a seed while its saliency Γ is below this fraction of its level's median.
const FORCED_SEED_MAX_SALIENCY_RATIO: f32 = 0.03;

/// A forced seed also needs this fraction of the mean volume. Otherwise tiny components would
/// survive for more levels than any object.
const FORCED_SEED_MIN_VOLUME_RATIO: f32 = 0.1;

/// The approximate number of nodes sampled to estimate a level's median saliency.
const MEDIAN_SAMPLE_COUNT: usize = 1024;

/// A volume whose slices exceed the cache is coarsened in strips of about this many pixels of each
/// slice, through this many slices at a time.
const STRIP_PIXELS_PER_SLICE: usize = 1 << 12;
const STRIP_SLICE_COUNT: usize = 16;

impl Pyramid {
    pub(super) fn new(
        pixel_level: PixelLevel,
        affinity_model: AffinityModel,
        control: Control,
    ) -> Result<Self> {
        let leaf_size = affinity_model.options.leaf_size;
        let max_leaf_count = (pixel_level.node_count() / leaf_size).max(SMALL_LEVEL_NODE_COUNT);
        let mut pyramid = Self { pixel_level, affinity_model, levels: Vec::new(), leaf_level: 0 };
        let mut graph = pyramid.build_pixel_graph(control.for_stage(0.0, 0.1))?;
        let mut statistics = None;
        let mut reusable_graph = None;
        let mut progress = 0.1;
        loop {
            let level_end = progress + 0.3 * (1.0 - progress);
            let control = control.for_stage(progress, level_end);
            progress = level_end;

            let seeds = pyramid.select_seeds(&graph, control.for_stage(0.0, 0.1))?;
            if seeds.len() == graph.rows() {
                pyramid.cache_top_level(graph, statistics);
                return Ok(pyramid);
            }
            let should_cache = graph.rows() <= max_leaf_count;

            // A third parent for each pixel would add edges to the largest graph.
            let max_parents = if pyramid.levels.is_empty() { 2 } else { 3 };
            let sparsity = Sparsity { max_parents, min_weight_fraction: 0.2 };
            let parents =
                build_interpolation(&graph, &seeds, sparsity, control.for_stage(0.1, 0.3))?;
            let children = parents.transpose()?;

            let get_strip = |node: usize| pyramid.compute_strip_index(seeds[node]);
            let strips = pyramid.plan_strips(seeds.len(), &get_strip);
            let plan = BuildHints { row_groups: strips, recycled_matrix: reusable_graph.take() };
            let stage = control.for_stage(0.3, 0.9);
            let coarse_graph =
                build_coarse_graph_with_hints(&graph, None, &parents, &children, plan, stage)?;
            let fine_graph = std::mem::replace(&mut graph, coarse_graph);
            let coarse_statistics =
                pyramid.aggregate_statistics(statistics.as_ref(), &children, control)?;
            drop(children);

            if should_cache {
                pyramid.cache_top_level(fine_graph, statistics.take());
            } else {
                reusable_graph = Some(fine_graph);
                pyramid.leaf_level += 1;
            }
            pyramid.affinity_model.modulate_weights(&mut graph, &coarse_statistics, control)?;
            let saliency = compute_saliency(&graph)?;
            let volumes = coarse_statistics.spatial_moments.iter().map(|moments| moments.volume);
            pyramid.levels.push(CoarseLevel {
                seeds,
                interpolation: parents,
                saliency,
                volumes: memory::collect(volumes)?,
                cache: None,
            });
            statistics = Some(coarse_statistics);
        }
    }

    /// Returns the strip that contains the seed pixel of `node`, a node of the current top level.
    fn compute_strip_index(&self, node: u32) -> usize {
        let pixel_node =
            self.levels.iter().rev().fold(node, |node, level| level.seeds[node as usize]);
        let pixel = self.pixel_level.get_pixel_index(pixel_node as usize);
        let [_, y, _] = self.grid().unravel_index(pixel);
        let strip_height = (STRIP_PIXELS_PER_SLICE / self.grid().width()).max(8);
        y / strip_height
    }

    /// Returns the strips for a level of `node_count` nodes, or `None` if slices fit in the cache.
    fn plan_strips<'a>(
        &self,
        node_count: usize,
        get_strip: &'a (dyn Fn(usize) -> usize + Sync),
    ) -> Option<RowGroups<'a>> {
        let depth = self.grid().dims()[0];
        let has_large_slices =
            depth > 1 && self.pixel_level.node_count() / depth > 2 * STRIP_PIXELS_PER_SLICE;
        let rows = node_count / depth * STRIP_SLICE_COUNT;
        has_large_slices.then_some(RowGroups { get_group: get_strip, batch_rows: rows })
    }

    fn cache_top_level(&mut self, graph: Csr, statistics: Option<NodeStatistics>) {
        if let Some(level) = self.levels.last_mut() {
            level.cache = statistics.map(|statistics| (graph, statistics));
        }
    }

    /// Selects the seeds of the next level. Nodes that are far more salient than the median are
    /// forced to be seeds, so that a complete segment survives while its surroundings coarsen.
    fn select_seeds(&self, graph: &Csr, control: Control) -> Result<Vec<u32>> {
        let compute_beta_threshold =
            |_, edges: IncidentWeights| self.affinity_model.options.beta * edges.total;
        let Some(CoarseLevel { saliency, volumes, .. }) = self.levels.last() else {
            return choose_seeds(graph, None, compute_beta_threshold, control);
        };
        let max_saliency = FORCED_SEED_MAX_SALIENCY_RATIO * estimate_median_saliency(saliency);
        let pixel_count = self.pixel_level.node_count() as f32;
        let min_volume = FORCED_SEED_MIN_VOLUME_RATIO * pixel_count / graph.rows() as f32;
        let compute_threshold = |node: usize, edges| {
            let is_forced = saliency[node] < max_saliency && volumes[node] >= min_volume;
            if is_forced { f32::INFINITY } else { compute_beta_threshold(node, edges) }
        };
        let seeds = choose_seeds(graph, Some(volumes), compute_threshold, control)?;
        // Forced seeds must not stall the coarsening: a level has to remove 10% of the nodes.
        if seeds.len() * 10 <= graph.rows() * 9 {
            return Ok(seeds);
        }
        choose_seeds(graph, Some(volumes), compute_beta_threshold, control)
    }
}

/// Returns the median of the positive, finite values in a regular sample, or 0 if there are none.
fn estimate_median_saliency(saliency: &[f32]) -> f32 {
    let odd_stride = saliency.len().div_ceil(MEDIAN_SAMPLE_COUNT) | 1;
    let mut sample: Vec<f32> = saliency.iter().step_by(odd_stride).copied().collect();
    sample.retain(|&value| value > 0.0 && value.is_finite());
    sample.sort_by(f32::total_cmp);
    sample.get(sample.len() / 2).copied().unwrap_or(0.0)
}

/// Returns each node's saliency Γ. The diagonal of `graph` counts each internal edge twice. A
/// single pixel has no internal edge, so its Γ is infinite.
fn compute_saliency(graph: &Csr) -> Result<Vec<f32>> {
    graph.map_rows(|node| {
        let mut internal_weight = 0.0;
        let mut boundary_weight = 0.0;
        for (neighbor, weight) in graph.entries(node) {
            // Branch-free: each weight goes to one sum, and 0 goes to the other.
            let diagonal_bits =
                std::hint::select_unpredictable(neighbor == node, weight.to_bits(), 0);
            internal_weight += f32::from_bits(diagonal_bits);
            boundary_weight += f32::from_bits(weight.to_bits() ^ diagonal_bits);
        }
        if internal_weight > 0.0 { 2.0 * boundary_weight / internal_weight } else { f32::INFINITY }
    })
}
