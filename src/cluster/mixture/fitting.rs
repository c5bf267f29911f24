//! Mixture fitting: multiple initializations, EM iterations, and selection of the component count
//! by minimum description length (MDL).

use rayon::prelude::*;

use super::reduction::merge_components;
use super::{Covariance, CovarianceStructure, Mixture};
use crate::cluster::kmeans::{
    MIN_TRIAL_POINTS_PER_CLUSTER, TRIAL_ITERATIONS, TRIAL_TOLERANCE, require_cluster_count,
    run_kmeans_trial, validate_solver_options,
};
use crate::cluster::median::compute_median_and_mad;
use crate::cluster::points::Points;
use crate::cluster::sample::{compute_trial_size, subsample_points};
use crate::error::{require, require_non_negative};
use crate::numeric::random::SplitMix64;
use crate::{Control, Result, memory};

/// The default regularization, as a fraction of a dimension's squared median absolute deviation.
const DEFAULT_RELATIVE_REGULARIZATION: f64 = 1e-10;

/// The number of k-means clusters per component in an initialization that overclusters.
const OVERCLUSTERING_FACTOR: usize = 3;

/// The maximum component count for overclustering, because merging the clusters takes cubic time.
const MAX_OVERCLUSTERED_COMPONENTS: usize = 32;

/// Model selection stops after this many consecutive component counts without an improvement.
const MAX_NON_IMPROVING_STEPS: usize = 3;

/// The options of [`gaussian_mixture`](crate::cluster::gaussian_mixture).
///
/// ```
/// # use partita::{Control, cluster::{Components, GaussianMixtureOptions, gaussian_mixture}};
/// let options = GaussianMixtureOptions::default().with_regularization(Some(4.0));
/// let fit = gaussian_mixture(&[3.0; 5], 1, Components::Exactly(1), &options, Control::NONE)?;
/// assert!((fit.gaussians.covariances[0] - 4.0).abs() < 1e-4);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct GaussianMixtureOptions {
    /// The covariance type, which determines the dimensions that may be correlated.
    pub covariance: Covariance,
    /// The value added to every variance. `None` selects 10⁻¹⁰ times each dimension's squared
    /// median absolute deviation.
    pub regularization: Option<f64>,
    /// The maximum number of EM iterations.
    pub max_iter: usize,
    /// The convergence threshold for the change in mean log-likelihood in one iteration. With 0,
    /// all `max_iter` iterations run.
    pub tol: f64,
    /// The number of k-means++ initializations, which are compared on a small sample.
    pub n_init: usize,
    /// The approximate number of points to fit the mixture to, or `None` for all points.
    pub sample_size: Option<usize>,
    /// The effective sample size: the maximum number of independent observations that the points
    /// represent in the description length.
    pub effective_size: Option<usize>,
    /// The seed of the random number generator.
    pub seed: u64,
}

impl Default for GaussianMixtureOptions {
    fn default() -> Self {
        Self {
            covariance: Covariance::Full,
            regularization: None,
            max_iter: 100,
            tol: 1e-3,
            n_init: 4,
            sample_size: None,
            effective_size: None,
            seed: 0,
        }
    }
}

/// The number of components of a mixture.
///
/// ```
/// # use partita::{Control, cluster::{Components, GaussianMixtureOptions, gaussian_mixture}};
/// let points: Vec<f64> = (0..40).map(|i| f64::from(i % 2 * 100 + i % 7)).collect();
/// let options = GaussianMixtureOptions::default();
/// let fit = gaussian_mixture(&points, 1, Components::Between(1, 2), &options, Control::NONE)?;
/// assert_eq!(fit.gaussians.weights.len(), 2);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Components {
    /// A fixed count.
    Exactly(usize),
    /// The count in this inclusive range that has the minimum description length. Counts are tried
    /// in ascending order, until three consecutive counts give no improvement.
    Between(usize, usize),
}

/// A fitted mixture and the convergence state of EM.
#[derive(Debug, Clone)]
pub(crate) struct EmResult {
    pub mixture: Mixture,
    /// The mean log-likelihood of the fitted points, before the last iteration.
    pub log_likelihood: f64,
    pub iteration_count: usize,
    pub converged: bool,
}

impl EmResult {
    /// Returns `-log L + (parameters / 2) log n` in nats, where `n` is `observation_count`.
    pub(crate) fn compute_description_length(&self, observation_count: usize) -> f64 {
        // The weights sum to 1, which removes one degree of freedom.
        let parameter_count =
            self.mixture.component_count() * self.mixture.structure.count_moments() - 1;
        let n = observation_count as f64;
        -n * self.log_likelihood + 0.5 * parameter_count as f64 * n.ln()
    }
}

