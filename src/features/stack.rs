//! Per-pixel feature vectors of color, texture, position and extra channels.

use super::FilterBankOptions;
use super::coordinates::MAX_FEATURE_WEIGHT;
use crate::error::{require, require_non_negative};
use crate::image::{ColorSpace, Planes, PreparedImage, nodata};
use crate::{Control, Error, Grid, ImageView, Result, memory};

/// The options of [`stack`]. A feature group with a weight of 0 is omitted.
///
/// ```
/// # use partita::{Control, Error, ImageView, features::{FeatureOptions, stack}};
/// let rgb = ImageView::interleaved(&[90u8; 8 * 8 * 3], &[8, 8], 3)?;
/// let color_and_position = FeatureOptions::default().with_texture(0.0).with_position(50.0);
/// assert_eq!(stack(&rgb, &[], &color_and_position, Control::NONE)?.bands().len(), 3 + 2);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct FeatureOptions {
    /// The weight of the color, or of the bands of a non-color image.
    pub appearance: f32,
    /// The color space for sRGB images, or `None` to keep only the brightness of any image.
    pub space: Option<ColorSpace>,
    /// The standard deviation of the appearance's Gaussian filter, in pixels of the finest axis.
    pub sigma: f32,
    /// The weight of the texture.
    pub texture: f32,
    /// The filters that measure the texture.
    pub bank: FilterBankOptions,
    /// The standard deviation of the Gaussian that pools each filter pair's energy, as a multiple
    /// of the pair's scale. With `None`, the texture features are the odd and even responses.
    pub pooling: Option<f32>,
    /// The length of the image's longest side, in feature units.
    pub position: f32,
}

impl Default for FeatureOptions {
    fn default() -> Self {
        Self {
            appearance: 1.0,
            space: Some(ColorSpace::Lab),
            sigma: 0.0,
            texture: 1.0,
            bank: FilterBankOptions::default(),
            pooling: Some(3.0),
            position: 0.0,
        }
    }
}

impl FeatureOptions {
    /// Validates the options, together with the weights of `extras`.
    fn validate(&self, extras: &[(ImageView, f32)]) -> Result<()> {
        let group_weights = [
            ("appearance", self.appearance),
            ("texture", self.texture),
            ("position", self.position),
        ];
        let extra_weights = extras.iter().map(|&(_, weight)| ("extras.1", weight));
        let mut total_weight = 0.0;
        for (name, weight) in group_weights.into_iter().chain(extra_weights) {
            require((0.0..=MAX_FEATURE_WEIGHT).contains(&weight), name, weight, "from 0 to 1e9")?;
            total_weight += weight;
        }
        let expected = "greater than 0 if every other weight is 0";
        require(total_weight > 0.0, "appearance", 0, expected)?;
        require_non_negative("sigma", self.sigma)?;
        require_non_negative("pooling", self.pooling.unwrap_or(0.0))?;
        self.bank.validate()
    }
}

/// Computes a feature vector for each pixel: its appearance, texture and position, and then each
/// of the `extras` times its weight. All are in units of CIE lightness, in which the data range
/// spans 100. A pixel that is nodata in any input is nodata in the result.
///
/// ```
/// use partita::features::{FeatureOptions, stack};
/// use partita::{Control, Error, ImageView};
///
/// let image = ImageView::interleaved(&[0u8, 255], &[1, 2], 1)?;
/// let options = FeatureOptions::default().with_texture(0.0).with_position(10.0);
/// let planes = stack(&image, &[], &options, Control::NONE)?;
/// assert_eq!(planes.bands(), [[0.0, 100.0], [0.0, 0.0], [0.0, 5.0]]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If an option is out of range, every weight is 0, an extra's shape differs from the image's, an
/// allocation fails, or the call is canceled.
pub fn stack(
    image: &ImageView,
    extras: &[(ImageView, f32)],
    options: &FeatureOptions,
    control: Control,
) -> Result<Planes> {
    options.validate(extras)?;
    let &FeatureOptions { appearance, space, sigma, texture, ref bank, pooling, position } =
        options;

    let extras: Vec<_> = extras.iter().filter(|(_, weight)| *weight > 0.0).collect();
    let grid = intersect_masks(image, extras.iter().map(|(extra, _)| extra))?;
    let prepare_image =
        |view| PreparedImage::new(&ImageView { grid: grid.clone(), ..view }, control);
    let prepared = prepare_image(image.clone())?;
    let colors =
        prepared.perceptual(space.unwrap_or(ColorSpace::Lab), control.for_stage(0.0, 0.1))?;
    let brightness = colors.compute_brightness(prepared.is_rgb(), control.for_stage(0.1, 0.1))?;

    let mut weighted_groups = Vec::new();
    if appearance > 0.0 {
        let planes = if space.is_some() { colors } else { brightness.copy_bands(0..1)? };
        weighted_groups.push((planes.smoothed(sigma, control.for_stage(0.1, 0.2))?, appearance));
    }
    if texture > 0.0 {
        let control = control.for_stage(0.2, 0.9);
        let planes = match pooling {
            Some(pooling) => bank.compute_energies(&brightness, pooling, control)?,
            None => bank.compute_responses(&brightness, control)?,
        };
        // The total weight of the texture must not depend on the number of orientations.
        let orientation_count = bank.compute_directions(grid.ndim()).len() as f32;
        weighted_groups.push((planes, texture * (4.0 / orientation_count).sqrt()));
    }
    if position > 0.0 {
        let planes = Planes::from_coordinates(&grid, position, control.for_stage(0.9, 0.9))?;
        weighted_groups.push((planes, 1.0));
    }
    for (extra, weight) in extras {
        let prepared_extra = prepare_image(extra.clone().with_color(false))?;
        let planes = prepared_extra.perceptual(ColorSpace::Lab, control.for_stage(0.9, 0.9))?;
        weighted_groups.push((planes, *weight));
    }
    let mut bands = Vec::new();
    for (mut planes, weight) in weighted_groups {
        if weight != 1.0 {
            planes.map_values(|value| value * weight);
        }
        bands.append(&mut planes.bands);
    }
    Ok(Planes { grid, bands })
}

/// Returns the image's grid, with a mask of the pixels that are valid in every input.
fn intersect_masks<'a>(
    image: &ImageView,
    extras: impl Iterator<Item = &'a ImageView<'a>>,
) -> Result<Grid> {
    let mut grid = nodata::compute_valid_grid(image)?;
    for extra in extras {
        if extra.grid.shape() != grid.shape() {
            return Err(Error::ShapeMismatch {
                name: "extras",
                actual: extra.grid.shape().to_vec(),
                expected: grid.shape().to_vec(),
            });
        }
        if let Some(extra_mask) = nodata::compute_valid_grid(extra)?.mask() {
            let flags = extra_mask.iter().enumerate();
            let mask =
                memory::collect(flags.map(|(pixel, &is_valid)| is_valid && grid.is_valid(pixel)))?;
            grid = grid.with_mask(mask)?;
        }
    }
    Ok(grid)
}
