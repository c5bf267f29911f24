//! The bindings of segmentation by weighted aggregation (SWA) and of its class models.

use pyo3::prelude::*;

/// Segmentation by weighted aggregation.
#[pymodule]
pub(super) mod swa {
    use numpy::{Element, PyReadonlyArray1};
    use pyo3::prelude::*;

    use crate::bindings::python::arrays::{
        Array, Vector, borrow_slice, create_array, create_index_array, create_index_vector,
        create_label_array, create_vector,
    };
    use crate::bindings::python::hierarchy::MergeTree;
    use crate::bindings::python::input::Input;
    use crate::bindings::python::runner::Runner;
    use crate::bindings::python::spectral::CsrArrays;
    use crate::cluster::Gaussians;
    use crate::graph::Csr;
    use crate::memory;
    use crate::methods::swa::{ClassModel, Example, Pyramid, SharpeningOptions, SpatialMoments};
    use crate::methods::{self, SwaOptions};

    /// The fields of [`SwaOptions`], in the order that [`convert_options`] reads them.
    type OptionTuple = (f32, f32, f32, f32, f32, f32, usize);

    fn convert_options(options: OptionTuple) -> SwaOptions {
        let (theta, beta, mean_weight, variance_weight, shape_weight, sigma, leaf_size) = options;
        SwaOptions { theta, beta, mean_weight, variance_weight, shape_weight, sigma, leaf_size }
    }

