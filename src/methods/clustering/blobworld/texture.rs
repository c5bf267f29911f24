//! Blobworld's texture features: anisotropy, polarity and contrast from the structure tensor, at
//! the scale where the polarity converges.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::grid::Offset;
use crate::image::Planes;
use crate::numeric::random::SplitMix64;
use crate::numeric::simd::load::load_padded;
use crate::numeric::simd::math::exp;
use crate::numeric::simd::{LANES, vectorized};
use crate::{Control, Grid, Result, memory};

/// The candidate standard deviations of the Gaussian window, in pixels of the finest axis.
const SCALES: [f32; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5];
const MAX_SCALE: f32 = SCALES[SCALES.len() - 1];

/// The polarity has converged when it changes by at most this between consecutive scales.
const POLARITY_TOLERANCE: f32 = 0.02;

/// The radius of the largest window in pixels. Windows are truncated at three standard deviations.
const MAX_WINDOW_RADIUS: usize = (3.0 * MAX_SCALE) as usize;

/// Windows with more taps are subsampled. Every 2-D window has fewer.
const MAX_WINDOW_TAPS: usize = 400;

// The band indices in the result of `compute_texture_features`.
pub(super) const ANISOTROPY_BAND: usize = 0;
pub(super) const POLARITY_BAND: usize = 1;
pub(super) const CONTRAST_BAND: usize = 2;
pub(super) const SCALE_BAND: usize = 3;

/// The number of bands before [`SCALE_BAND`].
const FEATURE_COUNT: usize = 3;

/// Selects a scale for each pixel, and returns the features at that scale followed by the scale.
/// Pixels whose mean contrast over all scales is at most `min_contrast` get scale 0.
pub(super) fn compute_texture_features(
    brightness: &Planes,
    min_contrast: f32,
    control: Control,
) -> Result<Planes> {
    let grid = &brightness.grid;
    let gradient =
        PaddedGradient::new(brightness.compute_gradient(0, control.without_progress())?)?;
    let mut scales = memory::allocate_filled(MAX_SCALE, grid.pixels())?;
    let mut contrast_sums = memory::allocate_zeroed::<f32>(grid.pixels())?;
    let mut selected_features =
        Planes::from_rows(grid, FEATURE_COUNT, control.without_progress(), |_, _| ())?;
    let mut previous_polarity: Option<Vec<f32>> = None;
    let mut finest_features = None;
    for (index, sigma) in SCALES.into_iter().enumerate() {
        let control = control.for_step(index, SCALES.len());
        let features = gradient.compute_features(sigma, control.for_stage(0.0, 0.9))?;
        let contrasts = &features.bands[CONTRAST_BAND];
        update_pixels(&mut contrast_sums, [contrasts], |sum, [contrast]| sum + contrast);
        if sigma < MAX_SCALE {
            let polarity = features.copy_bands(POLARITY_BAND..POLARITY_BAND + 1)?;
            let polarity =
                polarity.smoothed(2.0 * sigma, control.for_stage(0.9, 1.0))?.bands.remove(0);
            if let Some(previous_polarity) = &previous_polarity {
                let polarities = [&polarity[..], previous_polarity];
                update_pixels(&mut scales, polarities, |scale, [current, previous]| {
                    let has_converged = (current - previous).abs() <= POLARITY_TOLERANCE;
                    if has_converged { scale.min(sigma) } else { scale }
                });
            }
            previous_polarity = Some(polarity);
        }
        copy_pixels_at_scale(sigma, &scales, &features, &mut selected_features);
        finest_features.get_or_insert(features);
    }

    let min_contrast_sum = min_contrast * SCALES.len() as f32;
    update_pixels(&mut scales, [&contrast_sums], |scale, [contrast_sum]| {
        if contrast_sum > min_contrast_sum { scale } else { 0.0 }
    });
    if let Some(finest_features) = &finest_features {
        copy_pixels_at_scale(0.0, &scales, finest_features, &mut selected_features);
    }
    selected_features.bands.push(scales);
    Ok(selected_features)
}

/// Applies a Gaussian filter to `colors`, with each pixel's standard deviation from `scales`.
pub(super) fn smooth_at_selected_scales(
    colors: &Planes,
    scales: &[f32],
    control: Control,
) -> Result<Planes> {
    let copy_colors = || colors.copy_bands(0..colors.bands.len());
    let mut result = copy_colors()?;
    for (index, sigma) in SCALES.into_iter().enumerate().skip(1) {
        if scales.contains(&sigma) {
            let smoothed = copy_colors()?.smoothed(sigma, control.for_step(index, SCALES.len()))?;
            copy_pixels_at_scale(sigma, scales, &smoothed, &mut result);
        }
    }
    Ok(result)
}

