//! Blobworld: segmentation by a Gaussian mixture of color, texture and position (Carson, Belongie,
//! Greenspan and Malik, PAMI 2002).

mod descriptors;
mod postprocessing;
mod texture;

pub use self::descriptors::Blob;
use self::descriptors::describe_blobs;
use self::postprocessing::extract_blobs;
use self::texture::{
    ANISOTROPY_BAND, CONTRAST_BAND, POLARITY_BAND, SCALE_BAND, compute_texture_features,
    smooth_at_selected_scales, update_pixels,
};
use super::gaussian_mixture::{fit_pixel_mixture, reduce_bands};
use super::pixel_features::{PixelFeatures, scatter_to_grid};
use crate::cluster::{Components, GaussianMixtureOptions};
use crate::error::require_non_negative;
use crate::image::{ColorSpace, Planes, PreparedImage};
use crate::methods::ImageMixtureOptions;
use crate::{Control, DataRange, ImageView, Labels, Result};

/// The options of [`blobworld`] and [`blobs`].
///
/// ```
/// # use partita::{Control, ImageView, cluster::Components, methods::{BlobworldOptions, blobworld}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 × 60, with a dark left half and a bright right half.
/// let options = BlobworldOptions::default().with_components(Components::Exactly(1));
/// assert_eq!(blobworld(&image, &options, Control::NONE)?.count(), 1);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct BlobworldOptions {
    /// The number of mixture components.
    pub components: Components,
    /// The weight of the pixel coordinates: the length of the image's longest side, in units of
    /// lightness. 0 omits the coordinates.
    pub position: f32,
    /// The contrast threshold of [`local_texture`].
    pub min_contrast: f32,
    /// Blobs with fewer pixels are merged into their most similar neighbor. `None` selects 1% of
    /// the valid pixels.
    pub min_size: Option<usize>,
    /// The options of EM.
    pub fit: GaussianMixtureOptions,
}

impl Default for BlobworldOptions {
    fn default() -> Self {
        Self {
            components: Components::Between(1, 5),
            position: 100.0,
            min_contrast: 10.0,
            min_size: None,
            fit: ImageMixtureOptions::default().fit,
        }
    }
}

/// Segments an image into a few regions of coherent color and texture, with the Blobworld method.
///
/// A Gaussian mixture is fitted to each pixel's color, [`local_texture`] and position. Its labels
/// are majority-filtered and split into connected components. Each boundary pixel is then
/// reassigned to the adjacent region whose color histogram gives it the highest likelihood.
///
/// ```
/// use partita::methods::{BlobworldOptions, blobworld};
/// use partita::{Control, ImageView};
///
/// let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// assert_eq!(blobworld(&image, &BlobworldOptions::default(), Control::NONE)?.count(), 2);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails if an option is out of range, an allocation fails, or the call is canceled.
pub fn blobworld(
    image: &ImageView,
    options: &BlobworldOptions,
    control: Control,
) -> Result<Labels> {
    let features =
        BlobworldFeatures::new(image, options.min_contrast, control.for_stage(0.0, 0.5))?;
    features.segment_image(options, control.for_stage(0.5, 1.0))
}

/// Returns the labels of [`blobworld`] and a descriptor for each blob, starting with label 1.
///
/// ```
/// # use partita::{Control, ImageView, methods::{BlobworldOptions, blobs}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 × 60, with a dark left half and a bright right half.
/// let (labels, descriptors) = blobs(&image, &BlobworldOptions::default(), Control::NONE)?;
/// assert_eq!(labels.count(), 2);
/// assert!(descriptors[0].color[0] < descriptors[1].color[0]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails in the same cases as [`blobworld`].
pub fn blobs(
    image: &ImageView,
    options: &BlobworldOptions,
    control: Control,
) -> Result<(Labels, Vec<Blob>)> {
    let features =
        BlobworldFeatures::new(image, options.min_contrast, control.for_stage(0.0, 0.45))?;
    let labels = features.segment_image(options, control.for_stage(0.45, 0.9))?;
    let BlobworldFeatures { colors, is_lab, texture, .. } = &features;
    let descriptors =
        describe_blobs(&labels, colors, *is_lab, texture, control.for_stage(0.9, 1.0))?;
    Ok((labels, descriptors))
}

