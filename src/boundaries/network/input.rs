//! The network's fixed input features. `training/network.py` must compute the same ones.

use std::ops::Range;

use super::layer::Activations;
use crate::image::{MAX_INTENSITY, Planes};
use crate::numeric::reflection::reflect_index;
use crate::numeric::simd::LANES;
use crate::numeric::simd::vectorized;
use crate::{Control, Result};

/// Three opponent colors and the contrast, for each pixel of a 2x2 block.
pub(super) const INPUT_CHANNEL_COUNT: usize = LANES;

/// Computes the features of a window with even side lengths, at half resolution (space-to-depth).
///
/// Beyond its border the image is reflected, because the streaks of a replicated row would create
/// a boundary next to any texture.
pub(super) fn compute_input_features(
    planes: &Planes,
    [rows, columns]: &[Range<usize>; 2],
    control: Control,
) -> Result<Activations> {
    Activations::from_rows([rows.len() / 2, columns.len() / 2], 1, control, |y, blocks| {
        let color_rows =
            [0, 1, 2].map(|dy| compute_opponent_row(planes, rows.start + 2 * y + dy, columns));
        for dy in 0..2 {
            let [brightness, red_green, yellow_blue] = &color_rows[dy];
            let contrast = compute_contrast_row(&color_rows[dy], &color_rows[dy + 1]);
            let features = [brightness, red_green, yellow_blue, &contrast];
            for (feature, values) in features.into_iter().enumerate() {
                for (block, pair) in blocks.iter_mut().zip(values.as_chunks::<2>().0) {
                    block[4 * feature + 2 * dy..][..2].copy_from_slice(pair);
                }
            }
        }
    })
}

/// Returns the brightness, red-green and yellow-blue channels of row `y`, at `columns` and the
/// column after them.
fn compute_opponent_row(planes: &Planes, y: usize, columns: &Range<usize>) -> [Vec<f32>; 3] {
    let grid = planes.grid();
    let row_range = grid.get_row_range(reflect_index(y as isize, grid.row_count()));
    let in_bounds = columns.start..grid.width().min(columns.end + 1);
    let mut channels = [0, 1, 2].map(|band| {
        let values = &planes.bands[band % planes.bands.len()][row_range.clone()];
        let padding =
            (in_bounds.end..=columns.end).map(|x| values[reflect_index(x as isize, values.len())]);
        values[in_bounds.clone()].iter().copied().chain(padding).collect::<Vec<_>>()
    });
    // RGB is converted to the opponent channels in place.
    let [first, second, third] = &mut channels;
    vectorized!(for ((first, second), third) in first.iter_mut().zip(second).zip(third) {
        let normalize_value = |value: f32| (value * (1.0 / MAX_INTENSITY)).clamp(0.0, 1.0) - 0.5;
        let red = normalize_value(*first);
        let green = normalize_value(*second);
        let blue = normalize_value(*third);
        *first = red + 2.0 * green + blue;
        *second = 6.0 * (red - green);
        *third = 2.0 * (red + green) - 4.0 * blue;
    });
    channels
}

/// Returns the square root of the Roberts cross gradient magnitude, scaled to about the range of
/// the color channels.
fn compute_contrast_row(upper: &[Vec<f32>; 3], lower: &[Vec<f32>; 3]) -> Vec<f32> {
    let width = upper[0].len() - 1;
    let mut contrast = vec![0.0f32; width];
    vectorized!({
        for (upper, lower) in upper.iter().zip(lower) {
            let sums = &mut contrast[..width];
            let upper = &upper[..=width];
            let lower = &lower[..=width];
            for x in 0..width {
                let diagonal = lower[x + 1] - upper[x];
                let antidiagonal = lower[x] - upper[x + 1];
                sums[x] += diagonal * diagonal + antidiagonal * antidiagonal;
            }
        }
        for value in &mut contrast {
            *value = 3.0 * (*value + 1e-3).sqrt().sqrt() - 1.5;
        }
    });
    contrast
}
