//! The extension module `partita._core`, with a submodule for each file here that has one.

mod arrays;
mod blobworld;
mod clustering;
mod contours;
mod cuts;
mod evaluate;
mod features;
mod felzenszwalb;
mod guided;
mod hierarchy;
mod input;
mod keywords;
mod live_wire;
mod mean_shift;
mod network;
mod paths;
mod picture;
mod piecewise;
mod regions;
mod runner;
mod slic;
mod spanning;
mod spectral;
mod spectral_min_cut;
mod swa;
mod tiled;
mod watershed;

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::Error;

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::blobworld::blobworld;
    #[pymodule_export]
    use super::clustering::clustering;
    #[pymodule_export]
    use super::contours::contours;
    #[pymodule_export]
    use super::cuts::cuts;
    #[pymodule_export]
    use super::evaluate::evaluate;
    #[pymodule_export]
    use super::features::features;
    #[pymodule_export]
    use super::felzenszwalb::felzenszwalb;
    #[pymodule_export]
    use super::guided::guided;
    #[pymodule_export]
    use super::hierarchy::hierarchy;
    #[pymodule_export]
    use super::input::source;
    #[pymodule_export]
    use super::live_wire::live_wire;
    #[pymodule_export]
    use super::mean_shift::mean_shift;
    #[pymodule_export]
    use super::network::network;
    #[pymodule_export]
    use super::paths::paths;
    #[pymodule_export]
    use super::picture::picture;
    #[pymodule_export]
    use super::piecewise::piecewise;
    #[pymodule_export]
    use super::regions::regions;
    #[pymodule_export]
    use super::slic::slic;
    #[pymodule_export]
    use super::spanning::spanning;
    #[pymodule_export]
    use super::spectral::spectral;
    #[pymodule_export]
    use super::spectral_min_cut::spectral_min_cut;
    #[pymodule_export]
    use super::swa::swa;
    #[pymodule_export]
    use super::tiled::tiled;
    #[pymodule_export]
    use super::watershed::watershed;

    /// Makes the submodules importable by name.
    #[pymodule_init]
    fn init(core: &Bound<'_, PyModule>) -> PyResult<()> {
        let modules = core.py().import("sys")?.getattr("modules")?;
        for (name, member) in core.dict() {
            if member.is_instance_of::<PyModule>() {
                modules.set_item(format!("partita._core.{name}"), member)?;
            }
        }
        core.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let error = keywords::rename_to_keyword(error);
        let message = error.to_string();
        match error {
            Error::InvalidArgument { .. }
            | Error::LengthMismatch { .. }
            | Error::ShapeMismatch { .. }
            | Error::NonFinite { .. }
            | Error::NotANumber { .. }
            | Error::IndexOutOfBounds { .. }
            | Error::InvalidModel { .. }
            | Error::TooLarge { .. } => PyValueError::new_err(message),
            Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
            Error::NotConverged { .. } | Error::NumericalFailure { .. } => {
                pyo3::exceptions::PyRuntimeError::new_err(message)
            }
            Error::Cancelled => PyKeyboardInterrupt::new_err(message),
        }
    }
}