    fn copy_csr_arrays<'py>(py: Python<'py>, matrix: &Csr) -> PyResult<CsrArrays<'py, f32>> {
        Ok((
            create_vector(py, memory::copy_slice(&matrix.values)?),
            create_index_vector(py, memory::copy_slice(&matrix.indices)?),
            create_index_vector(py, memory::copy_slice(&matrix.row_starts)?),
        ))
    }

    /// Returns an array of `shape`. `get_row` gives the elements at each index of its first axis.
    fn collect_rows<'py, T: Element, Row: IntoIterator<Item = T>>(
        py: Python<'py>,
        shape: &[usize],
        get_row: impl Fn(usize) -> Row,
    ) -> PyResult<Array<'py, T>> {
        let mut values = memory::with_capacity(shape.iter().product())?;
        for index in 0..shape[0] {
            values.extend(get_row(index));
        }
        create_array(py, values, shape)
    }

    /// Returns the spatial covariance matrix over the last `ndim` axes, in row-major order.
    fn unpack_covariance(
        moments: &SpatialMoments,
        ndim: usize,
    ) -> impl Iterator<Item = f32> + use<> {
        let mut matrix = [[0.0; 3]; 3];
        for ([i, j], value) in SpatialMoments::COVARIANCE_AXES.into_iter().zip(moments.covariance) {
            matrix[i][j] = value;
            matrix[j][i] = value;
        }
        let first_axis = 3 - ndim;
        matrix.into_iter().skip(first_axis).flat_map(move |row| row.into_iter().skip(first_axis))
    }

    #[pyfunction]
    fn build_pyramid(
        py: Python,
        input: Input,
        options: OptionTuple,
    ) -> PyResult<(MergeTree, PyPyramid)> {
        let options = convert_options(options);
        let (hierarchy, pyramid) =
            input.run(py, |image, control| methods::swa(image, &options, control))?;
        Ok((MergeTree { hierarchy }, PyPyramid { pyramid }))
    }

    /// The fitted parameters of a [`ClassModel`], as a dictionary of plain lists.
    #[derive(FromPyObject, IntoPyObject)]
    #[pyo3(from_item_all)]
    struct ModelState {
        data_range: Option<(f64, f64)>,
        color: bool,
        weights: Vec<Vec<f64>>,
        means: Vec<Vec<f64>>,
        covariances: Vec<Vec<f64>>,
        pair_priors: Vec<f32>,
        pair_thetas: Vec<f32>,
        depth: usize,
    }

    impl ModelState {
        fn from_model(model: ClassModel) -> Self {
            let ClassModel { data_range, color, mixtures, pair_priors, pair_thetas, depth, .. } =
                model;
            let (weights, means, covariances) = mixtures
                .into_iter()
                .map(|Gaussians { weights, means, covariances }| (weights, means, covariances))
                .collect();
            Self { data_range, color, weights, means, covariances, pair_priors, pair_thetas, depth }
        }

        fn into_model(self, options: OptionTuple) -> ClassModel {
            let Self { data_range, color, pair_priors, pair_thetas, depth, .. } = self;
            let class_parameters = self.weights.into_iter().zip(self.means).zip(self.covariances);
            let mixtures = class_parameters
                .map(|((weights, means), covariances)| Gaussians { weights, means, covariances })
                .collect();
            let options = convert_options(options);
            ClassModel { options, data_range, color, mixtures, pair_priors, pair_thetas, depth }
        }
    }

    #[pyfunction]
    fn fit_model(
        py: Python,
        examples: Vec<(Input, PyReadonlyArray1<u32>)>,
        n_components: usize,
        seed: u64,
        options: OptionTuple,
        runner: Runner,
    ) -> PyResult<ModelState> {
        let options = convert_options(options);
        let examples = examples
            .iter()
            .map(|(input, classes)| {
                Ok(Example { image: input.to_view()?, classes: borrow_slice(classes)? })
            })
            .collect::<PyResult<Vec<_>>>()?;
        let model = runner
            .run(py, |control| ClassModel::fit(&examples, n_components, seed, &options, control))?;
        Ok(ModelState::from_model(model))
    }

    #[pyfunction]
    fn check_model(model: ModelState, options: OptionTuple) -> PyResult<()> {
        Ok(model.into_model(options).check()?)
    }

    #[pyfunction]
    fn build_pyramid_with_model(
        py: Python,
        input: Input,
        model: ModelState,
        options: OptionTuple,
        bayesian: bool,
    ) -> PyResult<(MergeTree, PyPyramid)> {
        let model = model.into_model(options);
        let (hierarchy, pyramid) =
            input.run(py, |image, control| model.aggregate(image, bayesian, control))?;
        Ok((MergeTree { hierarchy }, PyPyramid { pyramid }))
    }

    /// Returns the regions, and the class and the class probabilities of each region.
    #[pyfunction]
    fn classify_regions<'py>(
        py: Python<'py>,
        pyramid: &PyPyramid,
        model: ModelState,
        options: OptionTuple,
        runner: Runner,
    ) -> PyResult<(Array<'py, i32>, Vector<'py, i32>, Array<'py, f32>)> {
        let PyPyramid { pyramid } = pyramid;
        let model = model.into_model(options);
        let classification = runner.run(py, |control| model.classify(pyramid, control))?;
        let probability_shape = [classification.classes.len(), model.mixtures.len()];
        Ok((
            create_label_array(py, classification.regions)?,
            create_index_vector(py, classification.classes),
            create_array(py, classification.probabilities, &probability_shape)?,
        ))
    }

    /// The levels of aggregates behind `partita.Pyramid`.
    #[pyclass(frozen, name = "Pyramid", module = "partita._core.swa")]
    struct PyPyramid {
        pyramid: Pyramid,
    }

    #[pymethods]
    impl PyPyramid {
        fn node_counts(&self) -> Vec<usize> {
            self.pyramid.node_counts()
        }

        fn seeds<'py>(&self, py: Python<'py>, level: usize) -> PyResult<Vector<'py, i32>> {
            let seeds = memory::copy_slice(self.pyramid.seeds(level)?)?;
            Ok(create_index_vector(py, seeds))
        }

        fn interpolation<'py>(
            &self,
            py: Python<'py>,
            level: usize,
        ) -> PyResult<CsrArrays<'py, f32>> {
            copy_csr_arrays(py, self.pyramid.interpolation(level)?)
        }

        fn graph<'py>(
            &self,
            py: Python<'py>,
            level: usize,
            runner: Runner,
        ) -> PyResult<CsrArrays<'py, f32>> {
            let graph = runner.run(py, |control| self.pyramid.compute_graph(level, control))?;
            copy_csr_arrays(py, &graph)
        }

        /// Returns the name and the array of each statistic, with a row for each node.
        fn statistics<'py>(
            &self,
            py: Python<'py>,
            level: usize,
            runner: Runner,
        ) -> PyResult<Vec<(&'static str, Array<'py, f32>)>> {
            let statistics =
                runner.run(py, |control| self.pyramid.compute_statistics(level, control))?;
            let node_count = statistics.node_count();
            let band_count = statistics.band_count();
            let moments = statistics.spatial_moments();
            let ndim = self.pyramid.grid().ndim();
            let get_means = |node| statistics.means(node).iter().copied();
            let get_variances = |node| statistics.variances(node).iter().copied();
            let get_centroid = |node: usize| moments[node].centroid.into_iter().skip(3 - ndim);
            let get_covariance = |node: usize| unpack_covariance(&moments[node], ndim);
            Ok(vec![
                ("volume", collect_rows(py, &[node_count], |node| [moments[node].volume])?),
                ("saliency", create_array(py, self.pyramid.saliency(level)?, &[node_count])?),
                ("mean", collect_rows(py, &[node_count, band_count], get_means)?),
                ("variance", collect_rows(py, &[node_count, level], get_variances)?),
                ("centroid", collect_rows(py, &[node_count, ndim], get_centroid)?),
                ("covariance", collect_rows(py, &[node_count, ndim, ndim], get_covariance)?),
            ])
        }

        /// Returns three nodes for each pixel, and their weights.
        fn memberships<'py>(
            &self,
            py: Python<'py>,
            level: usize,
            snap: f32,
            sweeps: usize,
            runner: Runner,
        ) -> PyResult<(Array<'py, i32>, Array<'py, f32>)> {
            let sharpening = SharpeningOptions { snap, sweeps };
            let memberships =
                runner.run(py, |control| self.pyramid.memberships(level, sharpening, control))?;
            let shape = [memberships.len(), 3];
            let nodes =
                collect_rows(py, &shape, |pixel| memberships[pixel].nodes.map(|node| node as i32))?;
            let weights = collect_rows(py, &shape, |pixel| memberships[pixel].weights)?;
            Ok((nodes, weights))
        }

        fn nodes<'py>(
            &self,
            py: Python<'py>,
            level: usize,
            snap: f32,
            sweeps: usize,
            runner: Runner,
        ) -> PyResult<Array<'py, i32>> {
            let sharpening = SharpeningOptions { snap, sweeps };
            let nodes = runner.run(py, |control| self.pyramid.nodes(level, sharpening, control))?;
            create_index_array(py, nodes, self.pyramid.grid().shape())
        }

        fn labels<'py>(
            &self,
            py: Python<'py>,
            level: usize,
            snap: f32,
            sweeps: usize,
            runner: Runner,
        ) -> PyResult<Array<'py, i32>> {
            let sharpening = SharpeningOptions { snap, sweeps };
            let labels =
                runner.run(py, |control| self.pyramid.labels(level, sharpening, control))?;
            create_label_array(py, labels)
        }

        /// Returns the level, node, saliency and volume of each segment.
        fn salient_segments(
            &self,
            py: Python,
            segment_count: usize,
            runner: Runner,
        ) -> PyResult<Vec<(usize, usize, f32, f32)>> {
            let segments = runner.run(py, |_| self.pyramid.salient_segments(segment_count))?;
            let rows = segments
                .iter()
                .map(|segment| (segment.level, segment.node, segment.saliency, segment.volume));
            Ok(rows.collect())
        }
    }
}
