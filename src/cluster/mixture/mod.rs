//! Gaussian mixture models, fitted by expectation-maximization (EM; Dempster, Laird and Rubin,
//! Journal of the Royal Statistical Society B 1977). Every method that needs a mixture uses these.

mod blocked_kernels;
mod covariance;
mod fitting;
mod kernels;
mod reduction;

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use rayon::prelude::*;

pub use self::covariance::Covariance;
pub(crate) use self::covariance::CovarianceStructure;
pub use self::fitting::{Components, GaussianMixtureOptions};
pub(crate) use self::fitting::{fit_mixture, select_mixture};
use self::kernels::{Assignment, EvaluationOutputs};
use super::batches::{POINTS_PER_BATCH, reduce_task_sums, split_into_tasks, split_range};
use super::label_order::{permute_rows, relabel_by_first_occurrence};
use super::points::Points;
use crate::error::{require, require_finite, require_length};
use crate::{Control, Result, memory};

/// The limit on each term of a cost, reached by a component of weight 0 or an extremely distant
/// point. A *cost* is the negative log of a component's weighted density.
const MAX_COST: f32 = 1e30;

// The layout of the sufficient statistics: the log-likelihood, then each component's moments.
const LOG_LIKELIHOOD_INDEX: usize = 0;
const MOMENTS_START: usize = 1;

/// The parameters of a mixture of K Gaussians in D dimensions.
///
/// ```
/// # use partita::{Control, cluster::Gaussians};
/// let weights = vec![0.5, 0.5];
/// let mixture = Gaussians { weights, means: vec![0.0, 10.0], covariances: vec![1.0, 1.0] };
/// assert_eq!(mixture.predict(&[9.0], 1, Control::NONE)?.labels(Control::NONE)?, [1]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Gaussians {
    /// The K mixing weights, which sum to 1. A component with no points has weight 0.
    pub weights: Vec<f64>,
    /// The means, as a row-major K × D array.
    pub means: Vec<f64>,
    /// The covariance matrices, as a row-major K × D × D array. Entries outside the blocks that the
    /// [`Covariance`] allows are 0.
    pub covariances: Vec<f64>,
}

impl Gaussians {
    pub(super) fn validate(&self, dim_count: usize) -> Result<()> {
        let Self { weights, means, covariances } = self;
        require(dim_count > 0, "dims", dim_count, "at least 1")?;
        require(!weights.is_empty(), "weights", "0 components", "non-empty")?;
        require_length("means", means.len(), weights.len().saturating_mul(dim_count))?;
        require_length("covariances", covariances.len(), means.len().saturating_mul(dim_count))?;
        for (name, values) in [("weights", weights), ("means", means), ("covariances", covariances)]
        {
            require_finite(name, values.iter().copied(), None)?;
        }
        let min_weight = weights.iter().copied().fold(0.0, f64::min);
        require(min_weight >= 0.0, "weights", min_weight, "at least 0")?;
        let matrices = covariances.chunks(dim_count * dim_count);
        let variances = matrices.flat_map(|matrix| matrix.iter().step_by(dim_count + 1));
        let min_variance = variances.copied().fold(0.0, f64::min);
        require(min_variance >= 0.0, "covariances", min_variance, "at least 0 on the diagonal")
    }
}

/// A Gaussian mixture with the precomputed terms that its evaluation needs.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Mixture {
    pub(crate) structure: CovarianceStructure,
    gaussians: Gaussians,
    /// The means, rounded to `f32`.
    centers: Vec<f32>,
    /// Each component's packed inverse Cholesky factor, divided by √2.
    whitening_matrices: Vec<f32>,
    /// Each component's cost at its mean.
    base_costs: Vec<f32>,
}

impl Mixture {
    /// Precomputes the terms. Equal `structure` and `gaussians` give a bit-identical mixture.
    pub(crate) fn new(structure: CovarianceStructure, gaussians: Gaussians) -> Result<Self> {
        let dim_count = structure.dim_count();
        gaussians.validate(dim_count)?;
        let Gaussians { weights, means, covariances } = &gaussians;

        let mut whitening_matrices =
            memory::with_capacity(weights.len() * structure.count_free_entries())?;
        let mut base_costs = memory::with_capacity(weights.len())?;
        for (&weight, covariance) in weights.iter().zip(covariances.chunks(dim_count * dim_count)) {
            let (entries, log_determinant) = structure.compute_inverse_cholesky(covariance)?;
            whitening_matrices.extend(entries.iter().map(|entry| (entry * FRAC_1_SQRT_2) as f32));
            let log_normalizer = 0.5 * (dim_count as f64 * TAU.ln() + log_determinant);
            base_costs.push(((log_normalizer - weight.ln()) as f32).min(MAX_COST));
        }
        let centers = memory::collect(means.iter().map(|&mean| mean as f32))?;
        Ok(Self { structure, gaussians, centers, whitening_matrices, base_costs })
    }

