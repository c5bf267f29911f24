//! The bindings of maximum flow and alpha-expansion.

mod arc_pairing;
mod expansion;
mod numeric_array;
mod problem;
mod solver;

use pyo3::prelude::*;

/// Maximum flow and alpha-expansion.
#[pymodule]
pub(super) mod cuts {
    #[pymodule_export]
    use super::arc_pairing::pair_arcs;
    #[pymodule_export]
    use super::expansion::minimize_energy;
    #[pymodule_export]
    use super::problem::PyNetwork;
    #[pymodule_export]
    use super::solver::{MaxFlowSolver, solve_min_cut};
}
