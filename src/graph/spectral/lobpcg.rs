//! The locally optimal block preconditioned conjugate gradient method (LOBPCG) on one multigrid
//! level (Knyazev, SIAM Journal on Scientific Computing 2001).

use rayon::prelude::*;

use super::DenseSolver;
use super::dense::DenseMatrix;
use super::multigrid::{CycleBuffers, VCycle};
use super::multigrid_level::MultigridLevel;
use super::rayleigh_ritz::{GramMatrices, compute_ritz_pairs};
use super::vector_block::{
    BLOCK_WIDTH, BlockGram, BlockRow, BlockTransform, NODES_PER_CHUNK, NODES_PER_TASK, VectorBlock,
    accumulate_grams, accumulate_transformed, allocate_blocks, extract_transform, load_row,
    set_rows,
};
use crate::numeric::random::SplitMix64;
use crate::numeric::simd::vectorized;
use crate::numeric::task_chunks::split_into_task_chunks;
use crate::{Control, Result, memory};

/// The state of the iteration. Its search basis is the concatenation of `ritz_vectors`,
/// `corrections` and `search_directions` (X, W and P in the literature).
pub(super) struct Lobpcg<'a> {
    level: &'a MultigridLevel<'a>,
    /// The first this many vectors are locked to the indicator vectors of the components.
    component_count: usize,
    pub ritz_values: Vec<f64>,
    pub ritz_vectors: Vec<VectorBlock>,
    /// The factor by which the last update may have amplified the rounding errors in the inner
    /// products of the Ritz vectors.
    pub error_amplification: f64,
    /// The magnitude of the terms that each Ritz value has been summed from since the last restart.
    term_magnitudes: Vec<f64>,
    /// The preconditioned residuals.
    corrections: Vec<VectorBlock>,
    /// The contribution of the last update to the Ritz vectors.
    search_directions: Vec<VectorBlock>,
}

impl<'a> Lobpcg<'a> {
    pub(super) fn new(
        level: &'a MultigridLevel,
        component_count: usize,
        initial_vectors: Vec<VectorBlock>,
    ) -> Self {
        let vector_count = initial_vectors.len() * BLOCK_WIDTH;
        Self {
            level,
            component_count,
            ritz_values: vec![0.0; vector_count],
            ritz_vectors: initial_vectors,
            error_amplification: 1.0,
            term_magnitudes: vec![0.0; vector_count],
            corrections: Vec::new(),
            search_directions: Vec::new(),
        }
    }

    /// Adds noise with an M-norm of about `noise_norm` to each vector from `first_vector` on.
    pub(super) fn add_noise(&mut self, first_vector: usize, noise_norm: f32, seed: u64) {
        let masses = &*self.level.masses;
        let amplitude = noise_norm * (3.0 / masses.len() as f32).sqrt();
        let blocks = self.ritz_vectors.iter_mut().enumerate().skip(first_vector / BLOCK_WIDTH);
        for (block_index, block) in blocks {
            block.par_iter_mut().enumerate().with_min_len(NODES_PER_TASK).for_each(
                |(node, row)| {
                    let node_amplitude = amplitude / masses[node].sqrt();
                    for (vector, value) in (block_index * BLOCK_WIDTH..).zip(row) {
                        if vector >= first_vector {
                            let key = (vector as u64) << 32 | node as u64;
                            *value += node_amplitude * hash_to_noise(seed, key);
                        }
                    }
                },
            );
        }
    }

    /// Orthonormalizes the vectors and recomputes their Ritz values. Returns the number of linearly
    /// independent vectors. The remaining vectors are set to 0.
    pub(super) fn restart(&mut self, solver: &dyn DenseSolver, control: Control) -> Result<usize> {
        set_indicator_vectors(self.level, self.component_count, &mut self.ritz_vectors);
        self.search_directions.clear();
        self.corrections.clear();
        self.update_ritz_pairs(0, solver, control)
    }

