//! SLIC superpixels: simple linear iterative clustering (Achanta, Shaji, Smith, Lucchi, Fua and
//! Süsstrunk, PAMI 2012).

mod connectivity;
mod local_kmeans;
mod seeds;

use self::connectivity::enforce_connectivity;
use self::local_kmeans::LocalKMeans;
pub(crate) use self::seeds::TileContext;
use self::seeds::generate_seeds;
use crate::error::{require, require_positive};
use crate::image::{ColorSpace, PreparedImage};
use crate::{Control, ImageView, Labels, Result};

const MAX_ITERATIONS: usize = 10_000;

/// The options of [`slic`].
///
/// ```
/// # use partita::{Control, ImageView, methods::{SlicOptions, slic}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|i| if i % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 × 60, with a dark left half and a bright right half.
/// let options = SlicOptions::default().with_compactness(1000.0);
/// assert_eq!(slic(&image, 6, &options, Control::NONE)?.count(), 6);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct SlicOptions {
    /// The weight of spatial distance: the difference in lightness, on a scale of 0 to 100, that is
    /// equivalent to the grid interval between centers. Larger values give squarer superpixels.
    pub compactness: f32,
    /// The standard deviation of the Gaussian filter, in pixels of the finest axis.
    pub sigma: f32,
    /// The number of k-means iterations.
    pub max_iter: usize,
}

impl Default for SlicOptions {
    fn default() -> Self {
        Self { compactness: 10.0, sigma: 0.0, max_iter: 10 }
    }
}

/// Segments an image into about `n_segments` SLIC superpixels: compact, face-connected regions of
/// similar color. Time is linear in the number of pixels.
///
/// ```
/// use partita::methods::{SlicOptions, slic};
/// use partita::{Control, ImageView};
///
/// let image = ImageView::interleaved(&[7u8; 30 * 40], &[30, 40], 1)?;
/// assert_eq!(slic(&image, 12, &SlicOptions::default(), Control::NONE)?.count(), 12);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails if `n_segments` is 0, an option is out of range, an allocation fails, or the call is
/// canceled.
pub fn slic(
    image: &ImageView,
    n_segments: usize,
    options: &SlicOptions,
    control: Control,
) -> Result<Labels> {
    compute_superpixels(image, None, n_segments, options, control)
}

/// Runs [`slic`]. If `tile` is present, `image` is a tile of a larger image, and `n_segments` is
/// the count for the larger image.
pub(crate) fn compute_superpixels(
    image: &ImageView,
    tile: Option<TileContext>,
    n_segments: usize,
    options: &SlicOptions,
    control: Control,
) -> Result<Labels> {
    let &SlicOptions { mut compactness, sigma, max_iter } = options;
    require(n_segments > 0, "n_segments", n_segments, "at least 1")?;
    require_positive("compactness", compactness)?;
    let expected = format_args!("at most {MAX_ITERATIONS}");
    require(max_iter <= MAX_ITERATIONS, "max_iter", max_iter, expected)?;

    let source = PreparedImage::new(image, control)?;
    let colors = source.perceptual(ColorSpace::Lab, control.for_stage(0.0, 0.1))?;
    let colors = colors.smoothed(sigma, control.for_stage(0.1, 0.15))?;
    // For scaled bands other than RGB, the color distance is in effect a root mean square, so the
    // same `compactness` suits any number of bands.
    if !source.is_rgb() && source.range().is_some() {
        compactness *= (source.bands() as f32).sqrt();
    }

    let seeds = generate_seeds(source.grid(), tile, n_segments, control)?;
    let mut kmeans = LocalKMeans::new(&colors, &seeds, compactness)?;
    for iteration in 0..max_iter {
        kmeans
            .run_iteration(iteration, control.for_stage(0.15, 0.6).for_step(iteration, max_iter))?;
    }
    let clusters = kmeans.label_pixels(control)?;
    let cluster_colors = kmeans.into_colors();
    drop(colors);
    enforce_connectivity(source.grid(), clusters, &cluster_colors, seeds.len(), control)
}
