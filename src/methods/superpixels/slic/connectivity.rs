//! SLIC's connectivity enforcement. The largest connected components of the clusters are *kept* as
//! superpixels, and the others, the *orphans*, are merged into them in order of color distance.

use std::cmp::Reverse;
use std::ops::Range;

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::local_kmeans::ClusterColors;
use crate::graph::DisjointSets;
use crate::numeric::radix_sort::radix_sort_by_key;
use crate::numeric::simd::vectorized;
use crate::regions::{
    SeededLinkage, for_each_difference, label_connected_components, merge_in_order,
};
use crate::{Connectivity, Control, Grid, Labels, Result, memory};

/// The factor by which the largest component of each cluster is favored for being kept. It
/// distributes the superpixels evenly.
const LARGEST_COMPONENT_WEIGHT: u32 = 4;

/// The number of low bits of a color distance that its sort key omits.
const SORT_KEY_SHIFT: u32 = 20;

/// The number of entries in the direct-mapped cache of recently seen pairs of components.
const PAIR_CACHE_LEN: usize = 1 << 10;

/// An edge between an orphan and an adjacent component.
#[derive(Clone, Copy, Zeroable)]
struct OrphanEdge {
    orphan: u32,
    neighbor: u32,
    /// The leading bits of the squared color distance between their clusters.
    sort_key: u32,
}

/// Converts `pixel_clusters` to about `cluster_count` face-connected superpixels. A pixel that
/// belongs to no cluster has the index `cluster_count`.
pub(super) fn enforce_connectivity(
    grid: &Grid,
    pixel_clusters: Vec<u32>,
    cluster_colors: &ClusterColors,
    cluster_count: usize,
    control: Control,
) -> Result<Labels> {
    let components = label_connected_components(
        grid,
        &pixel_clusters,
        Connectivity::Face,
        control.for_stage(0.65, 0.8),
    )?;
    let (sizes, clusters) = measure_components(&components, pixel_clusters)?;
    let is_kept = select_kept_components(sizes, &clusters, cluster_count)?;
    let compute_distance = |first: u32, second: u32| {
        cluster_colors.compute_squared_distance(clusters[first as usize], clusters[second as usize])
    };
    let edges = find_orphan_edges(&components, &is_kept, control, compute_distance)?;
    merge_orphans(&components, is_kept, &edges, control.for_stage(0.9, 1.0))
}

/// Returns the size and the cluster of each component, from the runs of equal labels.
fn measure_components(
    components: &Labels,
    pixel_clusters: Vec<u32>,
) -> Result<(Vec<u32>, Vec<u32>)> {
    let labels = components.ids();
    let mut sizes = memory::allocate_zeroed::<u32>(components.count() + 1)?;
    let mut clusters = memory::allocate_zeroed(components.count() + 1)?;
    let mut run_start = 0;
    let mut finish_run = |last_pixel: usize, component: u32| {
        let run_end = last_pixel + 1;
        sizes[component as usize] += (run_end - run_start) as u32;
        clusters[component as usize] = pixel_clusters[last_pixel];
        run_start = run_end;
    };
    vectorized!(for_each_difference(labels, &labels[1..], |last_pixel, component, _| {
        finish_run(last_pixel, component)
    }));
    let last_pixel = labels.len() - 1;
    finish_run(last_pixel, labels[last_pixel]);
    Ok((sizes, clusters))
}

/// Returns a mask of the `cluster_count` components with the highest scores. A score is the size,
/// times [`LARGEST_COMPONENT_WEIGHT`] for the largest component of a cluster.
fn select_kept_components(
    sizes: Vec<u32>,
    component_clusters: &[u32],
    cluster_count: usize,
) -> Result<Vec<bool>> {
    let mut scores = sizes;
    // Label 0 is nodata.
    scores[0] = 0;
    let mut largest_components = memory::allocate_zeroed::<u32>(cluster_count + 1)?;
    for component in 1..scores.len() {
        let largest = &mut largest_components[component_clusters[component] as usize];
        if scores[component] > scores[*largest as usize] {
            *largest = component as u32;
        }
    }
    for component in largest_components {
        let score = &mut scores[component as usize];
        *score = score.saturating_mul(LARGEST_COMPONENT_WEIGHT);
    }

    let mut ranking = memory::collect(1..scores.len() as u32)?;
    if cluster_count < ranking.len() {
        let get_rank_key = |&component: &u32| (Reverse(scores[component as usize]), component);
        ranking.select_nth_unstable_by_key(cluster_count, get_rank_key);
    }
    let mut is_kept = memory::allocate_zeroed(scores.len())?;
    for &component in ranking.iter().take(cluster_count) {
        is_kept[component as usize] = true;
    }
    Ok(is_kept)
}

