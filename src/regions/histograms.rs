//! Soft histograms of regions, and the χ² distance between them.

use crate::{Labels, Result, memory};

/// `BIN_COUNT` bins of equal width. Each value is interpolated linearly between its two nearest
/// bins, so that similar values give similar histograms.
///
/// Weights are integers in units of 1 / `WEIGHT_SCALE`, so their sums are exact in large regions.
#[derive(Clone, Copy)]
pub(crate) struct SoftBins<const BIN_COUNT: usize, const WEIGHT_SCALE: u32 = { 1 << 19 }> {
    first_center: f32,
    /// The factor from a value to a position, in which adjacent bins are `WEIGHT_SCALE` apart.
    scale_factor: f32,
}

impl<const BIN_COUNT: usize, const WEIGHT_SCALE: u32> SoftBins<BIN_COUNT, WEIGHT_SCALE> {
    const LAST_BIN_POSITION: u32 = (BIN_COUNT - 1) as u32 * WEIGHT_SCALE;

    /// Creates bins whose first center is `first_center`, and whose last is `span` higher.
    pub(crate) const fn new(first_center: f32, span: f32) -> Self {
        Self { first_center, scale_factor: Self::LAST_BIN_POSITION as f32 / span.max(1e-20) }
    }

    /// Creates bins that divide the range from `min` to `max`.
    pub(crate) const fn from_edges(min: f32, max: f32) -> Self {
        let bin_width = (max - min) / BIN_COUNT as f32;
        Self::new(min + bin_width / 2.0, max - min - bin_width)
    }

    #[inline(always)]
    fn compute_integer_weights(self, value: f32) -> [(usize, u32); 2] {
        let position = ((value - self.first_center) * self.scale_factor + 0.5) as u32;
        let position = position.min(Self::LAST_BIN_POSITION - 1);
        let lower_bin = (position / WEIGHT_SCALE) as usize;
        let upper_weight = position % WEIGHT_SCALE;
        [(lower_bin, WEIGHT_SCALE - upper_weight), (lower_bin + 1, upper_weight)]
    }

    /// Returns the two bins nearest to `value` with their weights, which sum to 1.
    #[inline(always)]
    pub(crate) fn compute_weights(self, value: f32) -> [(usize, f32); 2] {
        let weights = self.compute_integer_weights(value);
        weights.map(|(bin, weight)| (bin, weight as f32 / WEIGHT_SCALE as f32))
    }

    /// Returns the histogram of `values` for each id of `labels`. It sums to the pixel count.
    pub(crate) fn compute_histograms(
        self,
        labels: &Labels,
        values: &[f32],
    ) -> Result<Vec<[f32; BIN_COUNT]>> {
        let mut histograms = memory::allocate_zeroed::<[u64; BIN_COUNT]>(labels.count() + 1)?;
        for (&value, &id) in values.iter().zip(labels.ids()) {
            let histogram = &mut histograms[id as usize];
            for (bin, weight) in self.compute_integer_weights(value) {
                histogram[bin] += u64::from(weight);
            }
        }
        let convert_to_float = |count: u64| count as f32 / WEIGHT_SCALE as f32;
        memory::collect(histograms.iter().map(|histogram| histogram.map(convert_to_float)))
    }
}

/// Returns the minimum and the maximum of `values` over the valid pixels of `labels`.
pub(crate) fn compute_valid_range(labels: &Labels, values: &[f32]) -> (f32, f32) {
    let valid_pixels = labels.ids().iter().zip(values).filter(|&(&id, _)| id != 0);
    valid_pixels
        .fold((f32::MAX, f32::MIN), |(min, max), (_, &value)| (min.min(value), max.max(value)))
}

/// Adds `counts` to `totals`, bin by bin.
#[inline(always)]
pub(crate) fn add_histogram<const BIN_COUNT: usize>(
    counts: [f32; BIN_COUNT],
    totals: &mut [f32; BIN_COUNT],
) {
    totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
}

/// Returns the χ² distance between two regions, from 0 to 1, averaged over the bands.
///
/// `band_pairs` has the two unnormalized histograms of each band, and `sizes` their pixel counts.
#[inline(always)]
pub(crate) fn compute_chi_squared<'a, const BIN_COUNT: usize>(
    band_pairs: impl ExactSizeIterator<Item = (&'a [f32; BIN_COUNT], &'a [f32; BIN_COUNT])>,
    sizes: [f32; 2],
) -> f32 {
    let band_count = band_pairs.len();
    let [first_weight, second_weight] = sizes.map(f32::recip);
    let mut sums = [0.0; BIN_COUNT];
    for (first, second) in band_pairs {
        // χ² = ½ Σ (p − q)² / (p + q), for the normalized histograms p and q.
        for bin in 0..BIN_COUNT {
            let p = first[bin] * first_weight;
            let q = second[bin] * second_weight;
            sums[bin] += (p - q) * (p - q) / (p + q + 1e-12);
        }
    }
    sums.iter().sum::<f32>() / (2 * band_count) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_split_between_bins() {
        let labels = Labels::new(&[1, 3], vec![1, 1, 2]).unwrap();
        let bins = SoftBins::<4>::from_edges(0.0, 8.0);
        let histograms = bins.compute_histograms(&labels, &[-5.0, 1.5, 6.0]).unwrap();
        assert_eq!(histograms[1..], [[1.75, 0.25, 0.0, 0.0], [0.0, 0.0, 0.5, 0.5]]);
    }

    #[test]
    fn chi_squared_averages_bands() {
        let disjoint = (&[2.0, 0.0], &[0.0, 4.0]);
        let equal = (&[1.0, 1.0], &[2.0, 2.0]);
        assert_eq!(compute_chi_squared([disjoint, equal].into_iter(), [2.0, 4.0]), 0.5);
    }
}
