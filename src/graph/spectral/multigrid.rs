//! The multigrid preconditioner: one V-cycle, which approximates the inverse of L + σM.

use super::DenseSolver;
use super::dense::DenseMatrix;
use super::multigrid_level::MultigridLevel;
use super::vector_block::{BLOCK_WIDTH, BlockRow, VectorBlock, multiply_row, set_rows};
use crate::{Control, Result};

/// The relaxation factor of the damped Jacobi smoother.
const JACOBI_DAMPING: f32 = 0.85;

/// All eigenpairs of the coarsest level, except for the indicator vectors of its components.
pub(super) struct CoarseSpectrum {
    pub eigenvalues: Vec<f64>,
    /// One eigenvector per row.
    pub eigenvectors: DenseMatrix,
}

impl CoarseSpectrum {
    pub(super) fn new(
        level: &MultigridLevel,
        component_count: usize,
        solver: &dyn DenseSolver,
    ) -> Result<Self> {
        let node_count = level.node_count();
        let laplacian = build_dense_laplacian(level)?;
        let sqrt_masses: Vec<f64> =
            level.masses.iter().map(|&mass| f64::from(mass).sqrt()).collect();
        let indicator_values = level.compute_indicator_values(component_count);
        // Deflating the indicators to the eigenvalue -1 separates them from other values near 0.
        let deflated = DenseMatrix::from_fn(node_count, node_count, |i, j| {
            let component = level.component_labels[i];
            let is_same_component = component == level.component_labels[j];
            let indicator =
                if is_same_component { indicator_values[component as usize] } else { 0.0 };
            let scale = sqrt_masses[i] * sqrt_masses[j];
            laplacian[i][j] / scale - scale * indicator * indicator
        })?;
        let (mut eigenvalues, scaled_vectors) = deflated.into_eigenpairs(solver)?;
        eigenvalues.drain(..component_count);
        let eigenvectors = DenseMatrix::from_fn(eigenvalues.len(), node_count, |i, node| {
            scaled_vectors[component_count + i][node] / sqrt_masses[node]
        })?;
        let mut spectrum = Self { eigenvalues, eigenvectors };
        spectrum.recompute_low_mass_entries(&laplacian, &sqrt_masses);
        Ok(spectrum)
    }

    /// Recomputes the entries of nodes of very low mass from their rows of (L − μM)y = 0. The
    /// division by `sqrt_masses` has amplified their rounding errors.
    fn recompute_low_mass_entries(&mut self, laplacian: &DenseMatrix, sqrt_masses: &[f64]) {
        let max_sqrt_mass = sqrt_masses.iter().copied().fold(0.0, f64::max);
        let low_mass_nodes = sqrt_masses
            .iter()
            .enumerate()
            .filter(|&(_, &sqrt_mass)| sqrt_mass < 1e-9 * max_sqrt_mass);
        for (node, &sqrt_mass) in low_mass_nodes {
            for (i, eigenvalue) in self.eigenvalues.iter().enumerate() {
                let pivot = laplacian[node][node] - eigenvalue * sqrt_mass * sqrt_mass;
                let is_well_conditioned = pivot > 0.1 * sqrt_mass * sqrt_mass;
                if is_well_conditioned {
                    let terms = laplacian[node].iter().zip(&self.eigenvectors[i]).enumerate();
                    let off_diagonal_sum: f64 = terms
                        .filter(|&(column, _)| column != node)
                        .map(|(_, (coefficient, entry))| coefficient * entry)
                        .sum();
                    self.eigenvectors[i][node] = -off_diagonal_sum / pivot;
                }
            }
        }
    }

    /// Solves (L + `shift` M) `solution` = `rhs` in the span of the eigenvectors.
    fn solve_shifted(&self, shift: f32, rhs: &[BlockRow], solution: &mut [BlockRow]) {
        let mut sums = vec![[0.0; BLOCK_WIDTH]; solution.len()];
        for (i, eigenvalue) in self.eigenvalues.iter().enumerate() {
            let eigenvector = &self.eigenvectors[i];
            let mut projections = [0.0; BLOCK_WIDTH];
            for (rhs_row, entry) in rhs.iter().zip(eigenvector) {
                for (projection, &value) in projections.iter_mut().zip(rhs_row) {
                    *projection += entry * f64::from(value);
                }
            }
            let shifted_eigenvalue = eigenvalue.max(0.0) + f64::from(shift);
            let coefficients = projections.map(|projection| projection / shifted_eigenvalue);
            for (sum_row, entry) in sums.iter_mut().zip(eigenvector) {
                for (sum, coefficient) in sum_row.iter_mut().zip(coefficients) {
                    *sum += entry * coefficient;
                }
            }
        }
        for (solution_row, sum_row) in solution.iter_mut().zip(sums) {
            *solution_row = sum_row.map(|sum| sum as f32);
        }
    }
}

