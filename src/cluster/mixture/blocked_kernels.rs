//! Kernels for full covariances in high dimensions, blocked so that they are not memory-bound.

use fearless_simd::Simd;

use crate::cluster::tile::{POINTS_PER_TILE, Tile};
use crate::{Result, memory};

/// The number of matrix rows that are computed in one pass over the other operand.
const ROWS_PER_BLOCK: usize = 4;

/// The number of columns of an outer product that one tile holds.
const COLUMNS_PER_BLOCK: usize = POINTS_PER_TILE;

/// The number of buffered points at which a [`MomentAccumulator`] sums their outer products.
const POINTS_PER_FLUSH: usize = 96;

/// Multiplies `offsets` by the complete row blocks of the packed lower triangular `matrix`.
///
/// Returns the squared norm of the product and the number of rows processed. Advances `matrix` past
/// those rows.
#[inline(always)]
pub(super) fn sum_whitened_squares<S: Simd>(
    simd: S,
    offsets: &[Tile<S>],
    matrix: &mut &[f32],
) -> (Tile<S>, usize) {
    let zero = Tile::splat(simd, 0.0);
    let row_count = offsets.len() / ROWS_PER_BLOCK * ROWS_PER_BLOCK;
    let mut squared_norm = zero;
    for first_row in (0..row_count).step_by(ROWS_PER_BLOCK) {
        let mut rows = [*matrix; ROWS_PER_BLOCK];
        for (index, row) in rows.iter_mut().enumerate() {
            (*row, *matrix) = matrix.split_at(first_row + index + 1);
        }

        // The columns that all rows of the block have.
        let mut sums = [zero; ROWS_PER_BLOCK];
        let [row0, row1, row2, row3] = rows;
        let columns = offsets.iter().zip(row0).zip(row1).zip(row2).zip(row3);
        for ((((&offset, &entry0), &entry1), &entry2), &entry3) in columns {
            multiply_accumulate(&mut sums, offset, [entry0, entry1, entry2, entry3]);
        }

        // The remaining columns of each row, up to the diagonal.
        let next_column = first_row + 1;
        for (mut sum, row) in sums.into_iter().zip(rows) {
            for (&offset, &entry) in offsets[next_column..].iter().zip(&row[next_column..]) {
                sum = sum + offset * entry;
            }
            squared_norm = squared_norm + sum * sum;
        }
    }
    (squared_norm, row_count)
}

/// Adds `values * factors[i]` to each `sums[i]`.
#[inline(always)]
fn multiply_accumulate<S: Simd>(
    sums: &mut [Tile<S>; ROWS_PER_BLOCK],
    values: Tile<S>,
    factors: [f32; ROWS_PER_BLOCK],
) {
    *sums = [
        sums[0] + values * factors[0],
        sums[1] + values * factors[1],
        sums[2] + values * factors[2],
        sums[3] + values * factors[3],
    ];
}

/// A buffer of the points for which one component has a positive responsibility. In high dimensions
/// a point rarely has two such components, so this avoids most of the work of full tiles.
///
/// A row is `[1, point - center]` times the square root of the responsibility. The lower triangle
/// of the sum of the rows' outer products is then the component's moments, in the order that
/// `CovarianceStructure::count_moments` describes.
pub(super) struct MomentAccumulator {
    rows: Vec<f32>,
    dim_count: usize,
    row_count: usize,
}

impl MomentAccumulator {
    pub(super) fn new(dim_count: usize) -> Result<Self> {
        let max_rows = POINTS_PER_FLUSH + POINTS_PER_TILE;
        let rows = memory::allocate_zeroed(max_rows * compute_row_stride(dim_count))?;
        Ok(Self { rows, dim_count, row_count: 0 })
    }

    /// Buffers one tile of row-major `points`. `moments` is complete only after [`Self::flush`].
    #[inline(always)]
    pub(super) fn add_tile<S: Simd>(
        &mut self,
        simd: S,
        points: &[f32],
        center: &[f32],
        responsibilities: Tile<S>,
        moments: &mut [f64],
    ) {
        let stride = compute_row_stride(self.dim_count);
        let points = points.chunks_exact(self.dim_count);
        for (point, responsibility) in points.zip(responsibilities.to_array()) {
            if responsibility > 0.0 {
                let row = &mut self.rows[self.row_count * stride..][..stride];
                let scale = responsibility.sqrt();
                row[0] = scale;
                for ((entry, value), center_value) in row[1..].iter_mut().zip(point).zip(center) {
                    *entry = (value - center_value) * scale;
                }
                self.row_count += 1;
            }
        }
        if self.row_count >= POINTS_PER_FLUSH {
            self.flush(simd, moments);
        }
    }

    /// Adds the moments of the buffered points to `moments`, and clears the buffer.
    #[inline(always)]
    pub(super) fn flush<S: Simd>(&mut self, simd: S, moments: &mut [f64]) {
        let matrix_size = self.dim_count + 1;
        let stride = compute_row_stride(self.dim_count);
        let row_count = std::mem::take(&mut self.row_count);
        let buffered = &self.rows[..row_count * stride];
        if buffered.is_empty() {
            return;
        }
        for first_column in (0..matrix_size).step_by(COLUMNS_PER_BLOCK) {
            for first_row in (first_column..matrix_size).step_by(ROWS_PER_BLOCK) {
                let mut block = [Tile::splat(simd, 0.0); ROWS_PER_BLOCK];
                for point in buffered.chunks_exact(stride) {
                    let factors = &point[first_row..][..ROWS_PER_BLOCK];
                    let factors = [factors[0], factors[1], factors[2], factors[3]];
                    let values = Tile::load(simd, &point[first_column..][..COLUMNS_PER_BLOCK]);
                    multiply_accumulate(&mut block, values, factors);
                }
                for (row, sums) in (first_row..matrix_size).zip(block) {
                    let row_moments = &mut moments[row * (row + 1) / 2..][first_column..=row];
                    for (moment, &sum) in row_moments.iter_mut().zip(&sums.to_array()) {
                        *moment += f64::from(sum);
                    }
                }
            }
        }
    }
}

/// Returns the length of a [`MomentAccumulator`] row, padded to complete blocks.
#[inline(always)]
fn compute_row_stride(dim_count: usize) -> usize {
    (dim_count + 1).next_multiple_of(COLUMNS_PER_BLOCK)
}
