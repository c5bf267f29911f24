//! Heights as order-preserving integer keys, padded with sentinels so that neighbor accesses need
//! no test for the image border.

use std::ops::Range;

use bytemuck::Pod;
use rayon::prelude::*;

use crate::error::require_count_at_most;
use crate::grid::Offset;
use crate::{Control, Grid, Result, memory};

/// An unsigned integer with the same order as the height that it encodes.
pub(super) trait HeightKey: Pod + Ord + Send + Sync + Into<u64> {
    /// The key of padding and nodata, which is greater than the key of every height.
    const SENTINEL: Self;
    fn from_bits(bits: u64) -> Self;
}

impl HeightKey for u32 {
    const SENTINEL: Self = Self::MAX;

    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        bits as Self
    }
}

impl HeightKey for u64 {
    const SENTINEL: Self = Self::MAX;

    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        bits.min(Self::SENTINEL - 1)
    }
}

/// A sample type that can be a height.
pub(super) trait ToHeightKey: Copy {
    /// Encodes the height. `Key` must have at least as many bits as `Self`.
    fn to_height_key<Key: HeightKey>(self) -> Key;
}

macro_rules! impl_to_height_key {
    ($($type:ty: $value:ident => $bits:expr;)*) => {
        $(impl ToHeightKey for $type {
            #[inline(always)]
            fn to_height_key<Key: HeightKey>(self) -> Key {
                let $value = self;
                Key::from_bits($bits.into())
            }
        })*
    };
}
impl_to_height_key! {
    u8: value => value;
    u16: value => value;
    u32: value => value;
    u64: value => value;
    i16: value => value.abs_diff(i16::MIN);
    i64: value => value.abs_diff(i64::MIN);
    f32: value => if value < 0.0 { !value.to_bits() } else { value.to_bits() | 1 << 31 };
    f64: value => crate::numeric::sort_key::SortKey::to_sort_key(value);
}

/// The layout of a grid's pixels in an array of *cells*, which also has padding between rows,
/// between slices and at both ends.
pub(super) struct PaddedLayout {
    pub grid: Grid,
    strides: [usize; 3],
    /// The number of padding cells at each end, which is the maximum index offset of a neighbor.
    pub margin: usize,
    pub cell_count: usize,
}

impl PaddedLayout {
    fn new(grid: &Grid) -> Result<Self> {
        const MAX_CELLS: u64 = u32::MAX as u64 - 2;
        let dims = grid.dims();
        let [_, padded_height, padded_width] = dims.map(|len| if len > 1 { len + 1 } else { len });
        let strides = [padded_height * padded_width, padded_width, 1];
        let margin = (0..3).filter(|&axis| dims[axis] > 1).map(|axis| strides[axis]).sum();
        let cell_count = dims[0] * strides[0] + 2 * margin;
        require_count_at_most("padded pixels", cell_count as u128, MAX_CELLS)?;
        Ok(Self { grid: grid.clone(), strides, margin, cell_count })
    }

    /// Returns the cell indices of the grid's row `row`.
    pub(super) fn get_row_cells(&self, row: usize) -> Range<usize> {
        let [_, height, width] = self.grid.dims();
        let start = self.margin + row / height * self.strides[0] + row % height * self.strides[1];
        start..start + width
    }

    /// Converts `offset` to a difference of cell indices.
    pub(super) fn to_cell_offset(&self, offset: Offset) -> isize {
        let axes = offset.displacement.iter().zip(self.strides);
        axes.map(|(displacement, stride)| displacement * stride as isize).sum()
    }

    /// Writes all `cells` in parallel. `fill_row` writes the pixels of one row, and padding and
    /// nodata are set to `sentinel`.
    pub(super) fn fill_cells<T: Pod + Send + Sync>(
        &self,
        cells: &mut [T],
        sentinel: T,
        control: Control,
        fill_row: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<()> {
        let grid = &self.grid;
        let [_, height, width] = grid.dims();
        let (leading_margin, remaining) = cells.split_at_mut(self.margin);
        let (slices, trailing_margin) = remaining.split_at_mut(remaining.len() - self.margin);
        leading_margin.fill(sentinel);
        trailing_margin.fill(sentinel);
        slices.par_chunks_mut(self.strides[0]).enumerate().try_for_each(|(z, slice)| {
            let rows = slice.par_chunks_mut(self.strides[1]).with_min_len(grid.rows_per_task());
            rows.enumerate().try_for_each(|(y, padded_row)| {
                if y >= height {
                    padded_row.fill(sentinel);
                    return control.check_cancellation();
                }
                let row = z * height + y;
                let (pixels, padding) = padded_row.split_at_mut(width);
                padding.fill(sentinel);
                fill_row(row, pixels);
                if let Some(mask) = grid.mask() {
                    for (cell, &is_valid) in pixels.iter_mut().zip(&mask[grid.get_row_range(row)]) {
                        *cell = if is_valid { *cell } else { sentinel };
                    }
                }
                control.check_cancellation()
            })
        })
    }
}

/// A key for every cell. Padding and nodata have [`HeightKey::SENTINEL`].
pub(super) struct HeightMap<Key> {
    pub layout: PaddedLayout,
    pub keys: Vec<Key>,
}

impl<Key: HeightKey> HeightMap<Key> {
    /// Builds the map in parallel. `fill_row` receives a row's index and writes its keys.
    pub(super) fn from_rows(
        grid: &Grid,
        control: Control,
        fill_row: impl Fn(usize, &mut [Key]) + Sync,
    ) -> Result<Self> {
        let layout = PaddedLayout::new(grid)?;
        let mut keys = memory::allocate_zeroed(layout.cell_count)?;
        layout.fill_cells(&mut keys, Key::SENTINEL, control, fill_row)?;
        Ok(Self { keys, layout })
    }
}

impl HeightMap<u32> {
    pub(super) fn from_plane(grid: &Grid, heights: &[f32], control: Control) -> Result<Self> {
        Self::from_rows(grid, control, |row, keys| {
            for (key, height) in keys.iter_mut().zip(&heights[grid.get_row_range(row)]) {
                *key = height.to_height_key();
            }
        })
    }
}
