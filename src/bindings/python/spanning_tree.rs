//! The bindings of minimum spanning trees, connected components and single linkage.

use pyo3::prelude::*;

/// Minimum spanning trees, and the methods that cut one.
#[pymodule]
pub(super) mod spanning_tree {
    use numpy::{PyReadonlyArray1, PyReadonlyArray2};
    use pyo3::prelude::*;

    use crate::bindings::python::arrays::{
        Array, Vector, borrow_slice, create_label_array, create_vector,
    };
    use crate::bindings::python::hierarchy::MergeTree;
    use crate::bindings::python::input::Input;
    use crate::bindings::python::runner::Runner;
    use crate::graph::{self, EdgeList};
    use crate::methods;

    /// Returns the indices of the tree's edges.
    #[pyfunction]
    fn minimum_spanning_tree<'py>(
        py: Python<'py>,
        node_count: usize,
        endpoints: PyReadonlyArray2<u32>,
        weights: PyReadonlyArray1<f64>,
        runner: Runner,
    ) -> PyResult<Vector<'py, u32>> {
        let (endpoints, _) = borrow_slice(&endpoints)?.as_chunks();
        let graph = EdgeList::new(node_count, endpoints, borrow_slice(&weights)?)?;
        let edge_indices =
            runner.run(py, |control| graph::minimum_spanning_tree(&graph, control))?;
        Ok(create_vector(py, edge_indices))
    }

    #[pyfunction]
    fn connected_components<'py>(
        py: Python<'py>,
        input: Input,
        threshold: f32,
        connectivity: usize,
    ) -> PyResult<Array<'py, i32>> {
        let connectivity = input.parse_connectivity(connectivity)?;
        let labels = input.run(py, |image, control| {
            methods::connected_components(image, threshold, connectivity, control)
        })?;
        create_label_array(py, labels)
    }

    #[pyfunction]
    fn single_linkage(py: Python, input: Input, connectivity: usize) -> PyResult<MergeTree> {
        let connectivity = input.parse_connectivity(connectivity)?;
        let hierarchy = input
            .run(py, |image, control| methods::single_linkage(image, connectivity, control))?;
        Ok(MergeTree { hierarchy })
    }
}
