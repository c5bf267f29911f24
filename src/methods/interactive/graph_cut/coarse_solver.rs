//! Iterated graph cuts on one pyramid level, alternating with refits of the appearance model.

use super::denoise::{denoise_level, estimate_removed_noise};
use super::geodesic_prior::{compute_distance_cost, compute_geodesic_priors};
use crate::grid::BoundingBox;
use crate::methods::interactive::{
    AppearanceModel, CoarseSolution, Component, PottsSolver, ResolutionLevel,
    group_pixels_by_label, remove_unseeded_components,
};
use crate::{Control, Result, memory};

/// The cost in nats of a unit of boundary, per pixel of the level's side length.
const SMOOTHNESS_PER_SIDE_PIXEL: f32 = 0.1;
const ITERATION_COUNT: usize = 3;
/// The outlier margin (see [`AppearanceModel::fit`]) of a model that is fitted to the seeds, which
/// sample few of a label's colors.
const SEED_OUTLIER_MARGIN: f32 = 6.0;
/// The outlier margin of a model that is fitted to regions, which sample more colors.
const REGION_OUTLIER_MARGIN: f32 = 10.0;
/// The weight of an appearance model that is fitted to the seeds.
const SEED_APPEARANCE_WEIGHT: f32 = 0.5;
/// The weight of an appearance model that is fitted to regions.
const REGION_APPEARANCE_WEIGHT: f32 = 1.0;

/// Cuts `level` with a model fitted to `seed_map`, and then with models fitted to the resulting
/// regions. `relative_smoothness` and `connected` are the options of [`super::GraphCutOptions`].
pub(super) fn solve_coarse_level(
    level: ResolutionLevel,
    seed_map: &[u32],
    label_count: usize,
    relative_smoothness: f32,
    connected: bool,
    control: Control,
) -> Result<CoarseSolution> {
    let side_length = BoundingBox::from_grid(level.grid()).mean_side_length();
    let smoothness = relative_smoothness * SMOOTHNESS_PER_SIDE_PIXEL * side_length;
    let mut solver =
        PottsSolver::from_level(&level, label_count, smoothness, control.without_progress())?;
    let seed_groups = group_pixels_by_label(&level, seed_map, label_count)?;
    let denoised = denoise_level(&level, &seed_groups, control.without_progress())?;
    let mut labels = Vec::new();
    let mut prior_costs = Vec::new();
    let mut background_label = 0;
    for iteration in 0..ITERATION_COUNT {
        let (mut costs, appearance_weight) = if iteration == 0 {
            let denoised = denoised.as_ref().unwrap_or(&level);
            let costs = compute_seed_model_costs(&level, denoised, &seed_groups, control)?;
            prior_costs = compute_geodesic_priors(
                denoised,
                &seed_groups,
                &costs,
                control.without_progress(),
            )?;
            (costs, SEED_APPEARANCE_WEIGHT)
        } else {
            let costs = compute_region_model_costs(&level, &labels, label_count, control)?;
            (costs, REGION_APPEARANCE_WEIGHT)
        };
        for (label_costs, label_priors) in costs.iter_mut().zip(&prior_costs) {
            for (cost, prior) in label_costs.iter_mut().zip(label_priors) {
                *cost = appearance_weight * *cost + prior;
            }
        }
        labels = solver.solve(&costs, seed_map, control.for_step(iteration, ITERATION_COUNT))?;
        background_label = find_background_label(&level, &labels, label_count)?;
        if connected {
            let seeds = seed_unreachable_pixels(seed_map, &prior_costs)?;
            let should_keep = |component: Component| component.label == background_label;
            remove_unseeded_components(
                &level,
                &mut labels,
                &seeds,
                should_keep,
                control.without_progress(),
            )?;
        }
    }
    Ok(CoarseSolution { level, labels, background_label, prior_costs, smoothness })
}

/// Returns the data costs on `denoised` of an appearance model that is fitted to the seeds.
fn compute_seed_model_costs(
    level: &ResolutionLevel,
    denoised: &ResolutionLevel,
    seed_groups: &[Vec<usize>],
    control: Control,
) -> Result<Vec<Vec<f32>>> {
    let bands = &denoised.planes.bands;
    let contrast = estimate_removed_noise(level, denoised, seed_groups).max(denoised.contrast);
    let appearance =
        AppearanceModel::fit_bands(bands, contrast, seed_groups, SEED_OUTLIER_MARGIN, control)?;
    appearance.compute_data_costs(bands, control)
}

/// Returns the data costs of an appearance model that is fitted to the regions of `labels`.
fn compute_region_model_costs(
    level: &ResolutionLevel,
    labels: &[u32],
    label_count: usize,
    control: Control,
) -> Result<Vec<Vec<f32>>> {
    let regions = group_pixels_by_label(level, labels, label_count)?;
    let appearance = AppearanceModel::fit(level, &regions, REGION_OUTLIER_MARGIN, control)?;
    appearance.compute_data_costs(&level.planes.bands, control)
}

/// Returns `seed_map` with a seed on each pixel that nodata separates from all seeds, so that the
/// components there are kept.
fn seed_unreachable_pixels(seed_map: &[u32], prior_costs: &[Vec<f32>]) -> Result<Vec<u32>> {
    let unreachable_cost = compute_distance_cost(f32::INFINITY);
    memory::collect(seed_map.iter().enumerate().map(|(pixel, &seed)| {
        let is_unreachable = prior_costs.iter().all(|costs| costs[pixel] == unreachable_cost);
        if is_unreachable { 0 } else { seed }
    }))
}

/// Returns the label with the most pixels on the border. The total pixel count breaks ties.
fn find_background_label(
    level: &ResolutionLevel,
    labels: &[u32],
    label_count: usize,
) -> Result<u32> {
    let level_box = BoundingBox::from_grid(level.grid());
    let mut pixel_counts = memory::allocate_filled((0usize, 0), label_count)?;
    for (pixel, position) in level_box.positions().enumerate() {
        if !level.grid().is_valid(pixel) {
            continue;
        }
        let (border_count, total_count) = &mut pixel_counts[labels[pixel] as usize];
        if level_box.is_on_border(position) {
            *border_count += 1;
        }
        *total_count += 1;
    }
    Ok((0..label_count).max_by_key(|&label| pixel_counts[label]).unwrap_or(0) as u32)
}
