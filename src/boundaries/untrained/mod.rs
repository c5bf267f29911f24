//! The boundary detector without trained weights, modeled on the local cues of gPb (Arbeláez,
//! Maire, Fowlkes and Malik, TPAMI 2011).
//!
//! Fine-scale gradients of brightness and color localize a boundary. Gradients of local histograms
//! and of texture measure whether the regions on its two sides differ. Surround suppression lowers
//! each cue where it is also strong nearby. The constants were tuned on BSDS500 train.

mod channels;
mod multiscale;

use self::channels::{compute_roughness, compute_soft_bins};
pub(crate) use self::multiscale::compute_squared_gradient;
use self::multiscale::{GridPyramid, MultiscaleGradient, resample_centered};
use crate::image::Planes;
use crate::numeric::simd::vectorized;
use crate::{Connectivity, Control, Result};

/// The parameters of the brightness cue or the color cue.
struct CueParameters {
    /// The standard deviation of the Gaussian filter before the fine-scale gradient, in pixels.
    sigma: f32,
    fine_weight: f32,
    /// The width of a histogram bin, in units of lightness.
    bin_width: f32,
    histogram_weight: f32,
}

const BRIGHTNESS_CUE: CueParameters =
    CueParameters { sigma: 0.8, fine_weight: 0.25, bin_width: 15.0, histogram_weight: 0.5 };
const COLOR_CUE: CueParameters =
    CueParameters { sigma: 1.5, fine_weight: 0.12, bin_width: 8.0, histogram_weight: 1.0 };
/// The maximum number of principal components that serve as the color of non-sRGB bands.
const MAX_COLOR_COMPONENTS: usize = 6;
const TEXTURE_WEIGHT: f32 = 0.4;
/// Differences over longer offsets measure other objects rather than texture.
const MAX_TEXTURE_OFFSET_PIXELS: f32 = 3.0;
/// Added to each bin's probability, so that a few outlier pixels do not create a gradient.
const BIN_PSEUDOCOUNT: f32 = 0.02;
/// The standard deviation of the Gaussian window for surround suppression.
const SURROUND_SIGMA_PIXELS: f32 = 24.0;
/// The weight of surround suppression for the fine-scale gradient of brightness.
const FINE_SUPPRESSION_WEIGHT: f32 = 4.0;
/// The weight of surround suppression for the other cues.
const REGIONAL_SUPPRESSION_WEIGHT: f32 = 0.6;
/// The standard deviation of the final Gaussian filter, which closes gaps in ridges.
const OUTPUT_SIGMA_PIXELS: f32 = 1.5;
/// The sum of the cues that maps to a strength of 0.5.
const HALF_STRENGTH_RESPONSE: f32 = 2.5;
/// A smaller sum of the cues is rounding error.
const MIN_RESPONSE: f32 = 1e-3;

/// Returns one plane of boundary strength from 0 to 1. `planes` are L\*a\*b\* if `is_lab`, and
/// otherwise any bands in units of lightness.
pub(super) fn detect_boundaries(planes: Planes, is_lab: bool, control: Control) -> Result<Planes> {
    let mut colors = if is_lab {
        planes
    } else {
        planes.compute_mean_and_components(MAX_COLOR_COMPONENTS, control.for_stage(0.0, 0.05))?
    };
    let brightness = Planes { grid: colors.grid.clone(), bands: vec![colors.bands.remove(0)] };
    let pyramid = GridPyramid::new(&brightness)?;

    let regional =
        compute_regional_gradient(&brightness, colors, &pyramid, control.for_stage(0.05, 0.75))?;
    let regional = suppress_surround(
        regional,
        REGIONAL_SUPPRESSION_WEIGHT,
        &pyramid,
        control.for_stage(0.75, 0.8),
    )?;
    let fine = compute_fine_gradient(brightness, &BRIGHTNESS_CUE, control.for_stage(0.8, 0.85))?;
    let fine =
        suppress_surround(fine, FINE_SUPPRESSION_WEIGHT, &pyramid, control.for_stage(0.85, 0.9))?;
    let responses = add_planes(regional, fine, control.for_stage(0.9, 0.92))?;
    let mut strength = responses.smoothed(OUTPUT_SIGMA_PIXELS, control.for_stage(0.92, 1.0))?;
    strength.map_values(|response| {
        let odds = response * response / (HALF_STRENGTH_RESPONSE * HALF_STRENGTH_RESPONSE);
        if response > MIN_RESPONSE { odds / (odds + 1.0) } else { 0.0 }
    });
    Ok(strength)
}

/// Returns the sum of all cues except the fine-scale gradient of brightness.
fn compute_regional_gradient(
    brightness: &Planes,
    colors: Planes,
    pyramid: &GridPyramid,
    control: Control,
) -> Result<Planes> {
    let texture_gradient =
        compute_texture_gradient(brightness, pyramid, control.for_stage(0.0, 0.4))?;
    let brightness_gradient = compute_histogram_gradient(
        brightness,
        &BRIGHTNESS_CUE,
        pyramid,
        control.for_stage(0.4, 0.55),
    )?;
    let color_gradient =
        compute_histogram_gradient(&colors, &COLOR_CUE, pyramid, control.for_stage(0.55, 0.9))?;
    let sum = add_planes(texture_gradient, brightness_gradient, control.without_progress())?;
    let sum = add_planes(sum, color_gradient, control.without_progress())?;
    let upsampled = resample_centered(&sum, &brightness.grid, control.without_progress())?;
    drop(sum);
    if colors.bands.is_empty() {
        return Ok(upsampled);
    }
    let fine_color_gradient =
        compute_fine_gradient(colors, &COLOR_CUE, control.for_stage(0.9, 1.0))?;
    add_planes(upsampled, fine_color_gradient, control.without_progress())
}

