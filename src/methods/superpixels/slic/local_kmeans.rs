//! SLIC's local k-means, in which a center is compared only with the pixels in its search window.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};
use rayon::prelude::*;

use super::seeds::SlicSeed;
use crate::image::Planes;
use crate::numeric::simd::load::load_padded;
use crate::numeric::simd::math::compute_squared_distance;
use crate::numeric::simd::{LANES, vectorized};
use crate::{Control, Result, memory};

/// The height of a strip: the consecutive rows of one slice that a parallel task processes.
const ROWS_PER_STRIP: usize = 32;

/// The number of bands whose accumulators fit in registers together.
const BANDS_PER_PASS: usize = 3;

const MAX_ROW_STRIDE: usize = 4;

/// The limit on a spatial weight, which keeps distances finite in `f32`.
const MAX_SPATIAL_WEIGHT: f64 = 1e18;

/// The initial distance of nodata and padding. No center is nearer, so they remain unassigned.
const EXCLUDED_DISTANCE: f32 = -1.0;

// The layout of a cluster's sums: its pixel count, its pixels' offsets from the center along z, y
// and x, and each band.
const COUNT_INDEX: usize = 0;
const OFFSETS_START: usize = 1;
const BANDS_START: usize = 4;

/// The cluster centers in position and color.
pub(super) struct LocalKMeans<'a> {
    planes: &'a Planes,
    /// The factor for the squared offset along each axis, in the combined squared distance.
    spatial_weights: [f32; 3],
    positions: Vec<[f64; 3]>,
    /// The radius of each center's search window along each axis, in pixels.
    search_radii: Vec<[f64; 3]>,
    /// One row of band values for each center.
    colors: Vec<f32>,
    /// An iteration samples one of every `row_stride` rows.
    row_stride: usize,
}

/// The color of each cluster center.
pub(super) struct ClusterColors {
    band_count: usize,
    colors: Vec<f32>,
}

impl ClusterColors {
    /// Returns the squared distance between two clusters' colors, or 0 if either index equals the
    /// cluster count, which denotes unassigned pixels.
    #[inline(always)]
    pub(super) fn compute_squared_distance(&self, first_cluster: u32, second_cluster: u32) -> f32 {
        let get_color =
            |cluster: u32| self.colors[cluster as usize * self.band_count..].get(..self.band_count);
        match (get_color(first_cluster), get_color(second_cluster)) {
            (Some(first_color), Some(second_color)) => {
                compute_squared_distance(first_color, second_color)
            }
            _ => 0.0,
        }
    }
}

/// The rows `y` for which `y % stride == phase`.
#[derive(Clone, Copy)]
struct RowSampling {
    phase: usize,
    stride: usize,
}

impl RowSampling {
    const ALL_ROWS: Self = Self { phase: 0, stride: 1 };
}

/// The nearest center so far, for each pixel in the sampled rows of one strip.
#[derive(Default)]
struct StripAssignment {
    z: usize,
    /// The y coordinate of each sampled row.
    rows: Vec<usize>,
    /// The length of a row of `distances` and `labels`, including [`LANES`] padding elements.
    padded_width: usize,
    distances: Vec<f32>,
    labels: Vec<u32>,
}

impl<'a> LocalKMeans<'a> {
    pub(super) fn new(planes: &'a Planes, seeds: &[SlicSeed], compactness: f32) -> Result<Self> {
        let grid = &planes.grid;
        let spacing = grid.spacing().map(f64::from);
        let interval = compute_grid_interval(seeds, spacing);
        let compute_weight = |pixel_size: f64| {
            (f64::from(compactness) * pixel_size / interval).powi(2).min(MAX_SPATIAL_WEIGHT) as f32
        };
        let compute_radii = |seed: &SlicSeed| {
            [0, 1, 2].map(|axis| (interval / spacing[axis]).max(seed.box_dims[axis] as f64 - 0.5))
        };
        let get_position =
            |seed: &SlicSeed| grid.unravel_index(seed.pixel).map(|index| index as f64);

        let mut colors = memory::with_capacity(seeds.len() * planes.bands.len())?;
        for seed in seeds {
            colors.extend(planes.bands.iter().map(|band| band[seed.pixel]));
        }
        let total_height: usize = seeds.iter().map(|seed| seed.box_dims[1]).sum();
        let mean_height = total_height / seeds.len().max(1);
        Ok(Self {
            planes,
            spatial_weights: spacing.map(compute_weight),
            positions: memory::collect(seeds.iter().map(get_position))?,
            search_radii: memory::collect(seeds.iter().map(compute_radii))?,
            colors,
            row_stride: (mean_height / 4).clamp(1, MAX_ROW_STRIDE),
        })
    }

