//! Separable resampling with a tent filter: linear interpolation when upsampling, and an
//! anti-aliasing filter that widens with the scale factor when downsampling.

use crate::image::Planes;
use crate::numeric::simd::vectorized;
use crate::{Control, Grid, Result, memory};

/// The position of the source samples relative to the target's. Both grids have the same extent.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Alignment {
    /// Whether a source sample is at its pixel's bottom-right corner rather than its center.
    pub is_corner_sampled: bool,
    /// Whether the x axis is reversed.
    pub is_flipped: bool,
}

impl Planes {
    /// Creates a grid of shape `dims` with the same extent. Its pixels are valid where a valid
    /// source pixel contributes.
    pub(crate) fn create_resized_grid(
        &self,
        dims: [usize; 3],
        alignment: Alignment,
    ) -> Result<Grid> {
        let source = &self.grid;
        let first_axis = 3 - source.ndim();
        let spacing = [0, 1, 2].map(|axis| {
            f64::from(source.spacing()[axis]) * source.dims()[axis] as f64 / dims[axis] as f64
        });
        let target = Grid::new(&dims[first_axis..])?.with_spacing(&spacing[first_axis..])?;
        let Some(source_mask) = source.mask() else { return Ok(target) };
        let filter = TentFilter::new(source, &target, alignment)?;
        let valid_weights = Self::from_rows(&target, 1, Control::NONE, |row, output| {
            filter.resample_row(source_mask, row, output[0]);
        })?;
        let mask = memory::collect(valid_weights.bands[0].iter().map(|&weight| weight > 0.0))?;
        target.with_mask(mask)
    }

    /// Resamples every band to `target`. Each result is a weighted mean of valid pixels.
    pub(crate) fn resample(
        &self,
        target: &Grid,
        alignment: Alignment,
        control: Control,
    ) -> Result<Self> {
        let filter = TentFilter::new(&self.grid, target, alignment)?;
        Self::from_rows(target, self.bands.len(), control, |row, output| {
            for (band, sums) in self.bands.iter().zip(output.iter_mut()) {
                filter.resample_row(band, row, sums);
            }
            if let Some(mask) = self.grid.mask() {
                let mut valid_weights = vec![0.0; target.width()];
                filter.resample_row(mask, row, &mut valid_weights);
                for sums in output {
                    for (sum, weight) in sums.iter_mut().zip(&valid_weights) {
                        *sum /= weight.max(1e-20);
                    }
                }
            }
        })
    }
}

/// A separable resampling filter from one grid to another.
struct TentFilter<'a> {
    source: &'a Grid,
    axis_taps: [AxisTaps; 3],
}

impl<'a> TentFilter<'a> {
    fn new(source: &'a Grid, target: &Grid, alignment: Alignment) -> Result<Self> {
        let [z_taps, y_taps, x_taps] = [0, 1, 2].map(|axis| {
            let is_flipped = alignment.is_flipped && axis == 2;
            let axis_alignment = Alignment { is_flipped, ..alignment };
            AxisTaps::new(source.dims()[axis], target.dims()[axis], axis_alignment)
        });
        Ok(Self { source, axis_taps: [z_taps?, y_taps?, x_taps?] })
    }

    /// Writes the target's `row` to `output`: filters `plane` along z and y, and then along x.
    fn resample_row<T: Copy + Into<f32>>(&self, plane: &[T], row: usize, output: &mut [f32]) {
        let [z_taps, y_taps, x_taps] = &self.axis_taps;
        let target_height = y_taps.starts.len();
        let mut row_sums = vec![0.0f32; self.source.width()];
        for (z, z_weight) in z_taps.iter_taps(row / target_height) {
            let taps = y_taps.iter_taps(row % target_height);
            for (y, y_weight) in taps.filter(|&(_, y_weight)| z_weight * y_weight > 0.0) {
                let values = &plane[self.source.ravel_index([z, y, 0])..];
                vectorized!(for (sum, &value) in row_sums.iter_mut().zip(values) {
                    *sum += z_weight * y_weight * value.into();
                });
            }
        }
        let taps = x_taps.starts.iter().zip(x_taps.weights.chunks_exact(x_taps.tap_count));
        for (result, (&start, weights)) in output.iter_mut().zip(taps) {
            *result = match (weights, &row_sums[start as usize..]) {
                // A fast path for upsampling, which produces the most pixels.
                ([left_weight, right_weight], [left, right, ..]) => {
                    left_weight * left + right_weight * right
                }
                (weights, values) => {
                    weights.iter().zip(values).map(|(weight, value)| weight * value).sum()
                }
            };
        }
    }
}

