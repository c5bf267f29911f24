//! The input contract: data range, nodata and color interpretation, resolved once for every method.

use std::ops::Range;

use super::{ColorSpace, MAX_INTENSITY, Planes, color, nodata, range};
use crate::image::{convert_samples, with_samples};
use crate::numeric::simd::transpose::{ROWS_PER_TRANSPOSE, transpose_to_columns};
use crate::numeric::simd::vectorized;
use crate::{Control, DataRange, Grid, ImageView, Result, Sample};

/// Scaled values are clamped to this magnitude, so that sums of their squares are finite.
const MAX_MAGNITUDE: f64 = 1e12;

/// An image with a resolved nodata mask, data range and band count: the input of every method.
///
/// ```
/// # use partita::{Control, ImageView, features::PreparedImage};
/// let image = ImageView::interleaved(&[-5.0, f32::NAN, 40.0], &[1, 3], 1)?;
/// assert_eq!(PreparedImage::new(&image, Control::NONE)?.range(), Some((-5.0, 40.0)));
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct PreparedImage<'a> {
    image: ImageView<'a>,
    range: Option<(f64, f64)>,
}

impl<'a> PreparedImage<'a> {
    /// Masks non-finite pixels, drops a constant fourth band, and resolves the data range.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::PreparedImage};
    /// let opaque = ImageView::interleaved(&[9u8, 9, 9, 255, 0, 0, 0, 255], &[1, 2], 4)?;
    /// let prepared = PreparedImage::new(&opaque, Control::NONE)?;
    /// assert_eq!(prepared.bands(), 3);
    /// assert_eq!(prepared.range(), Some((0.0, 255.0)));
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an allocation fails or the call is canceled.
    pub fn new(image: &ImageView<'a>, control: Control) -> Result<Self> {
        let mut image = ImageView { grid: nodata::compute_valid_grid(image)?, ..image.clone() };
        image.is_color &= image.data_range != DataRange::Unscaled;
        if image.is_color && image.band_count == 4 && nodata::is_band_constant(&image, 3) {
            image.band_count = 3;
        }
        let range = match image.data_range {
            DataRange::Auto => Some(range::estimate_range(&image, control)?),
            DataRange::Between(min, max) => Some((min, max)),
            DataRange::Unscaled => None,
        };
        Ok(Self { image, range })
    }

    /// Returns the grid, whose mask excludes all nodata.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::PreparedImage};
    /// let image = ImageView::interleaved(&[1.0, f32::INFINITY], &[1, 2], 1)?;
    /// assert_eq!(PreparedImage::new(&image, Control::NONE)?.grid().mask(), Some(&[true, false][..]));
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn grid(&self) -> &Grid {
        &self.image.grid
    }