/// Returns the Laplacian of `level`. Each stored entry contributes half of its edge, so the result
/// is exactly symmetric.
fn build_dense_laplacian(level: &MultigridLevel) -> Result<DenseMatrix> {
    let node_count = level.node_count();
    let mut laplacian = DenseMatrix::zeros(node_count, node_count)?;
    for node in 0..node_count {
        for (neighbor, weight) in level.graph.entries(node) {
            let half_weight = f64::from(weight) / 2.0;
            laplacian[node][node] += half_weight;
            laplacian[neighbor][neighbor] += half_weight;
            laplacian[node][neighbor] -= half_weight;
            laplacian[neighbor][node] -= half_weight;
        }
    }
    Ok(laplacian)
}

/// The scratch buffers for one level of a V-cycle.
pub(super) struct CycleBuffers {
    /// The right-hand side.
    pub rhs: VectorBlock,
    iterate: VectorBlock,
    solution: VectorBlock,
}

impl CycleBuffers {
    /// Allocates the buffers. Pages that a cycle never touches use no physical memory.
    pub(super) fn new(level: &MultigridLevel) -> Result<Self> {
        let allocate_block = || VectorBlock::zeros(level.node_count());
        Ok(Self { rhs: allocate_block()?, iterate: allocate_block()?, solution: allocate_block()? })
    }
}

/// The preconditioner for the first of `levels`.
#[derive(Clone, Copy)]
pub(super) struct VCycle<'a> {
    pub levels: &'a [MultigridLevel<'a>],
    /// The spectrum of the last level, or `None` if coarsening stalled while it was still large.
    pub spectrum: Option<&'a CoarseSpectrum>,
    /// The shift σ.
    pub shift: f32,
    pub control: Control<'a>,
}

impl VCycle<'_> {
    /// Sets `output` to an approximation of (L + σM)⁻¹ `buffers[0].rhs`.
    pub(super) fn apply(self, buffers: &mut [CycleBuffers], output: &mut [BlockRow]) -> Result<()> {
        let Self { levels, shift, control, .. } = self;
        let (fine_buffers, coarse_buffers) = buffers.split_at_mut(1);
        let rhs = &*fine_buffers[0].rhs;
        let iterate = &mut *fine_buffers[0].iterate;
        if levels.len() == 1
            && let Some(spectrum) = self.spectrum
        {
            spectrum.solve_shifted(shift, rhs, output);
            return Ok(());
        }
        let level = &levels[0];
        let masses = &*level.masses;
        let diagonal = &*level.jacobi_diagonal;
        let compute_step_size =
            |node: usize| JACOBI_DAMPING / (diagonal[node] + shift * masses[node]).max(1e-35);

        // Pre-smoothing, starting from zero.
        set_rows!(iterate, control, |simd, node, _| {
            load_row(simd, &rhs[node]) * compute_step_size(node)
        })?;

        // Coarse-grid correction, with `output` as the buffer for the residual.
        if let Some(coarse_level) = levels.get(1) {
            let smoothed = &*iterate;
            set_rows!(output, control, level * smoothed, |simd, node, product| {
                let shift_term = load_row(simd, &smoothed[node]) * (shift * masses[node]);
                load_row(simd, &rhs[node]) - product - shift_term
            })?;
            let residual = &*output;
            set_rows!(coarse_buffers[0].rhs, control, |simd, seed, _| {
                multiply_row(simd, &coarse_level.restriction, seed, residual)
            })?;
            let mut coarse_solution = std::mem::take(&mut coarse_buffers[0].solution);
            let coarse_cycle = Self { levels: &levels[1..], ..self };
            coarse_cycle.apply(coarse_buffers, &mut coarse_solution)?;
            let correction = &*coarse_solution;
            set_rows!(iterate, control, |simd, node, previous| {
                previous + multiply_row(simd, &coarse_level.interpolation, node, correction)
            })?;
            coarse_buffers[0].solution = coarse_solution;
        }

        // Post-smoothing.
        let corrected = &*iterate;
        set_rows!(output, control, level * corrected, |simd, node, product| {
            let current = load_row(simd, &corrected[node]);
            let shifted_product = product + current * (shift * masses[node]);
            current + (load_row(simd, &rhs[node]) - shifted_product) * compute_step_size(node)
        })
    }
}
