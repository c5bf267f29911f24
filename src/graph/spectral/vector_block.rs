//! Blocks of sixteen interleaved vectors, which one pass over a sparse matrix multiplies together.

use std::ops::{Deref, DerefMut, Range};

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x16};

use super::dense::DenseMatrix;
use crate::graph::Csr;
use crate::{Result, memory};

/// The number of vectors in a block, one per SIMD lane.
pub(super) const BLOCK_WIDTH: usize = 16;

/// The number of nodes in one parallel task.
pub(super) const NODES_PER_TASK: usize = 1 << 11;

/// The number of nodes whose rows in several blocks fit in the L1 cache.
pub(super) const NODES_PER_CHUNK: usize = 64;

/// The value of one node in each vector of a block.
pub(super) type BlockRow = [f32; BLOCK_WIDTH];

/// A [`BlockRow`] for each node, each aligned to a cache line.
#[derive(Debug, Default)]
pub(super) struct VectorBlock {
    buffer: Vec<f32>,
    aligned_range: Range<usize>,
}

impl VectorBlock {
    pub(super) fn zeros(node_count: usize) -> Result<Self> {
        // An over-aligned element type would not get the allocator's lazily zeroed pages.
        let buffer = memory::allocate_zeroed::<f32>((node_count + 1) * BLOCK_WIDTH)?;
        let padding = buffer.as_ptr().align_offset(size_of::<BlockRow>()).min(BLOCK_WIDTH);
        Ok(Self { buffer, aligned_range: padding..padding + node_count * BLOCK_WIDTH })
    }
}

impl Deref for VectorBlock {
    type Target = [BlockRow];

    #[inline(always)]
    fn deref(&self) -> &[BlockRow] {
        self.buffer[self.aligned_range.clone()].as_chunks().0
    }
}

impl DerefMut for VectorBlock {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [BlockRow] {
        self.buffer[self.aligned_range.clone()].as_chunks_mut().0
    }
}

/// Returns `block_count` blocks of zeros.
pub(super) fn allocate_blocks(block_count: usize, node_count: usize) -> Result<Vec<VectorBlock>> {
    (0..block_count).map(|_| VectorBlock::zeros(node_count)).collect()
}

/// Sets each row of `$output` to a SIMD expression, in parallel.
///
/// The third closure parameter is the previous value of the row. In the form with
/// `$level * $input`, it is that row of the product of the level's Laplacian and `$input`.
macro_rules! set_rows {
    ($output:expr, $control:expr, |$simd:ident, $node:ident, $previous:pat_param| $value:expr) => {
        set_rows!(@prepared |_, _: &mut [_]| (), $output, $control, $simd, $node, $previous, $value)
    };
    ($output:expr, $control:expr, $level:ident * $input:ident,
     |$simd:ident, $node:ident, $product:ident| $value:expr) => {
        set_rows!(
            @prepared |first_node, rows: &mut [_]| $level.apply_laplacian($input, first_node, rows),
            $output, $control, $simd, $node, $product, $value
        )
    };
    (@prepared $prepare_rows:expr, $output:expr, $control:expr,
     $simd:ident, $node:ident, $previous:pat_param, $value:expr) => {{
        use rayon::prelude::*;
        use $crate::graph::spectral::vector_block::{NODES_PER_CHUNK, NODES_PER_TASK, load_row};
        let prepare_rows = $prepare_rows;
        $output.par_chunks_mut(NODES_PER_TASK).enumerate().try_for_each(|(task_index, rows)| {
            let chunk_starts = (task_index * NODES_PER_TASK..).step_by(NODES_PER_CHUNK);
            for (first_node, rows) in chunk_starts.zip(rows.chunks_mut(NODES_PER_CHUNK)) {
                prepare_rows(first_node, rows);
                $crate::numeric::simd::vectorized!($simd => for (row, $node) in rows.iter_mut().zip(first_node..) {
                    let $previous = load_row($simd, row);
                    *row = $value.into();
                });
            }
            $control.check_cancellation()
        })
    }};
}
pub(super) use set_rows;

#[inline(always)]
pub(super) fn load_row<S: Simd>(simd: S, row: &BlockRow) -> f32x16<S> {
    f32x16::simd_from(simd, *row)
}

/// Returns one row of the product of `matrix` and `input`.
#[inline(always)]
pub(super) fn multiply_row<S: Simd>(
    simd: S,
    matrix: &Csr,
    row: usize,
    input: &[BlockRow],
) -> f32x16<S> {
    let mut sum = f32x16::splat(simd, 0.0);
    for (column, value) in matrix.entries(row) {
        sum += load_row(simd, &input[column]) * value;
    }
    sum
}

