//! Per-pixel features: conversion of input samples, filters, and pixel affinities.

pub(crate) mod affinity;
pub(crate) mod affinity_metric;
pub(crate) mod boundary_map;
mod coordinates;
mod filter_bank;
mod gaussian_filter;
mod gradient;
mod pca;
pub(crate) mod pixel_graph;
mod resample;
mod stack;

pub use affinity::{AffinityOptions, affinity};
pub use affinity_metric::FeatureMetric;
pub use filter_bank::FilterBankOptions;
pub(crate) use resample::Alignment;
pub use stack::{FeatureOptions, stack};

pub use crate::image::{ColorSpace, OwnedImage, Planes, PreparedImage};
