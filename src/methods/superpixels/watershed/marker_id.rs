//! The integer types of watershed markers.

use crate::Result;
use crate::error::require_indices_below;

/// The type of the markers and of the result of [`seeded_watershed`](super::seeded_watershed):
/// `i32`, or `u32` as in [`Labels::ids`](crate::Labels::ids).
///
/// ```
/// # use partita::{Control, ImageView, Labels, methods::seeded_watershed};
/// let surface = ImageView::interleaved(&[0u8, 1, 9, 0], &[1, 4], 1)?;
/// let markers = Labels::new(&[1, 4], vec![1, 0, 2, 0])?;
/// let ids = seeded_watershed(&surface, markers.ids(), &Default::default(), Control::NONE)?;
/// assert_eq!(ids, [1u32, 1, 2, 2]);
/// # Ok::<(), partita::Error>(())
/// ```
pub trait MarkerId: sealed::Sealed {}

impl MarkerId for i32 {}
impl MarkerId for u32 {}

mod sealed {
    #[expect(unnameable_types, reason = "this seals `MarkerId`")]
    pub trait Sealed: bytemuck::Pod {
        /// Reinterprets `markers`, or fails if that would change a value.
        fn as_signed(markers: &[Self]) -> crate::Result<&[i32]>;
    }
}

impl sealed::Sealed for i32 {
    fn as_signed(markers: &[Self]) -> Result<&[i32]> {
        Ok(markers)
    }
}

impl sealed::Sealed for u32 {
    fn as_signed(markers: &[Self]) -> Result<&[i32]> {
        require_indices_below("markers", markers, 1 << 31)?;
        Ok(bytemuck::cast_slice(markers))
    }
}
