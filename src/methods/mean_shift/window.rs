//! One mean shift iteration: the kernel-weighted mean of the pixels in a joint-domain window.

use fearless_simd::{f32x16, prelude::*};
use rayon::prelude::*;

use super::spatial_kernel::SpatialKernel;
use crate::cluster::Kernel;
use crate::cluster::mean_shift::{GAUSSIAN_SQUARED_CUTOFF, Whitening};
use crate::image::Planes;
use crate::numeric::simd::load::load_vector;
use crate::numeric::simd::{LANES, math};
use crate::{Control, Grid, Result, memory};

/// The color assigned to nodata, which is outside the range kernel of every valid color.
const NODATA_SENTINEL: f32 = 1e30;

/// A window with a smaller total weight has no reliable mean, and ends its trajectory.
const MIN_TOTAL_WEIGHT: f32 = 1e-20;

/// The pixels as samples of the joint domain, with colors in units of the range bandwidth.
///
/// Each row stores its bands consecutively, followed by its weights if there are any, so a window
/// reads a small range of memory.
pub(super) struct JointSamples {
    pub grid: Grid,
    pub band_count: usize,
    spatial_kernel: SpatialKernel,
    has_weights: bool,
    row_stride: usize,
    values: Vec<f32>,
}

/// A point of the spatial domain. The integer origin preserves precision in a large image.
#[derive(Debug, Clone, Copy)]
pub(super) struct SubpixelPosition {
    pub origin: [usize; 3],
    pub offset: [f32; 3],
}

impl JointSamples {
    /// Whitens `planes`. The weight of a pixel is 1 minus its value in `edge_strengths`.
    pub(super) fn new(
        planes: &Planes,
        whitening: &Whitening,
        spatial_kernel: SpatialKernel,
        edge_strengths: Option<&[f32]>,
        control: Control,
    ) -> Result<Self> {
        let grid = planes.grid.clone();
        let band_count = planes.bands.len();
        let width = grid.width();
        let has_weights = edge_strengths.is_some();
        // The padding prevents cache set conflicts between the rows of a window.
        let padding = if width.is_multiple_of(128) { LANES } else { 0 };
        let plane_count = if has_weights { band_count + 1 } else { band_count };
        let row_stride = plane_count * width + padding;
        let mut values = memory::allocate_zeroed(grid.row_count() * row_stride + LANES)?;
        let rows = values.par_chunks_mut(row_stride).take(grid.row_count()).enumerate();
        rows.with_min_len(grid.rows_per_task()).try_for_each_init(
            || vec![0.0; band_count],
            |color, (row, values)| {
                for (x, pixel) in grid.get_row_range(row).enumerate() {
                    for (value, band) in color.iter_mut().zip(&planes.bands) {
                        *value = band[pixel].into();
                    }
                    whitening.whiten(color);
                    for (band, &value) in color.iter().enumerate() {
                        values[band * width + x] =
                            if grid.is_valid(pixel) { value as f32 } else { NODATA_SENTINEL };
                    }
                    if let Some(edge_strengths) = edge_strengths {
                        values[band_count * width + x] = 1.0 - edge_strengths[pixel];
                    }
                }
                control.check_cancellation()
            },
        )?;
        Ok(Self { grid, band_count, spatial_kernel, has_weights, row_stride, values })
    }

    #[inline(always)]
    pub(super) fn get_value(&self, [z, y, x]: [usize; 3], band: usize) -> f32 {
        let [_, height, width] = self.grid.dims();
        self.values[(z * height + y) * self.row_stride + band * width + x]
    }

