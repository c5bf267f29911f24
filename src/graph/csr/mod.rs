//! Sparse matrices in compressed sparse row (CSR) format, with SciPy's memory layout.

mod builder;
mod view;

use std::ops::Range;

use bytemuck::Zeroable;
use rayon::prelude::*;

pub(crate) use self::builder::{BuildHints, RowGroups};
pub(crate) use self::view::CsrView;
use crate::numeric::prefix_sum::compute_exclusive_prefix_sums;
use crate::{Result, memory};

/// The number of rows in one parallel task.
pub(crate) const ROWS_PER_TASK: usize = 1 << 10;

/// The maximum number of stored entries. SciPy's compact index type is a signed 32-bit integer.
pub(crate) const MAX_ENTRIES: u64 = i32::MAX as u64;

/// A sparse matrix in CSR format. A row stores each column at most once, in any order.
///
/// The matrix of a graph is square and symmetric: each edge is stored in the rows of both
/// endpoints.
///
/// ```
/// # use partita::{Control, ImageView, features::affinity, graph::Csr};
/// let image = ImageView::interleaved(&[10u8, 10, 200], &[1, 3], 1)?;
/// let graph: Csr = affinity(&image, &Default::default(), Control::NONE)?;
/// assert_eq!(graph.row(0).1[0], graph.row(1).1[0]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Csr<W = f32> {
    pub(crate) column_count: usize,
    /// The index of the first entry of each row, followed by the entry count (SciPy's `indptr`).
    pub(crate) row_starts: Vec<u32>,
    /// The column of each entry.
    pub(crate) indices: Vec<u32>,
    pub(crate) values: Vec<W>,
}

impl<W: Copy + Send + Sync + Zeroable> Csr<W> {
    /// Returns a square matrix with no entries.
    pub(crate) fn empty(row_count: usize) -> Result<Self> {
        let row_starts = memory::allocate_zeroed(row_count + 1)?;
        Ok(Self { column_count: row_count, row_starts, indices: Vec::new(), values: Vec::new() })
    }

