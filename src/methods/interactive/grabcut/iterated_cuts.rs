//! The GrabCut iteration on one pyramid level: it alternates model fitting and minimum cuts.

use super::tightness::TightnessPrior;
use super::{BACKGROUND_LABEL, OBJECT_LABEL};
use crate::graph::shortest_paths::compute_geodesic_distances;
use crate::grid::BoundingBox;
use crate::methods::interactive::{
    AppearanceModel, Component, NO_SEED, PottsSolver, ResolutionLevel, group_pixels_by_label,
    remove_unseeded_components,
};
use crate::numeric::simd::math::exp;
use crate::{Control, Result, memory};

/// The indices of the two labels in per-label arrays.
const BACKGROUND: usize = BACKGROUND_LABEL as usize;
const OBJECT: usize = OBJECT_LABEL as usize;

/// The fraction of the unknown pixels to which the first object model is fitted.
const INITIAL_OBJECT_FRACTION: f32 = 0.4;
/// See [`AppearanceModel::fit`]. It is large because an outlier to the background model is
/// probably object.
const OUTLIER_MARGIN: f32 = 50.0;
/// Unseeded object components below this fraction of the largest one are removed.
const MIN_COMPONENT_FRACTION: f32 = 0.1;
/// The iteration converges when the changed pixels are at most this fraction of the object.
const CONVERGENCE_FRACTION: f32 = 0.003;
/// The iteration also stops below this divergence between the two models, in nats, since it
/// would only fit noise.
const MIN_DIVERGENCE: f32 = 0.03;
/// The prior in nats for the label of a seed, at the seed.
const SEED_PRIOR_WEIGHT: f32 = 6.0;
/// The number of e-foldings of that prior across a uniform crop.
const SEED_PRIOR_SPATIAL_DECAY: f32 = 4.0;
/// The number of e-foldings of that prior across a typical color difference.
const SEED_PRIOR_COLOR_DECAY: f32 = 0.1;

/// The inputs of GrabCut on a crop of one level.
pub(super) struct GrabCutProblem<'a> {
    pub level: &'a ResolutionLevel,
    pub seed_map: Vec<u32>,
    pub prior_costs: Vec<Vec<f32>>,
    /// The box that contains the object, in the coordinates of `level`.
    pub object_box: BoundingBox,
    pub smoothness: f32,
    pub max_iterations: usize,
}

/// A labeling, and the two parts of the data term that produced it, with a plane for each label.
pub(super) struct GrabCutSolution {
    pub labels: Vec<u32>,
    pub prior_costs: Vec<Vec<f32>>,
    appearance_costs: Vec<Vec<f32>>,
}

