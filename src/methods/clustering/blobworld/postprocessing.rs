//! Blobworld's postprocessing: majority filter, connected components and boundary refinement.

use rayon::prelude::*;

use crate::cluster::KMeansOptions;
use crate::cluster::kmeans::{fit_kmeans, label_points};
use crate::cluster::points::gather_points;
use crate::image::Planes;
use crate::methods::clustering::pixel_features::{PixelFeatures, scatter_to_grid};
use crate::numeric::random::SplitMix64;
use crate::regions::{
    RegionGraph, RegionMerger, enforce_min_region_size, label_connected_components,
};
use crate::{Connectivity, Control, Grid, Labels, Result, memory};

/// The number of bins in a region's color histogram. The bins are k-means clusters of the image's
/// colors.
const PALETTE_SIZE: usize = 32;
const PALETTE_SAMPLE_SIZE: usize = 64 * PALETTE_SIZE;

/// Smoothing displaces a boundary by a few pixels, and each iteration moves it by one pixel.
const BOUNDARY_ITERATIONS: usize = 4;

/// The exclusive upper bound on an edge strip's width, in pixels. The width is its area divided by
/// the length of its boundary with the neighbor that it is merged into.
const STRIP_WIDTH_THRESHOLD: u32 = 8;

/// The exclusive upper bound on the color distance to that neighbor, in units of lightness.
const STRIP_COLOR_THRESHOLD: f32 = 3.0;

/// Converts `clusters`, which has a mixture component for each pixel, to connected blobs.
pub(super) fn extract_blobs(
    clusters: &[u32],
    colors: &Planes,
    min_size: usize,
    control: Control,
) -> Result<Labels> {
    let grid = &colors.grid;
    let label_regions = |labels: &[u32], control: Control| {
        let components = label_connected_components(
            grid,
            labels,
            Connectivity::Face,
            control.for_stage(0.0, 0.5),
        )?;
        enforce_min_region_size(components, colors, min_size, control.for_stage(0.5, 1.0))
    };
    let filtered_clusters = apply_majority_filter(grid, clusters, control)?;
    let regions = label_regions(&filtered_clusters, control.for_stage(0.1, 0.4))?;
    let regions = merge_edge_strips(regions, colors, control.for_stage(0.4, 0.4))?;
    if regions.count() < 2 {
        return Ok(regions);
    }
    let color_bins = quantize_colors(colors, control.for_stage(0.4, 0.5))?;
    let refined_labels = refine_boundaries(grid, regions, &color_bins, control)?;
    label_regions(&refined_labels, control.for_stage(0.7, 1.0))
}

/// Replaces each label by the most frequent label among the pixel and all of its neighbors.
fn apply_majority_filter(grid: &Grid, labels: &[u32], control: Control) -> Result<Vec<u32>> {
    let select_label = |_: usize, current_label: u32, neighbor_labels: &[u32]| {
        let count_votes = |label: u32| {
            let neighbor_votes = neighbor_labels.iter().filter(|&&other| other == label).count();
            if label == current_label { neighbor_votes + 1 } else { neighbor_votes }
        };
        if 2 * count_votes(current_label) > neighbor_labels.len() {
            current_label
        } else {
            select_best_label(current_label, neighbor_labels, count_votes)
        }
    };
    relabel_boundary_pixels(grid, labels, Connectivity::Full, control, select_label)
}

/// Merges each edge strip into the adjacent region with the most similar color. The strips arise
/// because the texture features respond to a sharp edge.
fn merge_edge_strips(regions: Labels, colors: &Planes, control: Control) -> Result<Labels> {
    let graph = RegionGraph::new(&regions, Connectivity::Face, control, |_, _| 0.0)?;
    let mut merger = RegionMerger::new(regions, graph, colors)?;
    // A strip has only one target. Otherwise it would connect two textures of equal mean color.
    merger.merge_min_cost_neighbors(|merger, boundary| {
        let [first_size, second_size] = boundary.regions.map(|region| merger.size(region));
        let strip_width = first_size.min(second_size) / boundary.length;
        let squared_distance = merger.compute_squared_distance(boundary);
        let is_strip = strip_width < STRIP_WIDTH_THRESHOLD
            && squared_distance < STRIP_COLOR_THRESHOLD * STRIP_COLOR_THRESHOLD;
        let is_first_smaller = first_size < second_size;
        (squared_distance, [is_strip && is_first_smaller, is_strip && !is_first_smaller])
    })?;
    merger.into_labels()
}

/// Iteratively assigns each boundary pixel to the adjacent region in whose histogram the pixel's
/// color bin has the highest relative frequency.
fn refine_boundaries(
    grid: &Grid,
    regions: Labels,
    color_bins: &[u32],
    control: Control,
) -> Result<Vec<u32>> {
    let sizes = regions.sizes()?;
    let mut histograms = memory::allocate_zeroed::<[u32; PALETTE_SIZE]>(sizes.len())?;
    for (&label, &bin) in regions.ids().iter().zip(color_bins) {
        histograms[label as usize][bin as usize] += 1;
    }
    let select_label = |pixel: usize, current_label: u32, neighbor_labels: &[u32]| {
        let bin = color_bins[pixel] as usize;
        select_best_label(current_label, neighbor_labels, |label| {
            histograms[label as usize][bin] as f32 / sizes[label as usize] as f32
        })
    };
    let mut labels = regions.into_ids();
    for _ in 0..BOUNDARY_ITERATIONS {
        labels = relabel_boundary_pixels(grid, &labels, Connectivity::Face, control, select_label)?;
    }
    Ok(labels)
}