/// Copies the pixels whose entry in `scales` equals `sigma` from `source` to `destination`.
fn copy_pixels_at_scale(sigma: f32, scales: &[f32], source: &Planes, destination: &mut Planes) {
    for (destination_band, source_band) in destination.bands.iter_mut().zip(&source.bands) {
        update_pixels(destination_band, [scales, source_band], |old_value, [scale, new_value]| {
            if scale == sigma { new_value } else { old_value }
        });
    }
}

/// Replaces each of `values`, in parallel, by `compute_value` of itself and of the elements of
/// `inputs` at the same index.
pub(super) fn update_pixels<const INPUT_COUNT: usize>(
    values: &mut [f32],
    inputs: [&[f32]; INPUT_COUNT],
    compute_value: impl Fn(f32, [f32; INPUT_COUNT]) -> f32 + Sync,
) {
    const PIXELS_PER_TASK: usize = 1 << 15;
    values.par_chunks_mut(PIXELS_PER_TASK).enumerate().for_each(|(task_index, values)| {
        let inputs = inputs.map(|input| &input[task_index * PIXELS_PER_TASK..][..values.len()]);
        for (i, value) in values.iter_mut().enumerate() {
            *value = compute_value(*value, inputs.map(|input| input[i]));
        }
    });
}

/// One pixel of a Gaussian window.
#[derive(Clone, Copy)]
struct WindowTap {
    offset: Offset,
    weight: f32,
}

/// The image gradient, padded so that a SIMD vector can be loaded at any tap around any pixel.
struct PaddedGradient {
    grid: Grid,
    /// One plane for each axis, with [`MAX_WINDOW_RADIUS`] zeros before the pixels and [`LANES`]
    /// more than that after them.
    derivatives: Vec<Vec<f32>>,
    /// 1 for each column of the image, with the same zero padding.
    column_mask: Vec<f32>,
}

impl PaddedGradient {
    fn new(Planes { grid, bands }: Planes) -> Result<Self> {
        let pad_with_zeros = |values: Vec<f32>| {
            let mut padded = memory::allocate_zeroed(values.len() + 2 * MAX_WINDOW_RADIUS + LANES)?;
            padded[MAX_WINDOW_RADIUS..][..values.len()].copy_from_slice(&values);
            Ok(padded)
        };
        let derivatives = bands.into_iter().map(pad_with_zeros).collect::<Result<_>>()?;
        let column_mask = pad_with_zeros(memory::allocate_filled(1.0, grid.width())?)?;
        Ok(Self { grid, derivatives, column_mask })
    }

    /// Returns anisotropy, polarity and contrast in Gaussian windows of standard deviation `sigma`.
    fn compute_features(&self, sigma: f32, control: Control) -> Result<Planes> {
        let grid = &self.grid;
        let products = self.compute_outer_products(control.for_stage(0.0, 0.05))?;
        let tensor = products.smoothed(sigma, control.for_stage(0.05, 0.3))?;
        let window = build_gaussian_window(grid, sigma);
        Planes::from_rows(grid, FEATURE_COUNT, control.for_stage(0.3, 1.0), |row, output_rows| {
            let row_start = grid.get_row_range(row).start;
            let [depth, height, _] = grid.dims();
            let [z, y, _] = grid.unravel_index(row_start);
            // Taps outside the image along x are kept, and zeroed by `column_mask`.
            let mut taps = window.clone();
            taps.retain(|tap| {
                let [dz, dy, _] = tap.offset.displacement;
                z.wrapping_add_signed(dz) < depth && y.wrapping_add_signed(dy) < height
            });
            if grid.ndim() == 2 {
                vectorized!(simd => {
                    self.compute_feature_row::<_, 2>(simd, &tensor, row_start, &taps, output_rows)
                })
            } else {
                vectorized!(simd => {
                    self.compute_feature_row::<_, 3>(simd, &tensor, row_start, &taps, output_rows)
                })
            }
        })
    }

