//! Conversions between this crate's images and results, and the types of other crates.

#[cfg(feature = "image")]
mod image;
mod labels;
#[cfg(feature = "ndarray")]
mod ndarray;
