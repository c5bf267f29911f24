//! The crate's error type, and argument validation.

use std::fmt::Display;

/// The result type of every fallible function in this crate.
///
/// ```
/// # use partita::ImageView;
/// fn view_thumbnail(gray: &[u8]) -> partita::Result<ImageView<'_>> {
///     ImageView::interleaved(gray, &[8, 8], 1)
/// }
/// assert!(view_thumbnail(&[0; 64]).is_ok());
/// assert!(view_thumbnail(&[]).is_err());
/// ```
pub type Result<T> = std::result::Result<T, Error>;

/// The reason that a call failed. A `name` is that of a parameter or of a field of its options.
///
/// ```
/// # use partita::{Error, ImageView};
/// let error = ImageView::interleaved(&[0u8; 5], &[2, 3], 1).unwrap_err();
/// assert_eq!(error, Error::LengthMismatch { name: "samples", actual: 5, expected: 6 });
/// assert_eq!(error.to_string(), "samples must be of length 6, got length 5");
/// ```
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument is invalid, for a reason that has no variant of its own.
    #[error("{name} must be {expected}, got {actual}")]
    InvalidArgument {
        /// The parameter's name.
        name: &'static str,
        /// A description of the value that was passed.
        actual: String,
        /// A description of the valid values.
        expected: String,
    },
    /// A slice has the wrong length.
    #[error("{name} must be of length {expected}, got length {actual}")]
    LengthMismatch {
        /// The parameter's name.
        name: &'static str,
        /// The length that was passed.
        actual: usize,
        /// The required length.
        expected: usize,
    },
    /// An image does not have the shape of the one that it accompanies.
    #[error("{name} must be of the image's shape {expected:?}, got shape {actual:?}")]
    ShapeMismatch {
        /// The parameter's name.
        name: &'static str,
        /// The shape that was passed.
        actual: Vec<usize>,
        /// The required shape.
        expected: Vec<usize>,
    },
    /// A slice contains NaN or infinity.
    #[error("{name} must be finite, got {value} {}", describe_position(*index, *row))]
    NonFinite {
        /// The parameter's name.
        name: &'static str,
        /// The first value that is not finite.
        value: f64,
        /// Its index in the slice.
        index: usize,
        /// Its row, if the slice is a row-major matrix such as a set of points.
        row: Option<usize>,
    },
    /// Weights or costs that may be infinite contain NaN.
    #[error("{name} must be a number, got NaN at index {index}")]
    NotANumber {
        /// The parameter's name.
        name: &'static str,
        /// The index of the node or edge.
        index: usize,
    },
    /// A slice of node indices or labels contains one that is too large.
    #[error("{name} must be less than {limit}, got {value} at index {index}")]
    IndexOutOfBounds {
        /// The parameter's name.
        name: &'static str,
        /// The first value that is too large.
        value: usize,
        /// Its index in the flattened slice.
        index: usize,
        /// The exclusive upper bound.
        limit: usize,
    },
    /// The bytes of a model are not a boundary network that this version can load.
    #[error("the model must be {expected}, got {actual}")]
    InvalidModel {
        /// A description of what the bytes contain.
        actual: String,
        /// A description of a valid model.
        expected: String,
    },
    /// The input has more elements than the index type can address.
    #[error(
        "{count} {element_kind} are more than the limit of {limit}: segment the input in tiles"
    )]
    TooLarge {
        /// The kind of element, in the plural, such as "pixels".
        element_kind: &'static str,
        /// The number of elements in the input.
        count: u128,
        /// The maximum number of elements.
        limit: u64,
    },
    /// An allocation failed.
    #[error("could not allocate {bytes} bytes")]
    OutOfMemory {
        /// The requested size.
        bytes: usize,
    },
    /// An eigen-solver did not reach its tolerance.
    #[error(
        "the eigenvectors did not converge in {iterations} iterations: increase max_iter or tolerance"
    )]
    NotConverged {
        /// The number of iterations that were run.
        iterations: usize,
    },
    /// Rounding errors made a step of an eigen-solve fail.
    #[error("{operation} failed numerically")]
    NumericalFailure {
        /// A description of the step.
        operation: &'static str,
    },
    /// [`Monitor::cancel`](crate::Monitor::cancel) was called.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// Creates an error that prints as "`name` must be `expected`, got `actual`".
    pub(crate) fn invalid_argument(
        name: &'static str,
        actual: impl Display,
        expected: impl Display,
    ) -> Self {
        Self::InvalidArgument { name, actual: actual.to_string(), expected: expected.to_string() }
    }

    /// Replaces the parameter name `old` with `new`, for a caller that knows it by another name.
    #[cfg(any(feature = "python", test))]
    pub(crate) fn rename_argument(mut self, old: &str, new: &'static str) -> Self {
        if let Self::InvalidArgument { name, .. }
        | Self::LengthMismatch { name, .. }
        | Self::ShapeMismatch { name, .. }
        | Self::NonFinite { name, .. }
        | Self::NotANumber { name, .. }
        | Self::IndexOutOfBounds { name, .. } = &mut self
            && *name == old
        {
            *name = new;
        }
        self
    }
}

