//! Detection of nodata pixels and constant bands.

use rayon::prelude::*;

use crate::image::{SampleSlice, with_samples};
use crate::numeric::simd::vectorized;
use crate::{Grid, ImageView, Result, Sample, memory};

/// Returns the image's grid, with a mask that also excludes pixels with a NaN or infinite sample.
pub(crate) fn compute_valid_grid(image: &ImageView) -> Result<Grid> {
    match image.samples {
        SampleSlice::F32(samples) => mask_non_finite(image, samples),
        SampleSlice::F64(samples) => mask_non_finite(image, samples),
        _ => Ok(image.grid.clone()),
    }
}

fn mask_non_finite<T: Sample>(image: &ImageView, samples: &[T]) -> Result<Grid> {
    let grid = &image.grid;
    let mut mask = match grid.mask() {
        Some(mask) => memory::copy_slice(mask)?,
        None => memory::allocate_filled(true, grid.pixels())?,
    };
    // Both loops are branch-free, so that they vectorize.
    grid.par_rows_mut(&mut mask).for_each(|(row, mask_row)| {
        if let Some(row_samples) = image.get_packed_samples(samples, grid.get_row_range(row)) {
            return vectorized!(for (is_valid, pixel) in
                mask_row.iter_mut().zip(row_samples.chunks(image.band_count))
            {
                *is_valid &=
                    pixel.iter().fold(true, |all, sample| all & sample.to_f64().is_finite());
            });
        }
        vectorized!(for band in 0..image.band_count {
            image.zip_band_row(
                samples,
                band,
                grid.get_row_range(row).start,
                mask_row,
                |is_valid, sample| {
                    *is_valid &= sample.to_f64().is_finite();
                },
            );
        })
    });
    grid.clone().with_mask(mask)
}

/// Returns whether `band` has the same value at all valid pixels.
pub(super) fn is_band_constant(image: &ImageView, band: usize) -> bool {
    let grid = &image.grid;
    let Some(first_valid_pixel) = (0..grid.pixels()).find(|&pixel| grid.is_valid(pixel)) else {
        return true;
    };
    with_samples!(image.samples, samples => {
        let first_value = image.get_band_row(samples, band, first_valid_pixel)[0];
        let rows = (0..grid.row_count()).into_par_iter().with_min_len(grid.rows_per_task());
        rows.all(|row| {
            let band_row = image.get_band_row(samples, band, grid.get_row_range(row).start);
            grid.get_row_range(row).zip(0..).all(|(pixel, x)| {
                band_row[x * image.strides[2]] == first_value || !grid.is_valid(pixel)
            })
        })
    })
}