    /// Moves `position` and `color` to the mean of their window, and returns the squared length of
    /// the shift in bandwidths. `color_sums` is a scratch buffer with the length of `color`.
    #[inline(always)]
    pub(super) fn shift_to_mean<S: Simd>(
        &self,
        simd: S,
        position: &mut SubpixelPosition,
        color: &mut [f32],
        color_sums: &mut [f32x16<S>],
    ) -> f32 {
        let SpatialKernel { profile, inverse_squared_bandwidth, axis_radii, row_step, .. } =
            self.spatial_kernel;
        let dims = self.grid.dims();
        let spacing = self.grid.spacing();
        let SubpixelPosition { origin, offset } = *position;
        // The offsets from `origin` that are inside both the open window and the image.
        let compute_offset_range = |axis: usize| {
            let start = (offset[axis] - axis_radii[axis]).floor() as isize + 1;
            let end = (offset[axis] + axis_radii[axis]).ceil() as isize;
            start.max(-(origin[axis] as isize))..end.min((dims[axis] - origin[axis]) as isize)
        };
        let slices = if dims[0] == 1 { 0..1 } else { compute_offset_range(0) };
        let mut rows = compute_offset_range(1);
        let columns = compute_offset_range(2);
        let mut row_count = rows.len();
        if row_step > 1 {
            rows.start += (-rows.start).rem_euclid(row_step as isize);
            row_count = rows.len().div_ceil(row_step);
        }
        let zero = f32x16::splat(simd, 0.0);
        let lane_indices = f32x16::from_fn(simd, |lane| lane as f32);
        let mut weight_sums = zero;
        let mut offset_sums = [zero; 3];
        color_sums.fill(zero);

        for column in columns.clone().step_by(LANES) {
            let dx = lane_indices + (column as f32 - offset[2]);
            let squared_dx = (dx * spacing[2]) * (dx * spacing[2]);
            let is_inside = lane_indices.simd_lt((columns.end - column) as f32);
            let squared_dx = is_inside.select(squared_dx, f32x16::splat(simd, f32::INFINITY));
            for slice in slices.clone() {
                let dz = slice as f32 - offset[0];
                let first_row = origin[0].wrapping_add_signed(slice) * dims[1]
                    + origin[1].wrapping_add_signed(rows.start);
                let block = ColumnBlock {
                    start: first_row * self.row_stride + origin[2].wrapping_add_signed(column),
                    row_count,
                    first_dy: rows.start as f32 - offset[1],
                    squared_dx,
                    squared_dz: (dz * spacing[0]) * (dz * spacing[0]),
                };
                // Constant arguments remove the branches from the innermost loop.
                let (block_weights, block_dy_sums) = match (profile, self.has_weights) {
                    (Kernel::Epanechnikov, false) => {
                        self.accumulate_block(block, false, false, color, color_sums)
                    }
                    (Kernel::Epanechnikov, true) => {
                        self.accumulate_block(block, false, true, color, color_sums)
                    }
                    (Kernel::Gaussian, has_weights) => {
                        self.accumulate_block(block, true, has_weights, color, color_sums)
                    }
                };
                offset_sums[1] += block_dy_sums;
                weight_sums += block_weights;
                offset_sums[0] += block_weights * dz;
                offset_sums[2] += block_weights * dx;
            }
        }

        let total_weight = weight_sums.reduce_sum();
        if total_weight < MIN_TOTAL_WEIGHT {
            return 0.0;
        }
        let inverse_weight = 1.0 / total_weight;
        let mut squared_shift = 0.0;
        for axis in 0..3 {
            let shift = offset_sums[axis].reduce_sum() * inverse_weight;
            position.offset[axis] += shift;
            let distance = shift * spacing[axis];
            squared_shift += distance * distance * inverse_squared_bandwidth;
        }
        for (center, sum) in color.iter_mut().zip(color_sums) {
            let shift = sum.reduce_sum() * inverse_weight;
            *center += shift;
            squared_shift += shift * shift;
        }
        squared_shift
    }

    /// Adds the weighted differences from `color` to `color_sums`. Summing differences keeps a
    /// constant area exactly constant. Returns the sums of the weights and of `weight * dy`.
    #[inline(always)]
    fn accumulate_block<S: Simd>(
        &self,
        block: ColumnBlock<S>,
        is_gaussian: bool,
        has_weights: bool,
        color: &[f32],
        color_sums: &mut [f32x16<S>],
    ) -> (f32x16<S>, f32x16<S>) {
        let SpatialKernel { inverse_squared_bandwidth, squared_radius, row_step, .. } =
            self.spatial_kernel;
        let simd = block.squared_dx.simd;
        let width = self.grid.width();
        let zero = f32x16::splat(simd, 0.0);
        let one = f32x16::splat(simd, 1.0);
        let mut weight_sums = zero;
        let mut dy_sums = zero;
        let mut dy = f32x16::splat(simd, block.first_dy);
        let max_squared_dy =
            f32x16::splat(simd, squared_radius - block.squared_dz) - block.squared_dx;
        let plane_count = if has_weights { color.len() + 1 } else { color.len() };
        let read_len = (plane_count - 1) * width + LANES;
        let spacing_y = self.grid.spacing()[1];
        let values = &self.values[block.start..];
        let rows = values.windows(read_len).step_by(row_step * self.row_stride);
        for row in rows.take(block.row_count) {
            let mut squared_range = zero;
            for (band, &center) in color.iter().enumerate() {
                let difference = load_vector(simd, row, band * width) - center;
                let square = difference * difference;
                squared_range = if band == 0 { square } else { squared_range + square };
            }
            let squared_dy = (dy * spacing_y) * (dy * spacing_y);
            let mut weight =
                if has_weights { load_vector(simd, row, color.len() * width) } else { one };
            if is_gaussian {
                let squared_spatial =
                    (block.squared_dx + block.squared_dz + squared_dy) * inverse_squared_bandwidth;
                let mut kernel_values = ((squared_range + squared_spatial) * -0.5).to_array();
                for value in &mut kernel_values {
                    *value = math::exp(*value);
                }
                weight *= f32x16::from_slice(simd, &kernel_values);
            }
            let max_squared_range = if is_gaussian { GAUSSIAN_SQUARED_CUTOFF } else { 1.0 };
            let is_inside =
                squared_dy.simd_lt(max_squared_dy) & squared_range.simd_lt(max_squared_range);
            weight = is_inside.select(weight, zero);
            for (band, (sum, &center)) in color_sums.iter_mut().zip(color).enumerate() {
                *sum += weight * (load_vector(simd, row, band * width) - center);
            }
            weight_sums += weight;
            dy_sums += weight * dy;
            dy += row_step as f32;
        }
        (weight_sums, dy_sums)
    }
}

/// The part of a window that lies in one slice and in `LANES` columns.
struct ColumnBlock<S: Simd> {
    /// The index of its first value.
    start: usize,
    row_count: usize,
    /// The y offset from the window's center to the first row.
    first_dy: f32,
    /// The squared x distance from the center to each column.
    squared_dx: f32x16<S>,
    /// The squared z distance from the center to the slice.
    squared_dz: f32,
}
