//! Border matting (Rother, Kolmogorov and Blake, SIGGRAPH 2004).
//!
//! Alpha is a soft step across the boundary, whose center and width vary smoothly along it. The
//! paper regularizes them by dynamic programming around a contour. Here the alpha estimates are
//! averaged along the boundary instead, which needs no ordering and so applies to surfaces too.

use rayon::prelude::*;

use super::matting_band::{BandPixel, MattingBand};
use crate::error::{require, require_length};
use crate::image::PreparedImage;
use crate::methods::interactive::ResolutionLevel;
use crate::{Control, ImageView, Result, memory};

/// The number of signed distances at which an alpha profile is sampled.
const PROFILE_BIN_COUNT: usize = 24;
/// The candidate widths of the step, as fractions of the band's half-width.
const STEP_WIDTHS: [f32; 7] = [0.01, 0.15, 0.3, 0.5, 0.75, 1.05, 1.4];
/// The number of times that color statistics are averaged with those of adjacent sites.
const COLOR_POOLING_ITERATIONS: usize = 16;
/// The number of times that alpha profiles are averaged with those of adjacent sites.
const PROFILE_POOLING_ITERATIONS: usize = 6;
/// The [`AlphaEstimate::separation`] at which a pixel's estimate and the step have equal weight.
const EQUAL_WEIGHT_SEPARATION: f32 = 100.0;
const MAX_WIDTH_PIXELS: f32 = 100.0;

/// The alpha matte of an object.
///
/// ```
/// # use partita::{Control, ImageView, methods::{Matte, matte}};
/// let image = ImageView::interleaved(&[0u8, 0, 0, 0, 50, 200, 200, 200, 200], &[1, 9], 1)?;
/// let mask: Vec<bool> = (0..9).map(|x| x > 4).collect();
/// let Matte { alpha, donors } = matte(&image, &mask, 4.0, Control::NONE)?;
/// let [mixed_pixel, opaque_pixel] = donors[0];
/// assert_eq!(mixed_pixel, 4);
/// assert_eq!(alpha[opaque_pixel as usize], 1.0);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Matte {
    /// The opacity of each pixel, from 0 to 1. Nodata pixels have 0.
    pub alpha: Vec<f32>,
    /// Pairs of pixel indices: a partly opaque pixel, and a nearby opaque pixel that supplies its
    /// foreground color.
    pub donors: Vec<[u32; 2]>,
}

/// Estimates an alpha matte within `width` pixels of the boundary of `mask`, by border matting.
///
/// ```
/// use partita::methods::matte;
/// use partita::{Control, ImageView};
///
/// let image = ImageView::interleaved(&[0u8, 0, 0, 0, 50, 200, 200, 200, 200], &[1, 9], 1)?;
/// let mask: Vec<bool> = (0..9).map(|x| x > 4).collect();
/// assert!((matte(&image, &mask, 4.0, Control::NONE)?.alpha[4] - 0.25).abs() < 0.03);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails if `mask` does not have one element per pixel, `width` is not from 1 to 100, an
/// allocation fails, or the call is canceled.
pub fn matte(image: &ImageView, mask: &[bool], width: f32, control: Control) -> Result<Matte> {
    let is_valid_width = (1.0..=MAX_WIDTH_PIXELS).contains(&width);
    require(is_valid_width, "width", width, format_args!("from 1 to {MAX_WIDTH_PIXELS}"))?;
    require_length("mask", mask.len(), image.grid().pixels())?;
    let planes = PreparedImage::new(image, control)?.planes(control.for_stage(0.0, 0.2))?;
    let level = ResolutionLevel::new(planes, [0; 3], [0; 3])?;
    let band = MattingBand::new(&level, mask, width, control)?;
    let estimates = estimate_alpha(&band, control.for_stage(0.2, 0.6))?;
    let steps = fit_soft_steps(&band, &estimates, control.for_stage(0.6, 1.0))?;

    let is_object = |pixel: usize| mask[pixel] && level.grid().is_valid(pixel);
    let mut alpha = memory::collect((0..mask.len()).map(|pixel| f32::from(is_object(pixel))))?;
    for (&BandPixel { pixel, site, signed_distance }, estimate) in
        band.pixels.iter().zip(&estimates)
    {
        let step = steps[site as usize];
        let step_alpha = step.evaluate(signed_distance);
        let is_on_ramp = (signed_distance - step.center).abs() <= 0.5 * step.width + 1.0 / width;
        let estimate_weight = if is_on_ramp {
            estimate.separation / (estimate.separation + EQUAL_WEIGHT_SEPARATION)
        } else {
            0.0
        };
        let blended = step_alpha + estimate_weight * (estimate.alpha - step_alpha);
        // Rounding near 0 and 1 removes the faint halos and holes that noise would leave.
        alpha[pixel as usize] =
            if (0.02..0.98).contains(&blended) { blended } else { blended.round() };
    }
    Ok(Matte { donors: find_color_sources(&band, &alpha)?, alpha })
}

