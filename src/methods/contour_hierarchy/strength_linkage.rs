//! Agglomerative merging by boundary strength.
//!
//! The cost of a merge is approximately the mean of the boundary map along the shared boundary.
//! The constants were tuned on BSDS500 val and on the ISBI 2012 slices.

use super::region_colors::RegionColors;
use crate::image::Planes;
use crate::numeric::simd::math::{exp, ln};
use crate::regions::{Border, Linkage, RegionGraph, RegionMeans, agglomerate, compute_ward_weight};
use crate::{Connectivity, Control, Hierarchy, Labels, Result};

/// The fraction of a user-supplied map's mean inside the regions that is subtracted from a cost.
const INTERIOR_WEIGHT: f32 = 0.7;
/// The inverse temperature of the soft minimum along a boundary in a user-supplied map, which keeps
/// a local peak from increasing the cost. Values that differ by much less than its inverse are
/// effectively averaged.
const INVERSE_TEMPERATURE: f32 = 12.0;
/// The distance from a boundary at which a detector's ridge has decayed, in working pixels.
const RIDGE_RADIUS: f32 = 2.0;
/// The fraction of the strength at that distance that is subtracted from the ridge's strength.
const SURROUND_WEIGHT: f32 = 0.25;
/// Regions much smaller than this number of working pixels merge early.
const SMALL_REGION_PIXELS: f32 = 400.0;
/// Small regions do not merge early if their mean colors differ by much more than this number of
/// standard deviations, as those of cells and particles do.
const DISTINCT_COLOR_SIGMAS: f32 = 4.0;
/// The upper limit of the squared color distance, in units of `DISTINCT_COLOR_SIGMAS`.
const MAX_SEPARABILITY: f32 = 100.0;
/// The distance between mean colors that neither increases nor decreases a cost.
const NEUTRAL_COLOR_DISTANCE: f32 = 15.0;
/// The maximum fraction by which the color distance increases or decreases a cost.
const COLOR_WEIGHT: f32 = 0.4;
/// The cost that maps to level 0.5.
const MIDPOINT_COST: f64 = 0.155;
/// The lower limit of the mean strength, so that boundaries of zero strength are ordered by size.
const MIN_STRENGTH: f32 = 1e-4;

/// Merges by a user-supplied boundary map alone, so that the levels are in the units of the map.
pub(super) fn merge_by_user_map(
    leaves: Labels,
    strength: &Planes,
    control: Control,
) -> Result<Hierarchy> {
    let values = &strength.bands[0];
    let edge_weight = |pixel: usize, neighbor: usize| {
        exp(-INVERSE_TEMPERATURE * values[pixel].max(values[neighbor]))
    };
    let graph =
        RegionGraph::new(&leaves, Connectivity::Face, control.for_stage(0.0, 0.3), edge_weight)?;
    let mut linkage = UserMapLinkage { means: RegionMeans::from_planes(&leaves, &strength.bands)? };
    let (merges, levels) =
        agglomerate(&graph, leaves.count() + 1, &mut linkage, control.for_stage(0.3, 1.0))?;
    Ok(Hierarchy::from_parts(leaves, merges, levels))
}

/// Merges by a detector's boundary map, with lower costs for small regions and similar colors.
///
/// `colors` is in units of lightness. One pixel covers `pixel_area` working pixels.
pub(super) fn merge_by_detector_map(
    leaves: Labels,
    strength: &Planes,
    colors: &Planes,
    pixel_area: f32,
    control: Control,
) -> Result<Hierarchy> {
    let pixel_side = pixel_area.powf(1.0 / leaves.grid().ndim() as f32);
    let ridge_radius = (RIDGE_RADIUS / pixel_side).round() as usize;
    let edge_weight =
        |pixel, neighbor| compute_oriented_strength(strength, pixel, neighbor, ridge_radius);
    let graph =
        RegionGraph::new(&leaves, Connectivity::Face, control.for_stage(0.0, 0.3), edge_weight)?;
    let colors = RegionColors::new(&leaves, &colors.bands)?;
    let mut linkage = DetectorMapLinkage { colors, pixel_area };
    let (merges, mut levels) =
        agglomerate(&graph, leaves.count() + 1, &mut linkage, control.for_stage(0.3, 1.0))?;
    levels.iter_mut().for_each(|level| *level = convert_cost_to_level(*level));
    Ok(Hierarchy::from_parts(leaves, merges, levels))
}

