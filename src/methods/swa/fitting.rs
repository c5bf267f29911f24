//! Estimation of a [`ClassModel`] from labeled examples.

use super::bayesian_affinity::{BayesianModel, validate_class_count};
use super::class_model::{prepare_image, validate_band_count};
use super::class_samples::{ClassSamples, MAX_SAMPLES_PER_CLASS};
use super::pixel_level::PixelLevel;
use super::voting::{PyramidPosteriors, find_argmax};
use super::{ClassModel, SwaOptions, build_pyramid};
use crate::cluster::points::gather_points;
use crate::cluster::{GaussianMixtureOptions, mixture};
use crate::error::{require, require_length};
use crate::image::PreparedImage;
use crate::numeric::random::SplitMix64;
use crate::{Control, Error, ImageView, Result};

/// The regularization added to every variance, as a fraction of the variance over all classes.
const RELATIVE_REGULARIZATION: f64 = 1e-3;

/// The target distances between two typical pixels of the same class, and of different classes.
const WITHIN_CLASS_DISTANCE: f64 = 1.0;
const BETWEEN_CLASS_DISTANCE: f64 = 12.0;

/// The maximum voting depth that is evaluated.
const MAX_DEPTH: usize = 12;

/// A training image, with the classes of some of its pixels.
///
/// ```
/// # use partita::{Control, ImageView, methods::SwaOptions, methods::swa::{ClassModel, Example}};
/// # let pixels: Vec<u8> = (0..40 * 60).map(|p| if p % 60 < 30 { 20 } else { 220 }).collect();
/// # let image = ImageView::interleaved(&pixels, &[40, 60], 1)?;
/// // `image` is 40 by 60, dark on the left and bright on the right.
/// let mut classes = [Example::UNLABELLED; 40 * 60];
/// classes[..20].fill(0);
/// classes[40..60].fill(1);
/// let examples = [Example { image, classes: &classes }];
/// let model = ClassModel::fit(&examples, 1, 0, &SwaOptions::default(), Control::NONE)?;
/// assert_eq!(model.mixtures.len(), 2);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Example<'a> {
    /// The image. All examples must have the same bands and units.
    pub image: ImageView<'a>,
    /// For each pixel in raster order, a zero-based class index or [`Self::UNLABELLED`].
    pub classes: &'a [u32],
}

impl Example<'_> {
    /// The value of [`Self::classes`] for a pixel without a class.
    pub const UNLABELLED: u32 = u32::MAX;
}

