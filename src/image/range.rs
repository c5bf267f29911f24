//! Estimation of the data range: the minimum and maximum sample, excluding outliers.
//!
//! Both tails of the distribution are handled by the same code. A pair of values holds the lower
//! tail's, and then the negated upper tail's.

use rayon::prelude::*;

use crate::image::{SampleSlice, convert_samples, with_samples};
use crate::numeric::simd::vectorized;
use crate::{Control, ImageView, Result, Sample, memory};

/// The fraction of samples in each tail that may be outliers.
const TAIL_FRACTION: f64 = 0.001;

pub(super) const UNIT_RANGE: (f64, f64) = (0.0, 1.0);

/// Outlier fences that exclude no sample.
pub(super) const NO_FENCES: [f64; 2] = [f64::NEG_INFINITY; 2];

/// Returns the range that [`DataRange::Auto`](crate::DataRange::Auto) defines.
pub(super) fn estimate_range(image: &ImageView, control: Control) -> Result<(f64, f64)> {
    if matches!(image.samples, SampleSlice::U8(_)) {
        return Ok((0.0, 255.0));
    }
    let sample_count = image.grid.count_valid_pixels() as u64 * image.band_count as u64;
    if sample_count == 0 {
        return Ok(UNIT_RANGE);
    }
    let percentile = TailPercentile::new(sample_count);
    let tails = collect_tails(image, percentile.ranks[1] as usize + 1, control)?;
    let order_statistics =
        tails.each_ref().map(|tail| percentile.ranks.map(|rank| tail[rank as usize]));
    let fences = percentile.compute_fences(order_statistics).unwrap_or(NO_FENCES);
    let extremes = [0, 1].map(|side| {
        let tail = &tails[side];
        let outlier_count = tail.partition_point(|&value| value < fences[side]);
        tail[outlier_count.min(tail.len() - 1)]
    });
    Ok(select_range(extremes))
}

/// The position of the percentile at [`TAIL_FRACTION`] among sorted samples. It does not depend on
/// how the order statistics are computed.
pub(super) struct TailPercentile {
    /// The two ranks, counted from either end, between which the percentile is interpolated.
    pub ranks: [u64; 2],
    /// The interpolation weight of the second rank.
    inner_weight: f64,
}

impl TailPercentile {
    pub(super) fn new(sample_count: u64) -> Self {
        let max_rank = sample_count - 1;
        let fractional_rank = TAIL_FRACTION * max_rank as f64;
        let outer_rank = fractional_rank as u64;
        let inner_rank = max_rank.min(outer_rank + 1);
        Self { ranks: [outer_rank, inner_rank], inner_weight: fractional_rank.fract() }
    }

    /// Returns the fence of each tail, below which samples are outliers, from the tail's values at
    /// `ranks`. Returns `None` if the two percentiles coincide.
    pub(super) fn compute_fences(&self, order_statistics: [[f64; 2]; 2]) -> Option<[f64; 2]> {
        let weight = self.inner_weight;
        let interpolate_ranks = |[outer, inner]: [f64; 2]| {
            if outer == inner { outer } else { outer * (1.0 - weight) + inner * weight }
        };
        let percentiles = order_statistics.map(interpolate_ranks);
        let interval_width = -percentiles[1] - percentiles[0];
        (interval_width > 0.0).then(|| percentiles.map(|percentile| percentile - interval_width))
    }
}

/// Returns the data range for the extreme samples within the fences.
pub(super) fn select_range([min, negated_max]: [f64; 2]) -> (f64, f64) {
    let max = -negated_max;
    // Integers within 0 to 1 have those extremes or are constant, so they need no special case.
    if min >= 0.0 && max <= 1.0 { UNIT_RANGE } else { (min, max) }
}

