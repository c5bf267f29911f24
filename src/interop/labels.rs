//! Labels as the input of a method.

use crate::image::SampleSlice;
use crate::{ImageView, Labels};

/// Borrows the ids as an unscaled image with one band, and with the labels' mask and spacing.
///
/// ```
/// use partita::{Control, ImageView, Labels, features::PreparedImage};
///
/// let labels = Labels::new(&[1, 3], vec![1, 2, 1])?;
/// let image = ImageView::from(&labels);
/// let planes = PreparedImage::new(&image, Control::NONE)?.planes(Control::NONE)?;
/// assert_eq!(planes.bands(), [[1.0, 2.0, 1.0]]);
/// # Ok::<(), partita::Error>(())
/// ```
impl<'a> From<&'a Labels> for ImageView<'a> {
    fn from(labels: &'a Labels) -> Self {
        Self::from_planar(SampleSlice::U32(labels.ids()), labels.grid(), 1)
    }
}