impl ClassModel {
    /// Fits a mixture of `n_components` Gaussians to each class, and the parameters of each pair of
    /// classes. Sets [`Self::depth`] to the value with the best mean Dice score on the examples.
    ///
    /// ```
    /// use partita::methods::swa::{ClassModel, Example, SwaOptions};
    /// use partita::{Control, ImageView};
    ///
    /// let classes: Vec<u32> = (0..400).map(|p| u32::from(p % 20 >= 10)).collect();
    /// let pixels: Vec<u8> = classes.iter().map(|&class| 50 + 100 * class as u8).collect();
    /// let image = ImageView::interleaved(&pixels, &[20, 20], 1)?;
    /// let examples = [Example { image: image.clone(), classes: &classes }];
    /// let model = ClassModel::fit(&examples, 3, 0, &SwaOptions::default(), Control::NONE)?;
    /// let (_, pyramid) = model.aggregate(&image, true, Control::NONE)?;
    /// assert_eq!(model.classify(&pyramid, Control::NONE)?.classes, [0, 1]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are not 2 to 64 classes, a class has no valid pixel, the examples differ in band
    /// count or units, or as for [`swa`](super::swa).
    pub fn fit(
        examples: &[Example],
        n_components: usize,
        seed: u64,
        options: &SwaOptions,
        control: Control,
    ) -> Result<Self> {
        options.validate()?;
        let class_count = count_classes(examples);
        validate_class_count(class_count)?;
        let first_source = PreparedImage::new(&examples[0].image, control)?;
        let color = first_source.is_rgb();
        let band_count = first_source.bands();
        let data_range = extend_data_range(first_source.range(), &examples[1..], control)?;
        let sources = examples
            .iter()
            .map(|example| prepare_image(&example.image, data_range, color, control));
        let sources = sources.collect::<Result<Vec<_>>>()?;

        let mut samples = ClassSamples::new(class_count, band_count);
        let mut rng = SplitMix64(seed);
        for (source, example) in sources.iter().zip(examples) {
            validate_band_count(source.bands(), band_count)?;
            require_length("classes", example.classes.len(), source.grid().pixels())?;
            let pixel_level = PixelLevel::new(source, options.sigma, control.without_progress())?;
            samples.add_example(&pixel_level, example.classes, &mut rng)?;
        }
        if let Some(class) = samples.pixel_counts.iter().position(|&count| count == 0) {
            let actual = format_args!("only nodata for class {} of {class_count}", class + 1);
            let expected = "set on at least 1 valid pixel for each class";
            return Err(Error::invalid_argument("labels", actual, expected));
        }

        let class_moments: Vec<Vec<BandMoments>> = (samples.features.iter())
            .map(|bands| bands.iter().map(|values| BandMoments::from_values(values)).collect())
            .collect();
        let total_variance = compute_total_variance(&class_moments);
        let regularization = (RELATIVE_REGULARIZATION * total_variance).max(1e-12);
        let mixture_options = GaussianMixtureOptions {
            regularization: Some(regularization),
            seed,
            ..Default::default()
        };
        require(n_components > 0, "n_components", n_components, "at least 1")?;
        let mut mixtures = Vec::new();
        for (class, bands) in samples.features.iter().enumerate() {
            let indices = rng.sample_stratified(bands[0].len(), MAX_SAMPLES_PER_CLASS)?;
            let points = gather_points(bands, &indices)?;
            let control = control.for_stage(0.0, 0.2).for_step(class, class_count);
            let fit = mixture::fit_mixture(&points, n_components, &mixture_options, control)?;
            mixtures.push(fit.mixture.gaussians().clone());
        }

        let mut model = Self {
            options: *options,
            data_range,
            color,
            mixtures,
            pair_priors: samples.estimate_pair_priors(),
            pair_thetas: estimate_pair_thetas(&class_moments, regularization),
            depth: 0,
        };
        model.depth = model.select_depth(&sources, examples, control.for_stage(0.2, 1.0))?;
        Ok(model)
    }

    /// Returns the voting depth with the highest mean Dice score on `examples`.
    fn select_depth(
        &self,
        sources: &[PreparedImage],
        examples: &[Example],
        control: Control,
    ) -> Result<usize> {
        let bayesian_model = BayesianModel::new(self)?;
        let class_count = bayesian_model.class_count();
        let mut counts_by_depth = vec![vec![DiceCounts::default(); class_count]; MAX_DEPTH + 1];
        for (index, (source, example)) in sources.iter().zip(examples).enumerate() {
            let control = control.for_step(index, examples.len());
            let pyramid =
                build_pyramid(source, &self.options, Some(bayesian_model.clone()), control)?;
            let posteriors = PyramidPosteriors::new(&bayesian_model, &pyramid, MAX_DEPTH, control)?;
            for (depth, counts) in counts_by_depth.iter_mut().enumerate() {
                let votes = posteriors.sum_votes(depth, control)?;
                for (node, node_votes) in votes.chunks_exact(class_count).enumerate() {
                    let expected = example.classes[pyramid.pixel_level.get_pixel_index(node)];
                    if expected == Example::UNLABELLED {
                        continue;
                    }
                    let predicted = find_argmax(node_votes);
                    if predicted == expected {
                        counts[expected as usize].intersection += 1;
                    }
                    counts[expected as usize].size_sum += 1;
                    counts[predicted as usize].size_sum += 1;
                }
            }
        }
        let dice_sums: Vec<f32> = (counts_by_depth.iter())
            .map(|counts| counts.iter().map(DiceCounts::compute_dice).sum())
            .collect();
        Ok(find_argmax(&dice_sums) as usize)
    }
}

