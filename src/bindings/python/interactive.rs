//! The bindings of interactive graph cuts, GrabCut and border matting.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use super::arrays::{Array, Vector, borrow_slice, create_array, create_index_array, create_vector};
use super::input::Input;
use super::runner::Runner;
use crate::methods::{self, Canvas, GrabCutHints, GrabCutOptions, GraphCutOptions, Matte};
use crate::{Control, memory};

/// Interactive segmentation from scribbles and boxes.
#[pymodule]
pub(super) mod interactive {
    #[pymodule_export]
    use super::{PyCanvas, compute_matte};
}

/// Returns the alpha matte, and pairs of a mixed pixel and the source of its foreground color.
#[pyfunction]
fn compute_matte<'py>(
    py: Python<'py>,
    input: Input,
    mask: PyReadonlyArray1<bool>,
    width: f32,
) -> PyResult<(Array<'py, f32>, Array<'py, u32>)> {
    let mask = borrow_slice(&mask)?;
    let Matte { alpha, donors: color_sources } =
        input.run(py, |image, control| methods::matte(image, mask, width, control))?;
    let pair_count = color_sources.len();
    let alpha = create_array(py, alpha, input.shape())?;
    let color_sources = create_array(py, color_sources.into_flattened(), &[pair_count, 2])?;
    Ok((alpha, color_sources))
}

#[pyclass(frozen, name = "Canvas", module = "partita._core.interactive")]
struct PyCanvas {
    canvas: Canvas,
}

#[pymethods]
impl PyCanvas {
    #[new]
    fn new(py: Python, input: Input) -> PyResult<Self> {
        Ok(Self { canvas: input.run(py, Canvas::new)? })
    }

    /// Returns the flat indices of the pixels within `radius` of the polyline `points`.
    fn brush<'py>(
        &self,
        py: Python<'py>,
        points: PyReadonlyArray1<f64>,
        radius: f64,
    ) -> PyResult<Vector<'py, isize>> {
        let points = borrow_slice(&points)?;
        let mut pixels = Vec::new();
        methods::rasterize_polyline(self.canvas.grid(), points, radius, Control::NONE, |pixel| {
            memory::reserve(&mut pixels, 1)?;
            pixels.push(pixel as isize);
            Ok(())
        })?;
        Ok(create_vector(py, pixels))
    }

    fn graph_cut<'py>(
        &self,
        py: Python<'py>,
        seeds: PyReadonlyArray1<i32>,
        options: (f32, bool, bool),
        runner: Runner,
    ) -> PyResult<Array<'py, i32>> {
        let seeds = bytemuck::cast_slice(borrow_slice(&seeds)?);
        let (smoothness, connected, edges_only) = options;
        let options = GraphCutOptions { smoothness, connected, edges_only };
        let labels = runner.run(py, |control| self.canvas.graph_cut(seeds, &options, control))?;
        create_index_array(py, labels, self.canvas.grid().shape())
    }

    fn grabcut<'py>(
        &self,
        py: Python<'py>,
        bounds: Option<Vec<(usize, usize)>>,
        trimap: PyReadonlyArray1<i32>,
        options: (f32, Option<bool>, usize),
        runner: Runner,
    ) -> PyResult<Array<'py, bool>> {
        let bounds: Option<Vec<_>> =
            bounds.map(|axes| axes.into_iter().map(|(start, end)| start..end).collect());
        let trimap = Some(bytemuck::cast_slice(borrow_slice(&trimap)?));
        let hints = GrabCutHints { bounds: bounds.as_deref(), trimap };
        let (smoothness, tight, max_iter) = options;
        let options = GrabCutOptions { smoothness, tight, max_iter };
        let mask = runner.run(py, |control| self.canvas.grabcut(hints, &options, control))?;
        create_array(py, mask, self.canvas.grid().shape())
    }
}
