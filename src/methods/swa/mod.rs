//! Segmentation by weighted aggregation (Sharon, Galun, Sharon, Basri and Brandt, Nature 2006).

mod affinity;
mod average_linkage;
mod bayesian_affinity;
mod class_model;
mod class_samples;
mod coarsening;
mod fitting;
mod hierarchy;
mod pixel_level;
mod pyramid;
mod salient_segments;
mod sharpening;
mod statistics;
mod transitions;
mod voting;

use self::affinity::AffinityModel;
use self::bayesian_affinity::BayesianModel;
pub use self::class_model::{ClassModel, Classified};
pub use self::fitting::Example;
use self::pixel_level::PixelLevel;
pub use self::pyramid::Pyramid;
pub use self::salient_segments::Segment;
pub use self::sharpening::{Membership, SharpeningOptions};
pub(crate) use self::statistics::NodeStatistics;
#[cfg(feature = "python")]
pub(crate) use self::statistics::SpatialMoments;
use crate::error::{require, require_non_negative};
use crate::image::PreparedImage;
use crate::{Control, Hierarchy, ImageView, Result};

/// The options of [`swa`].
///
/// Features are L\*a\*b\* for sRGB. Other bands are scaled to the range 0 to 100, and their
/// distances are divided by the square root of the band count.
///
/// ```
/// # use partita::{Control, ImageView, methods::{SwaOptions, swa}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|p| if p % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let count_leaves = |leaf_size| {
///     let (hierarchy, _) = swa(&image, &SwaOptions::default()
///         .with_leaf_size(leaf_size), Control::NONE)?;
///     partita::Result::Ok(hierarchy.leaves().count())
/// };
/// assert!(count_leaves(1)? > count_leaves(16)?);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, derive_setters::Setters)]
#[setters(prefix = "with_")]
#[non_exhaustive]
pub struct SwaOptions {
    /// Neighboring pixels at an L1 feature distance of `d` have the affinity `exp(-theta d)`.
    pub theta: f32,
    /// A node becomes a seed if less than this fraction of its edge weight goes to existing seeds.
    pub beta: f32,
    /// The counterpart of `theta` for the mean features of two aggregates.
    pub mean_weight: f32,
    /// The counterpart of `theta` for their standard deviations at each finer scale.
    pub variance_weight: f32,
    /// The counterpart of `theta` for their elongations and orientations.
    pub shape_weight: f32,
    /// The standard deviation of the Gaussian filter, in pixels.
    pub sigma: f32,
    /// The hierarchy starts at the first level whose nodes average this many pixels, or that has
    /// at most 256 nodes.
    pub leaf_size: usize,
}

impl Default for SwaOptions {
    fn default() -> Self {
        Self {
            theta: 0.2,
            beta: 0.2,
            mean_weight: 0.08,
            variance_weight: 0.3,
            shape_weight: 0.1,
            sigma: 0.7,
            leaf_size: 16,
        }
    }
}

impl SwaOptions {
    fn validate(&self) -> Result<()> {
        let is_beta_valid = self.beta > 0.0 && self.beta <= 0.5;
        require(is_beta_valid, "beta", self.beta, "greater than 0 and at most 0.5")?;
        require(self.leaf_size > 0, "leaf_size", self.leaf_size, "at least 1")?;
        require_non_negative("theta", self.theta)?;
        require_non_negative("mean_weight", self.mean_weight)?;
        require_non_negative("variance_weight", self.variance_weight)?;
        require_non_negative("shape_weight", self.shape_weight)
    }
}

/// Segments an image by weighted aggregation (Sharon, Galun, Sharon, Basri and Brandt, Nature
/// 2006). Returns a hierarchy of nested segments, and the pyramid of coarsened pixel graphs that
/// it derives from. Time is linear in the pixel count.
///
/// ```
/// use partita::methods::{SwaOptions, swa};
/// use partita::{Control, ImageView};
///
/// let pixels: Vec<u8> = (0..40 * 60).map(|p| if p % 60 < 30 { 20 } else { 220 }).collect();
/// let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// let (hierarchy, pyramid) = swa(&image, &SwaOptions::default().with_sigma(0.0), Control::NONE)?;
/// assert_eq!(hierarchy.cut_into(2)?.sizes()?, [0, 1200, 1200]);
/// assert_eq!(pyramid.salient_segments(1)?[0].volume.round(), 1200.0);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If an option is out of range, a graph has 2³¹ entries, allocation fails, or the call is
/// canceled.
pub fn swa(
    image: &ImageView,
    options: &SwaOptions,
    control: Control,
) -> Result<(Hierarchy, Pyramid)> {
    let source = PreparedImage::new(image, control)?;
    run_aggregation(&source, options, None, control)
}

fn run_aggregation(
    source: &PreparedImage,
    options: &SwaOptions,
    bayesian_model: Option<BayesianModel>,
    control: Control,
) -> Result<(Hierarchy, Pyramid)> {
    let pyramid = build_pyramid(source, options, bayesian_model, control.for_stage(0.0, 0.8))?;
    let hierarchy = hierarchy::build_hierarchy(&pyramid, source, control.for_stage(0.8, 1.0))?;
    Ok((hierarchy, pyramid))
}

fn build_pyramid(
    source: &PreparedImage,
    options: &SwaOptions,
    bayesian_model: Option<BayesianModel>,
    control: Control,
) -> Result<Pyramid> {
    options.validate()?;
    let pixel_level = PixelLevel::new(source, options.sigma, control.for_stage(0.0, 0.05))?;
    let distance_scale = if source.is_rgb() { 1.0 } else { (source.bands() as f32).sqrt().recip() };
    let affinity_model = AffinityModel { options: *options, distance_scale, bayesian_model };
    Pyramid::new(pixel_level, affinity_model, control.for_stage(0.05, 1.0))
}
