//! Non-maximum suppression, which thins the ridges of a boundary map.

use std::ops::Range;

use crate::grid::Offset;
use crate::image::Planes;
use crate::{Connectivity, Control, Result};

/// Keeps the pixels that are maxima along the normal of their ridge, and sets the others to 0.
///
/// The normal is the lattice direction with the largest first or second derivative. Ridges are
/// about `ridge_scale` times as wide as in a detector's output.
pub(super) fn suppress_non_maxima(
    strength: &Planes,
    ridge_scale: f32,
    control: Control,
) -> Result<Planes> {
    let grid = &strength.grid;
    let blurred =
        strength.copy_bands(0..1)?.smoothed(1.5 * ridge_scale, control.for_stage(0.0, 0.5))?;
    let blurred = &blurred.bands[0];
    let values = &strength.bands[0];
    let offsets = grid.list_forward_offsets(Connectivity::Full);
    // A missing neighbor is replaced by the pixel itself.
    let get_neighbor_or_self = |pixel: usize, offset: Offset, in_bounds_run: &Range<usize>| {
        let neighbor = offset.get_neighbor(pixel);
        if in_bounds_run.contains(&pixel) && grid.is_valid(neighbor) { neighbor } else { pixel }
    };
    Planes::from_rows(grid, 1, control.for_stage(0.5, 1.0), |row, output| {
        let mut max_responses = vec![f32::NEG_INFINITY; grid.width()];
        for &forward in &offsets {
            let backward = grid.create_offset(forward.displacement.map(|delta| -delta));
            let axis_count = forward.displacement.iter().filter(|&&delta| delta != 0).count();
            let weight = 1.0 / axis_count as f32;
            let forward_run = grid.get_in_bounds_run(row, forward).unwrap_or(0..0);
            let backward_run = grid.get_in_bounds_run(row, backward).unwrap_or(0..0);
            for (x, pixel) in grid.get_row_range(row).enumerate() {
                let next = get_neighbor_or_self(pixel, forward, &forward_run);
                let previous = get_neighbor_or_self(pixel, backward, &backward_run);
                let first_derivative = 0.5 * (blurred[next] - blurred[previous]);
                let second_derivative = blurred[next] + blurred[previous] - 2.0 * blurred[pixel];
                let response = weight * first_derivative * first_derivative
                    + (2.0 * ridge_scale * weight * second_derivative).powi(2);
                // A direction with a missing neighbor is selected only if all directions have one.
                let response = if next == pixel || previous == pixel { -1.0 } else { response };
                if response > max_responses[x] {
                    let value = values[pixel];
                    let is_maximum =
                        value >= values[next] && (value > values[previous] || previous == pixel);
                    max_responses[x] = response;
                    output[0][x] = if is_maximum { value } else { 0.0 };
                }
            }
        }
    })
}
