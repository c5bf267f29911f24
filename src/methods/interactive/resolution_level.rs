//! One level of the image pyramid, with the contrast-sensitive edge weights of Boykov and Jolly
//! (ICCV 2001).

use std::ops::Range;
use std::{array, iter};

use rayon::prelude::*;

use crate::graph::{Network, Run};
use crate::grid::{BoundingBox, Offset};
use crate::image::Planes;
use crate::numeric::random::SplitMix64;
use crate::numeric::simd::math::exp;
use crate::numeric::simd::vectorized;
use crate::{Connectivity, Control, Grid, Result, memory};

/// The number of neighbor pairs from which the contrast along one direction is estimated.
const CONTRAST_SAMPLE_COUNT: usize = 4096;

/// The lower limit on the contrast of a direction, as a fraction of the mean over directions.
const MIN_CONTRAST_FRACTION: f32 = 0.5;

/// One direction of the neighborhood system.
#[derive(Debug, Clone, Copy)]
pub(crate) struct NeighborDirection {
    offset: Offset,
    /// The edge weight between equal pixels, scaled so that a unit of boundary costs about 1.
    base_weight: f32,
    /// The mean squared difference between neighbors in this direction.
    contrast: f32,
}

impl NeighborDirection {
    /// Returns the weight of an edge between pixels whose colors are `squared_distance` apart.
    #[inline(always)]
    pub(crate) fn compute_weight(&self, squared_distance: f32) -> f32 {
        self.base_weight * (exp(squared_distance * (-0.5 / self.contrast)) + 0.002)
    }
}

/// The image, or a crop of it, at one resolution.
#[derive(Debug, Clone)]
pub(crate) struct ResolutionLevel {
    pub planes: Planes,
    /// The base-2 logarithm of the downsampling factor of each axis.
    pub shift: [u32; 3],
    /// The position of the first pixel in the uncropped level.
    pub origin: [usize; 3],
    /// The mean squared difference between neighbors. It is greater than 0.
    pub contrast: f32,
    directions: Vec<NeighborDirection>,
}

impl ResolutionLevel {
    pub(crate) fn new(planes: Planes, shift: [u32; 3], origin: [usize; 3]) -> Result<Self> {
        let mut level = Self { planes, shift, origin, contrast: 1.0, directions: Vec::new() };
        let mut directions = level.measure_directions()?;
        let contrast_sum = directions.iter().map(|direction| direction.contrast).sum::<f32>();
        let mean_contrast = contrast_sum / directions.len().max(1) as f32;
        // A noise-free image has no contrast, and any difference in it is an edge.
        level.contrast = mean_contrast.max(1e-6);
        for direction in &mut directions {
            direction.contrast = direction.contrast.max(level.contrast * MIN_CONTRAST_FRACTION);
        }
        Ok(Self { directions, ..level })
    }

    /// Returns the forward neighbor directions, with contrasts estimated from a pixel sample.
    fn measure_directions(&self) -> Result<Vec<NeighborDirection>> {
        let grid = self.grid();
        let oversampling = grid.pixels() / grid.count_valid_pixels().max(1);
        let sample_count = CONTRAST_SAMPLE_COUNT.saturating_mul(oversampling);
        let mut sample = SplitMix64(0).sample_stratified(grid.pixels(), sample_count)?;
        sample.retain(|&pixel| grid.is_valid(pixel));
        let offsets = grid.list_forward_offsets(self.connectivity());
        // With 8-connectivity, a unit of boundary cuts one axial edge and two diagonal ones.
        let normalizer = if offsets.len() == 4 { 1.0 + std::f32::consts::SQRT_2 } else { 1.0 };
        let measure_direction = |offset: Offset| {
            let squared_distances = sample.iter().filter_map(|&pixel| {
                let neighbor = self.find_neighbor(pixel, grid.unravel_index(pixel), offset, 1)?;
                Some(self.compute_squared_distance(pixel, neighbor))
            });
            let contrast = compute_trimmed_mean(squared_distances.collect());
            let base_weight =
                self.min_spacing() / (grid.compute_offset_length(offset) * normalizer);
            NeighborDirection { offset, base_weight, contrast }
        };
        Ok(offsets.into_iter().map(measure_direction).collect())
    }

    pub(crate) fn grid(&self) -> &Grid {
        &self.planes.grid
    }

    /// Returns 8-connectivity for a plane, and 6-connectivity for a volume.
    pub(crate) fn connectivity(&self) -> Connectivity {
        if self.grid().dims().contains(&1) { Connectivity::Full } else { Connectivity::Face }
    }

    /// Returns the smallest pixel spacing among the axes that are longer than one pixel.
    pub(crate) fn min_spacing(&self) -> f32 {
        let axes = (0..3).filter(|&axis| self.grid().dims()[axis] > 1);
        axes.map(|axis| self.grid().spacing()[axis]).reduce(f32::min).unwrap_or(1.0)
    }

