//! The bindings of the restoration methods and their energies.

use numpy::{PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use super::arrays::{borrow_slice, create_array};
use super::input::Input;
use super::runner::Runner;
use crate::methods::{CostVolume, Mrf, Prior, Restored};
use crate::{Control, Grid, ImageView, Result, memory};

/// The samples of a restored image, with the band axis last.
enum RestoredSamples {
    F32 { samples: Vec<f32>, shape: Vec<usize> },
    F64 { samples: Vec<f64>, shape: Vec<usize> },
}

impl RestoredSamples {
    fn new(restored: &Restored, as_float64: bool) -> Result<Self> {
        let planes = restored.planes();
        let shape = [planes.grid().shape(), &[planes.bands().len()]].concat();
        Ok(if as_float64 {
            Self::F64 { samples: restored.samples(|value| value)?, shape }
        } else {
            Self::F32 { samples: restored.samples(|value| value as f32)?, shape }
        })
    }

    fn into_array(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        Ok(match self {
            Self::F32 { samples, shape } => create_array(py, samples, &shape)?.into_any(),
            Self::F64 { samples, shape } => create_array(py, samples, &shape)?.into_any(),
        })
    }
}

/// Calls `compute_energy` with an observed image and its restoration.
fn evaluate_energy(
    py: Python,
    [observed, restored]: [Input; 2],
    compute_energy: impl FnOnce(&ImageView, &ImageView, Control) -> Result<f64> + Send,
) -> PyResult<f64> {
    let restored = restored.to_view()?;
    observed.run(py, |observed, control| compute_energy(observed, &restored, control))
}

/// The prior's name, its weight and its truncation.
type SmoothnessTuple = (String, f64, f64);

fn create_mrf((prior, weight, truncation): SmoothnessTuple) -> Mrf {
    let prior = match prior.as_str() {
        "linear" => Prior::Linear,
        "quadratic" => Prior::Quadratic,
        _ => Prior::Potts,
    };
    Mrf { prior, weight, truncation }
}

/// The intensity levels of an MRF restoration.
#[derive(FromPyObject)]
enum LevelArgument<'py> {
    /// A vector of values for all bands, or a palette with a row for each color.
    Values(PyReadonlyArrayDyn<'py, f64>),
    /// The number of evenly spaced levels.
    Count(usize),
}

/// A cost volume and its keywords, which `partita.methods.mrf` validates.
#[derive(FromPyObject)]
struct CostVolumeInput<'py> {
    values: PyReadonlyArray1<'py, f32>,
    shape: Vec<usize>,
    mask: Option<PyReadonlyArray1<'py, bool>>,
    spacing: Option<Vec<f64>>,
    guide: Option<Input<'py>>,
    contrast: f64,
    runner: Runner,
}

impl CostVolumeInput<'_> {
    /// Runs `job` on the cost volume.
    fn run<T: Send>(
        &self,
        py: Python,
        job: impl FnOnce(&CostVolume, Control) -> Result<T> + Send,
    ) -> PyResult<T> {
        let mut grid = Grid::new(&self.shape)?;
        if let Some(mask) = &self.mask {
            grid = grid.with_mask(memory::copy_slice(borrow_slice(mask)?)?)?;
        }
        if let Some(spacing) = &self.spacing {
            grid = grid.with_spacing(spacing)?;
        }
        let guide = self.guide.as_ref().map(Input::to_view).transpose()?;
        let values = borrow_slice(&self.values)?;
        let contrast = self.contrast;
        self.runner.run(py, |control| {
            let mut costs = CostVolume::new(&grid, values)?;
            if let Some(guide) = guide {
                costs = costs.with_guide(&guide, contrast, control.without_progress())?;
            }
            job(&costs, control)
        })
    }
}

/// The Potts and Mumford-Shah models, total variation and Markov random fields.
#[pymodule]
pub(super) mod restoration {
    use numpy::{PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArrayMethods};
    use pyo3::prelude::*;

    use super::{
        CostVolumeInput, LevelArgument, RestoredSamples, SmoothnessTuple, create_mrf,
        evaluate_energy,
    };
    use crate::bindings::python::arrays::{
        Array, borrow_optional_slice, borrow_slice, create_array, create_index_array,
        create_label_array,
    };
    use crate::bindings::python::input::Input;
    use crate::bindings::python::runner::Runner;
    use crate::methods::{
        self, ConvergenceOptions, EdgeRegionOptions, Levels, MumfordShahOptions,
        TotalVariationOptions,
    };

