//! Principal component analysis (PCA) of the bands, by orthogonal iteration on a sample of pixels.

use std::ops::Range;

use rayon::prelude::*;

use crate::cluster::points::gather_points;
use crate::image::Planes;
use crate::image::zero_nodata;
use crate::numeric::random::SplitMix64;
use crate::numeric::simd::math::dot;
use crate::numeric::simd::vectorized;
use crate::numeric::task_chunks::split_into_task_chunks;
use crate::{Control, Result, memory};

/// The number of pixels to which the components are fitted.
const SAMPLE_SIZE: usize = 4096;

/// The number of orthogonal iterations. Only axes of nearly equal variance stay mixed after them.
const ITERATION_COUNT: usize = 12;

/// The minimum ratio of a component's variance to the maximum that noise would produce.
const MIN_VARIANCE_TO_NOISE_RATIO: f64 = 1.2;

/// A smaller fraction of the total variance is rounding error.
const MIN_VARIANCE_FRACTION: f64 = 1e-9;

/// The number of pixels that are projected together.
const CHUNK_LEN: usize = 128;
const PIXELS_PER_TASK: usize = 16 * CHUNK_LEN;

/// One band of a chunk of pixels.
type Chunk = [f32; CHUNK_LEN];

impl Planes {
    /// Returns the 1 to `max_components` principal components that exceed the noise level, and
    /// then a band with the norm of each pixel's residual. That band separates what the components
    /// miss, such as a material that is too rare to be sampled.
    ///
    /// The axes are orthonormal, so the units are those of the bands. Time is linear in the band
    /// count. With `attenuate_noise`, a band that is mostly noise, and noisier than the median
    /// band, is first scaled down, because it would otherwise occupy a component of its own.
    pub(crate) fn compute_principal_components(
        &self,
        max_components: usize,
        attenuate_noise: bool,
        control: Control,
    ) -> Result<Self> {
        let mut sample = CenteredSample::new(self, attenuate_noise)?;
        let scores = sample.fit_axes(None, max_components.clamp(1, self.bands.len()), control)?;
        let component_count = sample.count_significant_components(&scores);
        let mut projection = sample.projection;
        projection.axes.truncate(component_count);
        self.apply_projection(&projection, true, control)
    }

    /// Returns the mean of the bands, and then up to `max_components` principal components of the
    /// residual. Distances become root mean squares over the bands, so duplicating the bands does
    /// not change them.
    pub(crate) fn compute_mean_and_components(
        self,
        max_components: usize,
        control: Control,
    ) -> Result<Self> {
        let band_count = self.bands.len();
        let mut sample = CenteredSample::new(&self, false)?;
        let mean_axis = memory::allocate_filled(1.0, band_count)?;
        sample.fit_axes(Some(mean_axis), max_components.min(band_count - 1), control)?;
        let mut projection = sample.projection;
        projection.scales.fill((band_count as f32).sqrt().recip());
        self.apply_projection(&projection, false, control)
    }

    fn apply_projection(
        &self,
        projection: &Projection,
        include_residual: bool,
        control: Control,
    ) -> Result<Self> {
        let mut bands = projection.project_bands(&self.bands, include_residual, control)?;
        if let Some(mask) = self.grid.mask() {
            bands.iter_mut().for_each(|band| zero_nodata(band, mask));
        }
        Ok(Self { grid: self.grid.clone(), bands })
    }
}

/// A sample of valid pixels, centered and scaled by the means and scales of `projection`.
struct CenteredSample {
    bands: Vec<Vec<f32>>,
    projection: Projection,
}

impl CenteredSample {
    fn new(planes: &Planes, attenuate_noise: bool) -> Result<Self> {
        let grid = &planes.grid;
        let pixels = planes.sample_valid_pixels(SAMPLE_SIZE)?;
        let mut bands = gather_points(&planes.bands, &pixels)?;
        let scales = if attenuate_noise {
            let find_next_valid = |&pixel: &usize| {
                (pixel + 1..grid.pixels()).find(|&next| grid.is_valid(next)).unwrap_or(pixel)
            };
            let neighbors = memory::collect(pixels.iter().map(find_next_valid))?;
            compute_noise_scales(&bands, &gather_points(&planes.bands, &neighbors)?)?
        } else {
            memory::allocate_filled(1.0, bands.len())?
        };
        let means = memory::collect(bands.iter().map(|band| compute_mean(band)))?;
        for ((band, mean), scale) in bands.iter_mut().zip(&means).zip(&scales) {
            band.iter_mut().for_each(|value| *value = (*value - mean) * scale);
        }
        Ok(Self { bands, projection: Projection { means, scales, axes: Vec::new() } })
    }

