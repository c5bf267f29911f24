//! Gaussian mixture reduction by greedy pairwise merging (Runnalls, IEEE TAES 2007). The result is
//! invariant to the units of each dimension.

use super::Mixture;

/// The lower bound on a component's weight, which keeps its logarithm finite.
const MIN_WEIGHT: f64 = 1e-30;

/// Merges the components of `mixture` into `target_count` groups, and returns each one's group.
///
/// Each step merges the pair with the smallest loss of likelihood, computed from the diagonals of
/// the covariances. Time is cubic in the number of components.
pub(super) fn merge_components(mixture: &Mixture, target_count: usize) -> Vec<u32> {
    let component_count = mixture.component_count();
    let mut groups: Vec<_> =
        (0..component_count).map(|index| ComponentGroup::from_component(mixture, index)).collect();
    // A strictly lower triangular matrix: `costs[i][j]` exists for `j < i`.
    let mut costs: Vec<_> = (0..groups.len()).map(|row| compute_cost_row(&groups, row)).collect();
    while groups.len() > target_count {
        let Some((row, column)) = find_min_cost_pair(&costs) else { break };
        let mut merged = groups[row].merge_moments(&groups[column]);
        // The higher index is removed first, so the lower index remains valid.
        for index in [row, column] {
            merged.components.extend(groups.remove(index).components);
            costs.remove(index);
            for cost_row in &mut costs[index..] {
                cost_row.remove(index);
            }
        }
        groups.push(merged);
        costs.push(compute_cost_row(&groups, groups.len() - 1));
    }

    let mut group_of_component = vec![0; component_count];
    for (group_index, group) in (0..).zip(groups) {
        for component in group.components {
            group_of_component[component] = group_index;
        }
    }
    group_of_component
}

/// Returns the cost of merging `groups[row]` with each preceding group.
fn compute_cost_row(groups: &[ComponentGroup], row: usize) -> Vec<f64> {
    groups[..row].iter().map(|other| groups[row].compute_merge_cost(other)).collect()
}

/// Returns the row and column of the first minimum of the triangular matrix `costs`.
fn find_min_cost_pair(costs: &[Vec<f64>]) -> Option<(usize, usize)> {
    let get_cost = |&(row, column): &(usize, usize)| costs[row][column];
    let pairs = (0..costs.len()).flat_map(|row| (0..row).map(move |column| (row, column)));
    pairs.min_by(|left, right| get_cost(left).total_cmp(&get_cost(right)))
}

/// The mean and variance in one dimension.
struct MarginalMoments {
    mean: f64,
    variance: f64,
}

/// Merged components, approximated by one Gaussian with a diagonal covariance.
struct ComponentGroup {
    components: Vec<usize>,
    weight: f64,
    marginals: Vec<MarginalMoments>,
}

impl ComponentGroup {
    fn from_component(mixture: &Mixture, component: usize) -> Self {
        let dim_count = mixture.structure.dim_count();
        let gaussians = &mixture.gaussians;
        let means = &gaussians.means[component * dim_count..][..dim_count];
        let covariance = &gaussians.covariances[component * dim_count * dim_count..];
        let variances = covariance.iter().step_by(dim_count + 1);
        let pairs = means.iter().zip(variances);
        Self {
            components: vec![component],
            weight: gaussians.weights[component].max(MIN_WEIGHT),
            marginals: pairs.map(|(&mean, &variance)| MarginalMoments { mean, variance }).collect(),
        }
    }

    /// Returns the moment-preserving merge of two groups, with `components` left empty.
    fn merge_moments(&self, other: &Self) -> Self {
        let weight = self.weight + other.weight;
        let left_fraction = self.weight / weight;
        let right_fraction = other.weight / weight;
        let marginals = self.marginals.iter().zip(&other.marginals).map(|(left, right)| {
            let mean = left_fraction * left.mean + right_fraction * right.mean;
            let within_variance = left_fraction * left.variance + right_fraction * right.variance;
            let between_variance =
                left_fraction * right_fraction * (left.mean - right.mean).powi(2);
            MarginalMoments { mean, variance: within_variance + between_variance }
        });
        Self { components: Vec::new(), weight, marginals: marginals.collect() }
    }

    /// Returns the negative log-likelihood of the group's points, without the terms that merging
    /// leaves unchanged.
    fn compute_negative_log_likelihood(&self) -> f64 {
        let half_log_determinant: f64 =
            self.marginals.iter().map(|marginal| 0.5 * marginal.variance.ln()).sum();
        self.weight * (half_log_determinant - self.weight.ln())
    }

    fn compute_merge_cost(&self, other: &Self) -> f64 {
        self.merge_moments(other).compute_negative_log_likelihood()
            - self.compute_negative_log_likelihood()
            - other.compute_negative_log_likelihood()
    }
}
