//! Oversegmentation into superpixels.

pub(crate) mod slic;
pub(super) mod watershed;
