//! Joint bilateral upsampling of labels from the working scale to the full image.
//!
//! Each pixel takes the weighted mode of the nearby coarse labels. A weight is the product of a
//! triangular spatial kernel and a Cauchy range kernel on the color difference.

use rayon::prelude::*;

use super::label_connected_components;
use crate::image::Planes;
use crate::{Connectivity, Control, Labels, Result, memory};

/// The radius of the spatial kernel, in coarse pixels.
const KERNEL_RADIUS: f32 = 2.0;
/// The color distance at which the range kernel falls to half its peak, in units of lightness.
const COLOR_SCALE: f32 = 3.0;

/// Upsamples `labels`, which partition `coarse_image`, to the grid of `fine_image`.
///
/// The result is split into connected components, so a region can split or disappear.
pub(crate) fn upsample_labels(
    labels: &Labels,
    coarse_image: &Planes,
    fine_image: &Planes,
    control: Control,
) -> Result<Labels> {
    let coarse_grid = &coarse_image.grid;
    let fine_grid = &fine_image.grid;
    let coarse_ids = labels.ids();
    let build_kernels =
        |axis: usize| build_axis_kernels(fine_grid.dims()[axis], coarse_grid.dims()[axis]);
    let z_kernels = build_kernels(0)?;
    let y_kernels = build_kernels(1)?;
    let x_kernels = build_kernels(2)?;
    let compute_vote = |pixel: usize, coarse_pixel: usize, spatial_weight: f32| {
        let squared_distance =
            fine_image.compute_pixel_squared_distance(pixel, coarse_image, coarse_pixel);
        let weight = spatial_weight / (COLOR_SCALE * COLOR_SCALE + squared_distance);
        (coarse_ids[coarse_pixel], weight)
    };

    let mut fine_ids = memory::allocate_zeroed::<u32>(fine_grid.pixels())?;
    let counter = control.for_stage(0.0, 0.7).create_counter(fine_grid.row_count());
    fine_ids.par_chunks_mut(fine_grid.width()).enumerate().try_for_each(|(row, row_ids)| {
        let z_kernel = &z_kernels[row / y_kernels.len()];
        let y_kernel = &y_kernels[row % y_kernels.len()];
        // The first pixel and the weight of each coarse row in the kernel's support.
        let coarse_rows = z_kernel.iter_taps().flat_map(|(z, z_weight)| {
            let y_taps = y_kernel.iter_taps();
            y_taps
                .map(move |(y, y_weight)| (coarse_grid.ravel_index([z, y, 0]), z_weight * y_weight))
        });
        let coarse_rows: Vec<_> = coarse_rows.collect();
        let mut totals = Vec::new();
        let mut first_pixel = fine_grid.get_row_range(row).start;
        let mut outputs = row_ids.iter_mut();
        for kernels in x_kernels.chunk_by(|left, right| left.support() == right.support()) {
            // Pixels whose support contains a single region need no vote.
            let nearby_ids = coarse_rows.iter().flat_map(|(row_start, _)| {
                let ids = &coarse_ids[row_start + kernels[0].start..][..kernels[0].len];
                ids.iter().filter(|&&id| id != 0)
            });
            let first_id = nearby_ids.clone().next();
            let only_id = first_id.filter(|&first_id| nearby_ids.clone().all(|id| id == first_id));
            for ((pixel, x_kernel), output) in (first_pixel..).zip(kernels).zip(&mut outputs) {
                *output = only_id.copied().unwrap_or_else(|| {
                    let taps = coarse_rows.iter().flat_map(|&(row_start, row_weight)| {
                        let x_taps = x_kernel.iter_taps();
                        x_taps.map(move |(x, x_weight)| (row_start + x, row_weight * x_weight))
                    });
                    let valid_taps = taps.filter(|&(index, _)| coarse_ids[index] != 0);
                    let votes =
                        valid_taps.map(|(index, weight)| compute_vote(pixel, index, weight));
                    find_weighted_mode(&mut totals, votes)
                });
            }
            first_pixel += kernels.len();
        }
        counter.add(1)
    })?;
    label_connected_components(
        fine_grid,
        &fine_ids,
        Connectivity::Face,
        control.for_stage(0.7, 1.0),
    )
}

/// Returns the id with the maximum total weight, or 0 without `votes`. `totals` is scratch space.
fn find_weighted_mode(
    totals: &mut Vec<(u32, f32)>,
    votes: impl Iterator<Item = (u32, f32)>,
) -> u32 {
    totals.clear();
    votes.for_each(|(id, weight)| match totals.iter_mut().find(|(total_id, _)| *total_id == id) {
        Some((_, total)) => *total += weight,
        None => totals.push((id, weight)),
    });
    let maximum = totals.iter().max_by(|(_, left), (_, right)| left.total_cmp(right));
    maximum.map_or(0, |&(id, _)| id)
}

/// The triangular kernel of one fine pixel along one axis, in coarse coordinates.
struct TriangularKernel {
    start: usize,
    len: usize,
    /// The position of the fine pixel, relative to `start`.
    center: f32,
}

impl TriangularKernel {
    fn support(&self) -> (usize, usize) {
        (self.start, self.len)
    }

    /// Returns the coarse coordinate and the weight of each tap.
    fn iter_taps(&self) -> impl Iterator<Item = (usize, f32)> {
        (0..self.len)
            .map(|tap| (self.start + tap, KERNEL_RADIUS - (tap as f32 - self.center).abs()))
    }
}

/// Returns the kernel of each of the `fine_len` pixels along an axis.
fn build_axis_kernels(fine_len: usize, coarse_len: usize) -> Result<Vec<TriangularKernel>> {
    let radius = if fine_len == coarse_len { 1.0 } else { f64::from(KERNEL_RADIUS) };
    memory::collect((0..fine_len).map(|index| {
        let center = (index as f64 + 0.5) * coarse_len as f64 / fine_len as f64 - 0.5;
        let start = (center - radius + 1.0).max(0.0) as usize;
        let end = ((center + radius).ceil() as usize).min(coarse_len);
        TriangularKernel { start, len: end - start, center: (center - start as f64) as f32 }
    }))
}
