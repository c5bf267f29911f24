//! Pixel coordinates as features.

use crate::image::Planes;
use crate::{Control, Grid, Result};

/// The maximum weight of a feature. With more, squared features could overflow.
pub(super) const MAX_FEATURE_WEIGHT: f32 = 1e9;

impl Planes {
    /// Creates one plane of pixel coordinates for each axis, scaled so that the grid's longest side
    /// has the length `side_length`.
    pub(crate) fn from_coordinates(
        grid: &Grid,
        side_length: f32,
        control: Control,
    ) -> Result<Self> {
        let first_axis = 3 - grid.ndim();
        let spacing = grid.spacing();
        let extents = (0..3).map(|axis| grid.dims()[axis] as f32 * spacing[axis]);
        let max_extent = extents.fold(0.0, f32::max);
        let scales = spacing.map(|size| side_length.min(MAX_FEATURE_WEIGHT) * size / max_extent);
        Self::from_rows(grid, grid.ndim(), control, |row, output| {
            let row_origin = grid.unravel_index(grid.get_row_range(row).start);
            for (axis, coordinates) in (first_axis..).zip(output) {
                if axis < 2 {
                    coordinates.fill(row_origin[axis] as f32 * scales[axis]);
                } else {
                    for (coordinate, x) in coordinates.iter_mut().zip(0i32..) {
                        *coordinate = x as f32 * scales[2];
                    }
                }
            }
        })
    }
}
