//! Cells sorted by height, by counting sort and radix sort. This replaces the priority queue of the
//! flooding algorithm.

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::height_map::HeightKey;
use crate::numeric::prefix_sum::compute_exclusive_prefix_sums;
use crate::numeric::radix_sort::radix_sort_by_key;
use crate::numeric::simd::vectorized;
use crate::{Control, Result, memory};

/// The maximum number of consecutive keys that the counting sort distinguishes.
const MAX_COUNTED_LEVELS: usize = 1 << 16;

/// The counting sort saves time only if the key range is less than this.
const COUNTING_SORT_RANGE_LIMIT: u64 = 1 << 22;

const RADIX_BITS: u32 = 11;
const BUCKET_COUNT: usize = 1 << RADIX_BITS;

/// The number of cells between cancellation checks, and the target size of a batch that is sorted
/// within the cache.
const CELLS_PER_BATCH: usize = 1 << 14;

#[derive(Clone, Copy, Zeroable)]
pub(super) struct KeyedCell<Key> {
    pub key: Key,
    pub cell: u32,
}

/// The non-sentinel cells in ascending order of key, with ties in raster order. A *level* is the
/// set of cells with one key.
pub(super) struct HeightOrder<Key> {
    /// The cells of the lowest levels, from the counting sort. It is empty for a large key range.
    pub low_cells: Vec<u32>,
    /// The end index in `low_cells` of each level.
    pub level_ends: Vec<u32>,
    /// The cells of all higher levels, from the radix sort.
    pub high_cells: Vec<KeyedCell<Key>>,
}

impl<Key: HeightKey> HeightOrder<Key> {
    pub(super) fn new(keys: &[Key], control: Control) -> Result<Self> {
        let (min_key, key_range) = find_key_range(keys);
        if key_range >= COUNTING_SORT_RANGE_LIMIT {
            let cells =
                keys.iter().enumerate().map(|(cell, &key)| KeyedCell { key, cell: cell as u32 });
            let high_cells = radix_sort(cells, min_key, key_range, control)?;
            return Ok(Self { low_cells: Vec::new(), level_ends: Vec::new(), high_cells });
        }

        let level_count = (key_range as usize + 1).min(MAX_COUNTED_LEVELS).min(keys.len());
        let (mut cells, mut level_ends) = counting_sort(keys, min_key, level_count, control)?;
        let low_count = level_ends[level_count - 1] as usize;
        let overflow_cells =
            cells[low_count..].iter().map(|&cell| KeyedCell { key: keys[cell as usize], cell });
        let high_cells = radix_sort(overflow_cells, min_key, key_range, control)?;
        cells.truncate(low_count);
        level_ends.truncate(level_count);
        remove_empty_levels(&mut level_ends);
        Ok(Self { low_cells: cells, level_ends, high_cells })
    }
}

/// Returns the minimum key, and its difference from the maximum non-sentinel key.
fn find_key_range<Key: HeightKey>(keys: &[Key]) -> (u64, u64) {
    let mut min_key = Key::SENTINEL;
    let mut max_key = Key::zeroed();
    vectorized!(for &key in keys {
        min_key = min_key.min(key);
        max_key = max_key.max(if key == Key::SENTINEL { Key::zeroed() } else { key });
    });
    (min_key.into(), max_key.into().saturating_sub(min_key.into()))
}

/// Sorts all cells into one bucket for each of the `level_count` keys from `min_key`, and a last
/// bucket for higher keys and sentinels. Returns the cells and the end index of each bucket.
fn counting_sort<Key: HeightKey>(
    keys: &[Key],
    min_key: u64,
    level_count: usize,
    control: Control,
) -> Result<(Vec<u32>, Vec<u32>)> {
    let get_bucket = |key: Key| {
        if key == Key::SENTINEL {
            level_count
        } else {
            (key.into() - min_key).min(level_count as u64) as usize
        }
    };
    let mut cursors = memory::allocate_zeroed::<u32>(level_count + 1)?;
    keys.iter().for_each(|&key| cursors[get_bucket(key)] += 1);
    compute_exclusive_prefix_sums(&mut cursors);
    let mut cells = memory::allocate_zeroed::<u32>(keys.len())?;
    for (first_cell, keys) in (0..).step_by(CELLS_PER_BATCH).zip(keys.chunks(CELLS_PER_BATCH)) {
        for (cell, &key) in (first_cell..).zip(keys) {
            let cursor = &mut cursors[get_bucket(key)];
            cells[*cursor as usize] = cell as u32;
            *cursor += 1;
        }
        control.check_cancellation()?;
    }
    Ok((cells, cursors))
}