    /// Returns the number of bands, without a padding band.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::PreparedImage};
    /// let four_bands = ImageView::interleaved(&[1u8, 2, 3, 4, 5, 6, 7, 8], &[1, 2], 4)?;
    /// assert_eq!(PreparedImage::new(&four_bands, Control::NONE)?.bands(), 4);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn bands(&self) -> usize {
        self.image.band_count
    }

    /// Returns the minimum and maximum of the data range, or `None` for unscaled features.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::PreparedImage};
    /// let image = ImageView::interleaved(&[100u16, 900], &[1, 2], 1)?;
    /// assert_eq!(PreparedImage::new(&image, Control::NONE)?.range(), Some((100.0, 900.0)));
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn range(&self) -> Option<(f64, f64)> {
        self.range
    }

    /// Returns whether the bands are sRGB.
    pub(crate) fn is_rgb(&self) -> bool {
        self.image.is_color && self.image.band_count == 3
    }

    /// Keeps only the first `band_count` bands, with the same data range and mask.
    pub(crate) fn with_first_bands(mut self, band_count: usize) -> Self {
        self.image.band_count = self.image.band_count.min(band_count);
        self
    }

    /// Returns the bands, with the data range mapped to 0 to 255. Other values are not clipped.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::PreparedImage};
    /// let image = ImageView::interleaved(&[100u16, 610], &[1, 2], 1)?;
    /// let prepared = PreparedImage::new(&image, Control::NONE)?;
    /// assert_eq!(prepared.planes(Control::NONE)?.bands(), [[0.0, 255.0]]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an allocation fails or the call is canceled.
    pub fn planes(&self, control: Control) -> Result<Planes> {
        Planes::from_rows(self.grid(), self.bands(), control, |row, band_rows| {
            self.read_scaled_row(row, MAX_INTENSITY, band_rows);
        })
    }

    /// Returns the bands in units of CIE lightness. sRGB is converted to `space`. Other bands are
    /// scaled to 0 to 100 and clipped at -100 and 200, so that a hot pixel cannot dominate a mean.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::{ColorSpace, PreparedImage}};
    /// let white = PreparedImage::new(&ImageView::interleaved(&[255u8; 3], &[1, 1], 3)?, Control::NONE)?;
    /// assert_eq!(white.perceptual(ColorSpace::Lab, Control::NONE)?.bands()[0][0].round(), 100.0);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an allocation fails or the call is canceled.
    pub fn perceptual(&self, space: ColorSpace, control: Control) -> Result<Planes> {
        let max_value = if self.is_rgb() { MAX_INTENSITY } else { 100.0 };
        Planes::from_rows(self.grid(), self.bands(), control, |row, band_rows| {
            self.read_scaled_row(row, max_value, band_rows);
            if self.is_rgb()
                && let [red, green, blue] = band_rows
            {
                color::convert_from_srgb(space, red, green, blue);
            } else if self.range.is_some() {
                vectorized!(for values in band_rows.iter_mut() {
                    values.iter_mut().for_each(|value| *value = value.clamp(-100.0, 200.0));
                })
            }
        })
    }

    /// Inverts [`Self::perceptual`] with L\*u\*v\* on interleaved `pixels`, in place. Colors
    /// outside the sRGB gamut are clipped, and NaN is preserved.
    pub(crate) fn restore_from_luv(&self, pixels: &mut [f64]) {
        let Some((min, max)) = self.range() else { return };
        if self.is_rgb() {
            color::convert_luv_to_srgb(pixels);
        }
        let max_value = if self.is_rgb() { 1.0 } else { 100.0 };
        // Halving the bounds keeps their difference finite.
        let scale = (max / 2.0 - min / 2.0) / max_value;
        pixels.iter_mut().for_each(|value| *value = 2.0 * (min / 2.0 + *value * scale));
    }

    /// Reads `row` of every band, with the data range mapped to 0 to `max_value`.
    fn read_scaled_row(&self, row: usize, max_value: f32, band_rows: &mut [&mut [f32]]) {
        // Halving the bounds keeps their difference finite. Working in `f64` makes every encoding
        // of the same image round to the same values.
        let half_min = self.range.map_or(0.0, |(min, _)| min / 2.0);
        let scale = match self.range {
            Some((min, max)) if min < max => {
                (f64::from(max_value) / (max / 2.0 - min / 2.0)).min(f64::MAX)
            }
            Some(_) => 0.0,
            None => 2.0,
        };
        let scale_sample = move |sample: f64| {
            ((sample / 2.0 - half_min) * scale).clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE) as f32
        };
        let image = &self.image;
        let row_range = self.grid().get_row_range(row);
        with_samples!(image.samples, samples => match image.get_packed_samples(samples, row_range.clone()) {
            Some(row_samples) => {
                let mut values = Vec::new();
                for (index, chunk) in row_samples.chunks(ROWS_PER_TRANSPOSE * image.band_count).enumerate() {
                    values.resize(chunk.len(), 0.0);
                    convert_samples(chunk, &mut values, scale_sample);
                    transpose_to_columns(&values, band_rows, index * ROWS_PER_TRANSPOSE);
                }
            }
            None => for (band, values) in band_rows.iter_mut().enumerate() {
                let start = row_range.start;
                vectorized!(image.zip_band_row(samples, band, start, values, move |value, sample| {
                    *value = scale_sample(sample.to_f64());
                }))
            },
        })
    }

    /// Sets `is_equal` to whether each pixel of `run` has exactly the samples of the corresponding
    /// pixel of `neighbor_run`. Each run is within one row. Samples are compared in their own type,
    /// so 64-bit ids stay distinct.
    pub(crate) fn compare_pixels(
        &self,
        run: Range<usize>,
        neighbor_run: Range<usize>,
        is_equal: &mut [bool],
    ) {
        #[inline(always)]
        fn compare_band<T: Sample>(
            values: &[T],
            neighbors: &[T],
            stride: usize,
            is_equal: &mut [bool],
        ) {
            let len = (is_equal.len() - 1) * stride + 1;
            let values = &values[..len];
            let neighbors = &neighbors[..len];
            for (x, is_equal) in is_equal.iter_mut().enumerate() {
                *is_equal &= values[x * stride] == neighbors[x * stride];
            }
        }
        let image = &self.image;
        with_samples!(image.samples, samples => {
            if let Some(values) = image.get_packed_samples(samples, run.clone())
                && let Some(neighbors) = image.get_packed_samples(samples, neighbor_run.clone())
            {
                let pairs =
                    values.chunks_exact(image.band_count).zip(neighbors.chunks_exact(image.band_count));
                for (is_equal, (pixel, neighbor)) in is_equal.iter_mut().zip(pairs) {
                    *is_equal = pixel == neighbor;
                }
                return;
            }
        });
        is_equal.fill(true);
        for band in 0..image.band_count {
            with_samples!(image.samples, samples => {
                let values = image.get_band_row(samples, band, run.start);
                let neighbors = image.get_band_row(samples, band, neighbor_run.start);
                // A constant stride lets the loop vectorize.
                match image.strides[2] {
                    1 => compare_band(values, neighbors, 1, is_equal),
                    3 => compare_band(values, neighbors, 3, is_equal),
                    stride => compare_band(values, neighbors, stride, is_equal),
                }
            });
        }
    }
}
