//! Segmentation and classification with Bayesian model-aware affinities (Corso, Sharon, Dube,
//! El-Saden, Sinha and Yuille, IEEE TMI 2008).

use super::bayesian_affinity::BayesianModel;
use super::voting::{PyramidPosteriors, find_argmax};
use super::{Pyramid, SwaOptions, run_aggregation};
use crate::cluster::Gaussians;
use crate::error::require;
#[cfg(feature = "python")]
use crate::error::require_non_negative;
use crate::image::PreparedImage;
use crate::regions::label_connected_components;
use crate::{Connectivity, Control, DataRange, Hierarchy, ImageView, Labels, Result, memory};

/// An image whose range is this many times wider or narrower than the model's is rejected, because
/// it is probably in different units.
const MAX_RANGE_RATIO: f64 = 50.0;

/// An appearance model for each class and an affinity for each pair of classes (Corso, Sharon,
/// Dube, El-Saden, Sinha and Yuille, IEEE TMI 2008). [`Self::fit`] creates one.
///
/// ```
/// # use partita::{Control, ImageView, methods::SwaOptions, methods::swa::{ClassModel, Example}};
/// # let classes: Vec<u32> = (0..400).map(|p| u32::from(p % 20 >= 10)).collect();
/// # let pixels: Vec<u8> = classes.iter().map(|&class| 50 + 100 * class as u8).collect();
/// # let image = ImageView::interleaved(&pixels, &[20, 20], 1)?;
/// # let examples = [Example { image: image.clone(), classes: &classes }];
/// # let model = ClassModel::fit(&examples, 1, 0, &SwaOptions::default(), Control::NONE)?;
/// // `model` was fitted to the 20 by 20 `image`: class 0 on the left, and 1 on the right.
/// let per_pixel_model = ClassModel { depth: 0, ..model };
/// let (_, pyramid) = per_pixel_model.aggregate(&image, false, Control::NONE)?;
/// assert_eq!(per_pixel_model.classify(&pyramid, Control::NONE)?.classes, [0, 1]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct ClassModel {
    /// The options for building pyramids. Bayesian affinities replace `theta` and `mean_weight`.
    pub options: SwaOptions,
    /// The minimum and maximum for images without an explicit range. `None` for unscaled features.
    pub data_range: Option<(f64, f64)>,
    /// Whether the bands are sRGB.
    pub color: bool,
    /// The density of each of the K classes over the D features.
    pub mixtures: Vec<Gaussians>,
    /// K by K: the probability that two neighboring nodes have each pair of classes.
    pub pair_priors: Vec<f32>,
    /// K by K by D: the weight of each feature in the distance, for each pair of classes.
    pub pair_thetas: Vec<f32>,
    /// The highest level that votes on classes. With 0, each pixel is classified independently.
    pub depth: usize,
}

/// The regions of a classified image, and the class of each.
///
/// ```
/// # use partita::methods::SwaOptions;
/// # use partita::methods::swa::{ClassModel, Classified, Example};
/// # use partita::{Control, ImageView};
/// # let classes: Vec<u32> = (0..400).map(|p| u32::from(p % 20 >= 10)).collect();
/// # let pixels: Vec<u8> = classes.iter().map(|&class| 50 + 100 * class as u8).collect();
/// # let image = ImageView::interleaved(&pixels, &[20, 20], 1)?;
/// # let examples = [Example { image: image.clone(), classes: &classes }];
/// # let model = ClassModel::fit(&examples, 1, 0, &SwaOptions::default(), Control::NONE)?;
/// // `model` was fitted to the 20 by 20 `image`: class 0 on the left, and 1 on the right.
/// let (_, pyramid) = model.aggregate(&image, true, Control::NONE)?;
/// let Classified { regions, classes, .. } = model.classify(&pyramid, Control::NONE)?;
/// assert_eq!(classes[regions.ids()[19] as usize - 1], 1);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Classified {
    /// The connected components of each class.
    pub regions: Labels,
    /// The class of each region, starting with region 1.
    pub classes: Vec<u32>,
    /// The normalized mean vote, with a row for each region and a column for each class.
    pub probabilities: Vec<f32>,
}

impl ClassModel {
    /// Validates a model that does not come directly from [`Self::fit`].
    ///
    /// # Errors
    /// If its fields are inconsistent or out of range.
    #[cfg(feature = "python")]
    pub(crate) fn check(&self) -> Result<()> {
        self.options.validate()?;
        require_non_negative("sigma", self.options.sigma)?;
        if let Some((min, max)) = self.data_range {
            DataRange::Between(min, max).validate()?;
        }
        BayesianModel::new(self).map(drop)
    }

    /// Runs [`swa`](super::swa) on the model's features, with Bayesian or standard affinities.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::SwaOptions, methods::swa::{ClassModel, Example}};
    /// # let classes: Vec<u32> = (0..400).map(|p| u32::from(p % 20 >= 10)).collect();
    /// # let pixels: Vec<u8> = classes.iter().map(|&class| 50 + 100 * class as u8).collect();
    /// # let image = ImageView::interleaved(&pixels, &[20, 20], 1)?;
    /// # let examples = [Example { image: image.clone(), classes: &classes }];
    /// # let model = ClassModel::fit(&examples, 1, 0, &SwaOptions::default(), Control::NONE)?;
    /// // `model` was fitted to the 20 by 20 `image`: class 0 on the left, and 1 on the right.
    /// let (hierarchy, _) = model.aggregate(&image, true, Control::NONE)?;
    /// assert_eq!(hierarchy.cut_into(2)?.sizes()?, [0, 200, 200]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the model's fields are inconsistent or out of range, the image differs from the examples
    /// in band count or units, or as for [`swa`](super::swa).
    pub fn aggregate(
        &self,
        image: &ImageView,
        bayesian: bool,
        control: Control,
    ) -> Result<(Hierarchy, Pyramid)> {
        let bayesian_model = BayesianModel::new(self)?;
        let source = prepare_image(image, self.data_range, self.color, control)?;
        validate_band_count(source.bands(), bayesian_model.band_count)?;
        run_aggregation(&source, &self.options, bayesian.then_some(bayesian_model), control)
    }