/// Returns the edges of the orphans, in ascending order of `compute_distance`. Only the orphans'
/// few pixels are examined, which takes half the time of a full region adjacency graph.
fn find_orphan_edges(
    components: &Labels,
    is_kept: &[bool],
    control: Control,
    compute_distance: impl Fn(u32, u32) -> f32 + Sync,
) -> Result<Vec<OrphanEdge>> {
    let grid = components.grid();
    let labels = components.ids();
    let offsets = grid.list_all_offsets(Connectivity::Face);
    // The predicates use `&` and `|` so that they are branch-free.
    let scan_rows = |rows: Range<usize>| {
        let mut orphan_buffer = memory::allocate_zeroed(grid.width())?;
        let mut boundary_buffer = memory::allocate_zeroed(grid.width())?;
        let mut new_pair_buffer = memory::allocate_zeroed(grid.width())?;
        let mut pair_cache = [0u64; PAIR_CACHE_LEN];
        let mut edges = Vec::new();
        for row in rows {
            let is_orphan = |pixel: usize| !is_kept[labels[pixel] as usize] & (labels[pixel] != 0);
            let orphan_pixels =
                filter_pixels(grid.get_row_range(row), &mut orphan_buffer, is_orphan);
            for &offset in &offsets {
                let Some(run) = grid.get_in_bounds_run(row, offset) else { continue };
                let get_pair = |pixel: usize| (labels[pixel], labels[offset.get_neighbor(pixel)]);

                let candidates = orphan_pixels.iter().copied().filter(|pixel| run.contains(pixel));
                let boundary_pixels = filter_pixels(candidates, &mut boundary_buffer, |pixel| {
                    // An edge between two orphans is needed in only one direction.
                    let (orphan, neighbor) = get_pair(pixel);
                    is_kept[neighbor as usize] | (neighbor > orphan)
                });

                // Two components are adjacent at many pixels, and only the first edge matters.
                let candidates = boundary_pixels.iter().copied();
                let new_pair_pixels = filter_pixels(candidates, &mut new_pair_buffer, |pixel| {
                    let (orphan, neighbor) = get_pair(pixel);
                    let pair_key = u64::from(orphan) << 32 | u64::from(neighbor);
                    let hash = orphan.wrapping_mul(37).wrapping_add(neighbor) as usize;
                    std::mem::replace(&mut pair_cache[hash % PAIR_CACHE_LEN], pair_key) != pair_key
                });

                memory::reserve(&mut edges, new_pair_pixels.len())?;
                edges.extend(new_pair_pixels.iter().map(|&pixel| {
                    let (orphan, neighbor) = get_pair(pixel);
                    let sort_key = compute_distance(orphan, neighbor).to_bits() >> SORT_KEY_SHIFT;
                    OrphanEdge { orphan, neighbor, sort_key }
                }));
            }
        }
        control.check_cancellation().map(|()| edges)
    };
    let task_edges = grid
        .par_strips(grid.rows_per_task())
        .map(scan_rows)
        .collect::<Result<Vec<Vec<OrphanEdge>>>>()?;
    let mut edges = memory::with_capacity(task_edges.iter().map(Vec::len).sum())?;
    task_edges.into_iter().for_each(|chunk| edges.extend(chunk));
    radix_sort_by_key(&mut edges, &mut Vec::new(), |edge| edge.sort_key.into())?;
    Ok(edges)
}

/// Copies the `pixels` that satisfy `predicate` to `buffer`, without branches, and returns them.
fn filter_pixels(
    pixels: impl Iterator<Item = usize>,
    buffer: &mut [usize],
    mut predicate: impl FnMut(usize) -> bool,
) -> &[usize] {
    let mut len = 0;
    for pixel in pixels {
        buffer[len] = pixel;
        len += usize::from(predicate(pixel));
    }
    &buffer[..len]
}

/// Merges along `edges` in order, but never two sets that both contain a kept component.
fn merge_orphans(
    components: &Labels,
    mut is_kept: Vec<bool>,
    edges: &[OrphanEdge],
    control: Control,
) -> Result<Labels> {
    let mut sets = DisjointSets::new(is_kept.len())?;
    let get_regions = |edge: &OrphanEdge| [edge.orphan, edge.neighbor];
    merge_in_order(&mut sets, &mut is_kept, edges, get_regions, SeededLinkage, control)?;
    components.merge_sets(sets)
}