impl GaussianMixtureOptions {
    /// Validates the options and `components`. Returns the minimum and maximum component counts.
    pub(crate) fn validate(&self, components: Components) -> Result<(usize, usize)> {
        validate_solver_options(self.tol, self.n_init, self.sample_size)?;
        require_non_negative("regularization", self.regularization.unwrap_or(0.0))?;
        if let Some(effective_size) = self.effective_size {
            require(effective_size >= 2, "effective_size", effective_size, "at least 2")?;
        }
        let (min_count, max_count) = match components {
            Components::Exactly(count) => (count, count),
            Components::Between(min_count, max_count) => (min_count, max_count),
        };
        require_cluster_count("components", min_count)?;
        let actual = format_args!("({min_count}, {max_count})");
        require(min_count <= max_count, "components", actual, "(min, max) with min <= max")?;
        Ok((min_count, max_count))
    }

    /// Returns the number of independent observations that `point_count` points represent.
    pub(crate) fn count_observations(
        &self,
        point_count: usize,
        structure: &CovarianceStructure,
    ) -> usize {
        // `effective_size` grows in proportion for components with more parameters than this. With
        // many bands, the MDL penalty would otherwise reject even a second component.
        const REFERENCE_PARAMETER_COUNT: usize = 45;
        let Some(effective_size) = self.effective_size else { return point_count };
        let parameter_count = structure.count_moments().max(REFERENCE_PARAMETER_COUNT);
        point_count.min(effective_size.saturating_mul(parameter_count) / REFERENCE_PARAMETER_COUNT)
    }
}

/// Fits `component_count` components to `points`. If `points` is empty, the components are
/// identical and have mean 0.
pub(crate) fn fit_mixture(
    points: &Points,
    component_count: usize,
    options: &GaussianMixtureOptions,
    control: Control,
) -> Result<EmResult> {
    select_mixture(points, Components::Exactly(component_count), options, control)
}

/// Fits a mixture for each count in `components`, and returns the one with the minimum description
/// length.
pub(crate) fn select_mixture(
    points: &Points,
    components: Components,
    options: &GaussianMixtureOptions,
    control: Control,
) -> Result<EmResult> {
    let (min_count, max_count) = options.validate(components)?;
    let point_count = points[0].len();
    let max_count = max_count.min(point_count).max(min_count);

    let mut random = SplitMix64(options.seed);
    let sample_size = options.sample_size.map_or(usize::MAX, |size| size.max(max_count));
    let sample = subsample_points(points, sample_size, max_count, &mut random, control)?;
    let min_points_per_component = MIN_TRIAL_POINTS_PER_CLUSTER.max(8 * points.len());
    let trial_size = compute_trial_size(sample[0].len(), max_count, min_points_per_component);
    let trial_points = subsample_points(&sample, trial_size, max_count, &mut random, control)?;

    let regularization = compute_regularization(&trial_points, options.regularization)?;
    let structure = CovarianceStructure::new(&options.covariance, regularization)?;
    if point_count == 0 {
        let mixture = Mixture::from_means(structure, min_count, None)?;
        return Ok(EmResult { mixture, log_likelihood: 0.0, iteration_count: 0, converged: true });
    }
    let observation_count = options.count_observations(sample[0].len(), &structure);
    let fitter = MixtureFitter {
        sample: &sample,
        trial_points: &trial_points,
        standardized_trial_points: standardize_columns(&trial_points)?,
        structure,
        options,
    };

    let mut fit_components = |count: usize| {
        let control = control.for_step(count - min_count, max_count - min_count + 1);
        fitter.fit_components(count, &mut random, control)
    };
    let mut best = fit_components(min_count)?;
    for count in min_count + 1..=max_count {
        if count > best.mixture.component_count() + MAX_NON_IMPROVING_STEPS {
            break;
        }
        let candidate = fit_components(count)?;
        let description_length = candidate.compute_description_length(observation_count);
        if description_length < best.compute_description_length(observation_count) {
            best = candidate;
        }
    }
    Ok(best)
}

/// A variant of the k-means initialization.
struct InitializationStrategy {
    /// Whether k-means runs on standardized points.
    standardize: bool,
    /// Whether k-means finds more clusters than needed, which are then merged.
    overcluster: bool,
}

/// k-means depends on the units of the dimensions, and splits a high-variance cluster before it
/// separates two low-variance clusters. The trials therefore cycle through these variants.
const INITIALIZATION_STRATEGIES: [InitializationStrategy; 4] = [
    InitializationStrategy { standardize: true, overcluster: true },
    InitializationStrategy { standardize: false, overcluster: false },
    InitializationStrategy { standardize: false, overcluster: true },
    InitializationStrategy { standardize: true, overcluster: false },
];

/// The inputs that the fits for all component counts have in common.
struct MixtureFitter<'a> {
    /// The points of the final EM iterations.
    sample: &'a Points,
    /// The points on which initializations are compared.
    trial_points: &'a Points,
    standardized_trial_points: Vec<Vec<f32>>,
    structure: CovarianceStructure,
    options: &'a GaussianMixtureOptions,
}

