//! Discretization of eigenvectors by orthogonal rotation (Yu and Shi, ICCV 2003).

use rayon::prelude::*;

use super::DenseSolver;
use super::Eigenpairs;
use super::affinity::sum_values;
use super::dense::DenseMatrix;
use super::vector_block::{
    BLOCK_WIDTH, BlockRow, BlockTransform, NODES_PER_TASK, VectorBlock, accumulate_transformed,
    extract_transform,
};
use crate::numeric::simd::vectorized;
use crate::{Control, Result, memory};

const MAX_ITERATIONS: usize = 20;

/// The iteration stops when the objective improves by less than this fraction.
const RELATIVE_TOLERANCE: f64 = 1e-4;

/// Returns a class for each node, with one class per eigenvector. A class may be empty.
///
/// This alternates between assigning each node to the nearest row of a rotation matrix, and fitting
/// the rotation to the assignment.
pub(super) fn discretize_eigenvectors(
    eigenpairs: Eigenpairs,
    solver: &dyn DenseSolver,
    control: Control,
) -> Result<Vec<u32>> {
    let class_count = eigenpairs.values.len();
    let mut embedding = eigenpairs.blocks;
    normalize_rows(&mut embedding, class_count)?;
    let mut rotation = initialize_rotation(&embedding, class_count, control)?;
    let mut classes = memory::allocate_zeroed(embedding[0].len())?;
    let mut previous_objective = 0.0;
    for iteration in 0..MAX_ITERATIONS {
        control.report_progress(iteration, MAX_ITERATIONS)?;
        let class_sums = assign_classes(&embedding, &rotation, &mut classes, control)?;
        let (fitted_rotation, objective) = solve_procrustes(&class_sums, solver)?;
        if objective - previous_objective < RELATIVE_TOLERANCE * objective {
            break;
        }
        rotation = fitted_rotation;
        previous_objective = objective;
    }
    Ok(classes)
}

/// Returns S (SᵀS)^(−½), the orthogonal matrix nearest to S = `matrix`, and the sum of the singular
/// values of S.
fn solve_procrustes(matrix: &DenseMatrix, solver: &dyn DenseSolver) -> Result<(DenseMatrix, f64)> {
    let size = matrix.row_count;
    let gram = matrix.transpose()?.multiply(matrix)?;
    let (eigenvalues, eigenvectors) = gram.into_eigenpairs(solver)?;
    // Dividing by infinity drops the null space.
    let min_eigenvalue = 1e-14 * eigenvalues[size - 1];
    let get_divisor = |i: usize| {
        if eigenvalues[i] > min_eigenvalue { eigenvalues[i].sqrt() } else { f64::INFINITY }
    };
    let scaled_vectors =
        DenseMatrix::from_fn(size, size, |i, j| eigenvectors[i][j] / get_divisor(i))?;
    let inverse_sqrt = eigenvectors.transpose()?.multiply(&scaled_vectors)?;
    let singular_value_sum = eigenvalues.iter().map(|value| value.max(0.0).sqrt()).sum();
    Ok((matrix.multiply(&inverse_sqrt)?, singular_value_sum))
}

/// Scales the first `dimension` coordinates of each node to unit norm, and zeroes the others.
fn normalize_rows(embedding: &mut [VectorBlock], dimension: usize) -> Result<()> {
    let mut squared_norms = memory::allocate_zeroed::<f64>(embedding[0].len())?;
    for (block_index, block) in embedding.iter_mut().enumerate() {
        let used_lanes = BLOCK_WIDTH.min(dimension - block_index * BLOCK_WIDTH);
        let rows = block.par_iter_mut().zip(&mut squared_norms).with_min_len(NODES_PER_TASK);
        rows.for_each(|(row, squared_norm)| {
            row[used_lanes..].fill(0.0);
            *squared_norm += row.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>();
        });
    }
    for block in embedding {
        let rows = block.par_iter_mut().zip(&squared_norms).with_min_len(NODES_PER_TASK);
        rows.for_each(|(row, squared_norm)| {
            let inverse_norm = squared_norm.sqrt().max(1e-30).recip() as f32;
            *row = row.map(|value| value * inverse_norm);
        });
    }
    Ok(())
}

