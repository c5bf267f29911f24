//! The borrowed form of a CSR matrix, and the validation of user-supplied arrays.

use std::ops::Range;

use crate::error::{require, require_count_at_most, require_length};
use crate::{Error, Grid, Result};

/// The arrays of a matrix in CSR format. `row_starts` ascends to the length of the other two.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct CsrView<'a, W> {
    pub row_starts: &'a [u32],
    pub indices: &'a [u32],
    pub values: &'a [W],
}

impl<'a, W: Copy> CsrView<'a, W> {
    /// Validates the layout, but not the entries. Elements after the last row are dropped.
    /// `values_name` is the parameter name of `values`.
    pub(crate) fn new(
        row_starts: &'a [u32],
        indices: &'a [u32],
        values: &'a [W],
        values_name: &'static str,
    ) -> Result<Self> {
        let Some((&entry_count, leading_starts)) = row_starts.split_last() else {
            return Err(Error::invalid_argument("row_starts", "an empty array", "non-empty"));
        };
        require_count_at_most("nodes", leading_starts.len() as u128, Grid::MAX_PIXELS)?;
        require_length(values_name, values.len(), indices.len())?;
        require(row_starts.is_sorted(), "row_starts", "unsorted offsets", "in ascending order")?;
        let entry_count = entry_count as usize;
        let expected = format_args!("at most the entry count {}", indices.len());
        require(entry_count <= indices.len(), "row_starts", entry_count, expected)?;
        Ok(Self { row_starts, indices: &indices[..entry_count], values: &values[..entry_count] })
    }

    pub(crate) fn row_count(self) -> usize {
        self.row_starts.len() - 1
    }

    /// Returns the range of `row` in `indices` and `values`.
    #[inline(always)]
    pub(crate) fn row_range(self, row: usize) -> Range<usize> {
        self.row_starts[row] as usize..self.row_starts[row + 1] as usize
    }

    /// Returns the column indices and the values of the entries in `row`.
    #[inline(always)]
    pub(crate) fn row(self, row: usize) -> (&'a [u32], &'a [W]) {
        let range = self.row_range(row);
        (&self.indices[range.clone()], &self.values[range])
    }

    /// Returns the `(column, value)` of each entry in `row`.
    #[inline(always)]
    pub(crate) fn entries(self, row: usize) -> impl ExactSizeIterator<Item = (usize, W)> + Clone {
        let (indices, values) = self.row(row);
        indices.iter().zip(values).map(|(&column, &value)| (column as usize, value))
    }
}
