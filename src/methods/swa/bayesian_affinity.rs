//! Bayesian model-aware affinities, which marginalize over the pair of classes of two nodes (Corso,
//! Sharon, Dube, El-Saden, Sinha and Yuille, IEEE TMI 2008).

use rayon::prelude::*;

use super::{ClassModel, NodeStatistics};
use crate::cluster::Covariance;
use crate::cluster::mixture::{CovarianceStructure, Mixture};
use crate::error::{require, require_length};
use crate::graph::csr::ROWS_PER_TASK;
use crate::numeric::simd::math::{exp, ln};
use crate::numeric::simd::vectorized;
use crate::{Error, Result, memory};

/// The time for one affinity is quadratic in the class count.
pub(super) const MAX_CLASS_COUNT: usize = 64;

/// The upper bound on the log odds between two classes, in nats. It avoids subnormal products.
const MAX_LOG_ODDS: f32 = 12.0;

/// The upper bound on `θ·|s - t|` for one pair of classes.
const MAX_EXPONENT: f32 = 30.0;

/// The lower bound on the prior probability of a class.
const MIN_CLASS_PRIOR: f32 = 1e-12;

/// The number of node pairs that are processed together.
const PAIRS_PER_BATCH: usize = 32;

/// A validated [`ClassModel`], with its mixtures prepared for evaluation.
#[derive(Debug, Clone)]
pub(super) struct BayesianModel {
    pub band_count: usize,
    mixtures: Vec<Mixture>,
    pair_priors: Vec<f32>,
    pair_thetas: Vec<f32>,
}

impl BayesianModel {
    pub(super) fn new(model: &ClassModel) -> Result<Self> {
        let ClassModel { mixtures, pair_priors, pair_thetas, .. } = model;
        let class_count = mixtures.len();
        validate_class_count(class_count)?;
        let band_count = mixtures[0].means.len() / mixtures[0].weights.len().max(1);
        let expected = "a mixture with at least 1 band and 1 component";
        require(band_count > 0, "a mixture", "an empty mixture", expected)?;
        require_length("pair_priors", pair_priors.len(), class_count * class_count)?;
        require_length("pair_thetas", pair_thetas.len(), class_count * class_count * band_count)?;
        validate_pair_priors(pair_priors, class_count)?;
        validate_pair_thetas(pair_thetas, class_count, band_count)?;
        let covariance = CovarianceStructure::new(&Covariance::Full, vec![0.0; band_count])?;
        let mixtures =
            mixtures.iter().map(|gaussians| Mixture::new(covariance.clone(), gaussians.clone()));
        Ok(Self {
            band_count,
            mixtures: mixtures.collect::<Result<_>>()?,
            pair_priors: pair_priors.clone(),
            pair_thetas: pair_thetas.clone(),
        })
    }

    pub(super) fn class_count(&self) -> usize {
        self.mixtures.len()
    }

    pub(super) fn compute_likelihoods<'a>(
        &'a self,
        statistics: &'a NodeStatistics,
    ) -> Result<ClassLikelihoods<'a>> {
        let uniform_log_priors = vec![0.0; self.class_count()];
        let values = self.compute_probabilities(statistics, &uniform_log_priors)?;
        Ok(ClassLikelihoods { model: self, statistics, values })
    }

    /// Returns the posterior probabilities, with a row for each node and a column for each class.
    pub(super) fn compute_posteriors(&self, statistics: &NodeStatistics) -> Result<Vec<f32>> {
        let prior_rows = self.pair_priors.chunks(self.class_count());
        let log_priors: Vec<f32> = prior_rows.map(|row| ln(row.iter().sum())).collect();
        self.compute_probabilities(statistics, &log_priors)
    }

    /// Returns each class's density at each node's means times its prior, normalized for each node.
    fn compute_probabilities(
        &self,
        statistics: &NodeStatistics,
        log_priors: &[f32],
    ) -> Result<Vec<f32>> {
        let class_count = self.class_count();
        let mut probabilities = memory::allocate_zeroed(statistics.node_count() * class_count)?;
        probabilities.par_chunks_mut(ROWS_PER_TASK * class_count).enumerate().for_each(
            |(task, rows)| {
                let first_node = task * ROWS_PER_TASK;
                let nodes = first_node..first_node + rows.len() / class_count;
                let gather_band =
                    |band| nodes.clone().map(|node| statistics.means(node)[band]).collect();
                let points: Vec<Vec<f32>> = (0..self.band_count).map(gather_band).collect();
                let mut log_densities = vec![0.0; nodes.len()];
                for (class, mixture) in self.mixtures.iter().enumerate() {
                    mixture.write_log_densities(&points, 0, &mut log_densities);
                    for (row, log_density) in rows.chunks_exact_mut(class_count).zip(&log_densities)
                    {
                        row[class] = log_density + log_priors[class];
                    }
                }
                apply_softmax(rows, class_count);
            },
        );
        Ok(probabilities)
    }
}

