//! Parallel construction of CSR matrices.

use std::ops::Range;

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::{Csr, MAX_ENTRIES, ROWS_PER_TASK, split_rows_into_tasks};
use crate::error::require_count_at_most;
use crate::numeric::prefix_sum::compute_exclusive_prefix_sums;
use crate::{Control, Error, Result, memory};

/// The maximum number of rows in a [`RowChunk`].
const MAX_CHUNK_ROWS: usize = 64;

/// Hints that speed up the construction of a large matrix. They do not affect the result.
pub(crate) struct BuildHints<'a, W = f32> {
    pub row_groups: Option<RowGroups<'a>>,
    /// An obsolete matrix whose allocations are reused, so the OS need not zero new pages.
    pub recycled_matrix: Option<Csr<W>>,
}

impl<W> Default for BuildHints<'_, W> {
    fn default() -> Self {
        Self { row_groups: None, recycled_matrix: None }
    }
}

/// Groups of rows that have distant indices but read the same memory. Building the rows of a group
/// consecutively improves cache locality.
#[derive(Clone, Copy)]
pub(crate) struct RowGroups<'a> {
    /// Maps a row to its group.
    pub get_group: &'a (dyn Fn(usize) -> usize + Sync),
    /// The number of consecutive rows that are reordered by group.
    pub batch_rows: usize,
}

/// A range of consecutive rows, and their entries once those are computed.
struct RowChunk<'a, W> {
    first_row: usize,
    row_lengths: &'a mut [u32],
    entries: &'a [(u32, W)],
}

impl<W: Copy + Send + Sync + Zeroable> Csr<W> {
    /// Builds a matrix with known `row_lengths` in place, in parallel. `fill_rows` receives a range
    /// of rows and the output slices for their column indices and values.
    pub(crate) fn from_row_lengths(
        row_lengths: Vec<u32>,
        column_count: usize,
        control: Control,
        fill_rows: impl Fn(Range<usize>, &mut [u32], &mut [W]) -> Result<()> + Sync,
    ) -> Result<Self> {
        let row_count = row_lengths.len();
        let row_starts = convert_lengths_to_starts(row_lengths)?;
        let entry_count = row_starts[row_count] as usize;
        let mut indices = memory::allocate_zeroed(entry_count)?;
        let mut values = memory::allocate_zeroed(entry_count)?;
        let mut remaining_indices = &mut indices[..];
        let mut remaining_values = &mut values[..];
        let tasks = memory::collect(split_rows_into_tasks(row_count).map(|rows| {
            let len = (row_starts[rows.end] - row_starts[rows.start]) as usize;
            let task_indices = split_off_prefix(&mut remaining_indices, len);
            let task_values = split_off_prefix(&mut remaining_values, len);
            (rows, task_indices, task_values)
        }))?;
        let progress = control.create_counter(tasks.len());
        tasks.into_par_iter().try_for_each(|(rows, task_indices, task_values)| {
            fill_rows(rows, task_indices, task_values)?;
            progress.add(1)
        })?;
        Ok(Self { column_count, row_starts, indices, values })
    }

    /// Builds a matrix with unknown row lengths in parallel. `fill_row` appends the entries of one
    /// row to a vector, and receives a per-thread scratch value from `create_scratch`.
    pub(crate) fn from_rows<Scratch: Send>(
        shape: [usize; 2],
        control: Control,
        create_scratch: impl Fn() -> Result<Scratch>,
        fill_row: impl Fn(usize, &mut Scratch, &mut Vec<(u32, W)>) -> Result<()> + Sync,
    ) -> Result<Self> {
        Self::from_rows_with_hints(shape, BuildHints::default(), control, create_scratch, fill_row)
    }

