//! The bindings of [`Hierarchy`].

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::{
    Array, Vector, borrow_slice, create_array, create_index_array, create_label_array,
    create_vector,
};
use super::runner::Runner;
use crate::{Hierarchy, Labels, memory};

/// Region hierarchies.
#[pymodule]
pub(super) mod hierarchy {
    #[pymodule_export]
    use super::MergeTree;
}

/// The storage and the operations behind `partita.Hierarchy`.
#[pyclass(frozen, module = "partita._core.hierarchy")]
pub(super) struct MergeTree {
    pub hierarchy: Hierarchy,
}

#[pymethods]
impl MergeTree {
    #[new]
    fn new(
        leaves: PyReadonlyArrayDyn<u32>,
        merges: PyReadonlyArray2<u32>,
        levels: PyReadonlyArray1<f32>,
    ) -> PyResult<Self> {
        let leaf_ids = memory::copy_slice(borrow_slice(&leaves)?)?;
        let leaves = Labels::new(leaves.shape(), leaf_ids)?;
        let (merges, _) = borrow_slice(&merges)?.as_chunks();
        let merges = memory::copy_slice(merges)?;
        let levels = memory::copy_slice(borrow_slice(&levels)?)?;
        Ok(Self { hierarchy: Hierarchy::new(leaves, merges, levels)? })
    }

    fn shape(&self) -> Vec<usize> {
        self.hierarchy.leaves().grid().shape().to_vec()
    }

    fn n_leaves(&self) -> usize {
        self.hierarchy.leaves().count()
    }

    fn merges<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, i32>> {
        let merges = self.hierarchy.merges();
        create_index_array(py, memory::copy_slice(merges.as_flattened())?, &[merges.len(), 2])
    }

    fn levels<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py, f32>> {
        Ok(create_vector(py, memory::copy_slice(self.hierarchy.levels())?))
    }

    fn cut_into<'py>(
        &self,
        py: Python<'py>,
        n_segments: usize,
        runner: Runner,
    ) -> PyResult<Array<'py, i32>> {
        let labels = runner.run(py, |_| self.hierarchy.cut_into(n_segments))?;
        create_label_array(py, labels)
    }

    fn cut_at<'py>(
        &self,
        py: Python<'py>,
        threshold: f32,
        runner: Runner,
    ) -> PyResult<Array<'py, i32>> {
        let labels = runner.run(py, |_| self.hierarchy.cut_at(threshold))?;
        create_label_array(py, labels)
    }

    fn ucm<'py>(&self, py: Python<'py>, runner: Runner) -> PyResult<Array<'py, f32>> {
        let ucm = runner.run(py, |control| self.hierarchy.ucm(control))?;
        create_array(py, ucm, &self.hierarchy.ucm_shape())
    }
}
