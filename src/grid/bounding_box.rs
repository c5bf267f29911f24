//! Axis-aligned bounding boxes, and the cropping of a grid to one.

use std::array;
use std::ops::Range;

use crate::{Grid, Result, memory};

/// One half-open range for each axis: by default slices, rows and columns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct BoundingBox<const NDIM: usize = 3>(pub [Range<usize>; NDIM]);

impl<const NDIM: usize> BoundingBox<NDIM> {
    pub(crate) fn from_dims(dims: [usize; NDIM]) -> Self {
        Self(dims.map(|len| 0..len))
    }

    /// Returns the box of the single pixel at `position`.
    pub(crate) fn from_position(position: [usize; NDIM]) -> Self {
        Self(position.map(|i| i..i + 1))
    }

    /// Returns the smallest box that contains `positions`, or `None` if there are none.
    pub(crate) fn from_positions(positions: impl Iterator<Item = [usize; NDIM]>) -> Option<Self> {
        let pixel_boxes = positions.map(Self::from_position);
        pixel_boxes.reduce(|union, pixel_box| union.union(&pixel_box))
    }

    pub(crate) fn union(&self, other: &Self) -> Self {
        self.map_ranges(|axis, range| {
            range.start.min(other.0[axis].start)..range.end.max(other.0[axis].end)
        })
    }

    /// Applies `transform` to the index and the range of each axis.
    pub(crate) fn map_ranges(
        &self,
        transform: impl Fn(usize, &Range<usize>) -> Range<usize>,
    ) -> Self {
        Self(array::from_fn(|axis| transform(axis, &self.0[axis])))
    }

    pub(crate) fn origin(&self) -> [usize; NDIM] {
        self.0.each_ref().map(|range| range.start)
    }

    pub(crate) fn dims(&self) -> [usize; NDIM] {
        self.0.each_ref().map(Range::len)
    }

    pub(crate) fn pixel_count(&self) -> usize {
        self.dims().iter().product()
    }

    /// Returns the central position, rounded up along axes of even length.
    pub(crate) fn center(&self) -> [usize; NDIM] {
        self.0.each_ref().map(|range| range.start + range.len() / 2)
    }

    /// Extends both ends of each axis by its entry of `margins`, and clips the result to `grid`.
    pub(crate) fn pad(&self, margins: [usize; NDIM], grid: &Grid) -> Self {
        self.map_ranges(|axis, range| {
            let grid_len = grid.dims()[3 - NDIM + axis];
            let end = range.end.saturating_add(margins[axis]).min(grid_len);
            range.start.saturating_sub(margins[axis])..end
        })
    }
}

impl BoundingBox {
    pub(crate) fn from_grid(grid: &Grid) -> Self {
        Self::from_dims(grid.dims())
    }

    /// Returns the geometric mean of the two longest sides, in pixels.
    pub(crate) fn mean_side_length(&self) -> f32 {
        let mut lengths = self.dims().map(|len| len as f32);
        lengths.sort_by(f32::total_cmp);
        (lengths[1] * lengths[2]).sqrt()
    }

    /// Extends both ends of each axis by `fraction` of its length plus two pixels, within `grid`.
    pub(crate) fn pad_by_fraction(&self, fraction: f32, grid: &Grid) -> Self {
        self.pad(self.dims().map(|len| (len as f32 * fraction) as usize + 2), grid)
    }

    /// Returns whether `position` is first or last along an axis longer than two pixels.
    pub(crate) fn is_on_border(&self, position: [usize; 3]) -> bool {
        let mut axes = self.0.iter().zip(position);
        axes.any(|(range, i)| range.len() > 2 && (i == range.start || i + 1 == range.end))
    }

    /// Returns whether `position` is on a side of the box that is not on the border of `grid`.
    pub(crate) fn is_on_interior_side(&self, position: [usize; 3], grid: &Grid) -> bool {
        let mut axes = self.0.iter().zip(position).zip(grid.dims());
        axes.any(|((range, i), grid_len)| {
            (i == range.start && i > 0) || (i + 1 == range.end && range.end < grid_len)
        })
    }

    /// Iterates over the positions in the box, in raster order.
    pub(crate) fn positions(&self) -> impl Iterator<Item = [usize; 3]> {
        let rows = self.iter_row_positions(1);
        rows.flat_map(|[z, y]| self.0[2].clone().map(move |x| [z, y, x]))
    }

    /// Iterates over `[z, y]` of every `step`th row of every `step`th slice, in raster order.
    pub(crate) fn iter_row_positions(&self, step: usize) -> impl Iterator<Item = [usize; 2]> {
        let [slices, rows, _] = &self.0;
        let iter_rows = move |z| rows.clone().step_by(step).map(move |y| [z, y]);
        slices.clone().step_by(step).flat_map(iter_rows)
    }

    /// Returns the indices in `grid` of the box's pixels in the row at `[z, y]`.
    pub(crate) fn get_row_range(&self, [z, y]: [usize; 2], grid: &Grid) -> Range<usize> {
        let columns = &self.0[2];
        grid.ravel_index([z, y, columns.start])..grid.ravel_index([z, y, columns.end])
    }
}

impl Grid {
    /// Returns the grid of every `step`th pixel along each axis of `bounds`, which must be inside
    /// this grid. It has the same spacing and the same number of axes.
    pub(crate) fn crop(&self, bounds: &BoundingBox, step: usize) -> Result<Self> {
        let dims = bounds.dims().map(|len| len.div_ceil(step));
        let cropped = Self { spacing: self.spacing, ..Self::new(&dims[3 - self.ndim..])? };
        let Some(full_mask) = self.mask() else { return Ok(cropped) };
        let mut mask = memory::with_capacity(cropped.pixels())?;
        for position in bounds.iter_row_positions(step) {
            mask.extend(full_mask[bounds.get_row_range(position, self)].iter().step_by(step));
        }
        cropped.with_mask(mask)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn crop_subsamples_mask() -> Result<()> {
        let mask = (0..20).map(|pixel| pixel != 18).collect();
        let grid = Grid::new(&[4, 5])?.with_spacing(&[2.0, 1.0])?.with_mask(mask)?;
        let expected = Grid::new(&[2, 2])?.with_spacing(&[2.0, 1.0])?;
        let cropped = grid.crop(&BoundingBox([0..1, 1..4, 1..5]), 2)?;
        assert_eq!(cropped, expected.with_mask(vec![true, true, true, false])?);
        Ok(())
    }

    #[test]
    fn pad_clips_to_grid() {
        let grid = Grid::new(&[4, 9]).unwrap();
        let padded = BoundingBox::from_position([1, 5]).pad([usize::MAX, 2], &grid);
        assert_eq!(padded, BoundingBox([0..4, 3..8]));
    }
}