    #[pyfunction]
    fn potts<'py>(py: Python<'py>, input: Input, gamma: f64) -> PyResult<Array<'py, i32>> {
        let labels = input.run(py, |image, control| methods::potts(image, gamma, control))?;
        create_label_array(py, labels)
    }

    #[pyfunction]
    fn potts_fit<'py>(
        py: Python<'py>,
        input: Input,
        gamma: f64,
        as_float64: bool,
    ) -> PyResult<(Bound<'py, PyAny>, Array<'py, i32>)> {
        let (samples, labels) = input.run(py, |image, control| {
            let (restored, labels) = methods::potts_fit(image, gamma, control)?;
            Ok((RestoredSamples::new(&restored, as_float64)?, labels))
        })?;
        Ok((samples.into_array(py)?, create_label_array(py, labels)?))
    }

    #[pyfunction]
    fn potts_energy(py: Python, images: [Input; 2], gamma: f64) -> PyResult<f64> {
        evaluate_energy(py, images, |observed, restored, control| {
            methods::potts_energy(observed, restored, gamma, control)
        })
    }

    #[pyfunction]
    fn potts_1d<'py>(
        py: Python<'py>,
        signal: PyReadonlyArrayDyn<f64>,
        weights: PyReadonlyArray1<f64>,
        gamma: f64,
        runner: Runner,
    ) -> PyResult<Array<'py, f64>> {
        let samples = borrow_slice(&signal)?;
        let weights = borrow_slice(&weights)?;
        let fit = runner.run(py, |control| methods::potts_1d(samples, weights, gamma, control))?;
        create_array(py, fit, signal.shape())
    }

    /// Returns the restored image and its edge set.
    #[pyfunction]
    fn mumford_shah<'py>(
        py: Python<'py>,
        input: Input,
        options: (f64, f64),
        tol: f64,
        max_iter: usize,
        as_float64: bool,
    ) -> PyResult<(Bound<'py, PyAny>, Array<'py, bool>)> {
        let (alpha, gamma) = options;
        let options = MumfordShahOptions { alpha, gamma };
        let convergence = ConvergenceOptions { tol, max_iter };
        let (samples, edges) = input.run(py, |image, control| {
            let (restored, edges) = methods::mumford_shah(image, options, convergence, control)?;
            Ok((RestoredSamples::new(&restored, as_float64)?, edges))
        })?;
        Ok((samples.into_array(py)?, create_array(py, edges, input.shape())?))
    }

    #[pyfunction]
    fn mumford_shah_energy(py: Python, images: [Input; 2], options: (f64, f64)) -> PyResult<f64> {
        let (alpha, gamma) = options;
        let options = MumfordShahOptions { alpha, gamma };
        evaluate_energy(py, images, |observed, restored, control| {
            options.energy(observed, restored, control)
        })
    }

    #[pyfunction]
    fn edge_regions<'py>(
        py: Python<'py>,
        input: Input,
        edges: PyReadonlyArrayDyn<bool>,
        gap: f32,
        min_size: usize,
    ) -> PyResult<Array<'py, i32>> {
        let edges = borrow_slice(&edges)?;
        let options = EdgeRegionOptions { gap, min_size };
        let labels = input
            .run(py, |image, control| methods::edge_regions(image, edges, options, control))?;
        create_label_array(py, labels)
    }

    #[pyfunction]
    fn total_variation<'py>(
        py: Python<'py>,
        input: Input,
        options: (f64, bool),
        tol: f64,
        max_iter: usize,
        as_float64: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (weight, coupled) = options;
        let options = TotalVariationOptions { weight, coupled };
        let convergence = ConvergenceOptions { tol, max_iter };
        let samples = input.run(py, |image, control| {
            let restored = methods::total_variation(image, options, convergence, control)?;
            RestoredSamples::new(&restored, as_float64)
        })?;
        samples.into_array(py)
    }

    #[pyfunction]
    fn total_variation_energy(
        py: Python,
        images: [Input; 2],
        options: (f64, bool),
    ) -> PyResult<f64> {
        let (weight, coupled) = options;
        let options = TotalVariationOptions { weight, coupled };
        evaluate_energy(py, images, |observed, restored, control| {
            options.energy(observed, restored, control)
        })
    }

    #[pyfunction]
    fn mrf_restore<'py>(
        py: Python<'py>,
        input: Input,
        levels: LevelArgument,
        smoothness: SmoothnessTuple,
        max_cycles: usize,
        as_float64: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let levels = match &levels {
            LevelArgument::Count(count) => Levels::Even(*count),
            LevelArgument::Values(values) if values.ndim() == 1 => {
                Levels::Values(borrow_slice(values)?)
            }
            LevelArgument::Values(values) => Levels::Palette(borrow_slice(values)?),
        };
        let mrf = create_mrf(smoothness);
        let samples = input.run(py, |image, control| {
            let restored = mrf.restore(image, levels, max_cycles, control)?;
            RestoredSamples::new(&restored, as_float64)
        })?;
        samples.into_array(py)
    }

    #[pyfunction]
    fn mrf_restore_energy(
        py: Python,
        images: [Input; 2],
        smoothness: SmoothnessTuple,
        coupled: bool,
    ) -> PyResult<f64> {
        let mrf = create_mrf(smoothness);
        evaluate_energy(py, images, |observed, restored, control| {
            mrf.restore_energy(observed, restored, coupled, control)
        })
    }

    #[pyfunction]
    fn mrf_labels<'py>(
        py: Python<'py>,
        costs: CostVolumeInput,
        smoothness: SmoothnessTuple,
        initial_labels: Option<PyReadonlyArray1<i32>>,
        max_cycles: usize,
    ) -> PyResult<Array<'py, i32>> {
        let initial_labels = borrow_optional_slice(&initial_labels)?.map(bytemuck::cast_slice);
        let mrf = create_mrf(smoothness);
        let labels = costs
            .run(py, |costs, control| mrf.label(costs, initial_labels, max_cycles, control))?;
        create_index_array(py, labels, &costs.shape)
    }

    #[pyfunction]
    fn mrf_labels_energy(
        py: Python,
        costs: CostVolumeInput,
        labels: PyReadonlyArray1<i32>,
        smoothness: SmoothnessTuple,
    ) -> PyResult<f64> {
        let labels = bytemuck::cast_slice(borrow_slice(&labels)?);
        let mrf = create_mrf(smoothness);
        costs.run(py, |costs, control| mrf.label_energy(costs, labels, control))
    }
}
