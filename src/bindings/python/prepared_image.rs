//! The bindings of [`PreparedImage`](crate::image::PreparedImage).

use pyo3::prelude::*;

/// An image after nodata detection and range scaling.
#[pymodule]
pub(super) mod prepared_image {
    use pyo3::prelude::*;

    use crate::bindings::python::arrays::{Array, copy_valid_mask, create_array};
    use crate::bindings::python::input::{Input, parse_color_space};
    use crate::image::PreparedImage;
    use crate::memory;

    #[pyfunction]
    fn compute_data_range(py: Python, input: Input) -> PyResult<Option<(f64, f64)>> {
        input.run(py, |image, control| Ok(PreparedImage::new(image, control)?.range()))
    }

    /// Returns the mask of valid pixels, or None if all pixels are valid.
    #[pyfunction]
    fn compute_valid_mask<'py>(
        py: Python<'py>,
        input: Input,
    ) -> PyResult<Option<Array<'py, bool>>> {
        let grid = input
            .run(py, |image, control| Ok(PreparedImage::new(image, control)?.grid().clone()))?;
        copy_valid_mask(py, &grid)
    }

    /// Returns the smoothed planes in the color space `space`, with the band axis first.
    #[pyfunction]
    fn compute_planes<'py>(
        py: Python<'py>,
        input: Input,
        space: &str,
        sigma: f32,
    ) -> PyResult<Array<'py, f32>> {
        let (values, shape) = input.run(py, |image, control| {
            let source = PreparedImage::new(image, control)?;
            let planes = match parse_color_space(space) {
                Some(space) => source.perceptual(space, control)?,
                None => source.planes(control)?,
            };
            let smoothed = planes.smoothed(sigma, control)?;
            let mut values = memory::with_capacity(source.bands() * source.grid().pixels())?;
            values.extend(smoothed.bands.into_iter().flatten());
            let shape = [&[source.bands()], source.grid().shape()].concat();
            Ok((values, shape))
        })?;
        create_array(py, values, &shape)
    }
}
