//! Loads of slices into SIMD vectors.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::LANES;

/// Loads [`LANES`] elements of `values`, starting at index `start`.
#[inline(always)]
pub(crate) fn load_vector<S: Simd>(simd: S, values: &[f32], start: usize) -> f32x16<S> {
    f32x16::from_slice(simd, &values[start..][..LANES])
}

/// Loads like [`load_vector`], but sets the lanes past the end of `values` to 0.
#[inline(always)]
pub(crate) fn load_padded<S: Simd>(simd: S, values: &[f32], start: usize) -> f32x16<S> {
    #[cold]
    fn pad_with_zeros(tail: &[f32]) -> [f32; LANES] {
        std::array::from_fn(|lane| tail.get(lane).copied().unwrap_or(0.0))
    }
    match values.get(start..start + LANES) {
        Some(full_vector) => f32x16::from_slice(simd, full_vector),
        None => f32x16::from_slice(simd, &pad_with_zeros(&values[start..])),
    }
}