impl GrabCutProblem<'_> {
    /// Returns the pixels to which the first model of each label is fitted.
    ///
    /// The object gets the unknown pixels with the lowest density under the background model
    /// (Lempitsky, Kohli, Rother and Sharp, ICCV 2009).
    pub(super) fn select_initial_groups(
        &self,
        has_user_box: bool,
        control: Control,
    ) -> Result<Vec<Vec<usize>>> {
        let level = self.level;
        let grid = level.grid();
        let mut groups = group_pixels_by_label(level, &self.seed_map, 2)?;
        if !has_user_box && groups.iter().all(|group| !group.is_empty()) {
            return Ok(groups);
        }
        let is_unknown = |&pixel: &usize| self.seed_map[pixel] == NO_SEED && grid.is_valid(pixel);
        let mut unknown_pixels = memory::with_capacity(grid.pixels())?;
        unknown_pixels.extend((0..grid.pixels()).filter(is_unknown));

        // A box that fills the image has no background sample but its own border.
        let is_on_border =
            |&&pixel: &&usize| self.object_box.is_on_border(grid.unravel_index(pixel));
        let border_count = unknown_pixels.iter().filter(is_on_border).count();
        if groups[BACKGROUND].len() < border_count {
            memory::reserve(&mut groups[BACKGROUND], border_count)?;
            groups[BACKGROUND].extend(unknown_pixels.iter().filter(is_on_border));
        }

        let background_model = AppearanceModel::fit(level, &groups[..=BACKGROUND], 0.0, control)?;
        let log_densities = background_model.compute_log_density(level, BACKGROUND, control)?;
        let last_rank = (unknown_pixels.len() as f32 * INITIAL_OBJECT_FRACTION) as usize;
        if last_rank < unknown_pixels.len() {
            unknown_pixels.select_nth_unstable_by(last_rank, |&a, &b| {
                log_densities[a].total_cmp(&log_densities[b]).then(a.cmp(&b))
            });
            unknown_pixels.truncate(last_rank + 1);
            unknown_pixels.sort_unstable();
        }
        memory::reserve(&mut groups[OBJECT], unknown_pixels.len())?;
        groups[OBJECT].extend(unknown_pixels);
        Ok(groups)
    }

    /// Iterates until convergence, starting from models that are fitted to `initial_groups`.
    pub(super) fn solve(
        &self,
        initial_groups: &[Vec<usize>],
        tightness: Option<&TightnessPrior>,
        control: Control,
    ) -> Result<GrabCutSolution> {
        let level = self.level;
        let mut solver =
            PottsSolver::from_level(level, 2, self.smoothness, control.without_progress())?;
        let mut appearance_costs = self.fit_appearance_costs(initial_groups, control)?;
        let mut previous_labels = Vec::new();
        let mut iteration = 0;
        loop {
            let mut cut_with_priors = |prior_costs: &[Vec<f32>]| {
                let total_costs = add_costs(&appearance_costs, prior_costs)?;
                let cut_control = control.for_step(iteration, self.max_iterations);
                let mut labels = solver.solve(&total_costs, &self.seed_map, cut_control)?;
                self.remove_small_components(&mut labels, control.without_progress())?;
                Ok(labels)
            };
            let mut prior_costs = self.prior_costs.clone();
            let labels = match tightness {
                Some(tightness) => {
                    tightness.inflate_object(&mut prior_costs[BACKGROUND], |background_costs| {
                        let object_costs = self.prior_costs[OBJECT].clone();
                        cut_with_priors(&[background_costs.to_vec(), object_costs])
                    })?
                }
                None => cut_with_priors(&prior_costs)?,
            };
            iteration += 1;

            let label_pairs = labels.iter().zip(&previous_labels);
            let changed_count = label_pairs.filter(|(label, previous)| label != previous).count();
            let groups = group_pixels_by_label(level, &labels, 2)?;
            let max_changed_count = CONVERGENCE_FRACTION * groups[OBJECT].len() as f32;
            let has_converged = iteration > 1 && changed_count as f32 <= max_changed_count;
            let has_empty_label = groups.iter().any(Vec::is_empty);
            if has_converged || iteration == self.max_iterations || has_empty_label {
                return Ok(GrabCutSolution { labels, prior_costs, appearance_costs });
            }
            let refitted_costs = self.fit_appearance_costs(&groups, control)?;
            if estimate_divergence(&refitted_costs, &groups) < MIN_DIVERGENCE {
                return Ok(GrabCutSolution { labels, prior_costs, appearance_costs });
            }
            previous_labels = labels;
            appearance_costs = refitted_costs;
        }
    }

    /// Fits an appearance model to `groups`, and returns its costs at every pixel.
    fn fit_appearance_costs(
        &self,
        groups: &[Vec<usize>],
        control: Control,
    ) -> Result<Vec<Vec<f32>>> {
        let appearance = AppearanceModel::fit(self.level, groups, OUTLIER_MARGIN, control)?;
        appearance.compute_data_costs(&self.level.planes.bands, control)
    }

    fn remove_small_components(&self, labels: &mut [u32], control: Control) -> Result<()> {
        let should_keep = |component: Component| {
            let min_size = MIN_COMPONENT_FRACTION * component.max_size_of_label as f32;
            component.label == BACKGROUND_LABEL || component.size as f32 >= min_size
        };
        remove_unseeded_components(self.level, labels, &self.seed_map, should_keep, control)
    }

    /// Solves again with `tightness` if the object of `unconstrained` has collapsed.
    ///
    /// The new solution is returned if the object had vanished, or if the added pixels favor the
    /// object model in total.
    pub(super) fn retry_with_tightness(
        &self,
        unconstrained: GrabCutSolution,
        initial_groups: &[Vec<usize>],
        tightness: &TightnessPrior,
        control: Control,
    ) -> Result<GrabCutSolution> {
        if !tightness.has_collapsed(&unconstrained.labels) {
            return Ok(unconstrained);
        }
        let tight = self.solve(initial_groups, Some(tightness), control)?;
        let added_pixels = (0..unconstrained.labels.len())
            .filter(|&pixel| tight.labels[pixel] > unconstrained.labels[pixel]);
        let log_likelihood_ratio: f32 = added_pixels
            .map(|pixel| compute_log_likelihood_ratio(&tight.appearance_costs, pixel))
            .sum();
        let has_vanished = !unconstrained.labels.contains(&OBJECT_LABEL);
        Ok(if has_vanished || log_likelihood_ratio > 0.0 { tight } else { unconstrained })
    }
}

