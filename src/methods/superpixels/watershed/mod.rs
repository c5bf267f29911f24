//! The watershed transform: by flooding from markers (Meyer, Signal Processing 1994), or by
//! steepest descent to every regional minimum.

mod bfs;
mod flooding;
mod gradient;
mod height_map;
mod height_order;
mod steepest_descent;

use self::flooding::flood_from_markers;
use self::gradient::{compute_byte_squared_gradient, compute_squared_gradient, get_packed_bytes};
use self::height_map::{HeightKey, HeightMap, ToHeightKey};
use self::steepest_descent::label_basins;
use crate::error::{require, require_length, require_non_negative};
use crate::image::PreparedImage;
use crate::image::{SampleSlice, with_samples};
use crate::{Connectivity, Control, DataRange, Grid, ImageView, Labels, Result};

/// The options of [`watershed`] and [`seeded_watershed`].
///
/// ```
/// # use partita::{Control, ImageView, methods::{WatershedOptions, watershed}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 × 60, with a dark left half and a bright right half.
/// let options = WatershedOptions::default().with_gradient(Some(true));
/// assert_eq!(watershed(&image, &options, Control::NONE)?.sizes()?, [0, 1200, 1200]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct WatershedOptions {
    /// Whether the heights are the image's gradient magnitude instead of its values. `None` selects
    /// the values for one band, and the gradient magnitude for several bands.
    pub gradient: Option<bool>,
    /// The standard deviation of the Gaussian filter that is applied to the image first, in pixels
    /// of the finest axis.
    pub sigma: f32,
    /// The pixel neighborhood.
    pub connectivity: Connectivity,
}

impl Default for WatershedOptions {
    fn default() -> Self {
        Self { gradient: None, sigma: 0.0, connectivity: Connectivity::Face }
    }
}

/// Labels the catchment basin of each regional minimum.
///
/// Each pixel gets the label of its lowest neighbor. A pixel of a plateau gets the label of the
/// plateau's nearest pixel that has a lower neighbor. Heights are compared exactly. Time is linear
/// in the number of pixels.
///
/// ```
/// use partita::methods::{WatershedOptions, watershed};
/// use partita::{Control, ImageView};
///
/// let surface = ImageView::interleaved(&[0u8, 5, 5, 5, 5, 1], &[1, 6], 1)?;
/// let basins = watershed(&surface, &WatershedOptions::default(), Control::NONE)?;
/// assert_eq!(basins.ids(), [1, 1, 1, 2, 2, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails if an option is invalid for the image, an allocation fails, or the call is canceled.
pub fn watershed(
    surface: &ImageView,
    options: &WatershedOptions,
    control: Control,
) -> Result<Labels> {
    let height_map = AnyHeightMap::new(surface, options, control.for_stage(0.0, 0.2))?;
    let control = control.for_stage(0.2, 1.0);
    match height_map {
        AnyHeightMap::U32(heights) => label_basins(heights, options.connectivity, control),
        AnyHeightMap::U64(heights) => label_basins(heights, options.connectivity, control),
    }
}

/// Floods `surface` from `markers`, in which 0 means no marker, and returns each pixel's marker id.
///
/// Nodata gets 0. Each connected component of valid pixels that contains no marker gets a new id,
/// counting up from the largest marker id. Time is linear in the number of pixels.
///
/// ```
/// # use partita::{Control, ImageView, methods::{WatershedOptions, seeded_watershed}};
/// let surface = ImageView::interleaved(&[0u8, 1, 0, 9, 9, 0], &[1, 6], 1)?;
/// let markers = [3, 0, 0, 0, 0, 7];
/// let labels = seeded_watershed(&surface, &markers, &WatershedOptions::default(), Control::NONE)?;
/// assert_eq!(labels, [3, 3, 3, 3, 7, 7]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails in the same cases as [`watershed`], and if `markers` does not have one element for each
/// pixel, `markers` contains [`i32::MIN`], or the new ids would overflow.
pub fn seeded_watershed(
    surface: &ImageView,
    markers: &[i32],
    options: &WatershedOptions,
    control: Control,
) -> Result<Vec<i32>> {
    require_length("markers", markers.len(), surface.grid.pixels())?;
    let height_map = AnyHeightMap::new(surface, options, control.for_stage(0.0, 0.2))?;
    let connectivity = options.connectivity;
    let control = control.for_stage(0.2, 1.0);
    match height_map {
        AnyHeightMap::U32(heights) => flood_from_markers(heights, markers, connectivity, control),
        AnyHeightMap::U64(heights) => flood_from_markers(heights, markers, connectivity, control),
    }
}

