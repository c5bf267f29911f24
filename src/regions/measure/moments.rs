//! The one-pass mean, standard deviation, minimum and maximum of a region's samples.

use crate::Sample;
use crate::numeric::simd::math::{fast_max, fast_min};

/// The moments of one band of one region.
///
/// Samples are shifted by the first sample before they are summed (the shifted-data algorithm), so
/// a large constant offset causes no cancellation.
#[derive(Debug, Clone, Copy)]
pub(in crate::regions) struct BandMoments {
    shift: f64,
    /// The sum of the differences from `shift`.
    sum: f64,
    /// The sum of the squared differences: from `shift` until [`Self::center_squares`] is called,
    /// and from the mean afterward.
    sum_of_squares: f64,
    pub min: f64,
    pub max: f64,
}

impl BandMoments {
    /// Creates empty sums, with `first_sample` as the shift, the minimum and the maximum.
    pub(super) fn new(first_sample: f64) -> Self {
        Self {
            shift: first_sample,
            sum: 0.0,
            sum_of_squares: 0.0,
            min: first_sample,
            max: first_sample,
        }
    }

    /// Adds a run of `pixel_count` pixels to each of `bands`.
    ///
    /// `samples` starts at the first pixel.
    #[inline(always)]
    pub(super) fn add_run<T: Sample>(
        bands: &mut [Self],
        samples: &[T],
        pixel_count: usize,
        [pixel_stride, band_stride]: [usize; 2],
    ) {
        for (band, output) in bands.iter_mut().enumerate() {
            // A local copy stays in registers.
            let mut moments = *output;
            for x in 0..pixel_count {
                let value = samples[x * pixel_stride + band * band_stride].to_f64();
                let difference = value - moments.shift;
                moments.sum += difference;
                moments.sum_of_squares += difference * difference;
                moments.min = fast_min(moments.min, value);
                moments.max = fast_max(moments.max, value);
            }
            *output = moments;
        }
    }

    /// Converts the sum of squares to a central moment, after all `count` samples were added.
    pub(super) fn center_squares(&mut self, count: f64) {
        if self.sum_of_squares.is_finite() {
            self.sum_of_squares = (self.sum_of_squares - self.sum * (self.sum / count)).max(0.0);
        }
    }

    /// Combines the centered moments of `count` and `other_count` samples, with the pairwise
    /// update of Chan, Golub and LeVeque.
    pub(super) fn merge_moments(&mut self, count: f64, other: &Self, other_count: f64) {
        if count == 0.0 {
            *self = *other;
            return;
        }
        let shift_difference = other.shift - self.shift;
        let mean_difference = shift_difference + other.sum / other_count - self.sum / count;
        let weight = count * other_count / (count + other_count);
        self.sum_of_squares += other.sum_of_squares + mean_difference * mean_difference * weight;
        self.sum += other.sum + shift_difference * other_count;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }

    pub(in crate::regions) fn compute_mean(&self, count: f64) -> f64 {
        self.shift + self.sum / count
    }

    pub(super) fn compute_standard_deviation(&self, count: f64) -> f64 {
        (self.sum_of_squares / count).sqrt()
    }
}