/// Replaces each row of logits with its softmax, after it clips the log odds to `MAX_LOG_ODDS`.
fn apply_softmax(rows: &mut [f32], class_count: usize) {
    for row in rows.chunks_exact_mut(class_count) {
        let max_logit = row.iter().copied().fold(f32::MIN, f32::max);
        row.iter_mut().for_each(|value| *value = (*value - max_logit).max(-MAX_LOG_ODDS));
    }
    vectorized!(rows.iter_mut().for_each(|value| *value = exp(*value)));
    for row in rows.chunks_exact_mut(class_count) {
        let inverse_sum = row.iter().sum::<f32>().recip();
        row.iter_mut().for_each(|value| *value *= inverse_sum);
    }
}

pub(super) fn validate_class_count(class_count: usize) -> Result<()> {
    let expected = format_args!("from 2 to {MAX_CLASS_COUNT}");
    let is_valid = (2..=MAX_CLASS_COUNT).contains(&class_count);
    require(is_valid, "the number of classes", class_count, expected)
}

fn validate_pair_priors(priors: &[f32], class_count: usize) -> Result<()> {
    for (index, prior) in priors.iter().enumerate() {
        let actual = format_args!("{prior} at index {index}");
        require((0.0..=1.0).contains(prior), "pair_priors", actual, "from 0 to 1")?;
    }
    for (class, row) in priors.chunks(class_count).enumerate() {
        let sum: f32 = row.iter().sum();
        let actual = format_args!("a sum of {sum} in row {class}");
        let expected = format_args!("a matrix whose rows sum to at least {MIN_CLASS_PRIOR:e}");
        require(sum >= MIN_CLASS_PRIOR, "pair_priors", actual, expected)?;
    }
    validate_symmetry("pair_priors", priors, class_count, 1)
}

fn validate_pair_thetas(thetas: &[f32], class_count: usize, band_count: usize) -> Result<()> {
    for (index, theta) in thetas.iter().enumerate() {
        let is_valid = (0.0..f32::INFINITY).contains(theta);
        let actual = format_args!("{theta} at index {index}");
        require(is_valid, "pair_thetas", actual, "finite and at least 0")?;
    }
    validate_symmetry("pair_thetas", thetas, class_count, band_count)
}

/// Checks that a `class_count` by `class_count` matrix of `entry_len` values is symmetric.
fn validate_symmetry(
    name: &'static str,
    values: &[f32],
    class_count: usize,
    entry_len: usize,
) -> Result<()> {
    let get_entry = |i: usize, j: usize| &values[(i * class_count + j) * entry_len..][..entry_len];
    for i in 0..class_count {
        if let Some(j) = (0..i).find(|&j| get_entry(i, j) != get_entry(j, i)) {
            let actual = format_args!("different values at ({i}, {j}) and ({j}, {i})");
            return Err(Error::invalid_argument(name, actual, "symmetric"));
        }
    }
    Ok(())
}

/// The normalized likelihood of each class for each node of one level.
pub(super) struct ClassLikelihoods<'a> {
    model: &'a BayesianModel,
    statistics: &'a NodeStatistics,
    /// A row for each node and a column for each class.
    values: Vec<f32>,
}