/// Returns, for each label, a cost that decays with the geodesic distance from the seeds of the
/// other label. A corrective scribble thereby fills its region, regardless of the color models.
pub(super) fn compute_seed_priors(
    level: &ResolutionLevel,
    seed_map: &[u32],
    control: Control,
) -> Result<Vec<Vec<f32>>> {
    let grid = level.grid();
    let side_length = BoundingBox::from_grid(grid).mean_side_length();
    let spatial_decay = SEED_PRIOR_SPATIAL_DECAY / (side_length * level.min_spacing());
    let color_decay = SEED_PRIOR_COLOR_DECAY / level.contrast;
    let compute_prior = |seeds: &[usize]| {
        if seeds.is_empty() {
            return memory::allocate_zeroed(grid.pixels());
        }
        let compute_edge_length = |pixel, neighbor, spatial_length: f32| {
            let squared_distance = level.compute_squared_distance(pixel, neighbor);
            spatial_length * spatial_decay + squared_distance * color_decay
        };
        let sources = seeds.iter().copied();
        let mut distances = compute_geodesic_distances(
            grid,
            level.connectivity(),
            sources,
            control,
            compute_edge_length,
        )?;
        for distance in &mut distances {
            *distance = SEED_PRIOR_WEIGHT * exp(-*distance);
        }
        Ok(distances)
    };
    let seed_groups = group_pixels_by_label(level, seed_map, 2)?;
    let (background_costs, object_costs) = rayon::join(
        || compute_prior(&seed_groups[OBJECT]),
        || compute_prior(&seed_groups[BACKGROUND]),
    );
    Ok(vec![background_costs?, object_costs?])
}

/// Adds two sets of per-label cost planes elementwise.
fn add_costs(appearance_costs: &[Vec<f32>], prior_costs: &[Vec<f32>]) -> Result<Vec<Vec<f32>>> {
    let add_planes = |(costs, priors): (&Vec<f32>, &Vec<f32>)| {
        memory::collect(costs.iter().zip(priors).map(|(cost, prior)| cost + prior))
    };
    appearance_costs.iter().zip(prior_costs).map(add_planes).collect()
}

/// Returns the log-likelihood ratio of object to background at `pixel`.
fn compute_log_likelihood_ratio(appearance_costs: &[Vec<f32>], pixel: usize) -> f32 {
    appearance_costs[BACKGROUND][pixel] - appearance_costs[OBJECT][pixel]
}

/// Estimates the symmetric Kullback-Leibler divergence of the two models: the mean log-likelihood
/// ratio over the object pixels minus that over the background pixels.
fn estimate_divergence(appearance_costs: &[Vec<f32>], groups: &[Vec<usize>]) -> f32 {
    let compute_mean_ratio = |group: &[usize]| {
        let ratios =
            group.iter().map(|&pixel| compute_log_likelihood_ratio(appearance_costs, pixel));
        ratios.sum::<f32>() / group.len() as f32
    };
    compute_mean_ratio(&groups[OBJECT]) - compute_mean_ratio(&groups[BACKGROUND])
}
