//! Memory layouts of a point set: row-major input, and column-major for the kernels.

use crate::error::{require, require_finite};
use crate::{Result, Sample, memory};

/// Points with one column for each dimension. There is at least one column, all columns have the
/// same length, and all values are finite.
pub(crate) type Points = [Vec<f32>];

/// Returns the coordinates of the point at `index`.
pub(super) fn copy_point(points: &Points, index: usize) -> Vec<f32> {
    points.iter().map(|column| column[index]).collect()
}

/// Fails unless `value_count` is a multiple of `dim_count`.
pub(super) fn require_complete_rows(
    name: &'static str,
    value_count: usize,
    dim_count: usize,
) -> Result<()> {
    let actual = format_args!("{value_count} values");
    let expected = format_args!("rows of {dim_count} values");
    require(value_count.is_multiple_of(dim_count), name, actual, expected)
}

/// Fails at the first value of `rows` that is not finite. `dim_count` must be at least 1.
pub(super) fn require_finite_rows<T: Sample>(
    name: &'static str,
    rows: &[T],
    dim_count: usize,
) -> Result<()> {
    require_finite(name, rows.iter().map(|value| value.to_f64()), Some(dim_count))
}

/// Copies the points at `indices`.
pub(crate) fn gather_points(points: &Points, indices: &[usize]) -> Result<Vec<Vec<f32>>> {
    let gather_column =
        |column: &Vec<f32>| memory::collect(indices.iter().map(|&index| column[index]));
    points.iter().map(gather_column).collect()
}
