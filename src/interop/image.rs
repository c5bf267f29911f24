//! Conversions from and to the buffers of the `image` crate.

use std::ops::Deref;

use image::{DynamicImage, ImageBuffer, Luma, Pixel, RgbImage};

use crate::error::require;
use crate::features::Planes;
use crate::regions::RenderedImage;
use crate::{Control, Error, Grid, ImageView, Labels, Result, Sample, memory};

/// Borrows the color channels of a buffer. Alpha is not a band, and fully transparent pixels are
/// nodata. Fails if the buffer is empty or too large. Requires the `image` feature.
///
/// ```
/// use partita::{Control, ImageView, methods::potts};
///
/// let pixels = vec![10u8, 255, 10, 0, 200, 128];
/// let photo = image::GrayAlphaImage::from_raw(3, 1, pixels).unwrap();
/// assert_eq!(potts(&ImageView::try_from(&photo)?, 0.1, Control::NONE)?.ids(), [1, 0, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
impl<'a, P, Container> TryFrom<&'a ImageBuffer<P, Container>> for ImageView<'a>
where
    P: Pixel<Subpixel: Sample>,
    Container: Deref<Target = [P::Subpixel]>,
{
    type Error = Error;

    fn try_from(buffer: &'a ImageBuffer<P, Container>) -> Result<Self> {
        let shape = [buffer.height() as usize, buffer.width() as usize];
        let channel_count = usize::from(P::CHANNEL_COUNT);
        let band_count = channel_count - usize::from(P::HAS_ALPHA);
        let strides = [shape[1] * channel_count, channel_count];
        let samples: &[P::Subpixel] = buffer;
        let view = Self::strided(samples, &shape, &strides, band_count, 1)?;
        if !P::HAS_ALPHA {
            return Ok(view);
        }
        let pixels = samples.chunks_exact(channel_count).take(view.grid.pixels());
        let mask = memory::collect(pixels.map(|pixel| Sample::to_f64(pixel[band_count]) != 0.0))?;
        Ok(Self { grid: view.grid.with_mask(mask)?, ..view })
    }
}

/// Borrows a decoded image in its own sample type, like the buffer inside it. Requires the `image`
/// feature.
///
/// ```
/// let photo = image::DynamicImage::new_rgb16(64, 48);
/// assert_eq!(partita::ImageView::try_from(&photo)?.grid().shape(), [48, 64]);
/// # Ok::<(), partita::Error>(())
/// ```
impl<'a> TryFrom<&'a DynamicImage> for ImageView<'a> {
    type Error = Error;

    fn try_from(image: &'a DynamicImage) -> Result<Self> {
        match image {
            DynamicImage::ImageLuma8(buffer) => buffer.try_into(),
            DynamicImage::ImageLumaA8(buffer) => buffer.try_into(),
            DynamicImage::ImageRgb8(buffer) => buffer.try_into(),
            DynamicImage::ImageRgba8(buffer) => buffer.try_into(),
            DynamicImage::ImageLuma16(buffer) => buffer.try_into(),
            DynamicImage::ImageLumaA16(buffer) => buffer.try_into(),
            DynamicImage::ImageRgb16(buffer) => buffer.try_into(),
            DynamicImage::ImageRgba16(buffer) => buffer.try_into(),
            DynamicImage::ImageRgb32F(buffer) => buffer.try_into(),
            DynamicImage::ImageRgba32F(buffer) => buffer.try_into(),
            _ => {
                let actual = format_args!("{:?}", image.color());
                Err(Error::invalid_argument("image", actual, "gray or RGB, with optional alpha"))
            }
        }
    }
}

/// Wraps the `samples` of the argument `name`, which must be 2-D.
fn create_buffer<P: Pixel>(
    name: &'static str,
    grid: &Grid,
    samples: Vec<P::Subpixel>,
) -> Result<ImageBuffer<P, Vec<P::Subpixel>>> {
    let buffer = match *grid.shape() {
        [height, width] => ImageBuffer::from_raw(width as u32, height as u32, samples),
        _ => None,
    };
    buffer.ok_or_else(|| {
        Error::invalid_argument(name, format_args!("shape {:?}", grid.shape()), "2-D")
    })
}

