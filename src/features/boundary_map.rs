//! Preparation of boundary maps for intervening-contour affinities.

use crate::error::require_length;
use crate::image::Planes;
use crate::{Control, Grid, Result};

/// Copies the caller's boundary `strengths`, one for each pixel, into a plane.
pub(crate) fn create_boundary_plane(
    grid: &Grid,
    strengths: &[f32],
    control: Control,
) -> Result<Planes> {
    require_length("boundaries", strengths.len(), grid.pixels())?;
    Planes::from_rows(grid, 1, control, |row, output| {
        output[0].copy_from_slice(&strengths[grid.get_row_range(row)]);
    })
}

/// Sharpens the ridges of a boundary map with an unsharp mask of standard deviation `sigma`.
/// Texture raises the strength of an entire area, which would lower all affinities in it equally.
pub(crate) fn apply_unsharp_mask(
    mut strength: Planes,
    sigma: f32,
    control: Control,
) -> Result<Planes> {
    let blurred = strength.copy_bands(0..1)?.smoothed(sigma, control)?;
    for (value, local_mean) in strength.bands[0].iter_mut().zip(&blurred.bands[0]) {
        *value = (2.5 * *value - 2.0 * local_mean).max(0.0);
    }
    Ok(strength)
}
