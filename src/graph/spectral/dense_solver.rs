//! Solvers for the small dense eigenproblems of the spectral methods.

use nalgebra::{DMatrix, SymmetricEigen};

use crate::{Error, Result, memory};

/// The symmetric QR algorithm needs about two iterations for each eigenvalue. LAPACK allows 30.
const MAX_ITERATIONS_PER_EIGENVALUE: usize = 30;

/// A solver for small symmetric eigenproblems. The Python bindings implement it with SciPy.
pub(crate) trait DenseSolver: Sync {
    /// Overwrites the symmetric `size` × `size` `matrix` with its unit eigenvectors, one per row,
    /// and returns the eigenvalues in ascending order. `size` is at least 1.
    fn solve(&self, size: usize, matrix: &mut [f64]) -> Result<Vec<f64>>;
}

/// The built-in solver: nalgebra's Householder tridiagonalization and implicit QR iteration.
pub(crate) struct SymmetricQr;

impl DenseSolver for SymmetricQr {
    fn solve(&self, size: usize, matrix: &mut [f64]) -> Result<Vec<f64>> {
        // The iteration deflates relative to the diagonal entries, and so can stall on a cluster of
        // eigenvalues at 0. A shift by twice a bound on the spectral radius leaves none near 0.
        let row_norms = matrix.chunks(size).map(|row| row.iter().map(|entry| entry.abs()).sum());
        let shift = 2.0 * row_norms.fold(0.0, f64::max);
        let mut shifted = memory::copy_slice(matrix)?;
        shifted.iter_mut().step_by(size + 1).for_each(|entry| *entry += shift);

        let shifted = DMatrix::from_vec(size, size, shifted);
        let max_iterations = MAX_ITERATIONS_PER_EIGENVALUE * size;
        let SymmetricEigen { eigenvalues, eigenvectors } =
            SymmetricEigen::try_new(shifted, f64::EPSILON, max_iterations)
                .filter(|result| result.eigenvalues.iter().all(|value| value.is_finite()))
                .ok_or(Error::NumericalFailure { operation: "a dense eigendecomposition" })?;

        let mut order = memory::collect(0..size)?;
        order.sort_by(|&left, &right| eigenvalues[left].total_cmp(&eigenvalues[right]));
        for (row, &column) in matrix.chunks_mut(size).zip(&order) {
            row.copy_from_slice(&eigenvectors.as_slice()[column * size..][..size]);
        }
        memory::collect(order.iter().map(|&index| eigenvalues[index] - shift))
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;
    use crate::numeric::random::SplitMix64;
    use crate::numeric::simd::math::dot;

    const TOLERANCE: f64 = 1e-12;

    /// Checks the eigenvalues against `expected`, and the vectors for orthonormality and Av = λv.
    fn assert_spectrum(matrix: &[f64], expected: &[f64]) {
        let size = expected.len();
        let max_error = TOLERANCE * expected.iter().map(|value| value.abs()).fold(0.0, f64::max);
        let mut vectors = matrix.to_vec();
        let values = SymmetricQr.solve(size, &mut vectors).unwrap();
        for (i, vector) in vectors.chunks(size).enumerate() {
            assert!((values[i] - expected[i]).abs() <= max_error, "{values:?} != {expected:?}");
            for (j, other) in vectors.chunks(size).enumerate() {
                assert!((dot(vector, other) - f64::from(i == j)).abs() < TOLERANCE);
            }
            for (row, entry) in matrix.chunks(size).zip(vector) {
                assert!((dot(row, vector) - values[i] * entry).abs() <= max_error);
            }
        }
    }

    /// Returns a dense matrix with the given eigenvalues: HΛH for a random Householder reflection
    /// H.
    fn create_matrix(eigenvalues: &[f64]) -> Vec<f64> {
        let size = eigenvalues.len();
        let mut random = SplitMix64(size as u64);
        let normal: Vec<f64> = (0..size).map(|_| random.next_f64() - 0.5).collect();
        let scale = 2.0 / dot(&normal, &normal);
        let get_reflection = |i: usize, j: usize| f64::from(i == j) - scale * normal[i] * normal[j];
        let compute_entry = |i: usize, j: usize| {
            (0..size).map(|k| get_reflection(i, k) * get_reflection(j, k) * eigenvalues[k]).sum()
        };
        (0..size * size).map(|index| compute_entry(index / size, index % size)).collect()
    }

    #[test]
    fn matches_toeplitz_closed_form() {
        for size in [1, 2, 3, 17, 64] {
            let get_entry = |index: usize| match (index / size).abs_diff(index % size) {
                0 => 2.0,
                1 => -1.0,
                _ => 0.0,
            };
            let matrix: Vec<_> = (0..size * size).map(get_entry).collect();
            let compute_value = |k: usize| 2.0 - 2.0 * (PI * k as f64 / (size + 1) as f64).cos();
            assert_spectrum(&matrix, &(1..=size).map(compute_value).collect::<Vec<_>>());
        }
    }

    #[test]
    fn recovers_degenerate_spectra() {
        let graded: Vec<_> = (-39..=0).map(|exponent| 1e4f64.powi(exponent)).collect();
        let low_rank = [vec![0.0; 30], vec![1.0; 2]].concat();
        let clustered: Vec<_> = (0..30).map(|i| 1.0 + 1e-15 * f64::from(i)).collect();
        let indefinite = vec![-3e-100, -3e-100, 0.0, 1e-100, 5e-100];
        for eigenvalues in [graded, low_rank, clustered, indefinite, vec![0.0; 5]] {
            assert_spectrum(&create_matrix(&eigenvalues), &eigenvalues);
        }
    }

    #[test]
    fn rejects_nan() {
        let result = SymmetricQr.solve(3, &mut [f64::NAN; 9]);
        assert!(matches!(result, Err(Error::NumericalFailure { .. })));
    }
}