/// Copies the ids into a 16-bit gray image, which PNG and TIFF can store. Fails if the labels are
/// 3-D or have more than 65,535 regions. Requires the `image` feature.
///
/// ```
/// use image::{ImageBuffer, Luma};
///
/// let labels = partita::Labels::new(&[1, 3], vec![1, 1, 2])?;
/// let gray = ImageBuffer::<Luma<u16>, _>::try_from(&labels)?;
/// assert_eq!(gray[(2, 0)], Luma([2]));
/// # Ok::<(), partita::Error>(())
/// ```
impl TryFrom<&Labels> for ImageBuffer<Luma<u16>, Vec<u16>> {
    type Error = Error;

    fn try_from(labels: &Labels) -> Result<Self> {
        let actual = format_args!("{} regions", labels.count());
        require(u16::try_from(labels.count()).is_ok(), "labels", actual, "at most 65535 regions")?;
        let ids = memory::collect(labels.ids().iter().map(|&id| id as u16))?;
        create_buffer("labels", labels.grid(), ids)
    }
}

/// Moves the pixels into an RGB image. Fails if they are 3-D. Requires the `image` feature.
///
/// ```
/// # use partita::{Control, ImageView, regions::RenderedImage};
/// let photo = image::RgbImage::from_fn(3, 2, |x, y| image::Rgb([x as u8, y as u8, 7]));
/// let rendered = RenderedImage::new(&ImageView::try_from(&photo)?, Control::NONE)?;
/// assert_eq!(image::RgbImage::try_from(rendered)?, photo);
/// # Ok::<(), partita::Error>(())
/// ```
impl TryFrom<RenderedImage> for RgbImage {
    type Error = Error;

    fn try_from(image: RenderedImage) -> Result<Self> {
        let grid = image.grid().clone();
        create_buffer("image", &grid, image.into_pixels().into_flattened())
    }
}

/// Copies the planes into an `f32` image, without scaling. Fails unless they are 2-D, with one band
/// for each channel of `P`. Requires the `image` feature.
///
/// ```
/// # use partita::{Control, ImageView, features::PreparedImage};
/// use image::{ImageBuffer, Luma, Rgb32FImage};
///
/// let image = ImageView::interleaved(&[10u8, 20], &[1, 2], 1)?;
/// let planes = PreparedImage::new(&image, Control::NONE)?.planes(Control::NONE)?;
/// assert_eq!(ImageBuffer::<Luma<f32>, _>::try_from(&planes)?[(1, 0)], Luma([20.0]));
/// assert!(Rgb32FImage::try_from(&planes).is_err());
/// # Ok::<(), partita::Error>(())
/// ```
impl<P: Pixel<Subpixel = f32>> TryFrom<&Planes> for ImageBuffer<P, Vec<f32>> {
    type Error = Error;

    fn try_from(planes: &Planes) -> Result<Self> {
        let band_count = planes.bands().len();
        let actual = format_args!("{band_count} bands");
        let expected = format_args!("{} bands", P::CHANNEL_COUNT);
        require(band_count == usize::from(P::CHANNEL_COUNT), "planes", actual, expected)?;
        create_buffer("planes", planes.grid(), planes.interleaved(Control::NONE)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rejects_unrepresentable_labels() -> Result<()> {
        let volume = Labels::new(&[2, 1, 1], vec![1, 2])?;
        let many_regions = Labels::new(&[256, 256], (1..=1 << 16).collect())?;
        for labels in [volume, many_regions] {
            let result = ImageBuffer::<Luma<u16>, _>::try_from(&labels);
            assert!(matches!(result, Err(Error::InvalidArgument { name: "labels", .. })));
        }
        Ok(())
    }
}