    /// Classifies the pixels of a pyramid from [`Self::aggregate`]. At each level up to
    /// [`Self::depth`], a pixel's aggregates vote with their posteriors, weighted by membership.
    ///
    /// ```
    /// # use partita::{Control, ImageView, methods::SwaOptions, methods::swa::{ClassModel, Example}};
    /// # let classes: Vec<u32> = (0..400).map(|p| u32::from(p % 20 >= 10)).collect();
    /// # let pixels: Vec<u8> = classes.iter().map(|&class| 50 + 100 * class as u8).collect();
    /// # let image = ImageView::interleaved(&pixels, &[20, 20], 1)?;
    /// # let examples = [Example { image: image.clone(), classes: &classes }];
    /// # let model = ClassModel::fit(&examples, 1, 0, &SwaOptions::default(), Control::NONE)?;
    /// // `model` was fitted to the 20 by 20 `image`: class 0 on the left, and 1 on the right.
    /// let (_, pyramid) = model.aggregate(&image, true, Control::NONE)?;
    /// assert!(model.classify(&pyramid, Control::NONE)?.probabilities[0] > 0.9);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the model's fields are inconsistent or out of range, the pyramid has a different band
    /// count, allocation fails, or the call is canceled.
    pub fn classify(&self, pyramid: &Pyramid, control: Control) -> Result<Classified> {
        let bayesian_model = BayesianModel::new(self)?;
        let pixel_level = &pyramid.pixel_level;
        validate_band_count(pixel_level.statistics.band_count(), bayesian_model.band_count)?;
        let class_count = bayesian_model.class_count();
        let votes = PyramidPosteriors::new(&bayesian_model, pyramid, self.depth, control)?
            .sum_votes(self.depth, control)?;
        let class_map = pixel_level.scatter_to_pixels(0, |node| {
            find_argmax(&votes[node * class_count..][..class_count])
        })?;
        let regions =
            label_connected_components(pyramid.grid(), &class_map, Connectivity::Face, control)?;

        let mut classes = memory::allocate_zeroed(regions.count())?;
        let mut vote_sums = memory::allocate_zeroed::<f64>(regions.count() * class_count)?;
        for (node, node_votes) in votes.chunks_exact(class_count).enumerate() {
            let pixel = pixel_level.get_pixel_index(node);
            let region = regions.ids()[pixel] as usize - 1;
            classes[region] = class_map[pixel];
            for (sum, &vote) in vote_sums[region * class_count..].iter_mut().zip(node_votes) {
                *sum += f64::from(vote);
            }
        }
        let mut probabilities = memory::with_capacity(vote_sums.len())?;
        for region_sums in vote_sums.chunks_exact(class_count) {
            let total: f64 = region_sums.iter().sum();
            probabilities.extend(region_sums.iter().map(|sum| (sum / total) as f32));
        }
        Ok(Classified { regions, classes, probabilities })
    }
}

pub(super) fn validate_band_count(actual_count: usize, expected_count: usize) -> Result<()> {
    let expected = format_args!("{expected_count}, as in the model's first example");
    require(actual_count == expected_count, "the image's number of bands", actual_count, expected)
}

/// Prepares `image` for a model. Class densities refer to absolute values, so the image is scaled
/// by `model_range` unless it has an explicit range.
pub(super) fn prepare_image<'a>(
    image: &ImageView<'a>,
    model_range: Option<(f64, f64)>,
    color: bool,
    control: Control,
) -> Result<PreparedImage<'a>> {
    let source = PreparedImage::new(&image.clone().with_color(color), control)?;
    let describe_scaling = |range: Option<(f64, f64)>| match range {
        Some(_) => "an image with a data range",
        None => "unscaled features",
    };
    require(
        source.range().is_some() == model_range.is_some(),
        "image",
        describe_scaling(source.range()),
        format_args!("{}, like the model's examples", describe_scaling(model_range)),
    )?;
    let (DataRange::Auto, Some((image_min, image_max)), Some((model_min, model_max))) =
        (image.data_range, source.range(), model_range)
    else {
        return Ok(source);
    };
    // Halving prevents overflow in the differences.
    let range_ratio = (image_max / 2.0 - image_min / 2.0) / (model_max / 2.0 - model_min / 2.0);
    let is_blank =
        image_min == image_max || source.grid().mask().is_some_and(|mask| !mask.contains(&true));
    require(
        is_blank || (MAX_RANGE_RATIO.recip()..MAX_RANGE_RATIO).contains(&range_ratio),
        "the image's range",
        format_args!("{image_min} to {image_max}"),
        format_args!(
            "in the units of the model ({model_min} to {model_max}) unless data_range is set"
        ),
    )?;
    let image =
        image.clone().with_color(color).with_range(DataRange::Between(model_min, model_max))?;
    PreparedImage::new(&image, control)
}