    /// Returns the same matrix as [`Self::from_rows`], using `hints` to build it faster.
    pub(crate) fn from_rows_with_hints<Scratch: Send>(
        [row_count, column_count]: [usize; 2],
        hints: BuildHints<W>,
        control: Control,
        create_scratch: impl Fn() -> Result<Scratch>,
        fill_row: impl Fn(usize, &mut Scratch, &mut Vec<(u32, W)>) -> Result<()> + Sync,
    ) -> Result<Self> {
        let row_groups = hints.row_groups;
        let max_workers = row_count.div_ceil(2 * MAX_CHUNK_ROWS);
        let worker_count = rayon::current_num_threads().min(max_workers).max(1);
        let create_worker = |_| Ok((create_scratch()?, Vec::new()));
        let mut workers: Vec<_> = (0..worker_count).map(create_worker).collect::<Result<_>>()?;
        // Rows are built in batches, so that the full matrix is never stored twice.
        let mut batch_rows = (row_count / 16)
            .clamp(worker_count * ROWS_PER_TASK / 2, worker_count * ROWS_PER_TASK * 8);
        if let Some(row_groups) = row_groups {
            batch_rows = batch_rows.max(row_groups.batch_rows.min(row_count / 8));
        }
        let mut row_lengths = memory::with_capacity::<u32>(row_count + 1)?;
        row_lengths.resize(row_count, 0);
        let (mut indices, mut values) =
            hints.recycled_matrix.map(|matrix| (matrix.indices, matrix.values)).unwrap_or_default();
        indices.clear();
        values.clear();
        let progress = control.create_counter(row_count);
        let batches = (0..).step_by(batch_rows).zip(row_lengths.chunks_mut(batch_rows));
        for (first_row, batch_lengths) in batches {
            let end_row = first_row + batch_lengths.len();
            let mut chunks = split_into_chunks(first_row, batch_lengths, worker_count)?;
            if let Some(row_groups) = row_groups {
                chunks.sort_by_cached_key(|chunk| (row_groups.get_group)(chunk.first_row));
            }
            let chunks_per_worker = chunks.len().div_ceil(worker_count);
            let assignments = chunks.par_chunks_mut(chunks_per_worker).zip(&mut workers);
            assignments.try_for_each(|(chunks, (scratch, entries))| {
                entries.clear();
                for chunk in chunks.iter_mut() {
                    for (row_length, row) in chunk.row_lengths.iter_mut().zip(chunk.first_row..) {
                        let row_start = entries.len();
                        fill_row(row, scratch, entries)?;
                        *row_length = (entries.len() - row_start) as u32;
                    }
                    progress.add(chunk.row_lengths.len())?;
                }
                distribute_entries(entries, chunks);
                Ok::<_, Error>(())
            })?;
            chunks.sort_by_key(|chunk| chunk.first_row);

            let batch_entry_count: usize = chunks.iter().map(|chunk| chunk.entries.len()).sum();
            let new_len = indices.len() + batch_entry_count;
            require_count_at_most("matrix entries", new_len as u128, MAX_ENTRIES)?;
            let projected_len = (new_len as f64 * (row_count as f64 / end_row as f64)) as usize;
            let (indices_result, values_result) = rayon::join(
                || append_field(&mut indices, new_len, projected_len, &chunks, |entry| entry.0),
                || append_field(&mut values, new_len, projected_len, &chunks, |entry| entry.1),
            );
            indices_result?;
            values_result?;
        }
        indices.shrink_to_fit();
        values.shrink_to_fit();
        let row_starts = convert_lengths_to_starts(row_lengths)?;
        Ok(Self { column_count, row_starts, indices, values })
    }
}

/// Removes the first `len` items from `slice` and returns them.
fn split_off_prefix<'a, T>(slice: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    let (prefix, suffix) = std::mem::take(slice).split_at_mut(len);
    *slice = suffix;
    prefix
}

