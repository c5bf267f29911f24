//! The bindings of [`RenderedImage`](crate::regions::RenderedImage).

use pyo3::prelude::*;

/// Renders images and their regions as 8-bit RGB.
#[pymodule]
pub(super) mod render {
    use numpy::PyReadonlyArray1;
    use pyo3::prelude::*;

    use crate::Result;
    use crate::bindings::python::arrays::{Array, borrow_slice, create_array};
    use crate::bindings::python::input::Input;
    use crate::regions::RenderedImage;

    #[pyfunction]
    fn render_image<'py>(py: Python<'py>, input: Input) -> PyResult<Array<'py, u8>> {
        render_with_overlay(py, input, Ok)
    }

    #[pyfunction]
    fn draw_boundaries<'py>(
        py: Python<'py>,
        input: Input,
        keys: PyReadonlyArray1<u32>,
        color: [u8; 3],
        width: usize,
    ) -> PyResult<Array<'py, u8>> {
        let keys = borrow_slice(&keys)?;
        render_with_overlay(py, input, |rendered| rendered.draw_boundaries(keys, color, width))
    }

    #[pyfunction]
    fn fill_mean_colors<'py>(
        py: Python<'py>,
        input: Input,
        keys: PyReadonlyArray1<u32>,
    ) -> PyResult<Array<'py, u8>> {
        let keys = borrow_slice(&keys)?;
        render_with_overlay(py, input, |rendered| rendered.fill_mean_colors(keys))
    }

    fn render_with_overlay<'py>(
        py: Python<'py>,
        input: Input,
        draw_overlay: impl FnOnce(RenderedImage) -> Result<RenderedImage> + Send,
    ) -> PyResult<Array<'py, u8>> {
        let rendered =
            input.run(py, |image, control| draw_overlay(RenderedImage::new(image, control)?))?;
        let shape = [rendered.grid().shape(), &[3]].concat();
        create_array(py, rendered.into_pixels().into_flattened(), &shape)
    }
}
