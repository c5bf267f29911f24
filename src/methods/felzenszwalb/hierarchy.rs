//! Hierarchical graph-based segmentation (Grundmann, Kwatra, Han and Essa, CVPR 2010): the
//! Felzenszwalb-Huttenlocher method, applied iteratively to a region graph with histogram
//! distances.

use rayon::prelude::*;

use super::FelzenszwalbOptions;
use crate::error::require;
use crate::graph::Edge;
use crate::graph::edge_sort::sort_edges;
use crate::graph::local_variation::{Component, merge_components};
use crate::image::{ColorSpace, PreparedImage};
use crate::regions::{
    RegionGraph, SoftBins, add_histogram, compute_chi_squared, compute_valid_range,
};
use crate::{Connectivity, Control, Hierarchy, ImageView, Labels, Result, memory};

/// The number of bins in the histogram of each band.
const BIN_COUNT: usize = 16;
/// The number of steps in which a value is interpolated between two bins.
const BIN_WEIGHT_SCALE: u32 = 1 << 8;
/// The scale of the first iteration, in pixels times χ² distance.
const INITIAL_SCALE: f32 = 4.0;
/// The fraction of a region's maximum merged edge weight that is carried into later iterations as
/// its internal difference. With 0, smooth areas stay oversegmented. With 1, regions leak across
/// boundaries. Tuned on BSDS500 train.
const INTERNAL_DIFFERENCE_FRACTION: f32 = 0.5;
const MIN_EDGES_PER_TASK: usize = 1 << 10;

/// The options of [`felzenszwalb_hierarchy`].
///
/// ```
/// # use partita::methods::{FelzenszwalbOptions, FelzenszwalbHierarchyOptions, felzenszwalb_hierarchy};
/// # use partita::{Control, ImageView};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let leaves = FelzenszwalbOptions::default().with_sigma(0.0);
/// let options = FelzenszwalbHierarchyOptions::default().with_leaves(leaves).with_growth(2.0);
/// assert_eq!(felzenszwalb_hierarchy(&image, &options, Control::NONE)?.leaves().count(), 2);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct FelzenszwalbHierarchyOptions {
    /// The options of the segmentation that produces the leaves.
    pub leaves: FelzenszwalbOptions,
    /// The factor, from 1.01 to 10, by which the scale and the minimum size grow in each iteration.
    pub growth: f32,
}

impl Default for FelzenszwalbHierarchyOptions {
    fn default() -> Self {
        let leaves = FelzenszwalbOptions {
            scale: 100.0,
            connectivity: Connectivity::Face,
            ..Default::default()
        };
        Self { leaves, growth: 1.2 }
    }
}

/// Builds a hierarchy by applying the Felzenszwalb-Huttenlocher method to the region graph
/// iteratively, at increasing scales.
///
/// The weight of an edge is the χ² distance between the histograms of its regions. Color histograms
/// are in L\*a\*b\*.
///
/// All merges of one iteration have the same level. It is the logarithm of the iteration's scale,
/// normalized to 0 before the first iteration and 1 where the scale reaches the number of valid
/// pixels.
///
/// ```
/// # use partita::{Control, ImageView, methods::felzenszwalb_hierarchy};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let hierarchy = felzenszwalb_hierarchy(&image, &Default::default(), Control::NONE)?;
/// let halves = hierarchy.cut_into(2)?;
/// assert_ne!(halves.ids()[0], halves.ids()[59]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// As for [`felzenszwalb`](fn@super::felzenszwalb), or if `growth` is out of range.
pub fn felzenszwalb_hierarchy(
    image: &ImageView,
    options: &FelzenszwalbHierarchyOptions,
    control: Control,
) -> Result<Hierarchy> {
    let growth = options.growth;
    require((1.01..=10.0).contains(&growth), "growth", growth, "from 1.01 to 10")?;
    let source = PreparedImage::new(image, control)?;
    let leaves = super::segment_image(&source, &options.leaves, control.for_stage(0.0, 0.5))?;
    let mut regions = RegionHistograms::new(&source, &leaves, control.for_stage(0.5, 0.6))?;
    let connectivity = options.leaves.connectivity;
    let mut graph =
        RegionGraph::new(&leaves, connectivity, control.for_stage(0.6, 0.7), |_, _| 0.0)?;

    // At a scale equal to the number of valid pixels, even the most dissimilar regions merge.
    let valid_pixel_count: u32 = regions.sizes[1..].iter().sum();
    let scales = std::iter::successors(Some(INITIAL_SCALE), |scale| Some(scale * growth));
    let iteration_count =
        1 + scales.clone().take_while(|&scale| scale < valid_pixel_count as f32).count();
    let mut merges = memory::with_capacity(leaves.count())?;
    let mut levels = memory::with_capacity(leaves.count())?;
    for (iteration, scale) in scales.take(iteration_count).enumerate() {
        if graph.borders().is_empty() {
            break;
        }
        let is_last = iteration + 1 == iteration_count;
        let min_size = if is_last {
            usize::MAX
        } else {
            (options.leaves.min_size as f32 * scale / (2.0 * INITIAL_SCALE)) as usize
        };
        let components = regions.build_components(scale)?;
        let edges = [regions.build_sorted_edges(&graph)?];
        let control = control.for_stage(0.7, 1.0).for_step(iteration, iteration_count);
        let sets = merge_components(components, &edges, scale, min_size, control, |edge| {
            merges
                .push(edge.endpoints.map(|region| regions.representative_leaves[region as usize]));
            let difference = &mut regions.internal_differences[edge.endpoints[0] as usize];
            *difference = difference.max(edge.weight * INTERNAL_DIFFERENCE_FRACTION);
        })?;
        levels.resize(merges.len(), (iteration + 1) as f32 / iteration_count as f32);
        let (id_map, region_count) = sets.into_labels()?;
        regions.merge_regions(&id_map, region_count);
        graph.contract(&id_map)?;
    }
    Ok(Hierarchy::from_parts(leaves, merges, levels))
}

