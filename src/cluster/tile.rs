//! SIMD tiles of 64 points. Each point has one lane, so kernels vectorize in any dimension.

use std::ops::{Add, Mul, Range, Sub};

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

use super::points::Points;
use crate::numeric::simd::LANES;
use crate::numeric::simd::load::load_vector;

const VECTORS_PER_TILE: usize = 4;
pub(super) const POINTS_PER_TILE: usize = VECTORS_PER_TILE * LANES;

/// The dimension from which cache-blocked kernels are faster than those that process one tile at
/// a time.
pub(super) const MIN_BLOCKED_DIMS: usize = 32;

/// One value for each of [`POINTS_PER_TILE`] points.
#[derive(Clone, Copy)]
pub(super) struct Tile<S: Simd>([f32x16<S>; VECTORS_PER_TILE]);

/// Builds a tile by evaluating `$vector` for each vector index `$i`. It is a macro because a
/// closure might not be inlined.
macro_rules! build_tile {
    ($i:ident => $vector:expr) => {
        build_tile!($i => $vector; 0 1 2 3)
    };
    ($i:ident => $vector:expr; $($index:literal)*) => {
        Tile([$({ let $i: usize = $index; $vector }),*])
    };
}

impl<S: Simd> Tile<S> {
    #[inline(always)]
    pub(super) fn splat(simd: S, value: f32) -> Self {
        Self([f32x16::splat(simd, value); VECTORS_PER_TILE])
    }

    /// Loads the start of `values`. Lanes past the end of `values` are 0.
    #[inline(always)]
    pub(super) fn load(simd: S, values: &[f32]) -> Self {
        let mut padded;
        let values = match values.first_chunk::<POINTS_PER_TILE>() {
            Some(full_tile) => full_tile,
            None => {
                padded = [0.0; POINTS_PER_TILE];
                padded[..values.len()].copy_from_slice(values);
                &padded
            }
        };
        build_tile!(i => load_vector(simd, values, LANES * i))
    }

    /// Loads like [`Self::load`], applying `convert_value` to each value.
    #[inline(always)]
    pub(super) fn load_converted<T: Copy>(
        simd: S,
        values: &[T],
        convert_value: impl Fn(T) -> f32,
    ) -> Self {
        let mut lanes = [0.0; POINTS_PER_TILE];
        for (lane, &value) in lanes.iter_mut().zip(values) {
            *lane = convert_value(value);
        }
        Self::load(simd, &lanes)
    }

    /// Loads the points in `tile_range` into `coordinates`, one tile for each dimension.
    #[inline(always)]
    pub(super) fn load_points(
        simd: S,
        points: &Points,
        tile_range: &Range<usize>,
        coordinates: &mut [Self],
    ) {
        for (tile, column) in coordinates.iter_mut().zip(points) {
            *tile = Self::load(simd, &column[tile_range.clone()]);
        }
    }

    /// Keeps the first `lane_count` lanes and sets the others to 0.
    #[inline(always)]
    pub(super) fn keep_first_lanes(self, simd: S, lane_count: usize) -> Self {
        if lane_count < POINTS_PER_TILE {
            Self::load(simd, &self.to_array()[..lane_count])
        } else {
            self
        }
    }

    #[inline(always)]
    pub(super) fn to_array(self) -> [f32; POINTS_PER_TILE] {
        let mut values = [0.0; POINTS_PER_TILE];
        for (vector, chunk) in self.0.iter().zip(values.as_chunks_mut::<LANES>().0) {
            vector.store_slice(chunk);
        }
        values
    }

    /// Fills `output`, whose length is at most [`POINTS_PER_TILE`].
    #[inline(always)]
    pub(super) fn store(self, output: &mut [f32]) {
        match output.first_chunk_mut() {
            Some(full_tile) => *full_tile = self.to_array(),
            None => output.copy_from_slice(&self.to_array()[..output.len()]),
        }
    }

    /// Converts lanes that hold indices to integers.
    #[inline(always)]
    pub(super) fn to_indices(self) -> [u32; POINTS_PER_TILE] {
        let mut indices = [0; POINTS_PER_TILE];
        for (vector, chunk) in self.0.iter().zip(indices.as_chunks_mut::<LANES>().0) {
            vector.to_int::<u32x16<S>>().store_slice(chunk);
        }
        indices
    }

    /// Returns a bitmask of the lanes whose index differs from that in `previous_indices`.
    #[inline(always)]
    pub(super) fn find_changed_lanes(self, simd: S, previous_indices: &[u32]) -> u64 {
        let previous = Self::load(simd, bytemuck::cast_slice(previous_indices));
        let mut bitmask = 0;
        for i in 0..VECTORS_PER_TILE {
            let is_changed = self.0[i].to_int::<u32x16<S>>().simd_ne(previous.0[i].to_bits());
            bitmask |= is_changed.to_bitmask() << (LANES * i);
        }
        bitmask
    }

    #[inline(always)]
    pub(super) fn get_lane(&self, lane: usize) -> f32 {
        self.0[lane / LANES % VECTORS_PER_TILE].as_slice()[lane % LANES]
    }

    /// Returns `if_true` in the lanes where `self < threshold`, and `if_false` in the others.
    #[inline(always)]
    pub(super) fn select_if_less(self, threshold: Self, if_true: Self, if_false: Self) -> Self {
        build_tile!(i => self.0[i].simd_lt(threshold.0[i]).select(if_true.0[i], if_false.0[i]))
    }

    /// Returns the lanewise minimum. Neither operand may contain NaN.
    #[inline(always)]
    pub(super) fn min(self, other: Self) -> Self {
        build_tile!(i => self.0[i].min(other.0[i]))
    }

    /// Returns the lanewise sum of the tile's four vectors.
    #[inline(always)]
    pub(super) fn sum_vectors(self) -> f32x16<S> {
        (self.0[0] + self.0[1]) + (self.0[2] + self.0[3])
    }

    /// Returns each point's squared distance from `center`. `coordinates` has one tile for each
    /// dimension.
    #[inline(always)]
    pub(super) fn compute_squared_distances(simd: S, coordinates: &[Self], center: &[f32]) -> Self {
        let mut sum = Self::splat(simd, 0.0);
        for (&coordinate, &center_coordinate) in coordinates.iter().zip(center) {
            let offset = coordinate - center_coordinate;
            sum = sum + offset * offset;
        }
        sum
    }
}

/// Implements lanewise operators between two tiles, and between a tile and a scalar.
macro_rules! impl_operators {
    ($($trait:ident $method:ident),*) => {$(
        impl<S: Simd> $trait for Tile<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                build_tile!(i => self.0[i].$method(other.0[i]))
            }
        }

        impl<S: Simd> $trait<f32> for Tile<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                build_tile!(i => self.0[i].$method(other))
            }
        }
    )*};
}
impl_operators!(Add add, Sub sub, Mul mul);