/// Runs [`watershed`] on `heights`, which must be finite at the valid pixels.
pub(crate) fn label_catchment_basins(
    grid: &Grid,
    heights: &[f32],
    connectivity: Connectivity,
    control: Control,
) -> Result<Labels> {
    label_basins(HeightMap::from_plane(grid, heights, control)?, connectivity, control)
}

/// A height map with the narrowest key type that preserves the order of the heights.
enum AnyHeightMap {
    U32(HeightMap<u32>),
    U64(HeightMap<u64>),
}

impl AnyHeightMap {
    fn new(image: &ImageView, options: &WatershedOptions, control: Control) -> Result<Self> {
        let sigma = options.sigma;
        require_non_negative("sigma", sigma)?;
        let band_count = image.band_count;
        let use_gradient = options.gradient.unwrap_or(band_count > 1);
        let expected = format_args!("true for an image of {band_count} bands");
        require(use_gradient || band_count == 1, "gradient", use_gradient, expected)?;
        if !use_gradient && sigma == 0.0 {
            return Self::from_raw_samples(image, control);
        }

        let source = PreparedImage::new(image, control)?;
        if sigma == 0.0
            && let Some(bytes) = get_packed_bytes(image, &source)
        {
            return Ok(Self::U32(compute_byte_squared_gradient(image, bytes, control)?));
        }
        let planes = source.planes(control.for_step(0, 3))?;
        let planes = planes.smoothed(sigma, control.for_step(1, 3))?;
        let height_map = if use_gradient {
            compute_squared_gradient(&planes, control.for_step(2, 3))?
        } else {
            HeightMap::from_plane(&planes.grid, &planes.bands[0], control.for_step(2, 3))?
        };
        Ok(Self::U32(height_map))
    }

    /// Uses the samples of a single-band `image` as heights, without scaling or rounding.
    fn from_raw_samples(image: &ImageView, control: Control) -> Result<Self> {
        let unscaled_image = image.clone().with_range(DataRange::Unscaled)?;
        let source = PreparedImage::new(&unscaled_image, control)?;
        Ok(match image.samples {
            SampleSlice::U32(_)
            | SampleSlice::I64(_)
            | SampleSlice::U64(_)
            | SampleSlice::F64(_) => {
                Self::U64(convert_samples_to_keys(image, source.grid(), control)?)
            }
            _ => Self::U32(convert_samples_to_keys(image, source.grid(), control)?),
        })
    }
}

fn convert_samples_to_keys<Key: HeightKey>(
    image: &ImageView,
    grid: &Grid,
    control: Control,
) -> Result<HeightMap<Key>> {
    HeightMap::from_rows(grid, control, |row, keys| {
        let row_start = grid.get_row_range(row).start;
        with_samples!(image.samples, samples => {
            image.zip_band_row(samples, 0, row_start, keys, |key, sample| *key = sample.to_height_key())
        });
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn basins_exclude_nodata() {
        let mask = (0..7).map(|pixel| pixel != 5).collect();
        let grid = Grid::new(&[1, 7]).unwrap().with_mask(mask).unwrap();
        let heights = [-0.0, 0.0, 2.0, 1.0, -1.0, f32::NAN, 3.0];
        let basins =
            label_catchment_basins(&grid, &heights, Connectivity::Face, Control::NONE).unwrap();
        assert_eq!(basins.ids(), [1, 1, 1, 2, 2, 0, 3]);
    }
}
