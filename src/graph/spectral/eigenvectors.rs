//! A multilevel solver for the smallest eigenpairs of (D − A)y = μDy.
//!
//! The graph is coarsened until it is small enough for a dense solver. The solution is then
//! interpolated back one level at a time and refined on each by LOBPCG, with a multigrid V-cycle
//! over the coarser levels as the preconditioner.

use std::ops::Range;

use super::lobpcg::{Lobpcg, set_indicator_vectors};
use super::multigrid::{CoarseSpectrum, CycleBuffers, VCycle};
use super::multigrid_level::MultigridLevel;
use super::vector_block::{BLOCK_WIDTH, VectorBlock, allocate_blocks, multiply_row, set_rows};
use super::{Affinity, DenseSolver, Eigenpairs, SymmetricQr};
use crate::error::{require, require_positive};
use crate::{Control, Error, Grid, Result, memory};

/// The smallest difference between eigenvalues that `f32` vectors can resolve.
const ABSOLUTE_TOLERANCE: f64 = 1e-12;

/// The preconditioner's shift σ, as a fraction of the largest Ritz value. It prevents eigenvalues
/// near 0 from dominating the corrections.
const RELATIVE_SHIFT: f64 = 0.05;

/// A nearly disconnected graph has a tiny σ. The V-cycle then amplifies rounding errors along the
/// many eigenvectors with values near 0, until those errors hide the rest of each correction and
/// the iteration stalls. So after [`UNSTABILIZED_ITERATIONS`], every second iteration uses at least
/// this shift.
const STABILIZING_SHIFT: f64 = 1e-6;
/// The number of iterations in which most graphs converge.
const UNSTABILIZED_ITERATIONS: usize = 4;

/// Error estimates are multiplied by this, because a V-cycle underestimates the exact inverse.
const ERROR_SAFETY_FACTOR: f64 = 2.0;

/// The number of iterations between reorthonormalizations of the vectors.
const RESTART_INTERVAL: usize = 16;

/// The vectors are also reorthonormalized after an update that amplifies rounding errors by more
/// than this factor.
const MAX_ERROR_AMPLIFICATION: f64 = 50.0;

/// Coarse levels can entirely miss an eigenvector with a larger eigenvalue than this. Initial
/// vectors that may lack one are perturbed with noise, and iterated to [`NONSMOOTH_TOLERANCE`].
const MAX_SMOOTH_EIGENVALUE: f64 = 0.02;
/// A tolerance that is tight enough for a missing eigenvector to emerge from the noise.
const NONSMOOTH_TOLERANCE: f64 = 1e-4;

/// The options of [`eigenvectors`].
///
/// ```
/// # use partita::graph::spectral::{Affinity, AffinityMatrix, EigenvectorOptions, eigenvectors};
/// # use partita::Control;
/// # let weights = [9.0, 9.0, 1.0, 1.0, 9.0, 9.0];
/// # let matrix = AffinityMatrix::new(&[0, 1, 3, 5, 6], &[1, 0, 2, 1, 3, 2], &weights)?;
/// # let graph = Affinity::new(matrix, Control::NONE)?;
/// // `graph` is a chain of four nodes, with weights 9, 1 and 9.
/// let options = EigenvectorOptions::default().with_tolerance(1e-4);
/// let eigenpairs = eigenvectors(&graph, 2, &options, Control::NONE)?;
/// assert!((eigenpairs.values()[1] - 0.1).abs() < 1e-4);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct EigenvectorOptions {
    /// The maximum relative error of each eigenvalue.
    pub tolerance: f64,
    /// The maximum number of LOBPCG iterations on the finest level.
    pub max_iter: usize,
    /// The grid whose pixels are the nodes. If set, the eigenvectors are approximated by DNCuts
    /// (Arbeláez et al., CVPR 2014).
    pub decimate: Option<Grid>,
    /// The seed of the random initial vectors, which are used if the graph does not coarsen well.
    pub seed: u64,
}

impl Default for EigenvectorOptions {
    fn default() -> Self {
        Self { tolerance: 0.01, max_iter: 500, decimate: None, seed: 0 }
    }
}

