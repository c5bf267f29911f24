//! The squared gradient magnitude as a height map: at each pixel, the sum of the squared finite
//! differences to its valid face neighbors.

use super::height_map::HeightMap;
use crate::image::SampleSlice;
use crate::image::{Planes, PreparedImage};
use crate::numeric::simd::vectorized;
use crate::{Connectivity, Control, ImageView, Result};

/// Up to this many bands of bytes, the sums are also exact in `f32`, so the integer and the
/// floating-point computations give the same regions.
const MAX_BYTE_BANDS: usize = 4;

const PIXELS_PER_CHUNK: usize = 256;

pub(super) fn compute_squared_gradient(
    planes: &Planes,
    control: Control,
) -> Result<HeightMap<u32>> {
    let grid = &planes.grid;
    let offsets = grid.list_all_offsets(Connectivity::Face);
    // Non-negative floats have the same order as their bits, so the bits are the keys.
    HeightMap::from_rows(grid, control, |row, keys: &mut [u32]| {
        let sums = bytemuck::cast_slice_mut::<_, f32>(keys);
        sums.fill(0.0);
        planes.add_squared_neighbor_distances(
            row,
            &offsets,
            |offset| grid.compute_offset_length(offset).powi(-2),
            sums,
        );
    })
}

/// Returns the samples of `image` if they are interleaved bytes with the range 0 to 255, isotropic
/// spacing, no nodata and at most [`MAX_BYTE_BANDS`] bands.
pub(super) fn get_packed_bytes<'a>(
    image: &ImageView<'a>,
    source: &PreparedImage,
) -> Option<&'a [u8]> {
    let SampleSlice::U8(bytes) = image.samples else { return None };
    let grid = source.grid();
    let is_interleaved =
        image.strides[2] == image.band_count && (image.band_count == 1 || image.band_stride == 1);
    let is_supported = is_interleaved
        && image.band_count <= MAX_BYTE_BANDS
        && source.range() == Some((0.0, 255.0))
        && grid.mask().is_none()
        && grid.spacing() == [1.0; 3];
    is_supported.then_some(bytes)
}

/// Computes the squared gradient in integers, for `bytes` from [`get_packed_bytes`]. This needs no
/// conversion to planes, and its keys are small enough for a counting sort.
pub(super) fn compute_byte_squared_gradient(
    image: &ImageView,
    bytes: &[u8],
    control: Control,
) -> Result<HeightMap<u32>> {
    let grid = &image.grid;
    let band_count = image.band_count;
    let offsets = grid.list_all_offsets(Connectivity::Face);
    HeightMap::from_rows(grid, control, |row, keys: &mut [u32]| {
        let chunk_starts = grid.get_row_range(row).step_by(PIXELS_PER_CHUNK);
        for (chunk_start, keys) in chunk_starts.zip(keys.chunks_mut(PIXELS_PER_CHUNK)) {
            let mut band_sums = [0u32; PIXELS_PER_CHUNK * MAX_BYTE_BANDS];
            for &offset in &offsets {
                let Some(run) = grid.get_in_bounds_run(row, offset) else { continue };
                let run = run.start.max(chunk_start)..run.end.min(chunk_start + keys.len());
                if run.is_empty() {
                    continue;
                }
                let values = image.get_band_row(bytes, 0, run.start);
                let neighbor_values = image.get_band_row(bytes, 0, offset.get_neighbor(run.start));
                let start = (run.start - chunk_start) * band_count;
                let end = (run.end - chunk_start) * band_count;
                let sums = &mut band_sums[start..end];
                vectorized!({
                    let pairs = values.iter().zip(neighbor_values);
                    for (sum, (&value, &neighbor_value)) in sums.iter_mut().zip(pairs) {
                        let difference = u32::from(value.abs_diff(neighbor_value));
                        *sum += difference * difference;
                    }
                })
            }
            vectorized!(match band_count {
                1 => sum_bands::<1>(&band_sums, keys),
                2 => sum_bands::<2>(&band_sums, keys),
                3 => sum_bands::<3>(&band_sums, keys),
                _ => sum_bands::<MAX_BYTE_BANDS>(&band_sums, keys),
            })
        }
    })
}

/// Sets each of `keys` to the sum of its pixel's interleaved `values`.
#[inline(always)]
fn sum_bands<const BAND_COUNT: usize>(values: &[u32], keys: &mut [u32]) {
    for (key, pixel_values) in keys.iter_mut().zip(values.as_chunks::<BAND_COUNT>().0) {
        *key = pixel_values.iter().sum();
    }
}
