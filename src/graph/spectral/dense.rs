//! Small dense matrices.

use std::ops::{Index, IndexMut, Range};

use super::DenseSolver;
use crate::{Result, memory};

/// A row-major matrix. Indexing it returns a row.
#[derive(Debug, Clone)]
pub(super) struct DenseMatrix {
    pub row_count: usize,
    pub column_count: usize,
    values: Vec<f64>,
}

impl DenseMatrix {
    pub(super) fn zeros(row_count: usize, column_count: usize) -> Result<Self> {
        let values = memory::allocate_zeroed(row_count.saturating_mul(column_count))?;
        Ok(Self { row_count, column_count, values })
    }

    pub(super) fn from_fn(
        row_count: usize,
        column_count: usize,
        get_entry: impl Fn(usize, usize) -> f64,
    ) -> Result<Self> {
        let mut matrix = Self::zeros(row_count, column_count)?;
        for row in 0..row_count {
            for (column, entry) in matrix[row].iter_mut().enumerate() {
                *entry = get_entry(row, column);
            }
        }
        Ok(matrix)
    }

    pub(super) fn extract_submatrix(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> Result<Self> {
        Self::from_fn(rows.len(), columns.len(), |i, j| self[rows.start + i][columns.start + j])
    }

    pub(super) fn transpose(&self) -> Result<Self> {
        Self::from_fn(self.column_count, self.row_count, |i, j| self[j][i])
    }

    /// Returns the matrix product of `self` and `right`.
    pub(super) fn multiply(&self, right: &Self) -> Result<Self> {
        let mut product = Self::zeros(self.row_count, right.column_count)?;
        for row in 0..self.row_count {
            for (k, &factor) in self[row].iter().enumerate().filter(|(_, factor)| **factor != 0.0) {
                for (sum, value) in product[row].iter_mut().zip(&right[k]) {
                    *sum += factor * value;
                }
            }
        }
        Ok(product)
    }

    /// Returns the ascending eigenvalues of a symmetric matrix, and its eigenvectors as rows.
    pub(super) fn into_eigenpairs(mut self, solver: &dyn DenseSolver) -> Result<(Vec<f64>, Self)> {
        if self.row_count == 0 {
            return Ok((Vec::new(), self));
        }
        let eigenvalues = solver.solve(self.row_count, &mut self.values)?;
        Ok((eigenvalues, self))
    }
}

impl Index<usize> for DenseMatrix {
    type Output = [f64];

    #[inline]
    fn index(&self, row: usize) -> &[f64] {
        &self.values[row * self.column_count..][..self.column_count]
    }
}

impl IndexMut<usize> for DenseMatrix {
    #[inline]
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.column_count..][..self.column_count]
    }
}
