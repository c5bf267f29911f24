//! Centering and scaling of points, so that single precision is sufficient for clustering.

use rayon::prelude::*;

use super::Gaussians;
use super::batches::POINTS_PER_BATCH;
use super::median::compute_median_and_mad;
use super::points::{require_complete_rows, require_finite_rows};
use crate::error::require;
use crate::numeric::random::SplitMix64;
use crate::numeric::simd::transpose::{MIN_BLOCKED_ROW_LEN, transpose_to_columns};
use crate::numeric::simd::vectorized;
use crate::numeric::task_chunks::split_into_task_chunks;
use crate::{Control, Result, Sample, memory};

/// Points with a larger offset from the origin are scaled down, so that sums of squares are finite
/// in `f32`.
const MAX_UNSCALED_OFFSET: f64 = 1e15;

/// Points whose maximum offset from the origin is smaller are scaled up.
const MIN_UNSCALED_OFFSET: f64 = 1e-3;

/// The limit on the ratio of the maximum offset to the median absolute deviation (MAD). Above it,
/// the squared coordinates of typical points would underflow.
const MAX_OFFSET_TO_MAD_RATIO: f64 = 1e28;

/// The number of points from which the median is estimated.
const MEDIAN_SAMPLE_SIZE: usize = 255;

/// The affine map from a point `x` to `(x - origin) * scale`.
pub(super) struct PointNormalization {
    origin: Vec<f64>,
    pub scale: f64,
}

impl PointNormalization {
    /// Fits a normalization to `rows`, and returns it with the normalized, column-major points.
    /// The origin is the median, because an outlier would displace the mean.
    pub(super) fn fit_transform<T: Sample>(
        rows: &[T],
        dim_count: usize,
        control: Control,
    ) -> Result<(Self, Vec<Vec<f32>>)> {
        let (mut normalization, max_mad) = Self::from_median(rows, dim_count)?;
        let (mut columns, max_offset) = normalization.normalize_to_columns(rows, control)?;
        let is_representable = max_offset.is_finite()
            && (max_mad == 0.0 || max_offset / MAX_OFFSET_TO_MAD_RATIO <= max_mad);
        let actual = format_args!(
            "a median absolute deviation of {max_mad:.1e} and outliers at {max_offset:.1e}"
        );
        let expected = "free of extreme outliers such as fill values";
        require(is_representable, "points", actual, expected)?;
        normalization.scale = compute_scale(max_offset);
        if normalization.scale != 1.0 {
            drop(columns);
            (columns, _) = normalization.normalize_to_columns(rows, control)?;
        }
        Ok((normalization, columns))
    }

    /// Returns a normalization for a model with row-major `centers`. The scale accommodates offsets
    /// of at least `min_extent`.
    pub(super) fn from_model(centers: &[f64], dim_count: usize, min_extent: f64) -> Result<Self> {
        let (normalization, _) = Self::from_median(centers, dim_count)?;
        let origins = normalization.origin.iter().cycle();
        let offsets = centers.iter().zip(origins).map(|(value, origin)| (value - origin).abs());
        let max_offset = offsets.fold(min_extent, f64::max);
        Ok(Self { scale: compute_scale(max_offset), ..normalization })
    }

    /// Returns the translation by the estimated median, and the largest MAD of any dimension.
    fn from_median<T: Sample>(rows: &[T], dim_count: usize) -> Result<(Self, f64)> {
        let row_count = count_rows(rows, dim_count)?;
        require(row_count > 0, "points", "0 rows", "non-empty")?;
        let sampled_rows = SplitMix64(0).sample_stratified(row_count, MEDIAN_SAMPLE_SIZE)?;
        let mut origin = memory::with_capacity(dim_count)?;
        let mut max_mad = 0.0;
        for dim in 0..dim_count {
            let values = sampled_rows.iter().map(|row| rows[row * dim_count + dim].to_f64());
            let finite_values = values.filter(|value| value.is_finite()).collect();
            let (median, mad) = compute_median_and_mad(finite_values);
            origin.push(median);
            max_mad = mad.max(max_mad);
        }
        Ok((Self { origin, scale: 1.0 }, max_mad))
    }

