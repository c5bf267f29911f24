//! Region sizes and means, updated incrementally as regions merge and pixels move between them.

use std::iter::Sum;
use std::ops::{Add, Div, Mul, Sub};

use rayon::prelude::*;

use crate::numeric::simd::math::compute_squared_distance;
use crate::{Labels, Result, memory};

/// The number of planes that one pass over a label image sums. A pass is limited by the latency of
/// an addition, so three planes take about as long as one.
const PLANES_PER_PASS: usize = 3;

/// The floating-point type of the means.
pub(crate) trait MeanValue:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Sum
{
    fn from_f64(value: f64) -> Self;
    fn from_count(count: u32) -> Self;
    /// Stores `count` as a bit pattern, because `f32` cannot count beyond 2²⁴.
    fn encode_count(count: u32) -> Self;
    fn decode_count(self) -> u32;
}

macro_rules! impl_mean_value {
    ($($type:ty),*) => {$(
        impl MeanValue for $type {
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn from_count(count: u32) -> Self {
                count as Self
            }

            #[inline(always)]
            fn encode_count(count: u32) -> Self {
                Self::from_bits(count.into())
            }

            #[inline(always)]
            fn decode_count(self) -> u32 {
                self.to_bits() as _
            }
        }
    )*};
}
impl_mean_value!(f32, f64);

/// Returns ab / (a + b) for regions of a and b pixels: the increase in squared error from merging
/// them, per unit of squared distance between their means.
#[inline(always)]
pub(crate) fn compute_ward_weight<T: MeanValue>([first_size, second_size]: [T; 2]) -> T {
    first_size * second_size / (first_size + second_size)
}

/// The size of each region and its mean in each band. The mean of an empty region is 0.
pub(crate) struct RegionMeans<T = f32> {
    /// The number of bands plus 1.
    record_len: usize,
    /// Each region's encoded pixel count and then its means, so that they share a cache line.
    records: Vec<T>,
}

impl<T: MeanValue> RegionMeans<T> {
    /// Creates the table from the pixel count and the `band_count` means of each of `regions`.
    pub(crate) fn new(
        band_count: usize,
        regions: impl ExactSizeIterator<Item = (u32, impl Iterator<Item = T>)>,
    ) -> Result<Self> {
        let record_len = band_count + 1;
        let mut records = memory::allocate_filled(T::encode_count(0), regions.len() * record_len)?;
        for (record, (pixel_count, means)) in records.chunks_exact_mut(record_len).zip(regions) {
            record[0] = T::encode_count(pixel_count);
            record[1..].iter_mut().zip(means).for_each(|(output, mean)| *output = mean);
        }
        Ok(Self { record_len, records })
    }

    /// Averages `samples`, each of which is a region id less than `region_count`, a number of
    /// pixels and their `band_count` values.
    #[inline(always)]
    pub(crate) fn from_samples(
        region_count: usize,
        band_count: usize,
        samples: impl Iterator<Item = (u32, u32, impl AsRef<[f32]>)>,
    ) -> Result<Self> {
        let sums = sum_samples(region_count, band_count, samples)?;
        let records = sums.chunks_exact(band_count + 1);
        Self::new(band_count, records.map(|record| (record[0] as u32, iter_means(record))))
    }

    /// Averages each of `planes` over each id of `labels`, including id 0.
    pub(crate) fn from_planes(labels: &Labels, planes: &[Vec<f32>]) -> Result<Self> {
        if planes.is_empty() {
            return Self::new(0, labels.sizes()?.into_iter().map(|size| (size, [].into_iter())));
        }
        let region_count = labels.count() + 1;
        let group_sums = planes.par_chunks(PLANES_PER_PASS).map(|group| {
            // A short group repeats its planes, and `new` ignores the surplus means.
            let [first, second, third] = std::array::from_fn(|i| &group[i % group.len()]);
            let pixels = first.iter().zip(second).zip(third).map(|((&a, &b), &c)| [a, b, c]);
            let samples = labels.ids().iter().zip(pixels).map(|(&id, values)| (id, 1, values));
            sum_samples(region_count, PLANES_PER_PASS, samples)
        });
        let group_sums = group_sums.collect::<Result<Vec<_>>>()?;
        let get_region = |region: usize| {
            let record = region * (PLANES_PER_PASS + 1)..(region + 1) * (PLANES_PER_PASS + 1);
            let pixel_count = group_sums[0][record.start] as u32;
            (pixel_count, group_sums.iter().flat_map(move |sums| iter_means(&sums[record.clone()])))
        };
        Self::new(planes.len(), (0..region_count).map(get_region))
    }

    pub(crate) fn region_count(&self) -> usize {
        self.records.len() / self.record_len
    }

    #[inline(always)]
    pub(crate) fn pixel_count(&self, region: u32) -> u32 {
        self.records[region as usize * self.record_len].decode_count()
    }

    /// Returns [`Self::pixel_count`] as a float.
    #[inline(always)]
    pub(crate) fn size(&self, region: u32) -> T {
        T::from_count(self.pixel_count(region))
    }

    #[inline(always)]
    pub(crate) fn mean(&self, region: u32) -> &[T] {
        &self.records[region as usize * self.record_len + 1..][..self.record_len - 1]
    }

    /// Returns the squared Euclidean distance between the means of two regions.
    #[inline(always)]
    pub(crate) fn compute_squared_distance(&self, [first, second]: [u32; 2]) -> T {
        compute_squared_distance(self.mean(first), self.mean(second))
    }

    /// Returns the increase in squared error from merging two regions.
    #[inline(always)]
    pub(crate) fn compute_ward_cost(&self, [first, second]: [u32; 2]) -> T {
        let weight = compute_ward_weight([self.size(first), self.size(second)]);
        weight * self.compute_squared_distance([first, second])
    }