/// Computes the `eigenpair_count` smallest eigenvalues of (D − A)y = μDy, and their eigenvectors.
///
/// Each connected component contributes the eigenvalue 0 with its indicator vector. These come
/// first, by descending component volume. A node of degree 0 is excluded, and is 0 in every vector.
///
/// ```
/// use partita::Control;
/// use partita::graph::spectral::{Affinity, AffinityMatrix, EigenvectorOptions, eigenvectors};
///
/// // A path of four nodes, with a weak edge in the middle.
/// let weights = [1.0, 1.0, 0.01, 0.01, 1.0, 1.0];
/// let matrix = AffinityMatrix::new(&[0, 1, 3, 5, 6], &[1, 0, 2, 1, 3, 2], &weights)?;
/// let graph = Affinity::new(matrix, Control::NONE)?;
/// let eigenpairs = eigenvectors(&graph, 2, &EigenvectorOptions::default(), Control::NONE)?;
/// assert!((eigenpairs.values()[1] - 0.01 / 1.01).abs() < 1e-6);
/// let vectors = eigenpairs.vectors()?;
/// let fiedler: Vec<f64> = vectors.chunks(2).map(|row| row[1]).collect();
/// assert!(fiedler[0] * fiedler[1] > 0.0 && fiedler[1] * fiedler[2] < 0.0);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `eigenpair_count` is 0 or exceeds the number of nodes that have an edge, an option is out of
/// range, the iteration does not converge, an allocation fails, or the call is canceled.
pub fn eigenvectors(
    affinity: &Affinity,
    eigenpair_count: usize,
    options: &EigenvectorOptions,
    control: Control,
) -> Result<Eigenpairs> {
    eigenvectors_with_solver(affinity, eigenpair_count, options, &SymmetricQr, control)
}

/// Runs [`eigenvectors`] with a custom dense eigen-solver.
pub(crate) fn eigenvectors_with_solver(
    affinity: &Affinity,
    eigenpair_count: usize,
    options: &EigenvectorOptions,
    solver: &dyn DenseSolver,
    control: Control,
) -> Result<Eigenpairs> {
    require_positive("tolerance", options.tolerance)?;
    require(options.max_iter > 0, "max_iter", options.max_iter, "at least 1")?;
    let node_count = affinity.nodes();
    if let Some(grid) = &options.decimate {
        require(
            grid.pixels() == node_count,
            "decimate",
            format_args!("{:?}", grid.shape()),
            format_args!("a shape with {node_count} pixels"),
        )?;
    }
    let active_nodes = affinity.find_nodes_with_volume()?;
    let max_count = active_nodes.len();
    let expected = format_args!("from 1 to {max_count}, the number of nodes that have an edge");
    require(
        (1..=max_count).contains(&eigenpair_count),
        "eigenpair_count",
        eigenpair_count,
        expected,
    )?;

    let multilevel = MultilevelSolver { eigenpair_count, options, dense_solver: solver };
    if active_nodes.len() == node_count {
        return multilevel.solve(affinity, active_nodes, control);
    }
    let subgraph = affinity.extract_subgraph(&active_nodes, control.without_progress())?;
    let mut eigenpairs =
        multilevel.solve(&subgraph, memory::copy_slice(&active_nodes)?, control)?;
    for block in &mut eigenpairs.blocks {
        let mut full_block = VectorBlock::zeros(node_count)?;
        for (&node, &row) in active_nodes.iter().zip(block.iter()) {
            full_block[node as usize] = row;
        }
        *block = full_block;
    }
    Ok(eigenpairs)
}

struct MultilevelSolver<'a> {
    eigenpair_count: usize,
    options: &'a EigenvectorOptions,
    dense_solver: &'a dyn DenseSolver,
}

