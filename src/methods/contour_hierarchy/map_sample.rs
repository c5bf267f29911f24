//! Estimates of the quantiles and means of a single-band map, from a stratified sample.

use crate::image::Planes;
use crate::{Result, memory};

/// The approximate number of valid pixels in a sample.
const SAMPLE_SIZE: usize = 1 << 13;

/// The values of a map at evenly distributed valid pixels. The statistics of no values are 0.
pub(super) struct MapSample(Vec<f32>);

impl MapSample {
    pub(super) fn new(map: &Planes) -> Result<Self> {
        let pixels = map.sample_valid_pixels(SAMPLE_SIZE)?;
        memory::collect(pixels.into_iter().map(|pixel| map.bands[0][pixel])).map(Self)
    }

    /// Returns the quantile at `fraction`, which must be less than 1, of the values that are at
    /// least `min_value`.
    pub(super) fn compute_quantile(&self, fraction: f32, min_value: f32) -> f32 {
        let mut values: Vec<f32> =
            self.0.iter().copied().filter(|&value| value >= min_value).collect();
        if values.is_empty() {
            return 0.0;
        }
        let rank = (fraction * values.len() as f32) as usize;
        let (_, quantile, _) = values.select_nth_unstable_by(rank, f32::total_cmp);
        *quantile
    }

    /// Returns the mean of `transform` over the values.
    pub(super) fn compute_mean(&self, transform: impl Fn(f32) -> f32) -> f32 {
        self.0.iter().map(|&value| transform(value)).sum::<f32>() / self.0.len().max(1) as f32
    }
}
