//! The Cholesky factorization Σ = LLᵀ of a covariance matrix, and the whitening transform L⁻¹.

use super::simd::math::dot;
use crate::error::require;
use crate::{Result, memory};

/// The maximum difference between mirrored entries, as a correlation coefficient.
const SYMMETRY_TOLERANCE: f64 = 1e-6;

/// A whitening transform, stored as the Cholesky factor L of a covariance matrix. L is lower
/// triangular, so it also transforms points that have only the leading dimensions.
#[derive(Debug, Clone)]
pub(crate) struct Whitening {
    pub diagonal: Vec<f64>,
    /// Each row's entries left of the diagonal. All rows are empty if L is diagonal.
    lower_rows: Vec<Vec<f64>>,
}

impl Whitening {
    /// Creates the transform of independent variables with the given `standard_deviations`.
    pub(crate) fn from_diagonal(standard_deviations: Vec<f64>) -> Result<Self> {
        let lower_rows = memory::allocate_filled(Vec::new(), standard_deviations.len())?;
        Ok(Self { diagonal: standard_deviations, lower_rows })
    }

    /// Factorizes a matrix by the Cholesky-Banachiewicz algorithm. `rows` are those of its lower
    /// triangle, each ending at the diagonal.
    ///
    /// A pivot is a variable's variance conditional on the previous variables. `resolve_pivot`
    /// receives the row index, the pivot and L's entries left of the diagonal, which it may change.
    /// It returns the positive pivot to use, or an error.
    pub(crate) fn factorize<'a>(
        rows: impl Iterator<Item = &'a [f64]>,
        mut resolve_pivot: impl FnMut(usize, f64, &mut [f64]) -> Result<f64>,
    ) -> Result<Self> {
        let mut factor = Self { diagonal: Vec::new(), lower_rows: Vec::new() };
        for (i, row) in rows.enumerate() {
            let mut lower_row = memory::copy_slice(&row[..i])?;
            factor.whiten(&mut lower_row);
            let pivot = row[i] - dot(&lower_row, &lower_row);
            let pivot = resolve_pivot(i, pivot, &mut lower_row)?;
            factor.diagonal.push(pivot.sqrt());
            factor.lower_rows.push(lower_row);
        }
        Ok(factor)
    }

    /// Factorizes the row-major `size` × `size` `matrix`, which is the argument `name`. Fails
    /// unless it is symmetric, and each pivot exceeds `min_relative_pivot` times its diagonal
    /// entry.
    pub(crate) fn from_covariance(
        name: &'static str,
        matrix: &[f64],
        size: usize,
        min_relative_pivot: f64,
    ) -> Result<Self> {
        let expected = "symmetric and positive definite";
        let get_entry = |i: usize, j: usize| matrix[i * size + j];
        let rows = (0..size).map(|i| &matrix[i * size..][..=i]);
        Self::factorize(rows, |i, pivot, _| {
            let variance = get_entry(i, i);
            let is_definite = pivot > min_relative_pivot * variance.abs() && pivot.is_finite();
            let actual = format_args!("a matrix with the Cholesky pivot {pivot} in row {i}");
            require(is_definite, name, actual, expected)?;
            for j in 0..i {
                let lower = get_entry(i, j);
                let upper = get_entry(j, i);
                let tolerance = SYMMETRY_TOLERANCE * variance.sqrt() * get_entry(j, j).sqrt();
                let actual = format_args!("{lower} at ({i}, {j}) and {upper} at ({j}, {i})");
                require((lower - upper).abs() <= tolerance, name, actual, expected)?;
            }
            Ok(pivot)
        })
    }

    /// Returns the rows of the lower triangle of L⁻¹, each ending at the diagonal.
    pub(crate) fn compute_inverse_rows(&self) -> Result<Vec<Vec<f64>>> {
        let mut inverse: Vec<Vec<f64>> = memory::with_capacity(self.diagonal.len())?;
        for (i, (lower_row, diagonal)) in self.lower_rows.iter().zip(&self.diagonal).enumerate() {
            let mut row = memory::allocate_zeroed::<f64>(i + 1)?;
            row[i] = 1.0;
            for (coefficient, previous_row) in lower_row.iter().zip(&inverse) {
                for (entry, previous_entry) in row.iter_mut().zip(previous_row) {
                    *entry -= coefficient * previous_entry;
                }
            }
            row.iter_mut().for_each(|entry| *entry /= diagonal);
            inverse.push(row);
        }
        Ok(inverse)
    }

    /// Multiplies `point` by L⁻¹, by forward substitution.
    #[inline]
    pub(crate) fn whiten(&self, point: &mut [f64]) {
        for i in 0..point.len() {
            point[i] = (point[i] - dot(&self.lower_rows[i], point)) / self.diagonal[i];
        }
    }

    /// Multiplies `point` by L.
    #[inline]
    pub(crate) fn unwhiten(&self, point: &mut [f64]) {
        for i in (0..point.len()).rev() {
            point[i] = point[i] * self.diagonal[i] + dot(&self.lower_rows[i], point);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recovers_known_factor() -> Result<()> {
        // LLᵀ for L = [[2, 0, 0], [1, 4, 0], [-3, 2, 1]].
        let covariance = [4.0, 2.0, -6.0, 2.0, 17.0, 5.0, -6.0, 5.0, 14.0];
        let factor = Whitening::from_covariance("covariance", &covariance, 3, 1e-14)?;
        assert_eq!(factor.diagonal, [2.0, 4.0, 1.0]);
        assert_eq!(factor.lower_rows, [&[][..], &[1.0], &[-3.0, 2.0]]);
        let expected_inverse = [&[0.5][..], &[-0.125, 0.25], &[1.75, -0.5, 1.0]];
        assert_eq!(factor.compute_inverse_rows()?, expected_inverse);
        let mut point = [1.0, 2.0, 3.0];
        factor.unwhiten(&mut point);
        assert_eq!(point, [2.0, 9.0, 4.0]);
        factor.whiten(&mut point);
        assert_eq!(point, [1.0, 2.0, 3.0]);
        Ok(())
    }

    #[test]
    fn rejects_invalid_matrices() {
        let singular = [1.0, 1.0, 1.0, 1.0];
        let asymmetric = [1.0, 0.5, 0.0, 1.0];
        let negative = [-1.0, 0.0, 0.0, 1.0];
        let upper_nan = [1.0, f64::NAN, 0.0, 1.0];
        for matrix in [singular, asymmetric, negative, upper_nan] {
            assert!(Whitening::from_covariance("covariance", &matrix, 2, 1e-14).is_err());
        }
    }
}
