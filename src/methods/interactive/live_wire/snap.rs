//! Cursor snap: moves a point to the strongest edge near it.

use super::LiveWire;
use super::geometry::{Pixel, Rectangle};
use crate::error::{require, require_non_negative};
use crate::{Error, Result};

impl LiveWire {
    /// Returns the valid pixel within `radius` of `point` that has the largest edge strength, or
    /// the smallest cost for [`WireCost::Given`](super::WireCost::Given). Ties go to the nearest.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::{LiveWire, LiveWireOptions}};
    /// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
    /// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
    /// // `image` is 40 by 60, dark on the left and bright on the right.
    /// let wire = LiveWire::new(&image, &LiveWireOptions::default(), Control::NONE)?;
    /// assert!(matches!(wire.snap([9, 26], 6.0)?, [_, 29 | 30]));
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if `point` is outside the image, or every pixel within `radius` is nodata.
    pub fn snap(&self, point: Pixel, radius: f32) -> Result<Pixel> {
        require_non_negative("radius", radius)?;
        let shape = self.grid().shape();
        let [row, column] = point;
        let actual = format_args!("({row}, {column})");
        let is_inside = row < shape[0] && column < shape[1];
        require(is_inside, "point", actual, format_args!("inside the image of shape {shape:?}"))?;
        let snapped = if radius >= 1.0 {
            self.find_strongest_edge(point, radius)?
        } else {
            self.is_valid_pixel(point).then_some(point)
        };
        snapped
            .ok_or_else(|| Error::invalid_argument("point", actual, "a pixel that is not nodata"))
    }

    fn find_strongest_edge(&self, center: Pixel, radius: f32) -> Result<Option<Pixel>> {
        let window = Rectangle::from_position(center).pad([radius as usize; 2], self.grid());
        let strengths = self.cost_map.compute_edge_strengths(&window)?;
        let compute_distance = |pixel: Pixel| {
            let [dy, dx] = [0, 1].map(|axis| pixel[axis] as isize - center[axis] as isize);
            self.grid().compute_offset_length(self.grid().create_offset([0, dy, dx]))
        };
        let [rows, columns] = window.0;
        let pixels = rows.flat_map(|row| columns.clone().map(move |column| [row, column]));
        let candidates = pixels
            .zip(strengths)
            .filter(|&(pixel, _)| self.is_valid_pixel(pixel) && compute_distance(pixel) <= radius);
        let best = candidates.min_by(|&(pixel, strength), &(other, other_strength)| {
            let by_descending_strength = other_strength.total_cmp(&strength);
            by_descending_strength.then(compute_distance(pixel).total_cmp(&compute_distance(other)))
        });
        Ok(best.map(|(pixel, _)| pixel))
    }
}
