//! The Potts model (piecewise-constant Mumford-Shah): minimizes Σ|u − f|² + γ·(boundary length)
//! over piecewise-constant images u, for an input image f.
//!
//! The solver is a local search that alternates region fusion (Nguyen and Brown, ICCV 2015),
//! narrow-band graph cuts and iterated conditional modes.

mod band_cuts;
mod fusion;
mod icm;
mod lattice;
mod local_search;
mod one_dimensional;
mod partition;

use std::ops::Range;

use rayon::prelude::*;

use self::lattice::{PottsLattice, compute_offset_weights};
use self::local_search::{
    MAIN_SCHEDULE, MAX_REGIONS_FOR_REFINEMENT, OVERSHOOT_SCHEDULE, REFINEMENT_SCHEDULES,
    SLAB_SCHEDULE,
};
pub use self::one_dimensional::potts_1d;
use self::partition::Partition;
use super::{Restored, SQUARED_FULL_SCALE, compute_data_term, sum_pairwise_costs};
use crate::error::require_non_negative;
use crate::grid::BoundingBox;
use crate::image::{Planes, PreparedImage};
use crate::regions::RegionMeans;
use crate::{Control, Grid, ImageView, Labels, Result, memory};

const MIN_PIXELS_PER_SLAB: usize = 36_000;
const MIN_ROWS_PER_SLAB: usize = 32;
const MIN_SLICES_PER_SLAB: usize = 7;
/// The boundary penalty at which single pixels first merge, as a fraction of γ.
const INITIAL_PENALTY_FRACTION: f32 = 0.002;
/// The upper limit of γ in the units of the planes, which keeps it within the range of `f32`.
const MAX_SCALED_GAMMA: f64 = 1e36;

/// Segments an image by approximately minimizing the Potts energy, for values from 0 to 1.
///
/// Region fusion alternates with boundary moves. The regions are connected through faces or
/// corners, and merging any two of them would increase the energy.
///
/// ```
/// use partita::{Control, ImageView, methods::potts};
///
/// let image = ImageView::interleaved(&[10u8, 14, 200, 204, 12, 11, 201, 199], &[2, 4], 1)?;
/// assert_eq!(potts(&image, 0.1, Control::NONE)?.ids(), [1, 1, 2, 2, 1, 1, 2, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `gamma` is negative or not finite, an allocation fails or the call is canceled.
pub fn potts(image: &ImageView, gamma: f64, control: Control) -> Result<Labels> {
    let (labels, _) = minimize_energy(&PreparedImage::new(image, control)?, gamma, control)?;
    Ok(labels)
}

/// Returns the piecewise-constant image of the region means, and the regions of [`potts`].
///
/// ```
/// # use partita::{Control, ImageView, methods::potts_fit};
/// let image = ImageView::interleaved(&[10u8, 14, 200, 204], &[1, 4], 1)?;
/// let (means, labels) = potts_fit(&image, 0.1, Control::NONE)?;
/// assert_eq!(labels.count(), 2);
/// assert_eq!(means.samples(f64::round)?, [12.0, 12.0, 202.0, 202.0]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// As for [`potts`].
pub fn potts_fit(image: &ImageView, gamma: f64, control: Control) -> Result<(Restored, Labels)> {
    let source = PreparedImage::new(image, control)?;
    let (labels, means) = minimize_energy(&source, gamma, control.for_stage(0.0, 0.95))?;
    let grid = source.grid();
    let planes =
        Planes::from_rows(grid, source.bands(), control.for_stage(0.95, 1.0), |row, bands| {
            for (band, values) in bands.iter_mut().enumerate() {
                let ids = &labels.ids()[grid.get_row_range(row)];
                values.iter_mut().zip(ids).for_each(|(value, &id)| *value = means.mean(id)[band]);
            }
        })?;
    Ok((Restored::new(&source, planes), labels))
}

/// Returns the energy that [`potts`] minimizes.
///
/// `restored` is in the units of `image`. There is a boundary between any two of its neighboring
/// pixels that differ in single precision.
///
/// ```
/// # use partita::{Control, ImageView, methods::potts_energy};
/// let image = ImageView::interleaved(&[10u8, 14, 200, 204], &[1, 4], 1)?;
/// let means = ImageView::interleaved(&[12u8, 12, 202, 202], &[1, 4], 1)?;
/// let compute_energy = |restored| potts_energy(&image, restored, 0.1, Control::NONE);
/// assert!(compute_energy(&means)? < compute_energy(&image)?);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `gamma` is negative or not finite, or if `restored` differs from `image` in shape or is not
/// finite at a valid pixel.
pub fn potts_energy(
    image: &ImageView,
    restored: &ImageView,
    gamma: f64,
    control: Control,
) -> Result<f64> {
    require_non_negative("gamma", gamma)?;
    let (planes, data_term) = compute_data_term(image, restored, control)?;
    let weighted_offsets = compute_offset_weights(&planes.grid);
    let count_jump = |squared_distance: f64| f64::from(squared_distance > 0.0);
    let boundary_length = sum_pairwise_costs(&planes, &weighted_offsets, control, count_jump)?;
    Ok(data_term + gamma * boundary_length)
}