/// Splits the batch that starts at `first_row` into chunks that have no entries yet.
fn split_into_chunks<W>(
    first_row: usize,
    row_lengths: &mut [u32],
    worker_count: usize,
) -> Result<Vec<RowChunk<'_, W>>> {
    let chunk_rows = MAX_CHUNK_ROWS.min(row_lengths.len().div_ceil(worker_count));
    memory::collect(row_lengths.chunks_mut(chunk_rows).enumerate().map(|(index, row_lengths)| {
        RowChunk { first_row: first_row + index * chunk_rows, row_lengths, entries: &[] }
    }))
}

/// Assigns each of `chunks` its slice of the concatenated `entries`.
fn distribute_entries<'a, W>(mut entries: &'a [(u32, W)], chunks: &mut [RowChunk<'a, W>]) {
    for chunk in chunks {
        let entry_count = chunk.row_lengths.iter().map(|&length| length as usize).sum();
        (chunk.entries, entries) = entries.split_at(entry_count);
    }
}

/// Appends one field of each entry in `chunks` to `output`, which brings its length to `new_len`.
/// `projected_len` is the estimated length after the last batch.
fn append_field<W, T: Copy>(
    output: &mut Vec<T>,
    new_len: usize,
    projected_len: usize,
    chunks: &[RowChunk<W>],
    get_field: impl Fn(&(u32, W)) -> T,
) -> Result<()> {
    // An early reallocation copies little data, and unlike in-place growth it gets huge pages.
    if projected_len.min(8 * new_len) > output.capacity() {
        let capacity = (projected_len + projected_len / 4).min(64 * new_len);
        let mut reallocated = memory::with_capacity(capacity)?;
        reallocated.extend_from_slice(output);
        *output = reallocated;
    }
    for chunk in chunks {
        output.extend(chunk.entries.iter().map(&get_field));
    }
    Ok(())
}

/// Returns the exclusive prefix sum of `row_lengths` followed by the total, computed in place.
fn convert_lengths_to_starts(mut row_lengths: Vec<u32>) -> Result<Vec<u32>> {
    let entry_count: u64 = row_lengths.iter().map(|&length| u64::from(length)).sum();
    require_count_at_most("matrix entries", entry_count.into(), MAX_ENTRIES)?;
    memory::reserve(&mut row_lengths, 1)?;
    row_lengths.push(0);
    compute_exclusive_prefix_sums(&mut row_lengths);
    Ok(row_lengths)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn builders_agree_across_tasks() -> Result<()> {
        let row_count = 40 * ROWS_PER_TASK + 7;
        let shape = [row_count, 3];
        let iter_row = |row: usize| (0..row as u32 % 4).map(move |column| (column, row as f32));
        let fill_row = |row, (): &mut (), entries: &mut Vec<_>| {
            entries.extend(iter_row(row));
            Ok(())
        };
        let expected = Csr::from_rows(shape, Control::NONE, || Ok(()), fill_row)?;
        assert_eq!(expected.row(7), (&[0, 1, 2][..], &[7.0; 3][..]));
        assert_eq!(expected.transpose()?.transpose()?, expected);

        let row_lengths = (0..row_count).map(|row| iter_row(row).len() as u32).collect();
        let in_place =
            Csr::from_row_lengths(row_lengths, 3, Control::NONE, |rows, indices, values| {
                for (index, entry) in rows.flat_map(iter_row).enumerate() {
                    (indices[index], values[index]) = entry;
                }
                Ok(())
            })?;
        assert_eq!(in_place, expected);

        for recycled_matrix in [Csr::from_dense(&[vec![1.0]]), expected.clone()] {
            let row_groups = RowGroups { get_group: &|row| row % 1000 / 200, batch_rows: 5000 };
            let hints =
                BuildHints { row_groups: Some(row_groups), recycled_matrix: Some(recycled_matrix) };
            let hinted =
                Csr::from_rows_with_hints(shape, hints, Control::NONE, || Ok(()), fill_row);
            assert_eq!(hinted?, expected);
        }
        Ok(())
    }
}