impl MultilevelSolver<'_> {
    /// Returns the number of blocks to iterate on. The additional guard vectors speed up the last
    /// requested ones, and capture eigenvectors that the coarse levels order incorrectly.
    fn block_count(&self) -> usize {
        let guard_count = (self.eigenpair_count / 4).max(8);
        (self.eigenpair_count + guard_count).div_ceil(BLOCK_WIDTH)
    }

    /// Returns the number of vectors to iterate on, including guard vectors.
    fn vector_count(&self) -> usize {
        self.block_count() * BLOCK_WIDTH
    }

    /// Returns the maximum size of a level that is passed to the dense solver.
    fn max_dense_nodes(&self) -> usize {
        (3 * self.vector_count()).max(128)
    }

    /// Solves a graph in which every node has positive volume. `node_pixels` is the pixel of each
    /// node in the grid of the `decimate` option.
    fn solve(
        &self,
        graph: &Affinity,
        node_pixels: Vec<u32>,
        control: Control,
    ) -> Result<Eigenpairs> {
        let weight_scale = graph.weight_scale;
        let (component_labels, component_count) = graph.label_components_by_volume(control)?;
        let mut levels = vec![MultigridLevel::from_affinity(graph, component_labels)?];
        let output_block_count = self.eigenpair_count.div_ceil(BLOCK_WIDTH);
        if component_count >= self.eigenpair_count {
            let mut blocks = allocate_blocks(output_block_count, graph.nodes())?;
            set_indicator_vectors(&levels[0], self.eigenpair_count, &mut blocks);
            return Ok(Eigenpairs {
                values: vec![0.0; self.eigenpair_count],
                blocks,
                weight_scale,
            });
        }

        self.add_decimated_levels(&mut levels, node_pixels, control.without_progress())?;
        // The level that is solved to the tolerance. Finer levels are only interpolated.
        let target_depth = levels.len() - 1;
        self.add_galerkin_levels(&mut levels, control.without_progress())?;
        let coarsest = &levels[levels.len() - 1];
        let spectrum = (coarsest.node_count() <= self.max_dense_nodes())
            .then(|| CoarseSpectrum::new(coarsest, component_count, self.dense_solver))
            .transpose()?;

        let initial_vectors = allocate_blocks(self.block_count(), coarsest.node_count())?;
        let mut lobpcg = Lobpcg::new(coarsest, component_count, initial_vectors);
        let mut initialized_count = component_count;
        let mut unsolved_levels = levels.len();
        if let Some(spectrum) = &spectrum {
            initialized_count = self.vector_count().min(coarsest.node_count());
            copy_spectrum(spectrum, component_count..initialized_count, &mut lobpcg);
            unsolved_levels -= 1;
        }
        let mut buffers: Vec<_> = levels.iter().map(CycleBuffers::new).collect::<Result<_>>()?;
        for depth in (0..unsolved_levels).rev() {
            let level = &levels[depth];
            let size_fraction = level.node_count() as f32 / graph.nodes() as f32;
            let stage_start = 0.1 + 0.3 * size_fraction;
            let control =
                control.for_stage(stage_start, stage_start + 0.6 * size_fraction * size_fraction);
            if let Some(coarse_level) = levels.get(depth + 1) {
                let vectors = interpolate_vectors(coarse_level, lobpcg.ritz_vectors, control)?;
                lobpcg = Lobpcg::new(level, component_count, vectors);
            }
            if depth >= target_depth || depth == 0 {
                self.orthonormalize_vectors(&mut lobpcg, initialized_count, control)?;
                initialized_count = self.vector_count();
            }
            if depth >= target_depth {
                let cycle = VCycle {
                    levels: &levels[depth..],
                    spectrum: spectrum.as_ref(),
                    shift: 0.0,
                    control,
                };
                self.refine_vectors(
                    &mut lobpcg,
                    cycle,
                    &mut buffers[depth..],
                    depth == target_depth,
                )?;
            }
        }

        let Lobpcg { ritz_values, ritz_vectors: mut blocks, .. } = lobpcg;
        set_indicator_vectors(&levels[0], component_count, &mut blocks);
        blocks.truncate(output_block_count);
        let requested_values = &ritz_values[..self.eigenpair_count];
        let values = requested_values.iter().map(|value| value.clamp(0.0, 2.0)).collect();
        Ok(Eigenpairs { values, blocks, weight_scale })
    }

    /// Appends up to two levels of DNCuts, if the `decimate` option is set.
    fn add_decimated_levels(
        &self,
        levels: &mut Vec<MultigridLevel>,
        mut node_pixels: Vec<u32>,
        control: Control,
    ) -> Result<()> {
        let Some(grid) = &self.options.decimate else { return Ok(()) };
        for stride in [2, 4] {
            let level =
                levels[levels.len() - 1].decimate(grid, &mut node_pixels, stride, control)?;
            if level.node_count() <= self.max_dense_nodes() {
                break;
            }
            levels.push(level);
        }
        Ok(())
    }

    /// Appends coarser levels until one is small enough for the dense solver or coarsening stalls.
    fn add_galerkin_levels(
        &self,
        levels: &mut Vec<MultigridLevel>,
        control: Control,
    ) -> Result<()> {
        while let Some(coarsest) = levels.last()
            && coarsest.node_count() > self.max_dense_nodes()
            && let Some(level) = coarsest.coarsen(control)?
        {
            levels.push(level);
        }
        Ok(())
    }

    /// Orthonormalizes the vectors, after filling all but the first `valid_count` with noise.
    fn orthonormalize_vectors(
        &self,
        lobpcg: &mut Lobpcg,
        mut valid_count: usize,
        control: Control,
    ) -> Result<()> {
        for attempt in 1..8 {
            lobpcg.add_noise(valid_count, 1.0, self.options.seed.wrapping_mul(8) | attempt);
            valid_count = lobpcg.restart(self.dense_solver, control)?;
            if valid_count == lobpcg.ritz_values.len()
                && lobpcg.error_amplification < MAX_ERROR_AMPLIFICATION
            {
                return Ok(());
            }
        }
        Err(Error::NumericalFailure { operation: "the orthonormalization of the eigenvectors" })
    }

    /// Runs LOBPCG until convergence on the target level, and for one iteration on other levels.
    fn refine_vectors(
        &self,
        lobpcg: &mut Lobpcg,
        mut cycle: VCycle,
        buffers: &mut [CycleBuffers],
        is_target_level: bool,
    ) -> Result<()> {
        let block_count = self.block_count();
        let vector_count = self.vector_count();
        let control = cycle.control;
        let max_iterations = if is_target_level { self.options.max_iter } else { 1 };
        let mut tolerance = self.options.tolerance;
        let may_miss_vectors =
            is_target_level && lobpcg.ritz_values[self.eigenpair_count - 1] > MAX_SMOOTH_EIGENVALUE;
        if may_miss_vectors {
            lobpcg.add_noise(0, 0.3, self.options.seed.wrapping_mul(8));
            self.orthonormalize_vectors(lobpcg, vector_count, control)?;
            tolerance = tolerance.min(NONSMOOTH_TOLERANCE);
        }
        let mut active_blocks = block_count;
        for iteration in 1..=max_iterations {
            let max_ritz_value = lobpcg.ritz_values[vector_count - 1];
            let shift = (RELATIVE_SHIFT * max_ritz_value).max(10.0 * ABSOLUTE_TOLERANCE);
            let is_stabilized = iteration > UNSTABILIZED_ITERATIONS
                && iteration % 2 == 1
                && shift < STABILIZING_SHIFT;
            cycle.shift = if is_stabilized { STABILIZING_SHIFT } else { shift } as f32;
            let residual_energies = lobpcg.precondition_residuals(active_blocks, cycle, buffers)?;
            let unconverged_count =
                self.count_unconverged(&lobpcg.ritz_values, &residual_energies, shift, tolerance);
            lobpcg.update_ritz_pairs(block_count, self.dense_solver, control)?;
            if !may_miss_vectors {
                active_blocks = unconverged_count.max(self.eigenpair_count).div_ceil(BLOCK_WIDTH);
            }
            let needs_restart = iteration.is_multiple_of(RESTART_INTERVAL)
                || lobpcg.error_amplification > MAX_ERROR_AMPLIFICATION;
            if is_target_level && needs_restart {
                self.orthonormalize_vectors(lobpcg, vector_count, control)?;
            }
            // The larger shift of a stabilized iteration underestimates the errors.
            if unconverged_count == 0 && !is_stabilized {
                return Ok(());
            }
            control.report_progress(iteration, iteration + 2)?;
        }
        if is_target_level {
            Err(Error::NotConverged { iterations: max_iterations })
        } else {
            Ok(())
        }
    }

    /// Returns the length of the shortest prefix of the vectors that contains every vector whose
    /// error may still change the result.
    fn count_unconverged(
        &self,
        ritz_values: &[f64],
        residual_energies: &[f64],
        shift: f64,
        tolerance: f64,
    ) -> usize {
        let last_requested_value = ritz_values[self.eigenpair_count - 1];
        let max_value = ritz_values[ritz_values.len() - 1];
        let is_unconverged = |(vector, (&value, &energy)): (usize, (&f64, &f64))| {
            let energy = ERROR_SAFETY_FACTOR * energy.abs();
            let reference_value = value.min(last_requested_value);
            // The error is quadratic in the residual if there is a gap to the remaining spectrum.
            let quadratic_bound = energy * (max_value + shift) / (max_value - reference_value);
            let linear_bound = (energy * (value + shift)).sqrt();
            let error = quadratic_bound.min(linear_bound);
            let max_error = tolerance * reference_value + ABSOLUTE_TOLERANCE;
            // A guard vector matters only if it could move below the last requested value.
            let margin =
                if vector < self.eigenpair_count { 0.0 } else { value - last_requested_value };
            error.is_nan() || error > max_error + margin
        };
        let mut vectors = ritz_values.iter().zip(residual_energies).enumerate();
        vectors.rposition(is_unconverged).map_or(0, |vector| vector + 1)
    }
}

