//! Conversions from and to the arrays of the `ndarray` crate.

use ndarray::{ArrayD, ArrayRef, Dimension};

use crate::error::require;
use crate::features::Planes;
use crate::regions::RenderedImage;
use crate::{Control, Error, ImageView, Labels, Result, Sample};

impl<'a> ImageView<'a> {
    /// Borrows an array of shape `(height, width)` or `(depth, height, width)` as an image with one
    /// band. Requires the `ndarray` feature.
    ///
    /// ```
    /// use ndarray::{ArrayD, array};
    /// use partita::{Control, ImageView, methods::potts};
    ///
    /// let gray = array![[0u8, 0, 0], [255, 255, 255]];
    /// let transposed = gray.t();
    /// let labels = potts(&ImageView::from_array(&transposed)?, 0.1, Control::NONE)?;
    /// assert_eq!(ArrayD::from(labels), array![[1, 2], [1, 2], [1, 2]].into_dyn());
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `array` is empty, has another number of axes, or is not contiguous with positive strides.
    /// The axes may be in any order. `as_standard_layout` copies a cropped or flipped array.
    pub fn from_array<T: Sample, D: Dimension>(array: &'a ArrayRef<T, D>) -> Result<Self> {
        let (samples, strides) = borrow_samples(array, array.ndim())?;
        Self::strided(samples, array.shape(), &strides, 1, 1)
    }

    /// Borrows an array of shape `(height, width, bands)` or `(depth, height, width, bands)`.
    /// Requires the `ndarray` feature.
    ///
    /// ```
    /// use ndarray::Array3;
    /// use partita::ImageView;
    ///
    /// let channels_first = Array3::<f32>::zeros((3, 48, 64));
    /// let channels_last = channels_first.view().permuted_axes([1, 2, 0]);
    /// assert_eq!(ImageView::from_array_with_bands(&channels_last)?.grid().shape(), [48, 64]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Self::from_array`].
    pub fn from_array_with_bands<T: Sample, D: Dimension>(
        array: &'a ArrayRef<T, D>,
    ) -> Result<Self> {
        let ndim = array.ndim().saturating_sub(1);
        let (samples, strides) = borrow_samples(array, ndim)?;
        let shape = array.shape();
        Self::strided(samples, &shape[..ndim], &strides[..ndim], shape[ndim], strides[ndim])
    }
}

/// Returns the samples in memory order, and the stride of each axis.
fn borrow_samples<T, D: Dimension>(
    array: &ArrayRef<T, D>,
    spatial_ndim: usize,
) -> Result<(&[T], Vec<usize>)> {
    let is_image = matches!(spatial_ndim, 2 | 3) && !array.is_empty();
    let actual = format_args!("shape {:?}", array.shape());
    require(is_image, "array", actual, "non-empty, with 2 or 3 spatial axes")?;
    // An axis of length 1 may have any stride.
    let convert_stride = |(&len, &stride): (&usize, &isize)| {
        if len == 1 { Some(0) } else { usize::try_from(stride).ok() }
    };
    let strides = array.shape().iter().zip(array.strides()).map(convert_stride).collect();
    array.as_slice_memory_order().zip(strides).ok_or_else(|| {
        let actual = format_args!("shape {:?} and strides {:?}", array.shape(), array.strides());
        Error::invalid_argument("array", actual, "contiguous, with positive strides")
    })
}

fn create_array<T>(shape: &[usize], values: Vec<T>) -> ArrayD<T> {
    ArrayD::from_shape_vec(shape, values).expect("a result has a value for each pixel and band")
}

/// Moves the ids into an array of the image's shape. Requires the `ndarray` feature.
///
/// ```
/// let labels = partita::Labels::new(&[2, 2], vec![1, 1, 2, 1])?;
/// assert_eq!(ndarray::ArrayD::from(labels)[[1, 0]], 2);
/// # Ok::<(), partita::Error>(())
/// ```
impl From<Labels> for ArrayD<u32> {
    fn from(labels: Labels) -> Self {
        let shape = labels.grid().shape().to_vec();
        create_array(&shape, labels.into_ids())
    }
}

/// Moves the pixels into an array whose last axis is red, green and blue. Requires the `ndarray`
/// feature.
///
/// ```
/// # use partita::{Control, ImageView, regions::RenderedImage};
/// let image = ImageView::interleaved(&[10u8, 20], &[1, 2], 1)?;
/// let array = ndarray::ArrayD::from(RenderedImage::new(&image, Control::NONE)?);
/// assert_eq!(array, ndarray::array![[[10, 10, 10], [20, 20, 20]]].into_dyn());
/// # Ok::<(), partita::Error>(())
/// ```
impl From<RenderedImage> for ArrayD<u8> {
    fn from(image: RenderedImage) -> Self {
        let shape = [image.grid().shape(), &[3]].concat();
        create_array(&shape, image.into_pixels().into_flattened())
    }
}

/// Copies the planes into an array whose last axis is the bands. Fails if the allocation does.
/// Requires the `ndarray` feature.
///
/// ```
/// # use partita::{Control, ImageView, features::PreparedImage};
/// let image = ImageView::interleaved(&[1u8, 2, 3, 4], &[1, 2], 2)?;
/// let planes = PreparedImage::new(&image, Control::NONE)?.planes(Control::NONE)?;
/// let array = ndarray::ArrayD::try_from(&planes)?;
/// assert_eq!(array, ndarray::array![[[1.0, 2.0], [3.0, 4.0]]].into_dyn());
/// # Ok::<(), partita::Error>(())
/// ```
impl TryFrom<&Planes> for ArrayD<f32> {
    type Error = Error;

    fn try_from(planes: &Planes) -> Result<Self> {
        let shape = [planes.grid().shape(), &[planes.bands().len()]].concat();
        Ok(create_array(&shape, planes.interleaved(Control::NONE)?))
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array, Array2, Axis, arr0, s};

    use super::*;
    use crate::features::PreparedImage;

    #[test]
    fn permuted_axes_round_trip() -> Result<()> {
        let array = Array::from_iter(0..120u8).into_shape_with_order((2, 3, 4, 5)).unwrap();
        for axes in [[0, 1, 2, 3], [3, 2, 1, 0], [1, 2, 3, 0], [2, 0, 3, 1]] {
            let permuted = array.view().permuted_axes(axes);
            let image = ImageView::from_array_with_bands(&permuted)?.with_color(false);
            let planes = PreparedImage::new(&image, Control::NONE)?.planes(Control::NONE)?;
            assert_eq!(ArrayD::try_from(&planes)?, permuted.mapv(f32::from).into_dyn());
        }
        Ok(())
    }

    #[test]
    fn rejects_unsupported_arrays() {
        let array = Array2::<u8>::zeros((4, 4));
        let mut flipped = array.view();
        flipped.invert_axis(Axis(0));
        assert!(ImageView::from_array(&flipped).is_err());
        assert!(ImageView::from_array(&array.slice(s![.., ..2])).is_err());
        assert!(ImageView::from_array(&array.slice(s![..0, ..])).is_err());
        assert!(ImageView::from_array_with_bands(&array).is_err());
        assert!(ImageView::from_array_with_bands(&arr0(0u8)).is_err());
    }
}
