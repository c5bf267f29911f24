//! k-means, Gaussian mixtures and mean shift for points in any number of dimensions.

mod batches;
pub(crate) mod kmeans;
mod kmeans_plus_plus;
mod label_order;
pub(crate) mod mean_shift;
mod median;
pub(crate) mod mixture;
mod nearest_center;
mod normalization;
pub(crate) mod points;
mod row_major;
mod sample;
mod tile;

pub use kmeans::KMeansOptions;
pub use mean_shift::{Bandwidth, Kernel, KernelDensity, ModeSearchOptions, Modes};
pub use mixture::{Components, Covariance, GaussianMixtureOptions, Gaussians};
pub use row_major::{Clusters, MixtureFit, Prediction, gaussian_mixture, kmeans, nearest_centers};
