//! Boundary strengths of any sample type.

use crate::Sample;
use crate::image::SampleSlice;

/// Borrowed boundary strengths, in raster order. They are compared with thresholds as `f64`.
///
/// ```
/// use partita::evaluate::{Candidate, MAX_DISTANCE, StrengthMap, score};
/// use partita::{Connectivity, Control, ImageView, methods::single_linkage};
///
/// let ground_truth: Vec<u32> = (0..64).map(|i| i % 8 / 4).collect();
/// let image = ImageView::interleaved(&ground_truth, &[8, 8], 1)?;
/// let hierarchy = single_linkage(&image, Connectivity::Face, Control::NONE)?;
/// let ucm: Vec<f32> = hierarchy.ucm(Control::NONE)?;
/// let candidate = Candidate::Ucm(StrengthMap::new(&ucm), &[0.5]);
/// let scores = score(image.grid(), candidate, &[&ground_truth], MAX_DISTANCE, Control::NONE)?;
/// assert_eq!(scores.regions[0].covering, 1.0);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct StrengthMap<'a>(pub(super) SampleSlice<'a>);

impl<'a> StrengthMap<'a> {
    /// Borrows `strengths`, which are not scaled: thresholds are in their units.
    ///
    /// ```
    /// # use partita::{Control, Grid, evaluate::{Candidate, StrengthMap, score}};
    /// let candidate = Candidate::SoftMap(StrengthMap::new(&[0u8, 200, 0, 0]), &[128.0]);
    /// let scores = score(&Grid::new(&[1, 4])?, candidate, &[&[1, 1, 2, 2]], 0.0, Control::NONE)?;
    /// assert_eq!(scores.boundaries[0].matched_predicted, 1);
    /// # Ok::<(), partita::Error>(())
    /// ```
    pub fn new<T: Sample>(strengths: &'a [T]) -> Self {
        Self(T::erase_type(strengths))
    }
}
