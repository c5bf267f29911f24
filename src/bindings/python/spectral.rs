//! Affinities, eigenvectors and normalized cuts.

use std::sync::OnceLock;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::arrays::{shaped, slice};
use super::runner::Runner;
use crate::graph::Csr;
use crate::graph::spectral::{Affinity, AffinityMatrix, DenseSolver};
use crate::{Control, Error, Result};

/// SciPy's `indptr`, `indices` and `data`.
#[derive(FromPyObject)]
pub(super) struct Rows<'py>(
    PyReadonlyArray1<'py, u32>,
    PyReadonlyArray1<'py, u32>,
    PyReadonlyArray1<'py, f64>,
);

impl Rows<'_> {
    fn matrix(&self) -> PyResult<AffinityMatrix<'_>> {
        let matrix = AffinityMatrix::new(slice(&self.0)?, slice(&self.1)?, slice(&self.2)?);
        Ok(matrix.map_err(|error| error.rename_argument("row_starts", "affinity.indptr"))?)
    }

    /// Runs a job on the graph that these rows hold.
    pub(super) fn run<T: Send>(
        &self,
        py: Python,
        runner: &Runner,
        job: impl FnOnce(&Affinity, &dyn DenseSolver, Control) -> Result<T> + Send,
    ) -> PyResult<T> {
        let matrix = self.matrix()?;
        with_scipy(py, |solver| {
            runner.run(py, |control| {
                let graph = Affinity::new(matrix, control.for_stage(0.0, 0.05))?;
                job(&graph, solver, control.for_stage(0.05, 1.0))
            })
        })
    }
}

/// The arguments of SciPy's `csr_array`: data, indices and row starts.
type SciPyRows<'py> =
    (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<i32>>);