    /// Returns one plane for each entry of the lower triangle of the gradient's outer product, in
    /// row-major order. Smoothing them gives the structure tensor.
    fn compute_outer_products(&self, control: Control) -> Result<Planes> {
        let grid = &self.grid;
        let axis_pairs: Vec<_> =
            (0..grid.ndim()).flat_map(|i| (0..=i).map(move |j| [i, j])).collect();
        Planes::from_rows(grid, axis_pairs.len(), control, |row, output_rows| {
            let start = MAX_WINDOW_RADIUS + grid.get_row_range(row).start;
            for (output_row, axes) in output_rows.iter_mut().zip(&axis_pairs) {
                let [left_row, right_row] = axes.map(|axis| &self.derivatives[axis][start..]);
                for ((product, left), right) in output_row.iter_mut().zip(left_row).zip(right_row) {
                    *product = left * right;
                }
            }
        })
    }

    #[inline(always)]
    fn compute_feature_row<S: Simd, const NDIM: usize>(
        &self,
        simd: S,
        tensor: &Planes,
        row_start: usize,
        taps: &[WindowTap],
        output_rows: &mut [&mut [f32]],
    ) {
        let zero = f32x16::splat(simd, 0.0);
        let width = self.grid.width();
        let derivatives: [&[f32]; NDIM] = std::array::from_fn(|axis| &self.derivatives[axis][..]);
        for x in (0..width).step_by(LANES) {
            let pixel = row_start + x;
            let matrix = load_symmetric_matrix::<S, NDIM>(simd, tensor, pixel);
            let DominantEigenpair { trace, eigenvalue_fraction, eigenvector } =
                compute_dominant_eigenpair(matrix);

            // Polarity is |Σ w g·n| / Σ w |g·n|, for weights w, gradients g and the eigenvector n.
            let mut signed_sum = zero;
            let mut absolute_sum = zero;
            for &WindowTap { offset, weight } in taps {
                let start = offset.get_neighbor(MAX_WINDOW_RADIUS + pixel);
                let end = start + LANES;
                let mut projection =
                    f32x16::from_slice(simd, &derivatives[0][start..end]) * eigenvector[0];
                for axis in 1..NDIM {
                    let derivative = f32x16::from_slice(simd, &derivatives[axis][start..end]);
                    projection += derivative * eigenvector[axis];
                }
                let column = (MAX_WINDOW_RADIUS + x).wrapping_add_signed(offset.displacement[2]);
                let mask = f32x16::from_slice(simd, &self.column_mask[column..column + LANES]);
                projection *= mask * weight;
                signed_sum += projection;
                absolute_sum += projection.abs();
            }
            let polarity = signed_sum.abs() / absolute_sum.max(f32::MIN_POSITIVE);

            // Anisotropy is 1 minus the ratio of the mean of the other eigenvalues to the largest.
            // The fraction is at least 1 / NDIM, except that it is 0 for a zero tensor.
            let eigenvalue_ratio =
                (-eigenvalue_fraction + 1.0) / (eigenvalue_fraction.max(0.1) * (NDIM - 1) as f32);
            let anisotropy = (-eigenvalue_ratio + 1.0).max(0.0).min(1.0);
            let anisotropy = eigenvalue_fraction.simd_gt(0.1).select(anisotropy, zero);
            let contrast = trace.sqrt() * 2.0;

            let lane_count = LANES.min(width - x);
            for (row, values) in output_rows.iter_mut().zip([anisotropy, polarity, contrast]) {
                match row[x..].first_chunk_mut() {
                    Some(full_vector) => *full_vector = values.to_array(),
                    None => row[x..].copy_from_slice(&values.to_array()[..lane_count]),
                }
            }
        }
    }
}

/// A square matrix for each of [`LANES`] pixels.
type SimdMatrix<S, const NDIM: usize> = [[f32x16<S>; NDIM]; NDIM];

/// Loads the matrices of the pixels from `first_pixel`. `tensor` holds their lower triangles.
#[inline(always)]
fn load_symmetric_matrix<S: Simd, const NDIM: usize>(
    simd: S,
    tensor: &Planes,
    first_pixel: usize,
) -> SimdMatrix<S, NDIM> {
    let mut matrix = [[f32x16::splat(simd, 0.0); NDIM]; NDIM];
    for (i, row) in matrix.iter_mut().enumerate() {
        for (j, entry) in row.iter_mut().enumerate() {
            let band = i.max(j) * (i.max(j) + 1) / 2 + i.min(j);
            *entry = load_padded(simd, &tensor.bands[band], first_pixel);
        }
    }
    matrix
}

