//! Edge strength from gradient rank and embedded confidence (Meer and Georgescu, PAMI 2001).

use rayon::prelude::*;

use super::gradient::compute_gradient_and_confidence;
use crate::image::Planes;
use crate::{Control, Grid, Result, memory};

/// The standard deviation of the denoising filter, in pixels.
const DENOISING_SIGMA: f32 = 1.0;

/// The standard deviation of the filter that gives the local mean gradient magnitude, in pixels.
const SURROUND_SIGMA: f32 = 6.0;

/// The fraction of the global mean magnitude that is added to the local mean. Without it, noise in
/// constant areas would rank as high as edges.
const SURROUND_OFFSET_FRACTION: f64 = 0.2;

/// A rank is at most this multiple of the normalized magnitude. On a uniform ramp, some pixels
/// would otherwise have the top rank although none is an edge.
const MAX_RANK_PER_MAGNITUDE: f32 = 0.8;

const HISTOGRAM_BIN_COUNT: usize = 1 << 16;
const MIN_PIXELS_PER_TASK: usize = 1 << 14;

/// Returns `rank² (mixture + (1 - mixture) confidence)` for each pixel.
pub(super) fn compute_edge_strengths(
    features: &Planes,
    radius: usize,
    mixture: f32,
    control: Control,
) -> Result<Vec<f32>> {
    let denoised = features
        .copy_bands(0..features.bands.len())?
        .smoothed(DENOISING_SIGMA, control.for_stage(0.0, 0.1))?;
    let (mut magnitudes, confidences) =
        compute_gradient_and_confidence(&denoised, radius, control.for_stage(0.1, 0.8))?;
    normalize_by_surround(&denoised.grid, &mut magnitudes, control.for_stage(0.8, 1.0))?;
    let bin_ranks = compute_bin_ranks(&magnitudes)?;
    // The strengths overwrite the confidences in place.
    let mut strengths = confidences;
    let pixels = strengths.par_iter_mut().zip(&magnitudes).with_min_len(MIN_PIXELS_PER_TASK);
    pixels.for_each(|(strength, &magnitude)| {
        let confidence = *strength;
        let rank = bin_ranks[compute_bin_index(magnitude)].min(MAX_RANK_PER_MAGNITUDE * magnitude);
        *strength = rank * rank * (mixture + (1.0 - mixture) * confidence);
    });
    Ok(strengths)
}

/// Divides each magnitude by its local mean, so that object boundaries rank above texture.
fn normalize_by_surround(grid: &Grid, magnitudes: &mut [f32], control: Control) -> Result<()> {
    let mut sum = 0.0;
    let mut nonzero_count = 0;
    for &magnitude in &*magnitudes {
        sum += f64::from(magnitude);
        // Branch-free count.
        nonzero_count += u32::from(magnitude > 0.0);
    }
    let offset = SURROUND_OFFSET_FRACTION * sum / f64::from(nonzero_count.max(1));
    let offset = offset as f32 + f32::MIN_POSITIVE;
    let planes = Planes { grid: grid.clone(), bands: vec![memory::copy_slice(magnitudes)?] };
    let local_means = planes.smoothed(SURROUND_SIGMA, control)?;
    for (magnitude, local_mean) in magnitudes.iter_mut().zip(&local_means.bands[0]) {
        *magnitude /= local_mean + offset;
    }
    Ok(())
}

/// Returns the leading bits of `magnitude`, which give logarithmic bins at most 0.4% wide.
fn compute_bin_index(magnitude: f32) -> usize {
    (magnitude.to_bits() >> 15) as usize
}

/// Returns the empirical cumulative distribution of the nonzero `magnitudes` at each bin.
fn compute_bin_ranks(magnitudes: &[f32]) -> Result<Vec<f32>> {
    let mut histogram = memory::allocate_zeroed::<u32>(HISTOGRAM_BIN_COUNT)?;
    for &magnitude in magnitudes {
        histogram[compute_bin_index(magnitude)] += 1;
    }
    let zero_count = std::mem::take(&mut histogram[0]) as usize;
    let nonzero_count = (magnitudes.len() - zero_count).max(1) as f32;
    let mut cumulative_count = 0;
    memory::collect(histogram.iter().map(|count| {
        cumulative_count += count;
        cumulative_count as f32 / nonzero_count
    }))
}