/// Returns the label with the highest score. Ties go to `current_label`, then to the first of
/// `candidates`.
fn select_best_label<Score: PartialOrd>(
    current_label: u32,
    candidates: &[u32],
    compute_score: impl Fn(u32) -> Score,
) -> u32 {
    let mut best_label = current_label;
    let mut best_score = compute_score(current_label);
    for &label in candidates {
        if label == current_label || label == best_label {
            continue;
        }
        let score = compute_score(label);
        if score > best_score {
            best_label = label;
            best_score = score;
        }
    }
    best_label
}

/// Returns each pixel's index in a k-means palette of [`PALETTE_SIZE`] colors.
fn quantize_colors(colors: &Planes, control: Control) -> Result<Vec<u32>> {
    let features = PixelFeatures::new(colors.copy_bands(0..colors.bands.len())?, 0.0, control)?;
    let sample_indices = SplitMix64(0).sample_stratified(features.len(), PALETTE_SAMPLE_SIZE)?;
    let sample = gather_points(&features.columns, &sample_indices)?;
    let options = KMeansOptions { max_iter: 5, n_init: 1, ..KMeansOptions::default() };
    let palette = fit_kmeans(&sample, PALETTE_SIZE, &options, control)?.centers;
    let (palette_indices, _) = label_points(&features.columns, &palette, control)?;
    scatter_to_grid(&colors.grid, palette_indices, 1)
}

/// Returns a copy of `labels` in which `select_label` has relabeled each valid pixel that has a
/// neighbor with a different label.
///
/// `select_label` receives the pixel's index, its label and the labels of its valid neighbors. The
/// update is synchronous: it reads only the input `labels`.
fn relabel_boundary_pixels(
    grid: &Grid,
    labels: &[u32],
    connectivity: Connectivity,
    control: Control,
    select_label: impl Fn(usize, u32, &[u32]) -> u32 + Sync,
) -> Result<Vec<u32>> {
    let offsets = grid.list_all_offsets(connectivity);
    let mut new_labels = memory::allocate_zeroed(labels.len())?;
    let create_buffers = || (Vec::new(), Vec::new());
    grid.par_rows_mut(&mut new_labels).try_for_each_init(
        create_buffers,
        |(runs, neighbor_labels), (row, output_row): (_, &mut [u32])| {
            let pixels = grid.get_row_range(row);
            // For each offset, the pixels of this row whose neighbor is inside the grid.
            runs.clear();
            runs.extend(
                offsets
                    .iter()
                    .filter_map(|&offset| Some((offset, grid.get_in_bounds_run(row, offset)?))),
            );

            // The first pass is branch-free, and leaves `output_row` nonzero at boundary pixels.
            for (offset, run) in &*runs {
                let pairs = labels[run.clone()].iter().zip(&labels[offset.get_neighbor_run(run)]);
                let flags = output_row[run.start - pixels.start..].iter_mut();
                for (flag, (label, neighbor_label)) in flags.zip(pairs) {
                    *flag |= label ^ neighbor_label;
                }
            }

            for ((pixel, output), &label) in pixels.clone().zip(output_row).zip(&labels[pixels]) {
                let is_boundary = *output != 0;
                *output = label;
                if is_boundary && grid.is_valid(pixel) {
                    let containing_runs = runs.iter().filter(|(_, run)| run.contains(&pixel));
                    let neighbors = containing_runs.map(|(offset, _)| offset.get_neighbor(pixel));
                    let valid_neighbors = neighbors.filter(|&neighbor| grid.is_valid(neighbor));
                    neighbor_labels.clear();
                    neighbor_labels.extend(valid_neighbors.map(|neighbor| labels[neighbor]));
                    *output = select_label(pixel, label, neighbor_labels);
                }
            }
            control.check_cancellation()
        },
    )?;
    Ok(new_labels)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn corrects_boundary_and_isolated_pixel() {
        let grid = Grid::new(&[5, 20]).unwrap();
        let split_at_column = |column: usize| (0..100).map(move |i| u32::from(i % 20 >= column));
        let band = split_at_column(10).map(|side| 50.0 * side as f32).collect();
        let colors = Planes { grid, bands: vec![band] };
        let mut clusters: Vec<_> = split_at_column(13).collect();
        clusters[43] = 1;
        let labels = extract_blobs(&clusters, &colors, 0, Control::NONE).unwrap();
        let expected: Vec<_> = split_at_column(10).map(|side| side + 1).collect();
        assert_eq!(labels.ids(), expected);
    }
}