/// The descriptors of the regions of the current iteration. Region 0 is nodata.
struct RegionHistograms {
    band_count: usize,
    /// Unnormalized histograms, at index `region * band_count + band`.
    histograms: Vec<[f32; BIN_COUNT]>,
    sizes: Vec<u32>,
    /// The internal difference Int(C) that each region has from earlier iterations.
    internal_differences: Vec<f32>,
    /// One leaf id of each region.
    representative_leaves: Vec<u32>,
}

impl RegionHistograms {
    fn new(source: &PreparedImage, leaves: &Labels, control: Control) -> Result<Self> {
        let planes = source.perceptual(ColorSpace::Lab, control)?;
        let band_count = source.bands();
        let id_count = leaves.count() + 1;
        let band_histograms = (0..band_count).into_par_iter().map(|band| {
            control.check_cancellation()?;
            let values = &planes.bands[band];
            let (min, max) = compute_histogram_range(source, leaves, values, band);
            SoftBins::<BIN_COUNT, BIN_WEIGHT_SCALE>::new(min, max - min)
                .compute_histograms(leaves, values)
        });
        let band_histograms = band_histograms.collect::<Result<Vec<_>>>()?;
        let interleaved =
            (0..id_count * band_count).map(|i| band_histograms[i % band_count][i / band_count]);
        Ok(Self {
            band_count,
            histograms: memory::collect(interleaved)?,
            sizes: leaves.sizes()?,
            internal_differences: memory::allocate_zeroed(id_count)?,
            representative_leaves: memory::collect(0..id_count as u32)?,
        })
    }

    /// Returns one component for each region, with its merge threshold at `scale`.
    fn build_components(&self, scale: f32) -> Result<Vec<Component<f32>>> {
        let regions = self.sizes.iter().zip(&self.internal_differences);
        memory::collect(regions.map(|(&size, &difference)| Component::new(size, difference, scale)))
    }

    /// Returns one edge for each boundary of `graph`, in ascending order of χ² distance.
    fn build_sorted_edges(&self, graph: &RegionGraph) -> Result<Vec<Edge<f32>>> {
        let mut edges = memory::with_capacity(graph.borders().len())?;
        let boundaries = graph.borders().par_iter().with_min_len(MIN_EDGES_PER_TASK).enumerate();
        boundaries
            .map(|(index, boundary)| Edge {
                weight: self.compute_chi_squared(boundary.regions),
                id: index as u32,
                endpoints: boundary.regions,
            })
            .collect_into_vec(&mut edges);
        sort_edges(&mut edges, &mut Vec::new())?;
        Ok(edges)
    }

    /// Returns the χ² distance between two regions, from 0 to 1, averaged over the bands.
    fn compute_chi_squared(&self, regions: [u32; 2]) -> f32 {
        let [first_bands, second_bands] = regions
            .map(|region| &self.histograms[region as usize * self.band_count..][..self.band_count]);
        let sizes = regions.map(|region| self.sizes[region as usize] as f32);
        compute_chi_squared(first_bands.iter().zip(second_bands), sizes)
    }

    /// Merges the regions with equal `id_map` entries, in place. The new ids must be numbered in
    /// order of their first occurrence.
    fn merge_regions(&mut self, id_map: &[u32], region_count: usize) {
        let band_count = self.band_count;
        let mut next_id = 0;
        for (old_id, &new_id) in id_map.iter().enumerate() {
            let new_id = new_id as usize;
            let old_start = old_id * band_count;
            let new_start = new_id * band_count;
            if new_id == next_id {
                next_id += 1;
                self.histograms.copy_within(old_start..old_start + band_count, new_start);
                self.sizes[new_id] = self.sizes[old_id];
                self.internal_differences[new_id] = self.internal_differences[old_id];
                self.representative_leaves[new_id] = self.representative_leaves[old_id];
                continue;
            }
            for band in 0..band_count {
                let counts = self.histograms[old_start + band];
                add_histogram(counts, &mut self.histograms[new_start + band]);
            }
            self.sizes[new_id] += self.sizes[old_id];
            self.internal_differences[new_id] =
                self.internal_differences[new_id].max(self.internal_differences[old_id]);
        }
        self.sizes.truncate(region_count);
    }
}

/// Returns the values at the centers of the first and the last bin of `band`.
fn compute_histogram_range(
    source: &PreparedImage,
    leaves: &Labels,
    values: &[f32],
    band: usize,
) -> (f32, f32) {
    if source.range().is_some() {
        let is_chroma = source.is_rgb() && band > 0;
        return if is_chroma { (-60.0, 60.0) } else { (0.0, 100.0) };
    }
    compute_valid_range(leaves, values)
}
