//! Sets of pixels as bitmaps, with 64 pixels per word.

use crate::{Grid, Result, memory};

/// A set of pixels. Each row of the grid starts a new word, so a pixel's *bit index* is
/// `64 * words_per_row * row + x`.
#[derive(Debug, PartialEq)]
pub(super) struct Bitmap {
    pub words: Vec<u64>,
    pub words_per_row: usize,
}

impl Bitmap {
    /// Creates the empty set.
    pub(super) fn new(grid: &Grid) -> Result<Self> {
        let words_per_row = grid.width().div_ceil(64);
        Ok(Self {
            words: memory::allocate_zeroed(words_per_row * grid.row_count())?,
            words_per_row,
        })
    }

    /// Creates a bitmap row by row. `fill_row` receives a row index and a zeroed flag for each
    /// pixel, and sets the flags of the members to 1.
    pub(super) fn from_rows(
        grid: &Grid,
        mut fill_row: impl FnMut(usize, &mut [u8]),
    ) -> Result<Self> {
        // Multiplying by this gathers the low bits of eight bytes in the top byte.
        const PACKING_MULTIPLIER: u64 = 0x0102_0408_1020_4080;
        let pack_flags =
            |flags| (u64::from_le_bytes(flags).wrapping_mul(PACKING_MULTIPLIER) >> 56) as u8;
        let mut bitmap = Self::new(grid)?;
        let mut flags = memory::allocate_zeroed(64 * bitmap.words_per_row)?;
        for (row, words) in bitmap.words.chunks_mut(bitmap.words_per_row).enumerate() {
            flags.fill(0);
            fill_row(row, &mut flags[..grid.width()]);
            let flags_by_byte = flags.as_chunks::<8>().0;
            let flags_by_word = flags_by_byte.as_chunks::<8>().0;
            for (word, word_flags) in words.iter_mut().zip(flags_by_word) {
                *word = u64::from_le_bytes(word_flags.map(pack_flags));
            }
        }
        Ok(bitmap)
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        Ok(Self { words: memory::copy_slice(&self.words)?, ..*self })
    }

    /// Replaces each word by `combine(word, other_word)`.
    pub(super) fn combine_words(&mut self, other: &Self, combine: impl Fn(u64, u64) -> u64) {
        for (word, &other_word) in self.words.iter_mut().zip(&other.words) {
            *word = combine(*word, other_word);
        }
    }

    pub(super) fn count_ones(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline]
    pub(super) fn get_bit_index(&self, row: usize, x: usize) -> usize {
        64 * self.words_per_row * row + x
    }

    #[inline]
    pub(super) fn contains(&self, bit_index: usize) -> bool {
        self.words[bit_index / 64] >> (bit_index % 64) & 1 == 1
    }

    #[inline]
    pub(super) fn toggle_bit(&mut self, bit_index: usize) {
        self.words[bit_index / 64] ^= 1 << (bit_index % 64);
    }

    /// Returns the bit indices of the members, in ascending order.
    pub(super) fn iter_ones(&self) -> impl Iterator<Item = usize> {
        let words = self.words.iter().enumerate();
        words.flat_map(|(word_index, &word)| iter_word_ones(word_index, word))
    }
}

/// Returns the bit indices of the set bits of `word`, which is at `word_index` in its bitmap.
#[inline]
pub(super) fn iter_word_ones(word_index: usize, mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(64 * word_index + bit)
    })
}

/// A bitmap with constant-time rank queries, which number its members from 0 in raster order.
pub(super) struct RankedBitmap<'a> {
    pub bitmap: &'a Bitmap,
    pub pixel_count: usize,
    /// The number of set bits before each word.
    word_ranks: Vec<u32>,
}

impl<'a> RankedBitmap<'a> {
    pub(super) fn new(bitmap: &'a Bitmap) -> Result<Self> {
        let mut pixel_count = 0;
        let word_ranks = memory::collect(bitmap.words.iter().map(|word| {
            let rank = pixel_count;
            pixel_count += word.count_ones();
            rank
        }))?;
        Ok(Self { bitmap, pixel_count: pixel_count as usize, word_ranks })
    }

    /// Returns the number of set bits before `bit_index`.
    #[inline]
    pub(super) fn get_rank(&self, bit_index: usize) -> u32 {
        let lower_bits = self.bitmap.words[bit_index / 64] & ((1 << (bit_index % 64)) - 1);
        self.word_ranks[bit_index / 64] + lower_bits.count_ones()
    }
}
