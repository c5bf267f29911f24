//! Rendering of a segmentation as an RGB image, with boundary overlays or mean region colors.

use std::ops::Range;

use rayon::prelude::*;

use super::RegionMeans;
use crate::error::require_length;
use crate::image::PreparedImage;
use crate::{Control, Grid, ImageView, Result, memory};

/// The minimum number of pixels that one parallel task converts to 8 bits.
const MIN_PIXELS_PER_TASK: usize = 1 << 14;

/// A rendered 8-bit RGB image, in raster order.
///
/// ```
/// # use partita::{Control, ImageView, regions::RenderedImage};
/// let image = ImageView::interleaved(&[10u8, 30, 200], &[1, 3], 1)?;
/// let labels = [1, 1, 2];
/// let red = [255, 0, 0];
/// let rendered = RenderedImage::new(&image, Control::NONE)?.fill_mean_colors(&labels)?;
/// assert_eq!(rendered.draw_boundaries(&labels, red, 1)?.into_pixels(), [[20; 3], red, [200; 3]]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct RenderedImage {
    grid: Grid,
    pixels: Vec<[u8; 3]>,
}

impl RenderedImage {
    /// Renders `image`, mapping its data range to 0 to 255.
    ///
    /// The first three bands are RGB. With fewer bands, the first is gray. Nodata is black.
    ///
    /// ```
    /// # use partita::{Control, ImageView, regions::RenderedImage};
    /// let scan = ImageView::interleaved(&[-1000i16, 3000], &[1, 2], 1)?;
    /// assert_eq!(RenderedImage::new(&scan, Control::NONE)?.into_pixels(), [[0; 3], [255; 3]]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an allocation fails or the call is canceled.
    pub fn new(image: &ImageView, control: Control) -> Result<Self> {
        let source = PreparedImage::new(image, control)?;
        let band_count = if source.bands() < 3 { 1 } else { 3 };
        let planes = source.with_first_bands(band_count).planes(control)?;
        let [red, green, blue] = [0, 1, 2].map(|band| planes.bands[band % band_count].par_iter());
        let mut pixels = memory::with_capacity(planes.grid.pixels())?;
        (red, green, blue)
            .into_par_iter()
            .with_min_len(MIN_PIXELS_PER_TASK)
            .map(|(red, green, blue)| [red, green, blue].map(|value| (value + 0.5) as u8))
            .collect_into_vec(&mut pixels);
        Ok(Self { grid: planes.grid, pixels })
    }

    /// Draws a line `width` pixels wide along each boundary between labels within a slice.
    ///
    /// ```
    /// # use partita::{Control, ImageView, regions::RenderedImage};
    /// # let image = ImageView::interleaved(&[10u8, 30, 90], &[1, 3], 1)?;
    /// # let rendered = RenderedImage::new(&image, Control::NONE)?;
    /// // `rendered` is a row of three gray values: 10, 30 and 90.
    /// let pixels = rendered.draw_boundaries(&[1, 1, 2], [255, 0, 0], 1)?.into_pixels();
    /// assert_eq!(pixels, [[10; 3], [255, 0, 0], [90; 3]]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the length of `labels` is not the number of pixels.
    pub fn draw_boundaries(mut self, labels: &[u32], color: [u8; 3], width: usize) -> Result<Self> {
        require_length("labels", labels.len(), self.pixels.len())?;
        let [_, height, column_count] = self.grid.dims();
        // A pixel is on a line if the square with these radii around it contains another label.
        let radius_before = width / 2;
        let radius_after = width.div_ceil(2);
        self.grid.par_rows_mut(&mut self.pixels).for_each(|(row, row_pixels)| {
            let mut fill_dilated = |columns: Range<usize>| {
                let start = columns.start.saturating_sub(radius_after);
                let end = column_count.min(columns.end + radius_before);
                row_pixels[start..end].fill(color);
            };
            let row_labels = &labels[self.grid.get_row_range(row)];
            let y = row % height;
            let first_row = row - radius_before.min(y);
            let last_row = row + radius_after.min(height - 1 - y);
            for neighbor_row in first_row..=last_row {
                let neighbor_labels = &labels[self.grid.get_row_range(neighbor_row)];
                for x in (0..column_count).filter(|&x| row_labels[x] != neighbor_labels[x]) {
                    fill_dilated(x..x + 1);
                }
            }
            for x in (1..column_count).filter(|&x| row_labels[x] != row_labels[x - 1]) {
                fill_dilated(x..x);
            }
        });
        Ok(self)
    }

    /// Fills the valid pixels of each label with their mean color.
    ///
    /// ```
    /// # use partita::{Control, ImageView, regions::RenderedImage};
    /// # let image = ImageView::interleaved(&[10u8, 30, 90], &[1, 3], 1)?;
    /// # let rendered = RenderedImage::new(&image, Control::NONE)?;
    /// // `rendered` is a row of three gray values: 10, 30 and 90.
    /// assert_eq!(rendered.fill_mean_colors(&[1, 1, 2])?.into_pixels(), [[20; 3], [20; 3], [90; 3]]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the length of `labels` is not the number of pixels, or an allocation fails.
    pub fn fill_mean_colors(mut self, labels: &[u32]) -> Result<Self> {
        require_length("labels", labels.len(), self.pixels.len())?;
        let label_limit = labels.iter().max().map_or(0, |&max_label| max_label as usize + 1);
        if label_limit > labels.len() + 1 {
            // Seeded methods keep the caller's labels, which may be too large to index a table.
            let mut unique_labels = memory::copy_slice(labels)?;
            unique_labels.par_sort_unstable();
            unique_labels.dedup();
            let find_rank =
                |label: &u32| unique_labels.partition_point(|other| other < label) as u32;
            return self.fill_mean_colors(&memory::collect(labels.iter().map(find_rank))?);
        }
        let iter_valid_pixels = || (0..labels.len()).filter(|&pixel| self.grid.is_valid(pixel));
        let get_sample = |pixel: usize| (labels[pixel], 1, self.pixels[pixel].map(f32::from));
        let samples = iter_valid_pixels().map(get_sample);
        let means = RegionMeans::<f64>::from_samples(label_limit, 3, samples)?;
        let round_mean = |label| [0, 1, 2].map(|band| (means.mean(label as u32)[band] + 0.5) as u8);
        let colors = memory::collect((0..label_limit).map(round_mean))?;
        iter_valid_pixels().for_each(|pixel| self.pixels[pixel] = colors[labels[pixel] as usize]);
        Ok(self)
    }

    /// Returns the pixel grid.
    ///
    /// ```
    /// # use partita::{Control, ImageView, regions::RenderedImage};
    /// # let image = ImageView::interleaved(&[10u8, 30, 90], &[1, 3], 1)?;
    /// # let rendered = RenderedImage::new(&image, Control::NONE)?;
    /// // `rendered` is a row of three gray values: 10, 30 and 90.
    /// assert_eq!(rendered.grid().shape(), [1, 3]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// Consumes the image and returns its pixels.
    ///
    /// ```
    /// # use partita::{Control, ImageView, regions::RenderedImage};
    /// # let image = ImageView::interleaved(&[10u8, 30, 90], &[1, 3], 1)?;
    /// # let rendered = RenderedImage::new(&image, Control::NONE)?;
    /// // `rendered` is a row of three gray values: 10, 30 and 90.
    /// let bytes: Vec<u8> = rendered.into_pixels().into_flattened();
    /// assert_eq!(bytes, [10, 10, 10, 30, 30, 30, 90, 90, 90]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    #[must_use]
    pub fn into_pixels(self) -> Vec<[u8; 3]> {
        self.pixels
    }
}
