//! An image that owns its samples, through which computed planes become the input of a method.

use super::{Planes, SampleSlice};
use crate::{Grid, ImageView, Result, memory};

/// The bands of [`Planes`] in one buffer, which an [`ImageView`] can borrow.
///
/// ```
/// use partita::features::{FeatureOptions, OwnedImage, stack};
/// use partita::{Control, ImageView};
///
/// let image = ImageView::interleaved(&[0u8, 0, 255], &[1, 3], 1)?;
/// let options = FeatureOptions::default().with_texture(0.0).with_position(10.0);
/// let features: OwnedImage = stack(&image, &[], &options, Control::NONE)?.into_image()?;
/// assert_eq!(features.view().grid().shape(), [1, 3]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct OwnedImage {
    grid: Grid,
    /// One plane after another.
    samples: Vec<f32>,
}

impl Planes {
    /// Moves the planes into an image that any method accepts. A single plane is not copied.
    ///
    /// ```
    /// use partita::features::{FeatureOptions, stack};
    /// use partita::{Control, ImageView, methods::kmeans};
    ///
    /// let image = ImageView::interleaved(&[0u8, 0, 255, 255], &[1, 4], 1)?;
    /// let options = FeatureOptions::default().with_texture(0.0).with_position(10.0);
    /// let features = stack(&image, &[], &options, Control::NONE)?.into_image()?;
    /// let labels = kmeans(&features.view(), 2, &Default::default(), Control::NONE)?;
    /// assert_eq!(labels.ids(), [1, 1, 2, 2]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an allocation fails.
    pub fn into_image(self) -> Result<OwnedImage> {
        let mut bands = self.bands.into_iter();
        let mut samples = bands.next().unwrap_or_default();
        memory::reserve(&mut samples, bands.len() * self.grid.pixels())?;
        for band in bands {
            samples.extend_from_slice(&band);
        }
        Ok(OwnedImage { grid: self.grid, samples })
    }
}

impl OwnedImage {
    /// Returns a view with the mask and spacing of the planes. Its range is
    /// [`Unscaled`](crate::DataRange::Unscaled), and its bands have no color interpretation.
    ///
    /// ```
    /// # use partita::{Control, ImageView, features::PreparedImage};
    /// let image = ImageView::interleaved(&[0.0, 1.0, 0.5, f32::NAN, 1.0, 0.0], &[1, 3], 2)?;
    /// let planes = PreparedImage::new(&image, Control::NONE)?.planes(Control::NONE)?;
    /// let owned = planes.clone().into_image()?;
    /// let prepared = PreparedImage::new(&owned.view(), Control::NONE)?;
    /// assert_eq!(prepared.planes(Control::NONE)?, planes);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn view(&self) -> ImageView<'_> {
        let band_count = self.samples.len() / self.grid.pixels();
        ImageView::from_planar(SampleSlice::F32(&self.samples), &self.grid, band_count)
    }
}