fn minimize_energy(
    source: &PreparedImage,
    gamma: f64,
    control: Control,
) -> Result<(Labels, RegionMeans)> {
    require_non_negative("gamma", gamma)?;
    let gamma = (gamma * SQUARED_FULL_SCALE).min(MAX_SCALED_GAMMA) as f32;
    let grid = source.grid();
    let values =
        source.planes(control.for_stage(0.0, 0.02))?.interleaved(control.for_stage(0.02, 0.03))?;
    let ids = segment_slabs(grid, &values, source.bands(), gamma, control.for_stage(0.03, 0.3))?;

    let lattice = PottsLattice::new(grid.clone(), &values)?;
    // The table starts empty, because the first fusion move computes the means.
    let means = lattice.compute_means(&[], 0)?;
    let mut partition = Partition { lattice: &lattice, ids, means };
    partition.run_schedule(&MAIN_SCHEDULE, gamma, control.for_stage(0.3, 0.8))?;
    if gamma > 0.0 && 2 * partition.means.region_count() > grid.count_valid_pixels() {
        partition.try_schedule(&OVERSHOOT_SCHEDULE, gamma, control.for_stage(0.8, 0.8))?;
    }
    if gamma > 0.0 && partition.means.region_count() <= MAX_REGIONS_FOR_REFINEMENT {
        for (index, schedule) in REFINEMENT_SCHEDULES.iter().enumerate() {
            let control = control.for_stage(0.8, 1.0).for_step(index, REFINEMENT_SCHEDULES.len());
            partition.try_schedule(schedule, gamma, control)?;
        }
    }
    control.report_progress(1, 1)?;
    let Partition { ids, means, .. } = partition;
    Ok((Labels::from_keys(grid, ids, means.region_count())?, means))
}

/// Returns the region ids of an initial oversegmentation, computed on slabs in parallel.
///
/// While regions are small, slabs are nearly independent, and each fits in the CPU cache.
fn segment_slabs(
    grid: &Grid,
    values: &[f32],
    band_count: usize,
    gamma: f32,
    control: Control,
) -> Result<Vec<u32>> {
    let slabs = split_into_slabs(grid)?;
    let counter = control.create_counter(slabs.len());
    let slab_results = slabs.into_par_iter().map(|(pixels, slab_grid)| {
        let slab_values = &values[pixels.start * band_count..pixels.end * band_count];
        let lattice = PottsLattice::new(slab_grid, slab_values)?;
        let silent_control = control.without_progress();
        let initial_penalty = INITIAL_PENALTY_FRACTION * gamma;
        let mut partition = Partition::from_pixels(&lattice, initial_penalty, silent_control)?;
        partition.run_schedule(&SLAB_SCHEDULE, gamma, silent_control)?;
        counter.add(1)?;
        Ok((partition.ids, partition.means.region_count() as u32))
    });
    let mut ids = memory::with_capacity(grid.pixels())?;
    let mut id_offset = 0;
    for (slab_ids, region_count) in slab_results.collect::<Result<Vec<_>>>()? {
        ids.extend(slab_ids.iter().map(|id| id + id_offset));
        id_offset += region_count;
    }
    Ok(ids)
}

/// Splits `grid` along its first axis longer than 1, independently of the thread count.
///
/// Returns the pixel range and the grid of each slab.
fn split_into_slabs(grid: &Grid) -> Result<Vec<(Range<usize>, Grid)>> {
    let shape = grid.shape();
    let axis = shape.iter().position(|&len| len > 1).unwrap_or(0);
    let pixels_per_layer = grid.pixels() / shape[axis];
    let min_layers = if grid.dims()[0] > 1 { MIN_SLICES_PER_SLAB } else { MIN_ROWS_PER_SLAB };
    let layers_per_slab = MIN_PIXELS_PER_SLAB.div_ceil(pixels_per_layer).max(min_layers);
    let slab_count = (shape[axis] / layers_per_slab).max(1);
    let build_slab = |index: usize| {
        let [start, end] = [index, index + 1].map(|i| i * shape[axis] / slab_count);
        let pixels = start * pixels_per_layer..end * pixels_per_layer;
        let mut bounds = BoundingBox::from_grid(grid);
        bounds.0[3 - shape.len() + axis] = start..end;
        Ok((pixels, grid.crop(&bounds, 1)?))
    };
    (0..slab_count).map(build_slab).collect()
}
