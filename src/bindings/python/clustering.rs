use numpy::{PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::cluster::{Components, Covariance, GaussianMixtureOptions, KMeansOptions};
use crate::methods::{ImageMixtureOptions, PixelClusterOptions};

/// Points, row by row.
#[derive(FromPyObject)]
enum Rows<'py> {
    F32(PyReadonlyArray2<'py, f32>),
    F64(PyReadonlyArray2<'py, f64>),
}

/// Evaluates `$body` with the values in their own type, and the length of a row.
macro_rules! with_rows {
    ($rows:expr, ($values:ident, $dims:ident) => $body:expr) => {
        match &$rows {
            Rows::F32(array) => {
                let ($values, $dims) = (slice(array)?, row_len(array));
                $body
            }
            Rows::F64(array) => {
                let ($values, $dims) = (slice(array)?, row_len(array));
                $body
            }
        }
    };
}

fn row_len<T: numpy::Element>(array: &PyReadonlyArray2<T>) -> usize {
    array.shape()[1]
}

/// `partita._clustering.Effort`.
#[derive(FromPyObject)]
struct Effort {
    max_iter: usize,
    tol: f64,
    n_init: usize,
    sample_size: Option<usize>,
    seed: u64,
}

impl From<Effort> for KMeansOptions {
    fn from(Effort { max_iter, tol, n_init, sample_size, seed }: Effort) -> Self {
        Self { max_iter, tol, n_init, sample_size, seed }
    }
}

/// `partita._clustering.Model`.
#[derive(FromPyObject)]
pub(super) struct Model {
    components: (usize, usize),
    diagonal: bool,
    blocks: Option<Vec<usize>>,
    regularization: Option<f64>,
    effective_size: Option<usize>,
    effort: Effort,
}

impl Model {
    pub(super) fn into_options(self) -> (Components, GaussianMixtureOptions) {
        let Self { components: (least, most), regularization, effective_size, .. } = self;
        let Effort { max_iter, tol, n_init, sample_size, seed } = self.effort;
        let whole = if self.diagonal { Covariance::Diagonal } else { Covariance::Full };
        let options = GaussianMixtureOptions {
            covariance: self.blocks.map_or(whole, Covariance::Blocks),
            regularization,
            max_iter,
            tol,
            n_init,
            sample_size,
            effective_size,
            seed,
        };
        (Components::Between(least, most), options)
    }

    fn with_pixels(self, pixels: Pixels) -> ImageMixtureOptions {
        let (components, fit) = self.into_options();
        ImageMixtureOptions { pixels: pixels.into(), components, fit }
    }
}

/// `partita._clustering.Pixels`.
#[derive(FromPyObject)]
struct Pixels {
    sigma: f32,
    position: f32,
    connected: bool,
    min_size: Option<usize>,
}

impl From<Pixels> for PixelClusterOptions {
    fn from(Pixels { sigma, position, connected, min_size }: Pixels) -> Self {
        Self { sigma, position, connected, min_size }
    }
}

/// k-means and Gaussian mixtures, for points and for images.
#[pymodule]
pub(super) mod clustering {
    use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
    use pyo3::prelude::*;

    use super::{Effort, Model, Pixels, Rows, row_len};
    use crate::bindings::python::arrays::{Array, label_array, shaped, slice};
    use crate::bindings::python::input::Input;
    use crate::bindings::python::runner::Runner;
    use crate::cluster::{self, Gaussians};
    use crate::methods::{self, ImageKMeansOptions};

    fn indices(py: Python<'_>, labels: Vec<u32>) -> PyResult<Array<'_, i32>> {
        let len = labels.len();
        shaped(py, bytemuck::cast_vec(labels), &[len])
    }

    type Clusters<'py> = (Array<'py, i32>, Array<'py, f64>, f64, usize, bool);

    #[pyfunction]
    fn kmeans<'py>(
        py: Python<'py>,
        points: Rows,
        count: usize,
        effort: Effort,
        runner: Runner,
    ) -> PyResult<Clusters<'py>> {
        let options = effort.into();
        let found = with_rows!(points, (values, dims) => {
            runner.run(py, |control| cluster::kmeans(values, dims, count, &options, control))?
        });
        let shape = [count, found.centers.len() / count];
        let (labels, centers) = (indices(py, found.labels)?, shaped(py, found.centers, &shape)?);
        Ok((labels, centers, found.inertia, found.n_iter, found.converged))
    }

    #[pyfunction]
    fn nearest<'py>(
        py: Python<'py>,
        points: Rows,
        centers: PyReadonlyArray2<f64>,
        runner: Runner,
    ) -> PyResult<Array<'py, i32>> {
        let centers = slice(&centers)?;
        let labels = with_rows!(points, (values, dims) => {
            runner.run(py, |control| cluster::nearest_centers(values, dims, centers, control))?
        });
        indices(py, labels)
    }

    type Mixture<'py> =
        (Array<'py, i32>, Array<'py, f64>, Array<'py, f64>, Array<'py, f64>, f64, f64, usize, bool);

    #[pyfunction]
    fn gaussian_mixture<'py>(
        py: Python<'py>,
        points: Rows,
        model: Model,
        runner: Runner,
    ) -> PyResult<Mixture<'py>> {
        let (components, options) = model.into_options();
        let fit = with_rows!(points, (values, dims) => runner.run(py, |control| {
            cluster::gaussian_mixture(values, dims, components, &options, control)
                .map_err(|error| error.rename_argument("components", "k"))
        })?);
        let Gaussians { weights, means, covariances } = fit.gaussians;
        let (count, dims) = (weights.len(), means.len() / weights.len());
        Ok((
            indices(py, fit.labels)?,
            shaped(py, weights, &[count])?,
            shaped(py, means, &[count, dims])?,
            shaped(py, covariances, &[count, dims, dims])?,
            fit.log_likelihood,
            fit.description_length,
            fit.n_iter,
            fit.converged,
        ))
    }

    #[pyfunction]
    fn predict<'py>(
        py: Python<'py>,
        points: Rows,
        mixture: (PyReadonlyArray1<f64>, PyReadonlyArray2<f64>, PyReadonlyArray3<f64>),
        wanted: &str,
        runner: Runner,
    ) -> PyResult<Bound<'py, PyAny>> {
        let gaussians = Gaussians {
            weights: slice(&mixture.0)?.to_vec(),
            means: slice(&mixture.1)?.to_vec(),
            covariances: slice(&mixture.2)?.to_vec(),
        };
        let at = with_rows!(points, (values, dims) => {
            runner.run(py, |control| gaussians.predict(values, dims, control))?
        });
        let (values, width) = match wanted {
            "labels" => return Ok(indices(py, runner.run(py, |c| at.labels(c))?)?.into_any()),
            "ownerships" => (runner.run(py, |c| at.ownerships(c))?, Some(gaussians.weights.len())),
            _ => (runner.run(py, |c| at.log_densities(c))?, None),
        };
        let shape = width.map_or(vec![values.len()], |width| vec![values.len() / width, width]);
        Ok(shaped(py, values, &shape)?.into_any())
    }

    #[pyfunction]
    fn image_kmeans<'py>(
        py: Python<'py>,
        input: Input,
        count: usize,
        effort: Effort,
        pixels: Pixels,
    ) -> PyResult<Array<'py, i32>> {
        let options = ImageKMeansOptions { pixels: pixels.into(), fit: effort.into() };
        let labels =
            input.run(py, |image, control| methods::kmeans(image, count, &options, control));
        label_array(py, labels?)
    }

    #[pyfunction]
    fn image_mixture<'py>(
        py: Python<'py>,
        input: Input,
        model: Model,
        pixels: Pixels,
    ) -> PyResult<Array<'py, i32>> {
        let options = model.with_pixels(pixels);
        let labels =
            input.run(py, |image, control| methods::gaussian_mixture(image, &options, control));
        label_array(py, labels?)
    }

    #[pyfunction]
    fn image_ownerships<'py>(
        py: Python<'py>,
        input: Input,
        model: Model,
        pixels: Pixels,
    ) -> PyResult<Array<'py, f32>> {
        let options = model.with_pixels(pixels);
        let (shares, shape) = input.run(py, |image, control| {
            let (count, shares) = methods::ownerships(image, &options, control)?;
            Ok((shares, [image.grid().shape(), &[count]].concat()))
        })?;
        shaped(py, shares, &shape)
    }
}