impl ClassLikelihoods<'_> {
    /// Adds `-ln(Σ q exp(-θ·|s - t|) / Σ q)` to `distances` for each pair of nodes with the means
    /// `s` and `t`. The sums are over the pairs of classes `a, b`, each with its own `θ`, and
    /// `q = P(s | a) P(t | b) P(a, b)`.
    pub(super) fn add_distances(
        &self,
        nodes: &[u32],
        neighbors: &[u32],
        distances: &mut [f32],
    ) -> Result<()> {
        let class_count = self.model.class_count();
        let mut columns = memory::allocate_zeroed::<[f32; PAIRS_PER_BATCH]>(
            2 * class_count + self.model.band_count,
        )?;
        let batches = nodes.chunks(PAIRS_PER_BATCH).zip(neighbors.chunks(PAIRS_PER_BATCH));
        for ((nodes, neighbors), distances) in batches.zip(distances.chunks_mut(PAIRS_PER_BATCH)) {
            let (likelihoods, differences) = columns.split_at_mut(2 * class_count);
            for (lane, (&node, &neighbor)) in nodes.iter().zip(neighbors).enumerate() {
                let endpoints = [node as usize, neighbor as usize];
                for (columns, endpoint) in likelihoods.chunks_exact_mut(class_count).zip(endpoints)
                {
                    let values = &self.values[endpoint * class_count..];
                    for (column, &value) in columns.iter_mut().zip(values) {
                        column[lane] = value;
                    }
                }
                let [s, t] = endpoints.map(|endpoint| self.statistics.means(endpoint));
                for ((difference, s), t) in differences.iter_mut().zip(s).zip(t) {
                    difference[lane] = (s - t).abs();
                }
            }
            let (node_likelihoods, neighbor_likelihoods) = likelihoods.split_at(class_count);
            let batch_distances = vectorized!(self.compute_batch_distances(
                node_likelihoods,
                neighbor_likelihoods,
                differences
            ));
            for (distance, batch_distance) in distances.iter_mut().zip(batch_distances) {
                *distance += batch_distance;
            }
        }
        Ok(())
    }

    /// Evaluates the formula of [`Self::add_distances`] for `PAIRS_PER_BATCH` pairs of nodes.
    #[inline(always)]
    fn compute_batch_distances(
        &self,
        node_likelihoods: &[[f32; PAIRS_PER_BATCH]],
        neighbor_likelihoods: &[[f32; PAIRS_PER_BATCH]],
        differences: &[[f32; PAIRS_PER_BATCH]],
    ) -> [f32; PAIRS_PER_BATCH] {
        let class_count = node_likelihoods.len();
        let mut numerators = [0.0; PAIRS_PER_BATCH];
        let mut denominators = [0.0; PAIRS_PER_BATCH];
        for a in 0..class_count {
            // The class pairs (a, b) and (b, a) have the same parameters.
            for b in 0..=a {
                let pair = a * class_count + b;
                let prior = self.model.pair_priors[pair] * if a == b { 0.5 } else { 1.0 };
                let thetas = &self.model.pair_thetas[pair * differences.len()..];
                let mut exponents = [0.0; PAIRS_PER_BATCH];
                for (difference, &theta) in differences.iter().zip(thetas) {
                    for lane in 0..PAIRS_PER_BATCH {
                        exponents[lane] += theta * difference[lane];
                    }
                }
                for lane in 0..PAIRS_PER_BATCH {
                    let forward = node_likelihoods[a][lane] * neighbor_likelihoods[b][lane];
                    let reverse = node_likelihoods[b][lane] * neighbor_likelihoods[a][lane];
                    let q = prior * (forward + reverse);
                    numerators[lane] += q * exp(-f32::min(exponents[lane], MAX_EXPONENT));
                    denominators[lane] += q;
                }
            }
        }
        let mut distances = [0.0; PAIRS_PER_BATCH];
        for lane in 0..PAIRS_PER_BATCH {
            let inverse_affinity = denominators[lane] / numerators[lane].max(f32::MIN_POSITIVE);
            distances[lane] = ln(inverse_affinity).max(0.0);
        }
        distances
    }
}