fn scipy_rows(py: Python<'_>, matrix: Csr<f64>) -> SciPyRows<'_> {
    let signed = |list: Vec<u32>| PyArray1::from_vec(py, bytemuck::cast_vec(list));
    (PyArray1::from_vec(py, matrix.values), signed(matrix.indices), signed(matrix.row_starts))
}

/// Dense eigenproblems, handed to `partita._lapack.eigh` from whichever thread meets one.
struct SciPy {
    eigh: Py<PyAny>,
    failure: OnceLock<PyErr>,
}

impl DenseSolver for SciPy {
    fn solve(&self, size: usize, matrix: &mut [f64]) -> Result<Vec<f64>> {
        let given = crate::memory::copy_slice(matrix)?;
        let call = |py: Python| -> PyResult<Vec<f64>> {
            let result = self.eigh.bind(py).call1((shaped(py, given, &[size, size])?,))?;
            let (values, vectors): (Vec<f64>, PyReadonlyArray1<f64>) = result.extract()?;
            matrix.iter_mut().zip(slice(&vectors)?).for_each(|(slot, &value)| *slot = value);
            Ok(values)
        };
        Python::try_attach(call).ok_or(Error::Cancelled)?.map_err(|error| {
            self.failure.get_or_init(|| error);
            Error::Cancelled
        })
    }
}

/// Lends `job` a dense solver, and raises what that raised if it failed.
pub(super) fn with_scipy<T>(
    py: Python,
    job: impl FnOnce(&dyn DenseSolver) -> PyResult<T>,
) -> PyResult<T> {
    let eigh = py.import("partita._lapack")?.getattr("eigh")?.unbind();
    let solver = SciPy { eigh, failure: OnceLock::new() };
    job(&solver).map_err(|error| solver.failure.into_inner().unwrap_or(error))
}

/// Affinities, eigenvectors and normalized cuts.
#[pymodule]
pub(super) mod spectral {
    use numpy::PyReadonlyArray1;
    use pyo3::prelude::*;

    use super::{Rows, SciPyRows, scipy_rows, with_scipy};
    use crate::Grid;
    use crate::bindings::python::arrays::{Array, label_array, shaped, slice};
    use crate::bindings::python::input::Input;
    use crate::bindings::python::runner::Runner;
    use crate::features::{self, FeatureMetric};
    use crate::graph::spectral::{self, CutMethod, EigenvectorOptions, Normalization};
    use crate::methods::{self, NormalizedCutOptions};

    /// What `partita._affinity.affinity_options` returns.
    #[derive(FromPyObject)]
    struct AffinityOptions<'py> {
        radius: f32,
        spatial_scale: Option<f32>,
        feature_scale: Option<f32>,
        covariance: Option<PyReadonlyArray1<'py, f64>>,
        boundaries: Option<PyReadonlyArray1<'py, f32>>,
        boundary_scale: f32,
        min_weight: f32,
    }

    impl AffinityOptions<'_> {
        fn view(&self) -> PyResult<features::AffinityOptions<'_>> {
            let Self { radius, spatial_scale, boundary_scale, min_weight, .. } = *self;
            let metric = match (&self.covariance, self.feature_scale) {
                (Some(covariance), _) => FeatureMetric::Covariance(slice(covariance)?),
                (None, Some(f32::INFINITY)) => FeatureMetric::Ignored,
                (None, scale) => scale.map_or(FeatureMetric::Auto, FeatureMetric::Scale),
            };
            let boundaries = self.boundaries.as_ref().map(slice).transpose()?;
            Ok(features::AffinityOptions {
                radius,
                spatial_scale,
                metric,
                boundaries,
                boundary_scale,
                min_weight,
            })
        }
    }

    #[pyfunction]
    fn affinity<'py>(
        py: Python<'py>,
        input: Input,
        options: AffinityOptions,
    ) -> PyResult<SciPyRows<'py>> {
        let options = options.view()?;
        let matrix = input.run(py, |image, control| features::affinity(image, &options, control));
        Ok(scipy_rows(py, matrix?))
    }

    #[pyfunction]
    fn prominence<'py>(
        py: Python<'py>,
        strength: PyReadonlyArray1<f32>,
        shape: Vec<usize>,
        sigma: f32,
        runner: Runner,
    ) -> PyResult<Array<'py, f32>> {
        let (grid, strength) = (Grid::new(&shape)?, slice(&strength)?);
        let mut ridges = runner.run(py, |control| {
            let map = features::boundary_map::create_boundary_plane(
                &grid,
                strength,
                control.without_progress(),
            )?;
            features::boundary_map::apply_unsharp_mask(map, sigma, control)
        })?;
        shaped(py, ridges.bands.remove(0), &shape)
    }

    #[pyfunction]
    fn laplacian<'py>(
        py: Python<'py>,
        rows: Rows,
        kind: &str,
        runner: Runner,
    ) -> PyResult<SciPyRows<'py>> {
        let normalization = match kind {
            "symmetric" => Normalization::Symmetric,
            "random_walk" => Normalization::RandomWalk,
            _ => Normalization::Plain,
        };
        let matrix = rows.matrix()?;
        let matrix = runner.run(py, |control| spectral::laplacian(matrix, normalization, control));
        Ok(scipy_rows(py, matrix?))
    }

    #[pyfunction]
    fn eigenvectors<'py>(
        py: Python<'py>,
        rows: Rows,
        count: usize,
        iteration: (f64, usize, u64),
        shape: Option<Vec<usize>>,
        runner: Runner,
    ) -> PyResult<(Array<'py, f64>, Array<'py, f64>)> {
        let (tolerance, max_iter, seed) = iteration;
        let decimate = shape.map(|shape| Grid::new(&shape)).transpose()?;
        let options = EigenvectorOptions { tolerance, max_iter, decimate, seed };
        let (values, vectors) = rows.run(py, &runner, |graph, solver, control| {
            let pairs =
                spectral::eigenvectors_with_solver(graph, count, &options, solver, control)?;
            Ok((pairs.values().to_vec(), pairs.vectors()?))
        })?;
        let shape = [vectors.len() / count, count];
        Ok((shaped(py, values, &[count])?, shaped(py, vectors, &shape)?))
    }

    fn cut_method(recursive: bool) -> CutMethod {
        if recursive { CutMethod::Recursive } else { CutMethod::KWay }
    }

    #[pyfunction]
    fn cut_graph<'py>(
        py: Python<'py>,
        rows: Rows,
        segments: usize,
        recursive: bool,
        seed: u64,
        runner: Runner,
    ) -> PyResult<Array<'py, i32>> {
        let (method, options) =
            (cut_method(recursive), EigenvectorOptions { seed, ..Default::default() });
        let labels = rows.run(py, &runner, |graph, solver, control| {
            spectral::normalized_cut_with_solver(graph, segments, method, &options, solver, control)
        })?;
        let shape = [labels.len()];
        shaped(py, bytemuck::cast_vec(labels), &shape)
    }

    #[pyfunction]
    fn cut_value(
        py: Python,
        rows: Rows,
        classes: PyReadonlyArray1<u32>,
        runner: Runner,
    ) -> PyResult<f64> {
        let classes = slice(&classes)?;
        rows.run(py, &runner, |graph, _, _| spectral::normalized_cut_value(graph, classes))
    }

    #[pyfunction]
    fn cut_image<'py>(
        py: Python<'py>,
        input: Input,
        affinity: AffinityOptions,
        superpixels: Option<PyReadonlyArray1<u32>>,
        cut: (usize, bool, usize, u64),
    ) -> PyResult<Array<'py, i32>> {
        let (segments, recursive, working_pixels, seed) = cut;
        let options = NormalizedCutOptions {
            segments,
            method: cut_method(recursive),
            affinity: affinity.view()?,
            superpixels: superpixels.as_ref().map(slice).transpose()?,
            working_pixels,
            seed,
        };
        let labels = with_scipy(py, |solver| {
            input.run(py, |image, control| {
                methods::normalized_cut_with_solver(image, &options, solver, control)
            })
        });
        label_array(py, labels?)
    }
}
