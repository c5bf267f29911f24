//! Grid shapes and pixel neighborhoods, shared by 2-D images, volumes and video.

mod bounding_box;
mod strips;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use self::bounding_box::BoundingBox;
use crate::Result;
use crate::error::{require, require_count_at_most, require_length};

/// The rule that defines which pixels are neighbors.
///
/// ```
/// # use partita::{Connectivity, Control, ImageView, methods::connected_components};
/// let checkerboard = ImageView::interleaved(&[0u8, 9, 9, 0], &[2, 2], 1)?;
/// let find_components =
///     |connectivity| connected_components(&checkerboard, 0.0, connectivity, Control::NONE);
/// assert_eq!(find_components(Connectivity::Face)?.count(), 4);
/// assert_eq!(find_components(Connectivity::Full)?.count(), 2);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Connectivity {
    /// Offsets along one axis: 4 neighbors in 2-D and 6 in 3-D.
    Face,
    /// Offsets along up to two axes: 8 neighbors in 2-D and 18 in 3-D.
    Edge,
    /// Offsets along any number of axes: 8 neighbors in 2-D and 26 in 3-D.
    Full,
}

/// The offset from a pixel to a neighbor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Offset {
    /// The difference in coordinates, `[dz, dy, dx]`.
    pub displacement: [isize; 3],
    /// The difference in raster index.
    pub index_delta: isize,
}

impl Offset {
    /// Returns the index of the neighbor of `pixel`. The neighbor must be inside the grid.
    #[inline(always)]
    pub(crate) fn get_neighbor(self, pixel: usize) -> usize {
        pixel.wrapping_add_signed(self.index_delta)
    }

    /// Returns the index range of the neighbors of a run of consecutive pixels.
    #[inline(always)]
    pub(crate) fn get_neighbor_run(self, run: &Range<usize>) -> Range<usize> {
        self.get_neighbor(run.start)..self.get_neighbor(run.end)
    }
}

/// The geometry of an image: its shape, its pixel spacing and its mask of valid pixels.
///
/// Pixels are indexed in raster order. A 2-D grid is a volume of one slice, and a *row* is a
/// line along the last axis, indexed across all slices.
///
/// ```
/// # use partita::Grid;
/// let scan = Grid::new(&[30, 256, 256])?.with_spacing(&[4.0, 1.0, 1.0])?;
/// assert_eq!(scan.pixels(), 30 * 256 * 256);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Grid {
    dims: [usize; 3],
    ndim: usize,
    spacing: [f32; 3],
    mask: Option<Arc<Vec<bool>>>,
}

impl Grid {
    /// The maximum pixel count. Labels are `i32`, and each pixel may need a distinct label.
    pub const MAX_PIXELS: u64 = i32::MAX as u64;

    /// Creates a grid with isotropic spacing and no mask.
    ///
    /// ```
    /// # use partita::Grid;
    /// assert_eq!(Grid::new(&[480, 640])?.shape(), [480, 640]);
    /// assert!(Grid::new(&[0, 640]).is_err());
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `shape` has other than 2 or 3 axes, is empty, or exceeds [`Self::MAX_PIXELS`].
    pub fn new(shape: &[usize]) -> Result<Self> {
        let ndim = shape.len();
        let is_valid = (2..=3).contains(&ndim) && !shape.contains(&0);
        require(is_valid, "image", format_args!("shape {shape:?}"), "2-D or 3-D and not empty")?;
        let pixel_count =
            shape.iter().fold(1u128, |product, &len| product.saturating_mul(len as u128));
        require_count_at_most("pixels", pixel_count, Self::MAX_PIXELS)?;
        let mut dims = [1; 3];
        dims[3 - ndim..].copy_from_slice(shape);
        Ok(Self { dims, ndim, spacing: [1.0; 3], mask: None })
    }

