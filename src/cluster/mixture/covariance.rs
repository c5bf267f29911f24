//! Block-diagonal covariance matrices: estimation, regularization and Cholesky factorization.

use std::ops::RangeInclusive;

use crate::cluster::tile::MIN_BLOCKED_DIMS;
use crate::error::require;
use crate::numeric::cholesky::Whitening;
use crate::{Result, memory};

/// The relative error assumed for a second moment, which is summed in single precision.
const RELATIVE_MOMENT_ERROR: f64 = 1e-6;

/// The lower bound on variances, which keeps whitened `f32` values finite.
const MIN_VARIANCE: f64 = 1e-30;

/// The covariance type, which determines the dimensions that may be correlated in a component.
///
/// ```
/// # use partita::{Control, cluster::{Components, Covariance, GaussianMixtureOptions, gaussian_mixture}};
/// let correlated = [0.0, 0.0, 1.0, 1.0, 2.0, 2.0];
/// let options = GaussianMixtureOptions::default().with_covariance(Covariance::Diagonal);
/// let fit = gaussian_mixture(&correlated, 2, Components::Exactly(1), &options, Control::NONE)?;
/// assert_eq!(fit.gaussians.covariances[1..3], [0.0, 0.0]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash, Default)]
pub enum Covariance {
    /// A full matrix: all dimensions may be correlated.
    #[default]
    Full,
    /// A diagonal matrix: all dimensions are independent.
    Diagonal,
    /// A block-diagonal matrix with these block sizes, which sum to the number of dimensions.
    Blocks(Vec<usize>),
}

/// The block structure and the regularization of a mixture's covariance matrices.
///
/// The *free entries* of a matrix are those of its lower triangle that lie within a block. A
/// *packed* matrix stores only these, in row-major order.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct CovarianceStructure {
    /// For each dimension, the first dimension of its block.
    block_starts: Vec<usize>,
    /// For each dimension, the value added to its variance.
    regularization: Vec<f64>,
}

impl CovarianceStructure {
    /// Creates the structure for `regularization.len()` dimensions.
    pub(crate) fn new(covariance: &Covariance, regularization: Vec<f64>) -> Result<Self> {
        let dim_count = regularization.len();
        let block_starts = match covariance {
            Covariance::Full => vec![0; dim_count],
            Covariance::Diagonal => (0..dim_count).collect(),
            Covariance::Blocks(sizes) => {
                let total_size = sizes.iter().fold(0usize, |sum, &size| sum.saturating_add(size));
                let actual = format_args!("{sizes:?}");
                let expected = format_args!("block sizes that sum to {dim_count}");
                require(total_size == dim_count, "covariance", actual, expected)?;
                let mut block_starts = Vec::new();
                for size in sizes {
                    let start = block_starts.len();
                    block_starts.resize(start + size, start);
                }
                block_starts
            }
        };
        Ok(Self { block_starts, regularization })
    }

    /// Returns a diagonal structure with the same regularization.
    pub(super) fn to_diagonal(&self) -> Self {
        let block_starts = (0..self.dim_count()).collect();
        Self { block_starts, regularization: self.regularization.clone() }
    }

    #[inline(always)]
    pub(super) fn dim_count(&self) -> usize {
        self.block_starts.len()
    }

    /// Returns the column of each row's first free entry. The last free entry is on the diagonal.
    #[inline(always)]
    pub(super) fn block_starts(&self) -> &[usize] {
        &self.block_starts
    }

    /// Returns whether the matrix is full and has at least [`MIN_BLOCKED_DIMS`] dimensions.
    #[inline(always)]
    pub(super) fn uses_blocked_kernels(&self) -> bool {
        self.dim_count() >= MIN_BLOCKED_DIMS && self.block_starts.last() == Some(&0)
    }

    fn get_free_columns(&self, row: usize) -> RangeInclusive<usize> {
        self.block_starts[row]..=row
    }

    pub(super) fn count_free_entries(&self) -> usize {
        (0..self.dim_count()).map(|row| row + 1 - self.block_starts[row]).sum()
    }

    /// Returns the number of moments of one component, which equals its number of parameters.
    ///
    /// The moments are the mass (the sum of the responsibilities), then for each row its first
    /// moment followed by the second moments of its free entries.
    pub(super) fn count_moments(&self) -> usize {
        1 + self.dim_count() + self.count_free_entries()
    }

    /// Writes `mean` and the regularized `covariance`, given `moments` about `center`.
    pub(super) fn estimate_mean_and_covariance(
        &self,
        moments: &[f64],
        center: &[f32],
        mean: &mut [f64],
        covariance: &mut [f64],
    ) {
        let dim_count = self.dim_count();
        let mass = moments[0];
        let mut moment_index = 1;
        let mut mean_offsets = Vec::with_capacity(dim_count);
        for row in 0..dim_count {
            mean_offsets.push(moments[moment_index] / mass);
            mean[row] = f64::from(center[row]) + mean_offsets[row];
            for column in self.get_free_columns(row) {
                moment_index += 1;
                let entry = moments[moment_index] / mass - mean_offsets[row] * mean_offsets[column];
                covariance[row * dim_count + column] = entry;
                covariance[column * dim_count + row] = entry;
            }
            // The rounding error is proportional to the second moment, not to the variance.
            let rounding_error = RELATIVE_MOMENT_ERROR * moments[moment_index] / mass;
            let variance = &mut covariance[row * (dim_count + 1)];
            *variance = variance.max(0.0) + rounding_error;
            moment_index += 1;
        }
        self.regularize_covariance(covariance, mean);
    }

    /// Adds the regularization to the diagonal, or the squared `f32` resolution at `mean` if that
    /// is larger.
    pub(super) fn regularize_covariance(&self, covariance: &mut [f64], mean: &[f64]) {
        let variances = covariance.iter_mut().step_by(self.dim_count() + 1);
        for ((variance, regularization), mean) in variances.zip(&self.regularization).zip(mean) {
            let resolution = mean * f64::from(f32::EPSILON);
            *variance += regularization.max(resolution * resolution).max(MIN_VARIANCE);
        }
    }

    /// Returns the packed inverse of the Cholesky factor of `covariance`, and the log determinant
    /// of `covariance`.
    pub(super) fn compute_inverse_cholesky(&self, covariance: &[f64]) -> Result<(Vec<f64>, f64)> {
        let dim_count = self.dim_count();
        let mut packed = memory::with_capacity(self.count_free_entries())?;
        let mut log_determinant = 0.0;
        for block in self.block_starts.chunk_by(|left, right| left == right) {
            let start = block[0];
            let get_row = |i: usize| &covariance[(start + i) * dim_count + start..][..=i];
            let repair_pivot = |i: usize, mut pivot: f64, lower_row: &mut [f64]| {
                let variance = get_row(i)[i];
                if pivot < 0.1 * RELATIVE_MOMENT_ERROR * variance {
                    // Rounding has made the matrix indefinite. Treating this dimension as
                    // independent is stable, whereas a tiny pivot would amplify the error in every
                    // later row.
                    lower_row.fill(0.0);
                    pivot = variance;
                }
                let pivot = pivot.max(MIN_VARIANCE);
                log_determinant += pivot.ln();
                Ok(pivot)
            };
            let factor = Whitening::factorize((0..block.len()).map(get_row), repair_pivot)?;
            packed.extend(factor.compute_inverse_rows()?.into_iter().flatten());
        }
        Ok((packed, log_determinant))
    }
}
