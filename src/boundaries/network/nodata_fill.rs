//! Fills nodata by reflecting the adjacent valid pixels into it. That continues both color and
//! texture, whereas a constant or smooth fill would create a boundary next to any texture.

use std::hint::select_unpredictable;

use crate::image::Planes;
use crate::{Control, Grid, Result, memory};

/// The coordinates `[y, x]`.
type Point = [i32; 2];

/// A sentinel that is farther from every pixel than any other pixel is.
const UNASSIGNED: Point = [i32::MIN, 0];

/// Sets each nodata pixel to its reflection about the nearest valid pixel, or to that valid pixel
/// if the reflection is nodata or outside the grid.
pub(super) fn reflect_into_nodata(planes: &mut Planes, control: Control) -> Result<()> {
    let Planes { grid, bands } = planes;
    let Some(mask) = grid.mask() else { return Ok(()) };
    let nearest_points = find_nearest_valid(grid, mask, control)?;
    for y in 0..grid.row_count() {
        control.check_cancellation()?;
        for (x, pixel) in grid.get_row_range(y).enumerate().filter(|&(_, pixel)| !mask[pixel]) {
            let point = [y as i64, x as i64];
            let nearest = nearest_points[pixel].map(i64::from);
            let reflected = [0, 1].map(|axis| {
                let delta = nearest[axis] - point[axis];
                nearest[axis] + delta - delta.signum()
            });
            let mut sources =
                [reflected, nearest].into_iter().filter_map(|point| try_ravel_index(grid, point));
            if let Some(source) = sources.find(|&source| mask[source]) {
                bands.iter_mut().for_each(|band| band[pixel] = band[source]);
            }
        }
    }
    Ok(())
}

/// Returns the approximately nearest valid pixel to each pixel: a feature transform, by vector
/// propagation in a forward and a backward raster scan.
fn find_nearest_valid(grid: &Grid, mask: &[bool], control: Control) -> Result<Vec<Point>> {
    let height = grid.row_count();
    let width = grid.width();
    let mut nearest = memory::allocate_filled(UNASSIGNED, grid.pixels())?;
    for (y, (points, mask_row)) in (0..).zip(nearest.chunks_mut(width).zip(mask.chunks(width))) {
        for ((x, point), &is_valid) in (0..).zip(points).zip(mask_row) {
            if is_valid {
                *point = [y, x];
            }
        }
    }
    for is_forward in [true, false] {
        let to_coordinate = |i: usize, len: usize| if is_forward { i } else { len - 1 - i };
        // Previous and next are in scan order, and are clamped to the grid.
        for i in 0..height {
            control.check_cancellation()?;
            let y = to_coordinate(i, height);
            let previous_y = to_coordinate(i.saturating_sub(1), height);
            for j in (0..width).filter(|&j| !mask[y * width + to_coordinate(j, width)]) {
                let x = to_coordinate(j, width);
                let previous_x = to_coordinate(j.saturating_sub(1), width);
                let next_x = to_coordinate((j + 1).min(width - 1), width);
                let neighbors = [
                    (y, x),
                    (y, previous_x),
                    (previous_y, x),
                    (previous_y, previous_x),
                    (previous_y, next_x),
                ];
                let mut best = (u64::MAX, UNASSIGNED);
                for (neighbor_y, neighbor_x) in neighbors {
                    let candidate = nearest[neighbor_y * width + neighbor_x];
                    let dy = u64::from(candidate[0].abs_diff(y as i32));
                    let dx = u64::from(candidate[1].abs_diff(x as i32));
                    let squared_distance = dy * dy + dx * dx;
                    let is_closer = squared_distance < best.0;
                    best = select_unpredictable(is_closer, (squared_distance, candidate), best);
                }
                nearest[y * width + x] = best.1;
            }
        }
    }
    Ok(nearest)
}

/// Returns the raster index of a point, or `None` if it is outside the grid.
fn try_ravel_index(grid: &Grid, [y, x]: [i64; 2]) -> Option<usize> {
    let is_inside =
        (0..grid.row_count() as i64).contains(&y) && (0..grid.width() as i64).contains(&x);
    is_inside.then(|| grid.ravel_index([0, y as usize, x as usize]))
}