    /// Updates the record of `kept` to describe the union of both regions.
    #[inline(always)]
    pub(crate) fn merge_regions(&mut self, kept: u32, absorbed: u32) {
        let kept_start = kept as usize * self.record_len;
        let absorbed_start = absorbed as usize * self.record_len;
        let pixel_count = self.pixel_count(kept) + self.pixel_count(absorbed);
        let absorbed_fraction = self.size(absorbed) / T::from_count(pixel_count);
        self.records[kept_start] = T::encode_count(pixel_count);
        for i in 1..self.record_len {
            let kept_mean = self.records[kept_start + i];
            let absorbed_mean = self.records[absorbed_start + i];
            self.records[kept_start + i] =
                kept_mean + absorbed_fraction * (absorbed_mean - kept_mean);
        }
    }

    /// Keeps only the record of the first region that `id_map` maps to each new id.
    ///
    /// The new ids must be numbered from 0 in order of their first occurrence.
    pub(crate) fn compact_records(&mut self, id_map: &[u32]) {
        let record_len = self.record_len;
        let mut next_id = 0;
        for (old_id, &new_id) in id_map.iter().enumerate() {
            if new_id as usize == next_id {
                for i in 0..record_len {
                    self.records[next_id * record_len + i] = self.records[old_id * record_len + i];
                }
                next_id += 1;
            }
        }
        self.records.truncate(next_id * record_len);
    }
}

impl RegionMeans<f32> {
    /// Returns the table of `region_count` unions, in which region `id` is part of `id_map[id]`.
    pub(crate) fn contract(&self, id_map: &[u32], region_count: usize) -> Result<Self> {
        let records = id_map.iter().zip(self.records.chunks_exact(self.record_len));
        let samples = records.map(|(&id, record)| (id, record[0].decode_count(), &record[1..]));
        Self::from_samples(region_count, self.record_len - 1, samples)
    }

    /// Adds a pixel with `values` to `region` if `size_change` is 1, and removes it if it is -1.
    #[inline(always)]
    pub(crate) fn update_mean(&mut self, region: u32, values: &[f32], size_change: i32) {
        let record = &mut self.records[region as usize * self.record_len..][..self.record_len];
        let pixel_count = record[0].decode_count().wrapping_add_signed(size_change);
        record[0] = f32::encode_count(pixel_count);
        let weight = size_change as f32 / pixel_count.max(1) as f32;
        for (mean, value) in record[1..].iter_mut().zip(values) {
            *mean += weight * (value - *mean);
        }
    }

    /// Appends an empty region and returns its id.
    pub(crate) fn add_region(&mut self) -> Result<u32> {
        memory::reserve(&mut self.records, self.record_len)?;
        self.records.resize(self.records.len() + self.record_len, 0.0);
        Ok(self.region_count() as u32 - 1)
    }
}

/// Returns one record for each region: its pixel count, followed by its sum in each band.
#[inline(always)]
fn sum_samples(
    region_count: usize,
    band_count: usize,
    samples: impl Iterator<Item = (u32, u32, impl AsRef<[f32]>)>,
) -> Result<Vec<f64>> {
    let record_len = band_count + 1;
    let mut sums = memory::allocate_zeroed::<f64>(region_count * record_len)?;
    for (region, pixel_count, values) in samples {
        let weight = f64::from(pixel_count);
        let record = &mut sums[region as usize * record_len..][..record_len];
        record[0] += weight;
        for (sum, &value) in record[1..].iter_mut().zip(values.as_ref()) {
            *sum += weight * f64::from(value);
        }
    }
    Ok(sums)
}

/// Divides the sums of a record of [`sum_samples`] by its pixel count.
#[inline(always)]
fn iter_means<T: MeanValue>(record: &[f64]) -> impl Iterator<Item = T> {
    let divisor = record[0].max(1.0);
    record[1..].iter().map(move |sum| T::from_f64(sum / divisor))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merge_and_remove_pixel() {
        let samples = [(0, 1, [8.0, 0.0]), (1, 3, [0.0, 4.0]), (2, 2, [5.0, 5.0])];
        let mut means = RegionMeans::<f32>::from_samples(3, 2, samples.into_iter()).unwrap();
        assert_eq!(means.compute_ward_cost([0, 1]), 60.0);
        means.merge_regions(0, 1);
        means.compact_records(&[0, 0, 1]);
        assert_eq!(means.region_count(), 2);
        assert_eq!(means.size(0), 4.0);
        assert_eq!(means.mean(0), [2.0, 3.0]);

        means.update_mean(1, &[4.0, 7.0], -1);
        assert_eq!(means.size(1), 1.0);
        assert_eq!(means.mean(1), [6.0, 3.0]);
    }

    #[test]
    fn averages_any_number_of_planes() {
        let labels = Labels::new(&[1, 3], vec![1, 2, 1]).unwrap();
        for band_count in 0..8u8 {
            let expected: Vec<f32> = (0..band_count).map(f32::from).collect();
            let planes: Vec<_> = expected.iter().map(|v| vec![v - 1.0, 99.0, v + 1.0]).collect();
            let means = RegionMeans::<f32>::from_planes(&labels, &planes).unwrap();
            assert_eq!(means.pixel_count(1), 2);
            assert_eq!(means.mean(1), expected);
        }
    }

    #[test]
    fn counts_beyond_float_precision() {
        let samples = [(0, 1 << 24, [0.0])].into_iter();
        let mut means = RegionMeans::<f32>::from_samples(1, 1, samples).unwrap();
        means.update_mean(0, &[0.0], 1);
        assert_eq!(means.pixel_count(0), (1 << 24) + 1);
    }
}
