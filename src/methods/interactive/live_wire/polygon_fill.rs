//! Scanline fill of a closed contour by the nonzero winding rule.

use super::geometry::Pixel;
use crate::{Grid, Result, memory};

/// Returns the mask of the pixels on `contour` and the valid pixels inside it. `contour` is
/// 8-connected, and ends at its first pixel.
pub(super) fn fill_contour(grid: &Grid, contour: &[Pixel]) -> Result<Vec<bool>> {
    let to_index = |[row, column]: Pixel| grid.ravel_index([0, row, column]);
    // Each step between two rows changes the winding number in the upper row.
    let mut crossings = Vec::new();
    for &[from, to] in contour.array_windows() {
        if from[0] != to[0] {
            let winding_change = if from < to { 1 } else { -1 };
            crossings.push((to_index(from.min(to)), winding_change));
        }
    }
    crossings.sort_unstable();
    let mut mask = memory::allocate_zeroed(grid.pixels())?;
    let mut winding_number = 0i64;
    for &[(start, winding_change), (end, _)] in crossings.array_windows() {
        winding_number += winding_change;
        if winding_number != 0 {
            for (pixel, is_inside) in (start..).zip(&mut mask[start..end]) {
                *is_inside = grid.is_valid(pixel);
            }
        }
    }
    for &pixel in contour {
        mask[to_index(pixel)] = true;
    }
    Ok(mask)
}