/// Returns the `tail_len` smallest samples and the `tail_len` smallest negated samples, sorted.
fn collect_tails(image: &ImageView, tail_len: usize, control: Control) -> Result<[Vec<f64>; 2]> {
    let grid = &image.grid;
    let task_count =
        rayon::current_num_threads().min(grid.row_count().div_ceil(grid.rows_per_task()));
    let scan_rows = |task: usize| {
        let mut tails = [BottomK::new(tail_len)?, BottomK::new(tail_len)?];
        let mut values = memory::allocate_zeroed::<f64>(grid.width())?;
        let rows = grid.row_count() * task / task_count..grid.row_count() * (task + 1) / task_count;
        // Alternating between the first and the last rows finds the extremes of a ramp early.
        let row_pairs = rows.clone().zip(rows.clone().rev());
        for row in row_pairs.flat_map(<[_; 2]>::from).take(rows.len()) {
            control.check_cancellation()?;
            if try_insert_packed_row(image, row, &mut tails) {
                continue;
            }
            for band in 0..image.band_count {
                read_masked_row(image, band, row, &mut values);
                insert_values(&mut tails, &values);
            }
        }
        Ok(tails)
    };
    let mut task_tails =
        (0..task_count).into_par_iter().map(scan_rows).collect::<Result<Vec<_>>>()?;
    let mut merged_tails = task_tails.swap_remove(0);
    for tails in &task_tails {
        for (merged_tail, tail) in merged_tails.iter_mut().zip(tails) {
            tail.values.iter().for_each(|&value| merged_tail.insert(value));
        }
    }
    Ok(merged_tails.map(BottomK::into_sorted))
}

/// Inserts the valid samples of `row` in memory order. Returns `false`, and inserts nothing, if
/// they are not [packed](ImageView::get_packed_samples).
fn try_insert_packed_row(image: &ImageView, row: usize, tails: &mut [BottomK; 2]) -> bool {
    const CHUNK_LEN: usize = 512;
    let row_range = image.grid.get_row_range(row);
    let mut values = [0.0; CHUNK_LEN];
    with_samples!(image.samples, samples => {
        let Some(row_samples) = image.get_packed_samples(samples, row_range.clone()) else { return false };
        let pixels = row_range.zip(row_samples.chunks(image.band_count));
        let valid_pixels = pixels.filter(|&(pixel, _)| image.grid.is_valid(pixel));
        for chunk in valid_pixels.flat_map(|(_, pixel_samples)| pixel_samples.chunks(CHUNK_LEN)) {
            convert_samples(chunk, &mut values, std::convert::identity);
            insert_values(tails, &values[..chunk.len()]);
        }
    });
    true
}

/// Reads one row of `band` into `values`, with NaN for nodata.
pub(super) fn read_masked_row(image: &ImageView, band: usize, row: usize, values: &mut [f64]) {
    let row_range = image.grid.get_row_range(row);
    with_samples!(image.samples, samples => vectorized!(
        image.zip_band_row(samples, band, row_range.start, values, |value, sample| {
            *value = sample.to_f64();
        })
    ));
    if let Some(mask) = image.grid.mask() {
        for (value, &is_valid) in values.iter_mut().zip(&mask[row_range]) {
            *value = if is_valid { *value } else { f64::NAN };
        }
    }
}

/// Inserts `values` into both tails. A branch-free test skips the chunks that change neither.
fn insert_values([lower_tail, negated_upper_tail]: &mut [BottomK; 2], values: &[f64]) {
    vectorized!(for chunk in values.chunks(32) {
        let low = lower_tail.cutoff;
        let high = -negated_upper_tail.cutoff;
        let has_tail_value =
            chunk.iter().fold(false, |any, &value| any | (value < low) | (value > high));
        if has_tail_value {
            for &value in chunk {
                lower_tail.insert(value);
                negated_upper_tail.insert(-value);
            }
        }
    })
}

/// The `k` smallest values of a stream, with amortized constant time per insertion.
struct BottomK {
    values: Vec<f64>,
    k: usize,
    /// Values that are not below this are discarded.
    cutoff: f64,
}

impl BottomK {
    fn new(k: usize) -> Result<Self> {
        Ok(Self { values: memory::with_capacity(2 * k)?, k, cutoff: f64::INFINITY })
    }

    #[inline(always)]
    fn insert(&mut self, value: f64) {
        if value < self.cutoff {
            self.values.push(value);
            if self.values.len() == 2 * self.k {
                self.cutoff = *self.values.select_nth_unstable_by(self.k - 1, f64::total_cmp).1;
                self.values.truncate(self.k);
            }
        }
    }

    fn into_sorted(mut self) -> Vec<f64> {
        self.values.sort_unstable_by(f64::total_cmp);
        self.values.truncate(self.k);
        self.values
    }
}
