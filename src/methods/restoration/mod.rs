//! The result type and the energy terms that the image restoration models share.
//!
//! In formulas, f is the input image and u is the restored image.

pub(super) mod mrf;
pub(super) mod mumford_shah;
pub(super) mod potts;

use std::ops::Range;

use rayon::prelude::*;

use crate::error::require;
use crate::grid::Offset;
use crate::image::{MAX_INTENSITY, Planes, PreparedImage};
use crate::numeric::simd::transpose::{MIN_BLOCKED_ROW_LEN, ROWS_PER_TRANSPOSE, transpose_to_rows};
use crate::{Control, DataRange, Grid, ImageView, Result, memory};

/// The ratio of squared plane values (0 to 255) to the squared values in energies (0 to 1).
pub(super) const SQUARED_FULL_SCALE: f64 = (MAX_INTENSITY * MAX_INTENSITY) as f64;

/// A restored image. A constant fourth band is omitted, as in [`PreparedImage`].
///
/// ```
/// # use partita::{Control, ImageView, methods::potts_fit};
/// let image = ImageView::interleaved(&[1000u16, 1002, 3000, 3002], &[1, 4], 1)?;
/// let (restored, _) = potts_fit(&image, 0.1, Control::NONE)?;
/// assert_eq!(restored.samples(f64::round)?, [1001.0, 1001.0, 3001.0, 3001.0]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Restored {
    pub(super) planes: Planes,
    /// The sample values that `planes` represents as 0 and 255.
    pub(super) range: (f64, f64),
}

impl Restored {
    pub(super) fn new(source: &PreparedImage, planes: Planes) -> Self {
        Self { planes, range: get_sample_range(source) }
    }

    /// Returns the bands, with the data range mapped to 0 to 255.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::potts_fit};
    /// let image = ImageView::interleaved(&[1000u16, 3000], &[1, 2], 1)?;
    /// let (restored, _) = potts_fit(&image, 0.1, Control::NONE)?;
    /// assert_eq!(restored.planes().bands()[0][1].round(), 255.0);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn planes(&self) -> &Planes {
        &self.planes
    }

    /// Returns the interleaved samples in the units of the input image, mapped by `convert`.
    ///
    /// For nodata pixels, `convert` receives NaN.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::potts_fit};
    /// let image = ImageView::interleaved(&[10u8, 14, 200, 204], &[1, 4], 1)?;
    /// let (restored, _) = potts_fit(&image, 0.1, Control::NONE)?;
    /// assert_eq!(restored.samples(|value| value.round() as u8)?, [12, 12, 202, 202]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an allocation fails.
    pub fn samples<T: bytemuck::Zeroable + Send>(
        &self,
        convert: impl Fn(f64) -> T + Sync,
    ) -> Result<Vec<T>> {
        let Planes { grid, bands } = &self.planes;
        let band_count = bands.len();
        let (min, max) = self.range;
        // Halving both limits keeps their difference finite.
        let half_step = (max / 2.0 - min / 2.0) / f64::from(MAX_INTENSITY);
        let mut samples = memory::allocate_zeroed(grid.pixels() * band_count)?;
        grid.par_strips_mut(grid.rows_per_task(), &mut samples).for_each(|(rows, outputs)| {
            let first_pixel = grid.get_strip_range(&rows).start;
            let convert_value =
                |value: f32| convert(2.0 * (min / 2.0 + f64::from(value) * half_step));
            interleave_bands(bands, first_pixel, outputs, convert_value);
            let Some(mask) = grid.mask() else { return };
            for (output, &is_valid) in
                outputs.chunks_exact_mut(band_count).zip(&mask[first_pixel..])
            {
                if !is_valid {
                    output.fill_with(|| convert(f64::NAN));
                }
            }
        });
        Ok(samples)
    }
}

/// Fills `outputs` with the converted, interleaved values of `bands`, from `first_pixel` on.
#[inline(always)]
fn interleave_bands<T>(
    bands: &[Vec<f32>],
    first_pixel: usize,
    outputs: &mut [T],
    convert: impl Fn(f32) -> T,
) {
    if bands.len() >= MIN_BLOCKED_ROW_LEN {
        let mut values = Vec::new();
        for (group, group_outputs) in
            outputs.chunks_mut(ROWS_PER_TRANSPOSE * bands.len()).enumerate()
        {
            values.resize(group_outputs.len(), 0.0);
            transpose_to_rows(bands, first_pixel + group * ROWS_PER_TRANSPOSE, &mut values);
            for (output, &value) in group_outputs.iter_mut().zip(&values) {
                *output = convert(value);
            }
        }
    } else {
        for (band, plane) in bands.iter().enumerate() {
            let pixels = outputs.chunks_exact_mut(bands.len()).zip(&plane[first_pixel..]);
            pixels.for_each(|(output, &value)| output[band] = convert(value));
        }
    }
}