/// Returns the weighted gradient magnitude of `planes` after the cue's Gaussian filter.
fn compute_fine_gradient(planes: Planes, cue: &CueParameters, control: Control) -> Result<Planes> {
    let blurred = planes.smoothed(cue.sigma, control.for_stage(0.0, 0.6))?;
    let mut gradient = compute_squared_gradient(&blurred, control.for_stage(0.6, 1.0))?;
    let weight = cue.fine_weight;
    gradient.map_values(move |squared_magnitude| weight * squared_magnitude.sqrt());
    Ok(gradient)
}

/// Returns the gradient magnitude of the bands' local histograms, at half resolution. It uses their
/// square roots, which gives the Hellinger distance, and so nearly χ², between two half-disks.
fn compute_histogram_gradient(
    planes: &Planes,
    cue: &CueParameters,
    pyramid: &GridPyramid,
    control: Control,
) -> Result<Planes> {
    let mut gradient = MultiscaleGradient::new(pyramid)?;
    let downsampled = pyramid.downsample_to_half(planes, control.without_progress())?;
    let weight = cue.histogram_weight;
    let apply_hellinger_map = move |probability: f32| {
        weight * ((probability + BIN_PSEUDOCOUNT).sqrt() - BIN_PSEUDOCOUNT.sqrt())
    };
    for (index, band) in downsampled.bands.iter().enumerate() {
        let control = control.for_step(index, downsampled.bands.len());
        let bins =
            compute_soft_bins(&downsampled.grid, band, cue.bin_width, control.for_stage(0.0, 0.1))?;
        gradient.add_channels(bins, apply_hellinger_map, control.for_stage(0.1, 1.0))?;
    }
    gradient.into_magnitude(control.for_stage(1.0, 1.0))
}

/// Returns the gradient magnitude of the roughness in each direction, at half resolution.
fn compute_texture_gradient(
    brightness: &Planes,
    pyramid: &GridPyramid,
    control: Control,
) -> Result<Planes> {
    let mut gradient = MultiscaleGradient::new(pyramid)?;
    let mut offsets = brightness.grid.list_forward_offsets(Connectivity::Edge);
    offsets.retain(|&offset| {
        brightness.grid.compute_offset_length(offset) <= MAX_TEXTURE_OFFSET_PIXELS
    });
    // A volume has more offsets, which must not increase the total weight of texture.
    let weight = TEXTURE_WEIGHT * (4.0 / offsets.len() as f32).sqrt();
    for (index, &offset) in offsets.iter().enumerate() {
        let control = control.for_step(index, offsets.len());
        let roughness = compute_roughness(brightness, offset, control.for_stage(0.0, 0.4))?;
        let downsampled = pyramid.downsample_to_half(&roughness, control.for_stage(0.4, 0.6))?;
        gradient.add_channels(
            downsampled,
            move |mean| weight * mean,
            control.for_stage(0.6, 1.0),
        )?;
    }
    gradient.into_magnitude(control.for_stage(1.0, 1.0))
}

/// Divides `cue` by 1 + `weight` times its level in the surround. That level is the squared mean of
/// the cue's square root, which clutter raises much more than a few isolated edges do.
fn suppress_surround(
    cue: Planes,
    weight: f32,
    pyramid: &GridPyramid,
    control: Control,
) -> Result<Planes> {
    let mut square_roots = cue.copy_bands(0..1)?;
    square_roots.map_values(f32::sqrt);
    let surround = pyramid.apply_wide_gaussian(
        square_roots,
        SURROUND_SIGMA_PIXELS,
        control.for_stage(0.0, 0.8),
    )?;
    let normalize_response =
        move |response: f32, mean_root: f32| response / (1.0 + weight * mean_root * mean_root);
    combine_planes(&cue, &surround, normalize_response, control.for_stage(0.8, 1.0))
}

fn add_planes(left: Planes, right: Planes, control: Control) -> Result<Planes> {
    combine_planes(&left, &right, |left, right| left + right, control)
}

/// Applies `combine` pixel by pixel to two single-band images on the same grid.
fn combine_planes(
    left: &Planes,
    right: &Planes,
    combine: impl Fn(f32, f32) -> f32 + Sync,
    control: Control,
) -> Result<Planes> {
    Planes::from_rows(&left.grid, 1, control, |row, output| {
        let [left, right] =
            [left, right].map(|planes| &planes.bands[0][planes.grid.get_row_range(row)]);
        vectorized!(for ((result, &left), &right) in output[0].iter_mut().zip(left).zip(right) {
            *result = combine(left, right);
        })
    })
}
