//! Least-significant-digit radix sort on integer keys.

use bytemuck::Zeroable;

use super::prefix_sum::compute_exclusive_prefix_sums;
use crate::{Result, memory};

const DIGIT_BITS: u32 = 11;
const RADIX: usize = 1 << DIGIT_BITS;

/// The key bits whose digit histograms are built in one read of the items. Three digits cover a
/// 32-bit key.
pub(crate) const BITS_PER_HISTOGRAM_PASS: u32 = 3 * DIGIT_BITS;

/// Shorter inputs use a comparison sort.
const MIN_RADIX_SORT_LEN: usize = 256;

/// Sorts `items` stably by `get_key`. The caller may reuse the `scratch` buffer between calls.
#[inline]
pub(crate) fn radix_sort_by_key<T: Copy + Zeroable>(
    items: &mut Vec<T>,
    scratch: &mut Vec<T>,
    get_key: impl Fn(&T) -> u64,
) -> Result<()> {
    if items.len() < MIN_RADIX_SORT_LEN {
        items.sort_by_key(get_key);
        return Ok(());
    }
    let keys = items.iter().map(&get_key);
    let (min_key, max_key) =
        keys.fold((u64::MAX, 0), |(min, max), key| (min.min(key), max.max(key)));
    memory::reserve(scratch, items.len().saturating_sub(scratch.len()))?;
    scratch.resize(items.len(), T::zeroed());
    let key_bits = u64::BITS - (max_key - min_key).leading_zeros();
    let get_digit = |item: &T, shift: u32| ((get_key(item) - min_key) >> shift) as usize % RADIX;
    for lowest_bit in (0..key_bits).step_by(BITS_PER_HISTOGRAM_PASS as usize) {
        let shifts = [0, 1, 2].map(|digit_index| lowest_bit + digit_index * DIGIT_BITS);
        let mut histograms = [[0u32; RADIX]; 3];
        for item in items.iter() {
            for (histogram, shift) in histograms.iter_mut().zip(shifts) {
                histogram[get_digit(item, shift)] += 1;
            }
        }
        let passes = histograms.iter_mut().zip(shifts).filter(|&(_, shift)| shift < key_bits);
        for (cursors, shift) in passes {
            // An exclusive prefix sum turns each digit's count into its first output index.
            compute_exclusive_prefix_sums(cursors);
            let sorted = scratch.as_mut_slice();
            for item in items.iter() {
                let cursor = &mut cursors[get_digit(item, shift)];
                sorted[*cursor as usize] = *item;
                *cursor += 1;
            }
            std::mem::swap(items, scratch);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::create_proptest_config())]

        #[test]
        fn matches_stable_comparison_sort(
            keys in prop::collection::vec(any::<u64>(), 0..700),
            dropped_bits in 0..64,
        ) {
            let mut items: Vec<_> =
                keys.iter().zip(0..).map(|(key, index)| [key >> dropped_bits, index]).collect();
            let mut expected = items.clone();
            expected.sort();
            radix_sort_by_key(&mut items, &mut Vec::new(), |item| item[0]).unwrap();
            prop_assert_eq!(items, expected);
        }
    }
}
