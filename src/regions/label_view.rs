//! Borrowed views of label images of any integer type.

use super::Labels;
use crate::error::require_length;
use crate::{Grid, Result, memory};

/// A label type that a [`LabelView`] can borrow: any integer of up to 64 bits.
///
/// ```
/// use partita::regions::{Label, LabelView};
///
/// fn view_row<T: Label>(ids: &[T]) -> partita::Result<LabelView<'_>> {
///     LabelView::new(ids, &[1, ids.len()])
/// }
/// assert!(view_row(&[1u8, 2]).is_ok() && view_row(&[-1i64, 1 << 40]).is_ok());
/// ```
pub trait Label: Copy + PartialEq + Into<i128> + Sync {
    #[doc(hidden)]
    fn erase(ids: &[Self]) -> Ids<'_>;
}

macro_rules! label_types {
    ($($variant:ident $type:ty),*) => {
        #[derive(Debug, Clone, Copy)]
        #[expect(unnameable_types, reason = "this seals `Label`")]
        pub enum Ids<'a> {
            $($variant(&'a [$type])),*
        }

        $(impl Label for $type {
            fn erase(ids: &[Self]) -> Ids<'_> {
                Ids::$variant(ids)
            }
        })*

        /// Evaluates `$body` with `$slice` bound to the labels in their concrete type.
        macro_rules! with_ids {
            ($ids:expr, $slice:ident => $body:expr) => {
                match $ids {
                    $($crate::regions::label_view::Ids::$variant($slice) => $body),*
                }
            };
        }
        pub(super) use with_ids;
    };
}
label_types!(U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64);

/// A borrowed 2-D or 3-D label image. A region is the set of pixels with the same nonzero label.
///
/// Labels need not be small or consecutive, and regions need not be connected. Results list regions
/// in ascending order of label, and store labels as `i128`, which can represent every label type.
/// Functions that take a view also accept `&`[`Labels`].
///
/// ```
/// use partita::regions::{LabelView, statistics};
///
/// let labels = LabelView::new(&[7, 7, 0, 1i64 << 40], &[2, 2])?
///     .with_mask(&[true, false, true, true])?
///     .with_spacing(&[10.0, 10.0])?;
/// let table = statistics(&labels, None, partita::Control::NONE)?;
/// assert_eq!((table.labels, table.areas), (vec![7, 1 << 40], vec![100.0, 100.0]));
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct LabelView<'a> {
    pub(super) ids: Ids<'a>,
    pub(super) grid: Grid,
    /// The pixel size along z, y and x. It is absolute, whereas the grid's spacing is relative.
    pub(super) spacing: [f64; 3],
}

impl<'a> LabelView<'a> {
    /// Borrows `ids`, which are in raster order.
    ///
    /// ```
    /// # use partita::{Control, regions::{LabelView, statistics}};
    /// let labels = LabelView::new(&[4u8, 4, 9], &[1, 3])?;
    /// assert_eq!(statistics(&labels, None, Control::NONE)?.labels, [4, 9]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If [`Grid::new`] rejects `shape`, or the length of `ids` does not match `shape`.
    pub fn new<T: Label>(ids: &'a [T], shape: &[usize]) -> Result<Self> {
        let grid = Grid::new(shape)?;
        require_length("labels", ids.len(), grid.pixels())?;
        Ok(Self { ids: T::erase(ids), grid, spacing: [1.0; 3] })
    }

    /// Treats the pixels where `mask` is `false` as nodata, which is equivalent to label 0.
    ///
    /// ```
    /// # use partita::{Control, regions::{LabelView, statistics}};
    /// let labels = LabelView::new(&[4u8, 9], &[1, 2])?.with_mask(&[false, true])?;
    /// assert_eq!(statistics(&labels, None, Control::NONE)?.labels, [9]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the length of `mask` is not the number of pixels.
    pub fn with_mask(self, mask: &[bool]) -> Result<Self> {
        Ok(Self { grid: self.grid.with_mask(memory::copy_slice(mask)?)?, ..self })
    }

    /// Sets the pixel size along each axis, which defines the unit of all measurements.
    ///
    /// ```
    /// # use partita::{Control, regions::{LabelView, statistics}};
    /// let labels = LabelView::new(&[4u8, 4], &[1, 2])?.with_spacing(&[2.0, 3.0])?;
    /// assert_eq!(statistics(&labels, None, Control::NONE)?.areas, [12.0]);
    /// # Ok::<(), partita::Error>(())
    /// ```
    ///
    /// # Errors
    /// If [`Grid::with_spacing`] rejects `spacing`.
    pub fn with_spacing(mut self, spacing: &[f64]) -> Result<Self> {
        self.grid = self.grid.with_spacing(spacing)?;
        self.spacing[3 - spacing.len()..].copy_from_slice(spacing);
        Ok(self)
    }

    /// Returns the area of the face between two neighboring pixels, along z, y and x.
    pub(super) fn compute_face_areas(&self) -> [f64; 3] {
        let [z, y, x] = self.spacing;
        [y * x, z * x, z * y]
    }
}

impl<'a> From<&LabelView<'a>> for LabelView<'a> {
    fn from(view: &LabelView<'a>) -> Self {
        view.clone()
    }
}

impl<'a> From<&'a Labels> for LabelView<'a> {
    fn from(labels: &'a Labels) -> Self {
        Self { ids: Ids::U32(labels.ids()), grid: labels.grid().clone(), spacing: [1.0; 3] }
    }
}