/// Returns four bands: the anisotropy, polarity and contrast of the brightness, and the scale at
/// which they were computed.
///
/// The scale is the standard deviation of the Gaussian window. It is the first of 0.5, 1, …, 3.5
/// pixels at which the polarity has converged, or 0 where the mean contrast over all scales is at
/// most `min_contrast`.
///
/// ```
/// # use partita::{Control, ImageView, methods::local_texture};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 × 60, with a dark left half and a bright right half.
/// let texture = local_texture(&image, 10.0, Control::NONE)?;
/// let contrast = &texture.bands()[2];
/// assert!(contrast[30] > contrast[5]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails if `min_contrast` is negative or not finite, an allocation fails, or the call is canceled.
pub fn local_texture(image: &ImageView, min_contrast: f32, control: Control) -> Result<Planes> {
    Ok(BlobworldFeatures::new(image, min_contrast, control)?.texture)
}

/// The color and texture of every pixel.
struct BlobworldFeatures {
    colors: Planes,
    /// Whether `colors` is L\*a\*b\*.
    is_lab: bool,
    data_range: DataRange,
    /// The bands of [`local_texture`].
    texture: Planes,
}

impl BlobworldFeatures {
    fn new(image: &ImageView, min_contrast: f32, control: Control) -> Result<Self> {
        require_non_negative("min_contrast", min_contrast)?;
        let source = PreparedImage::new(image, control)?;
        let colors = source.perceptual(ColorSpace::Lab, control.for_stage(0.0, 0.04))?;
        let brightness =
            colors.compute_brightness(source.is_rgb(), control.for_stage(0.04, 0.05))?;
        let texture =
            compute_texture_features(&brightness, min_contrast, control.for_stage(0.05, 1.0))?;
        Ok(Self { colors, is_lab: source.is_rgb(), data_range: image.data_range, texture })
    }

    fn segment_image(&self, options: &BlobworldOptions, control: Control) -> Result<Labels> {
        let &BlobworldOptions { components, position, min_size, .. } = options;
        require_non_negative("position", position)?;
        let reduced_colors =
            reduce_bands(&self.colors, self.data_range, &options.fit, control.without_progress())?;
        let colors = reduced_colors.as_ref().unwrap_or(&self.colors);
        let planes = self.stack_color_and_texture(colors, control.for_stage(0.0, 0.3))?;

        let features = PixelFeatures::new(planes, position, control.for_stage(0.3, 0.3))?;
        let mixture =
            fit_pixel_mixture(&features, components, &options.fit, control.for_stage(0.3, 0.6))?;
        let clusters = mixture.predict_labels(&features.columns, control.for_stage(0.6, 0.7))?;
        let min_size = min_size.unwrap_or(features.len() / 100);
        drop(features);

        let clusters = scatter_to_grid(&colors.grid, clusters, 1)?;
        extract_blobs(&clusters, colors, min_size, control.for_stage(0.7, 1.0))
    }

    /// Returns `colors` smoothed at each pixel's scale, followed by anisotropy × contrast,
    /// polarity × contrast, and contrast.
    fn stack_color_and_texture(&self, colors: &Planes, control: Control) -> Result<Planes> {
        let scales = &self.texture.bands[SCALE_BAND];
        let contrasts = &self.texture.bands[CONTRAST_BAND];
        let mut planes = smooth_at_selected_scales(colors, scales, control)?;
        let mut texture = self.texture.copy_bands(0..SCALE_BAND)?.bands;
        // Anisotropy and polarity are meaningless at low contrast.
        for band in [ANISOTROPY_BAND, POLARITY_BAND] {
            update_pixels(&mut texture[band], [contrasts], |value, [contrast]| value * contrast);
        }
        planes.bands.extend(texture);
        Ok(planes)
    }
}
