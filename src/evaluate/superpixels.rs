//! The superpixel and supervoxel metrics that a contingency table does not determine.

use std::f64::consts::PI;

use super::ball::Ball;
use super::boundaries::find_label_changes;
use crate::error::{require, require_length, require_non_negative};
use crate::image::PreparedImage;
use crate::{Connectivity, Control, Grid, ImageView, Result, memory};

/// Returns the fraction of the ground truth's boundary pixels that are within `tolerance` pixels of
/// a predicted one, or 1 if it has none. A pixel is a boundary pixel if the next one along any axis
/// has a different label.
///
/// ```
/// # use partita::{Control, Grid, evaluate::boundary_recall};
/// let grid = Grid::new(&[1, 4])?;
/// let predicted = [1, 2, 2, 2];
/// let ground_truth = [1, 1, 2, 2];
/// assert_eq!(boundary_recall(&grid, &predicted, &ground_truth, 0.0, Control::NONE)?, 0.0);
/// assert_eq!(boundary_recall(&grid, &predicted, &ground_truth, 1.0, Control::NONE)?, 1.0);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If a label map's length differs from the grid's pixel count, `tolerance` is negative, an
/// allocation fails, or the call is canceled.
pub fn boundary_recall(
    grid: &Grid,
    labels: &[u32],
    ground_truth: &[u32],
    tolerance: f64,
    control: Control,
) -> Result<f64> {
    require_non_negative("tolerance", tolerance)?;
    require_length("ground_truth", ground_truth.len(), grid.pixels())?;
    let predicted_boundary = find_label_changes(grid, labels, Connectivity::Face)?;
    let ground_truth_boundary = find_label_changes(grid, ground_truth, Connectivity::Face)?;
    let mut recalled = Ball::new(grid, tolerance)?.dilate_bitmap(&predicted_boundary, control)?;
    recalled.combine_words(&ground_truth_boundary, |dilated, expected| dilated & expected);
    Ok(match ground_truth_boundary.count_ones() {
        0 => 1.0,
        ground_truth_count => recalled.count_ones() as f64 / ground_truth_count as f64,
    })
}

/// Returns the area-weighted mean of the regions' isoperimetric quotients: `4πA/P²` in 2-D and
/// `36πV²/S³` in 3-D. Contours follow pixel edges, so a square scores `π/4` and a cube `π/6`.
///
/// ```
/// # use partita::{Control, Grid, evaluate::compactness};
/// let square = compactness(&Grid::new(&[4, 4])?, &[1; 16], Control::NONE)?;
/// assert!((square - std::f64::consts::FRAC_PI_4).abs() < 1e-9);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If the length of `labels` differs from the grid's pixel count or is less than a label, an
/// allocation fails, or the call is canceled.
pub fn compactness(grid: &Grid, labels: &[u32], control: Control) -> Result<f64> {
    let sizes = count_region_sizes(grid, labels)?;
    let spacing = grid.spacing().map(f64::from);
    let pixel_volume: f64 = spacing.iter().product();
    // Each pixel contributes all of its faces, and each adjacent pair within a region removes two.
    let axis_spacing = &spacing[3 - grid.ndim()..];
    let pixel_surface: f64 = axis_spacing.iter().map(|size| 2.0 * pixel_volume / size).sum();
    let mut surfaces = memory::collect(sizes.iter().map(|size| size * pixel_surface))?;
    for offset in grid.list_forward_offsets(Connectivity::Face) {
        let offset_length: f64 =
            offset.displacement.iter().zip(spacing).map(|(&delta, size)| delta as f64 * size).sum();
        let shared_surface = 2.0 * pixel_volume / offset_length;
        for run in (0..grid.row_count()).filter_map(|row| grid.get_in_bounds_run(row, offset)) {
            for (&neighbor, &label) in
                labels[offset.get_neighbor_run(&run)].iter().zip(&labels[run])
            {
                surfaces[label as usize] -= if label == neighbor { shared_surface } else { 0.0 };
            }
            control.check_cancellation()?;
        }
    }
    let compute_quotient = |volume: f64, surface: f64| match grid.ndim() {
        2 => 4.0 * PI * volume / surface.powi(2),
        _ => 36.0 * PI * volume.powi(2) / surface.powi(3),
    };
    let regions = sizes.iter().zip(surfaces).filter(|&(&size, _)| size > 0.0);
    let weighted_quotients =
        regions.map(|(size, surface)| size * compute_quotient(size * pixel_volume, surface));
    Ok(weighted_quotients.sum::<f64>() / grid.pixels() as f64)
}

/// Returns the fraction of the valid pixels' variance that the region means explain, or 1 if the
/// variance is 0.
///
/// ```
/// # use partita::{Control, ImageView, evaluate::explained_variation};
/// let image = ImageView::interleaved(&[0u8, 0, 200, 200], &[1, 4], 1)?;
/// assert_eq!(explained_variation(&image, &[1, 1, 2, 2], Control::NONE)?, 1.0);
/// assert_eq!(explained_variation(&image, &[1, 2, 1, 2], Control::NONE)?, 0.0);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// As for [`compactness`].
pub fn explained_variation(image: &ImageView, labels: &[u32], control: Control) -> Result<f64> {
    let planes = PreparedImage::new(image, control)?.planes(control)?;
    let grid = planes.grid();
    let sizes = count_region_sizes(grid, labels)?;
    let valid_count = sizes.iter().sum::<f64>().max(1.0);
    let mut explained_sum_of_squares = 0.0;
    let mut total_sum_of_squares = 0.0;
    for band in planes.bands() {
        let mean = band.iter().map(|&value| f64::from(value)).sum::<f64>() / valid_count;
        let mut deviation_sums = memory::allocate_zeroed::<f64>(sizes.len())?;
        for pixel in (0..labels.len()).filter(|&pixel| grid.is_valid(pixel)) {
            let deviation = f64::from(band[pixel]) - mean;
            deviation_sums[labels[pixel] as usize] += deviation;
            total_sum_of_squares += deviation * deviation;
        }
        let regions = deviation_sums.iter().zip(&sizes);
        explained_sum_of_squares +=
            regions.map(|(sum, size)| sum * sum / size.max(1.0)).sum::<f64>();
        control.check_cancellation()?;
    }
    if total_sum_of_squares > 0.0 {
        Ok((explained_sum_of_squares / total_sum_of_squares).min(1.0))
    } else {
        Ok(1.0)
    }
}

/// Counts the valid pixels of each label.
fn count_region_sizes(grid: &Grid, labels: &[u32]) -> Result<Vec<f64>> {
    require_length("labels", labels.len(), grid.pixels())?;
    let max_label = labels.iter().copied().max().unwrap_or(0) as usize;
    require(max_label <= labels.len(), "labels", max_label, "at most the number of pixels")?;
    let mut sizes = memory::allocate_zeroed::<f64>(max_label + 1)?;
    for pixel in (0..labels.len()).filter(|&pixel| grid.is_valid(pixel)) {
        sizes[labels[pixel] as usize] += 1.0;
    }
    Ok(sizes)
}