    /// Sets the projection's axes to `fixed_axis`, if any, and `component_count` principal axes
    /// that are orthogonal to it. Returns the sample's scores on all axes.
    fn fit_axes(
        &mut self,
        fixed_axis: Option<Vec<f64>>,
        component_count: usize,
        control: Control,
    ) -> Result<Vec<Vec<f32>>> {
        let band_count = self.bands.len();
        let fixed_count = usize::from(fixed_axis.is_some());
        let mut rng = SplitMix64(0);
        let mut initial_axes = Vec::from_iter(fixed_axis);
        for _ in 0..component_count {
            initial_axes.push(memory::collect((0..band_count).map(|_| rng.next_f64() - 0.5))?);
        }
        // The sample is already centered and scaled.
        let mut rotation = Projection {
            means: memory::allocate_zeroed(band_count)?,
            scales: memory::allocate_filled(1.0, band_count)?,
            axes: orthonormalize(initial_axes)?,
        };
        let mut scores = rotation.project_bands(&self.bands, false, control.without_progress())?;
        let iteration_count = if component_count > 0 { ITERATION_COUNT } else { 0 };
        for _ in 0..iteration_count {
            let axes_and_scores = rotation.axes.par_iter().zip(&scores).enumerate();
            // Multiplies each free axis by the scatter matrix plus the identity. The identity
            // preserves an axis along which the sample is constant, for the pixels outside it.
            let next_axes = axes_and_scores.map(|(index, (axis, axis_scores))| {
                memory::collect(self.bands.iter().zip(axis).map(|(band, &loading)| {
                    let is_fixed = index < fixed_count;
                    let scatter = if is_fixed { 0.0 } else { compute_simd_dot(band, axis_scores) };
                    scatter + f64::from(loading)
                }))
            });
            rotation.axes = orthonormalize(next_axes.collect::<Result<_>>()?)?;
            scores = rotation.project_bands(&self.bands, false, control.without_progress())?;
        }
        self.projection.axes = rotation.axes;
        Ok(scores)
    }

    /// Counts the leading axes whose variance exceeds that of white noise. Returns at least 1.
    fn count_significant_components(&self, scores: &[Vec<f32>]) -> usize {
        let band_count = self.bands.len();
        let sample_size = self.bands[0].len().max(1) as f64;
        // The eigenvalues of white noise end at the upper edge of the Marchenko-Pastur law.
        let upper_edge = (1.0 + (band_count as f64 / sample_size).sqrt()).powi(2);
        let noise_factor = MIN_VARIANCE_TO_NOISE_RATIO * upper_edge;
        let total_variance: f64 = self.bands.iter().map(|band| compute_simd_dot(band, band)).sum();
        let mut residual_variance = total_variance;
        let mut component_count = 1;
        for (rank, axis_scores) in (1..).zip(scores) {
            let variance = compute_simd_dot(axis_scores, axis_scores);
            residual_variance -= variance;
            let residual_rank = (band_count - rank).max(1) as f64;
            let noise_threshold = noise_factor * residual_variance / residual_rank;
            if variance > noise_threshold.max(MIN_VARIANCE_FRACTION * total_variance) {
                component_count = rank;
            }
        }
        component_count
    }
}

/// The affine map from a pixel `x` to its scores, `axes · ((x - means) * scales)`.
struct Projection {
    means: Vec<f32>,
    scales: Vec<f32>,
    axes: Vec<Vec<f32>>,
}

impl Projection {
    /// Returns a plane of scores for each axis, and with `include_residual` one of residual norms.
    fn project_bands(
        &self,
        bands: &[Vec<f32>],
        include_residual: bool,
        control: Control,
    ) -> Result<Vec<Vec<f32>>> {
        let pixel_count = bands[0].len();
        let plane_count = self.axes.len() + usize::from(include_residual);
        let mut planes = memory::allocate_planes::<f32>(plane_count, pixel_count)?;
        let task_outputs = split_into_task_chunks(&mut planes, PIXELS_PER_TASK);
        let counter = control.create_counter(task_outputs.len());
        task_outputs.into_par_iter().enumerate().try_for_each(|(task, mut outputs)| {
            let mut centered = memory::allocate_zeroed(bands.len())?;
            let mut results = memory::allocate_zeroed(plane_count)?;
            for chunk_start in (0..outputs[0].len()).step_by(CHUNK_LEN) {
                let first_pixel = task * PIXELS_PER_TASK + chunk_start;
                let run = first_pixel..pixel_count.min(first_pixel + CHUNK_LEN);
                vectorized!(self.project_chunk(bands, run.clone(), &mut centered, &mut results));
                for (output, result) in outputs.iter_mut().zip(&results) {
                    output[chunk_start..][..run.len()].copy_from_slice(&result[..run.len()]);
                }
            }
            counter.add(1)
        })?;
        Ok(planes)
    }