    /// Fits one Gaussian to each label in `0..component_count`, and ignores points with other
    /// labels. If all points are ignored, the components are identical and have mean 0.
    pub(crate) fn from_labels(
        points: &Points,
        labels: &[u32],
        component_count: usize,
        structure: CovarianceStructure,
        control: Control,
    ) -> Result<Self> {
        // Moments about the origin would lose the variance of a distant cluster to cancellation,
        // so a first pass estimates the means.
        let assignment = Assignment::Hard(labels);
        let mut first_pass = Self::from_means(structure.to_diagonal(), component_count, None)?;
        first_pass.update_parameters(points, assignment, control)?;
        let means = first_pass.gaussians.means;
        let mut mixture = Self::from_means(structure, component_count, Some(means))?;
        mixture.update_parameters(points, assignment, control)?;
        Ok(mixture)
    }

    /// Returns equally weighted components at `means`, or at the origin for `None`. Their
    /// covariances consist of the regularization alone.
    fn from_means(
        structure: CovarianceStructure,
        component_count: usize,
        means: Option<Vec<f64>>,
    ) -> Result<Self> {
        let dim_count = structure.dim_count();
        let means = match means {
            Some(means) => means,
            None => memory::allocate_zeroed(component_count.saturating_mul(dim_count))?,
        };
        let mut covariances = memory::allocate_zeroed(means.len().saturating_mul(dim_count))?;
        let matrices = covariances.chunks_mut(dim_count * dim_count);
        for (covariance, mean) in matrices.zip(means.chunks(dim_count)) {
            structure.regularize_covariance(covariance, mean);
        }
        let weights = memory::allocate_filled(1.0 / component_count as f64, component_count)?;
        Self::new(structure, Gaussians { weights, means, covariances })
    }

    pub(crate) fn gaussians(&self) -> &Gaussians {
        &self.gaussians
    }

    pub(crate) fn component_count(&self) -> usize {
        self.gaussians.weights.len()
    }

    /// Runs one EM iteration, and returns the mean log-likelihood before the update. Empty `points`
    /// leave the mixture unchanged.
    pub(crate) fn run_em_iteration(&mut self, points: &Points, control: Control) -> Result<f64> {
        self.update_parameters(points, Assignment::Soft, control)
    }

    /// Fills `output` with the mixture's log density at the points from index `start`, on the
    /// calling thread.
    pub(crate) fn write_log_densities(&self, points: &Points, start: usize, output: &mut [f32]) {
        let range = start..start + output.len();
        let outputs = EvaluationOutputs { log_densities: Some(output), ..Default::default() };
        self.evaluate_points(points, range, outputs);
    }

    /// Fills `labels` with the most probable component of the points from index `start`, on the
    /// calling thread. `best_log_densities` receives the log of that component's weighted density.
    pub(crate) fn write_labels(
        &self,
        points: &Points,
        start: usize,
        labels: &mut [u32],
        best_log_densities: Option<&mut [f32]>,
    ) {
        let range = start..start + labels.len();
        let outputs =
            EvaluationOutputs { labels: Some(labels), best_log_densities, ..Default::default() };
        self.evaluate_points(points, range, outputs);
    }

    /// Returns the most probable component of every point.
    pub(crate) fn predict_labels(&self, points: &Points, control: Control) -> Result<Vec<u32>> {
        let mut labels = memory::allocate_zeroed(points[0].len())?;
        let counter = control.create_counter(labels.len());
        let batches = labels.par_chunks_mut(POINTS_PER_BATCH).enumerate();
        batches.try_for_each(|(batch_index, labels)| {
            self.write_labels(points, batch_index * POINTS_PER_BATCH, labels, None);
            counter.add(labels.len())
        })?;
        Ok(labels)
    }

    /// Returns the mixture's log density at every point.
    pub(crate) fn compute_log_densities(
        &self,
        points: &Points,
        control: Control,
    ) -> Result<Vec<f32>> {
        let mut log_densities = memory::allocate_zeroed(points[0].len())?;
        let batches = log_densities.par_chunks_mut(POINTS_PER_BATCH).enumerate();
        batches.try_for_each(|(batch_index, output)| {
            self.write_log_densities(points, batch_index * POINTS_PER_BATCH, output);
            control.check_cancellation()
        })?;
        Ok(log_densities)
    }

    /// Returns one row for each point, with the posterior probability of each component.
    pub(crate) fn compute_responsibilities(
        &self,
        points: &Points,
        control: Control,
    ) -> Result<Vec<f32>> {
        let component_count = self.component_count();
        let mut responsibilities =
            memory::allocate_zeroed(points[0].len().saturating_mul(component_count))?;
        let batches = responsibilities.par_chunks_mut(POINTS_PER_BATCH * component_count);
        batches.enumerate().try_for_each(|(batch_index, rows)| {
            let start = batch_index * POINTS_PER_BATCH;
            let range = start..start + rows.len() / component_count;
            let outputs = EvaluationOutputs { responsibilities: Some(rows), ..Default::default() };
            self.evaluate_points(points, range, outputs);
            control.check_cancellation()
        })?;
        Ok(responsibilities)
    }