/// A linear ramp of alpha from 0 to 1, as a function of the signed distance.
#[derive(Debug, Clone, Copy)]
struct SoftStep {
    center: f32,
    width: f32,
}

impl SoftStep {
    fn evaluate(self, signed_distance: f32) -> f32 {
        (0.5 + (signed_distance - self.center) / self.width).clamp(0.0, 1.0)
    }
}

/// The alpha of one pixel, estimated from its color alone.
#[derive(Debug, Clone, Copy)]
struct AlphaEstimate {
    alpha: f32,
    /// The squared distance between the local foreground and background means, over the variance.
    separation: f32,
}

/// Estimates the alpha of each band pixel by projecting its color onto the line between the local
/// background and foreground means.
fn estimate_alpha(band: &MattingBand, control: Control) -> Result<Vec<AlphaEstimate>> {
    let planes = &band.level.planes.bands;
    // A site has the moments of the background and then those of the foreground. Each set is a
    // total weight, followed by a sum and a sum of squares for each plane.
    let moment_count = 1 + 2 * planes.len();
    let sums_per_site = 2 * moment_count;
    let accumulate = |_, band_pixel: &BandPixel, site_sums: &mut [f32]| {
        // Pixels far from the boundary are the least mixed, but a thin structure has none.
        let weight = band_pixel.signed_distance.powi(4);
        let start = if band_pixel.signed_distance > 0.0 { moment_count } else { 0 };
        let moments = &mut site_sums[start..][..moment_count];
        moments[0] += weight;
        let (plane_moments, _) = moments[1..].as_chunks_mut();
        for ([sum, sum_of_squares], plane) in plane_moments.iter_mut().zip(planes) {
            let value = plane[band_pixel.pixel as usize];
            *sum += weight * value;
            *sum_of_squares += weight * value * value;
        }
    };
    let sums =
        band.pool_along_boundary(sums_per_site, COLOR_POOLING_ITERATIONS, &accumulate, control)?;
    let estimate_pixel = |band_pixel: &BandPixel| {
        let site_sums = &sums[band_pixel.site as usize * sums_per_site..][..sums_per_site];
        let (background_moments, foreground_moments) = site_sums.split_at(moment_count);
        let mut projection = 0.0;
        let mut squared_distance = 0.0;
        let mut variance = 1e-12;
        for (plane_index, plane) in planes.iter().enumerate() {
            let compute_mean_and_variance = |moments: &[f32]| {
                let mean = moments[1 + 2 * plane_index] / moments[0];
                (mean, (moments[2 + 2 * plane_index] / moments[0] - mean * mean).max(0.0))
            };
            let (background, background_variance) = compute_mean_and_variance(background_moments);
            let (foreground, foreground_variance) = compute_mean_and_variance(foreground_moments);
            let difference = foreground - background;
            projection += (plane[band_pixel.pixel as usize] - background) * difference;
            squared_distance += difference * difference;
            variance += 0.5 * (background_variance + foreground_variance);
        }
        if squared_distance > 0.0 {
            AlphaEstimate {
                alpha: (projection / squared_distance).clamp(0.0, 1.0),
                separation: (squared_distance / variance).min(1e4),
            }
        } else {
            AlphaEstimate { alpha: 0.5, separation: 0.0 }
        }
    };
    memory::collect(band.pixels.iter().map(estimate_pixel))
}