    /// Writes the scores of the pixels in `run` to `results`, followed by the residual norms if it
    /// has one more element than there are axes. `centered` is a scratch buffer.
    #[inline(always)]
    fn project_chunk(
        &self,
        bands: &[Vec<f32>],
        run: Range<usize>,
        centered: &mut [Chunk],
        results: &mut [Chunk],
    ) {
        let normalization = self.means.iter().zip(&self.scales);
        for ((chunk, band), (&mean, &scale)) in centered.iter_mut().zip(bands).zip(normalization) {
            for (centered_value, value) in chunk.iter_mut().zip(&band[run.clone()]) {
                *centered_value = (value - mean) * scale;
            }
        }
        let (scores, remainder) = results.split_at_mut(self.axes.len());
        for (axis_scores, axis) in scores.iter_mut().zip(&self.axes) {
            let mut sums = [0.0; CHUNK_LEN];
            for (chunk, &loading) in centered.iter().zip(axis) {
                add_scaled_chunk(&mut sums, chunk, loading);
            }
            *axis_scores = sums;
        }
        // The residual is formed explicitly: a difference of squared norms would cancel.
        let [residual_norms] = remainder else { return };
        residual_norms.fill(0.0);
        for (band, chunk) in centered.iter().enumerate() {
            let mut residual = *chunk;
            for (axis_scores, axis) in scores.iter().zip(&self.axes) {
                add_scaled_chunk(&mut residual, axis_scores, -axis[band]);
            }
            for lane in 0..CHUNK_LEN {
                residual_norms[lane] += residual[lane] * residual[lane];
            }
        }
        for norm in residual_norms {
            *norm = norm.sqrt();
        }
    }
}

#[inline(always)]
fn add_scaled_chunk(sums: &mut Chunk, values: &Chunk, weight: f32) {
    for lane in 0..CHUNK_LEN {
        sums[lane] += weight * values[lane];
    }
}

/// Returns a scale factor for each band, which reduces a band that is mostly noise to the median
/// noise level. Noise is measured between neighbors, of which few pairs cross an edge.
fn compute_noise_scales(bands: &[Vec<f32>], neighbor_bands: &[Vec<f32>]) -> Result<Vec<f32>> {
    let noise_levels =
        memory::collect(bands.iter().zip(neighbor_bands).map(|(band, neighbors)| {
            band.iter()
                .zip(neighbors)
                .map(|(value, neighbor)| (value - neighbor).abs())
                .sum::<f32>()
        }))?;
    let mut sorted_levels = memory::copy_slice(&noise_levels)?;
    sorted_levels.retain(|&noise| noise > 0.0);
    sorted_levels.sort_unstable_by(f32::total_cmp);
    let median_noise = sorted_levels.get(sorted_levels.len() / 2).copied().unwrap_or(0.0);
    memory::collect(noise_levels.iter().zip(bands).map(|(&noise, band)| {
        // In pure noise, neighbors are 1.4 times as far from each other as from the mean.
        let mean = compute_mean(band);
        let absolute_deviation: f32 = band.iter().map(|value| (value - mean).abs()).sum();
        if noise > median_noise.max(absolute_deviation) { median_noise / noise } else { 1.0 }
    }))
}

fn compute_mean(values: &[f32]) -> f32 {
    let sum: f64 = values.iter().map(|&value| f64::from(value)).sum();
    (sum / values.len().max(1) as f64) as f32
}

/// Returns the dot product a · b of long vectors, from `f32` lane sums that are added in `f64`.
fn compute_simd_dot(a: &[f32], b: &[f32]) -> f64 {
    const ACCUMULATOR_COUNT: usize = 64;
    let (a_chunks, a_remainder) = a.as_chunks::<ACCUMULATOR_COUNT>();
    let (b_chunks, b_remainder) = b.as_chunks::<ACCUMULATOR_COUNT>();
    let lane_sums = vectorized!({
        let mut lane_sums = [0f32; ACCUMULATOR_COUNT];
        for (a, b) in a_chunks.iter().zip(b_chunks) {
            for lane in 0..ACCUMULATOR_COUNT {
                lane_sums[lane] += a[lane] * b[lane];
            }
        }
        lane_sums
    });
    let remainder_products = a_remainder.iter().zip(b_remainder).map(|(a, b)| a * b);
    lane_sums.into_iter().chain(remainder_products).map(f64::from).sum()
}

