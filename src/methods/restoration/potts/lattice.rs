//! The weighted pixel neighborhood that discretizes boundary length.

use std::ops::Range;

use crate::grid::Offset;
use crate::methods::restoration::filter_valid_pairs;
use crate::regions::RegionMeans;
use crate::{Connectivity, Grid, Result, memory};

/// The minimum weight of an offset of unit length. Every weight is positive, so a sufficiently
/// large γ gives a single region.
const MIN_EDGE_WEIGHT: f64 = 1e-4;

/// Returns the forward offsets, weighted so that a flat boundary normal to an axis or a diagonal is
/// measured exactly, in units of the pixel volume.
///
/// For square pixels in 2-D, the weights are √2 − 1 (axial) and 1 − √2/2 (diagonal).
pub(super) fn compute_offset_weights(grid: &Grid) -> Vec<(Offset, f64)> {
    let mut face_areas = grid.spacing().map(|spacing| 1.0 / f64::from(spacing));
    if grid.dims()[0] == 1 {
        face_areas[0] = 0.0;
    }
    // The area of a staircase minus that of the diagonal it approximates, indexed by the axis that
    // is perpendicular to its plane.
    let staircase_excess = [[1, 2], [0, 2], [0, 1]]
        .map(|[i, j]| face_areas[i] + face_areas[j] - face_areas[i].hypot(face_areas[j]));
    let total_excess: f64 = staircase_excess.iter().sum();
    let compute_axial_weight = |axis: usize, body_weight: f64| {
        face_areas[axis] - total_excess + staircase_excess[axis] + body_weight
    };
    // `body_weight` is the total weight of the four body diagonals. For thick slices it must exceed
    // the exact value, or an axial weight would be negative.
    let oblique_area = face_areas[0].hypot(face_areas[1]).hypot(face_areas[2]);
    let exact_body_weight =
        (total_excess - face_areas.iter().sum::<f64>() + oblique_area) * 2.0 / 3.0;
    let body_weight =
        (0..3).map(|axis| -compute_axial_weight(axis, 0.0)).fold(exact_body_weight, f64::max);
    let compute_weight = |offset: Offset| match offset.displacement.map(|step| step != 0) {
        [true, true, true] => body_weight / 4.0,
        [false, true, true] => (staircase_excess[0] - body_weight) / 2.0,
        [true, false, true] => (staircase_excess[1] - body_weight) / 2.0,
        [true, true, false] => (staircase_excess[2] - body_weight) / 2.0,
        [_, false, false] => compute_axial_weight(0, body_weight),
        [false, true, false] => compute_axial_weight(1, body_weight),
        [false, false, true] => compute_axial_weight(2, body_weight),
    };
    let attach_weight = |offset: Offset| {
        let min_weight = MIN_EDGE_WEIGHT / f64::from(grid.compute_offset_length(offset));
        (offset, compute_weight(offset).max(min_weight))
    };
    grid.list_forward_offsets(Connectivity::Full).into_iter().map(attach_weight).collect()
}

#[derive(Clone, Copy)]
struct WeightedOffset {
    /// The difference between the raster indices of a neighbor and a pixel.
    delta: isize,
    weight: f32,
}

/// The pixel values of an image, and the weighted edges between its valid pixels.
pub(super) struct PottsLattice<'a> {
    pub grid: Grid,
    pub band_count: usize,
    /// The interleaved samples.
    values: &'a [f32],
    /// Each forward offset, followed by its reverse.
    offsets: Vec<WeightedOffset>,
    /// For each pixel, a bit mask of the `offsets` at which it has an edge.
    edge_masks: Vec<u32>,
    /// The bit mask of the `offsets` that lead to face neighbors.
    pub face_offsets: u32,
}

impl<'a> PottsLattice<'a> {
    /// The bit mask of all offsets.
    pub(super) const ALL_OFFSETS: u32 = u32::MAX;

