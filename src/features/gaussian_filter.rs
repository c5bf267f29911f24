//! Separable Gaussian filter, with normalized convolution around nodata.
//!
//! Without a mask it equals SciPy's `gaussian_filter`: the kernel is truncated at four standard
//! deviations, and the image is reflected at its border. With a mask, the result is the
//! Gaussian-weighted mean of the valid pixels.

use std::ops::Range;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::error::require_non_negative;
use crate::image::Planes;
use crate::image::zero_nodata;
use crate::numeric::reflection::reflect_index;
use crate::numeric::simd::LANES;
use crate::numeric::simd::vectorized;
use crate::{Control, Grid, Result, memory};

/// The number of pixels of a row that are filtered together.
const STRIP_WIDTH: usize = 4 * LANES;

/// The number of rows that are filtered along the outer axis before they are filtered along x.
const ROWS_PER_BATCH: usize = 16;

impl Planes {
    /// Applies a Gaussian filter to every band. `sigma` is its standard deviation, in pixels of
    /// the finest axis.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::PreparedImage};
    /// let impulse = ImageView::interleaved(&[0u8, 0, 0, 255, 0, 0, 0], &[1, 7], 1)?;
    /// let planes = PreparedImage::new(&impulse, Control::NONE)?.planes(Control::NONE)?;
    /// assert_eq!(planes.smoothed(1.0, Control::NONE)?.bands()[0][3].round(), 102.0);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `sigma` is negative or not finite, an allocation fails, or the call is canceled.
    pub fn smoothed(mut self, sigma: f32, control: Control) -> Result<Self> {
        require_non_negative("sigma", sigma)?;
        let grid = &self.grid;
        let [z_kernel, y_kernel, x_kernel] = [0, 1, 2]
            .map(|axis| GaussianKernel::new(sigma / grid.spacing()[axis], grid.dims()[axis]));
        let identity_kernel = GaussianKernel::new(0.0, 1)?;
        // A pass filters along an outer axis and then along x, so a 2-D image needs only one.
        let passes = [
            FilterPass { grid, outer_axis: 0, outer_kernel: z_kernel?, x_kernel: identity_kernel },
            FilterPass { grid, outer_axis: 1, outer_kernel: y_kernel?, x_kernel: x_kernel? },
        ];
        let passes: Vec<_> = passes.iter().filter(|pass| !pass.is_identity()).collect();
        if passes.is_empty() {
            return Ok(self);
        }
        let mut scratch = memory::allocate_zeroed(grid.pixels())?;
        let mut valid_weights: Option<Vec<f32>> = match grid.mask() {
            Some(mask) => Some(memory::collect(mask.iter().map(|&is_valid| is_valid.into()))?),
            None => None,
        };
        let band_count = self.bands.len();
        for (pass_index, pass) in passes.iter().enumerate() {
            let control = control.for_step(pass_index, passes.len());
            for (band, plane) in self.bands.iter_mut().enumerate() {
                let control = control.for_step(band, band_count);
                match &valid_weights {
                    None => pass.convolve(plane, &mut scratch, control)?,
                    Some(weights) => {
                        pass.convolve_normalized(plane, weights, &mut scratch, control)?
                    }
                }
                std::mem::swap(plane, &mut scratch);
            }
            if let Some(weights) = &mut valid_weights
                && pass_index + 1 < passes.len()
            {
                pass.convolve(weights, &mut scratch, control.for_stage(1.0, 1.0))?;
                std::mem::swap(weights, &mut scratch);
            }
        }
        if let Some(mask) = grid.mask() {
            self.bands.par_iter_mut().for_each(|plane| zero_nodata(plane, mask));
        }
        Ok(self)
    }
}

/// A symmetric 1-D Gaussian kernel.
struct GaussianKernel {
    /// The weight at each distance from the center.
    weights: Vec<f32>,
}