impl MixtureFitter<'_> {
    /// Runs `n_init` trials, and continues EM from the one with the highest likelihood.
    fn fit_components(
        &self,
        component_count: usize,
        random: &mut SplitMix64,
        control: Control,
    ) -> Result<EmResult> {
        let &GaussianMixtureOptions { n_init, max_iter, tol, .. } = self.options;
        let trial_count = if component_count == 1 { 1 } else { n_init };
        let generators: Vec<_> = (0..trial_count).map(|_| SplitMix64(random.next_u64())).collect();
        let trials = generators.into_par_iter().enumerate().map(|(index, mut random)| {
            let strategy = &INITIALIZATION_STRATEGIES[index % INITIALIZATION_STRATEGIES.len()];
            self.run_trial(component_count, strategy, &mut random, control.for_stage(0.0, 0.1))
        });
        let mut trials = trials.collect::<Result<Vec<_>>>()?;
        trials.sort_by(|left, right| right.log_likelihood.total_cmp(&left.log_likelihood));
        let best_mixture = trials.swap_remove(0).mixture;
        run_em(self.sample, best_mixture, max_iter, tol, control.for_stage(0.1, 1.0))
    }

    /// Initializes a mixture by k-means, and runs at most [`TRIAL_ITERATIONS`] EM iterations.
    fn run_trial(
        &self,
        component_count: usize,
        strategy: &InitializationStrategy,
        random: &mut SplitMix64,
        control: Control,
    ) -> Result<EmResult> {
        let points = self.trial_points;
        let kmeans_points =
            if strategy.standardize { &self.standardized_trial_points } else { points };
        let overcluster =
            strategy.overcluster && (2..=MAX_OVERCLUSTERED_COMPONENTS).contains(&component_count);
        let cluster_count =
            if overcluster { OVERCLUSTERING_FACTOR * component_count } else { component_count };
        let mut labels = run_kmeans_trial(kmeans_points, cluster_count, random, control)?.labels;
        if overcluster {
            let diagonal = self.structure.to_diagonal();
            let clusters = Mixture::from_labels(points, &labels, cluster_count, diagonal, control)?;
            let component_of_cluster = merge_components(&clusters, component_count);
            labels.iter_mut().for_each(|label| *label = component_of_cluster[*label as usize]);
        }
        let structure = self.structure.clone();
        let mixture = Mixture::from_labels(points, &labels, component_count, structure, control)?;
        run_em(points, mixture, TRIAL_ITERATIONS, TRIAL_TOLERANCE, control)
    }
}

fn run_em(
    points: &Points,
    mut mixture: Mixture,
    max_iter: usize,
    tol: f64,
    control: Control,
) -> Result<EmResult> {
    let mut log_likelihood = f64::NEG_INFINITY;
    if max_iter == 0 {
        // An iteration on a copy evaluates the likelihood without changing the mixture.
        log_likelihood = mixture.clone().run_em_iteration(points, control)?;
    }
    let mut iteration_count = 0;
    let mut converged = false;
    while iteration_count < max_iter && !converged {
        let previous_log_likelihood = log_likelihood;
        log_likelihood = mixture.run_em_iteration(points, control)?;
        converged = (log_likelihood - previous_log_likelihood).abs() < tol;
        iteration_count += 1;
        control.report_progress(iteration_count, max_iter.min(iteration_count + 10))?;
    }
    Ok(EmResult { mixture, log_likelihood, iteration_count, converged })
}

/// Returns the variance to add in each dimension: `regularization`, or the default for `None`.
fn compute_regularization(points: &Points, regularization: Option<f64>) -> Result<Vec<f64>> {
    let compute_default = |column: &Vec<f32>| {
        let values = memory::collect(column.iter().map(|&value| f64::from(value)))?;
        let (_, mad) = compute_median_and_mad(values);
        let squared_scale = if mad > 0.0 { mad * mad } else { 1.0 };
        Ok(DEFAULT_RELATIVE_REGULARIZATION * squared_scale)
    };
    points.iter().map(|column| regularization.map_or_else(|| compute_default(column), Ok)).collect()
}

/// Scales each column to mean 0 and variance 1. A constant column becomes 0.
fn standardize_columns(points: &Points) -> Result<Vec<Vec<f32>>> {
    let standardize_column = |column: &Vec<f32>| {
        let values = column.iter().map(|&value| f64::from(value));
        let point_count = column.len() as f64;
        let mean = values.clone().sum::<f64>() / point_count;
        let squared_deviations = values.clone().map(|value| (value - mean).powi(2));
        let variance = squared_deviations.sum::<f64>() / point_count;
        let scale = if variance > 0.0 { variance.sqrt().recip() } else { 0.0 };
        memory::collect(values.map(|value| ((value - mean) * scale) as f32))
    };
    points.iter().map(standardize_column).collect()
}