    /// Returns the box of this level's pixels that overlap `image_box`, which is in
    /// full-resolution coordinates.
    pub(crate) fn project_box(&self, image_box: &BoundingBox) -> BoundingBox {
        let dims = self.grid().dims();
        image_box.map_ranges(|axis, range| {
            let scale = 1 << self.shift[axis];
            let to_local = |i: usize| i.saturating_sub(self.origin[axis]).min(dims[axis]);
            to_local(range.start / scale)..to_local(range.end.div_ceil(scale))
        })
    }

    /// Returns the pixel that covers `position` of the uncropped level `finer`, or the nearest
    /// pixel if that lies outside this level's crop.
    pub(crate) fn find_ancestor(&self, finer: &Self, position: [usize; 3]) -> usize {
        self.grid().ravel_index(array::from_fn(|axis| {
            let coordinate = position[axis] >> (self.shift[axis] - finer.shift[axis]);
            coordinate.saturating_sub(self.origin[axis]).min(self.grid().dims()[axis] - 1)
        }))
    }

    /// Returns the squared Euclidean distance between the values of two pixels.
    #[inline(always)]
    pub(crate) fn compute_squared_distance(&self, pixel: usize, other: usize) -> f32 {
        self.planes.compute_pixel_squared_distance(pixel, &self.planes, other)
    }

    /// Returns the neighbor at `sign * offset` from `pixel`, if it is in the grid and valid.
    #[inline(always)]
    fn find_neighbor(
        &self,
        pixel: usize,
        position: [usize; 3],
        offset: Offset,
        sign: isize,
    ) -> Option<usize> {
        let dims = self.grid().dims();
        let neighbor = pixel.wrapping_add_signed(sign * offset.index_delta);
        let is_inside = (0..3).all(|axis| {
            position[axis].wrapping_add_signed(sign * offset.displacement[axis]) < dims[axis]
        });
        (is_inside && self.grid().is_valid(neighbor)).then_some(neighbor)
    }

    /// Calls `visit` with each valid neighbor of `pixel` and its direction.
    #[inline(always)]
    pub(crate) fn for_each_neighbor(
        &self,
        pixel: usize,
        mut visit: impl FnMut(usize, &NeighborDirection),
    ) {
        let position = self.grid().unravel_index(pixel);
        for direction in &self.directions {
            if let Some(neighbor) = self.find_neighbor(pixel, position, direction.offset, 1) {
                visit(neighbor, direction);
            }
            if let Some(neighbor) = self.find_neighbor(pixel, position, direction.offset, -1) {
                visit(neighbor, direction);
            }
        }
    }

    /// Returns both pixels of each valid, face-adjacent pair for whose labels `compare` is
    /// nonzero. There is one list for each parallel task, and a pixel may occur more than once.
    pub(crate) fn find_boundary_pixels<T: Sync>(
        &self,
        labels: &[T],
        compare: impl Fn(&T, &T) -> u32 + Sync,
    ) -> Result<Vec<Vec<usize>>> {
        const CHUNK_LEN: usize = 64;
        let grid = self.grid();
        let offsets = grid.list_forward_offsets(Connectivity::Face);
        let is_boundary_pair = |&[pixel, neighbor]: &[usize; 2]| {
            compare(&labels[pixel], &labels[neighbor]) != 0
                && grid.is_valid(pixel)
                && grid.is_valid(neighbor)
        };
        let scan_rows = |rows: Range<usize>| {
            let mut boundary = Vec::new();
            for (row, &offset) in rows.flat_map(|row| iter::repeat(row).zip(&offsets)) {
                let Some(run) = grid.get_in_bounds_run(row, offset) else { continue };
                let neighbor_chunks = labels[offset.get_neighbor_run(&run)].chunks(CHUNK_LEN);
                let chunk_pairs = labels[run.clone()].chunks(CHUNK_LEN).zip(neighbor_chunks);
                for (start, (chunk, neighbor_chunk)) in run.step_by(CHUNK_LEN).zip(chunk_pairs) {
                    // Most chunks have no boundary, and this branch-free test for that vectorizes.
                    let label_pairs = chunk.iter().zip(neighbor_chunk);
                    if label_pairs.fold(0, |bits, (a, b)| bits | compare(a, b)) != 0 {
                        memory::reserve(&mut boundary, 2 * CHUNK_LEN)?;
                        let pixels = start..start + chunk.len();
                        let pixel_pairs = pixels.map(|pixel| [pixel, offset.get_neighbor(pixel)]);
                        boundary.extend(pixel_pairs.filter(is_boundary_pair).flatten());
                    }
                }
            }
            Ok(boundary)
        };
        grid.par_strips(grid.rows_per_task()).map(scan_rows).collect()
    }

    pub(crate) fn build_network(&self) -> Network {
        Network::grid(self.grid(), self.connectivity())
    }

    /// Writes the weights, times `scale`, of a run of the edges of [`Self::build_network`].
    pub(crate) fn fill_edge_weights(&self, run: Run, scale: f32, weights: &mut [i32]) {
        let direction = self.directions[run.step];
        // The output buffer holds the squared distances first, and is converted in place.
        let values = bytemuck::cast_slice_mut(weights);
        self.planes.compute_squared_distances(run.range, run.neighbours, values);
        vectorized!(for value in values.iter_mut() {
            *value = bytemuck::cast((scale * direction.compute_weight(*value)) as i32);
        });
    }

