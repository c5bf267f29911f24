//! Detection of images that consist of many small objects, such as nuclei, particles and grains.
//!
//! The boundary detectors treat such objects as one texture, as annotators do in a photograph. If
//! an image contains nothing else, the objects are the intended regions, and the color gradient
//! magnitude delineates them. The constants were tuned on synthetic images and on BSDS500 train.

use super::contrast_discount::{ContrastDiscount, MAX_OBJECT_SIDE, ObjectLayout, count_dimensions};
use super::depth_linkage::merge_by_gradient;
use super::map_sample::MapSample;
use super::{DEFAULT_CUT_LEVEL, leaves};
use crate::boundaries::compute_squared_gradient;
use crate::features::Alignment;
use crate::image::Planes;
use crate::regions::{RegionGraph, RegionMeans};
use crate::{Connectivity, Control, Labels, Result, memory};

/// The standard deviation of the Gaussian filter before the gradient, in working pixels.
const SMOOTHING_SIGMA: f32 = 1.0;
/// The quantile of the gradient magnitude that estimates the noise. Even a densely packed image is
/// flat in this fraction of its pixels.
const NOISE_QUANTILE: f32 = 0.2;
/// Smaller magnitudes are excluded from that quantile, because constant padding would hide noise.
const MIN_NOISE_GRADIENT: f32 = 1e-3;
/// The edge threshold is at least this multiple of the noise's gradient magnitude.
const NOISE_FACTOR: f32 = 2.0;
/// The edge threshold is at least this fraction of a typical edge's gradient magnitude.
const TYPICAL_EDGE_FRACTION: f32 = 0.15;
/// The minimum edge threshold, in units of lightness per pixel.
const MIN_EDGE_THRESHOLD: f32 = 0.25;
/// The maximum ratio of an object's perimeter to that of a square of the same size.
const MAX_PERIMETER_RATIO: f32 = 1.6;
/// The minimum ratio of the background's size to that of an object on it.
const MIN_BACKGROUND_SIZE_RATIO: f32 = 4.0;
/// The maximum fraction of edge pixels in the background, including those along its boundary.
const MAX_BACKGROUND_EDGE_FRACTION: f32 = 0.7;
/// The maximum fraction of edge pixels in a grain, including those along its boundary.
const MAX_GRAIN_EDGE_FRACTION: f32 = 0.85;
const MIN_OBJECT_BOUNDARY_COUNT: usize = 5;
/// The fraction of the image's total variation that object boundaries must explain. Photographs
/// stay below 0.4.
const MIN_EXPLAINED_FRACTION: f32 = 0.55;

/// An image of small homogeneous objects, either on a homogeneous background or packed together.
pub(super) struct SmallObjectImage {
    /// The gradient magnitude at the working scale, divided by the edge threshold.
    pub gradient: Planes,
    pub discount: ContrastDiscount,
}

impl SmallObjectImage {
    /// Returns `None` unless `colors`, resampled to `working_dims`, consists of small objects.
    ///
    /// `colors` is in units of lightness.
    pub(super) fn detect_objects(
        colors: &Planes,
        working_dims: [usize; 3],
        control: Control,
    ) -> Result<Option<Self>> {
        let resampled = if working_dims == colors.grid.dims() {
            colors.copy_bands(0..colors.bands.len())?
        } else {
            let grid = colors.create_resized_grid(working_dims, Alignment::default())?;
            colors.resample(&grid, Alignment::default(), control.for_stage(0.0, 0.1))?
        };
        let smoothed = resampled.smoothed(SMOOTHING_SIGMA, control.for_stage(0.1, 0.2))?;
        let mut gradient = compute_squared_gradient(&smoothed, control.for_stage(0.2, 0.3))?;
        gradient.map_values(f32::sqrt);

        let sample = MapSample::new(&gradient)?;
        let noise_threshold =
            NOISE_FACTOR * sample.compute_quantile(NOISE_QUANTILE, MIN_NOISE_GRADIENT);
        let compute_excess = |magnitude: f32| (magnitude - noise_threshold).max(0.0);
        let mean_excess = sample.compute_mean(compute_excess);
        if mean_excess <= 0.0 {
            return Ok(None);
        }
        // The mean magnitude, weighted by its excess over the noise.
        let typical_edge =
            sample.compute_mean(|magnitude| compute_excess(magnitude) / mean_excess * magnitude);
        let edge_threshold =
            noise_threshold.max(TYPICAL_EDGE_FRACTION * typical_edge).max(MIN_EDGE_THRESHOLD);
        let inverse_threshold = edge_threshold.recip();
        gradient.map_values(|magnitude| magnitude * inverse_threshold);

        // Flattening the gradient below the threshold leaves far fewer basins to merge.
        let mut height_map = gradient.copy_bands(0..1)?;
        height_map.map_values(|magnitude| (magnitude - 1.0).max(0.0));
        let basins = leaves::label_basins(&height_map, control.for_stage(0.3, 0.5))?;
        drop(height_map);
        let hierarchy = merge_by_gradient(basins, &gradient, None, control.for_stage(0.5, 0.9))?;
        let regions = hierarchy.cut_at(DEFAULT_CUT_LEVEL)?;
        let [background_totals, packed_totals] =
            sum_object_boundaries(&regions, &gradient, &smoothed, control.for_stage(0.9, 1.0))?;

        let min_variation =
            MIN_EXPLAINED_FRACTION * mean_excess * gradient.grid.count_valid_pixels() as f32;
        let candidates = [
            (ObjectLayout::OnBackground, background_totals),
            (ObjectLayout::Packed, packed_totals),
        ];
        for (layout, totals) in candidates {
            if totals.count >= MIN_OBJECT_BOUNDARY_COUNT && totals.variation > min_variation {
                let discount = ContrastDiscount::new(totals.variation / totals.length, layout);
                return Ok(Some(Self { gradient, discount }));
            }
        }
        Ok(None)
    }
}