    /// Applies the preconditioner T to the residual r of each vector in the first `block_count`
    /// blocks. Returns rᵀTr for each.
    pub(super) fn precondition_residuals(
        &mut self,
        block_count: usize,
        cycle: VCycle,
        buffers: &mut [CycleBuffers],
    ) -> Result<Vec<f64>> {
        let level = self.level;
        let masses = &*level.masses;
        self.corrections.truncate(block_count);
        let missing_count = block_count - self.corrections.len();
        self.corrections.extend(allocate_blocks(missing_count, masses.len())?);
        let mut residual_energies = Vec::new();
        for (block_index, correction) in self.corrections.iter_mut().enumerate() {
            let vectors = &*self.ritz_vectors[block_index];
            let values: BlockRow = std::array::from_fn(|lane| {
                self.ritz_values[block_index * BLOCK_WIDTH + lane] as f32
            });
            set_rows!(buffers[0].rhs, cycle.control, level * vectors, |simd, node, product| {
                product - load_row(simd, &vectors[node]) * masses[node] * load_row(simd, &values)
            })?;
            cycle.apply(buffers, correction)?;
            residual_energies.extend(compute_dot_products(&buffers[0].rhs, correction));
        }
        Ok(residual_energies)
    }

    /// Runs the Rayleigh-Ritz procedure on the search basis, whose first `orthonormal_blocks`
    /// blocks must be orthonormal with known Ritz values. Returns the number of Ritz vectors.
    pub(super) fn update_ritz_pairs(
        &mut self,
        orthonormal_blocks: usize,
        solver: &dyn DenseSolver,
        control: Control,
    ) -> Result<usize> {
        let locked_count = self.component_count;
        let known_count = orthonormal_blocks * BLOCK_WIDTH;
        let mut gram = self.compute_gram_matrices(orthonormal_blocks, control)?;
        for (i, &value) in self.ritz_values[..known_count].iter().enumerate() {
            gram.stiffness[i][i] = value;
            gram.mass[i][i] = 1.0;
        }
        let orthonormal_count = locked_count.max(known_count);
        let (values, unlocked_coefficients) =
            compute_ritz_pairs(&gram, locked_count, orthonormal_count, solver)?;
        let vector_count = self.ritz_values.len().min(locked_count + values.len());
        self.ritz_values[locked_count..vector_count]
            .copy_from_slice(&values[..vector_count - locked_count]);
        let get_coefficient = |row: usize, column: usize| match row.checked_sub(locked_count) {
            Some(unlocked_row) => unlocked_coefficients[unlocked_row][column],
            None if row == column => 1.0,
            None => 0.0,
        };
        let basis_size = unlocked_coefficients.column_count;
        let coefficients = DenseMatrix::from_fn(vector_count, basis_size, get_coefficient)?;
        self.estimate_error_amplification(&gram, &coefficients, known_count);
        self.combine_basis(&coefficients, control)?;
        Ok(vector_count)
    }

    /// Updates `error_amplification` and `term_magnitudes` for the linear combinations in
    /// `coefficients`. The first `known_count` Ritz values were carried over and not recomputed.
    fn estimate_error_amplification(
        &mut self,
        gram: &GramMatrices,
        coefficients: &DenseMatrix,
        known_count: usize,
    ) {
        let basis_size = coefficients.column_count;
        let squared_norms: Vec<f64> = (0..basis_size).map(|j| gram.mass[j][j]).collect();
        let mut energies: Vec<f64> = (0..basis_size).map(|j| gram.stiffness[j][j]).collect();
        energies[..known_count].copy_from_slice(&self.term_magnitudes[..known_count]);
        self.error_amplification = 1.0;
        for i in self.component_count..coefficients.row_count {
            let sum_diagonal_terms = |diagonal: &[f64]| -> f64 {
                let terms = coefficients[i].iter().zip(diagonal);
                terms.map(|(coefficient, entry)| coefficient * coefficient * entry).sum()
            };
            self.term_magnitudes[i] = sum_diagonal_terms(&energies);
            let norm_amplification = sum_diagonal_terms(&squared_norms);
            let value_amplification = self.term_magnitudes[i] / (self.ritz_values[i].abs() + 1e-7);
            self.error_amplification =
                self.error_amplification.max(norm_amplification).max(value_amplification);
        }
    }

