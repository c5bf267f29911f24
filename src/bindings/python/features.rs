//! The bindings of the feature stack.

use pyo3::prelude::*;

/// Per-pixel feature vectors.
#[pymodule]
pub(super) mod features {
    use pyo3::prelude::*;

    use crate::bindings::python::arrays::{Array, copy_valid_mask, create_array};
    use crate::bindings::python::input::{Input, parse_color_space};
    use crate::features::{self, FeatureOptions, FilterBankOptions};

    /// Returns the features, with the band axis last, and the valid mask.
    #[pyfunction]
    fn stack_features<'py>(
        py: Python<'py>,
        input: Input,
        extras: Vec<(Input, f32)>,
        appearance: (f32, String, f32),
        texture: (f32, Vec<f32>, Option<usize>, Option<f32>),
        position: f32,
    ) -> PyResult<(Array<'py, f32>, Option<Array<'py, bool>>)> {
        let (appearance, space, sigma) = appearance;
        let (texture, scales, orientations, pooling) = texture;
        let space = parse_color_space(&space);
        let bank = FilterBankOptions { scales, orientations };
        let options = FeatureOptions { appearance, space, sigma, texture, bank, pooling, position };
        let extras = extras.iter().map(|(extra, weight)| Ok((extra.to_view()?, *weight)));
        let extras = extras.collect::<PyResult<Vec<_>>>()?;
        let (values, band_count, grid) = input.run(py, |image, control| {
            let planes = features::stack(image, &extras, &options, control.for_stage(0.0, 0.9))?;
            Ok((planes.interleaved(control)?, planes.bands.len(), planes.grid))
        })?;
        let shape = [grid.shape(), &[band_count]].concat();
        Ok((create_array(py, values, &shape)?, copy_valid_mask(py, &grid)?))
    }
}
