//! The bindings of the watershed transform.

use pyo3::prelude::*;

/// The watershed transform.
#[pymodule]
pub(super) mod watershed {
    use numpy::PyReadonlyArrayDyn;
    use pyo3::prelude::*;

    use crate::bindings::python::arrays::{
        Array, borrow_optional_slice, create_array, create_label_array,
    };
    use crate::bindings::python::input::Input;
    use crate::methods::{self, WatershedOptions};

    #[pyfunction]
    fn segment_image<'py>(
        py: Python<'py>,
        input: Input,
        markers: Option<PyReadonlyArrayDyn<i32>>,
        gradient: Option<bool>,
        sigma: f32,
        connectivity: usize,
    ) -> PyResult<Array<'py, i32>> {
        let connectivity = input.parse_connectivity(connectivity)?;
        let options = WatershedOptions { gradient, sigma, connectivity };
        let Some(markers) = borrow_optional_slice(&markers)? else {
            let labels =
                input.run(py, |image, control| methods::watershed(image, &options, control))?;
            return create_label_array(py, labels);
        };
        let marker_ids = input.run(py, |image, control| {
            methods::seeded_watershed(image, markers, &options, control)
        })?;
        create_array(py, marker_ids, input.shape())
    }
}
