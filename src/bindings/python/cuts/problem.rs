//! A minimum-cut problem whose capacities are read in place from NumPy arrays.

use std::ops::Range;

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use super::numeric_array::{FromInteger, NumericArray, NumericSlice};
use crate::bindings::python::arrays::borrow_slice;
use crate::error::require_length;
use crate::graph::cut_capacity::ArcCapacities;
use crate::graph::{MaxFlow, Network, Run};
use crate::{Control, Grid, Result, memory};

/// The number of terminal capacities that are converted at a time, on the stack.
const TERMINAL_BUFFER_LEN: usize = 128;

#[pyclass(frozen, name = "Network", module = "partita._core.cuts")]
pub(in crate::bindings) struct PyNetwork {
    pub network: Network,
}

#[pymethods]
impl PyNetwork {
    #[staticmethod]
    fn grid(shape: [usize; 3], offsets: Vec<[isize; 3]>) -> PyResult<Self> {
        let grid = Grid::new(&shape)?;
        Ok(Self { network: Network::grid_with_steps(&grid, &offsets)? })
    }

    #[staticmethod]
    fn from_edges(
        py: Python,
        node_count: usize,
        endpoints: PyReadonlyArray2<u32>,
    ) -> PyResult<Self> {
        let (endpoints, _) = borrow_slice(&endpoints)?.as_chunks();
        let network =
            py.detach(|| Network::from_edges(node_count, memory::copy_slice(endpoints)?))?;
        Ok(Self { network })
    }
}

impl PyNetwork {
    /// Checks that `arrays` has one array for each offset of a grid, or one for an edge list.
    pub(super) fn borrow_edge_arrays<'a>(
        &self,
        name: &'static str,
        arrays: &'a [NumericArray],
    ) -> PyResult<Vec<NumericSlice<'a>>> {
        let (array_count, array_len) = match self.network.edge_endpoints() {
            Some(endpoints) => (1, endpoints.len()),
            None => (self.network.steps().len(), self.network.nodes()),
        };
        require_length(name, arrays.len(), array_count)?;
        arrays.iter().map(|array| borrow_with_length(name, array, array_len)).collect()
    }
}

fn borrow_with_length<'a>(
    name: &'static str,
    array: &'a NumericArray,
    expected_len: usize,
) -> PyResult<NumericSlice<'a>> {
    let values = array.to_slice()?;
    require_length(name, values.len(), expected_len)?;
    Ok(values)
}

/// The network and the capacities that `partita.graph._max_flow` validates.
#[derive(FromPyObject)]
pub(super) struct CutProblemInput<'py> {
    network: Bound<'py, PyNetwork>,
    source: NumericArray<'py>,
    sink: NumericArray<'py>,
    #[pyo3(attribute("along"))]
    forward: Vec<NumericArray<'py>>,
    #[pyo3(attribute("back"))]
    reverse: Vec<NumericArray<'py>>,
}

impl CutProblemInput<'_> {
    pub(super) fn to_view(&self) -> PyResult<CutProblem<'_>> {
        let py_network = self.network.get();
        let node_count = py_network.network.nodes();
        Ok(CutProblem {
            network: &py_network.network,
            source: borrow_with_length("source", &self.source, node_count)?,
            sink: borrow_with_length("sink", &self.sink, node_count)?,
            forward: py_network.borrow_edge_arrays("forward capacities", &self.forward)?,
            reverse: py_network.borrow_edge_arrays("reverse capacities", &self.reverse)?,
        })
    }
}

pub(super) struct CutProblem<'a> {
    pub network: &'a Network,
    /// The non-negative capacity from the source to each node.
    source: NumericSlice<'a>,
    /// The non-negative capacity from each node to the sink.
    sink: NumericSlice<'a>,
    /// The capacities from tail to head, with an array for each offset.
    forward: Vec<NumericSlice<'a>>,
    /// The capacities from head to tail.
    reverse: Vec<NumericSlice<'a>>,
}

impl CutProblem<'_> {
    pub(super) fn node_count(&self) -> usize {
        self.network.nodes()
    }

    pub(super) fn iter_arrays(&self) -> impl Iterator<Item = NumericSlice<'_>> {
        let edge_arrays = self.forward.iter().chain(&self.reverse).copied();
        [self.source, self.sink].into_iter().chain(edge_arrays)
    }

    pub(super) fn build_max_flow<C: FromInteger>(&self, control: Control) -> Result<MaxFlow<C>> {
        let fill_edges =
            |run, forward: &mut [C], reverse: &mut [C]| self.read_edges(run, forward, reverse);
        let mut max_flow = MaxFlow::directed(self.network, fill_edges, control)?;
        max_flow.set_terminals(|range, output| self.read_terminals(range, output))?;
        Ok(max_flow)
    }

    /// Returns the source side from [`MaxFlow::solve_quantized`], if that solves the problem.
    pub(super) fn solve_quantized(&self, control: Control) -> Result<Option<Vec<bool>>> {
        MaxFlow::solve_quantized(
            self.network,
            &|run, forward, reverse| self.read_edges(run, forward, reverse),
            &|range, output| self.read_terminals(range, output),
            control,
        )
    }

    fn read_edges<C: FromInteger>(&self, run: Run, forward: &mut [C], reverse: &mut [C]) {
        self.forward[run.step].read_into(run.range.clone(), forward);
        self.reverse[run.step].read_into(run.range, reverse);
    }

    /// Writes the source capacity minus the sink capacity of each of `nodes` to `output`.
    pub(super) fn read_terminals<C: FromInteger>(&self, nodes: Range<usize>, output: &mut [C]) {
        if self.source.is_float() || self.sink.is_float() {
            self.for_each_terminal(nodes, |i, source: f64, sink| {
                output[i] = C::from_f64(source - sink)
            });
        } else {
            self.for_each_terminal(nodes, |i, source: i64, sink| {
                output[i] = C::from_i64(source - sink)
            });
        }
    }
}

impl<C: FromInteger> ArcCapacities<C> for CutProblem<'_> {
    #[inline(always)]
    fn for_each_terminal(&self, nodes: Range<usize>, mut visit_node: impl FnMut(usize, C, C)) {
        let mut source = [C::ZERO; TERMINAL_BUFFER_LEN];
        let mut sink = [C::ZERO; TERMINAL_BUFFER_LEN];
        for start in nodes.clone().step_by(TERMINAL_BUFFER_LEN) {
            let batch = start..nodes.end.min(start + TERMINAL_BUFFER_LEN);
            self.source.read_into(batch.clone(), &mut source);
            self.sink.read_into(batch.clone(), &mut sink);
            for i in 0..batch.len() {
                visit_node(start - nodes.start + i, source[i], sink[i]);
            }
        }
    }

    #[inline(always)]
    fn get_forward(&self, offset_index: usize, edge: usize) -> C {
        self.forward[offset_index].get(edge)
    }

    #[inline(always)]
    fn get_reverse(&self, offset_index: usize, edge: usize) -> C {
        self.reverse[offset_index].get(edge)
    }
}
