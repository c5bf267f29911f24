//! The sparse accumulator of Gustavson's row-wise sparse matrix product.

use crate::{Result, memory};

/// A weighted sum of sparse rows.
pub(super) struct SparseAccumulator {
    /// A ring buffer indexed by column. Its length is a power of two.
    sums: Vec<f32>,
    /// The columns whose sum was 0 when a term was added. A column may occur more than once.
    touched_columns: Vec<u32>,
    /// The number of valid entries in `touched_columns`.
    touched_count: usize,
}

impl SparseAccumulator {
    /// Creates an accumulator for sums whose columns lie in a range of at most `column_span`.
    pub(super) fn new(column_span: usize) -> Result<Self> {
        Ok(Self {
            sums: memory::allocate_zeroed(column_span.next_power_of_two())?,
            touched_columns: Vec::new(),
            touched_count: 0,
        })
    }

    /// Returns the number of entries that [`Self::drain`] will yield.
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.touched_count
    }

    /// Adds `scale` times a sparse row.
    #[inline(always)]
    pub(super) fn add_scaled_row(
        &mut self,
        scale: f32,
        (columns, values): (&[u32], &[f32]),
    ) -> Result<()> {
        ensure_min_len(&mut self.touched_columns, self.touched_count + columns.len())?;
        let sums = &mut self.sums[..];
        let touched_columns = &mut self.touched_columns[..];
        let mut touched_count = self.touched_count;
        let index_mask = sums.len() - 1;
        for (&column, &value) in columns.iter().zip(values) {
            let sum = &mut sums[column as usize & index_mask];
            // Branch-free append.
            touched_columns[touched_count] = column;
            touched_count += usize::from(sum.to_bits() == 0);
            *sum += scale * value;
        }
        self.touched_count = touched_count;
        Ok(())
    }

    /// Removes and returns every `(column, sum)`. A repeated column has a sum of 0 after its
    /// first occurrence.
    #[inline(always)]
    pub(super) fn drain(&mut self) -> impl ExactSizeIterator<Item = (u32, f32)> {
        let touched_count = std::mem::take(&mut self.touched_count);
        let sums = &mut self.sums;
        let index_mask = sums.len() - 1;
        self.touched_columns[..touched_count]
            .iter()
            .map(move |&column| (column, std::mem::take(&mut sums[column as usize & index_mask])))
    }
}

/// Resizes `buffer` to twice `min_len` if it is shorter than `min_len`.
#[inline(always)]
pub(super) fn ensure_min_len<T: Copy + Default>(buffer: &mut Vec<T>, min_len: usize) -> Result<()> {
    if buffer.len() < min_len {
        memory::reserve(buffer, 2 * min_len)?;
        buffer.resize(2 * min_len, T::default());
    }
    Ok(())
}
