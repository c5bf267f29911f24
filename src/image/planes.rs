//! A planar `f32` image. Its bands are stored separately, so that loops over pixels vectorize.

use std::ops::Range;

use rayon::prelude::*;

use crate::numeric::random::SplitMix64;
use crate::numeric::simd::transpose::{ROWS_PER_TRANSPOSE, transpose_to_rows};
use crate::numeric::simd::vectorized;
use crate::numeric::task_chunks::split_into_task_chunks;
use crate::{Control, Grid, Result, memory};

/// A planar image: one `f32` plane in raster order for each band. Nodata pixels are 0.
///
/// ```
/// # use partita::{Control, ImageView, features::PreparedImage};
/// let image = ImageView::interleaved(&[0.0, 1.0, f32::NAN], &[1, 3], 1)?;
/// let planes = PreparedImage::new(&image, Control::NONE)?.planes(Control::NONE)?;
/// assert_eq!(planes.bands(), [[0.0, 255.0, 0.0]]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Planes {
    pub(crate) grid: Grid,
    pub(crate) bands: Vec<Vec<f32>>,
}

impl Planes {
    /// Creates `band_count` planes in parallel. `fill_row` receives a row index and that row of
    /// every band, initialized to 0. Nodata pixels are reset to 0 afterward.
    pub(crate) fn from_rows(
        grid: &Grid,
        band_count: usize,
        control: Control,
        fill_row: impl Fn(usize, &mut [&mut [f32]]) + Sync,
    ) -> Result<Self> {
        let mut bands = memory::allocate_planes::<f32>(band_count, grid.pixels())?;
        let width = grid.width();
        let rows_per_task = grid.rows_per_task();
        let tasks = split_into_task_chunks(&mut bands, rows_per_task * width);
        let counter = control.create_counter(tasks.len());
        grid.par_strips(rows_per_task).zip(tasks).try_for_each(|(rows, chunks)| {
            let mut row_iters: Vec<_> =
                chunks.into_iter().map(|chunk| chunk.chunks_mut(width)).collect();
            let mut band_rows = Vec::with_capacity(row_iters.len());
            for row in rows {
                band_rows.clear();
                band_rows.extend(row_iters.iter_mut().flat_map(Iterator::next));
                fill_row(row, &mut band_rows);
                if let Some(mask) = grid.mask() {
                    let mask_row = &mask[grid.get_row_range(row)];
                    band_rows.iter_mut().for_each(|values| zero_nodata(values, mask_row));
                }
            }
            counter.add(1)
        })?;
        Ok(Self { grid: grid.clone(), bands })
    }

    /// Returns a deterministic stratified sample of up to `max_count` valid pixels, as ascending
    /// indices.
    pub(crate) fn sample_valid_pixels(&self, max_count: usize) -> Result<Vec<usize>> {
        let mut indices =
            SplitMix64(0).sample_stratified(self.grid.count_valid_pixels(), max_count)?;
        if let Some(mask) = self.grid.mask() {
            // Converts ranks among the valid pixels to raster indices.
            let mut valid_pixels = (0..mask.len()).filter(|&pixel| mask[pixel]).enumerate();
            for index in &mut indices {
                let entry = valid_pixels.find(|&(rank, _)| rank == *index);
                *index = entry.map_or(0, |(_, pixel)| pixel);
            }
        }
        Ok(indices)
    }

