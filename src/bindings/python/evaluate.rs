use pyo3::prelude::*;

#[pymodule]
pub(super) mod evaluate {
    use numpy::{PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArrayMethods};
    use pyo3::prelude::*;

    use crate::bindings::python::arrays::{Array, shaped, slice};
    use crate::bindings::python::hierarchy::PyHierarchy;
    use crate::bindings::python::input::Input;
    use crate::bindings::python::runner::Runner;
    use crate::evaluate::{self, Candidate, Scores};
    use crate::{Grid, Result, memory};

    type Keys<'py> = PyReadonlyArrayDyn<'py, u32>;
    /// Boundary counts and region scores, with a row for each setting, and the best covering.
    type Tables = (Vec<[usize; 4]>, Vec<[f64; 4]>, f64);

    #[pymodule_export]
    const MAX_DISTANCE: f64 = evaluate::MAX_DISTANCE;

    #[pyfunction]
    fn score_labels(
        py: Python,
        maps: Vec<Keys>,
        truths: Vec<Keys>,
        spacing: Option<Vec<f64>>,
        max_distance: f64,
        runner: Runner,
    ) -> PyResult<Tables> {
        score(py, Candidate::Labels(&slices(&maps)?), &truths, spacing, max_distance, runner)
    }

    #[pyfunction]
    fn score_map(
        py: Python,
        values: PyReadonlyArrayDyn<f64>,
        is_ucm: bool,
        thresholds: PyReadonlyArray1<f64>,
        truths: Vec<Keys>,
        max_distance: f64,
        runner: Runner,
    ) -> PyResult<Tables> {
        let kind = if is_ucm { Candidate::Ucm } else { Candidate::SoftMap };
        score(
            py,
            kind(evaluate::StrengthMap::new(slice(&values)?), slice(&thresholds)?),
            &truths,
            None,
            max_distance,
            runner,
        )
    }

    #[pyfunction]
    fn boundary_map<'py>(
        py: Python<'py>,
        keys: Keys,
        runner: Runner,
    ) -> PyResult<Array<'py, bool>> {
        let (grid, keys) = (Grid::new(keys.shape())?, slice(&keys)?);
        let map = runner.run(py, |control| evaluate::boundary_map(&grid, keys, control))?;
        shaped(py, map, grid.shape())
    }

    #[pyfunction]
    fn overlaps<'py>(py: Python<'py>, keys: Keys, truth: Keys) -> PyResult<Array<'py, u32>> {
        let (keys, truth) = (slice(&keys)?, slice(&truth)?);
        let cells = py.detach(|| evaluate::overlaps(keys, truth))?;
        let rows = memory::collect(
            cells.iter().map(|cell| [cell.ground_truth, cell.predicted, cell.pixels]),
        )?;
        shaped(py, rows.into_flattened(), &[cells.len(), 3])
    }

    /// A row for each threshold, and a column for each true region.
    #[pyfunction]
    fn best_overlaps<'py>(
        py: Python<'py>,
        tree: &PyHierarchy,
        thresholds: Vec<f32>,
        truth: Keys,
        counted: PyReadonlyArrayDyn<bool>,
        runner: Runner,
    ) -> PyResult<Array<'py, f64>> {
        let (truth, counted) = (slice(&truth)?, slice(&counted)?);
        let rows = runner.run(py, |control| {
            evaluate::best_overlaps(&tree.0, &thresholds, truth, counted, control)
        })?;
        let shape = [rows.len(), rows.first().map_or(0, Vec::len)];
        let mut ious = memory::with_capacity(shape[0] * shape[1])?;
        ious.extend(rows.into_iter().flatten());
        shaped(py, ious, &shape)
    }

    #[pyfunction]
    fn boundary_recall(
        py: Python,
        keys: Keys,
        truth: Keys,
        spacing: Option<Vec<f64>>,
        tolerance: f64,
        runner: Runner,
    ) -> PyResult<f64> {
        let (grid, keys, truth) = (grid(keys.shape(), spacing)?, slice(&keys)?, slice(&truth)?);
        runner.run(py, |control| evaluate::boundary_recall(&grid, keys, truth, tolerance, control))
    }

    #[pyfunction]
    fn compactness(
        py: Python,
        keys: Keys,
        spacing: Option<Vec<f64>>,
        runner: Runner,
    ) -> PyResult<f64> {
        let (grid, keys) = (grid(keys.shape(), spacing)?, slice(&keys)?);
        runner.run(py, |control| evaluate::compactness(&grid, keys, control))
    }

    #[pyfunction]
    fn explained_variation(py: Python, input: Input, keys: Keys) -> PyResult<f64> {
        let keys = slice(&keys)?;
        input.run(py, |image, control| evaluate::explained_variation(image, keys, control))
    }

    fn score(
        py: Python,
        candidate: Candidate,
        truths: &[Keys],
        spacing: Option<Vec<f64>>,
        max_distance: f64,
        runner: Runner,
    ) -> PyResult<Tables> {
        let grid = grid(truths.first().map_or(&[], |truth| truth.shape()), spacing)?;
        let truths = slices(truths)?;
        let Scores { boundaries, regions, best_covering } = runner
            .run(py, |control| evaluate::score(&grid, candidate, &truths, max_distance, control))?;
        Ok((
            boundaries
                .iter()
                .map(|b| [b.matched_ground_truth, b.ground_truth, b.matched_predicted, b.predicted])
                .collect(),
            (regions.iter().map(|r| [r.covering, r.reverse_covering, r.rand_index, r.variation]))
                .collect(),
            best_covering,
        ))
    }

    fn slices<'a>(maps: &'a [Keys]) -> PyResult<Vec<&'a [u32]>> {
        maps.iter().map(slice).collect()
    }

    fn grid(shape: &[usize], spacing: Option<Vec<f64>>) -> Result<Grid> {
        Grid::new(shape)?.with_spacing(&spacing.unwrap_or_else(|| vec![1.0; shape.len()]))
    }
}