    /// Assigns the sampled rows to their nearest centers, and moves each center to the mean of its
    /// pixels. `iteration` selects the rows.
    pub(super) fn run_iteration(&mut self, iteration: usize, control: Control) -> Result<()> {
        let sampling = RowSampling { phase: iteration % self.row_stride, stride: self.row_stride };
        let cluster_sums = self.compute_cluster_sums(sampling, control)?;
        let band_count = self.planes.bands.len();
        let centers = self.positions.iter_mut().zip(self.colors.chunks_mut(band_count));
        for ((position, color), sums) in centers.zip(cluster_sums.chunks(BANDS_START + band_count))
        {
            let pixel_count = sums[COUNT_INDEX];
            if pixel_count > 0.0 {
                for (coordinate, offset_sum) in position.iter_mut().zip(&sums[OFFSETS_START..]) {
                    *coordinate += offset_sum / pixel_count;
                }
                for (value, band_sum) in color.iter_mut().zip(&sums[BANDS_START..]) {
                    *value = (band_sum / pixel_count) as f32;
                }
            }
        }
        Ok(())
    }

    /// Assigns the rows of `sampling`, and returns the sums over each cluster's pixels.
    fn compute_cluster_sums(&self, sampling: RowSampling, control: Control) -> Result<Vec<f64>> {
        let sum_count = BANDS_START + self.planes.bands.len();
        let strip_centers = self.find_strip_centers()?;
        let counter = control.create_counter(strip_centers.len());
        let sum_strip = |strip: &mut StripAssignment,
                         (strip_index, centers): (usize, &Vec<u32>)| {
            self.assign_strip(strip, strip_index, centers, sampling, control)?;
            let mut sums = memory::allocate_zeroed(centers.len() * sum_count)?;
            for (&center, sums) in centers.iter().zip(sums.chunks_mut(sum_count)) {
                vectorized!(simd => self.sum_cluster_pixels(simd, strip, center, sums));
            }
            counter.add(1).map(|()| sums)
        };
        let strips = strip_centers.par_iter().enumerate();
        let strip_sums = strips.map_init(StripAssignment::default, sum_strip);
        let strip_sums = strip_sums.collect::<Result<Vec<_>>>()?;

        let mut totals = memory::allocate_zeroed::<f64>(self.positions.len() * sum_count)?;
        for (centers, sums) in strip_centers.iter().zip(strip_sums) {
            for (&center, sums) in centers.iter().zip(sums.chunks(sum_count)) {
                let totals = &mut totals[center as usize * sum_count..];
                totals.iter_mut().zip(sums).for_each(|(total, &sum)| *total += f64::from(sum));
            }
        }
        Ok(totals)
    }

    /// Returns each pixel's nearest center. Nodata and pixels outside all search windows get the
    /// number of centers.
    pub(super) fn label_pixels(&self, control: Control) -> Result<Vec<u32>> {
        let [_, height, width] = self.planes.grid.dims();
        let strip_centers = self.find_strip_centers()?;
        let mut labels = memory::allocate_zeroed(self.planes.grid.pixels())?;
        let slices = labels.chunks_mut(height * width);
        let strip_labels: Vec<_> =
            slices.flat_map(|slice| slice.chunks_mut(ROWS_PER_STRIP * width)).collect();
        let strips = strip_labels.into_par_iter().zip(&strip_centers).enumerate();
        strips.try_for_each_init(
            StripAssignment::default,
            |strip, (strip_index, (labels, centers))| {
                self.assign_strip(strip, strip_index, centers, RowSampling::ALL_ROWS, control)?;
                let padded_rows = strip.labels.chunks(strip.padded_width);
                for (row, padded_row) in labels.chunks_mut(width).zip(padded_rows) {
                    row.copy_from_slice(&padded_row[..width]);
                }
                Ok(())
            },
        )?;
        Ok(labels)
    }

    pub(super) fn into_colors(self) -> ClusterColors {
        ClusterColors { band_count: self.planes.bands.len(), colors: self.colors }
    }

