//! Conversion of an edge set, which need not be closed, to a partition into regions.

use crate::error::{require_length, require_non_negative};
use crate::graph::DisjointSets;
use crate::image::{Planes, PreparedImage};
use crate::methods::restoration::filter_valid_pairs;
use crate::numeric::radix_sort::radix_sort_by_key;
use crate::regions::{MinSizeLinkage, SeededLinkage, merge_in_order};
use crate::{Connectivity, Control, Grid, ImageView, Labels, Result, memory};

/// The options of [`edge_regions`].
///
/// ```
/// # use partita::{Control, ImageView, methods::{EdgeRegionOptions, edge_regions}};
/// let image = ImageView::interleaved(&[10u8, 14, 200, 204], &[1, 4], 1)?;
/// let edges = [false, true, false, false];
/// let options = EdgeRegionOptions::default().with_gap(0.0).with_min_size(1);
/// assert_eq!(edge_regions(&image, &edges, options, Control::NONE)?.ids(), [1, 1, 2, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct EdgeRegionOptions {
    /// The approximate width in pixels of the widest gap in the edges that is closed.
    pub gap: f32,
    /// Regions with fewer pixels are merged into a neighbor.
    pub min_size: usize,
}

impl Default for EdgeRegionOptions {
    fn default() -> Self {
        Self { gap: 6.0, min_size: 20 }
    }
}

/// Two face-adjacent pixels.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct PixelPair {
    pixels: [u32; 2],
    /// The bits of their squared difference, which sort in the same order as the float.
    sort_key: u32,
}

/// Returns the face-connected regions that the edges of [`mumford_shah`](super::mumford_shah)
/// delimit.
///
/// Each connected component of the pixels that are farther than `gap / 2` from every edge is a
/// core. The other pixels are merged in ascending order of their differences in `smooth`, but
/// never across an edge and never so that two cores merge.
///
/// ```
/// # use partita::{Control, ImageView, methods::{EdgeRegionOptions, edge_regions}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let edges: Vec<bool> = (0..40 * 60).map(|i| i % 60 == 29).collect();
/// let labels = edge_regions(&image, &edges, EdgeRegionOptions::default(), Control::NONE)?;
/// assert_eq!(labels.sizes()?, [0, 1200, 1200]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails if `edges` does not have one element per pixel, `gap` is negative, or the call is
/// canceled.
pub fn edge_regions(
    smooth: &ImageView,
    edges: &[bool],
    options: EdgeRegionOptions,
    control: Control,
) -> Result<Labels> {
    require_non_negative("gap", options.gap)?;
    let source = PreparedImage::new(smooth, control)?;
    let grid = source.grid();
    let planes = source.planes(control.for_stage(0.0, 0.1))?;
    require_length("edges", edges.len(), grid.pixels())?;
    let distances = compute_edge_distances(grid, edges, control.for_stage(0.1, 0.3))?;
    let core_distance = options.gap / 2.0;
    // Indexed by the root of a set, once merging starts.
    let mut has_core =
        memory::collect(distances.into_iter().map(|distance| distance > core_distance))?;
    let mut sets = DisjointSets::new(grid.pixels())?;
    let mut pairs =
        connect_cores(grid, &planes, &has_core, &mut sets, control.for_stage(0.3, 0.6))?;
    radix_sort_by_key(&mut pairs, &mut Vec::new(), |pair| u64::from(pair.sort_key))?;

    // A pair that crosses an edge becomes a self-loop, which merges nothing.
    let get_unblocked_pixels = |&PixelPair { pixels: [pixel, neighbor], .. }: &PixelPair| {
        [pixel, if edges[pixel as usize] { pixel } else { neighbor }]
    };
    let stage = control.for_stage(0.6, 0.8);
    merge_in_order(&mut sets, &mut has_core, &pairs, get_unblocked_pixels, SeededLinkage, stage)?;

    let mut sizes = memory::allocate_zeroed::<u32>(grid.pixels())?;
    for pixel in 0..grid.pixels() as u32 {
        sizes[sets.find(pixel) as usize] += 1;
    }
    let linkage = MinSizeLinkage(options.min_size);
    let stage = control.for_stage(0.8, 1.0);
    merge_in_order(&mut sets, &mut sizes, &pairs, |pair| pair.pixels, linkage, stage)?;
    let (ids, region_count) = sets.into_labels()?;
    Labels::from_keys(grid, ids, region_count)
}

/// Unites the adjacent core pixels in `sets`, and returns all other pairs of valid neighbors.
fn connect_cores(
    grid: &Grid,
    planes: &Planes,
    is_core: &[bool],
    sets: &mut DisjointSets,
    control: Control,
) -> Result<Vec<PixelPair>> {
    let mut pairs = Vec::new();
    let mut squared_distances = memory::allocate_zeroed(grid.width())?;
    let offsets = grid.list_forward_offsets(Connectivity::Face);
    for row in 0..grid.row_count() {
        control.report_progress(row, grid.row_count())?;
        for &offset in &offsets {
            let Some(run) = grid.get_in_bounds_run(row, offset) else { continue };
            planes.compute_squared_distances(
                run.clone(),
                offset.get_neighbor_run(&run),
                &mut squared_distances,
            );
            memory::reserve(&mut pairs, run.len())?;
            for pixel in filter_valid_pairs(grid, run.clone(), offset) {
                let neighbor = offset.get_neighbor(pixel);
                if is_core[pixel] && is_core[neighbor] {
                    sets.union(pixel as u32, neighbor as u32);
                } else {
                    let sort_key = squared_distances[pixel - run.start].to_bits();
                    pairs.push(PixelPair { pixels: [pixel as u32, neighbor as u32], sort_key });
                }
            }
        }
    }
    Ok(pairs)
}

/// Returns the city-block distance transform of the valid edge pixels.
fn compute_edge_distances(grid: &Grid, edges: &[bool], control: Control) -> Result<Vec<f32>> {
    let get_initial_distance =
        |pixel: usize| if edges[pixel] && grid.is_valid(pixel) { 0.0 } else { f32::INFINITY };
    let mut distances = memory::collect((0..grid.pixels()).map(get_initial_distance))?;
    for offset in grid.list_forward_offsets(Connectivity::Face) {
        control.check_cancellation()?;
        let length = grid.compute_offset_length(offset);
        let iter_pixels = || {
            (0..grid.row_count()).filter_map(|row| grid.get_in_bounds_run(row, offset)).flatten()
        };
        let mut relax_edge = |from: usize, to: usize| {
            distances[to] = f32::min(distances[to], distances[from] + length);
        };
        iter_pixels().for_each(|pixel| relax_edge(pixel, offset.get_neighbor(pixel)));
        iter_pixels().rev().for_each(|pixel| relax_edge(offset.get_neighbor(pixel), pixel));
    }
    Ok(distances)
}
