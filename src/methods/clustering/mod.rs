//! Segmentation by clustering pixels in a feature space.

pub(super) mod blobworld;
pub(super) mod gaussian_mixture;
pub(super) mod kmeans;
pub(super) mod pixel_features;
