//! The Rayleigh-Ritz procedure for the generalized eigenproblem Ly = μMy.

use super::DenseSolver;
use super::dense::DenseMatrix;
use crate::Result;

/// A unit vector is dropped as linearly dependent if its component outside the span of the others
/// has a smaller squared norm than this. The Gram matrices are only as accurate as `f32` sums.
const MIN_SQUARED_NORM: f64 = 1e-4;

/// The Gram matrices of a basis B.
pub(super) struct GramMatrices {
    /// BᵀLB.
    pub stiffness: DenseMatrix,
    /// BᵀMB.
    pub mass: DenseMatrix,
}

/// Returns the ascending Ritz values, and a row of basis coefficients for each Ritz vector.
///
/// The first `orthonormal_count` basis vectors must be M-orthonormal. The first `locked_count` are
/// excluded, and the Ritz vectors are M-orthogonal to them.
pub(super) fn compute_ritz_pairs(
    gram: &GramMatrices,
    locked_count: usize,
    orthonormal_count: usize,
    solver: &dyn DenseSolver,
) -> Result<(Vec<f64>, DenseMatrix)> {
    let basis = orthonormalize_basis(&gram.mass, locked_count, orthonormal_count, solver)?;
    let projected = basis.multiply(&basis.multiply(&gram.stiffness)?.transpose()?)?;
    let (ritz_values, eigenvectors) = projected.into_eigenpairs(solver)?;
    Ok((ritz_values, eigenvectors.multiply(&basis)?))
}

/// Returns an M-orthonormal basis of the complement of the locked vectors, as rows of coefficients.
fn orthonormalize_basis(
    mass: &DenseMatrix,
    locked_count: usize,
    orthonormal_count: usize,
    solver: &dyn DenseSolver,
) -> Result<DenseMatrix> {
    let basis_size = mass.row_count;
    let extra_count = basis_size - orthonormal_count;
    let compute_inverse_norm =
        |i: usize| if mass[i][i] > 1e-35 { mass[i][i].sqrt().recip() } else { 0.0 };
    let inverse_norms: Vec<f64> =
        (orthonormal_count..basis_size).map(compute_inverse_norm).collect();

    // The Gram matrix of the extra vectors after the orthonormal ones are projected out.
    let overlaps = mass.extract_submatrix(orthonormal_count..basis_size, 0..orthonormal_count)?;
    let overlap_gram = overlaps.multiply(&overlaps.transpose()?)?;
    let schur_complement = DenseMatrix::from_fn(extra_count, extra_count, |i, j| {
        let entry = mass[orthonormal_count + i][orthonormal_count + j] - overlap_gram[i][j];
        entry * inverse_norms[i] * inverse_norms[j]
    })?;
    let (squared_norms, directions) = schur_complement.into_eigenpairs(solver)?;
    let dropped_count = squared_norms.partition_point(|&value| value < MIN_SQUARED_NORM);
    let extra_coefficients =
        DenseMatrix::from_fn(extra_count - dropped_count, extra_count, |i, j| {
            let direction = dropped_count + i;
            directions[direction][j] * inverse_norms[j] / squared_norms[direction].sqrt()
        })?;
    let projections = extra_coefficients.multiply(&overlaps)?;

    let unlocked_count = orthonormal_count - locked_count;
    let get_coefficient = |row: usize, column: usize| match row.checked_sub(unlocked_count) {
        None if column == locked_count + row => 1.0,
        None => 0.0,
        Some(extra_row) if column < orthonormal_count => -projections[extra_row][column],
        Some(extra_row) => extra_coefficients[extra_row][column - orthonormal_count],
    };
    DenseMatrix::from_fn(unlocked_count + extra_coefficients.row_count, basis_size, get_coefficient)
}
