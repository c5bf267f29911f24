//! Agglomerative merging of the watershed basins of a gradient magnitude by their depth (dynamics).
//!
//! The *depth* of a boundary is its pass value (a soft minimum of the gradient along it) minus the
//! higher of the two regions' minima.

use super::contrast_discount::ContrastDiscount;
use crate::image::Planes;
use crate::numeric::simd::math::{exp, ln};
use crate::regions::{Border, Linkage, RegionGraph, RegionMeans, agglomerate};
use crate::{Connectivity, Control, Hierarchy, Labels, Result, memory};

/// The pass value is the power mean of the gradient along a boundary, with the negative of this
/// exponent.
const PASS_EXPONENT: i32 = 6;
/// Added to the gradient, so that the negative power of 0 is finite.
const PASS_OFFSET: f32 = 0.1;

/// Merges `leaves` in ascending order of depth. A depth of 1 maps to level 0.5.
///
/// With `discount`, the depths are discounted according to the given color planes.
pub(super) fn merge_by_gradient(
    leaves: Labels,
    gradient: &Planes,
    discount: Option<(&Planes, ContrastDiscount)>,
    control: Control,
) -> Result<Hierarchy> {
    let magnitudes = &gradient.bands[0];
    let edge_weight = |pixel: usize, neighbor: usize| {
        (magnitudes[pixel].max(magnitudes[neighbor]) + PASS_OFFSET).powi(-PASS_EXPONENT)
    };
    let graph =
        RegionGraph::new(&leaves, Connectivity::Face, control.for_stage(0.0, 0.3), edge_weight)?;
    let id_count = leaves.count() + 1;
    let mut minima = memory::allocate_filled(f32::INFINITY, id_count)?;
    for (&leaf, &magnitude) in leaves.ids().iter().zip(magnitudes) {
        if magnitude < minima[leaf as usize] {
            minima[leaf as usize] = magnitude;
        }
    }
    let discount = match discount {
        Some((colors, discount)) => {
            Some((RegionMeans::from_planes(&leaves, &colors.bands)?, discount))
        }
        None => None,
    };
    let mut linkage = DepthLinkage { minima, discount };
    let (merges, mut levels) =
        agglomerate(&graph, id_count, &mut linkage, control.for_stage(0.3, 1.0))?;
    levels.iter_mut().for_each(|depth| *depth = 1.0 - 1.0 / (1.0 + *depth));
    Ok(Hierarchy::from_parts(leaves, merges, levels))
}

struct DepthLinkage {
    /// The minimum gradient magnitude in each region.
    minima: Vec<f32>,
    discount: Option<(RegionMeans, ContrastDiscount)>,
}

impl Linkage for DepthLinkage {
    fn compute_cost(&self, boundary: &Border) -> f32 {
        let mean_power = (boundary.strength / boundary.length as f32).max(f32::MIN_POSITIVE);
        let pass_value = exp(-ln(mean_power) / PASS_EXPONENT as f32) - PASS_OFFSET;
        let [first_minimum, second_minimum] = boundary.regions.map(|id| self.minima[id as usize]);
        // `abs` turns -0.0 into 0.0, because costs are ordered by their bits.
        let depth = (pass_value - first_minimum.max(second_minimum)).max(0.0).abs();
        let Some((colors, discount)) = &self.discount else { return depth };
        discount.compute_cost(depth, boundary, colors)
    }

    fn merge_regions(&mut self, kept: u32, absorbed: u32) {
        self.minima[kept as usize] = self.minima[kept as usize].min(self.minima[absorbed as usize]);
        if let Some((colors, _)) = &mut self.discount {
            colors.merge_regions(kept, absorbed);
        }
    }
}
