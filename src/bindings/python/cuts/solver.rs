//! Maximum flow in the narrowest capacity type that can represent the problem.

use std::slice;

use numpy::PyReadonlyArray1;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::numeric_array::{FromInteger, NumericSlice};
use super::problem::{CutProblem, CutProblemInput};
use crate::bindings::python::arrays::{Vector, borrow_slice, create_vector};
use crate::bindings::python::runner::Runner;
use crate::error::require;
use crate::graph::MaxFlow;
use crate::graph::cut_capacity::compute_cut_capacity;
use crate::{Control, Error, Result};

/// A [`MaxFlow`] with its capacity type erased.
trait DynMaxFlow: Send + Sync {
    /// Reloads the terminal capacities of `nodes`. Returns false if the type cannot hold them.
    fn update_terminals(&mut self, problem: &CutProblem, nodes: &[u32]) -> Result<bool>;
    /// Maximizes the flow, and returns whether each node is on the source side.
    fn find_source_side(&mut self, control: Control) -> Result<Vec<bool>>;
}

impl<C: FromInteger> DynMaxFlow for MaxFlow<C> {
    fn update_terminals(&mut self, problem: &CutProblem, nodes: &[u32]) -> Result<bool> {
        let node_count = problem.node_count();
        for node in nodes.iter().map(|&node| node as usize) {
            require(node < node_count, "node", node, format_args!("below {node_count}"))?;
            let mut capacity = C::ZERO;
            let mut exact_capacity = 0.0f64;
            problem.read_terminals(node..node + 1, slice::from_mut(&mut capacity));
            problem.read_terminals(node..node + 1, slice::from_mut(&mut exact_capacity));
            if C::EXACT && exact_capacity.trunc() != exact_capacity {
                return Ok(false);
            }
            self.set_terminal(node, capacity)?;
        }
        Ok(true)
    }

    fn find_source_side(&mut self, control: Control) -> Result<Vec<bool>> {
        self.solve(control)?;
        self.source_side()
    }
}

fn fits_f32(problem: &CutProblem) -> bool {
    problem.iter_arrays().all(|array| matches!(array, NumericSlice::F32(_) | NumericSlice::U8(_)))
}

fn is_integral(problem: &CutProblem) -> bool {
    problem.iter_arrays().all(NumericSlice::is_integral)
}

fn has_float_array(problem: &CutProblem) -> bool {
    problem.iter_arrays().any(NumericSlice::is_float)
}

fn build_boxed<C: FromInteger>(
    problem: &CutProblem,
    control: Control,
) -> Result<Box<dyn DynMaxFlow>> {
    Ok(Box::new(problem.build_max_flow::<C>(control)?))
}

/// Tries the capacity types from the narrowest, until one accepts the capacities. Arrays of
/// integer dtypes alone never fall back to a float, which would be inexact.
fn build_narrowest(problem: &CutProblem, control: Control) -> Result<Box<dyn DynMaxFlow>> {
    let is_rejected = |result: &Result<_>| matches!(result, Err(Error::InvalidArgument { .. }));
    if is_integral(problem) {
        let mut result = build_boxed::<i32>(problem, control);
        if is_rejected(&result) {
            result = build_boxed::<i64>(problem, control);
        }
        if !is_rejected(&result) || !has_float_array(problem) {
            return result;
        }
    } else if fits_f32(problem) {
        let result = build_boxed::<f32>(problem, control);
        if !is_rejected(&result) {
            return result;
        }
    }
    build_boxed::<f64>(problem, control)
}

/// A solver that keeps its flow between calls, to warm-start after terminal capacities change.
#[pyclass(module = "partita._core.cuts")]
pub(in crate::bindings) struct MaxFlowSolver {
    max_flow: Option<Box<dyn DynMaxFlow>>,
}

#[pymethods]
impl MaxFlowSolver {
    #[new]
    fn new() -> Self {
        Self { max_flow: None }
    }

    /// Since the last call, only the terminal capacities of `changed_nodes` may have changed.
    fn solve<'py>(
        &mut self,
        py: Python<'py>,
        problem: CutProblemInput,
        changed_nodes: PyReadonlyArray1<u32>,
        runner: Runner,
    ) -> PyResult<CutTuple<'py>> {
        let problem = problem.to_view()?;
        let changed_nodes = borrow_slice(&changed_nodes)?;
        run_solver(py, &problem, runner, |control| {
            if let Some(max_flow) = &mut self.max_flow
                && !max_flow.update_terminals(&problem, changed_nodes)?
            {
                self.max_flow = None;
            }
            let max_flow = match &mut self.max_flow {
                Some(max_flow) => max_flow,
                empty => empty.insert(build_narrowest(&problem, control.for_stage(0.0, 0.1))?),
            };
            max_flow.find_source_side(control.for_stage(0.1, 1.0))
        })
    }
}

/// Solves a problem once. The flow is not kept, which lets float64 grids use less memory.
#[pyfunction]
pub(in crate::bindings) fn solve_min_cut<'py>(
    py: Python<'py>,
    problem: CutProblemInput,
    runner: Runner,
) -> PyResult<CutTuple<'py>> {
    let problem = problem.to_view()?;
    run_solver(py, &problem, runner, |control| {
        let needs_f64 = !fits_f32(&problem) && !is_integral(&problem);
        if needs_f64 && let Some(source_side) = problem.solve_quantized(control)? {
            return Ok(source_side);
        }
        let mut max_flow = build_narrowest(&problem, control.for_stage(0.0, 0.1))?;
        max_flow.find_source_side(control.for_stage(0.1, 1.0))
    })
}

/// The flow value and the source side.
type CutTuple<'py> = (Py<PyAny>, Vector<'py, bool>);

/// Runs `find_source_side`. The flow value is an `int`, unless any array has a float dtype.
fn run_solver<'py>(
    py: Python<'py>,
    problem: &CutProblem,
    runner: Runner,
    find_source_side: impl FnOnce(Control) -> Result<Vec<bool>> + Send,
) -> PyResult<CutTuple<'py>> {
    let is_float = has_float_array(problem);
    let (source_side, integer_flow, float_flow) = runner.run(py, |control| {
        let source_side = find_source_side(control)?;
        let integer_flow = (!is_float)
            .then(|| compute_cut_capacity::<i64>(problem.network, problem, &source_side));
        let float_flow =
            is_float.then(|| compute_cut_capacity::<f64>(problem.network, problem, &source_side));
        Ok((source_side, integer_flow, float_flow))
    })?;
    let flow = if is_float { float_flow.into_py_any(py)? } else { integer_flow.into_py_any(py)? };
    Ok((flow, create_vector(py, source_side)))
}
