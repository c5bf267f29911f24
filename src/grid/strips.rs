//! Parallel iteration over the rows of a grid, and over strips of consecutive rows.
//!
//! Strips do not depend on the thread count, so neither does a sum that is taken strip by strip.

use std::ops::Range;

use rayon::prelude::*;

use super::Grid;

/// The minimum size of a parallel task, which keeps the scheduling overhead small.
const MIN_PIXELS_PER_TASK: usize = 1 << 14;

impl Grid {
    /// Returns the number of rows in one parallel task.
    pub(crate) fn rows_per_task(&self) -> usize {
        MIN_PIXELS_PER_TASK.div_ceil(self.width())
    }

    /// Iterates over the row ranges of strips of `rows_per_strip` rows. The last may be shorter.
    pub(crate) fn par_strips(
        &self,
        rows_per_strip: usize,
    ) -> impl IndexedParallelIterator<Item = Range<usize>> + use<> {
        let row_count = self.row_count();
        let first_rows = (0..row_count).into_par_iter().step_by(rows_per_strip);
        first_rows.map(move |first_row| first_row..row_count.min(first_row + rows_per_strip))
    }

    /// Like [`Self::par_strips`], with each strip's part of `values`, which must have the same
    /// nonzero number of elements for each pixel.
    pub(crate) fn par_strips_mut<'a, T: Send>(
        &self,
        rows_per_strip: usize,
        values: &'a mut [T],
    ) -> impl IndexedParallelIterator<Item = (Range<usize>, &'a mut [T])> + use<'a, T> {
        let row_len = values.len() / self.row_count();
        self.par_strips(rows_per_strip).zip(values.par_chunks_mut(rows_per_strip * row_len))
    }

    /// Iterates over the index of each row and its part of `values`, which has one element for each
    /// pixel. If it has several consecutive planes, the row indices continue across them.
    pub(crate) fn par_rows_mut<'a, T: Send>(
        &self,
        values: &'a mut [T],
    ) -> impl IndexedParallelIterator<Item = (usize, &'a mut [T])> + use<'a, T> {
        values.par_chunks_mut(self.width()).with_min_len(self.rows_per_task()).enumerate()
    }

    /// Returns the range of pixel indices in `rows`.
    pub(crate) fn get_strip_range(&self, rows: &Range<usize>) -> Range<usize> {
        rows.start * self.width()..rows.end * self.width()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strips_cover_all_rows() {
        let grid = Grid::new(&[1, 5, 3]).unwrap();
        let mut values = [0u8; 2 * 15];
        let strips = grid.par_strips_mut(2, &mut values).map(|(rows, strip)| (rows, strip.len()));
        assert_eq!(strips.collect::<Vec<_>>(), [(0..2, 12), (2..4, 12), (4..5, 6)]);
    }
}
