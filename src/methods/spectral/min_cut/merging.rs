//! Agglomerative merging of the regions whose boundary the image does not support.

use rayon::prelude::*;

use crate::graph::DisjointSets;
use crate::image::Planes;
use crate::regions::{
    Border, Linkage, RegionGraph, SoftBins, add_histogram, agglomerate, compute_chi_squared,
    compute_valid_range, compute_ward_weight,
};
use crate::{Connectivity, Control, Labels, Result, memory};

/// The number of bins in each histogram.
const BIN_COUNT: usize = 32;
/// The minimum bin width of a color histogram, in units of lightness.
const MIN_COLOR_BIN_WIDTH: f32 = 4.0;
/// The minimum bin width of a texture histogram, in units of contrast.
const MIN_TEXTURE_BIN_WIDTH: f32 = 0.08;
/// The weight of the texture histogram, relative to all color histograms together.
const TEXTURE_WEIGHT: f32 = 2.0;
/// The color distance, in units of lightness, for a contrast of ½. Contrast stays below 1.
const HALF_CONTRAST_DISTANCE: f32 = 5.0;
/// The fraction of the regions' internal contrast that is subtracted from the boundary contrast.
const CONTRAST_MASKING_WEIGHT: f32 = 0.5;
/// The fraction of the boundary contrast that remains regardless of masking.
const MIN_CONTRAST_FRACTION: f32 = 0.1;
/// Regions that are much smaller than this fraction of the image merge early.
const SMALL_REGION_FRACTION: f32 = 0.005;

type Histogram = [f32; BIN_COUNT];

/// Merges `regions` in order of ascending boundary support, until every boundary has a support of
/// at least `threshold`.
pub(super) fn merge_regions(
    regions: &Labels,
    planes: &Planes,
    smoothed_planes: &Planes,
    threshold: f32,
    control: Control,
) -> Result<Labels> {
    // Smoothing suppresses noise, but also spreads an edge's contrast to boundaries parallel to it.
    let compute_boundary_contrast = |pixel, neighbor| {
        let smoothed_contrast = compute_contrast(smoothed_planes, pixel, neighbor);
        smoothed_contrast.min(compute_contrast(planes, pixel, neighbor))
    };
    let graph = RegionGraph::new(
        regions,
        Connectivity::Face,
        control.for_stage(0.0, 0.3),
        compute_boundary_contrast,
    )?;
    let label_count = regions.count() + 1;
    let mut linkage = BoundarySupportLinkage::new(regions, planes, control.for_stage(0.3, 0.6))?;
    let (merges, supports) =
        agglomerate(&graph, label_count, &mut linkage, control.for_stage(0.6, 1.0))?;
    let merge_count = supports.partition_point(|&support| support < threshold);
    let mut sets = DisjointSets::new(label_count)?;
    for &[first, second] in &merges[..merge_count] {
        sets.union(first, second);
    }
    regions.merge_sets(sets)
}

/// Returns the color distance between two pixels, compressed to the range from 0 to 1.
fn compute_contrast(planes: &Planes, pixel: usize, neighbor: usize) -> f32 {
    let distance = planes.compute_pixel_squared_distance(pixel, planes, neighbor).sqrt();
    distance / (distance + HALF_CONTRAST_DISTANCE)
}

/// Returns the texture feature of each pixel: its contrast with one neighbor per axis, averaged
/// over the axes, from 0 to 1.
///
/// The neighbor is in the same region if possible, and otherwise the more similar one. A thin
/// region then has the same texture as a thick one of the same material, which matters in volumes,
/// where many regions are thin.
fn compute_local_contrast(regions: &Labels, planes: &Planes, control: Control) -> Result<Vec<f32>> {
    let grid = &planes.grid;
    let ids = regions.ids();
    let offsets = grid.list_all_offsets(Connectivity::Face);
    let (offsets_by_axis, _) = offsets.as_chunks::<2>();
    let mut local_contrast = Planes::from_rows(grid, 1, control, |row, output| {
        for axis_offsets in offsets_by_axis {
            let runs = axis_offsets
                .map(|offset| (offset, grid.get_in_bounds_run(row, offset).unwrap_or(0..0)));
            for (pixel, mean_contrast) in grid.get_row_range(row).zip(output[0].iter_mut()) {
                let in_bounds_runs = runs.iter().filter(|(_, run)| run.contains(&pixel));
                let neighbors = in_bounds_runs
                    .map(|(offset, _)| offset.get_neighbor(pixel))
                    .filter(|&neighbor| ids[neighbor] != 0);
                let measure_neighbor = |neighbor| compute_contrast(planes, pixel, neighbor);
                let contrast = match neighbors.clone().find(|&neighbor| ids[neighbor] == ids[pixel])
                {
                    Some(neighbor) => measure_neighbor(neighbor),
                    None => neighbors.map(measure_neighbor).reduce(f32::min).unwrap_or(0.0),
                };
                *mean_contrast += contrast / offsets_by_axis.len() as f32;
            }
        }
    })?;
    Ok(local_contrast.bands.remove(0))
}

