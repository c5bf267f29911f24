//! The bindings of boundary detection, contour hierarchies and the default segmentation.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};

use super::arrays::borrow_optional_slice;
use super::input::Input;
use crate::boundaries::{BoundaryOptions, Detector, Network};
use crate::{Control, ImageView, Result};

/// The boundary detector that `partita.methods.boundaries` selects.
#[derive(FromPyObject)]
struct DetectorConfig<'py> {
    detector: PyBackedStr,
    /// A network in the safetensors format. It takes precedence over `detector`.
    weights: Option<PyBackedBytes>,
    working_pixels: Option<usize>,
    /// A precomputed boundary map. It takes precedence over `weights` and `detector`.
    strength: Option<PyReadonlyArray1<'py, f32>>,
}

impl DetectorConfig<'_> {
    /// Runs `job` on `input` with this detector.
    fn run<T: Send>(
        &self,
        py: Python,
        input: Input,
        job: impl FnOnce(&ImageView, &BoundaryOptions, Control) -> Result<T> + Send,
    ) -> PyResult<T> {
        let network = self.weights.as_deref().map(Network::from_safetensors).transpose()?;
        let detector = match (&network, &*self.detector) {
            (Some(network), _) => Detector::Network(network),
            (None, "trained") => Detector::Trained,
            (None, "untrained") => Detector::Untrained,
            (None, _) => Detector::Auto,
        };
        let strength = borrow_optional_slice(&self.strength)?;
        let detector = strength.map_or(detector, Detector::Precomputed);
        let options = BoundaryOptions { detector, working_pixels: self.working_pixels };
        input.run(py, |image, control| job(image, &options, control))
    }
}

/// Boundary maps, and the hierarchies that are built from them.
#[pymodule]
pub(super) mod contours {
    use pyo3::prelude::*;

    use super::DetectorConfig;
    use crate::bindings::python::arrays::{Array, create_array, create_label_array};
    use crate::bindings::python::hierarchy::MergeTree;
    use crate::bindings::python::input::Input;
    use crate::methods::{self, contour_hierarchy};

    #[pyfunction]
    fn detect_boundaries<'py>(
        py: Python<'py>,
        input: Input,
        detector: DetectorConfig,
        thin: bool,
    ) -> PyResult<Array<'py, f32>> {
        let mut strength = detector.run(py, input, |image, options, control| {
            crate::boundaries::boundaries(image, options, thin, control)
        })?;
        create_array(py, strength.bands.remove(0), strength.grid.shape())
    }

    #[pyfunction]
    fn build_hierarchy(py: Python, input: Input, detector: DetectorConfig) -> PyResult<MergeTree> {
        let hierarchy = detector.run(py, input, contour_hierarchy)?;
        Ok(MergeTree { hierarchy })
    }

    /// Returns the hierarchy of a tile, and the level that noise reaches in it.
    #[pyfunction]
    fn build_tile_hierarchy(
        py: Python,
        input: Input,
        detector: DetectorConfig,
        allow_small_objects: bool,
    ) -> PyResult<(MergeTree, f32)> {
        let (hierarchy, noise_level) = detector.run(py, input, |image, options, control| {
            contour_hierarchy::build_hierarchy(image, options, 1, allow_small_objects, control)
        })?;
        Ok((MergeTree { hierarchy }, noise_level))
    }

    #[pyfunction]
    fn build_hierarchy_from_boundaries(py: Python, input: Input) -> PyResult<MergeTree> {
        let hierarchy = input.run(py, methods::hierarchy_of_boundaries)?;
        Ok(MergeTree { hierarchy })
    }

    #[pyfunction]
    fn segment_image<'py>(
        py: Python<'py>,
        input: Input,
        n_segments: Option<usize>,
        detector: DetectorConfig,
    ) -> PyResult<Array<'py, i32>> {
        let labels = detector.run(py, input, |image, options, control| {
            methods::segment(image, n_segments, options, control)
        })?;
        create_label_array(py, labels)
    }
}