    /// Returns the range of `center`'s search window along `axis`, clipped to the grid.
    #[inline(always)]
    fn get_search_range(&self, center: u32, axis: usize) -> Range<usize> {
        let coordinate = self.positions[center as usize][axis];
        let radius = self.search_radii[center as usize][axis];
        let start = (coordinate - radius + 0.5) as usize;
        let end = (coordinate + radius + 1.5) as usize;
        start..end.min(self.planes.grid.dims()[axis])
    }

    /// Returns, for each strip, the centers whose search windows intersect it.
    fn find_strip_centers(&self) -> Result<Vec<Vec<u32>>> {
        let [depth, height, _] = self.planes.grid.dims();
        let strips_per_slice = height.div_ceil(ROWS_PER_STRIP);
        let mut strip_centers = memory::allocate_filled(Vec::new(), depth * strips_per_slice)?;
        for center in 0..self.positions.len() as u32 {
            let rows = self.get_search_range(center, 1);
            for z in self.get_search_range(center, 0) {
                let start = z * strips_per_slice + rows.start / ROWS_PER_STRIP;
                let end = z * strips_per_slice + rows.end.div_ceil(ROWS_PER_STRIP);
                for centers in &mut strip_centers[start..end] {
                    memory::reserve(centers, 1)?;
                    centers.push(center);
                }
            }
        }
        Ok(strip_centers)
    }

    /// Fills `strip` with the nearest of `centers` for each pixel in the rows of `sampling`.
    fn assign_strip(
        &self,
        strip: &mut StripAssignment,
        strip_index: usize,
        centers: &[u32],
        sampling: RowSampling,
        control: Control,
    ) -> Result<()> {
        self.reset_strip(strip, strip_index, sampling)?;
        centers.iter().try_for_each(|&center| {
            vectorized!(simd => self.compare_center(simd, strip, center));
            control.check_cancellation()
        })
    }

    /// Prepares `strip` for the strip at `strip_index`, with all pixels unassigned.
    fn reset_strip(
        &self,
        strip: &mut StripAssignment,
        strip_index: usize,
        sampling: RowSampling,
    ) -> Result<()> {
        let grid = &self.planes.grid;
        let [_, height, width] = grid.dims();
        let strips_per_slice = height.div_ceil(ROWS_PER_STRIP);
        let first_row = strip_index % strips_per_slice * ROWS_PER_STRIP;
        let rows = first_row..height.min(first_row + ROWS_PER_STRIP);
        strip.z = strip_index / strips_per_slice;
        strip.rows = rows.filter(|y| y % sampling.stride == sampling.phase).collect();
        strip.padded_width = width + LANES;

        let len = strip.rows.len() * strip.padded_width;
        strip.distances.clear();
        strip.labels.clear();
        memory::reserve(&mut strip.distances, len)?;
        memory::reserve(&mut strip.labels, len)?;
        strip.labels.resize(len, self.positions.len() as u32);
        let get_initial_distance =
            |&is_valid: &bool| if is_valid { f32::MAX } else { EXCLUDED_DISTANCE };
        for &y in &strip.rows {
            match grid.mask() {
                None => strip.distances.extend(std::iter::repeat_n(f32::MAX, width)),
                Some(mask) => {
                    let mask_row = &mask[grid.get_row_range(strip.z * height + y)];
                    strip.distances.extend(mask_row.iter().map(get_initial_distance));
                }
            }
            strip.distances.extend([EXCLUDED_DISTANCE; LANES]);
        }
        Ok(())
    }

    /// Returns the indices in `strip.rows` of the rows within `center`'s search window.
    #[inline(always)]
    fn find_window_rows(&self, strip: &StripAssignment, center: u32) -> Range<usize> {
        let rows = self.get_search_range(center, 1);
        let count_rows_before = |end: usize| strip.rows.partition_point(|&y| y < end);
        count_rows_before(rows.start)..count_rows_before(rows.end)
    }