/// The largest eigenvalue of a matrix and its eigenvector, for each of [`LANES`] pixels.
struct DominantEigenpair<S: Simd, const NDIM: usize> {
    trace: f32x16<S>,
    /// The largest eigenvalue divided by `trace`.
    eigenvalue_fraction: f32x16<S>,
    /// An eigenvector of arbitrary length and sign.
    eigenvector: [f32x16<S>; NDIM],
}

/// Runs power iteration on a positive semidefinite `matrix` by repeated squaring, which is
/// branch-free in any dimension.
#[inline(always)]
fn compute_dominant_eigenpair<S: Simd, const NDIM: usize>(
    mut matrix: SimdMatrix<S, NDIM>,
) -> DominantEigenpair<S, NDIM> {
    const SQUARING_COUNT: usize = 8;
    let trace = normalize_by_trace(&mut matrix);
    let mut power = matrix;
    for _ in 0..SQUARING_COUNT {
        let previous = power;
        for i in 0..NDIM {
            for j in 0..=i {
                let mut sum = previous[i][0] * previous[0][j];
                for k in 1..NDIM {
                    sum += previous[i][k] * previous[k][j];
                }
                power[i][j] = sum;
                power[j][i] = sum;
            }
        }
        normalize_by_trace(&mut power);
    }

    // `power` now approximates the projection onto the eigenvector. Its row with the largest
    // diagonal entry is the longest multiple of the eigenvector.
    let mut eigenvalue_fraction = trace * 0.0;
    let mut eigenvector = power[0];
    let mut max_diagonal = power[0][0];
    for i in 0..NDIM {
        for j in 0..NDIM {
            eigenvalue_fraction += matrix[i][j] * power[i][j];
            eigenvector[j] = power[i][i].simd_gt(max_diagonal).select(power[i][j], eigenvector[j]);
        }
        max_diagonal = max_diagonal.max(power[i][i]);
    }
    DominantEigenpair { trace, eigenvalue_fraction, eigenvector }
}

/// Divides `matrix` by its trace, and returns the trace. A negligible trace gives a zero matrix.
#[inline(always)]
fn normalize_by_trace<S: Simd, const NDIM: usize>(matrix: &mut SimdMatrix<S, NDIM>) -> f32x16<S> {
    const MIN_TRACE: f32 = 1e-20;
    let mut trace = matrix[0][0];
    for (i, row) in matrix.iter().enumerate().skip(1) {
        trace += row[i];
    }
    let scale = trace.simd_gt(MIN_TRACE).select(trace.max(MIN_TRACE).recip(), trace * 0.0);
    for entry in matrix.as_flattened_mut() {
        *entry *= scale;
    }
    trace
}

/// Returns the offsets within `3 * sigma` of the center, with their Gaussian weights.
fn build_gaussian_window(grid: &Grid, sigma: f32) -> Vec<WindowTap> {
    let spacing = grid.spacing();
    let [z_radius, y_radius, x_radius] = [0, 1, 2].map(|axis| {
        let radius = (3.0 * sigma / spacing[axis]) as usize;
        radius.min(grid.dims()[axis] - 1) as isize
    });
    let mut taps = Vec::new();
    for z in -z_radius..=z_radius {
        for y in -y_radius..=y_radius {
            for x in -x_radius..=x_radius {
                let displacement = [z, y, x];
                let squared_length: f32 =
                    (0..3).map(|axis| (displacement[axis] as f32 * spacing[axis]).powi(2)).sum();
                if squared_length <= 9.0 * sigma * sigma {
                    let exponent = -0.5 * squared_length / (sigma * sigma).max(f32::MIN_POSITIVE);
                    let offset = grid.create_offset(displacement);
                    taps.push(WindowTap { offset, weight: exp(exponent) });
                }
            }
        }
    }
    if taps.len() > MAX_WINDOW_TAPS {
        subsample_taps(&mut taps);
    }
    taps
}

/// Keeps each low-weight tap with probability proportional to its weight, and raises its weight to
/// compensate. A regular sampling pattern would alias with periodic textures.
fn subsample_taps(taps: &mut Vec<WindowTap>) {
    let total_weight: f32 = taps.iter().map(|tap| tap.weight).sum();
    let min_weight = total_weight / MAX_WINDOW_TAPS as f32;
    let mut random = SplitMix64(0);
    taps.retain(|tap| (random.next_f64() as f32) * min_weight < tap.weight);
    taps.iter_mut().for_each(|tap| tap.weight = tap.weight.max(min_weight));
}