    /// Sorts the components by their first occurrence in `labels`, with unused components last, and
    /// renumbers `labels` to match.
    pub(crate) fn sort_by_first_occurrence(self, labels: &mut [u32]) -> Result<Self> {
        let order = relabel_by_first_occurrence(labels, self.component_count())?;
        let dim_count = self.structure.dim_count();
        let gaussians = Gaussians {
            weights: permute_rows(&self.gaussians.weights, 1, &order)?,
            means: permute_rows(&self.gaussians.means, dim_count, &order)?,
            covariances: permute_rows(&self.gaussians.covariances, dim_count * dim_count, &order)?,
        };
        Self::new(self.structure, gaussians)
    }

    /// Runs an E-step and an M-step. Returns the mean log-likelihood before the update, which is 0
    /// for a hard assignment.
    fn update_parameters(
        &mut self,
        points: &Points,
        assignment: Assignment,
        control: Control,
    ) -> Result<f64> {
        let Some(statistics) = self.compute_statistics(points, assignment, control)? else {
            return Ok(0.0);
        };
        let moments = &statistics[MOMENTS_START..];
        let total_mass: f64 = moments.iter().step_by(self.structure.count_moments()).sum();
        if total_mass == 0.0 {
            return Ok(0.0);
        }
        let gaussians = self.estimate_gaussians(moments, total_mass);
        *self = Self::new(self.structure.clone(), gaussians)?;
        Ok(statistics[LOG_LIKELIHOOD_INDEX] / total_mass)
    }

    /// Runs the E-step and returns the sufficient statistics, or `None` if `points` is empty.
    fn compute_statistics(
        &self,
        points: &Points,
        assignment: Assignment,
        control: Control,
    ) -> Result<Option<Vec<f64>>> {
        let sum_count = MOMENTS_START + self.component_count() * self.structure.count_moments();
        let task_sums = split_into_tasks(points[0].len()).map(|task| {
            let mut sums = memory::allocate_zeroed(sum_count)?;
            for batch in split_range(task, POINTS_PER_BATCH) {
                if self.structure.uses_blocked_kernels() {
                    self.accumulate_batch_blocked(points, batch, assignment, &mut sums, control)?;
                } else {
                    self.accumulate_batch(points, batch, assignment, &mut sums, control)?;
                }
            }
            Ok(sums)
        });
        Ok(reduce_task_sums(task_sums.collect::<Result<_>>()?))
    }

    /// Runs the M-step. A component of mass 0 keeps its mean and covariance.
    fn estimate_gaussians(&self, moments: &[f64], total_mass: f64) -> Gaussians {
        let dim_count = self.structure.dim_count();
        let matrix_len = dim_count * dim_count;
        let mut gaussians = self.gaussians.clone();
        for (component, moments) in moments.chunks(self.structure.count_moments()).enumerate() {
            let mass = moments[0];
            gaussians.weights[component] = mass / total_mass;
            if mass > 0.0 {
                self.structure.estimate_mean_and_covariance(
                    moments,
                    &self.centers[component * dim_count..][..dim_count],
                    &mut gaussians.means[component * dim_count..][..dim_count],
                    &mut gaussians.covariances[component * matrix_len..][..matrix_len],
                );
            }
        }
        gaussians
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_points() -> Vec<Vec<f32>> {
        vec![vec![1e4, 1e4 + 2.0, 5.0, 5.0, 77.0], vec![0.0, 4.0, 1.0, 1.0, 77.0]]
    }

    fn fit_to_labels(labels: &[u32]) -> Mixture {
        let structure = CovarianceStructure::new(&Covariance::Full, vec![0.01; 2]).unwrap();
        Mixture::from_labels(&make_points(), labels, 3, structure, Control::NONE).unwrap()
    }

    #[test]
    fn moments_ignore_unlabeled_points() {
        let mixture = fit_to_labels(&[0, 0, 2, 2, u32::MAX]);
        let Gaussians { weights, means, covariances } = mixture.gaussians();
        assert_eq!(weights, &[0.5, 0.0, 0.5]);
        assert_eq!([&means[..2], &means[4..]], [[10_001.0, 2.0], [5.0, 1.0]]);
        for (actual, expected) in covariances.iter().zip([1.01, 2.0, 2.0, 4.01]) {
            assert!((actual - expected).abs() < 1e-4, "{covariances:?}");
        }
    }

    #[test]
    fn best_component_log_density() {
        let mixture = fit_to_labels(&[0, 0, 2, 2, u32::MAX]);
        let mut labels = [9; 2];
        let mut best_log_densities = [0.0; 2];
        let mut log_densities = [0.0; 2];
        mixture.write_labels(&make_points(), 1, &mut labels, Some(&mut best_log_densities));
        mixture.write_log_densities(&make_points(), 1, &mut log_densities);
        assert_eq!(labels, [0, 2]);
        assert_eq!(best_log_densities, log_densities);
        let expected = (0.5 / std::f32::consts::TAU / 0.01).ln();
        assert!((best_log_densities[1] - expected).abs() < 1e-4);
    }

    #[test]
    fn finite_density_without_labeled_points() {
        let mixture = fit_to_labels(&[7; 5]);
        let log_densities = mixture.compute_log_densities(&make_points(), Control::NONE).unwrap();
        assert!(log_densities.iter().all(|log_density| log_density.is_finite()));
    }
}