/// Sums over the object boundaries that match one [`ObjectLayout`].
#[derive(Default)]
struct BoundaryTotals {
    count: usize,
    length: f32,
    /// The sum of length times contrast, which approximates the total variation across them.
    variation: f32,
}

impl BoundaryTotals {
    fn add_boundary(&mut self, length: f32, contrast: f32) {
        self.count += 1;
        self.length += length;
        self.variation += length * contrast;
    }
}

/// Returns the totals of the boundaries between an object and the background, and of those between
/// two homogeneous objects.
fn sum_object_boundaries(
    regions: &Labels,
    gradient: &Planes,
    colors: &Planes,
    control: Control,
) -> Result<[BoundaryTotals; 2]> {
    let graph = RegionGraph::new(regions, Connectivity::Face, control, |_, _| 0.0)?;
    let colors = RegionMeans::<f32>::from_planes(regions, &colors.bands)?;
    let mut perimeters = memory::allocate_zeroed::<f32>(regions.count() + 1)?;
    for boundary in graph.borders() {
        for id in boundary.regions {
            perimeters[id as usize] += boundary.length as f32;
        }
    }
    let mut edge_pixel_counts = memory::allocate_zeroed::<u32>(perimeters.len())?;
    for (&id, &magnitude) in regions.ids().iter().zip(&gradient.bands[0]) {
        let is_edge = magnitude > 1.0;
        edge_pixel_counts[id as usize] += u32::from(is_edge);
    }
    let get_size = |id: u32| colors.size(id);
    let get_edge_fraction = |id: u32| edge_pixel_counts[id as usize] as f32 / get_size(id);
    let ndim = count_dimensions(regions.grid());
    let is_object = memory::collect(perimeters.iter().enumerate().map(|(id, &perimeter)| {
        let size = get_size(id as u32);
        let side = size.powf(1.0 / ndim);
        let max_perimeter = MAX_PERIMETER_RATIO * 2.0 * ndim * size / side;
        side <= MAX_OBJECT_SIDE && perimeter <= max_perimeter
    }))?;

    let mut background_totals = BoundaryTotals::default();
    let mut packed_totals = BoundaryTotals::default();
    for boundary in graph.borders() {
        let [first, second] = boundary.regions;
        let (smaller, larger) =
            if get_size(first) < get_size(second) { (first, second) } else { (second, first) };
        if !is_object[smaller as usize] {
            continue;
        }
        let length = boundary.length as f32;
        let compute_contrast = || colors.compute_squared_distance(boundary.regions).sqrt();
        let is_on_background = 2.0 * length >= perimeters[smaller as usize]
            && get_size(larger) > MIN_BACKGROUND_SIZE_RATIO * get_size(smaller)
            && get_edge_fraction(larger) < MAX_BACKGROUND_EDGE_FRACTION;
        if is_on_background {
            background_totals.add_boundary(length, compute_contrast());
        }
        let is_packed = is_object[larger as usize]
            && get_edge_fraction(first).max(get_edge_fraction(second)) < MAX_GRAIN_EDGE_FRACTION;
        if is_packed {
            packed_totals.add_boundary(length, compute_contrast());
        }
    }
    Ok([background_totals, packed_totals])
}
