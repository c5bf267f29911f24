//! Matrix transposition between row-major storage and one buffer for each column, in SIMD blocks
//! of 16 by 16.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::load::load_vector;
use super::{LANES, vectorized};

const BLOCK_SIZE: usize = LANES;

/// The minimum row length for the blocked transpose. Scalar copies are faster for shorter rows.
pub(crate) const MIN_BLOCKED_ROW_LEN: usize = 8;

/// The recommended number of rows per call: full blocks that fit the cache, plus one row into
/// which the last block can overrun.
pub(crate) const ROWS_PER_TRANSPOSE: usize = 16 * BLOCK_SIZE + 1;

/// Copies the row-major matrix `rows` to `columns`, starting at index `start` of each column.
pub(crate) fn transpose_to_columns(rows: &[f32], columns: &mut [&mut [f32]], start: usize) {
    let column_count = columns.len();
    let row_count = rows.len() / column_count;
    let blocked_row_count = count_blocked_rows(rows.len(), column_count);
    vectorized!(simd => for (column_block, columns) in columns.chunks_mut(BLOCK_SIZE).enumerate() {
        for first_row in (0..blocked_row_count).step_by(BLOCK_SIZE) {
            let mut block = [f32x16::splat(simd, 0.0); BLOCK_SIZE];
            for (row, vector) in block.iter_mut().enumerate() {
                let index = (first_row + row) * column_count + column_block * BLOCK_SIZE;
                *vector = load_vector(simd, rows, index);
            }
            for (column, vector) in columns.iter_mut().zip(&transpose_block(block)) {
                vector.store_slice(&mut column[start + first_row..][..BLOCK_SIZE]);
            }
        }
    });
    for (column_index, column) in columns.iter_mut().enumerate() {
        let remaining_rows = rows[blocked_row_count * column_count..].chunks_exact(column_count);
        let output = &mut column[start + blocked_row_count..start + row_count];
        output.iter_mut().zip(remaining_rows).for_each(|(value, row)| *value = row[column_index]);
    }
}

/// Fills the row-major matrix `rows` from `columns`, starting at index `start` of each column.
pub(crate) fn transpose_to_rows(columns: &[Vec<f32>], start: usize, rows: &mut [f32]) {
    let column_count = columns.len();
    let blocked_row_count = count_blocked_rows(rows.len(), column_count);
    let column_blocks = columns.chunks(BLOCK_SIZE).enumerate();
    // The last column block overruns into the next row, so it is written first and overwritten.
    vectorized!(simd => for (column_block, columns) in column_blocks.rev() {
        for first_row in (0..blocked_row_count).step_by(BLOCK_SIZE) {
            let mut block = [f32x16::splat(simd, 0.0); BLOCK_SIZE];
            for (vector, column) in block.iter_mut().zip(columns) {
                *vector = load_vector(simd, column, start + first_row);
            }
            for (row, vector) in transpose_block(block).iter().enumerate() {
                let index = (first_row + row) * column_count + column_block * BLOCK_SIZE;
                vector.store_slice(&mut rows[index..][..BLOCK_SIZE]);
            }
        }
    });
    for (column_index, column) in columns.iter().enumerate() {
        let remaining_rows =
            rows[blocked_row_count * column_count..].chunks_exact_mut(column_count);
        let input = &column[start + blocked_row_count..];
        remaining_rows.zip(input).for_each(|(row, &value)| row[column_index] = value);
    }
}

/// Counts the rows that are transposed in full blocks. A block may overrun its last row, but not
/// the matrix's `value_count` elements.
fn count_blocked_rows(value_count: usize, column_count: usize) -> usize {
    if column_count < MIN_BLOCKED_ROW_LEN {
        return 0;
    }
    let overrun = column_count.next_multiple_of(BLOCK_SIZE) - column_count;
    value_count.saturating_sub(overrun) / column_count / BLOCK_SIZE * BLOCK_SIZE
}

/// Transposes a block by four perfect shuffles.
#[inline(always)]
fn transpose_block<S: Simd>(block: [f32x16<S>; BLOCK_SIZE]) -> [f32x16<S>; BLOCK_SIZE] {
    #[inline(always)]
    fn shuffle_rows<S: Simd>(block: [f32x16<S>; BLOCK_SIZE]) -> [f32x16<S>; BLOCK_SIZE] {
        let mut shuffled = block;
        for i in 0..BLOCK_SIZE / 2 {
            shuffled[2 * i] = block[i].zip_low(block[i + BLOCK_SIZE / 2]);
            shuffled[2 * i + 1] = block[i].zip_high(block[i + BLOCK_SIZE / 2]);
        }
        shuffled
    }
    shuffle_rows(shuffle_rows(shuffle_rows(shuffle_rows(block))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_round_trip(row_count: usize, column_count: usize) {
        const SENTINEL: f32 = -1.0;
        let rows: Vec<_> = (0..row_count * column_count).map(|i| i as f32).collect();
        let mut columns = vec![vec![SENTINEL; row_count + 3]; column_count];
        let mut column_slices: Vec<_> = columns.iter_mut().map(Vec::as_mut_slice).collect();
        transpose_to_columns(&rows, &mut column_slices, 2);
        for (i, &expected) in rows.iter().enumerate() {
            assert_eq!(columns[i % column_count][2 + i / column_count], expected);
        }
        for column in &columns {
            assert_eq!([column[1], column[row_count + 2]], [SENTINEL; 2]);
        }
        let mut restored = vec![0.0; rows.len()];
        transpose_to_rows(&columns, 2, &mut restored);
        assert_eq!(restored, rows);
    }

    #[test]
    fn transpose_round_trip() {
        for column_count in 1..36 {
            for row_count in [0, 1, 16, 17, 50] {
                assert_round_trip(row_count, column_count);
            }
        }
    }
}
