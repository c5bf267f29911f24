//! A user-supplied sparse affinity matrix, and its validation.

use rayon::prelude::*;

use crate::Result;
use crate::error::{require, require_count_at_most};
use crate::graph::Csr;
use crate::graph::csr::{CsrView, MAX_ENTRIES, ROWS_PER_TASK};

/// A square affinity matrix, borrowed in compressed sparse row format.
///
/// ```
/// use partita::graph::spectral::AffinityMatrix;
///
/// // Two nodes with an edge of weight 0.5, which is stored in both rows.
/// AffinityMatrix::new(&[0, 1, 2], &[1, 0], &[0.5, 0.5])?;
/// assert!(AffinityMatrix::new(&[0, 1, 3], &[1, 0], &[0.5, 0.5]).is_err());
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct AffinityMatrix<'a>(pub(super) CsrView<'a, f64>);

impl<'a> AffinityMatrix<'a> {
    /// Creates a matrix in which row `i` has the entries `row_starts[i]..row_starts[i + 1]`. The
    /// column `indices` of each row must be strictly ascending.
    ///
    /// ```
    /// # use partita::graph::spectral::AffinityMatrix;
    /// assert!(AffinityMatrix::new(&[0, 1, 2], &[1, 0], &[3.0, 3.0]).is_ok());
    /// assert!(AffinityMatrix::new(&[0, 1, 2], &[1, 0], &[3.0]).is_err());
    /// ```
    ///
    /// # Errors
    /// If the lengths of the arrays are inconsistent with `row_starts` or with each other. The
    /// entries are validated when they are used.
    pub fn new(row_starts: &'a [u32], indices: &'a [u32], values: &'a [f64]) -> Result<Self> {
        require_count_at_most("matrix entries", indices.len() as u128, MAX_ENTRIES)?;
        CsrView::new(row_starts, indices, values, "values").map(Self)
    }

    /// Validates all entries, and returns the maximum value.
    pub(super) fn validate_entries(&self) -> Result<f64> {
        let rows = (0..self.0.row_count()).into_par_iter().with_min_len(ROWS_PER_TASK);
        let row_maxima = rows.map(|row| self.validate_row(row));
        row_maxima.try_reduce(|| 0.0, |left, right| Ok(left.max(right)))
    }

    /// Validates the entries of `row`, and returns their maximum value.
    fn validate_row(&self, row: usize) -> Result<f64> {
        let (columns, values) = self.0.row(row);
        // A fold without early exit vectorizes.
        let is_ascending =
            columns.array_windows().fold(true, |all, [left, right]| all & (left < right));
        let is_in_bounds = columns.last().is_none_or(|&last| (last as usize) < self.0.row_count());
        require(
            is_ascending && is_in_bounds,
            "affinity",
            format_args!("unsorted or out-of-bounds columns in row {row}"),
            "square, with strictly ascending column indices",
        )?;
        // As bit patterns, negative numbers and NaN exceed infinity. Adding 0 converts -0 to +0.
        let max_bits = values.iter().fold(0, |max, value| (value + 0.0).to_bits().max(max));
        let max_value = f64::from_bits(max_bits);
        require(
            (0.0..f64::INFINITY).contains(&max_value),
            "affinity",
            format_args!("{max_value} in row {row}"),
            "finite and not negative",
        )?;
        Ok(max_value)
    }

    /// Returns the diagonal entry of `row`, or 0 if it is not stored. The row must be sorted.
    #[inline]
    pub(super) fn get_diagonal(&self, row: usize) -> f64 {
        let (columns, values) = self.0.row(row);
        columns.binary_search(&(row as u32)).map_or(0.0, |position| values[position])
    }
}

impl<'a> From<&'a Csr<f64>> for AffinityMatrix<'a> {
    fn from(matrix: &'a Csr<f64>) -> Self {
        Self(matrix.as_view())
    }
}