/// Removes repeated values from the non-empty, ascending `level_ends`, without branches.
fn remove_empty_levels(level_ends: &mut Vec<u32>) {
    let mut len = 1;
    for level in 1..level_ends.len() {
        let start = level_ends[level - 1];
        let end = level_ends[level];
        level_ends[len] = end;
        len += usize::from(end > start);
    }
    level_ends.truncate(len);
}

/// Sorts the non-sentinel `cells`, whose keys are at most `key_range` above `min_key`. One pass on
/// the most significant digit forms batches, which are then sorted in parallel.
fn radix_sort<Key: HeightKey>(
    cells: impl Iterator<Item = KeyedCell<Key>> + Clone,
    min_key: u64,
    key_range: u64,
    control: Control,
) -> Result<Vec<KeyedCell<Key>>> {
    let cells = cells.filter(|entry| entry.key != Key::SENTINEL);
    let shift = count_excess_bits(key_range, RADIX_BITS);
    let get_bucket = |key: Key| ((key.into() - min_key) >> shift) as usize % BUCKET_COUNT;
    let mut cursors = [0usize; BUCKET_COUNT];
    cells.clone().for_each(|entry| cursors[get_bucket(entry.key)] += 1);
    let cell_count = compute_exclusive_prefix_sums(&mut cursors);
    let mut sorted = memory::allocate_zeroed::<KeyedCell<Key>>(cell_count)?;
    for (index, entry) in cells.enumerate() {
        let cursor = &mut cursors[get_bucket(entry.key)];
        sorted[*cursor] = entry;
        *cursor += 1;
        if index.is_multiple_of(CELLS_PER_BATCH) {
            control.check_cancellation()?;
        }
    }
    if shift == 0 {
        return Ok(sorted);
    }

    let batches = group_buckets(&mut sorted, &cursors);
    let counter = control.create_counter(cell_count);
    batches.into_par_iter().try_for_each_init(Default::default, |(buffer, scratch), batch| {
        sort_batch(batch, buffer, scratch)?;
        counter.add(batch.len())
    })?;
    Ok(sorted)
}

/// Splits `items` at some of `bucket_ends`, into batches of at least [`CELLS_PER_BATCH`] items. The
/// last batch may be shorter.
fn group_buckets<'a, T>(mut items: &'a mut [T], bucket_ends: &[usize]) -> Vec<&'a mut [T]> {
    let item_count = items.len();
    let mut batches = Vec::new();
    let mut start = 0;
    for &end in bucket_ends {
        if end - start >= CELLS_PER_BATCH || (end == item_count && end > start) {
            batches.extend(items.split_off_mut(..end - start));
            start = end;
        }
    }
    batches
}

/// Sorts `batch` by two radix passes on the leading bits, which separate most keys of any width,
/// and a comparison sort of the remaining ties.
fn sort_batch<Key: HeightKey>(
    batch: &mut [KeyedCell<Key>],
    buffer: &mut Vec<KeyedCell<Key>>,
    scratch: &mut Vec<KeyedCell<Key>>,
) -> Result<()> {
    let mut min_key = u64::MAX;
    let mut max_key = 0u64;
    for entry in &*batch {
        min_key = min_key.min(entry.key.into());
        max_key = max_key.max(entry.key.into());
    }
    let shift = count_excess_bits(max_key - min_key, 2 * RADIX_BITS);
    let get_leading_bits = |entry: &KeyedCell<Key>| (entry.key.into() - min_key) >> shift;
    buffer.clear();
    memory::reserve(buffer, batch.len())?;
    buffer.extend_from_slice(batch);
    radix_sort_by_key(buffer, scratch, get_leading_bits)?;
    if !buffer.is_sorted_by_key(|entry| entry.key) {
        let ties =
            buffer.chunk_by_mut(|left, right| get_leading_bits(left) == get_leading_bits(right));
        for tied_cells in ties.filter(|tied_cells| tied_cells.len() > 1) {
            tied_cells.sort_unstable_by_key(|entry| (entry.key, entry.cell));
        }
    }
    batch.copy_from_slice(buffer);
    Ok(())
}

/// Returns the right shift that makes `value` fit in `bit_count` bits.
fn count_excess_bits(value: u64, bit_count: u32) -> u32 {
    (u64::BITS - value.leading_zeros()).saturating_sub(bit_count)
}