/// Returns the coordinates of `class_count` nodes, each chosen to be as orthogonal as possible to
/// the previous ones.
fn initialize_rotation(
    embedding: &[VectorBlock],
    class_count: usize,
    control: Control,
) -> Result<DenseMatrix> {
    let blocks: Vec<&[BlockRow]> = embedding.iter().map(|block| &**block).collect();
    let node_count = blocks[0].len();
    // For each node, the sum of its absolute dot products with the selected nodes.
    let mut overlaps = memory::allocate_zeroed::<f32>(node_count)?;
    let mut selected_nodes = vec![node_count / 2];
    while selected_nodes.len() < class_count {
        control.check_cancellation()?;
        let last_selected = selected_nodes[selected_nodes.len() - 1];
        let nodes = overlaps.par_iter_mut().enumerate().with_min_len(NODES_PER_TASK);
        let keys = nodes.map(|(node, overlap)| {
            let lane_sums = blocks.iter().fold([0.0; BLOCK_WIDTH], |sums: BlockRow, block| {
                let row = &block[node];
                let selected_row = &block[last_selected];
                std::array::from_fn(|lane| sums[lane] + row[lane] * selected_row[lane])
            });
            *overlap += sum_values(&lane_sums).abs();
            (overlap.to_bits(), node)
        });
        selected_nodes.push(keys.min().map_or(last_selected, |(_, node)| node));
    }
    DenseMatrix::from_fn(class_count, class_count, |class, j| {
        blocks[j / BLOCK_WIDTH][selected_nodes[class]][j % BLOCK_WIDTH].into()
    })
}

/// Assigns each node to the nearest row of `rotation`. Returns the sum of the coordinates of the
/// nodes in each class.
fn assign_classes(
    embedding: &[VectorBlock],
    rotation: &DenseMatrix,
    classes: &mut [u32],
    control: Control,
) -> Result<DenseMatrix> {
    let class_count = rotation.row_count;
    let block_count = embedding.len();
    let transforms: Vec<BlockTransform> = (0..block_count * block_count)
        .map(|index| extract_transform(rotation, index % block_count, index / block_count))
        .collect();
    let tasks = classes.par_chunks_mut(NODES_PER_TASK).enumerate().map(|(task_index, classes)| {
        control.check_cancellation()?;
        let first_node = task_index * NODES_PER_TASK;
        let nodes = first_node..first_node + classes.len();
        let mut best_scores = vec![f32::NEG_INFINITY; classes.len()];
        let mut scores = vec![[0.0; BLOCK_WIDTH]; classes.len()];
        for (output_block, transforms) in transforms.chunks(block_count).enumerate() {
            scores.fill([0.0; BLOCK_WIDTH]);
            vectorized!(simd => for (block, transform) in embedding.iter().zip(transforms) {
                accumulate_transformed(simd, &block[nodes.clone()], transform, &mut scores);
            });
            for ((class, best_score), scores) in
                classes.iter_mut().zip(&mut best_scores).zip(&scores)
            {
                for (candidate, &score) in (output_block * BLOCK_WIDTH..class_count).zip(scores) {
                    if score > *best_score {
                        *class = candidate as u32;
                        *best_score = score;
                    }
                }
            }
        }
        let mut class_sums = vec![[0.0f32; BLOCK_WIDTH]; class_count * block_count];
        for (block_index, block) in embedding.iter().enumerate() {
            for (&class, row) in classes.iter().zip(&block[nodes.clone()]) {
                let sums = &mut class_sums[class as usize * block_count + block_index];
                for (sum, value) in sums.iter_mut().zip(row) {
                    *sum += value;
                }
            }
        }
        Ok(class_sums)
    });
    let task_sums = tasks.collect::<Result<Vec<_>>>()?;
    DenseMatrix::from_fn(class_count, class_count, |class, j| {
        let index = class * block_count + j / BLOCK_WIDTH;
        task_sums.iter().map(|sums| f64::from(sums[index][j % BLOCK_WIDTH])).sum()
    })
}
