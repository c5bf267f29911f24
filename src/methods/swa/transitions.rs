//! Removal of the transition aggregates that Gaussian smoothing creates along a step edge.
//!
//! Smoothing gives the pixels on both sides of a step edge intermediate features. They form thin
//! aggregates of their own, which can straddle the edge or merge with the wrong side. The
//! unsmoothed features identify the correct side.

use super::Pyramid;
use crate::image::{ColorSpace, Planes, PreparedImage};
use crate::{Control, Result, memory};

/// A node is a transition only if smoothing changed its pixels by this mean L1 distance, in units
/// of lightness.
const MIN_MEAN_RESIDUAL: f32 = 1.0;

/// A node is a transition only if reassignment reduces its total residual to this fraction. A
/// larger value also splits textured nodes, which lowers the scores of `benches/video.py`.
const MAX_RESIDUAL_RATIO: f32 = 0.125;

/// The radius of the smoothing kernel, in standard deviations.
const KERNEL_RADIUS_IN_SIGMAS: f32 = 4.0;

const PIXELS_PER_CANCELLATION_CHECK: usize = 1 << 14;

/// Reassigns each pixel of a transition aggregate to the nearby node that matches its unsmoothed
/// features. `assignments` holds each pixel's node at the leaf level.
pub(super) fn reassign_transition_pixels(
    pyramid: &Pyramid,
    source: &PreparedImage,
    assignments: &mut [u32],
    control: Control,
) -> Result<()> {
    if pyramid.leaf_level == 0 || pyramid.affinity_model.options.sigma == 0.0 {
        return Ok(());
    }
    let matcher = FeatureMatcher::new(pyramid, source, control)?;
    let mut budgets = compute_residual_budgets(&matcher, assignments)?;

    // Most nodes exceed their budget after a few pixels, so most pixels need no search.
    let mut candidates = Vec::new();
    for (index, pixel) in iter_valid_pixels(pyramid).enumerate() {
        if index.is_multiple_of(PIXELS_PER_CANCELLATION_CHECK) {
            control.check_cancellation()?;
        }
        let budget = &mut budgets[assignments[pixel] as usize];
        if *budget <= 0.0 {
            continue;
        }
        let (best_pixel, residual) = matcher.find_best_match(pixel);
        *budget -= residual;
        if *budget > 0.0 {
            memory::reserve(&mut candidates, 1)?;
            candidates.push((pixel as u32, assignments[best_pixel]));
        }
    }
    for (pixel, target_node) in candidates {
        let node = &mut assignments[pixel as usize];
        if budgets[*node as usize] > 0.0 {
            *node = target_node;
        }
    }
    Ok(())
}

fn iter_valid_pixels(pyramid: &Pyramid) -> impl Iterator<Item = usize> {
    (0..pyramid.pixel_level.node_count()).map(|node| pyramid.pixel_level.get_pixel_index(node))
}

/// Returns, for each node, the total residual below which it is a transition after reassignment.
fn compute_residual_budgets(matcher: &FeatureMatcher, assignments: &[u32]) -> Result<Vec<f32>> {
    let pyramid = matcher.pyramid;
    let node_count = pyramid.node_counts()[pyramid.leaf_level];
    let mut residuals = memory::allocate_zeroed::<f32>(node_count)?;
    let mut sizes = memory::allocate_zeroed::<u32>(node_count)?;
    for pixel in iter_valid_pixels(pyramid) {
        let node = assignments[pixel] as usize;
        residuals[node] += matcher.compute_residual(pixel, pixel);
        sizes[node] += 1;
    }
    memory::collect(residuals.iter().zip(sizes).map(|(&residual, size)| {
        let is_blurred = residual >= MIN_MEAN_RESIDUAL * size as f32;
        if is_blurred { MAX_RESIDUAL_RATIO * residual } else { 0.0 }
    }))
}

/// Compares the unsmoothed features of a pixel with the smoothed features of nearby pixels.
struct FeatureMatcher<'a> {
    pyramid: &'a Pyramid,
    unsmoothed: Planes,
    /// Each pixel's node at level 0, which indexes the smoothed features.
    pixel_nodes: Vec<u32>,
    max_steps: usize,
}

impl<'a> FeatureMatcher<'a> {
    fn new(pyramid: &'a Pyramid, source: &PreparedImage, control: Control) -> Result<Self> {
        Ok(Self {
            pyramid,
            unsmoothed: source.perceptual(ColorSpace::Lab, control)?,
            pixel_nodes: pyramid.pixel_level.scatter_to_pixels(0, |node| node as u32)?,
            max_steps: (KERNEL_RADIUS_IN_SIGMAS * pyramid.affinity_model.options.sigma).ceil()
                as usize,
        })
    }

    /// Returns the L1 distance from unsmoothed `pixel` to smoothed `candidate`.
    fn compute_residual(&self, pixel: usize, candidate: usize) -> f32 {
        let smoothed =
            self.pyramid.pixel_level.statistics.means(self.pixel_nodes[candidate] as usize);
        let bands = self.unsmoothed.bands.iter().zip(smoothed);
        let distance: f32 = bands.map(|(band, value)| (band[pixel] - value).abs()).sum();
        self.pyramid.affinity_model.distance_scale * distance
    }

    /// Returns the pixel that steepest descent over face neighbors reaches from `pixel`, and its
    /// residual.
    fn find_best_match(&self, pixel: usize) -> (usize, f32) {
        let mut best_pixel = pixel;
        let mut best_residual = self.compute_residual(pixel, pixel);
        for _ in 0..self.max_steps {
            let center = best_pixel;
            let node = self.pixel_nodes[center] as usize;
            self.pyramid.pixel_level.for_each_neighbor(node..node + 1, |_, neighbor, _| {
                let residual = self.compute_residual(pixel, neighbor);
                if residual < best_residual {
                    best_pixel = neighbor;
                    best_residual = residual;
                }
            });
            if best_pixel == center {
                break;
            }
        }
        (best_pixel, best_residual)
    }
}
