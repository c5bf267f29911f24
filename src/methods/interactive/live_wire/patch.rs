//! A padded rectangle of the smoothed image, on which the cost kernels run.

use std::ops::Range;

use super::geometry::{LINK_OFFSETS, Pixel};
use crate::{Result, memory};

/// The padding on each side of a patch, in pixels.
pub(super) const PATCH_MARGIN: usize = 4;

/// A smoothed rectangle and its margin. Nodata and cells outside the image are NaN.
pub(super) struct Patch {
    /// The image position of the first cell inside the margin.
    pub origin: Pixel,
    pub row_stride: usize,
    /// The pixel spacing along y and x.
    pub spacing: [f32; 2],
    pub bands: Vec<Vec<f32>>,
}

impl Patch {
    /// Converts an image position to the index of its cell.
    pub(super) fn get_cell_index(&self, [row, column]: Pixel) -> usize {
        let y = row + PATCH_MARGIN - self.origin[0];
        let x = column + PATCH_MARGIN - self.origin[1];
        y * self.row_stride + x
    }

    /// Allocates a zero for each cell.
    pub(super) fn allocate_plane(&self) -> Result<Vec<f32>> {
        memory::allocate_zeroed(self.bands[0].len())
    }

    /// Allocates a zeroed plane for each of [`LINK_OFFSETS`].
    pub(super) fn allocate_link_planes(&self) -> Result<[Vec<f32>; 4]> {
        let mut planes = [const { Vec::new() }; 4];
        for plane in &mut planes {
            *plane = self.allocate_plane()?;
        }
        Ok(planes)
    }

    /// Builds a plane for each of [`LINK_OFFSETS`]. `fill` gets the offset and the interior cells.
    pub(super) fn build_link_planes(
        &self,
        fill: impl Fn([isize; 2], &mut [f32]),
    ) -> Result<[Vec<f32>; 4]> {
        let mut planes = self.allocate_link_planes()?;
        for (plane, offset) in planes.iter_mut().zip(LINK_OFFSETS) {
            fill(offset, &mut plane[self.interior_cells()]);
        }
        Ok(planes)
    }

    /// Returns the range of cells whose eight neighbors have valid indices.
    #[inline(always)]
    pub(super) fn interior_cells(&self) -> Range<usize> {
        self.row_stride + 1..self.bands[0].len() - self.row_stride - 1
    }

    /// Returns the values of `plane` at the offset `[dy, dx]` from each interior cell.
    #[inline(always)]
    pub(super) fn get_shifted<'a>(&self, plane: &'a [f32], [dy, dx]: [isize; 2]) -> &'a [f32] {
        let cells = self.interior_cells();
        let start = cells.start.wrapping_add_signed(dy * self.row_stride as isize + dx);
        &plane[start..][..cells.len()]
    }

    /// Returns the Euclidean length of the offset `[dy, dx]`, given the pixel spacing.
    pub(super) fn compute_length(&self, [dy, dx]: [isize; 2]) -> f32 {
        let y = dy as f32 * self.spacing[0];
        let x = dx as f32 * self.spacing[1];
        (y * y + x * x).sqrt()
    }
}
