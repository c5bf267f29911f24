//! The public k-means and Gaussian mixture functions, for row-major points in any units.

use super::kmeans::{fit_kmeans, label_points, require_cluster_count};
use super::label_order::{permute_rows, relabel_by_first_occurrence};
use super::mixture::{CovarianceStructure, Mixture, select_mixture};
use super::normalization::PointNormalization;
use super::points::{require_complete_rows, require_finite_rows};
use super::{Components, Covariance, GaussianMixtureOptions, Gaussians, KMeansOptions};
use crate::error::require;
use crate::{Control, Result, Sample, memory};

/// The limit on `regularization` after normalization, which keeps the variances finite.
const MAX_NORMALIZED_REGULARIZATION: f64 = 1e60;

/// The result of [`kmeans()`].
///
/// ```
/// # use partita::{Control, cluster::{Clusters, KMeansOptions, kmeans}};
/// let clusters: Clusters = kmeans(&[0.0, 2.0, 10.0], 1, 2, &KMeansOptions::default(), Control::NONE)?;
/// assert_eq!(clusters.inertia, 2.0);
/// assert!(clusters.converged);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Clusters {
    /// The index of each point's center. Centers are ordered by the index of their first point.
    pub labels: Vec<u32>,
    /// One row for each cluster. The last clusters are empty if there are too few distinct points.
    pub centers: Vec<f64>,
    /// The sum of the squared distances from the points to their centers.
    pub inertia: f64,
    /// The number of iterations that ran.
    pub n_iter: usize,
    /// Whether the iterations converged to within `tol`.
    pub converged: bool,
}

/// Partitions `points`, which are rows of `dims` values, into `k` clusters by Lloyd's algorithm
/// with k-means++ initialization.
///
/// ```
/// use partita::Control;
/// use partita::cluster::{KMeansOptions, kmeans};
///
/// let clusters = kmeans(&[0.0, 2.0, 10.0, 12.0], 1, 2, &KMeansOptions::default(), Control::NONE)?;
/// assert_eq!(clusters.labels, [0, 0, 1, 1]);
/// assert_eq!(clusters.centers, [1.0, 11.0]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails if a value is not finite, there are fewer than `k` points, an option is out of range, an
/// allocation fails, or the call is canceled.
pub fn kmeans<T: Sample>(
    points: &[T],
    dims: usize,
    k: usize,
    options: &KMeansOptions,
    control: Control,
) -> Result<Clusters> {
    let (normalization, columns) = PointNormalization::fit_transform(points, dims, control)?;
    require_enough_points("k", k, columns[0].len())?;
    require_cluster_count("k", k)?;
    let mut fit = fit_kmeans(&columns, k, options, control)?;
    let order = relabel_by_first_occurrence(&mut fit.labels, k)?;
    let centers = permute_rows(&fit.centers, dims, &order)?;
    Ok(Clusters {
        labels: fit.labels,
        centers: normalization.denormalize_rows(&centers)?,
        inertia: fit.inertia / normalization.scale / normalization.scale,
        n_iter: fit.iteration_count,
        converged: fit.converged,
    })
}

/// Returns the index of each point's nearest center. `points` and `centers` are rows of `dims`
/// values.
///
/// ```
/// # use partita::{Control, cluster::nearest_centers};
/// assert_eq!(nearest_centers(&[9u8, 1, 7], 1, &[0.0, 10.0], Control::NONE)?, [1, 0, 1]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails if `centers` is empty, a value is not finite, an allocation fails, or the call is
/// canceled.
pub fn nearest_centers<T: Sample>(
    points: &[T],
    dims: usize,
    centers: &[f64],
    control: Control,
) -> Result<Vec<u32>> {
    require(dims > 0, "dims", dims, "at least 1")?;
    require_complete_rows("centers", centers.len(), dims)?;
    require_cluster_count("centers", centers.len() / dims)?;
    require_finite_rows("centers", centers, dims)?;
    let normalization = PointNormalization::from_model(centers, dims, 0.0)?;
    let centers = normalization.normalize_rows(centers)?;
    let centers = memory::collect(centers.into_iter().map(|value| value as f32))?;
    let (columns, _) = normalization.normalize_to_columns(points, control)?;
    let (labels, _) = label_points(&columns, &centers, control)?;
    Ok(labels)
}

