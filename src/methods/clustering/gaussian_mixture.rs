//! Segmentation by a Gaussian mixture model of pixel colors, fitted by expectation-maximization
//! (Dempster, Laird and Rubin, Journal of the Royal Statistical Society B 1977).

use super::pixel_features::{PixelFeatures, scatter_to_grid};
use crate::cluster::mixture::{Mixture, select_mixture};
use crate::cluster::{Components, Covariance, GaussianMixtureOptions};
use crate::error::require;
use crate::image::Planes;
use crate::methods::PixelClusterOptions;
use crate::{Control, DataRange, ImageView, Labels, Result};

/// With more bands, a full covariance has too many parameters to estimate from the pixels.
const MAX_BANDS_WITHOUT_PCA: usize = 24;

/// The maximum number of principal components that replace the bands.
const MAX_PRINCIPAL_COMPONENTS: usize = 12;

/// The factor applied to `effective_size` after PCA. An additional mixture component then needs
/// about the same log-likelihood gain per pixel as in a color image.
const PCA_EFFECTIVE_SIZE_FACTOR: usize = 4;

/// Fitting more components would take minutes.
const MAX_MIXTURE_COMPONENTS: usize = 4096;

/// The options of [`gaussian_mixture`] and [`ownerships`].
///
/// ```
/// # use partita::cluster::Components;
/// # use partita::methods::{ImageMixtureOptions, gaussian_mixture};
/// # use partita::{Control, ImageView};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 × 60, with a dark left half and a bright right half.
/// let options = ImageMixtureOptions::default().with_components(Components::Exactly(2));
/// assert_eq!(gaussian_mixture(&image, &options, Control::NONE)?.sizes()?, [0, 1200, 1200]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct ImageMixtureOptions {
    /// The options of feature extraction and postprocessing.
    pub pixels: PixelClusterOptions,
    /// The number of mixture components.
    pub components: Components,
    /// The options of EM. The sizes in [`Covariance::Blocks`] cover only the bands, and an empty
    /// list means one block of all bands. The pixel coordinates form an additional block.
    pub fit: GaussianMixtureOptions,
}

impl Default for ImageMixtureOptions {
    fn default() -> Self {
        let fit = GaussianMixtureOptions {
            regularization: Some(0.25),
            sample_size: Some(1 << 14),
            // Neighboring pixels are strongly correlated. If each counted as an independent
            // observation, any slight deviation from a Gaussian would select another component.
            effective_size: Some(500),
            ..GaussianMixtureOptions::default()
        };
        Self { pixels: PixelClusterOptions::default(), components: Components::Between(1, 8), fit }
    }
}

impl ImageMixtureOptions {
    /// Returns the features of `image` and the mixture fitted to them.
    fn fit_image(&self, image: &ImageView, control: Control) -> Result<(PixelFeatures, Mixture)> {
        let mut colors = self.pixels.extract_colors(image, control.for_stage(0.0, 0.2))?;
        let mut options = self.fit.clone();
        let reduced_colors =
            reduce_bands(&colors, image.data_range, &options, control.for_stage(0.2, 0.3))?;
        if let Some(reduced_colors) = reduced_colors {
            colors = reduced_colors;
            // Validation precedes the scaling, which could make an invalid `effective_size` valid.
            options.validate(self.components)?;
            options.effective_size =
                options.effective_size.map(|size| size.saturating_mul(PCA_EFFECTIVE_SIZE_FACTOR));
        }
        let features =
            PixelFeatures::new(colors, self.pixels.position, control.for_stage(0.3, 0.3))?;
        let mixture =
            fit_pixel_mixture(&features, self.components, &options, control.for_stage(0.3, 1.0))?;
        Ok((features, mixture))
    }
}

/// Returns the principal components of `planes` if it has more than [`MAX_BANDS_WITHOUT_PCA`] bands
/// and `options.covariance` has one block for all of them. Returns `None` otherwise.
pub(super) fn reduce_bands(
    planes: &Planes,
    data_range: DataRange,
    options: &GaussianMixtureOptions,
    control: Control,
) -> Result<Option<Planes>> {
    let is_single_block = match &options.covariance {
        Covariance::Full => true,
        Covariance::Diagonal => false,
        Covariance::Blocks(sizes) => sizes.is_empty(),
    };
    if !is_single_block || planes.bands.len() <= MAX_BANDS_WITHOUT_PCA {
        return Ok(None);
    }
    let suppress_noisy_bands = data_range != DataRange::Unscaled;
    planes
        .compute_principal_components(MAX_PRINCIPAL_COMPONENTS, suppress_noisy_bands, control)
        .map(Some)
}