/// Returns one row of the product of the Laplacian of `graph` and `input`.
///
/// Summing weighted differences keeps eigenvalues near 0 accurate in `f32`. Subtracting the
/// neighbors' sum from the degree term would lose them to cancellation.
#[inline(always)]
pub(super) fn multiply_laplacian_row<S: Simd>(
    simd: S,
    graph: &Csr,
    node: usize,
    input: &[BlockRow],
) -> f32x16<S> {
    let center = load_row(simd, &input[node]);
    let (neighbors, weights) = graph.row(node);
    let (neighbor_chunks, remaining_neighbors) = neighbors.as_chunks::<4>();
    let (weight_chunks, remaining_weights) = weights.as_chunks::<4>();
    let mut sum = f32x16::splat(simd, 0.0);
    for (&neighbors, weights) in neighbor_chunks.iter().zip(weight_chunks) {
        let first_pair = (center - load_row(simd, &input[neighbors[0] as usize])) * weights[0]
            + (center - load_row(simd, &input[neighbors[1] as usize])) * weights[1];
        let second_pair = (center - load_row(simd, &input[neighbors[2] as usize])) * weights[2]
            + (center - load_row(simd, &input[neighbors[3] as usize])) * weights[3];
        sum += first_pair + second_pair;
    }
    for (&neighbor, &weight) in remaining_neighbors.iter().zip(remaining_weights) {
        sum += (center - load_row(simd, &input[neighbor as usize])) * weight;
    }
    sum
}

/// A linear map between two blocks, indexed by input lane and then by output lane.
pub(super) type BlockTransform = [BlockRow; BLOCK_WIDTH];

/// Returns the submatrix of `coefficients` that maps `input_block` to `output_block`, padded with
/// zeros. `coefficients` has one row per output vector.
pub(super) fn extract_transform(
    coefficients: &DenseMatrix,
    input_block: usize,
    output_block: usize,
) -> BlockTransform {
    std::array::from_fn(|input_lane| {
        std::array::from_fn(|output_lane| {
            let row = output_block * BLOCK_WIDTH + output_lane;
            let column = input_block * BLOCK_WIDTH + input_lane;
            let is_in_bounds = row < coefficients.row_count && column < coefficients.column_count;
            if is_in_bounds { coefficients[row][column] as f32 } else { 0.0 }
        })
    })
}

/// Adds the product of `input` and `transform` to `output`.
#[inline(always)]
pub(super) fn accumulate_transformed<S: Simd>(
    simd: S,
    input: &[BlockRow],
    transform: &BlockTransform,
    output: &mut [BlockRow],
) {
    let transform = *transform;
    for (output_row, input_row) in output.iter_mut().zip(input) {
        let mut even_sum = load_row(simd, output_row);
        let mut odd_sum = f32x16::splat(simd, 0.0);
        for lane in (0..BLOCK_WIDTH).step_by(2) {
            even_sum += load_row(simd, &transform[lane]) * input_row[lane];
            odd_sum += load_row(simd, &transform[lane + 1]) * input_row[lane + 1];
        }
        *output_row = (even_sum + odd_sum).into();
    }
}

/// The dot product of each vector of one block with each vector of another.
pub(super) type BlockGram = [[f64; BLOCK_WIDTH]; BLOCK_WIDTH];

/// Adds `leftᵀ first_right` to `grams[0]`, and `leftᵀ second_right` to `grams[1]`.
#[inline(always)]
pub(super) fn accumulate_grams<S: Simd>(
    simd: S,
    left: &[BlockRow],
    [first_right, second_right]: [&[BlockRow]; 2],
    grams: &mut [BlockGram; 2],
) {
    for lane_group in 0..BLOCK_WIDTH / 4 {
        let mut partial_sums = [[f32x16::splat(simd, 0.0); 4]; 2];
        for ((left_row, first_row), second_row) in left.iter().zip(first_right).zip(second_right) {
            for lane in 0..4 {
                let left_value = left_row[4 * lane_group + lane];
                partial_sums[0][lane] += load_row(simd, first_row) * left_value;
                partial_sums[1][lane] += load_row(simd, second_row) * left_value;
            }
        }
        for (gram, partial_rows) in grams.iter_mut().zip(partial_sums) {
            for (gram_row, partial_row) in gram[4 * lane_group..].iter_mut().zip(partial_rows) {
                for (sum, value) in gram_row.iter_mut().zip(BlockRow::from(partial_row)) {
                    *sum += f64::from(value);
                }
            }
        }
    }
}