/// The result of [`gaussian_mixture`].
///
/// ```
/// # use partita::{Control, cluster::{Components, GaussianMixtureOptions, gaussian_mixture}};
/// let points = [0.0, 1.0, 2.0, 50.0, 51.0, 52.0];
/// let options = GaussianMixtureOptions::default();
/// let fit_mixture =
///     |count| gaussian_mixture(&points, 1, Components::Exactly(count), &options, Control::NONE);
/// assert!(fit_mixture(2)?.description_length < fit_mixture(1)?.description_length);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct MixtureFit {
    /// The components, ordered by the index of their first point.
    pub gaussians: Gaussians,
    /// The index of each point's most probable component.
    pub labels: Vec<u32>,
    /// The mean log density of the points.
    pub log_likelihood: f64,
    /// `-log L + (parameters / 2) log n`, in nats: half the Bayesian information criterion.
    pub description_length: f64,
    /// The number of EM iterations that ran.
    pub n_iter: usize,
    /// Whether the iterations converged to within `tol`.
    pub converged: bool,
}

/// Fits a Gaussian mixture to `points`, which are rows of `dims` values, by
/// expectation-maximization (EM).
///
/// ```
/// use partita::Control;
/// use partita::cluster::{Components, GaussianMixtureOptions, gaussian_mixture};
///
/// let points = [0.0, 1.0, 2.0, 50.0, 60.0, 70.0];
/// let options = GaussianMixtureOptions::default();
/// let fit = gaussian_mixture(&points, 1, Components::Exactly(2), &options, Control::NONE)?;
/// assert_eq!(fit.labels, [0, 0, 0, 1, 1, 1]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// Fails in the same cases as [`kmeans()`].
pub fn gaussian_mixture<T: Sample>(
    points: &[T],
    dims: usize,
    components: Components,
    options: &GaussianMixtureOptions,
    control: Control,
) -> Result<MixtureFit> {
    let (min_components, _) = options.validate(components)?;
    let (normalization, columns) = PointNormalization::fit_transform(points, dims, control)?;
    let point_count = columns[0].len();
    require_enough_points("components", min_components, point_count)?;

    let scale = normalization.scale;
    let normalize_variance =
        |variance: f64| (variance * scale * scale).min(MAX_NORMALIZED_REGULARIZATION);
    let regularization = options.regularization.map(normalize_variance);
    let options = GaussianMixtureOptions { regularization, ..options.clone() };
    let mut fit = select_mixture(&columns, components, &options, control.for_stage(0.0, 0.95))?;

    let log_densities = fit.mixture.compute_log_densities(&columns, control)?;
    let log_density_sum: f64 = log_densities.into_iter().map(f64::from).sum();
    fit.log_likelihood =
        log_density_sum / point_count as f64 + normalization.compute_log_jacobian();
    let observation_count = options.count_observations(point_count, &fit.mixture.structure);
    let description_length = fit.compute_description_length(observation_count);

    let mut labels = fit.mixture.predict_labels(&columns, control.for_stage(0.95, 1.0))?;
    let mixture = fit.mixture.sort_by_first_occurrence(&mut labels)?;
    Ok(MixtureFit {
        gaussians: normalization.denormalize_gaussians(mixture.gaussians())?,
        labels,
        log_likelihood: fit.log_likelihood,
        description_length,
        n_iter: fit.iteration_count,
        converged: fit.converged,
    })
}

fn require_enough_points(
    name: &'static str,
    cluster_count: usize,
    point_count: usize,
) -> Result<()> {
    let expected = format_args!("between 1 and the number of points ({point_count})");
    require((1..=point_count).contains(&cluster_count), name, cluster_count, expected)
}

/// A mixture and the points to evaluate it at. [`Gaussians::predict`] creates it.
///
/// ```
/// # use partita::{Control, cluster::Gaussians};
/// # let weights = vec![0.5, 0.5];
/// # let mixture = Gaussians { weights, means: vec![0.0, 10.0], covariances: vec![1.0, 1.0] };
/// // `mixture` has unit-variance components at 0 and 10.
/// let prediction = mixture.predict(&[1.0, 30.0], 1, Control::NONE)?;
/// assert_eq!(prediction.labels(Control::NONE)?, [0, 1]);
/// assert!(prediction.log_densities(Control::NONE)?[1] < -100.0);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Prediction {
    mixture: Mixture,
    columns: Vec<Vec<f32>>,
    log_jacobian: f64,
}