    /// Returns the Gram matrices of the search basis, with zeros for the inner products among its
    /// first `skipped_blocks` blocks.
    fn compute_gram_matrices(
        &self,
        skipped_blocks: usize,
        control: Control,
    ) -> Result<GramMatrices> {
        const MAX_TASKS: usize = 64;
        const CHUNK_LEN: usize = 2 * NODES_PER_CHUNK;
        let level = self.level;
        let masses = &*level.masses;
        let node_count = masses.len();
        let blocks =
            self.ritz_vectors.iter().chain(&self.corrections).chain(&self.search_directions);
        let basis: Vec<&[BlockRow]> = blocks.map(|block| &**block).collect();
        // The upper triangle, ordered so that each block is multiplied by L and M only once.
        let block_pairs: Vec<_> = (skipped_blocks..basis.len())
            .flat_map(|right| (0..=right).map(move |left| (left, right)))
            .collect();
        let task_len =
            node_count.div_ceil(MAX_TASKS).max(NODES_PER_TASK).next_multiple_of(NODES_PER_CHUNK);
        let compute_task_grams = |first_node: usize| {
            let mut pair_grams = memory::allocate_zeroed::<[BlockGram; 2]>(block_pairs.len())?;
            let end_node = node_count.min(first_node + task_len);
            let mut stiffness_buffer = VectorBlock::zeros(CHUNK_LEN)?;
            let mut mass_buffer = VectorBlock::zeros(CHUNK_LEN)?;
            let stiffness_product = &mut *stiffness_buffer;
            let mass_product = &mut *mass_buffer;
            for chunk_start in (first_node..end_node).step_by(CHUNK_LEN) {
                let chunk = chunk_start..end_node.min(chunk_start + CHUNK_LEN);
                control.check_cancellation()?;
                let pairs = block_pairs.iter().zip(&mut pair_grams);
                vectorized!(simd => for (&(left, right), grams) in pairs {
                    if left == 0 {
                        let output = &mut stiffness_product[..chunk.len()];
                        level.apply_laplacian(basis[right], chunk.start, output);
                        for (i, node) in chunk.clone().enumerate() {
                            let row = load_row(simd, &basis[right][node]);
                            mass_product[i] = (row * masses[node]).into();
                        }
                    }
                    let left_rows = &basis[left][chunk.clone()];
                    accumulate_grams(simd, left_rows, [stiffness_product, mass_product], grams);
                });
            }
            Ok(pair_grams)
        };
        let task_starts = (0..node_count).into_par_iter().step_by(task_len);
        let task_grams = task_starts.map(compute_task_grams).collect::<Result<Vec<_>>>()?;

        let basis_size = basis.len() * BLOCK_WIDTH;
        let assemble_matrix = |gram_index: usize| {
            let mut upper = DenseMatrix::zeros(basis_size, basis_size)?;
            for pair_grams in &task_grams {
                for (grams, &(left, right)) in pair_grams.iter().zip(&block_pairs) {
                    for (row, values) in (left * BLOCK_WIDTH..).zip(&grams[gram_index]) {
                        for (sum, value) in upper[row][right * BLOCK_WIDTH..].iter_mut().zip(values)
                        {
                            *sum += value;
                        }
                    }
                }
            }
            DenseMatrix::from_fn(basis_size, basis_size, |i, j| upper[i.min(j)][i.max(j)])
        };
        Ok(GramMatrices { stiffness: assemble_matrix(0)?, mass: assemble_matrix(1)? })
    }

