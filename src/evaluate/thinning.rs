//! Guo and Hall's parallel thinning (algorithm A1, CACM 1989), bit-parallel on 64 pixels at once.

use super::bitmap::Bitmap;
use crate::{Control, Result, memory};

/// Thins a 2-D bitmap in place until it converges.
pub(super) fn thin_bitmap(bitmap: &mut Bitmap, control: Control) -> Result<()> {
    let words_per_row = bitmap.words_per_row;
    let height = bitmap.words.len() / words_per_row;
    let empty_row = memory::allocate_zeroed::<u64>(words_per_row)?;
    let mut deletions = Vec::new();
    // The last pass that can delete from each row: the second after a change in or next to it.
    let mut last_active_passes = memory::allocate_filled(1, height)?;
    let mut last_pass = 1;
    let mut pass = 0;
    while pass <= last_pass {
        let get_row = |y: usize| {
            if y < height {
                &bitmap.words[y * words_per_row..][..words_per_row]
            } else {
                &empty_row
            }
        };
        for y in (0..height).filter(|&y| last_active_passes[y] >= pass) {
            let rows = [get_row(y.wrapping_sub(1)), get_row(y), get_row(y + 1)];
            memory::reserve(&mut deletions, words_per_row)?;
            for word_index in (0..words_per_row).filter(|&word_index| rows[1][word_index] != 0) {
                let [[nw, n, ne], [w, center, e], [sw, s, se]] =
                    rows.map(|row| get_shifted_words(row, word_index));
                // The second subiteration is the first one, rotated by 180 degrees.
                let neighbors = if pass % 2 == 1 {
                    [w, sw, s, se, e, ne, n, nw]
                } else {
                    [e, ne, n, nw, w, sw, s, se]
                };
                let deleted_bits = center & find_deletable_bits(neighbors);
                if deleted_bits != 0 {
                    deletions.push((y, word_index, deleted_bits));
                }
            }
        }
        for (y, word_index, deleted_bits) in deletions.drain(..) {
            bitmap.words[y * words_per_row + word_index] ^= deleted_bits;
            last_pass = pass + 2;
            last_active_passes[y.saturating_sub(1)..height.min(y + 2)].fill(last_pass);
        }
        pass += 1;
        control.check_cancellation()?;
    }
    Ok(())
}

/// Returns the left neighbors of a word's pixels, the pixels themselves, and their right neighbors.
#[inline(always)]
fn get_shifted_words(row: &[u64], word_index: usize) -> [u64; 3] {
    let get_word_or_zero = |index: usize| row.get(index).copied().unwrap_or(0);
    let center = row[word_index];
    let left = center << 1 | get_word_or_zero(word_index.wrapping_sub(1)) >> 63;
    let right = center >> 1 | get_word_or_zero(word_index + 1) << 63;
    [left, center, right]
}

/// Evaluates the paper's three deletion conditions, for the eight neighbors `x` in counterclockwise
/// order: the crossing number is 1, 2 ≤ min(N₁, N₂) ≤ 3, and (x₁ ∨ x₂ ∨ ¬x₇) ∧ x₀ is false.
#[inline(always)]
fn find_deletable_bits(x: [u64; 8]) -> u64 {
    let has_any = |[a, b, c, d]: [u64; 4]| a | b | c | d;
    let has_at_least_two = |[a, b, c, d]: [u64; 4]| (a & b) | (c & d) | ((a | b) & (c | d));
    let has_all = |[a, b, c, d]: [u64; 4]| a & b & c & d;
    let n1_terms = [0, 2, 4, 6].map(|i| x[i] | x[i + 1]);
    let n2_terms = [0, 2, 4, 6].map(|i| x[i + 1] | x[(i + 2) % 8]);
    let crossings = [0, 1, 2, 3].map(|i| !x[2 * i] & n2_terms[i]);
    let has_one_crossing = has_any(crossings) & !has_at_least_two(crossings);
    let is_count_in_range = has_at_least_two(n1_terms)
        & has_at_least_two(n2_terms)
        & !(has_all(n1_terms) & has_all(n2_terms));
    let is_on_active_side = !((x[1] | x[2] | !x[7]) & x[0]);
    has_one_crossing & is_count_in_range & is_on_active_side
}
