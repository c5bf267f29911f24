//! Noise-adaptive Gaussian smoothing for the first appearance model and the geodesic prior.
//!
//! Noise lengthens every edge, so that geodesic distance degenerates to spatial distance. It also
//! makes each pixel's log-likelihood ratio too small to outweigh that prior.

use crate::methods::interactive::ResolutionLevel;
use crate::{Control, Result};

/// A 2-D image is smoothed only above this noise ratio (see [`estimate_noise_ratio`]).
const NOISE_RATIO_THRESHOLD_2D: f32 = 0.08;
/// The threshold for a volume, in which more neighbors average out the noise.
const NOISE_RATIO_THRESHOLD_3D: f32 = 0.13;
/// The standard deviation in pixels per unit of noise ratio above the threshold.
const SIGMA_PER_NOISE_RATIO: f32 = 16.0;
const MAX_SIGMA_PIXELS: f32 = 3.0;

/// Smooths `level` to the extent that noise hides the differences between `seed_groups`. Returns
/// `None` if it needs no smoothing.
pub(super) fn denoise_level(
    level: &ResolutionLevel,
    seed_groups: &[Vec<usize>],
    control: Control,
) -> Result<Option<ResolutionLevel>> {
    let is_2d = level.grid().dims().contains(&1);
    let threshold = if is_2d { NOISE_RATIO_THRESHOLD_2D } else { NOISE_RATIO_THRESHOLD_3D };
    let excess_noise = estimate_noise_ratio(level, seed_groups) - threshold;
    let sigma = (SIGMA_PER_NOISE_RATIO * excess_noise).min(MAX_SIGMA_PIXELS);
    // In a volume, a narrower Gaussian averages as many pixels.
    let sigma = if is_2d { sigma } else { sigma / 2.0 };
    if sigma <= 0.0 {
        return Ok(None);
    }
    let planes = level.planes.copy_bands(0..level.planes.bands.len())?;
    let smoothed = planes.smoothed(sigma * level.min_spacing(), control)?;
    ResolutionLevel::new(smoothed, level.shift, level.origin).map(Some)
}

/// Returns the contrast of the noise that smoothing removed from every band at the seeds.
///
/// A smoothed scribble varies far less than the region that it represents, so the variances of
/// the appearance model are regularized by this amount.
pub(super) fn estimate_removed_noise(
    level: &ResolutionLevel,
    denoised: &ResolutionLevel,
    seed_groups: &[Vec<usize>],
) -> f32 {
    let seed_pixels = seed_groups.iter().flatten();
    let sum_squared_residuals = |(original, smoothed): (&Vec<f32>, &Vec<f32>)| {
        let residuals = seed_pixels.clone().map(|&pixel| original[pixel] - smoothed[pixel]);
        residuals.map(|residual| f64::from(residual).powi(2)).sum::<f64>()
    };
    let band_pairs = level.planes.bands.iter().zip(&denoised.planes.bands);
    let min_sum = band_pairs.map(sum_squared_residuals).reduce(f64::min).unwrap_or(0.0);
    let band_count = level.planes.bands.len() as f64;
    let seed_count = seed_pixels.count().max(1) as f64;
    (2.0 * min_sum * band_count / seed_count) as f32
}

/// Returns the ratio of the mean squared difference between neighbors to that between seed
/// pixels. It approaches 1 as noise dominates the differences between the labels.
fn estimate_noise_ratio(level: &ResolutionLevel, seed_groups: &[Vec<usize>]) -> f32 {
    let groups = seed_groups.iter().filter(|group| !group.is_empty());
    let group_count = groups.clone().count().max(1) as f64;
    // Every label has the same weight, whatever its number of seeds.
    let compute_balanced_mean = |get_value: &dyn Fn(usize) -> f64| {
        let compute_group_mean = |group: &Vec<usize>| {
            group.iter().map(|&pixel| get_value(pixel)).sum::<f64>() / group.len() as f64
        };
        groups.clone().map(compute_group_mean).sum::<f64>() / group_count
    };
    let compute_variance = |band: &Vec<f32>| {
        let mean = compute_balanced_mean(&|pixel| band[pixel].into());
        compute_balanced_mean(&|pixel| (f64::from(band[pixel]) - mean).powi(2))
    };
    let seed_contrast = 2.0 * level.planes.bands.iter().map(compute_variance).sum::<f64>() as f32;
    level.contrast / seed_contrast.max(level.contrast)
}