/// Returns the sample values that the planes of `source` represent as 0 and 255.
pub(super) fn get_sample_range(source: &PreparedImage) -> (f64, f64) {
    match source.range() {
        Some((min, max)) if min < max => (min, max),
        Some((min, _)) => (min, min + min.abs().max(1.0)),
        None => (0.0, MAX_INTENSITY.into()),
    }
}

/// Returns the planes of `restored`, with the scale and the grid of `image`, and the data term
/// Σ|u − f|² for values from 0 to 1.
pub(super) fn compute_data_term(
    image: &ImageView,
    restored: &ImageView,
    control: Control,
) -> Result<(Planes, f64)> {
    let source = PreparedImage::new(image, control)?;
    let grid = source.grid();
    let (min, max) = get_sample_range(&source);
    require(
        restored.grid.shape() == image.grid.shape() && restored.band_count == image.band_count,
        "restored",
        format_args!("shape {:?} with {} bands", restored.grid.shape(), restored.band_count),
        format_args!(
            "of the image's shape {:?} with {} bands",
            image.grid.shape(),
            image.band_count
        ),
    )?;
    let mut restored = restored.clone().with_range(DataRange::Between(min, max))?;
    restored.grid = grid.clone();
    restored.band_count = source.bands();
    restored.is_color = false;
    let restored_source = PreparedImage::new(&restored, control)?;
    require(
        restored_source.grid() == grid,
        "restored",
        "NaN or infinity at a valid pixel",
        "finite at every valid pixel of the image",
    )?;
    let input_planes = source.planes(control)?;
    let restored_planes = restored_source.planes(control)?;
    let squared_error = sum_rows(grid, control, |row, _| {
        let bands = input_planes.bands.iter().zip(&restored_planes.bands);
        let samples = bands
            .flat_map(|(f, u)| f[grid.get_row_range(row)].iter().zip(&u[grid.get_row_range(row)]));
        samples.map(|(f, u)| f64::from(f - u).powi(2)).sum()
    })?;
    Ok((restored_planes, squared_error / SQUARED_FULL_SCALE))
}

/// Sums `compute_term` over all rows, in an order that is independent of the thread count.
///
/// `compute_term` receives the row index and a scratch buffer as long as a row.
pub(super) fn sum_rows(
    grid: &Grid,
    control: Control,
    compute_term: impl Fn(usize, &mut [f32]) -> f64 + Sync,
) -> Result<f64> {
    let task_sums = grid.par_strips(grid.rows_per_task()).map(|rows| {
        control.check_cancellation()?;
        let mut scratch = memory::allocate_zeroed(grid.width())?;
        Ok(rows.map(|row| compute_term(row, &mut scratch)).sum())
    });
    Ok(task_sums.collect::<Result<Vec<f64>>>()?.iter().sum())
}

/// Returns the pixels of `run` that are valid and have a valid neighbor at `offset`.
pub(super) fn filter_valid_pairs(
    grid: &Grid,
    run: Range<usize>,
    offset: Offset,
) -> impl Iterator<Item = usize> {
    run.filter(move |&pixel| grid.is_valid(pixel) && grid.is_valid(offset.get_neighbor(pixel)))
}

/// Returns Σ weight · `compute_cost`(|u(p) − u(q)|²) for values from 0 to 1, over all pairs of
/// valid pixels p and q at one of the `weighted_offsets`.
pub(super) fn sum_pairwise_costs(
    planes: &Planes,
    weighted_offsets: &[(Offset, f64)],
    control: Control,
    compute_cost: impl Fn(f64) -> f64 + Sync,
) -> Result<f64> {
    let grid = &planes.grid;
    sum_rows(grid, control, |row, squared_distances| {
        let sum_offset_costs = |&(offset, weight): &(Offset, f64)| {
            let run = grid.get_in_bounds_run(row, offset)?;
            planes.compute_squared_distances(
                run.clone(),
                offset.get_neighbor_run(&run),
                squared_distances,
            );
            let costs = filter_valid_pairs(grid, run.clone(), offset).map(|pixel| {
                compute_cost(f64::from(squared_distances[pixel - run.start]) / SQUARED_FULL_SCALE)
            });
            Some(weight * costs.sum::<f64>())
        };
        weighted_offsets.iter().filter_map(sum_offset_costs).sum()
    })
}
