//! A Euclidean ball as a structuring element, decomposed into chords along the rows of a bitmap.

use super::bitmap::Bitmap;
use crate::{Control, Grid, Result, memory};

/// The intersection of the ball with one row.
pub(super) struct Chord {
    /// The offset `[dz, dy]` from the ball's center to the row.
    row_offset: [isize; 2],
    half_width: usize,
    /// The squared distance from the ball's center to the chord's midpoint.
    squared_distance: f64,
}

/// The offsets within a Euclidean radius on a grid.
pub(super) struct Ball<'a> {
    pub grid: &'a Grid,
    /// In ascending order of distance from the center.
    chords: Vec<Chord>,
}

impl<'a> Ball<'a> {
    /// Creates a ball whose `radius` is in pixels of the finest axis.
    pub(super) fn new(grid: &'a Grid, radius: f64) -> Result<Self> {
        let spacing = grid.spacing().map(f64::from);
        let dims = grid.dims();
        let get_max_delta =
            |axis: usize, length: f64| ((length / spacing[axis]) as usize).min(dims[axis] - 1);
        let max_dz = get_max_delta(0, radius) as isize;
        let max_dy = get_max_delta(1, radius) as isize;
        let squared_radius = radius * radius;
        let mut chords = memory::with_capacity(((2 * max_dz + 1) * (2 * max_dy + 1)) as usize)?;
        for dz in -max_dz..=max_dz {
            for dy in -max_dy..=max_dy {
                let squared_distance =
                    (dz as f64 * spacing[0]).powi(2) + (dy as f64 * spacing[1]).powi(2);
                if squared_distance <= squared_radius {
                    let half_width = get_max_delta(2, (squared_radius - squared_distance).sqrt());
                    chords.push(Chord { row_offset: [dz, dy], half_width, squared_distance });
                }
            }
        }
        chords.sort_by(|left, right| left.squared_distance.total_cmp(&right.squared_distance));
        Ok(Self { grid, chords })
    }

    /// Calls `visit(word_index, bit_mask, chord, midpoint_bit)` for each bitmap word that the ball
    /// around `center_bit` intersects. `bit_mask` has the bits of that word that are in the ball.
    #[inline]
    pub(super) fn for_each_word(
        &self,
        center_bit: usize,
        mut visit: impl FnMut(usize, u64, &Chord, usize),
    ) {
        let [depth, height, width] = self.grid.dims();
        let bits_per_row = width.next_multiple_of(64);
        let center_row = center_bit / bits_per_row;
        let center_x = center_bit % bits_per_row;
        let center_y = center_row % height;
        let center_z = center_row / height;
        for chord in &self.chords {
            let z = center_z.wrapping_add_signed(chord.row_offset[0]);
            let y = center_y.wrapping_add_signed(chord.row_offset[1]);
            if z >= depth || y >= height {
                continue;
            }
            let row_start = (z * height + y) * bits_per_row;
            let midpoint_bit = row_start + center_x;
            let first_bit = row_start + center_x.saturating_sub(chord.half_width);
            let last_bit = row_start + (center_x + chord.half_width).min(width - 1);
            let mut bit_mask = u64::MAX << (first_bit % 64);
            for word_index in first_bit / 64..last_bit / 64 {
                visit(word_index, bit_mask, chord, midpoint_bit);
                bit_mask = u64::MAX;
            }
            bit_mask &= u64::MAX >> (63 - last_bit % 64);
            visit(last_bit / 64, bit_mask, chord, midpoint_bit);
        }
    }

    /// Returns the distance from the ball's center to the pixel `dx` from the midpoint of `chord`.
    #[inline]
    pub(super) fn compute_distance(&self, chord: &Chord, dx: usize) -> f64 {
        let x_distance = f64::from(dx as u32) * f64::from(self.grid.spacing()[2]);
        (chord.squared_distance + x_distance * x_distance).sqrt()
    }

    /// Returns the morphological dilation of `bitmap` by the ball.
    pub(super) fn dilate_bitmap(&self, bitmap: &Bitmap, control: Control) -> Result<Bitmap> {
        let mut dilated = Bitmap::new(self.grid)?;
        for bit_index in bitmap.iter_ones() {
            self.for_each_word(bit_index, |word_index, bit_mask, _, _| {
                dilated.words[word_index] |= bit_mask;
            });
            control.check_cancellation()?;
        }
        Ok(dilated)
    }
}
