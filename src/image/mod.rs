//! Images at each stage before filtering: a borrowed view, its validated form, and planar floats.

pub(crate) mod color;
pub(crate) mod nodata;
mod owned_image;
pub(crate) mod planes;
mod prepared_image;
mod range;
#[cfg(feature = "python")]
pub(crate) mod range_histogram;
mod view;

pub use color::ColorSpace;
pub(crate) use color::MAX_INTENSITY;
pub use owned_image::OwnedImage;
pub use planes::Planes;
pub(crate) use planes::zero_nodata;
pub use prepared_image::PreparedImage;
pub use view::{DataRange, ImageView, Sample};
pub(crate) use view::{SampleSlice, convert_samples, with_samples};
