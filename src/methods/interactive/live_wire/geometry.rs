//! Coordinates, rectangles and neighbor offsets on a 2-D image.

use crate::grid::BoundingBox;

/// A row and a column.
pub(super) type Pixel = [usize; 2];

/// Half-open ranges of rows and columns.
pub(super) type Rectangle = BoundingBox<2>;

/// The row and column offsets of the four links that are stored with a pixel. Link costs are
/// symmetric, so the other four are stored with its neighbors.
pub(super) const LINK_OFFSETS: [[isize; 2]; 4] = [[0, 1], [1, -1], [1, 0], [1, 1]];
