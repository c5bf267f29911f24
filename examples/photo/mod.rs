//! Photo loading for the examples, and conversion from the `image` crate's buffers to views.

use image::{DynamicImage, ImageDecoder, ImageReader, ImageResult, Rgb, RgbImage};
use partita::ImageView;

/// Reads the photo at `path` and applies its EXIF orientation. Without a path, generates one.
pub(crate) fn load_photo(path: Option<String>) -> ImageResult<RgbImage> {
    let Some(path) = path else { return Ok(generate_photo()) };
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut photo = DynamicImage::from_decoder(decoder)?;
    photo.apply_orientation(orientation);
    Ok(photo.into_rgb8())
}

/// Borrows the pixels of `photo`. With the `image` feature, `ImageView::try_from` does the same.
pub(crate) fn view_photo(photo: &RgbImage) -> partita::Result<ImageView<'_>> {
    ImageView::interleaved(photo, &[photo.height() as usize, photo.width() as usize], 3)
}

/// Generates a noisy image of a red disk on a blue and green background.
fn generate_photo() -> RgbImage {
    RgbImage::from_fn(96, 64, |x, y| {
        let is_in_disk = x.abs_diff(48).pow(2) + y.abs_diff(32).pow(2) < 18 * 18;
        let color = if is_in_disk {
            [200, 50, 40]
        } else if y < 38 {
            [120, 170, 230]
        } else {
            [60, 140, 60]
        };
        let noise = ((x * 96 + y).pow(2) % 1009 % 16) as u8;
        Rgb(color.map(|value| value + noise))
    })
}