/// The region statistics that determine the support for a boundary. Region 0 is nodata.
struct BoundarySupportLinkage {
    sizes: Vec<f32>,
    /// The sum of the local contrast over each region.
    contrast_sums: Vec<f32>,
    /// The histogram of every region, for each band and then for the local contrast.
    histograms: Vec<Vec<Histogram>>,
    /// Regions that have far fewer pixels than this merge early.
    small_region_size: f32,
}

impl BoundarySupportLinkage {
    fn new(regions: &Labels, planes: &Planes, control: Control) -> Result<Self> {
        let sizes = memory::collect(regions.sizes()?.into_iter().map(|size| size as f32))?;
        let local_contrast = compute_local_contrast(regions, planes, control)?;
        let mut contrast_sums = memory::allocate_zeroed::<f32>(sizes.len())?;
        for (&id, contrast) in regions.ids().iter().zip(&local_contrast) {
            contrast_sums[id as usize] += contrast;
        }
        let color_features = planes.bands.par_iter().map(|band| (band, MIN_COLOR_BIN_WIDTH));
        let features = color_features.chain([(&local_contrast, MIN_TEXTURE_BIN_WIDTH)]);
        let histograms = features
            .map(|(values, min_bin_width)| {
                control.check_cancellation()?;
                let (min, max) = compute_valid_range(regions, values);
                let span = (max - min).max(min_bin_width * (BIN_COUNT - 1) as f32);
                SoftBins::<BIN_COUNT>::new(min, span).compute_histograms(regions, values)
            })
            .collect::<Result<_>>()?;
        let small_region_size = SMALL_REGION_FRACTION * sizes[1..].iter().sum::<f32>();
        Ok(Self { sizes, contrast_sums, histograms, small_region_size })
    }

    /// Returns the weighted mean of the χ² distances between the histograms of two regions.
    #[inline]
    fn compute_histogram_distance(&self, first: usize, second: usize) -> f32 {
        let compute_distance = |features: &[Vec<Histogram>]| {
            let pairs = features.iter().map(|histograms| (&histograms[first], &histograms[second]));
            compute_chi_squared(pairs, [self.sizes[first], self.sizes[second]])
        };
        let (color_features, texture_features) =
            self.histograms.split_at(self.histograms.len() - 1);
        let color_distance = compute_distance(color_features);
        let texture_distance = compute_distance(texture_features);
        (color_distance + TEXTURE_WEIGHT * texture_distance) / (1.0 + TEXTURE_WEIGHT)
    }
}

impl Linkage for BoundarySupportLinkage {
    fn compute_cost(&self, boundary: &Border) -> f32 {
        let [first, second] = boundary.regions.map(|id| id as usize);
        let first_size = self.sizes[first];
        let second_size = self.sizes[second];
        let histogram_distance = self.compute_histogram_distance(first, second);
        let boundary_contrast = boundary.strength / boundary.length as f32;
        let internal_contrast = 0.5
            * (self.contrast_sums[first] / first_size + self.contrast_sums[second] / second_size);
        let masked_contrast = (boundary_contrast - CONTRAST_MASKING_WEIGHT * internal_contrast)
            .max(MIN_CONTRAST_FRACTION * boundary_contrast);
        let effective_size = compute_ward_weight([first_size, second_size]);
        let size_weighted_distance =
            histogram_distance * effective_size / (effective_size + self.small_region_size);
        masked_contrast * size_weighted_distance.sqrt()
    }

    fn merge_regions(&mut self, kept: u32, absorbed: u32) {
        let kept = kept as usize;
        let absorbed = absorbed as usize;
        self.sizes[kept] += self.sizes[absorbed];
        self.contrast_sums[kept] += self.contrast_sums[absorbed];
        for histograms in &mut self.histograms {
            add_histogram(histograms[absorbed], &mut histograms[kept]);
        }
    }
}