    /// Copies `region` of this uncropped level.
    pub(crate) fn crop(&self, region: &BoundingBox, control: Control) -> Result<Self> {
        let full_grid = self.grid();
        let origin = region.origin();
        let grid = full_grid.crop(region, 1)?;
        let band_count = self.planes.bands.len();
        let planes = Planes::from_rows(&grid, band_count, control, |row, output_rows| {
            let position = grid.unravel_index(grid.get_row_range(row).start);
            let start = full_grid.ravel_index(array::from_fn(|axis| origin[axis] + position[axis]));
            for (output, band) in output_rows.iter_mut().zip(&self.planes.bands) {
                output.copy_from_slice(&band[start..][..output.len()]);
            }
        })?;
        Self::new(planes, self.shift, origin)
    }

    /// Downsamples the most finely spaced axes by 2, averaging the valid pixels.
    pub(crate) fn downsample(&self, control: Control) -> Result<Self> {
        let fine_grid = self.grid();
        let dims = fine_grid.dims();
        let spacing = fine_grid.spacing();
        let spacing_limit = 1.5 * self.min_spacing();
        let factors: [usize; 3] =
            array::from_fn(
                |axis| {
                    if dims[axis] > 1 && spacing[axis] < spacing_limit { 2 } else { 1 }
                },
            );
        let coarse_dims: [_; 3] = array::from_fn(|axis| dims[axis].div_ceil(factors[axis]));
        let coarse_spacing: [_; 3] = array::from_fn(|axis| spacing[axis] * factors[axis] as f32);
        let mut grid = Grid::new(&coarse_dims)?.with_spacing(&coarse_spacing.map(f64::from))?;
        let height = grid.dims()[1];
        let iter_fine_rows = |row: usize| {
            let to_fine_range =
                |axis: usize, i: usize| i * factors[axis]..dims[axis].min((i + 1) * factors[axis]);
            to_fine_range(0, row / height).flat_map(move |z| {
                to_fine_range(1, row % height)
                    .map(move |y| fine_grid.get_row_range(z * dims[1] + y))
            })
        };
        if let Some(fine_mask) = fine_grid.mask() {
            let mut mask = memory::allocate_zeroed::<bool>(grid.pixels())?;
            for (row, row_mask) in mask.chunks_mut(grid.width()).enumerate() {
                for pixels in iter_fine_rows(row) {
                    accumulate_row(row_mask, &fine_mask[pixels], |any, is_valid| any | is_valid);
                }
            }
            grid = grid.with_mask(mask)?;
        }
        let bands = &self.planes.bands;
        let planes = Planes::from_rows(&grid, bands.len(), control, |row, output_rows| {
            let mut counts = vec![0f32; grid.width()];
            for pixels in iter_fine_rows(row) {
                if let Some(mask) = fine_grid.mask() {
                    let count_if_valid = |count, is_valid| count + f32::from(is_valid);
                    accumulate_row(&mut counts, &mask[pixels.clone()], count_if_valid);
                } else {
                    accumulate_row(&mut counts, &bands[0][pixels.clone()], |count, _| count + 1.0);
                }
                for (sums, band) in output_rows.iter_mut().zip(bands) {
                    accumulate_row(sums, &band[pixels.clone()], |sum, value| sum + value);
                }
            }
            for sums in output_rows {
                for (sum, count) in sums.iter_mut().zip(&counts) {
                    *sum /= count;
                }
            }
        })?;
        let shift = array::from_fn(|axis| self.shift[axis] + factors[axis].ilog2());
        Self::new(planes, shift, [0; 3])
    }
}

/// Accumulates the row `fine` into `coarse`, which has the same length or half of it, rounded up.
#[inline(always)]
fn accumulate_row<Sum: Copy, Value: Copy>(
    coarse: &mut [Sum],
    fine: &[Value],
    add: impl Fn(Sum, Value) -> Sum,
) {
    if coarse.len() == fine.len() {
        for (sum, &value) in coarse.iter_mut().zip(fine) {
            *sum = add(*sum, value);
        }
        return;
    }
    let (pairs, remainder) = fine.as_chunks();
    for (sum, &[left, right]) in coarse.iter_mut().zip(pairs) {
        *sum = add(add(*sum, left), right);
    }
    for (sum, &value) in coarse[pairs.len()..].iter_mut().zip(remainder) {
        *sum = add(*sum, value);
    }
}

/// Returns the mean without the largest 1/256 of `values`, which hot pixels would dominate.
fn compute_trimmed_mean(mut values: Vec<f32>) -> f32 {
    let kept_count = values.len() - values.len() / 256;
    if kept_count < values.len() {
        values.select_nth_unstable_by(kept_count, f32::total_cmp);
    }
    values[..kept_count].iter().sum::<f32>() / kept_count.max(1) as f32
}