/// For each target pixel along an axis, the weights of `tap_count` consecutive source pixels.
struct AxisTaps {
    /// The first source index of each target pixel.
    starts: Vec<u32>,
    weights: Vec<f32>,
    tap_count: usize,
}

impl AxisTaps {
    fn new(source_len: usize, target_len: usize, alignment: Alignment) -> Result<Self> {
        let scale = source_len as f64 / target_len as f64;
        let radius = scale.max(1.0);
        let tap_count = ((2.0 * radius).ceil() as usize).min(source_len);
        let sample_offset = if alignment.is_corner_sampled { 1.0 } else { 0.5 };
        let mut starts = memory::with_capacity(target_len)?;
        let mut weights = memory::with_capacity(target_len * tap_count)?;
        for index in 0..target_len {
            let index = if alignment.is_flipped { target_len - 1 - index } else { index };
            let center = (index as f64 + 0.5) * scale - sample_offset;
            let center = center.clamp(0.0, (source_len - 1) as f64);
            let start = ((center - radius + 1.0).max(0.0) as usize).min(source_len - tap_count);
            let evaluate_tent = |tap: usize| (radius - (tap as f64 - center).abs()).max(0.0);
            let tent_weights = (start..start + tap_count).map(evaluate_tent);
            let total_weight: f64 = tent_weights.clone().sum();
            starts.push(start as u32);
            weights.extend(tent_weights.map(|weight| (weight / total_weight) as f32));
        }
        Ok(Self { starts, weights, tap_count })
    }

    /// Returns the source index and the weight of each tap of a target pixel.
    fn iter_taps(&self, target_index: usize) -> impl Iterator<Item = (usize, f32)> {
        let weights = &self.weights[target_index * self.tap_count..][..self.tap_count];
        (self.starts[target_index] as usize..).zip(weights.iter().copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Resamples a single row in which 0 is nodata.
    fn resample_values(values: &[f32], target_width: usize, alignment: Alignment) -> Vec<f32> {
        let mask = values.iter().map(|&value| value != 0.0).collect();
        let grid = Grid::new(&[1, values.len()]).unwrap().with_mask(mask).unwrap();
        let planes = Planes { grid, bands: vec![values.to_vec()] };
        let target = planes.create_resized_grid([1, 1, target_width], alignment).unwrap();
        planes.resample(&target, alignment, Control::NONE).unwrap().bands.remove(0)
    }

    #[test]
    fn upsampling_interpolates_linearly() {
        assert_eq!(resample_values(&[4.0, 8.0], 4, Alignment::default()), [4.0, 5.0, 7.0, 8.0]);
    }

    #[test]
    fn downsampling_averages_pixels() {
        let ramp = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
        assert_eq!(resample_values(&ramp, 3, Alignment::default())[1], 3.5);
    }

    #[test]
    fn resampling_ignores_nodata() {
        assert_eq!(resample_values(&[4.0, 0.0], 4, Alignment::default()), [4.0, 4.0, 4.0, 0.0]);
    }

    #[test]
    fn flipped_corner_alignment() {
        let alignment = Alignment { is_corner_sampled: true, is_flipped: true };
        assert_eq!(resample_values(&[2.0, 4.0, 8.0], 3, alignment), [6.0, 3.0, 2.0]);
    }
}
