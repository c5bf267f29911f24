//! The bindings of [`LiveWire`].

use pyo3::prelude::*;

use super::arrays::{Array, create_array, create_vector};
use super::input::Input;
use super::runner::Runner;
use crate::image::with_samples;
use crate::memory;
use crate::methods::{LiveWire, LiveWireOptions, Tracing, WireCost};

/// Interactive boundary tracing with shortest paths.
#[pymodule]
pub(super) mod live_wire {
    #[pymodule_export]
    use super::PyLiveWire;
}

/// A row and a column.
type Position = [usize; 2];
/// The fields of a [`Tracing`], as they are pickled.
type TracingTuple = (Vec<Position>, Vec<usize>, Vec<(Position, usize)>);

#[pyclass(name = "LiveWire", module = "partita._core.live_wire")]
pub(super) struct PyLiveWire {
    live_wire: LiveWire,
}

fn create_path_array<'py>(py: Python<'py>, path: &[Position]) -> PyResult<Array<'py, i32>> {
    let coordinates = path.as_flattened().iter().map(|&coordinate| coordinate as i32).collect();
    create_array(py, coordinates, &[path.len(), 2])
}

#[pymethods]
impl PyLiveWire {
    #[new]
    fn new(
        py: Python,
        input: Input,
        cost: &str,
        sigma: Option<f32>,
        snap: f32,
        cooling: usize,
        training: bool,
    ) -> PyResult<Self> {
        let cost = match cost {
            "filter" => WireCost::Filter,
            "given" => WireCost::Given,
            _ => WireCost::Scissors,
        };
        let options = LiveWireOptions { cost, sigma, snap, cooling, training };
        let live_wire = input.run(py, |image, control| LiveWire::new(image, &options, control))?;
        Ok(Self { live_wire })
    }

    /// Returns a copy of the image's samples, in their own dtype.
    fn samples<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        with_samples!(self.live_wire.samples(), samples => {
            Ok(create_vector(py, memory::copy_slice(samples)?).into_any())
        })
    }

    fn tracing(&self) -> TracingTuple {
        let Tracing { outline, anchors, wire } = self.live_wire.tracing().clone();
        (outline, anchors, wire)
    }

    fn restore(&mut self, tracing: TracingTuple) -> PyResult<()> {
        let (outline, anchors, wire) = tracing;
        Ok(self.live_wire.restore(Tracing { outline, anchors, wire })?)
    }

    fn snap(
        &self,
        py: Python,
        point: Position,
        radius: f32,
        runner: Runner,
    ) -> PyResult<(usize, usize)> {
        let [y, x] = runner.run(py, |_| self.live_wire.snap(point, radius))?;
        Ok((y, x))
    }

    fn anchor(&mut self, py: Python, point: Position, runner: Runner) -> PyResult<(usize, usize)> {
        let [y, x] = runner.run(py, |control| self.live_wire.anchor(point, control))?;
        Ok((y, x))
    }

    fn path_to<'py>(
        &mut self,
        py: Python<'py>,
        point: Position,
        runner: Runner,
    ) -> PyResult<Array<'py, i32>> {
        let path = runner.run(py, |control| self.live_wire.path_to(point, control))?;
        create_path_array(py, &path)
    }

    fn cost_to(&mut self, py: Python, point: Position, runner: Runner) -> PyResult<f64> {
        runner.run(py, |control| self.live_wire.cost_to(point, control))
    }

    fn search_ahead(&mut self, py: Python, pixel_count: usize, runner: Runner) -> PyResult<bool> {
        runner.run(py, |control| self.live_wire.search_ahead(pixel_count, control))
    }

    fn undo(&mut self) -> bool {
        self.live_wire.undo()
    }

    fn close<'py>(&mut self, py: Python<'py>, runner: Runner) -> PyResult<Array<'py, i32>> {
        let contour = runner.run(py, |control| Ok(self.live_wire.close(control)?.to_vec()))?;
        create_path_array(py, &contour)
    }

    fn mask<'py>(&mut self, py: Python<'py>, runner: Runner) -> PyResult<Array<'py, bool>> {
        let mask = runner.run(py, |control| self.live_wire.mask(control))?;
        create_array(py, mask, self.live_wire.grid().shape())
    }
}
