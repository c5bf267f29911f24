use pyo3::prelude::*;

/// Shortest paths in sparse graphs.
#[pymodule]
pub(super) mod paths {
    use numpy::PyReadonlyArray1;
    use pyo3::prelude::*;

    use crate::bindings::python::arrays::{Array, shaped, slice};
    use crate::bindings::python::runner::Runner;
    use crate::graph::{self, CostMatrix, ShortestPaths};

    #[pyfunction]
    fn shortest_paths<'py>(
        py: Python<'py>,
        starts: PyReadonlyArray1<u32>,
        heads: PyReadonlyArray1<u32>,
        costs: PyReadonlyArray1<f64>,
        sources: PyReadonlyArray1<u32>,
        limit: f64,
        runner: Runner,
    ) -> PyResult<(Array<'py, f64>, Array<'py, i32>)> {
        let (starts, heads, costs) = (slice(&starts)?, slice(&heads)?, slice(&costs)?);
        let sources = slice(&sources)?;
        let ShortestPaths { distances, predecessors } = runner.run(py, |control| {
            let matrix = CostMatrix::new(starts, heads, costs).map_err(|error| {
                error
                    .rename_argument("row_starts", "costs.indptr")
                    .rename_argument("heads", "costs.indices")
            })?;
            graph::shortest_paths(&matrix, sources, limit, control)
        })?;
        let shape = [distances.len()];
        Ok((shaped(py, distances, &shape)?, shaped(py, predecessors, &shape)?))
    }
}
