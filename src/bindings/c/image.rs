//! The image descriptor of the C interface.

use super::array::Array;
use super::checked_array::{ArrayContent, CheckedArray};
use super::pointers::borrow_pointer;
use crate::{DataRange, ImageView, Result};

/// An image's samples and metadata. Initialize it with `partita_image`.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct Image {
    /// The samples, with any number of bands. A pixel with a NaN or infinite sample is nodata. They
    /// are read in place, unless a stride is negative or the type is `PARTITA_TYPE_I32`.
    pub samples: Array,
    /// The validity mask, which is ignored if `mask.data` is NULL. A pixel where it is 0 is nodata:
    /// it gets label 0 and affects no other pixel.
    pub mask: Array,
    /// The pixel spacing along each axis of `samples.shape`. Only the ratios matter.
    pub spacing: [f64; 3],
    /// The minimum and maximum of the data range. Two zeros select 0 to 255 for `uint8_t`, 0 to 1
    /// for floats within that range, and otherwise the range of the valid pixels without hot
    /// pixels.
    pub data_range: [f64; 2],
    /// Whether to rescale the samples. Use 0 for features, which have no data range or color space.
    pub rescale: i32,
    /// Whether three bands are sRGB, in that order, and a constant fourth band is padding.
    pub color: i32,
}

/// Describes an image with no mask, isotropic spacing, an automatic data range, and `color` set.
#[unsafe(no_mangle)]
pub extern "C" fn partita_image(samples: Array) -> Image {
    let mask = Array::default();
    Image { samples, mask, spacing: [1.0; 3], data_range: [0.0; 2], rescale: 1, color: 1 }
}

/// An [`Image`] whose arrays are validated.
pub(super) struct CheckedImage {
    samples: CheckedArray,
    mask: Option<CheckedArray>,
    spacing: [f64; 3],
    range: DataRange,
    is_color: bool,
}

impl CheckedImage {
    pub(super) unsafe fn from_pointer(image: *const Image) -> Result<Self> {
        let image = borrow_pointer("image", image)?;
        let samples = CheckedArray::new("samples", &image.samples)?;
        let mask = if image.mask.data.is_null() {
            None
        } else {
            Some(CheckedArray::new_plane("mask", &image.mask, samples.shape(), ArrayContent::Mask)?)
        };
        let range = match image.data_range {
            _ if image.rescale == 0 => DataRange::Unscaled,
            [0.0, 0.0] => DataRange::Auto,
            [low, high] => DataRange::Between(low, high),
        };
        Ok(Self { samples, mask, spacing: image.spacing, range, is_color: image.color != 0 })
    }

    pub(super) fn shape(&self) -> &[usize] {
        self.samples.shape()
    }

    /// Calls `job` with a view of the image. The view does not outlive `job`, so an output may
    /// overwrite the image afterward.
    pub(super) fn with_view<T>(&self, job: impl FnOnce(&ImageView) -> Result<T>) -> Result<T> {
        job(&self.to_view(&mut Vec::new())?)
    }

    fn to_view<'a>(&'a self, buffer: &'a mut Vec<u64>) -> Result<ImageView<'a>> {
        let mut view = self.samples.to_view(buffer)?;
        if let Some(mask) = &self.mask {
            view = view.with_mask(&mask.read_mask()?)?;
        }
        let view = view.with_spacing(&self.spacing[..self.shape().len()])?;
        Ok(view.with_range(self.range)?.with_color(self.is_color))
    }
}