    /// Assigns `center` to the pixels in its search window for which it is the nearest so far.
    #[inline(always)]
    fn compare_center<S: Simd>(&self, simd: S, strip: &mut StripAssignment, center: u32) {
        let bands = &self.planes.bands;
        let [center_z, center_y, center_x] = self.positions[center as usize];
        let center_color = &self.colors[center as usize * bands.len()..][..bands.len()];
        let center_label = u32x16::splat(simd, center);
        let [z_weight, y_weight, x_weight] = self.spatial_weights;
        let row_indices = self.find_window_rows(strip, center);
        let dz = (strip.z as f64 - center_z) as f32;
        for x in self.get_search_range(center, 2).step_by(LANES) {
            let dx = f32x16::from_fn(simd, |lane| lane as f32) + (x as f64 - center_x) as f32;
            let xz_distance = dx * dx * x_weight + dz * dz * z_weight;
            for row_index in row_indices.clone() {
                let y = strip.rows[row_index];
                let dy = (y as f64 - center_y) as f32;
                let pixel = self.planes.grid.ravel_index([strip.z, y, x]);
                let mut distance = xz_distance + dy * dy * y_weight;
                for (band, &center_value) in bands.iter().zip(center_color) {
                    let difference = load_padded(simd, band, pixel) - center_value;
                    distance += difference * difference;
                }
                let start = row_index * strip.padded_width + x;
                let distances = &mut strip.distances[start..][..LANES];
                let labels = &mut strip.labels[start..][..LANES];
                let min_distance = f32x16::from_slice(simd, distances);
                let is_nearer = distance.simd_lt(min_distance);
                is_nearer.select(distance, min_distance).store_slice(distances);
                is_nearer
                    .select(center_label, u32x16::from_slice(simd, labels))
                    .store_slice(labels);
            }
        }
    }

    /// Writes the sums over the pixels of `strip` that are assigned to `center`.
    #[inline(always)]
    fn sum_cluster_pixels<S: Simd>(
        &self,
        simd: S,
        strip: &StripAssignment,
        center: u32,
        sums: &mut [f32],
    ) {
        let [center_z, center_y, center_x] = self.positions[center as usize];
        let center_label = u32x16::splat(simd, center);
        let row_indices = self.find_window_rows(strip, center);
        let zero = f32x16::splat(simd, 0.0);
        for (pass, bands) in self.planes.bands.chunks(BANDS_PER_PASS).enumerate() {
            let mut counts = zero;
            let mut dy_sums = zero;
            let mut dx_sums = zero;
            let mut band_sums = [zero; BANDS_PER_PASS];
            for x in self.get_search_range(center, 2).step_by(LANES) {
                let dx = f32x16::from_fn(simd, |lane| lane as f32) + (x as f64 - center_x) as f32;
                for row_index in row_indices.clone() {
                    let y = strip.rows[row_index];
                    let pixel = self.planes.grid.ravel_index([strip.z, y, x]);
                    let labels = &strip.labels[row_index * strip.padded_width + x..][..LANES];
                    let is_member = u32x16::from_slice(simd, labels).simd_eq(center_label);
                    let membership = is_member.select(zero + 1.0, zero);
                    counts += membership;
                    dy_sums += membership * (y as f64 - center_y) as f32;
                    dx_sums += membership * dx;
                    // A short last pass repeats its last band, so the loop length is constant.
                    for (index, sum) in band_sums.iter_mut().enumerate() {
                        let band = &bands[index.min(bands.len() - 1)];
                        *sum += membership * load_padded(simd, band, pixel);
                    }
                }
            }
            let pixel_count = counts.reduce_sum();
            let dz_sum = pixel_count * (strip.z as f64 - center_z) as f32;
            let offset_sums = [dz_sum, dy_sums.reduce_sum(), dx_sums.reduce_sum()];
            sums[COUNT_INDEX] = pixel_count;
            sums[OFFSETS_START..BANDS_START].copy_from_slice(&offset_sums);
            let pass_sums = &mut sums[BANDS_START + BANDS_PER_PASS * pass..];
            for (sum, lanes) in pass_sums.iter_mut().zip(band_sums) {
                *sum = lanes.reduce_sum();
            }
        }
    }
}

/// Returns the grid interval, S in the paper: the mean length of the sides of the seeds' boxes, in
/// pixels of the finest axis. Sides of one pixel are excluded.
fn compute_grid_interval(seeds: &[SlicSeed], spacing: [f64; 3]) -> f64 {
    let mut total_length = 0.0;
    let mut side_count = 0usize;
    for seed in seeds {
        for (pixel_count, pixel_size) in seed.box_dims.into_iter().zip(spacing) {
            if pixel_count > 1 {
                total_length += pixel_count as f64 * pixel_size;
                side_count += 1;
            }
        }
    }
    if side_count > 0 { total_length / side_count as f64 } else { 1.0 }
}
