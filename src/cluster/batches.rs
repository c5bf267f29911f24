//! Division of points into parallel tasks and batches. It depends only on the number of points,
//! so the order of summation does not depend on the number of threads.

use std::ops::Range;

use rayon::prelude::*;

use super::tile::POINTS_PER_TILE;

pub(super) const TILES_PER_BATCH: usize = 64;

/// The number of points that are summed in single precision, and between cancellation checks.
pub(super) const POINTS_PER_BATCH: usize = TILES_PER_BATCH * POINTS_PER_TILE;

const MAX_TASKS: usize = 64;

/// Returns the number of points in a parallel task, which is a multiple of [`POINTS_PER_BATCH`].
pub(super) fn compute_task_len(point_count: usize) -> usize {
    point_count.div_ceil(MAX_TASKS).max(1).next_multiple_of(POINTS_PER_BATCH)
}

/// Splits `range` into consecutive ranges of `chunk_len` indices. The last may be shorter.
#[inline(always)]
pub(super) fn split_range(
    range: Range<usize>,
    chunk_len: usize,
) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(chunk_len).map(move |start| start..end.min(start + chunk_len))
}

/// Returns the range of point indices of each parallel task.
pub(super) fn split_into_tasks(
    point_count: usize,
) -> impl IndexedParallelIterator<Item = Range<usize>> {
    let task_len = compute_task_len(point_count);
    let starts = (0..point_count).into_par_iter().step_by(task_len);
    starts.map(move |start| start..point_count.min(start + task_len))
}

/// Adds the tasks' sums elementwise, in task order. Returns `None` if there are no tasks.
pub(super) fn reduce_task_sums(task_sums: Vec<Vec<f64>>) -> Option<Vec<f64>> {
    task_sums.into_iter().reduce(|mut totals, sums| {
        totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        totals
    })
}
