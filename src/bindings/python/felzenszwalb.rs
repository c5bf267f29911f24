//! The bindings of Felzenszwalb and Huttenlocher's method.

use pyo3::prelude::*;

/// Felzenszwalb and Huttenlocher's method, for images and for graphs.
#[pymodule]
pub(super) mod felzenszwalb {
    use numpy::{PyReadonlyArray1, PyReadonlyArray2};
    use pyo3::prelude::*;

    use crate::bindings::python::arrays::{
        Array, Vector, borrow_slice, create_index_vector, create_label_array,
    };
    use crate::bindings::python::hierarchy::MergeTree;
    use crate::bindings::python::input::Input;
    use crate::bindings::python::runner::Runner;
    use crate::graph::{self, EdgeList};
    use crate::methods::{self, FelzenszwalbHierarchyOptions, FelzenszwalbOptions};

    #[pyfunction]
    fn segment_image<'py>(
        py: Python<'py>,
        input: Input,
        scale: f32,
        sigma: f32,
        min_size: usize,
        connectivity: usize,
    ) -> PyResult<Array<'py, i32>> {
        let connectivity = input.parse_connectivity(connectivity)?;
        let options = FelzenszwalbOptions { scale, sigma, min_size, connectivity };
        let labels =
            input.run(py, |image, control| methods::felzenszwalb(image, &options, control))?;
        create_label_array(py, labels)
    }

    #[pyfunction]
    fn build_hierarchy(
        py: Python,
        input: Input,
        scale: f32,
        sigma: f32,
        min_size: usize,
        connectivity: usize,
        growth: f32,
    ) -> PyResult<MergeTree> {
        let connectivity = input.parse_connectivity(connectivity)?;
        let leaves = FelzenszwalbOptions { scale, sigma, min_size, connectivity };
        let options = FelzenszwalbHierarchyOptions { leaves, growth };
        let hierarchy = input
            .run(py, |image, control| methods::felzenszwalb_hierarchy(image, &options, control))?;
        Ok(MergeTree { hierarchy })
    }

    #[pyfunction]
    fn segment_graph<'py>(
        py: Python<'py>,
        node_count: usize,
        endpoints: PyReadonlyArray2<u32>,
        weights: PyReadonlyArray1<f64>,
        scale: f64,
        min_size: usize,
        runner: Runner,
    ) -> PyResult<Vector<'py, i32>> {
        let (endpoints, _) = borrow_slice(&endpoints)?.as_chunks();
        let graph = EdgeList::new(node_count, endpoints, borrow_slice(&weights)?)?;
        let labels =
            runner.run(py, |control| graph::felzenszwalb(&graph, scale, min_size, control))?;
        Ok(create_index_vector(py, labels))
    }
}
