//! The Mahalanobis metric of pixel affinities, as a whitening transform.

use std::ops::Range;

use rayon::prelude::*;

use crate::error::{require, require_positive};
use crate::grid::Offset;
use crate::image::Planes;
use crate::numeric::cholesky::Whitening;
use crate::{Connectivity, Control, Result};

/// The metric for feature differences. Features are in the units of
/// [`PreparedImage::perceptual`](super::PreparedImage::perceptual).
///
/// ```
/// # use partita::{Control, ImageView, features::{FeatureMetric, AffinityOptions, affinity}};
/// let image = ImageView::interleaved(&[10u8, 10, 200], &[1, 3], 1)?;
/// let options = AffinityOptions::default().with_metric(FeatureMetric::Ignored);
/// let graph = affinity::<f32>(&image, &options, Control::NONE)?;
/// assert_eq!(graph.row(1).1[0], graph.row(1).1[1]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub enum FeatureMetric<'a> {
    /// [`Self::Ignored`] if there are boundaries, and otherwise a scale estimated from the image.
    #[default]
    Auto,
    /// Features do not affect the affinity.
    Ignored,
    /// One standard deviation for all bands.
    Scale(f32),
    /// A row-major covariance matrix of the bands, or of the position followed by the bands.
    Covariance(&'a [f64]),
}

/// Returns the rows of the lower triangle of L⁻¹, where LLᵀ is the covariance of the position and
/// of the features that `metric` uses. [`FeatureMetric::Auto`] estimates a scale from `planes`.
pub(super) fn compute_whitening_matrix(
    planes: &Planes,
    metric: FeatureMetric,
    custom_spatial_scale: Option<f32>,
    default_spatial_scale: f32,
    control: Control,
) -> Result<Vec<Vec<f64>>> {
    let ndim = planes.grid().ndim();
    let band_count = planes.bands.len();
    let spatial_scale = custom_spatial_scale.unwrap_or(default_spatial_scale);
    require_positive("spatial_scale", spatial_scale)?;
    let position_rows = (0..ndim).map(|axis| create_diagonal_row(axis, spatial_scale));
    let feature_scale = match metric {
        FeatureMetric::Auto => estimate_feature_scale(planes, control)?,
        FeatureMetric::Ignored => return Ok(position_rows.collect()),
        FeatureMetric::Scale(scale) => scale,
        FeatureMetric::Covariance(covariance) if covariance.len() == band_count * band_count => {
            let feature_rows = invert_cholesky_factor(covariance, band_count)?;
            let padded_rows = feature_rows.into_iter().map(|row| [vec![0.0; ndim], row].concat());
            return Ok(position_rows.chain(padded_rows).collect());
        }
        FeatureMetric::Covariance(covariance) => {
            let size = ndim + band_count;
            let actual = format_args!("{} rows", covariance.len().isqrt());
            let expected = format_args!(
                "a matrix with {band_count} rows for the bands, or {size} with position first"
            );
            require(
                covariance.len() == size * size,
                "FeatureMetric::Covariance",
                actual,
                expected,
            )?;
            let expected = "omitted when covariance includes position";
            require(custom_spatial_scale.is_none(), "spatial_scale", spatial_scale, expected)?;
            return invert_cholesky_factor(covariance, size);
        }
    };
    require_positive("FeatureMetric::Scale", feature_scale)?;
    let feature_rows = (0..band_count).map(|band| create_diagonal_row(ndim + band, feature_scale));
    Ok(position_rows.chain(feature_rows).collect())
}

/// Creates row `index` of L⁻¹ for an uncorrelated variable with the standard deviation `scale`.
fn create_diagonal_row(index: usize, scale: f32) -> Vec<f64> {
    let mut row = vec![0.0; index + 1];
    row[index] = f64::from(scale).recip();
    row
}

/// Returns the rows of the lower triangle of L⁻¹, where LLᵀ is the Cholesky decomposition of the
/// `size` by `size` matrix `covariance`.
fn invert_cholesky_factor(covariance: &[f64], size: usize) -> Result<Vec<Vec<f64>>> {
    const MIN_RELATIVE_PIVOT: f64 = 1e-12;
    Whitening::from_covariance("FeatureMetric::Covariance", covariance, size, MIN_RELATIVE_PIVOT)?
        .compute_inverse_rows()
}

/// Returns a multiple of the mean feature distance between face neighbors, or 1 for a constant
/// image.
pub(crate) fn estimate_feature_scale(planes: &Planes, control: Control) -> Result<f32> {
    const SCALE_PER_MEAN_DISTANCE: f64 = 1.5;
    let grid = planes.grid();
    let offsets = grid.list_forward_offsets(Connectivity::Face);
    let task_results = grid.par_strips(grid.rows_per_task()).map(|rows| {
        let sums = sum_neighbor_distances(planes, rows, &offsets);
        control.check_cancellation()?;
        Ok(sums)
    });
    let mut distance_sum = 0.0;
    let mut pair_count = 0;
    for (task_distance_sum, task_pair_count) in task_results.collect::<Result<Vec<_>>>()? {
        distance_sum += task_distance_sum;
        pair_count += task_pair_count;
    }
    let scale = (SCALE_PER_MEAN_DISTANCE * distance_sum / pair_count as f64) as f32;
    Ok(if scale.is_normal() { scale } else { 1.0 })
}

/// Returns the sum of the feature distances from the valid pixels of `rows` to their valid
/// neighbors at `offsets`, and the number of such pairs.
fn sum_neighbor_distances(planes: &Planes, rows: Range<usize>, offsets: &[Offset]) -> (f64, usize) {
    const CHUNK_LEN: usize = 128;
    let grid = planes.grid();
    let mut distance_sum = 0.0;
    let mut pair_count = 0;
    let mut squared_distances = [0.0; CHUNK_LEN];
    for row in rows {
        for &offset in offsets {
            let Some(run) = grid.get_in_bounds_run(row, offset) else { continue };
            for start in run.clone().step_by(CHUNK_LEN) {
                let chunk = start..run.end.min(start + CHUNK_LEN);
                let neighbor_run = offset.get_neighbor_run(&chunk);
                planes.compute_squared_distances(
                    chunk.clone(),
                    neighbor_run,
                    &mut squared_distances,
                );
                for (pixel, squared_distance) in chunk.zip(&squared_distances) {
                    if grid.is_valid(pixel) && grid.is_valid(offset.get_neighbor(pixel)) {
                        distance_sum += f64::from(squared_distance.sqrt());
                        pair_count += 1;
                    }
                }
            }
        }
    }
    (distance_sum, pair_count)
}
