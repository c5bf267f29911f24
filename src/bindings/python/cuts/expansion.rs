//! Alpha-expansion in the dtype of the unary costs.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use super::numeric_array::{FromInteger, NumericArray, NumericSlice};
use super::problem::PyNetwork;
use crate::bindings::python::arrays::{Vector, borrow_optional_slice, create_index_vector};
use crate::bindings::python::runner::Runner;
use crate::error::require_length;
use crate::graph::{Expansion, Network, Run};
use crate::{Control, Result, memory};

/// Minimizes a pairwise energy by alpha-expansion, and returns each node's label.
#[pyfunction]
#[expect(clippy::too_many_arguments)]
pub(in crate::bindings) fn minimize_energy<'py>(
    py: Python<'py>,
    network: &PyNetwork,
    weights: Vec<NumericArray>,
    unary: NumericArray,
    pairwise: NumericArray,
    initial_labels: Option<PyReadonlyArray1<u32>>,
    max_cycles: usize,
    runner: Runner,
) -> PyResult<Vector<'py, i32>> {
    let problem = ExpansionProblem {
        network: &network.network,
        weights: network.borrow_edge_arrays("weights", &weights)?,
        pairwise: pairwise.to_slice()?,
        max_cycles,
    };
    let initial_labels = borrow_optional_slice(&initial_labels)?;
    let initial_labels = initial_labels.map(memory::copy_slice).transpose()?;
    let unary = unary.to_slice()?;
    let labels = runner.run(py, |control| match unary {
        NumericSlice::I32(unary) => problem.minimize(unary, initial_labels, control),
        NumericSlice::I64(unary) => problem.minimize(unary, initial_labels, control),
        NumericSlice::F32(unary) => problem.minimize(unary, initial_labels, control),
        NumericSlice::F64(unary) => problem.minimize(unary, initial_labels, control),
        NumericSlice::U8(_) => problem.minimize::<i32>(&unary.to_vec()?, initial_labels, control),
    })?;
    Ok(create_index_vector(py, labels))
}

/// The arguments whose types do not depend on the dtype of the unary costs.
struct ExpansionProblem<'a> {
    network: &'a Network,
    weights: Vec<NumericSlice<'a>>,
    /// A square matrix, with a row for each label.
    pairwise: NumericSlice<'a>,
    max_cycles: usize,
}

impl ExpansionProblem<'_> {
    fn minimize<C: FromInteger>(
        &self,
        unary: &[C],
        initial_labels: Option<Vec<u32>>,
        control: Control,
    ) -> Result<Vec<u32>> {
        let label_count = self.pairwise.len().isqrt();
        require_length("unary", unary.len(), self.network.nodes() * label_count)?;
        let pairwise = self.pairwise.to_vec()?;
        let fill_weights =
            |run: Run, weights: &mut [C]| self.weights[run.step].read_into(run.range, weights);
        let get_unary_cost = |node, label| unary[node * label_count + label];
        Expansion::new(
            self.network,
            label_count,
            &pairwise,
            fill_weights,
            control.without_progress(),
        )?
        .with_max_cycles(self.max_cycles)
        .minimize(get_unary_cost, initial_labels, control)
    }
}