    /// Returns the grid of the planes.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::PreparedImage};
    /// # let image = ImageView::interleaved(&[0u8, 255, 255, 0], &[1, 2], 2)?;
    /// # let planes = PreparedImage::new(&image, Control::NONE)?.planes(Control::NONE)?;
    /// // `planes` holds a row of two pixels, (0, 255) and (255, 0).
    /// assert_eq!(planes.grid().shape(), [1, 2]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// Returns the plane of each band.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::PreparedImage};
    /// # let image = ImageView::interleaved(&[0u8, 255, 255, 0], &[1, 2], 2)?;
    /// # let planes = PreparedImage::new(&image, Control::NONE)?.planes(Control::NONE)?;
    /// // `planes` holds a row of two pixels, (0, 255) and (255, 0).
    /// assert_eq!(planes.bands(), [[0.0, 255.0], [255.0, 0.0]]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn bands(&self) -> &[Vec<f32>] {
        &self.bands
    }

    /// Returns the pixels in raster order, with their bands interleaved.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::PreparedImage};
    /// # let image = ImageView::interleaved(&[0u8, 255, 255, 0], &[1, 2], 2)?;
    /// # let planes = PreparedImage::new(&image, Control::NONE)?.planes(Control::NONE)?;
    /// // `planes` holds a row of two pixels, (0, 255) and (255, 0).
    /// assert_eq!(planes.interleaved(Control::NONE)?, [0.0, 255.0, 255.0, 0.0]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an allocation fails or the call is canceled.
    pub fn interleaved(&self, control: Control) -> Result<Vec<f32>> {
        let band_count = self.bands.len();
        let mut values = memory::allocate_zeroed(self.grid.pixels().saturating_mul(band_count))?;
        let chunks = values.par_chunks_mut(ROWS_PER_TRANSPOSE * band_count).with_min_len(64);
        chunks.enumerate().try_for_each(|(index, chunk)| {
            transpose_to_rows(&self.bands, index * ROWS_PER_TRANSPOSE, chunk);
            control.check_cancellation()
        })?;
        Ok(values)
    }

    /// Returns a copy of the bands in `band_range`.
    pub(crate) fn copy_bands(&self, band_range: Range<usize>) -> Result<Self> {
        Self::from_rows(&self.grid, band_range.len(), Control::NONE, |row, band_rows| {
            for (band_row, band) in band_rows.iter_mut().zip(&self.bands[band_range.clone()]) {
                band_row.copy_from_slice(&band[self.grid.get_row_range(row)]);
            }
        })
    }

    /// Applies `transform` to every value, in place. It must map 0 to 0, the value of nodata.
    pub(crate) fn map_values(&mut self, transform: impl Fn(f32) -> f32 + Sync) {
        const VALUES_PER_TASK: usize = 1 << 16;
        let bands = self.bands.par_iter_mut();
        bands.flat_map(|band| band.par_chunks_mut(VALUES_PER_TASK)).for_each(|values| {
            vectorized!(for value in values {
                *value = transform(*value);
            })
        });
    }

    /// Returns one plane: the first band if `has_lightness_band`, and otherwise the mean of all.
    pub(crate) fn compute_brightness(
        &self,
        has_lightness_band: bool,
        control: Control,
    ) -> Result<Self> {
        let bands = if has_lightness_band { &self.bands[..1] } else { &self.bands };
        Self::from_rows(&self.grid, 1, control, |row, output| {
            for band in bands {
                add_scaled(
                    &band[self.grid.get_row_range(row)],
                    1.0 / bands.len() as f32,
                    output[0],
                );
            }
        })
    }

    /// Writes to `output` the squared Euclidean distance from each pixel of `run` to the
    /// corresponding pixel of `neighbor_run`.
    pub(crate) fn compute_squared_distances(
        &self,
        run: Range<usize>,
        neighbor_run: Range<usize>,
        output: &mut [f32],
    ) {
        output.fill(0.0);
        for band in &self.bands {
            add_squared_differences(&band[run.clone()], &band[neighbor_run.clone()], output);
        }
    }
}

/// Sets `values` to 0 where `mask` is false.
pub(crate) fn zero_nodata(values: &mut [f32], mask: &[bool]) {
    for (value, &is_valid) in values.iter_mut().zip(mask) {
        *value = if is_valid { *value } else { 0.0 };
    }
}

/// Adds `weight * values` to `sums`, up to the length of the shorter slice.
pub(crate) fn add_scaled(values: &[f32], weight: f32, sums: &mut [f32]) {
    vectorized!(for (sum, value) in sums.iter_mut().zip(values) {
        *sum += weight * value;
    })
}

/// Adds `(a - b)²` to `sums`, up to the length of the shortest slice.
pub(crate) fn add_squared_differences(a: &[f32], b: &[f32], sums: &mut [f32]) {
    vectorized!(for ((sum, a), b) in sums.iter_mut().zip(a).zip(b) {
        *sum += (a - b) * (a - b);
    })
}
