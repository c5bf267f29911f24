//! An editable seed map with an undo history.

use super::rasterize::rasterize_polyline;
use crate::error::require_length;
use crate::{Control, Grid, Result, memory};

/// The seeds of [`graph_cut`](crate::methods::graph_cut) or the trimap of
/// [`grabcut`](crate::methods::grabcut), with an undo history. The value 0 means no seed.
///
/// ```
/// use partita::methods::Marks;
/// use partita::{Control, Grid};
///
/// let mut marks = Marks::new(&Grid::new(&[2, 4])?)?;
/// marks.add_stroke(&[0.0, 0.0, 0.0, 2.0], 0.0, 7, Control::NONE)?;
/// marks.overlay(&[0, 0, 3, 3, 0, 0, 0, 0])?;
/// assert_eq!(marks.ids(), [7, 7, 3, 3, 0, 0, 0, 0]);
/// assert!(marks.undo());
/// assert_eq!(marks.ids(), [7, 7, 7, 0, 0, 0, 0, 0]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Marks {
    grid: Grid,
    ids: Vec<u32>,
    /// For each edit, the index and the previous id of each pixel that it changed.
    undo_stack: Vec<Vec<[u32; 2]>>,
}

/// A callback that sets the pixel at an index to an id.
type SetPixel<'a> = &'a mut dyn FnMut(usize, u32) -> Result<()>;

impl Marks {
    /// Creates a map with no seeds.
    ///
    /// ```
    /// # use partita::{Grid, methods::Marks};
    /// assert_eq!(Marks::new(&Grid::new(&[1, 3])?)?.ids(), [0; 3]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if an allocation fails.
    pub fn new(grid: &Grid) -> Result<Self> {
        Ok(Self {
            grid: grid.clone(),
            ids: memory::allocate_zeroed(grid.pixels())?,
            undo_stack: Vec::new(),
        })
    }

    /// Returns the seed id of each pixel, in raster order.
    ///
    /// ```
    /// # use partita::{Control, Grid, methods::Marks};
    /// let mut marks = Marks::new(&Grid::new(&[2, 2])?)?;
    /// marks.add_stroke(&[1.0, 0.0], 0.0, 5, Control::NONE)?;
    /// assert_eq!(marks.ids(), [0, 0, 5, 0]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    /// Copies the nonzero elements of `ids` into the map, as one edit.
    ///
    /// ```
    /// # use partita::{Grid, methods::Marks};
    /// let mut marks = Marks::new(&Grid::new(&[1, 3])?)?;
    /// marks.overlay(&[1, 1, 0])?;
    /// marks.overlay(&[0, 2, 0])?;
    /// assert_eq!(marks.ids(), [1, 2, 0]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if `marks` does not have one element per pixel or an allocation fails. The map is then
    /// unchanged.
    pub fn overlay(&mut self, marks: &[u32]) -> Result<()> {
        require_length("marks", marks.len(), self.ids.len())?;
        let mut seeds = marks.iter().enumerate().filter(|&(_, &id)| id != 0);
        self.apply_edit(|_, set_pixel| seeds.try_for_each(|(pixel, &id)| set_pixel(pixel, id)))
    }

    /// Draws a polyline through `points`, which holds one coordinate per axis for each vertex.
    ///
    /// The brush is a disk of `radius` pixels within a slice, and an `id` of 0 erases. The
    /// polyline is clipped to the image.
    ///
    /// ```
    /// # use partita::{Control, Grid, methods::Marks};
    /// let mut marks = Marks::new(&Grid::new(&[1, 5])?)?;
    /// marks.add_stroke(&[0.0, 1.0, 0.0, 3.0], 0.0, 7, Control::NONE)?;
    /// assert_eq!(marks.ids(), [0, 7, 7, 7, 0]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if `points` is empty, a coordinate or `radius` is not finite, `radius` is negative,
    /// an allocation fails, or the call is canceled. The map is then unchanged.
    pub fn add_stroke(
        &mut self,
        points: &[f64],
        radius: f64,
        id: u32,
        control: Control,
    ) -> Result<()> {
        self.apply_edit(|grid, set_pixel| {
            rasterize_polyline(grid, points, radius, control, |pixel| set_pixel(pixel, id))
        })
    }

    /// Reverts the last edit, and returns whether there was one.
    ///
    /// ```
    /// # use partita::{Grid, methods::Marks};
    /// let mut marks = Marks::new(&Grid::new(&[1, 2])?)?;
    /// marks.overlay(&[1, 2])?;
    /// assert!(marks.undo());
    /// assert!(!marks.undo());
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn undo(&mut self) -> bool {
        let Some(changes) = self.undo_stack.pop() else { return false };
        for [pixel, previous_id] in changes {
            self.ids[pixel as usize] = previous_id;
        }
        true
    }

    /// Records the changes of `draw` as one edit, and rolls them back if it fails.
    fn apply_edit(&mut self, draw: impl FnOnce(&Grid, SetPixel) -> Result<()>) -> Result<()> {
        let mut changes = Vec::new();
        let result = draw(&self.grid, &mut |pixel, id| {
            if self.ids[pixel] != id {
                memory::reserve(&mut changes, 1)?;
                changes.push([pixel as u32, self.ids[pixel]]);
                self.ids[pixel] = id;
            }
            Ok(())
        });
        self.undo_stack.push(changes);
        if result.is_err() {
            self.undo();
        }
        result
    }
}