    /// Replaces the Ritz vectors with the linear combinations of the search basis in
    /// `coefficients`, and stores the new search directions.
    fn combine_basis(&mut self, coefficients: &DenseMatrix, control: Control) -> Result<()> {
        let ritz_blocks = self.ritz_vectors.len();
        let active_blocks = self.corrections.len();
        let basis_blocks = ritz_blocks + active_blocks + self.search_directions.len();
        let transforms: Vec<BlockTransform> =
            memory::collect((0..ritz_blocks * basis_blocks).map(|index| {
                extract_transform(coefficients, index % basis_blocks, index / basis_blocks)
            }))?;
        let blocks = self
            .ritz_vectors
            .iter_mut()
            .chain(&mut self.corrections)
            .chain(&mut self.search_directions);
        let tasks = split_into_task_chunks(blocks.map(|block| &mut block[..]), NODES_PER_TASK);
        tasks.into_par_iter().try_for_each(|mut basis| {
            let mut outputs = allocate_blocks(ritz_blocks + active_blocks, NODES_PER_CHUNK)?;
            let row_count = basis[0].len();
            for chunk_start in (0..row_count).step_by(NODES_PER_CHUNK) {
                let chunk = chunk_start..row_count.min(chunk_start + NODES_PER_CHUNK);
                let (new_vectors, new_directions) = outputs.split_at_mut(ritz_blocks);
                let new_vectors = new_vectors.iter_mut().enumerate();
                vectorized!(simd => for (output_block, output) in new_vectors {
                    output.fill([0.0; BLOCK_WIDTH]);
                    for input_block in (0..basis_blocks).rev() {
                        // The partial sum without the old Ritz vectors is the new search direction.
                        if input_block + 1 == ritz_blocks && output_block < active_blocks {
                            new_directions[output_block].copy_from_slice(output);
                        }
                        let input = &basis[input_block][chunk.clone()];
                        let transform = &transforms[output_block * basis_blocks + input_block];
                        accumulate_transformed(simd, input, transform, output);
                    }
                });
                for (rows, output) in basis.iter_mut().zip(&outputs) {
                    rows[chunk.clone()].copy_from_slice(&output[..chunk.len()]);
                }
            }
            control.check_cancellation()
        })?;
        // The new search directions have overwritten the corrections.
        std::mem::swap(&mut self.corrections, &mut self.search_directions);
        Ok(())
    }
}

/// Sets the first `component_count` vectors of `blocks` to the normalized indicator vectors of the
/// first components.
pub(super) fn set_indicator_vectors(
    level: &MultigridLevel,
    component_count: usize,
    blocks: &mut [VectorBlock],
) {
    for (vector, value) in level.compute_indicator_values(component_count).into_iter().enumerate() {
        let block = &mut blocks[vector / BLOCK_WIDTH];
        for (row, &label) in block.iter_mut().zip(&level.component_labels) {
            row[vector % BLOCK_WIDTH] = if label as usize == vector { value as f32 } else { 0.0 };
        }
    }
}

/// Returns the dot product of each vector of `left` with the corresponding vector of `right`.
fn compute_dot_products(left: &[BlockRow], right: &[BlockRow]) -> [f64; BLOCK_WIDTH] {
    let sum_products = |(left, right): (&[BlockRow], &[BlockRow])| {
        left.iter().zip(right).fold([0.0; BLOCK_WIDTH], |sums: BlockRow, (left_row, right_row)| {
            std::array::from_fn(|lane| sums[lane] + left_row[lane] * right_row[lane])
        })
    };
    let tasks = left.par_chunks(NODES_PER_TASK).zip(right.par_chunks(NODES_PER_TASK));
    let task_sums: Vec<BlockRow> = tasks.map(sum_products).collect();
    std::array::from_fn(|lane| task_sums.iter().map(|sums| f64::from(sums[lane])).sum())
}

/// Returns a pseudorandom number from −1 to 1.
fn hash_to_noise(seed: u64, key: u64) -> f32 {
    let hash = SplitMix64::hash_index(key ^ seed.rotate_left(48));
    (hash >> 32) as i32 as f32 / 2_147_483_648.0
}
