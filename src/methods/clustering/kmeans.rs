//! Segmentation by k-means clustering of pixel colors (Lloyd, IEEE Transactions on Information
//! Theory 1982).

use super::pixel_features::PixelFeatures;
use crate::cluster::KMeansOptions;
use crate::cluster::kmeans::fit_kmeans;
use crate::error::require;
use crate::methods::PixelClusterOptions;
use crate::{Control, ImageView, Labels, Result};

/// The options of [`kmeans`].
///
/// ```
/// # use partita::{Control, ImageView, cluster::KMeansOptions, methods::{ImageKMeansOptions, kmeans}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 × 60, with a dark left half and a bright right half.
/// let without_sampling = ImageKMeansOptions::default().with_fit(KMeansOptions::default());
/// assert_eq!(kmeans(&image, 2, &without_sampling, Control::NONE)?.sizes()?, [0, 1200, 1200]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct ImageKMeansOptions {
    /// The options of feature extraction and postprocessing.
    pub pixels: PixelClusterOptions,
    /// The options of k-means. By default, the centers are fitted to a sample of 32,768 pixels.
    pub fit: KMeansOptions,
}

impl Default for ImageKMeansOptions {
    fn default() -> Self {
        let fit = KMeansOptions { sample_size: Some(1 << 15), ..KMeansOptions::default() };
        Self { pixels: PixelClusterOptions::default(), fit }
    }
}

/// Segments an image by k-means clustering of its colors, in L\*a\*b\* for sRGB. The result has
/// fewer than `n_clusters` clusters if the image has fewer distinct colors.
///
/// ```
/// use partita::methods::{ImageKMeansOptions, kmeans};
/// use partita::{Control, ImageView};
///
/// let image = ImageView::interleaved(&[10u8, 200, 12, 205], &[1, 4], 1)?;
/// assert_eq!(kmeans(&image, 2, &ImageKMeansOptions::default(), Control::NONE)?.ids(), [1, 2, 1, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails if `n_clusters` is 0, an option is out of range, an allocation fails, or the call is
/// canceled.
pub fn kmeans(
    image: &ImageView,
    n_clusters: usize,
    options: &ImageKMeansOptions,
    control: Control,
) -> Result<Labels> {
    require(n_clusters > 0, "n_clusters", n_clusters, "at least 1")?;
    let colors = options.pixels.extract_colors(image, control.for_stage(0.0, 0.3))?;
    let features =
        PixelFeatures::new(colors, options.pixels.position, control.for_stage(0.3, 0.3))?;
    if features.len() == 0 {
        return Labels::singletons(&features.grid);
    }
    let cluster_count = n_clusters.min(features.len());
    let fit =
        fit_kmeans(&features.columns, cluster_count, &options.fit, control.for_stage(0.3, 0.8))?;
    options.pixels.build_labels(features, fit.labels, cluster_count, control.for_stage(0.8, 1.0))
}