impl GaussianKernel {
    /// Creates the kernel for an axis of `axis_len` pixels. The reflected signal has the period
    /// `2 * axis_len`, so a longer kernel is folded onto one period, and a much longer one is flat.
    fn new(sigma: f32, axis_len: usize) -> Result<Self> {
        let sigma = f64::from(sigma).min(4.0 * axis_len as f64);
        let radius = if axis_len > 1 { (4.0 * sigma + 0.5) as usize } else { 0 };
        let period = 2 * axis_len;
        let mut weights = memory::allocate_zeroed::<f64>(radius.min(axis_len) + 1)?;
        weights[0] = 1.0;
        for distance in 1..=radius {
            let phase = distance % period;
            // The taps on both sides fold onto the center at a multiple of the period.
            let multiplicity = if phase == 0 { 2.0 } else { 1.0 };
            let weight = (-0.5 * (distance as f64 / sigma).powi(2)).exp();
            weights[phase.min(period - phase)] += multiplicity * weight;
        }
        let total_weight = 2.0 * weights.iter().sum::<f64>() - weights[0];
        let weights = memory::collect(weights.iter().map(|weight| (weight / total_weight) as f32))?;
        Ok(Self { weights })
    }

    fn radius(&self) -> usize {
        self.weights.len() - 1
    }

    /// Convolves one strip of [`split_into_strips`]. `get_input` returns the input at a tap offset.
    #[inline(always)]
    fn convolve_strip<'a, S: Simd>(
        &self,
        simd: S,
        output: &mut [f32],
        get_input: impl Fn(isize) -> &'a [f32],
    ) {
        match output.len() {
            STRIP_WIDTH => {
                self.convolve_vectors::<S, { STRIP_WIDTH / LANES }>(simd, output, get_input)
            }
            LANES => self.convolve_vectors::<S, 1>(simd, output, get_input),
            _ => {
                output[0] = self.weights[0] * get_input(0)[0];
                for (tap, weight) in (1..).zip(&self.weights[1..]) {
                    output[0] += weight * (get_input(-tap)[0] + get_input(tap)[0]);
                }
            }
        }
    }

    /// Convolves `VECTOR_COUNT` SIMD vectors, whose sums stay in registers over all taps.
    #[inline(always)]
    fn convolve_vectors<'a, S: Simd, const VECTOR_COUNT: usize>(
        &self,
        simd: S,
        output: &mut [f32],
        get_input: impl Fn(isize) -> &'a [f32],
    ) {
        let mut sums = [f32x16::splat(simd, 0.0); VECTOR_COUNT];
        let center = &get_input(0)[..VECTOR_COUNT * LANES];
        for (i, sum) in sums.iter_mut().enumerate() {
            *sum = f32x16::from_slice(simd, &center[i * LANES..][..LANES]) * self.weights[0];
        }
        for (tap, &weight) in (1..).zip(&self.weights[1..]) {
            let previous = &get_input(-tap)[..VECTOR_COUNT * LANES];
            let next = &get_input(tap)[..VECTOR_COUNT * LANES];
            for (i, sum) in sums.iter_mut().enumerate() {
                let previous = f32x16::from_slice(simd, &previous[i * LANES..][..LANES]);
                let next = f32x16::from_slice(simd, &next[i * LANES..][..LANES]);
                *sum += (previous + next) * weight;
            }
        }
        for (i, sum) in sums.iter().enumerate() {
            sum.store_slice(&mut output[i * LANES..][..LANES]);
        }
    }

    /// Convolves a full row in `f64`. `get_input` returns the input at a tap offset.
    #[inline(always)]
    fn convolve_row_f64<Input: Iterator<Item = f64>>(
        &self,
        output: &mut [f64],
        get_input: impl Fn(isize) -> Input,
    ) {
        for (sum, value) in output.iter_mut().zip(get_input(0)) {
            *sum = f64::from(self.weights[0]) * value;
        }
        // Four taps per sweep save most loads and stores of `output`, in the same summation order.
        let (unrolled_weights, remaining_weights) = self.weights[1..].as_chunks::<4>();
        for (tap, weights) in (1..).step_by(4).zip(unrolled_weights) {
            let [weight0, weight1, weight2, weight3] = weights.map(f64::from);
            let pairs0 = get_input(-tap).zip(get_input(tap));
            let pairs1 = get_input(-tap - 1).zip(get_input(tap + 1));
            let pairs2 = get_input(-tap - 2).zip(get_input(tap + 2));
            let pairs3 = get_input(-tap - 3).zip(get_input(tap + 3));
            let pairs = pairs0.zip(pairs1).zip(pairs2.zip(pairs3));
            for (sum, ((pair0, pair1), (pair2, pair3))) in output.iter_mut().zip(pairs) {
                *sum = *sum
                    + weight0 * (pair0.0 + pair0.1)
                    + weight1 * (pair1.0 + pair1.1)
                    + weight2 * (pair2.0 + pair2.1)
                    + weight3 * (pair3.0 + pair3.1);
            }
        }
        let first_remaining_tap = 1 + 4 * unrolled_weights.len() as isize;
        for (tap, &weight) in (first_remaining_tap..).zip(remaining_weights) {
            for ((sum, previous), next) in
                output.iter_mut().zip(get_input(-tap)).zip(get_input(tap))
            {
                *sum += f64::from(weight) * (previous + next);
            }
        }
    }
}

