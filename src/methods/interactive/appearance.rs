//! Gaussian mixture appearance models, which supply the data term of the graph cuts.

use rayon::prelude::*;

use super::ResolutionLevel;
use crate::cluster::mixture::{self, Mixture};
use crate::cluster::points::gather_points;
use crate::cluster::{Covariance, GaussianMixtureOptions};
use crate::numeric::random::SplitMix64;
use crate::{Control, Result, memory};

/// The number of pixels to which the mixture of one label is fitted.
pub(super) const SAMPLES_PER_LABEL: usize = 1500;
const MAX_MIXTURE_COMPONENTS: usize = 5;
/// With more bands, a full covariance has too many parameters to estimate, so it is diagonal.
const MAX_FULL_COVARIANCE_BANDS: usize = 12;

/// The fraction of the contrast between neighbors that is added to every variance.
const REGULARIZATION_FRACTION: f32 = 0.02;
/// The model is refitted after each cut, so each fit can be approximate.
const EM_ITERATIONS: usize = 2;
/// The limit on a data cost, in nats. The tails of a Gaussian would give far larger values.
const MAX_LOG_LIKELIHOOD_RATIO: f32 = 12.0;

/// A Gaussian mixture for each label.
pub(crate) struct AppearanceModel {
    /// `None` for a label with no pixels.
    mixtures: Vec<Option<Mixture>>,
    /// Log densities are clamped to this, since a lower one only indicates an outlier.
    min_log_density: f32,
}

/// Returns the indices of the valid pixels of each label below `label_count`.
pub(crate) fn group_pixels_by_label(
    level: &ResolutionLevel,
    labels: &[u32],
    label_count: usize,
) -> Result<Vec<Vec<usize>>> {
    let mut groups = memory::allocate_filled(Vec::new(), label_count)?;
    for (pixel, &label) in labels.iter().enumerate() {
        if level.grid().is_valid(pixel)
            && let Some(group) = groups.get_mut(label as usize)
        {
            memory::reserve(group, 1)?;
            group.push(pixel);
        }
    }
    Ok(groups)
}

impl AppearanceModel {
    /// Fits a mixture to a sample of each of `pixel_groups`.
    ///
    /// A color favors no label if, under every label, its log density is `outlier_margin` nats
    /// below the smallest mean log-likelihood of the fits.
    pub(crate) fn fit(
        level: &ResolutionLevel,
        pixel_groups: &[Vec<usize>],
        outlier_margin: f32,
        control: Control,
    ) -> Result<Self> {
        Self::fit_bands(&level.planes.bands, level.contrast, pixel_groups, outlier_margin, control)
    }

    /// Fits as [`Self::fit`] does, to any `bands`. `contrast` scales the regularization of the
    /// variances, and has the units of [`ResolutionLevel::contrast`].
    pub(crate) fn fit_bands(
        bands: &[Vec<f32>],
        contrast: f32,
        pixel_groups: &[Vec<usize>],
        outlier_margin: f32,
        control: Control,
    ) -> Result<Self> {
        let has_full_covariance = bands.len() <= MAX_FULL_COVARIANCE_BANDS;
        let options = GaussianMixtureOptions {
            covariance: if has_full_covariance { Covariance::Full } else { Covariance::Diagonal },
            regularization: Some((REGULARIZATION_FRACTION * contrast / bands.len() as f32).into()),
            max_iter: EM_ITERATIONS,
            n_init: 1,
            ..Default::default()
        };
        let fit_group = |group: &Vec<usize>| {
            if group.is_empty() {
                return Ok(None);
            }
            let mut sample = SplitMix64(0).sample_stratified(group.len(), SAMPLES_PER_LABEL)?;
            for index in &mut sample {
                *index = group[*index];
            }
            let component_count =
                (sample.len() / (8 * bands.len())).clamp(1, MAX_MIXTURE_COMPONENTS);
            let points = gather_points(bands, &sample)?;
            mixture::fit_mixture(&points, component_count, &options, control.without_progress())
                .map(Some)
        };
        let fits = pixel_groups.par_iter().map(fit_group).collect::<Result<Vec<_>>>()?;
        let log_likelihoods = fits.iter().flatten().map(|fit| fit.log_likelihood as f32);
        let min_log_likelihood = log_likelihoods.reduce(f32::min).unwrap_or(0.0);
        let mixtures = fits.into_iter().map(|fit| fit.map(|fit| fit.mixture)).collect();
        Ok(Self { mixtures, min_log_density: min_log_likelihood - outlier_margin })
    }

    /// Returns a plane for each label, with the log-likelihood ratio in nats of the most likely
    /// label to that label at each of `points`.
    pub(crate) fn compute_data_costs(
        &self,
        points: &[Vec<f32>],
        control: Control,
    ) -> Result<Vec<Vec<f32>>> {
        let point_count = points[0].len();
        let log_densities = self.mixtures.iter().map(|mixture| match mixture {
            Some(mixture) => mixture.compute_log_densities(points, control),
            None => memory::allocate_filled(self.min_log_density, point_count),
        });
        // These hold log densities at first, and are converted to costs in place.
        let mut planes = log_densities.collect::<Result<Vec<_>>>()?;
        let mut max_log_densities = memory::allocate_filled(self.min_log_density, point_count)?;
        for plane in &planes {
            for (max_log_density, log_density) in max_log_densities.iter_mut().zip(plane) {
                *max_log_density = log_density.max(*max_log_density);
            }
        }
        for plane in &mut planes {
            for (value, max_log_density) in plane.iter_mut().zip(&max_log_densities) {
                let log_density = value.max(self.min_log_density);
                *value = (max_log_density - log_density).min(MAX_LOG_LIKELIHOOD_RATIO);
            }
        }
        Ok(planes)
    }

    /// Returns the log density of `label` at every pixel of `level`.
    pub(crate) fn compute_log_density(
        &self,
        level: &ResolutionLevel,
        label: usize,
        control: Control,
    ) -> Result<Vec<f32>> {
        match &self.mixtures[label] {
            Some(mixture) => mixture.compute_log_densities(&level.planes.bands, control),
            None => memory::allocate_zeroed(level.grid().pixels()),
        }
    }
}