/// Maps a merge cost on a detector's boundary map to a level from 0 to 1.
pub(super) fn convert_cost_to_level(cost: f32) -> f32 {
    (1.0 / (1.0 + MIDPOINT_COST / f64::from(cost))) as f32
}

/// Returns the strength between `pixel` and the later pixel `neighbor`, minus a fraction of the
/// strength `radius` pixels farther out along their axis.
///
/// A boundary that crosses a ridge, rather than following it, thus gains little strength from it.
fn compute_oriented_strength(
    strength: &Planes,
    pixel: usize,
    neighbor: usize,
    radius: usize,
) -> f32 {
    let grid = &strength.grid;
    let values = &strength.bands[0];
    let stride = neighbor - pixel;
    let position = grid.unravel_index(pixel);
    let neighbor_position = grid.unravel_index(neighbor);
    let axis = (0..2).find(|&axis| position[axis] != neighbor_position[axis]).unwrap_or(2);
    let before = pixel - radius.min(position[axis]) * stride;
    let after = neighbor + radius.min(grid.dims()[axis] - 1 - neighbor_position[axis]) * stride;
    let center = 0.5 * (values[pixel] + values[neighbor]);
    let surround = 0.5 * (values[before] + values[after]);
    center - SURROUND_WEIGHT * surround.min(center)
}

struct UserMapLinkage {
    /// The mean of the boundary map in each region.
    means: RegionMeans,
}

impl Linkage for UserMapLinkage {
    fn compute_cost(&self, boundary: &Border) -> f32 {
        let soft_minimum = -ln(boundary.strength / boundary.length as f32) / INVERSE_TEMPERATURE;
        let [first_mean, second_mean] = boundary.regions.map(|id| self.means.mean(id)[0]);
        let interior_strength = first_mean.max(second_mean);
        // `abs` turns -0.0 into 0.0, because costs are ordered by their bits.
        (soft_minimum - INTERIOR_WEIGHT * interior_strength).clamp(0.0, 1.0).abs()
    }

    fn merge_regions(&mut self, kept: u32, absorbed: u32) {
        self.means.merge_regions(kept, absorbed);
    }
}

struct DetectorMapLinkage {
    colors: RegionColors,
    /// The area or volume of one pixel, in working pixels.
    pixel_area: f32,
}

impl Linkage for DetectorMapLinkage {
    fn compute_cost(&self, boundary: &Border) -> f32 {
        let means = &self.colors.means;
        let mean_strength = boundary.strength / boundary.length as f32;
        let distance = means.compute_squared_distance(boundary.regions).sqrt();
        let contrast = (distance - NEUTRAL_COLOR_DISTANCE) / (distance + NEUTRAL_COLOR_DISTANCE);
        let color_factor = 1.0 + COLOR_WEIGHT * contrast;

        let [first, second] = boundary.regions;
        let variance =
            self.colors.compute_variance(first) + self.colors.compute_variance(second) + 1.0;
        let separability =
            distance * distance / (DISTINCT_COLOR_SIGMAS * DISTINCT_COLOR_SIGMAS * variance);
        let ward_size =
            self.pixel_area * compute_ward_weight([means.size(first), means.size(second)]);
        let effective_size = ward_size * (1.0 + separability.min(MAX_SEPARABILITY).powi(2));
        let size_factor = (effective_size / (effective_size + SMALL_REGION_PIXELS)).sqrt();

        mean_strength.max(MIN_STRENGTH) * color_factor * size_factor
    }

    fn merge_regions(&mut self, kept: u32, absorbed: u32) {
        self.colors.merge_regions(kept, absorbed);
    }
}