fn describe_position(index: usize, row: Option<usize>) -> String {
    match row {
        Some(row) => format!("in row {row}"),
        None => format!("at index {index}"),
    }
}

/// Fails with "`name` must be `expected`, got `actual`" unless `condition` is true.
pub(crate) fn require(
    condition: bool,
    name: &'static str,
    actual: impl Display,
    expected: impl Display,
) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::invalid_argument(name, actual, expected)) }
}

/// Fails unless `value` is finite and at least 0.
pub(crate) fn require_non_negative(
    name: &'static str,
    value: impl Into<f64> + Display + Copy,
) -> Result<()> {
    let is_valid = (0.0..f64::INFINITY).contains(&value.into());
    require(is_valid, name, value, "a finite number of at least 0")
}

/// Fails unless `value` is finite and greater than 0.
pub(crate) fn require_positive(
    name: &'static str,
    value: impl Into<f64> + Display + Copy,
) -> Result<()> {
    let is_valid = value.into() > 0.0 && value.into().is_finite();
    require(is_valid, name, value, "a finite number greater than 0")
}

/// Fails unless `value` is from 0 to 1.
#[inline]
pub(crate) fn require_fraction(
    name: &'static str,
    value: impl Into<f64> + Display + Copy,
) -> Result<()> {
    require((0.0..=1.0).contains(&value.into()), name, value, "from 0 to 1")
}

/// Fails unless `actual_len` equals `expected_len`.
pub(crate) fn require_length(
    name: &'static str,
    actual_len: usize,
    expected_len: usize,
) -> Result<()> {
    if actual_len == expected_len {
        Ok(())
    } else {
        Err(Error::LengthMismatch { name, actual: actual_len, expected: expected_len })
    }
}

/// Fails unless all `indices` are less than `limit`.
pub(crate) fn require_indices_below(
    name: &'static str,
    indices: &[u32],
    limit: usize,
) -> Result<()> {
    // A maximum has no early exit, so it vectorizes.
    let has_invalid = indices.iter().copied().max().is_some_and(|max| max as usize >= limit);
    if has_invalid && let Some(index) = indices.iter().position(|&value| value as usize >= limit) {
        return Err(Error::IndexOutOfBounds { name, value: indices[index] as usize, index, limit });
    }
    Ok(())
}

/// Fails at the first of `values` that is not finite. `row_len` is set for a row-major matrix.
pub(crate) fn require_finite(
    name: &'static str,
    values: impl Iterator<Item = f64>,
    row_len: Option<usize>,
) -> Result<()> {
    let Some((index, value)) = values.enumerate().find(|(_, value)| !value.is_finite()) else {
        return Ok(());
    };
    Err(Error::NonFinite { name, value, index, row: row_len.map(|len| index / len) })
}

/// Fails with [`Error::TooLarge`] if `count` exceeds `limit`. `elements` is a plural noun.
pub(crate) fn require_count_at_most(elements: &'static str, count: u128, limit: u64) -> Result<()> {
    if count <= limit.into() {
        Ok(())
    } else {
        Err(Error::TooLarge { element_kind: elements, count, limit })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_locate_invalid_values() {
        let error = require_indices_below("heads", &[0, 7, 9], 3).unwrap_err();
        assert_eq!(error, Error::IndexOutOfBounds { name: "heads", value: 7, index: 1, limit: 3 });
        let values = [0.0, 1.0, 2.0, f64::NAN];
        let error = require_finite("points", values.into_iter(), Some(2)).unwrap_err();
        assert!(matches!(error, Error::NonFinite { index: 3, row: Some(1), .. }));
        assert_eq!(error.to_string(), "points must be finite, got NaN in row 1");
        let error = require_finite("means", values.into_iter(), None).unwrap_err();
        assert_eq!(error.to_string(), "means must be finite, got NaN at index 3");
    }

    #[test]
    fn renames_only_matching_argument() {
        let error = require_length("sources", 1, 2).unwrap_err();
        assert_eq!(error.clone().rename_argument("limit", "other"), error);
        let renamed = error.rename_argument("sources", "source");
        assert_eq!(renamed.to_string(), "source must be of length 2, got length 1");
    }
}
