//! Conversions between NumPy arrays and slices or vectors. Only the `copy_*` functions copy.

use numpy::ndarray::Dimension;
use numpy::{
    Element, PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArray, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::{Grid, Labels, memory};

pub(super) type Array<'py, T> = Bound<'py, PyArrayDyn<T>>;
pub(super) type Vector<'py, T> = Bound<'py, PyArray1<T>>;

/// Returns the elements in C order. `as_slice` alone would also accept Fortran order, whose
/// elements would then be misread.
pub(super) fn borrow_slice<'a, T: Element, D: Dimension>(
    array: &'a PyReadonlyArray<T, D>,
) -> PyResult<&'a [T]> {
    if !array.is_c_contiguous() {
        let message = format!("array must be C-contiguous, got strides {:?}", array.strides());
        return Err(PyValueError::new_err(message));
    }
    Ok(array.as_slice()?)
}

pub(super) fn borrow_optional_slice<'a, T: Element, D: Dimension>(
    array: &'a Option<PyReadonlyArray<T, D>>,
) -> PyResult<Option<&'a [T]>> {
    array.as_ref().map(borrow_slice).transpose()
}

pub(super) fn create_vector<T: Element>(py: Python<'_>, values: Vec<T>) -> Vector<'_, T> {
    PyArray1::from_vec(py, values)
}

pub(super) fn create_array<'py, T: Element>(
    py: Python<'py>,
    values: Vec<T>,
    shape: &[usize],
) -> PyResult<Array<'py, T>> {
    create_vector(py, values).reshape(shape)
}

/// Reinterprets `indices` as int32, which is the dtype of Python's labels and SciPy's indices.
pub(super) fn create_index_vector(py: Python<'_>, indices: Vec<u32>) -> Vector<'_, i32> {
    create_vector(py, bytemuck::cast_vec(indices))
}

/// Like [`create_index_vector`], with a shape.
pub(super) fn create_index_array<'py>(
    py: Python<'py>,
    indices: Vec<u32>,
    shape: &[usize],
) -> PyResult<Array<'py, i32>> {
    create_index_vector(py, indices).reshape(shape)
}

pub(super) fn create_label_array(py: Python<'_>, labels: Labels) -> PyResult<Array<'_, i32>> {
    let shape = labels.grid().shape().to_vec();
    create_index_array(py, labels.into_ids(), &shape)
}

/// Returns the valid mask of `grid`, or `None` if it has no mask.
pub(super) fn copy_valid_mask<'py>(
    py: Python<'py>,
    grid: &Grid,
) -> PyResult<Option<Array<'py, bool>>> {
    let Some(mask) = grid.mask() else { return Ok(None) };
    create_array(py, memory::copy_slice(mask)?, grid.shape()).map(Some)
}