    /// Returns the normalized, column-major points, and their maximum unscaled offset from the
    /// origin along any axis.
    pub(super) fn normalize_to_columns<T: Sample>(
        &self,
        rows: &[T],
        control: Control,
    ) -> Result<(Vec<Vec<f32>>, f64)> {
        const MAX_COORDINATE: f64 = 2.0 * MAX_UNSCALED_OFFSET;
        let dim_count = self.origin.len();
        let scale = self.scale;
        let row_count = count_rows(rows, dim_count)?;
        let mut columns = memory::allocate_planes::<f32>(dim_count, row_count)?;
        let batch_columns = split_into_task_chunks(&mut columns, POINTS_PER_BATCH);

        // Rows are converted in small blocks, so that the transposition stays within the cache.
        let rows_per_block = if dim_count < MIN_BLOCKED_ROW_LEN { 256 } else { 65 };
        let origins = self.origin.repeat(rows_per_block.min(row_count).max(1));
        let normalize_batch = |(mut columns, rows): (Vec<&mut [f32]>, &[T])| {
            let mut max_offset_bits = 0;
            let mut buffer = memory::allocate_zeroed::<f32>(origins.len())?;
            for (block_index, block) in rows.chunks(origins.len()).enumerate() {
                vectorized!({
                    for ((output, value), origin) in buffer.iter_mut().zip(block).zip(&origins) {
                        let offset = value.to_f64() - origin;
                        // Absolute values have the order of their bits, with NaN above infinity.
                        max_offset_bits = offset.abs().to_bits().max(max_offset_bits);
                        *output = (offset * scale).clamp(-MAX_COORDINATE, MAX_COORDINATE) as f32;
                    }
                });
                transpose_to_columns(
                    &buffer[..block.len()],
                    &mut columns,
                    block_index * rows_per_block,
                );
            }
            control.check_cancellation().map(|()| max_offset_bits)
        };
        let batch_rows = rows.par_chunks(POINTS_PER_BATCH * dim_count);
        let batch_maxima = batch_columns.into_par_iter().zip(batch_rows).map(normalize_batch);
        let max_offset_bits = batch_maxima.try_reduce(|| 0, |left, right| Ok(left.max(right)))?;
        let max_offset = f64::from_bits(max_offset_bits);
        if !max_offset.is_finite() {
            require_finite_rows("points", rows, dim_count)?;
        }
        Ok((columns, max_offset))
    }

    pub(super) fn normalize_rows(&self, rows: &[f64]) -> Result<Vec<f64>> {
        let dim_count = self.origin.len();
        let normalize_value =
            |(index, value): (usize, &f64)| (value - self.origin[index % dim_count]) * self.scale;
        memory::collect(rows.iter().enumerate().map(normalize_value))
    }

    pub(super) fn denormalize_rows<T: Sample>(&self, rows: &[T]) -> Result<Vec<f64>> {
        let dim_count = self.origin.len();
        let denormalize_value = |(index, value): (usize, &T)| {
            value.to_f64() / self.scale + self.origin[index % dim_count]
        };
        memory::collect(rows.iter().enumerate().map(denormalize_value))
    }

    pub(super) fn normalize_gaussians(&self, gaussians: &Gaussians) -> Result<Gaussians> {
        let means = self.normalize_rows(&gaussians.means)?;
        transform_gaussians(gaussians, means, self.scale)
    }

    pub(super) fn denormalize_gaussians(&self, gaussians: &Gaussians) -> Result<Gaussians> {
        let means = self.denormalize_rows(&gaussians.means)?;
        transform_gaussians(gaussians, means, self.scale.recip())
    }

    /// Returns the log of the Jacobian determinant. Adding it to a log density of normalized points
    /// gives the log density in the original units.
    pub(super) fn compute_log_jacobian(&self) -> f64 {
        self.origin.len() as f64 * self.scale.ln()
    }
}

/// Copies `gaussians` with new `means`, and with standard deviations multiplied by `scale`.
fn transform_gaussians(gaussians: &Gaussians, means: Vec<f64>, scale: f64) -> Result<Gaussians> {
    let covariances = gaussians.covariances.iter().map(|entry| entry * scale * scale);
    let covariances = memory::collect(covariances)?;
    Ok(Gaussians { weights: memory::copy_slice(&gaussians.weights)?, means, covariances })
}

/// Returns a scale factor for `max_offset`. It is a power of two, so scaling is exact.
fn compute_scale(max_offset: f64) -> f64 {
    let target_offset = if max_offset > MAX_UNSCALED_OFFSET {
        MAX_UNSCALED_OFFSET
    } else if max_offset > 0.0 && max_offset < MIN_UNSCALED_OFFSET {
        1.0
    } else {
        return 1.0;
    };
    let exponent = (target_offset / max_offset).log2().floor().clamp(-1000.0, 1000.0);
    2f64.powi(exponent as i32)
}

/// Validates the shape of `rows`, and returns the number of rows.
fn count_rows<T>(rows: &[T], dim_count: usize) -> Result<usize> {
    const MAX_ROWS: usize = i32::MAX as usize;
    require(dim_count > 0, "dims", dim_count, "at least 1")?;
    require_complete_rows("points", rows.len(), dim_count)?;
    let row_count = rows.len() / dim_count;
    let expected = format_args!("at most {MAX_ROWS} rows");
    require(row_count <= MAX_ROWS, "points", format_args!("{row_count} rows"), expected)?;
    Ok(row_count)
}
