//! The binding of [`find_arc_pairs`].

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::bindings::python::arrays::{Array, Vector, borrow_slice, create_array, create_vector};
use crate::graph::arc_pairing::{ArcPairs, find_arc_pairs};

/// Returns the fields of the [`ArcPairs`] of a canonical CSR matrix.
#[pyfunction]
pub(in crate::bindings) fn pair_arcs<'py>(
    py: Python<'py>,
    row_starts: PyReadonlyArray1<u32>,
    columns: PyReadonlyArray1<u32>,
    excluded_nodes: [usize; 2],
) -> PyResult<(Array<'py, u32>, Vector<'py, u32>, Vector<'py, u32>)> {
    let row_starts = borrow_slice(&row_starts)?;
    let columns = borrow_slice(&columns)?;
    let ArcPairs { endpoints, forward_entries, reverse_entries } =
        py.detach(|| find_arc_pairs(row_starts, columns, excluded_nodes))?;
    let edge_count = endpoints.len();
    let endpoints = create_array(py, endpoints.into_flattened(), &[edge_count, 2])?;
    Ok((endpoints, create_vector(py, forward_entries), create_vector(py, reverse_entries)))
}