/// Applies modified Gram-Schmidt. A vector in the span of the preceding ones becomes zero.
fn orthonormalize(mut vectors: Vec<Vec<f64>>) -> Result<Vec<Vec<f32>>> {
    for index in 0..vectors.len() {
        let (basis, remaining) = vectors.split_at_mut(index);
        let vector = &mut remaining[0];
        let initial_squared_norm = dot(vector, vector);
        // The second pass removes the rounding error that a much larger component leaves.
        for basis_vector in basis.iter().chain(&*basis) {
            let coefficient = dot(vector, basis_vector);
            for (value, basis_value) in vector.iter_mut().zip(basis_vector) {
                *value -= coefficient * basis_value;
            }
        }
        let squared_norm = dot(vector, vector);
        let is_independent = squared_norm > 1e-20 * initial_squared_norm;
        let scale = if is_independent { squared_norm.sqrt().recip() } else { 0.0 };
        vector.iter_mut().for_each(|value| *value *= scale);
    }
    let convert_to_f32 = |vector: &Vec<f64>| memory::collect(vector.iter().map(|&x| x as f32));
    vectors.iter().map(convert_to_f32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Grid;

    const PIXEL_COUNT: usize = 5000;

    /// Creates 60 bands that mix `rank` patterns, plus uniform noise of width `noise_width`.
    fn create_low_rank_planes(rank: usize, noise_width: f32) -> Planes {
        let mut rng = SplitMix64(1);
        let mut draw_values = |len| (0..len).map(|_| rng.next_f64() as f32 - 0.5).collect();
        let patterns: Vec<Vec<f32>> = (0..rank).map(|_| draw_values(PIXEL_COUNT)).collect();
        let create_band = |_| {
            let weights = draw_values(rank);
            let noise = draw_values(PIXEL_COUNT);
            let compute_value = |pixel: usize| {
                let terms = patterns.iter().zip(&weights);
                let signal: f32 = terms.map(|(pattern, weight)| pattern[pixel] * weight).sum();
                50.0 + 40.0 * signal + noise_width * noise[pixel]
            };
            (0..PIXEL_COUNT).map(compute_value).collect()
        };
        Planes { grid: Grid::new(&[50, 100]).unwrap(), bands: (0..60).map(create_band).collect() }
    }

    fn reduce_bands(planes: &Planes) -> Planes {
        planes.compute_principal_components(8, false, Control::NONE).unwrap()
    }

    #[test]
    fn component_count_follows_rank() {
        for (rank, noise_width, expected_count) in
            [(0, 0.0, 1), (0, 1.0, 1), (3, 0.0, 3), (5, 9.0, 5), (20, 1.0, 8)]
        {
            let reduced = reduce_bands(&create_low_rank_planes(rank, noise_width));
            assert_eq!(reduced.bands.len(), expected_count + 1, "rank {rank}, noise {noise_width}");
        }
    }

    #[test]
    fn projection_preserves_distances() {
        let planes = create_low_rank_planes(4, 0.0);
        let [expected, actual] = [&planes, &reduce_bands(&planes)].map(|planes| {
            let mut squared_distances = [0.0; PIXEL_COUNT - 1];
            planes.compute_squared_distances(
                0..PIXEL_COUNT - 1,
                1..PIXEL_COUNT,
                &mut squared_distances,
            );
            squared_distances
        });
        for (expected, actual) in expected.iter().zip(actual) {
            assert!((expected.sqrt() - actual.sqrt()).abs() < 1e-2);
        }
    }

    #[test]
    fn residual_detects_unsampled_outlier() {
        let mut planes = create_low_rank_planes(4, 0.0);
        let sampled_pixels = planes.sample_valid_pixels(SAMPLE_SIZE).unwrap();
        let outlier = (0..PIXEL_COUNT).find(|pixel| !sampled_pixels.contains(pixel)).unwrap();
        planes.bands[7][outlier] += 10.0;
        assert!((8.0..=10.0).contains(&reduce_bands(&planes).bands[4][outlier]));
    }
}
