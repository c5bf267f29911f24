//! Squared Euclidean distances from single pixels of a planar image.

use super::Planes;

impl Planes {
    /// Returns the squared distance from `pixel` to `other_pixel` of `other`, which may be `self`.
    #[inline(always)]
    pub(crate) fn compute_pixel_squared_distance(
        &self,
        pixel: usize,
        other: &Self,
        other_pixel: usize,
    ) -> f32 {
        sum_squared_differences(
            &self.bands,
            pixel,
            other.bands.iter().map(|band| band[other_pixel]),
        )
    }
}

/// Returns the squared distance from `pixel` to `color`, which has one value for each of `bands`.
#[inline(always)]
pub(crate) fn compute_squared_distance_to(bands: &[Vec<f32>], pixel: usize, color: &[f32]) -> f32 {
    sum_squared_differences(bands, pixel, color.iter().copied())
}

#[inline(always)]
fn sum_squared_differences(
    bands: &[Vec<f32>],
    pixel: usize,
    values: impl Iterator<Item = f32>,
) -> f32 {
    let differences = bands.iter().zip(values).map(|(band, value)| band[pixel] - value);
    differences.map(|difference| difference * difference).sum()
}
