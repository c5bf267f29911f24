//! The graph Laplacian as a sparse matrix.

use super::AffinityMatrix;
use crate::graph::Csr;
use crate::graph::csr::map_rows;
use crate::{Control, Error, Result};

/// The normalization of the Laplacian of an affinity matrix A, whose row sums are the diagonal of
/// the degree matrix D.
///
/// ```
/// # use partita::{Control, graph::spectral::{AffinityMatrix, Normalization, laplacian}};
/// let matrix = AffinityMatrix::new(&[0, 1, 2], &[1, 0], &[3.0, 3.0])?;
/// assert_eq!(laplacian(matrix, Normalization::RandomWalk, Control::NONE)?.row(0).1, [1.0, -1.0]);
/// # Ok::<(), partita::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Normalization {
    /// The unnormalized Laplacian, D − A.
    Plain,
    /// The symmetric normalized Laplacian, D^(−½) (D − A) D^(−½).
    Symmetric,
    /// The random-walk Laplacian, D⁻¹ (D − A).
    RandomWalk,
}

/// Returns the Laplacian of `affinity`. Each row is sorted and stores its diagonal entry. The row
/// of a node of degree 0 is zero.
///
/// ```
/// use partita::Control;
/// use partita::graph::spectral::{AffinityMatrix, Normalization, laplacian};
///
/// let matrix = AffinityMatrix::new(&[0, 1, 2], &[1, 0], &[3.0, 3.0])?;
/// assert_eq!(laplacian(matrix, Normalization::Plain, Control::NONE)?.row(0).1, [3.0, -3.0]);
/// # Ok::<(), partita::Error>(())
/// ```
///
/// # Errors
/// If `affinity` is malformed, a value is negative, a value or a row sum is not finite, an
/// allocation fails, or the call is canceled.
pub fn laplacian(
    affinity: AffinityMatrix,
    normalization: Normalization,
    control: Control,
) -> Result<Csr<f64>> {
    affinity.validate_entries()?;
    let matrix = affinity.0;
    let row_count = matrix.row_count();
    let divisors = map_rows(row_count, |row| {
        let degree: f64 = matrix.entries(row).map(|(_, weight)| weight).sum();
        match normalization {
            _ if degree == 0.0 => 1.0,
            Normalization::Symmetric => degree.sqrt(),
            _ => degree,
        }
    })?;
    if let Some(row) = divisors.iter().position(|divisor| !divisor.is_finite()) {
        let actual = format_args!("an overflow in row {row}");
        return Err(Error::invalid_argument(
            "affinity",
            actual,
            "a matrix whose row sums are finite",
        ));
    }
    let normalize = |row: usize, column: usize, value: f64| match normalization {
        Normalization::Plain => value,
        Normalization::Symmetric => value / (divisors[row] * divisors[column]),
        Normalization::RandomWalk => value / divisors[row],
    };
    let iter_off_diagonal =
        |row: usize| matrix.entries(row).filter(move |&(column, _)| column != row);
    let row_lengths = map_rows(row_count, |row| iter_off_diagonal(row).count() as u32 + 1)?;
    Csr::from_row_lengths(row_lengths, row_count, control, |rows, indices, values| {
        let mut cursor = 0;
        for row in rows {
            let mut diagonal_index = cursor;
            let mut off_diagonal_sum = 0.0;
            for (column, weight) in iter_off_diagonal(row) {
                // Branch-free: entries right of the diagonal shift by one to leave a gap for it.
                let entry_index = cursor + usize::from(column > row);
                diagonal_index += usize::from(column < row);
                indices[entry_index] = column as u32;
                // Unlike negation, subtraction from zero does not produce -0.
                values[entry_index] = normalize(row, column, 0.0 - weight);
                off_diagonal_sum += weight;
                cursor += 1;
            }
            indices[diagonal_index] = row as u32;
            values[diagonal_index] = normalize(row, row, off_diagonal_sum);
            cursor += 1;
        }
        Ok(())
    })
}