impl Gaussians {
    /// Prepares to evaluate the mixture at `points`, which are rows of `dims` values.
    ///
    /// ```
    /// # use partita::{Control, cluster::Gaussians};
    /// # let weights = vec![0.5, 0.5];
    /// # let mixture = Gaussians { weights, means: vec![0.0, 10.0], covariances: vec![1.0, 1.0] };
    /// // `mixture` has unit-variance components at 0 and 10.
    /// assert_eq!(mixture.predict(&[2u8, 8], 1, Control::NONE)?.labels(Control::NONE)?, [0, 1]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if the lengths are inconsistent, a value is not finite, an allocation fails, or the
    /// call is canceled.
    pub fn predict<T: Sample>(
        &self,
        points: &[T],
        dims: usize,
        control: Control,
    ) -> Result<Prediction> {
        self.validate(dims)?;
        let max_standard_deviation = self.covariances.iter().copied().fold(0.0, f64::max).sqrt();
        let normalization =
            PointNormalization::from_model(&self.means, dims, max_standard_deviation)?;
        let structure = CovarianceStructure::new(&Covariance::Full, vec![0.0; dims])?;
        let mixture = Mixture::new(structure, normalization.normalize_gaussians(self)?)?;
        let (columns, _) = normalization.normalize_to_columns(points, control)?;
        Ok(Prediction { mixture, columns, log_jacobian: normalization.compute_log_jacobian() })
    }
}

impl Prediction {
    /// Returns the index of each point's most probable component.
    ///
    /// ```
    /// # use partita::{Control, cluster::Gaussians};
    /// # let weights = vec![0.5, 0.5];
    /// # let mixture = Gaussians { weights, means: vec![0.0, 10.0], covariances: vec![1.0, 1.0] };
    /// // `mixture` has unit-variance components at 0 and 10.
    /// assert_eq!(mixture.predict(&[5.1, 4.9], 1, Control::NONE)?.labels(Control::NONE)?, [1, 0]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if an allocation fails or the call is canceled.
    pub fn labels(&self, control: Control) -> Result<Vec<u32>> {
        self.mixture.predict_labels(&self.columns, control)
    }

    /// Returns the responsibilities: one row for each point, with the posterior probability of each
    /// component.
    ///
    /// ```
    /// # use partita::{Control, cluster::Gaussians};
    /// # let weights = vec![0.5, 0.5];
    /// # let mixture = Gaussians { weights, means: vec![0.0, 10.0], covariances: vec![1.0, 1.0] };
    /// // `mixture` has unit-variance components at 0 and 10.
    /// let probabilities = mixture.predict(&[5.0], 1, Control::NONE)?.ownerships(Control::NONE)?;
    /// assert!(probabilities.iter().all(|probability| (probability - 0.5).abs() < 1e-4));
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if an allocation fails or the call is canceled.
    pub fn ownerships(&self, control: Control) -> Result<Vec<f32>> {
        self.mixture.compute_responsibilities(&self.columns, control)
    }

    /// Returns the natural logarithm of the mixture's density at each point.
    ///
    /// ```
    /// # use partita::{Control, cluster::Gaussians};
    /// # let weights = vec![0.5, 0.5];
    /// # let mixture = Gaussians { weights, means: vec![0.0, 10.0], covariances: vec![1.0, 1.0] };
    /// // `mixture` has unit-variance components at 0 and 10.
    /// let prediction = mixture.predict(&[0.0, 2.0], 1, Control::NONE)?;
    /// let log_densities = prediction.log_densities(Control::NONE)?;
    /// assert!((log_densities[0] - log_densities[1] - 2.0).abs() < 1e-4);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if an allocation fails or the call is canceled.
    pub fn log_densities(&self, control: Control) -> Result<Vec<f32>> {
        let mut log_densities = self.mixture.compute_log_densities(&self.columns, control)?;
        log_densities.iter_mut().for_each(|log_density| *log_density += self.log_jacobian as f32);
        Ok(log_densities)
    }
}