/// Fits a Gaussian mixture to the image's colors, in L\*a\*b\* for sRGB, and labels each pixel with
/// its most probable component.
///
/// More than 24 bands are replaced by up to 12 principal components and the distance from their
/// span, unless the covariance is diagonal or has explicit block sizes.
///
/// ```
/// use partita::methods::{ImageMixtureOptions, gaussian_mixture};
/// use partita::{Control, ImageView};
///
/// let pixels: Vec<u8> = (0..900).map(|i| [20, 120, 220][i % 3]).collect();
/// let image = ImageView::interleaved(&pixels, &[30, 30], 1)?;
/// assert_eq!(gaussian_mixture(&image, &ImageMixtureOptions::default(), Control::NONE)?.count(), 3);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails if an option is out of range, an allocation fails, or the call is canceled.
pub fn gaussian_mixture(
    image: &ImageView,
    options: &ImageMixtureOptions,
    control: Control,
) -> Result<Labels> {
    let (features, mixture) = options.fit_image(image, control.for_stage(0.0, 0.7))?;
    let clusters = mixture.predict_labels(&features.columns, control.for_stage(0.7, 0.8))?;
    let cluster_count = mixture.component_count();
    options.pixels.build_labels(features, clusters, cluster_count, control.for_stage(0.8, 1.0))
}

/// Returns the number of components and the responsibilities: one row for each pixel, with the
/// posterior probability of each component.
///
/// Components are in the order of the labels that [`gaussian_mixture`] returns without
/// postprocessing. The rows of nodata pixels are 0.
///
/// ```
/// # use partita::{Control, ImageView, methods::{ImageMixtureOptions, ownerships}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 × 60, with a dark left half and a bright right half.
/// let options = ImageMixtureOptions::default();
/// let (component_count, probabilities) = ownerships(&image, &options, Control::NONE)?;
/// assert_eq!(component_count, 2);
/// assert!(probabilities[0] > 0.99 && probabilities[1] < 0.01);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails in the same cases as [`gaussian_mixture`].
pub fn ownerships(
    image: &ImageView,
    options: &ImageMixtureOptions,
    control: Control,
) -> Result<(usize, Vec<f32>)> {
    let (features, mixture) = options.fit_image(image, control.for_stage(0.0, 0.7))?;
    let mut clusters = mixture.predict_labels(&features.columns, control.for_stage(0.7, 0.8))?;
    let mixture = mixture.sort_by_first_occurrence(&mut clusters)?;
    let component_count = mixture.component_count();
    let responsibilities = mixture.compute_responsibilities(&features.columns, control)?;
    Ok((component_count, scatter_to_grid(&features.grid, responsibilities, component_count)?))
}

/// Fits a mixture to `features`, with [`Covariance::Blocks`] as [`ImageMixtureOptions::fit`] describes.
pub(super) fn fit_pixel_mixture(
    features: &PixelFeatures,
    components: Components,
    options: &GaussianMixtureOptions,
    control: Control,
) -> Result<Mixture> {
    let mut options = options.clone();
    if let Covariance::Blocks(sizes) = &mut options.covariance {
        if sizes.is_empty() {
            sizes.push(features.band_count);
        }
        let coordinate_count = features.columns.len() - features.band_count;
        if coordinate_count > 0 {
            sizes.push(coordinate_count);
        }
    }
    let components = limit_components(components, features.len())?;
    Ok(select_mixture(&features.columns, components, &options, control)?.mixture)
}

/// Clamps the minimum count to `pixel_count` and the maximum to [`MAX_MIXTURE_COMPONENTS`]. Fails
/// if the minimum still exceeds [`MAX_MIXTURE_COMPONENTS`].
fn limit_components(components: Components, pixel_count: usize) -> Result<Components> {
    let clamp_to_pixels = |count: usize| count.min(pixel_count.max(1));
    let components = match components {
        Components::Exactly(count) => Components::Exactly(clamp_to_pixels(count)),
        Components::Between(min_count, max_count) if min_count <= max_count => {
            let max_count = max_count.min(MAX_MIXTURE_COMPONENTS.max(min_count));
            Components::Between(clamp_to_pixels(min_count), max_count)
        }
        // `select_mixture` rejects this.
        descending_range => descending_range,
    };
    let (Components::Exactly(min_count) | Components::Between(min_count, _)) = components;
    let actual = format_args!("{min_count} or more");
    let expected = format_args!("at most {MAX_MIXTURE_COMPONENTS}");
    require(min_count <= MAX_MIXTURE_COMPONENTS, "n_components", actual, expected)?;
    Ok(components)
}