    /// Returns the number of rows, which for a graph is the number of nodes.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::affinity};
    /// let image = ImageView::interleaved(&[0u8; 6], &[2, 3], 1)?;
    /// assert_eq!(affinity::<f32>(&image, &Default::default(), Control::NONE)?.rows(), 6);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn rows(&self) -> usize {
        self.as_view().row_count()
    }

    /// Returns the column indices and the values of the entries in `row`.
    ///
    /// # Panics
    /// If `row` is out of bounds, as slice indexing does.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::affinity};
    /// let image = ImageView::interleaved(&[10u8, 10, 200], &[1, 3], 1)?;
    /// let graph = affinity::<f32>(&image, &Default::default(), Control::NONE)?;
    /// let (columns, weights) = graph.row(1);
    /// assert!(columns == [0, 2] && weights[0] > weights[1]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    #[inline(always)]
    pub fn row(&self, row: usize) -> (&[u32], &[W]) {
        self.as_view().row(row)
    }

    /// Returns the number of columns.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::{AffinityOptions, affinity}};
    /// # let image = ImageView::interleaved(&[10u8, 10, 200], &[1, 3], 1)?;
    /// # let options = AffinityOptions::default().with_radius(1.0);
    /// # let graph = affinity::<f32>(&image, &options, Control::NONE)?;
    /// // `graph` is a chain of three pixels.
    /// assert_eq!(graph.columns(), 3);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn columns(&self) -> usize {
        self.column_count
    }

    /// Returns the index of each row's first entry, followed by the entry count (SciPy's `indptr`).
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::{AffinityOptions, affinity}};
    /// # let image = ImageView::interleaved(&[10u8, 10, 200], &[1, 3], 1)?;
    /// # let options = AffinityOptions::default().with_radius(1.0);
    /// # let graph = affinity::<f32>(&image, &options, Control::NONE)?;
    /// // `graph` is a chain of three pixels.
    /// assert_eq!(graph.row_starts(), [0, 1, 3, 4]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn row_starts(&self) -> &[u32] {
        &self.row_starts
    }

    /// Returns the column of each entry.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::{AffinityOptions, affinity}};
    /// # let image = ImageView::interleaved(&[10u8, 10, 200], &[1, 3], 1)?;
    /// # let options = AffinityOptions::default().with_radius(1.0);
    /// # let graph = affinity::<f32>(&image, &options, Control::NONE)?;
    /// // `graph` is a chain of three pixels.
    /// assert_eq!(graph.indices(), [1, 0, 2, 1]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    /// Returns the value of each entry.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::{AffinityOptions, affinity}};
    /// # let image = ImageView::interleaved(&[10u8, 10, 200], &[1, 3], 1)?;
    /// # let options = AffinityOptions::default().with_radius(1.0);
    /// # let graph = affinity::<f32>(&image, &options, Control::NONE)?;
    /// // `graph` is a chain of three pixels.
    /// assert_eq!(graph.values()[0], graph.values()[1]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn values(&self) -> &[W] {
        &self.values
    }

    /// Returns the row starts, column indices and values, without copying them.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::{AffinityOptions, affinity}};
    /// # let image = ImageView::interleaved(&[10u8, 10, 200], &[1, 3], 1)?;
    /// # let options = AffinityOptions::default().with_radius(1.0);
    /// # let graph = affinity::<f32>(&image, &options, Control::NONE)?;
    /// // `graph` is a chain of three pixels.
    /// let (row_starts, indices, values) = graph.into_parts();
    /// assert_eq!([row_starts[3] as usize, indices.len(), values.len()], [4; 3]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn into_parts(self) -> (Vec<u32>, Vec<u32>, Vec<W>) {
        (self.row_starts, self.indices, self.values)
    }

    #[inline(always)]
    pub(crate) fn as_view(&self) -> CsrView<'_, W> {
        CsrView { row_starts: &self.row_starts, indices: &self.indices, values: &self.values }
    }

    /// Returns the range of `row` in `indices` and `values`.
    #[inline(always)]
    pub(crate) fn row_range(&self, row: usize) -> Range<usize> {
        self.as_view().row_range(row)
    }

    /// Returns the `(column, value)` of each entry in `row`.
    #[inline(always)]
    pub(crate) fn entries(&self, row: usize) -> impl ExactSizeIterator<Item = (usize, W)> + Clone {
        self.as_view().entries(row)
    }

    /// Returns `map_row(row)` for each row index, computed in parallel.
    pub(crate) fn map_rows<T: Send + Zeroable>(
        &self,
        map_row: impl Fn(usize) -> T + Sync,
    ) -> Result<Vec<T>> {
        map_rows(self.rows(), map_row)
    }

    /// Returns the transpose, with each row sorted by column.
    pub(crate) fn transpose(&self) -> Result<Self> {
        // The starts are shifted by one index, so filling a row advances its cursor to the start
        // of the next row.
        let mut row_starts = memory::allocate_zeroed::<u32>(self.column_count + 1)?;
        for &column in &self.indices {
            row_starts[column as usize + 1] += 1;
        }
        compute_exclusive_prefix_sums(&mut row_starts);
        let entry_count = self.indices.len();
        let mut indices = memory::allocate_zeroed(entry_count)?;
        let mut values = memory::allocate_zeroed(entry_count)?;
        for row in 0..self.rows() {
            for (column, value) in self.entries(row) {
                let entry_index = row_starts[column + 1] as usize;
                row_starts[column + 1] += 1;
                indices[entry_index] = row as u32;
                values[entry_index] = value;
            }
        }
        Ok(Self { column_count: self.rows(), row_starts, indices, values })
    }
}

/// Returns `map_row(row)` for each row in `0..row_count`, computed in parallel.
pub(crate) fn map_rows<T: Send + Zeroable>(
    row_count: usize,
    map_row: impl Fn(usize) -> T + Sync,
) -> Result<Vec<T>> {
    let mut results = memory::allocate_zeroed(row_count)?;
    results.par_chunks_mut(ROWS_PER_TASK).enumerate().for_each(|(task_index, results)| {
        for (result, row) in results.iter_mut().zip(task_index * ROWS_PER_TASK..) {
            *result = map_row(row);
        }
    });
    Ok(results)
}

/// Returns the row range of each parallel task.
pub(crate) fn split_rows_into_tasks(
    row_count: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> {
    (0..row_count)
        .step_by(ROWS_PER_TASK)
        .map(move |start| start..row_count.min(start + ROWS_PER_TASK))
}

#[cfg(test)]
impl Csr {
    pub(crate) fn from_dense(rows: &[Vec<f32>]) -> Self {
        let fill_row = |row: usize, (): &mut (), entries: &mut Vec<_>| {
            let dense_entries = (0..).zip(rows[row].iter().copied());
            entries.extend(dense_entries.filter(|&(_, value)| value != 0.0));
            Ok(())
        };
        let shape = [rows.len(), rows[0].len()];
        Self::from_rows(shape, crate::Control::NONE, || Ok(()), fill_row).unwrap()
    }

    pub(crate) fn to_dense(&self) -> Vec<Vec<f32>> {
        let mut dense = vec![vec![0.0; self.column_count]; self.rows()];
        for (row, dense_row) in dense.iter_mut().enumerate() {
            for (column, value) in self.entries(row) {
                dense_row[column] = value;
            }
        }
        dense
    }
}
