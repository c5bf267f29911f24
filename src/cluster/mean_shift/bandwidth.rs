//! Kernel profiles, bandwidths, and the whitening transform that maps a bandwidth to the unit ball.

use crate::error::{require, require_positive};
use crate::numeric::cholesky::Whitening;
use crate::{Result, memory};

/// A bandwidth matrix is singular if a Cholesky pivot is below this fraction of its diagonal entry.
const MIN_RELATIVE_PIVOT: f64 = 1e-14;

/// The kernel of a density estimate, which determines a sample's weight from its distance.
///
/// ```
/// # use partita::{Control, cluster::{Bandwidth, Kernel, KernelDensity}};
/// let bandwidth = Bandwidth::Scalar(1.0);
/// let evaluate_tail = |kernel| {
///     let density = KernelDensity::new(&[0.0], 1, &bandwidth, kernel, Control::NONE)?;
///     density.evaluate(&[2.0], Control::NONE)
/// };
/// assert_eq!(evaluate_tail(Kernel::Epanechnikov)?, [0.0]);
/// assert!(evaluate_tail(Kernel::Gaussian)?[0] > 0.05);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub enum Kernel {
    /// The Epanechnikov kernel. In the mean shift step, samples closer than the bandwidth have
    /// equal weights and all others have weight 0.
    #[default]
    Epanechnikov,
    /// The Gaussian kernel, whose standard deviation is the bandwidth.
    Gaussian,
}

/// The squared distance, in bandwidths, at which the Gaussian kernel is truncated. The weight there
/// is 1.5e-8.
pub(crate) const GAUSSIAN_SQUARED_CUTOFF: f32 = 36.0;

/// The size of a kernel in each direction.
///
/// ```
/// # use partita::{Control, cluster::{Bandwidth, Kernel, KernelDensity, ModeSearchOptions}};
/// let points = [0.0, 0.0, 5.0, 0.0, 0.0, 5.0];
/// let bandwidth = Bandwidth::PerAxis(vec![10.0, 1.0]);
/// let density = KernelDensity::new(&points, 2, &bandwidth, Kernel::default(), Control::NONE)?;
/// assert_eq!(density.modes(ModeSearchOptions::default(), true, Control::NONE)?.labels, [0, 0, 1]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub enum Bandwidth {
    /// An isotropic bandwidth.
    Scalar(f64),
    /// One bandwidth for each band or coordinate.
    PerAxis(Vec<f64>),
    /// A symmetric positive definite matrix H in row-major order, in squared units like a
    /// covariance. A difference vector d has a length of √(dᵀH⁻¹d) bandwidths.
    Matrix(Vec<f64>),
}

impl Bandwidth {
    /// Returns whether the bandwidth is a scalar or has the size for `dim_count` dimensions.
    pub(crate) fn matches_dim_count(&self, dim_count: usize) -> bool {
        match self {
            Self::Scalar(_) => true,
            Self::PerAxis(values) => values.len() == dim_count,
            Self::Matrix(entries) => Some(entries.len()) == dim_count.checked_mul(dim_count),
        }
    }

    /// Returns the size for an error message.
    fn describe_size(&self) -> String {
        match self {
            Self::Scalar(_) => "a scalar".to_string(),
            Self::PerAxis(values) => format!("{} values", values.len()),
            Self::Matrix(entries) => format!("a matrix of {} entries", entries.len()),
        }
    }
}

impl Whitening {
    /// Validates and factorizes `bandwidth`. `name` is the parameter name for error messages.
    pub(crate) fn new(name: &'static str, bandwidth: &Bandwidth, dim_count: usize) -> Result<Self> {
        let expected =
            format_args!("a scalar, {dim_count} values or a {dim_count} x {dim_count} matrix");
        require(bandwidth.matches_dim_count(dim_count), name, bandwidth.describe_size(), expected)?;
        let diagonal = match bandwidth {
            Bandwidth::Scalar(value) => memory::allocate_filled(*value, dim_count)?,
            Bandwidth::PerAxis(values) => memory::copy_slice(values)?,
            Bandwidth::Matrix(entries) => {
                return Self::from_covariance(name, entries, dim_count, MIN_RELATIVE_PIVOT);
            }
        };
        for &value in &diagonal {
            require_positive(name, value)?;
        }
        Self::from_diagonal(diagonal)
    }
}
