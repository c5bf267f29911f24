//! Histogram-based estimation of the data range, for an image that is read tile by tile.
//!
//! Each tile counts its samples into buckets, and the merged histogram has a bounded size. One pass
//! usually determines the range. Otherwise, the few ambiguous buckets are subdivided in another.

use super::nodata;
use super::range::{NO_FENCES, TailPercentile, UNIT_RANGE, read_masked_row, select_range};
use crate::numeric::sort_key::SortKey;
use crate::{Control, ImageView, Result, memory};

/// The base-2 logarithm of the maximum number of buckets in an interval.
const BUCKET_BITS: u32 = 16;

/// The count and the extremes of the samples in one histogram bucket.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Bucket {
    pub count: u64,
    pub min: f64,
    pub max: f64,
}

impl Bucket {
    const EMPTY: Self = Self { count: 0, min: f64::INFINITY, max: f64::NEG_INFINITY };

    #[inline]
    fn insert(&mut self, value: f64) {
        self.count += 1;
        if value < self.min || value > self.max {
            self.min = self.min.min(value);
            self.max = self.max.max(value);
        }
    }

    /// Returns the bucket of the negated samples.
    fn to_negated(self) -> Self {
        Self { count: self.count, min: -self.max, max: -self.min }
    }
}

/// The result of estimating the data range from the histogram of the full image.
pub(crate) enum RangeEstimate {
    /// The minimum and maximum of the data range.
    Range(f64, f64),
    /// The indices of the buckets that must be subdivided first.
    NeedsRefinement(Vec<usize>),
}

/// Divides the sorted, disjoint `intervals` into buckets, and returns those that contain valid
/// samples. Each has an index, which increases with its values and is the same in every tile.
pub(crate) fn build_histogram(
    image: &ImageView,
    intervals: &[(f64, f64)],
    control: Control,
) -> Result<Vec<(usize, Bucket)>> {
    let image = ImageView { grid: nodata::compute_valid_grid(image)?, ..image.clone() };
    let mut buckets = memory::allocate_filled(Bucket::EMPTY, intervals.len() << BUCKET_BITS)?;
    let mut values = memory::allocate_zeroed::<f64>(image.grid.width())?;
    for row in 0..image.grid.row_count() {
        for band in 0..image.band_count {
            control.check_cancellation()?;
            read_masked_row(&image, band, row, &mut values);
            for (&interval, buckets) in intervals.iter().zip(buckets.chunks_mut(1 << BUCKET_BITS)) {
                accumulate_interval(&values, interval, buckets);
            }
        }
    }
    Ok(buckets.into_iter().enumerate().filter(|(_, bucket)| bucket.count > 0).collect())
}

/// Inserts the `values` from `min` to `max` into the `buckets` of that interval.
fn accumulate_interval(values: &[f64], (min, max): (f64, f64), buckets: &mut [Bucket]) {
    let min_key = min.to_sort_key();
    let key_bits = u64::BITS - (max.to_sort_key() - min_key).leading_zeros();
    let shift = key_bits.saturating_sub(BUCKET_BITS);
    for &value in values.iter().filter(|&&value| (min <= value) & (value <= max)) {
        buckets[((value.to_sort_key() - min_key) >> shift) as usize].insert(value);
    }
}

/// Applies the definition of [`DataRange::Auto`](crate::DataRange::Auto) to sorted `buckets`.
pub(crate) fn estimate_range(buckets: &[Bucket]) -> RangeEstimate {
    let sample_count = buckets.iter().map(|bucket| bucket.count).sum();
    if sample_count == 0 {
        return RangeEstimate::Range(UNIT_RANGE.0, UNIT_RANGE.1);
    }
    let last_index = buckets.len() - 1;
    let percentile = TailPercentile::new(sample_count);
    let negated_buckets = buckets.iter().rev().map(|bucket| bucket.to_negated()).collect();
    let tails = [buckets.to_vec(), negated_buckets];
    let percentile_buckets =
        tails.each_ref().map(|tail| percentile.ranks.map(|rank| find_bucket_by_rank(tail, rank)));
    let compute_fences = |get_bound: fn(&Bucket) -> f64| {
        let order_statistics =
            [0, 1].map(|side| percentile_buckets[side].map(|index| get_bound(&tails[side][index])));
        percentile.compute_fences(order_statistics)
    };

    // The exact fences are between these bounds, or do not exist if the percentiles coincide.
    let outer_fences = compute_fences(|bucket| bucket.min);
    let inner_fences = compute_fences(|bucket| bucket.max);
    let percentiles_may_coincide = outer_fences.is_some() && inner_fences.is_none();
    let outer_fences = outer_fences.unwrap_or(NO_FENCES);
    let inner_fences = inner_fences.unwrap_or(NO_FENCES);
    let extreme_buckets = [0, 1].map(|side| {
        tails[side].partition_point(|bucket| bucket.max < outer_fences[side]).min(last_index)
    });
    let extremes = [0, 1].map(|side| tails[side][extreme_buckets[side]].min);
    let is_determined =
        !percentiles_may_coincide && (0..2).all(|side| extremes[side] >= inner_fences[side]);

    let list_deciding_buckets =
        |side: usize| percentile_buckets[side].into_iter().chain([extreme_buckets[side]]);
    let upper_buckets = list_deciding_buckets(1).map(|index| last_index - index);
    let mut ambiguous_buckets: Vec<_> = list_deciding_buckets(0).chain(upper_buckets).collect();
    ambiguous_buckets.retain(|&index| buckets[index].min < buckets[index].max);
    if is_determined || ambiguous_buckets.is_empty() {
        let (min, max) = select_range(extremes);
        return RangeEstimate::Range(min, max);
    }
    ambiguous_buckets.sort_unstable();
    ambiguous_buckets.dedup();
    RangeEstimate::NeedsRefinement(ambiguous_buckets)
}

/// Returns the index of the bucket that contains the sample of `rank`.
fn find_bucket_by_rank(buckets: &[Bucket], rank: u64) -> usize {
    let cumulative_counts = buckets.iter().scan(0, |total, bucket| {
        *total += bucket.count;
        Some(*total)
    });
    cumulative_counts.take_while(|&total| total <= rank).count()
}
