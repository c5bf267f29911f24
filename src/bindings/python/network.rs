//! The bindings of the boundary network.

use pyo3::prelude::*;

/// The trained boundary detector, at the image's own resolution.
#[pymodule]
pub(super) mod network {
    use pyo3::prelude::*;

    use crate::bindings::python::arrays::{Array, create_array};
    use crate::bindings::python::input::Input;
    use crate::boundaries::Network;
    use crate::image::PreparedImage;

    /// Runs the network whose `weights` are in the safetensors format.
    #[pyfunction]
    fn predict_boundaries<'py>(
        py: Python<'py>,
        input: Input,
        weights: &[u8],
    ) -> PyResult<Array<'py, f32>> {
        let mut strength = input.run(py, |image, control| {
            let network = Network::from_safetensors(weights)?;
            let input_control = control.for_stage(0.0, 0.05);
            let planes = PreparedImage::new(image, input_control)?.planes(input_control)?;
            network.predict_boundaries(planes, control.for_stage(0.05, 1.0))
        })?;
        create_array(py, strength.bands.remove(0), strength.grid.shape())
    }
}