    pub(super) fn new(grid: Grid, values: &'a [f32]) -> Result<Self> {
        let mut offsets = Vec::new();
        let mut face_offsets = 0;
        let mut edge_masks = memory::allocate_zeroed::<u32>(grid.pixels())?;
        for (offset, weight) in compute_offset_weights(&grid) {
            let forward_bit = 1 << offsets.len();
            let reverse_bit = forward_bit << 1;
            offsets.push(WeightedOffset { delta: offset.index_delta, weight: weight as f32 });
            offsets.push(WeightedOffset { delta: -offset.index_delta, weight: weight as f32 });
            let is_face = offset.displacement.map(isize::abs).iter().sum::<isize>() == 1;
            if is_face {
                face_offsets |= forward_bit | reverse_bit;
            }
            for run in (0..grid.row_count()).filter_map(|row| grid.get_in_bounds_run(row, offset)) {
                for pixel in filter_valid_pairs(&grid, run, offset) {
                    edge_masks[pixel] |= forward_bit;
                    edge_masks[offset.get_neighbor(pixel)] |= reverse_bit;
                }
            }
        }
        let band_count = values.len() / grid.pixels();
        Ok(Self { grid, band_count, values, offsets, edge_masks, face_offsets })
    }

    /// Returns the value of `pixel` in each band.
    #[inline(always)]
    pub(super) fn get_pixel(&self, pixel: usize) -> &'a [f32] {
        &self.values[pixel * self.band_count..][..self.band_count]
    }

    /// Calls `visit` with each neighbor of `pixel` that `offset_mask` selects, and the edge weight.
    #[inline(always)]
    pub(super) fn for_each_neighbor(
        &self,
        pixel: usize,
        offset_mask: u32,
        mut visit: impl FnMut(usize, f32),
    ) {
        let mut remaining = self.edge_masks[pixel] & offset_mask;
        while remaining != 0 {
            let WeightedOffset { delta, weight } =
                self.offsets[remaining.trailing_zeros() as usize];
            visit(pixel.wrapping_add_signed(delta), weight);
            remaining &= remaining - 1;
        }
    }

    /// Returns the weight of the edge between `pixel` and `neighbor`, which has the higher index.
    #[inline(always)]
    pub(super) fn get_edge_weight(&self, pixel: usize, neighbor: usize) -> f32 {
        // On a narrow grid two offsets can have the same delta, but a pixel has an edge at only
        // one.
        let leads_to_neighbor = |&index: &usize| {
            self.offsets[index].delta == (neighbor - pixel) as isize
                && self.edge_masks[pixel] >> index & 1 != 0
        };
        let mut forward_indices = (0..self.offsets.len()).step_by(2);
        forward_indices.find(leads_to_neighbor).map_or(0.0, |index| self.offsets[index].weight)
    }

    /// Returns the total edge weight of one pixel: the maximum length that relabeling it can save.
    pub(super) fn compute_pixel_perimeter(&self) -> f32 {
        self.offsets.iter().map(|offset| offset.weight).sum()
    }

    /// Returns the maximum difference between the raster indices of two neighbors.
    pub(super) fn compute_max_delta(&self) -> usize {
        self.offsets.iter().map(|offset| offset.delta.unsigned_abs()).max().unwrap_or(0)
    }

    /// Returns, for each of `pixels`, whether it has a neighbor in another region.
    pub(super) fn find_boundary_pixels(
        &self,
        ids: &[u32],
        pixels: Range<usize>,
    ) -> Result<Vec<bool>> {
        let mut flags = memory::allocate_zeroed::<bool>(pixels.len())?;
        for (bit, offset) in self.offsets.iter().enumerate() {
            // The first pixel whose neighbor has a non-negative index.
            let first = pixels.start.max((-offset.delta).max(0) as usize).min(pixels.end);
            let neighbor_ids =
                ids.get(first.wrapping_add_signed(offset.delta)..).unwrap_or_default();
            let edges = ids[first..].iter().zip(neighbor_ids).zip(&self.edge_masks[first..]);
            for (flag, ((id, neighbor_id), mask)) in
                flags[first - pixels.start..].iter_mut().zip(edges)
            {
                *flag |= (id != neighbor_id) & (mask >> bit & 1 != 0);
            }
        }
        Ok(flags)
    }

    /// Returns the size and the mean of each region. All `ids` must be less than `region_count`.
    pub(super) fn compute_means(&self, ids: &[u32], region_count: usize) -> Result<RegionMeans> {
        let pixels = ids.iter().zip(self.values.chunks_exact(self.band_count));
        let samples = pixels.map(|(&id, values)| (id, 1, values));
        RegionMeans::from_samples(region_count, self.band_count, samples)
    }

    /// Returns the means of the partition in which each pixel is a region, with its index as id.
    pub(super) fn compute_singleton_means(&self) -> Result<RegionMeans> {
        let pixels = self.values.chunks_exact(self.band_count);
        RegionMeans::new(self.band_count, pixels.map(|values| (1, values.iter().copied())))
    }
}