/// Sets the Ritz pairs with the indices `vectors` to the first eigenpairs of `spectrum`.
fn copy_spectrum(spectrum: &CoarseSpectrum, vectors: Range<usize>, lobpcg: &mut Lobpcg) {
    for (source_index, vector) in vectors.enumerate() {
        lobpcg.ritz_values[vector] = spectrum.eigenvalues[source_index];
        let block = &mut lobpcg.ritz_vectors[vector / BLOCK_WIDTH];
        for (row, &value) in block.iter_mut().zip(&spectrum.eigenvectors[source_index]) {
            row[vector % BLOCK_WIDTH] = value as f32;
        }
    }
}

/// Interpolates `coarse_blocks` from `coarse_level` to the next finer level.
fn interpolate_vectors(
    coarse_level: &MultigridLevel,
    coarse_blocks: Vec<VectorBlock>,
    control: Control,
) -> Result<Vec<VectorBlock>> {
    let interpolation = &coarse_level.interpolation;
    let mut fine_blocks = allocate_blocks(coarse_blocks.len(), interpolation.rows())?;
    for (fine_block, coarse_block) in fine_blocks.iter_mut().zip(coarse_blocks) {
        let coarse_rows = &*coarse_block;
        set_rows!(fine_block, control, |simd, node, _| {
            multiply_row(simd, interpolation, node, coarse_rows)
        })?;
    }
    Ok(fine_blocks)
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;
    use crate::graph::Csr;

    /// A path of n nodes has the eigenvalues 1 − cos(πk / (n − 1)), and cosines as eigenvectors.
    #[test]
    fn path_graph_matches_closed_form() -> Result<()> {
        // The larger graph exceeds the dense solver's size, and so is coarsened.
        for node_count in [20usize, 300] {
            let create_row =
                |i: usize| (0..node_count).map(|j| f32::from(i.abs_diff(j) == 1)).collect();
            let rows: Vec<Vec<f32>> = (0..node_count).map(create_row).collect();
            let graph = Affinity::from_edges(Csr::from_dense(&rows))?;
            let options = EigenvectorOptions::default().with_tolerance(1e-4);
            let eigenpairs = eigenvectors(&graph, 5, &options, Control::NONE)?;
            let vectors = eigenpairs.vectors()?;
            for (k, value) in eigenpairs.values().iter().enumerate() {
                let frequency = PI * k as f64 / (node_count - 1) as f64;
                let expected = 1.0 - frequency.cos();
                assert!((value - expected).abs() <= 1e-4 * expected, "{value} != {expected}");
                for (node, row) in vectors.chunks(5).enumerate() {
                    assert!((row[k] / vectors[k] - (frequency * node as f64).cos()).abs() < 0.01);
                }
            }
        }
        Ok(())
    }
}