    /// Sets the pixel spacing along each axis. Only the ratios are stored.
    ///
    /// ```
    /// # use partita::Grid;
    /// let grid = Grid::new(&[8, 8])?;
    /// assert_eq!(grid.clone().with_spacing(&[2.0, 1.0])?, grid.with_spacing(&[1.0, 0.5])?);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless `spacing` has one positive, finite value for each axis.
    pub fn with_spacing(mut self, spacing: &[f64]) -> Result<Self> {
        require_length("spacing", spacing.len(), self.ndim)?;
        let is_valid = spacing.iter().all(|&size| size > 0.0 && size.is_finite());
        require(is_valid, "spacing", format_args!("{spacing:?}"), "positive and finite")?;
        let min_spacing = spacing.iter().copied().fold(f64::INFINITY, f64::min);
        for (ratio, size) in self.spacing[3 - self.ndim..].iter_mut().zip(spacing) {
            // The cap keeps squared lengths finite. Slices this far apart are independent anyway.
            *ratio = (size / min_spacing).min(1e9) as f32;
        }
        Ok(self)
    }

    /// Sets the mask, which is `true` for valid pixels and `false` for nodata.
    ///
    /// ```
    /// # use partita::Grid;
    /// let grid = Grid::new(&[1, 2])?.with_mask(vec![true, false])?;
    /// assert_eq!(grid.mask(), Some(&[true, false][..]));
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless `mask` has one element for each pixel.
    pub fn with_mask(mut self, mask: Vec<bool>) -> Result<Self> {
        require_length("mask", mask.len(), self.pixels())?;
        let has_nodata = bytemuck::cast_slice::<bool, u8>(&mask).contains(&0);
        self.mask = has_nodata.then(|| Arc::new(mask));
        Ok(self)
    }

