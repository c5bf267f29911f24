use pyo3::prelude::*;

/// Spectral embedding and min-cut.
#[pymodule]
pub(super) mod spectral_min_cut {
    use pyo3::prelude::*;

    use crate::bindings::python::arrays::{Array, label_array};
    use crate::bindings::python::input::Input;
    use crate::bindings::python::spectral::with_scipy;
    use crate::methods::SpectralMinCutOptions;
    use crate::methods::spectral_min_cut_with_solver;

    #[pyfunction]
    fn segment<'py>(
        py: Python<'py>,
        input: Input,
        n_eigenvectors: usize,
        threshold: f32,
        min_size: usize,
        working_pixels: usize,
    ) -> PyResult<Array<'py, i32>> {
        let options = SpectralMinCutOptions { n_eigenvectors, threshold, min_size, working_pixels };
        let labels = with_scipy(py, |solver| {
            input.run(py, |image, control| {
                spectral_min_cut_with_solver(image, &options, solver, control)
            })
        });
        label_array(py, labels?)
    }
}
