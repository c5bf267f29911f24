//! The bindings of mean shift and EDISON.

use numpy::{PyReadonlyArray2, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::borrow_slice;
use super::runner::Runner;
use crate::cluster::{Bandwidth, Kernel, KernelDensity, ModeSearchOptions};
use crate::methods::MeanShiftOptions;
use crate::{Control, Result, memory};

/// The keywords of the mode search, which `partita.cluster._mean_shift` validates.
#[derive(FromPyObject)]
struct SearchConfig<'py> {
    /// A scalar, a value for each axis, or a matrix.
    bandwidth: PyReadonlyArrayDyn<'py, f64>,
    gaussian: bool,
    exact: bool,
    max_iter: usize,
    tol: f64,
}

impl SearchConfig<'_> {
    fn to_bandwidth(&self) -> PyResult<Bandwidth> {
        let values = memory::copy_slice(borrow_slice(&self.bandwidth)?)?;
        Ok(match self.bandwidth.ndim() {
            0 => Bandwidth::Scalar(values[0]),
            1 => Bandwidth::PerAxis(values),
            _ => Bandwidth::Matrix(values),
        })
    }

    fn to_kernel(&self) -> Kernel {
        if self.gaussian { Kernel::Gaussian } else { Kernel::Epanechnikov }
    }

    fn to_search_options(&self) -> ModeSearchOptions {
        ModeSearchOptions { max_iter: self.max_iter, tol: self.tol }
    }

    fn to_image_options(
        &self,
        spatial_bandwidth: f32,
        min_size: usize,
    ) -> PyResult<MeanShiftOptions> {
        Ok(MeanShiftOptions {
            spatial_bandwidth,
            range_bandwidth: self.to_bandwidth()?,
            min_size,
            kernel: self.to_kernel(),
            exact: self.exact,
            seeking: self.to_search_options(),
        })
    }

    /// Runs `job` on the kernel density estimate of `points`.
    fn run<T: Send>(
        &self,
        points: &PyReadonlyArray2<f64>,
        runner: &Runner,
        job: impl FnOnce(&KernelDensity, ModeSearchOptions, Control) -> Result<T> + Send,
    ) -> PyResult<T> {
        let bandwidth = self.to_bandwidth()?;
        let kernel = self.to_kernel();
        let options = self.to_search_options();
        let coordinates = borrow_slice(points)?;
        let dim_count = points.shape()[1];
        runner.run(points.py(), |control| {
            let density = KernelDensity::new(coordinates, dim_count, &bandwidth, kernel, control)?;
            job(&density, options, control)
        })
    }
}

/// Mean shift, for images and for points.
#[pymodule]
pub(super) mod mean_shift {
    use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
    use pyo3::prelude::*;

    use super::SearchConfig;
    use crate::bindings::python::arrays::{
        Array, Vector, borrow_optional_slice, borrow_slice, create_array, create_index_vector,
        create_label_array, create_vector,
    };
    use crate::bindings::python::input::Input;
    use crate::bindings::python::runner::Runner;
    use crate::methods::{self, EdisonOptions};

    #[pyfunction]
    fn segment_image<'py>(
        py: Python<'py>,
        input: Input,
        search: SearchConfig,
        spatial_bandwidth: f32,
        min_size: usize,
    ) -> PyResult<Array<'py, i32>> {
        let options = search.to_image_options(spatial_bandwidth, min_size)?;
        let labels =
            input.run(py, |image, control| methods::mean_shift(image, &options, control))?;
        create_label_array(py, labels)
    }

    #[pyfunction]
    fn filter_image<'py>(
        py: Python<'py>,
        input: Input,
        search: SearchConfig,
        spatial_bandwidth: f32,
    ) -> PyResult<Vector<'py, f64>> {
        let options = search.to_image_options(spatial_bandwidth, 0)?;
        let samples =
            input.run(py, |image, control| methods::mean_shift_filter(image, &options, control))?;
        Ok(create_vector(py, samples))
    }

    #[pyfunction]
    fn edison<'py>(
        py: Python<'py>,
        input: Input,
        search: SearchConfig,
        spatial_bandwidth: f32,
        min_size: usize,
        edge_options: (usize, f32, f32),
        edges: Option<PyReadonlyArray1<f32>>,
    ) -> PyResult<Array<'py, i32>> {
        let (gradient_radius, mixture, edge_threshold) = edge_options;
        let mean_shift = search.to_image_options(spatial_bandwidth, min_size)?;
        let edges = borrow_optional_slice(&edges)?;
        let options = EdisonOptions { mean_shift, gradient_radius, mixture, edge_threshold, edges };
        let labels = input.run(py, |image, control| methods::edison(image, &options, control))?;
        create_label_array(py, labels)
    }

    /// Returns each point's mode, and the positions and densities of the modes.
    #[pyfunction]
    fn find_modes<'py>(
        py: Python<'py>,
        points: PyReadonlyArray2<f64>,
        search: SearchConfig,
        runner: Runner,
    ) -> PyResult<(Vector<'py, i32>, Array<'py, f64>, Vector<'py, f64>)> {
        let exact = search.exact;
        let modes = search.run(&points, &runner, |density, options, control| {
            density.modes(options, exact, control)
        })?;
        let position_shape = [modes.densities.len(), points.shape()[1]];
        Ok((
            create_index_vector(py, modes.labels),
            create_array(py, modes.positions, &position_shape)?,
            create_vector(py, modes.densities),
        ))
    }

    #[pyfunction]
    fn evaluate_density<'py>(
        py: Python<'py>,
        points: PyReadonlyArray2<f64>,
        search: SearchConfig,
        query_points: PyReadonlyArray2<f64>,
        runner: Runner,
    ) -> PyResult<Vector<'py, f64>> {
        let query_points = borrow_slice(&query_points)?;
        let densities = search
            .run(&points, &runner, |density, _, control| density.evaluate(query_points, control))?;
        Ok(create_vector(py, densities))
    }

    #[pyfunction]
    fn compute_trajectories<'py>(
        py: Python<'py>,
        points: PyReadonlyArray2<f64>,
        search: SearchConfig,
        start_points: PyReadonlyArray2<f64>,
        runner: Runner,
    ) -> PyResult<Vec<Array<'py, f64>>> {
        let start_points = borrow_slice(&start_points)?;
        let dim_count = points.shape()[1];
        let trajectories = search.run(&points, &runner, |density, options, control| {
            density.trajectories(start_points, options, control)
        })?;
        let convert_trajectory = |coordinates: Vec<f64>| {
            let shape = [coordinates.len() / dim_count, dim_count];
            create_array(py, coordinates, &shape)
        };
        trajectories.into_iter().map(convert_trajectory).collect()
    }
}