    /// Returns the length of each of the 2 or 3 axes.
    ///
    /// ```
    /// # use partita::Grid;
    /// assert_eq!(Grid::new(&[2, 3, 4])?.shape(), [2, 3, 4]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn shape(&self) -> &[usize] {
        &self.dims[3 - self.ndim..]
    }

    /// Returns the number of pixels, including nodata.
    ///
    /// ```
    /// # use partita::Grid;
    /// assert_eq!(Grid::new(&[2, 3, 4])?.pixels(), 24);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn pixels(&self) -> usize {
        self.dims.iter().product()
    }

    /// Returns the mask of valid pixels, or `None` if all pixels are valid.
    ///
    /// ```
    /// # use partita::Grid;
    /// assert_eq!(Grid::new(&[1, 2])?.with_mask(vec![true, true])?.mask(), None);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn mask(&self) -> Option<&[bool]> {
        self.mask.as_deref().map(Vec::as_slice)
    }

    pub(crate) fn ndim(&self) -> usize {
        self.ndim
    }

    /// Returns `[depth, height, width]`. The depth of a 2-D grid is 1.
    pub(crate) fn dims(&self) -> [usize; 3] {
        self.dims
    }

    /// Returns the pixel spacing along each axis of [`Self::dims`], relative to the finest axis.
    pub(crate) fn spacing(&self) -> [f32; 3] {
        self.spacing
    }

    #[inline]
    pub(crate) fn is_valid(&self, pixel: usize) -> bool {
        self.mask().is_none_or(|mask| mask[pixel])
    }

    /// Counts the pixels that are not nodata.
    pub(crate) fn count_valid_pixels(&self) -> usize {
        self.mask().map_or(self.pixels(), |mask| mask.iter().filter(|&&is_valid| is_valid).count())
    }

    pub(crate) fn width(&self) -> usize {
        self.dims[2]
    }

    /// Returns the number of rows in all slices.
    pub(crate) fn row_count(&self) -> usize {
        self.dims[0] * self.dims[1]
    }

    /// Returns the range of pixel indices in `row`.
    pub(crate) fn get_row_range(&self, row: usize) -> Range<usize> {
        row * self.width()..(row + 1) * self.width()
    }

    /// Converts coordinates to a raster index.
    #[inline]
    pub(crate) fn ravel_index(&self, [z, y, x]: [usize; 3]) -> usize {
        (z * self.dims[1] + y) * self.dims[2] + x
    }

    /// Converts a raster index to the coordinates `[z, y, x]`.
    #[inline]
    pub(crate) fn unravel_index(&self, pixel: usize) -> [usize; 3] {
        let row = pixel / self.dims[2];
        [row / self.dims[1], row % self.dims[1], pixel % self.dims[2]]
    }

    /// Creates the offset of a displacement on this grid.
    pub(crate) fn create_offset(&self, [dz, dy, dx]: [isize; 3]) -> Offset {
        let [_, height, width] = self.dims.map(|len| len as isize);
        Offset { displacement: [dz, dy, dx], index_delta: (dz * height + dy) * width + dx }
    }

    /// Returns the Euclidean length of `offset`, in pixels of the finest axis.
    pub(crate) fn compute_offset_length(&self, offset: Offset) -> f32 {
        let components =
            offset.displacement.iter().zip(self.spacing).map(|(&delta, size)| delta as f32 * size);
        components.map(|component| component * component).sum::<f32>().sqrt()
    }

    /// Returns the offsets to the neighbors that follow a pixel in raster order, in that order.
    /// They reach each pair of neighbors exactly once. No offset moves along an axis of length 1.
    pub(crate) fn list_forward_offsets(&self, connectivity: Connectivity) -> Vec<Offset> {
        let max_axis_count = match connectivity {
            Connectivity::Face => 1,
            Connectivity::Edge => 2,
            Connectivity::Full => 3,
        };
        let is_connected = |displacement: &[isize; 3]| {
            displacement.iter().filter(|&&delta| delta != 0).count() <= max_axis_count
        };
        let fits_grid = |displacement: &[isize; 3]| {
            displacement.iter().zip(self.dims).all(|(&delta, len)| delta == 0 || len > 1)
        };
        // Cell 13 is the center of the 3x3x3 neighborhood.
        (14..27)
            .map(|cell| [cell / 9 - 1, cell / 3 % 3 - 1, cell % 3 - 1])
            .filter(is_connected)
            .filter(fits_grid)
            .map(|displacement| self.create_offset(displacement))
            .collect()
    }

    /// Returns the offsets to all neighbors: each forward offset, followed by its opposite.
    pub(crate) fn list_all_offsets(&self, connectivity: Connectivity) -> Vec<Offset> {
        let negate_offset =
            |offset: Offset| self.create_offset(offset.displacement.map(|delta| -delta));
        let offsets = self.list_forward_offsets(connectivity).into_iter();
        offsets.flat_map(|forward| [forward, negate_offset(forward)]).collect()
    }

    /// Returns the run of pixels in `row` whose neighbor at `offset` is inside the grid, or `None`
    /// if that run is empty.
    #[inline]
    pub(crate) fn get_in_bounds_run(&self, row: usize, offset: Offset) -> Option<Range<usize>> {
        let [depth, height, width] = self.dims;
        let [dz, dy, dx] = offset.displacement;
        let is_inside = (row / height).wrapping_add_signed(dz) < depth
            && (row % height).wrapping_add_signed(dy) < height
            && dx.unsigned_abs() < width;
        let Range { start, end } = self.get_row_range(row);
        is_inside.then(|| start + (-dx).max(0) as usize..end - dx.max(0) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbor_counts() {
        let count_neighbors = |shape: &[usize]| {
            let grid = Grid::new(shape).unwrap();
            [Connectivity::Face, Connectivity::Edge, Connectivity::Full]
                .map(|connectivity| 2 * grid.list_forward_offsets(connectivity).len())
        };
        assert_eq!(count_neighbors(&[5, 5]), [4, 8, 8]);
        assert_eq!(count_neighbors(&[5, 5, 5]), [6, 18, 26]);
        assert_eq!(count_neighbors(&[5, 1]), [2, 2, 2]);
    }

    #[test]
    fn runs_stay_in_bounds() {
        let grid = Grid::new(&[2, 3, 4]).unwrap();
        let diagonal = grid.create_offset([0, 1, -1]);
        assert_eq!(grid.get_in_bounds_run(1, diagonal), Some(5..8));
        assert_eq!(diagonal.get_neighbor_run(&(5..8)), 8..11);
        assert_eq!(grid.get_in_bounds_run(2, diagonal), None);
    }

    #[test]
    fn rejects_too_many_pixels() {
        let message = Grid::new(&[1 << 16, 1 << 15]).unwrap_err().to_string();
        assert!(message.contains("tiles"), "{message}");
    }
}