fn count_classes(examples: &[Example]) -> usize {
    let classes = examples.iter().flat_map(|example| example.classes);
    // `UNLABELLED` wraps to 0.
    classes.map(|class| class.wrapping_add(1)).max().unwrap_or(0) as usize
}

/// Returns the union of `data_range` and the ranges of `examples`, or `None` if `data_range` is.
fn extend_data_range(
    mut data_range: Option<(f64, f64)>,
    examples: &[Example],
    control: Control,
) -> Result<Option<(f64, f64)>> {
    for example in examples {
        if let Some((example_min, example_max)) =
            PreparedImage::new(&example.image, control)?.range()
            && let Some((min, max)) = &mut data_range
        {
            *min = min.min(example_min);
            *max = max.max(example_max);
        }
    }
    if let Some((min, max)) = data_range {
        let actual = format_args!("the constant value {min}");
        require(min != max, "every example", actual, "non-constant")?;
    }
    Ok(data_range)
}

/// The pixel counts that give the Dice score of one class.
#[derive(Clone, Copy, Default)]
struct DiceCounts {
    intersection: u64,
    /// The predicted size plus the ground-truth size.
    size_sum: u64,
}

impl DiceCounts {
    fn compute_dice(&self) -> f32 {
        (2 * self.intersection) as f32 / self.size_sum as f32
    }
}

/// The moments of one band over the pixels of one class.
struct BandMoments {
    mean: f64,
    variance: f64,
}

impl BandMoments {
    fn from_values(values: &[f32]) -> Self {
        let count = values.len() as f64;
        let values = values.iter().map(|&value| f64::from(value));
        let mean = values.clone().sum::<f64>() / count;
        let variance = values.map(|value| (value - mean).powi(2)).sum::<f64>() / count;
        Self { mean, variance }
    }

    /// Returns the mean squared difference between a pixel of this class and a pixel of `other`.
    fn compute_mean_squared_difference(&self, other: &Self) -> f64 {
        (self.mean - other.mean).powi(2) + (self.variance + other.variance)
    }
}

/// Returns the variance of a band over equally frequent classes, averaged over the bands.
fn compute_total_variance(class_moments: &[Vec<BandMoments>]) -> f64 {
    let mut sum = 0.0;
    let mut term_count = 0usize;
    for first_class in class_moments {
        for second_class in class_moments {
            for (first, second) in first_class.iter().zip(second_class) {
                sum += first.compute_mean_squared_difference(second);
                term_count += 1;
            }
        }
    }
    sum / (2 * term_count) as f64
}

/// Returns the band weights θ of each pair of classes.
///
/// Two typical pixels of the same class are `WITHIN_CLASS_DISTANCE` apart, with equal contributions
/// from all bands. Pixels of different classes are `BETWEEN_CLASS_DISTANCE` apart, mostly in the
/// bands that discriminate those classes.
fn estimate_pair_thetas(class_moments: &[Vec<BandMoments>], regularization: f64) -> Vec<f32> {
    let mut thetas = Vec::new();
    for (i, first_class) in class_moments.iter().enumerate() {
        for (j, second_class) in class_moments.iter().enumerate() {
            let bands = first_class.iter().zip(second_class).map(|(first, second)| {
                let mean_square = first.compute_mean_squared_difference(second) + regularization;
                let separability = (first.mean - second.mean).powi(2) / mean_square + 0.01;
                (separability, mean_square)
            });
            let total_separability: f64 = bands.clone().map(|(separability, _)| separability).sum();
            let distance = if i == j { WITHIN_CLASS_DISTANCE } else { BETWEEN_CLASS_DISTANCE };
            let scale = distance / total_separability;
            for (separability, mean_square) in bands {
                thetas.push((scale * separability / mean_square.sqrt()) as f32);
            }
        }
    }
    thetas
}