/// Covers a row with strips of [`STRIP_WIDTH`], [`LANES`] or 1 pixels. The last two may overlap.
#[inline(always)]
fn split_into_strips(width: usize) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let len = match width - end {
            0 => return None,
            STRIP_WIDTH.. => STRIP_WIDTH,
            _ if width >= LANES => LANES,
            _ => 1,
        };
        end = width.min(end + len);
        Some(end - len..end)
    })
}

/// Fills the `padding` elements at each end of `row` by reflecting its interior.
#[inline(always)]
fn reflect_into_padding<T: Copy>(row: &mut [T], padding: usize) {
    let end = row.len() - padding;
    for i in 0..padding {
        row[padding - 1 - i] = row[padding + i];
        row[end + i] = row[end - 1 - i];
    }
}

/// A convolution along z or y, followed by one along x.
struct FilterPass<'a> {
    grid: &'a Grid,
    outer_axis: usize,
    outer_kernel: GaussianKernel,
    x_kernel: GaussianKernel,
}

impl FilterPass<'_> {
    fn is_identity(&self) -> bool {
        self.outer_kernel.radius() == 0 && self.x_kernel.radius() == 0
    }

    /// Convolves `plane` without a mask.
    fn convolve(&self, plane: &[f32], output: &mut [f32], control: Control) -> Result<()> {
        let dims = self.grid.dims();
        let width = self.grid.width();
        let padding = self.x_kernel.radius();
        let outer_radius = self.outer_kernel.radius();
        let outer_len = dims[self.outer_axis];
        let outer_stride = dims[self.outer_axis + 1..].iter().product::<usize>();
        // The raster offset of each coordinate on the reflected outer axis, from `-outer_radius`.
        let outer_offsets = memory::collect((0..outer_len + 2 * outer_radius).map(|index| {
            reflect_index(index as isize - outer_radius as isize, outer_len) * outer_stride
        }))?;
        self.for_each_task(output, control, |first_task_row, task_output| {
            let padded_width = width + 2 * padding;
            let batch_rows = (task_output.len() / width).min(ROWS_PER_BATCH);
            let mut buffer = memory::allocate_zeroed::<f32>(batch_rows * padded_width)?;
            let first_rows = (first_task_row..).step_by(batch_rows);
            for (first_row, batch) in first_rows.zip(task_output.chunks_mut(batch_rows * width)) {
                let padded = &mut buffer[..batch.len() / width * padded_width];
                let mut outer_coordinates = [0; ROWS_PER_BATCH];
                for (coordinate, row) in outer_coordinates.iter_mut().zip(first_row..) {
                    *coordinate = [row / dims[1], row % dims[1]][self.outer_axis];
                }
                vectorized!(simd => {
                    // Finishing one strip at a time keeps the rows of a wide kernel in the cache.
                    for strip in split_into_strips(width) {
                        for (i, padded_row) in padded.chunks_exact_mut(padded_width).enumerate() {
                            let coordinate = outer_coordinates[i];
                            let strip_start = (first_row + i) * width + strip.start;
                            let input = &plane[strip_start - coordinate * outer_stride..];
                            let offsets = &outer_offsets[coordinate..][..=2 * outer_radius];
                            self.outer_kernel.convolve_strip(
                                simd,
                                &mut padded_row[padding..][strip.clone()],
                                #[inline(always)]
                                move |tap| &input[offsets[outer_radius.wrapping_add_signed(tap)]..],
                            );
                        }
                    }
                    let padded_rows = padded.chunks_exact_mut(padded_width);
                    padded_rows.for_each(|padded_row| reflect_into_padding(padded_row, padding));
                    let rows = padded.chunks(padded_width).zip(batch.chunks_mut(width));
                    for (padded_row, output_row) in rows {
                        for strip in split_into_strips(width) {
                            let center = padding + strip.start;
                            self.x_kernel.convolve_strip(
                                simd,
                                &mut output_row[strip],
                                #[inline(always)]
                                |tap| &padded_row[center.wrapping_add_signed(tap)..],
                            );
                        }
                    }
                });
            }
            Ok(())
        })
    }

    /// Divides the convolution of `weights * plane` by that of `weights`.
    ///
    /// Working in `f64` keeps a constant area exactly constant next to nodata. A scale-invariant
    /// method would detect rounding noise there as an edge.
    fn convolve_normalized(
        &self,
        plane: &[f32],
        weights: &[f32],
        output: &mut [f32],
        control: Control,
    ) -> Result<()> {
        let width = self.grid.width();
        let read_weights = |start: usize| weights[start..].iter().map(|&weight| f64::from(weight));
        let read_weighted_values = |start: usize| {
            let pairs = read_weights(start).zip(&plane[start..]);
            pairs.map(|(weight, &value)| weight * f64::from(value))
        };
        self.for_each_task(output, control, |first_row, task_output| {
            let mut padded_row = memory::allocate_zeroed(width + 2 * self.x_kernel.radius())?;
            let mut value_sums = memory::allocate_zeroed(width)?;
            let mut weight_sums = memory::allocate_zeroed(width)?;
            vectorized!(
                for (row, output_row) in (first_row..).zip(task_output.chunks_mut(width)) {
                    self.convolve_row_f64(row, &mut padded_row, &mut weight_sums, read_weights);
                    self.convolve_row_f64(
                        row,
                        &mut padded_row,
                        &mut value_sums,
                        read_weighted_values,
                    );
                    for ((mean, value_sum), weight_sum) in
                        output_row.iter_mut().zip(&value_sums).zip(&weight_sums)
                    {
                        *mean = (value_sum / weight_sum.max(f64::MIN_POSITIVE)) as f32;
                    }
                }
            );
            Ok(())
        })
    }

    /// Calls `process_rows` in parallel on strips of rows of `output`, each with the index of its
    /// first row.
    fn for_each_task(
        &self,
        output: &mut [f32],
        control: Control,
        process_rows: impl Fn(usize, &mut [f32]) -> Result<()> + Sync,
    ) -> Result<()> {
        let counter = control.create_counter(output.len());
        let strips = self.grid.par_strips_mut(self.grid.rows_per_task(), output);
        strips.try_for_each(|(rows, strip)| {
            process_rows(rows.start, strip)?;
            counter.add(strip.len())
        })
    }

    /// Applies both kernels to `row`. `read_input` returns the input starting at a pixel index.
    #[inline(always)]
    fn convolve_row_f64<Input: Iterator<Item = f64>>(
        &self,
        row: usize,
        padded_row: &mut [f64],
        output: &mut [f64],
        read_input: impl Fn(usize) -> Input,
    ) {
        let dims = self.grid.dims();
        let axis = self.outer_axis;
        let padding = self.x_kernel.radius();
        let row_origin = [row / dims[1], row % dims[1], 0];
        self.outer_kernel.convolve_row_f64(
            &mut padded_row[padding..padding + output.len()],
            #[inline(always)]
            |tap| {
                let mut coordinates = row_origin;
                coordinates[axis] = reflect_index(row_origin[axis] as isize + tap, dims[axis]);
                read_input(self.grid.ravel_index(coordinates))
            },
        );
        reflect_into_padding(padded_row, padding);
        self.x_kernel.convolve_row_f64(output, |tap| {
            padded_row[padding.wrapping_add_signed(tap)..].iter().copied()
        });
    }
}