/// Returns, for each site, the least-squares step for its pooled alpha profile. Where `estimates`
/// are uninformative, this is a sharp step on the boundary.
fn fit_soft_steps(
    band: &MattingBand,
    estimates: &[AlphaEstimate],
    control: Control,
) -> Result<Vec<SoftStep>> {
    const SITES_PER_TASK: usize = 256;
    /// A profile is a pixel count for each bin, followed by a sum of alpha for each bin.
    const PROFILE_LEN: usize = 2 * PROFILE_BIN_COUNT;
    let accumulate = |band_index: usize, band_pixel: &BandPixel, profile: &mut [f32]| {
        let bin = ((band_pixel.signed_distance + 1.0) * 0.5 * PROFILE_BIN_COUNT as f32) as usize;
        let bin = bin.min(PROFILE_BIN_COUNT - 1);
        let AlphaEstimate { alpha, separation } = estimates[band_index];
        let weight = separation / (separation + 0.1 * EQUAL_WEIGHT_SEPARATION);
        // The binary mask gets the remaining weight, and dominates where the colors are similar.
        let mask_alpha = f32::from(band_pixel.signed_distance > 0.0);
        profile[bin] += 1.0;
        profile[PROFILE_BIN_COUNT + bin] += weight * alpha + (1.0 - weight) * mask_alpha;
    };
    let profiles = band.pool_along_boundary(
        PROFILE_LEN,
        PROFILE_POOLING_ITERATIONS,
        &accumulate,
        control.for_stage(0.0, 0.5),
    )?;
    let candidates = list_candidate_steps();
    let evaluate_candidates = |bin: usize| {
        let signed_distance = (bin as f32 + 0.5) / PROFILE_BIN_COUNT as f32 * 2.0 - 1.0;
        candidates.iter().map(|step| step.evaluate(signed_distance)).collect::<Vec<_>>()
    };
    let alphas_by_bin: Vec<_> = (0..PROFILE_BIN_COUNT).map(evaluate_candidates).collect();
    let mut steps = memory::allocate_filled(candidates[0], band.site_count)?;
    let task_profiles = profiles.par_chunks(SITES_PER_TASK * PROFILE_LEN);
    steps.par_chunks_mut(SITES_PER_TASK).zip(task_profiles).try_for_each(|(steps, profiles)| {
        let mut errors = vec![0.0; candidates.len()];
        for (step, profile) in steps.iter_mut().zip(profiles.chunks(PROFILE_LEN)) {
            // The squared error up to a constant, plus a penalty on the width.
            for (error, candidate) in errors.iter_mut().zip(&candidates) {
                *error = 0.02 * candidate.width;
            }
            let (counts, alpha_sums) = profile.split_at(PROFILE_BIN_COUNT);
            for ((count, alpha_sum), alphas) in counts.iter().zip(alpha_sums).zip(&alphas_by_bin) {
                for (error, alpha) in errors.iter_mut().zip(alphas) {
                    *error += alpha * (count * alpha - 2.0 * alpha_sum);
                }
            }
            let best_index = (0..errors.len()).min_by(|&a, &b| errors[a].total_cmp(&errors[b]));
            *step = candidates[best_index.unwrap_or(0)];
        }
        control.check_cancellation()
    })?;
    Ok(steps)
}

/// Returns the candidate steps whose ramps lie within the band, in ascending distance of their
/// centers from the boundary.
fn list_candidate_steps() -> Vec<SoftStep> {
    let centers = (0..13usize).map(|i| {
        let sign = if i.is_multiple_of(2) { 1.0 } else { -1.0 };
        sign * i.div_ceil(2) as f32 / PROFILE_BIN_COUNT as f32 * 2.0
    });
    let steps = centers.flat_map(|center| STEP_WIDTHS.map(|width| SoftStep { center, width }));
    steps.filter(|step| step.center.abs() + 0.5 * step.width < 0.8).collect()
}

/// Pairs each partly opaque pixel with the first opaque pixel on its path of steepest ascent in
/// signed distance.
fn find_color_sources(band: &MattingBand, alpha: &[f32]) -> Result<Vec<[u32; 2]>> {
    let step_inward = |&pixel: &usize| {
        let mut innermost = pixel;
        band.level.for_each_neighbor(pixel, |neighbor, _| {
            if band.get_signed_distance(neighbor) > band.get_signed_distance(innermost) {
                innermost = neighbor;
            }
        });
        (innermost != pixel).then_some(innermost)
    };
    let mut pairs = memory::with_capacity(band.pixels.len())?;
    for pixel in band.pixels.iter().map(|band_pixel| band_pixel.pixel as usize) {
        if 0.0 < alpha[pixel] && alpha[pixel] < 1.0 {
            let mut path = std::iter::successors(Some(pixel), step_inward);
            if let Some(source) = path.find(|&candidate| alpha[candidate] == 1.0) {
                pairs.push([pixel as u32, source as u32]);
            }
        }
    }
    Ok(pairs)
}
