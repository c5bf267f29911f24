//! The bindings of SLIC.

use pyo3::prelude::*;

/// SLIC superpixels.
#[pymodule]
pub(super) mod slic {
    use pyo3::prelude::*;

    use crate::bindings::python::arrays::{Array, create_label_array};
    use crate::bindings::python::input::Input;
    use crate::methods::{self, SlicOptions};

    #[pyfunction]
    fn segment_image<'py>(
        py: Python<'py>,
        input: Input,
        n_segments: usize,
        compactness: f32,
        sigma: f32,
        max_iter: usize,
    ) -> PyResult<Array<'py, i32>> {
        let options = SlicOptions { compactness, sigma, max_iter };
        let labels =
            input.run(py, |image, control| methods::slic(image, n_segments, &options, control))?;
        create_label_array(py, labels)
    }
}
