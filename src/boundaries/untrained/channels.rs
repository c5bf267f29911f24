//! Per-pixel channels whose local means describe a region: histogram bins and texture roughness.

use crate::grid::Offset;
use crate::image::Planes;
use crate::numeric::simd::math::ln;
use crate::numeric::simd::vectorized;
use crate::{Control, Grid, Result};

const BIN_COUNT: usize = 8;
/// Variation well below the inverse of this, in units of lightness, counts as no texture.
const ROUGHNESS_SCALE: f32 = 1.5;
/// The fraction of a monotonic change that does not count as roughness.
const MONOTONIC_DISCOUNT: f32 = 0.75;

/// Returns a plane of weights for each histogram bin. A value is linearly interpolated between its
/// two nearest bins. The bins are periodic, so they cover any range.
pub(super) fn compute_soft_bins(
    grid: &Grid,
    band: &[f32],
    bin_width: f32,
    control: Control,
) -> Result<Planes> {
    Planes::from_rows(grid, BIN_COUNT, control, |row, bin_rows| {
        let values = &band[grid.get_row_range(row)];
        let inverse_period = 1.0 / (bin_width * BIN_COUNT as f32);
        for (bin, weights) in bin_rows.iter_mut().enumerate() {
            vectorized!(for (weight, value) in weights.iter_mut().zip(values) {
                let phase = value * inverse_period - bin as f32 / BIN_COUNT as f32;
                let phase_distance = (phase - phase.round_ties_even()).abs();
                *weight = (1.0 - BIN_COUNT as f32 * phase_distance).max(0.0);
            })
        }
    })
}

/// Returns the logarithm of the first band's total variation over three pixels along `forward`.
/// A step or a ramp is discounted, which reduces the halo of texture boundaries around it.
pub(super) fn compute_roughness(
    planes: &Planes,
    forward: Offset,
    control: Control,
) -> Result<Planes> {
    let grid = &planes.grid;
    let values = &planes.bands[0];
    let backward = grid.create_offset(forward.displacement.map(|delta| -delta));
    let measure_triple = |previous: f32, center: f32, next: f32| {
        let total_variation = (center - previous).abs() + (next - center).abs();
        ln(1.0 + ROUGHNESS_SCALE * (total_variation - MONOTONIC_DISCOUNT * (next - previous).abs()))
    };
    let find_valid_neighbor = |pixel: usize, offset: Offset| {
        let run = grid.get_in_bounds_run(pixel / grid.width(), offset)?;
        let neighbor = offset.get_neighbor(pixel);
        (run.contains(&pixel) && grid.is_valid(neighbor)).then_some(neighbor)
    };
    // Next to the image border or nodata, the three pixels are shifted inward.
    let measure_one_sided = |pixel: usize| {
        [forward, backward].into_iter().find_map(|offset| {
            let second = find_valid_neighbor(pixel, offset)?;
            let third = find_valid_neighbor(second, offset)?;
            Some(measure_triple(values[pixel], values[second], values[third]))
        })
    };
    Planes::from_rows(grid, 1, control, |row, output| {
        let row_range = grid.get_row_range(row);
        let output_row = &mut *output[0];
        let interior =
            match (grid.get_in_bounds_run(row, forward), grid.get_in_bounds_run(row, backward)) {
                (Some(forward_run), Some(backward_run)) => {
                    forward_run.start.max(backward_run.start)..forward_run.end.min(backward_run.end)
                }
                _ => 0..0,
            };
        if !interior.is_empty() {
            let previous_values = &values[backward.get_neighbor_run(&interior)];
            let next_values = &values[forward.get_neighbor_run(&interior)];
            let triples = previous_values.iter().zip(&values[interior.clone()]).zip(next_values);
            let results = &mut output_row[interior.start - row_range.start..];
            vectorized!(for (roughness, ((&previous, &center), &next)) in
                results.iter_mut().zip(triples)
            {
                *roughness = measure_triple(previous, center, next);
            })
        }
        let mask = grid.mask();
        for (pixel, roughness) in row_range.zip(output_row) {
            let is_interior = interior.contains(&pixel)
                && mask.is_none_or(|mask| {
                    !mask[pixel]
                        || (mask[forward.get_neighbor(pixel)] && mask[backward.get_neighbor(pixel)])
                });
            if !is_interior {
                *roughness = measure_one_sided(pixel).unwrap_or(0.0);
            }
        }
    })
}
