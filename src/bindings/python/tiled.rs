//! The bindings of the per-pixel steps of tiled segmentation.

use pyo3::prelude::*;

/// The per-pixel steps of tiled segmentation.
#[pymodule]
pub(super) mod tiled {
    use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn};
    use pyo3::prelude::*;

    use crate::bindings::python::arrays::{Array, borrow_slice, create_array, create_label_array};
    use crate::bindings::python::input::Input;
    use crate::bindings::python::runner::Runner;
    use crate::error::{require, require_length};
    use crate::image::range_histogram::{self, Bucket, RangeEstimate};
    use crate::memory;
    use crate::methods::contour_hierarchy::{self, seed_growth};
    use crate::methods::felzenszwalb::tiled::{merge_deferred, segment_window};
    use crate::methods::superpixels::slic::{TileContext, compute_superpixels};
    use crate::methods::{FelzenszwalbOptions, SlicOptions};
    use crate::regions::label_connected_components;

    /// Returns the index, sample count, minimum and maximum of each bucket.
    #[pyfunction]
    fn build_range_histogram(
        py: Python,
        input: Input,
        intervals: Vec<(f64, f64)>,
    ) -> PyResult<Vec<(usize, u64, f64, f64)>> {
        let is_ordered = intervals.iter().all(|(min, max)| min <= max);
        require(is_ordered, "intervals", format_args!("{intervals:?}"), "pairs with min <= max")?;
        let buckets = input.run(py, |image, control| {
            range_histogram::build_histogram(image, &intervals, control)
        })?;
        let to_row = |(index, Bucket { count, min, max })| (index, count, min, max);
        Ok(buckets.into_iter().map(to_row).collect())
    }

    /// Returns the data range, or else the indices of the buckets to subdivide.
    #[pyfunction]
    fn estimate_range(buckets: Vec<(u64, f64, f64)>) -> (Option<(f64, f64)>, Vec<usize>) {
        let buckets: Vec<_> =
            buckets.into_iter().map(|(count, min, max)| Bucket { count, min, max }).collect();
        match range_histogram::estimate_range(&buckets) {
            RangeEstimate::Range(min, max) => (Some((min, max)), Vec::new()),
            RangeEstimate::NeedsRefinement(bucket_indices) => (None, bucket_indices),
        }
    }

    /// Returns the connected components of `labels`, which has the shape of `input`, and the size
    /// of each component, starting at id 0.
    #[pyfunction]
    fn label_components<'py>(
        py: Python<'py>,
        input: Input,
        labels: PyReadonlyArrayDyn<i32>,
        connectivity: usize,
    ) -> PyResult<(Array<'py, i32>, Array<'py, u32>)> {
        let labels = borrow_slice(&labels)?;
        let connectivity = input.parse_connectivity(connectivity)?;
        let (sizes, components) = input.run(py, |image, control| {
            require_length("labels", labels.len(), image.grid.pixels())?;
            let valid_mask = memory::collect(labels.iter().map(|&id| id != 0))?;
            let grid = image.grid.clone().with_mask(valid_mask)?;
            let components = label_connected_components(&grid, labels, connectivity, control)?;
            Ok((components.sizes()?, components))
        })?;
        let size_count = sizes.len();
        Ok((create_label_array(py, components)?, create_array(py, sizes, &[size_count])?))
    }

    /// `tile_context` is the full image's dimensions and the tile's origin in it.
    #[pyfunction]
    fn segment_slic_tile<'py>(
        py: Python<'py>,
        input: Input,
        tile_context: ([usize; 3], [usize; 3]),
        n_segments: usize,
        options: (f32, f32, usize),
    ) -> PyResult<Array<'py, i32>> {
        let (image_dims, origin) = tile_context;
        let tile_context = TileContext { image_dims, origin };
        let (compactness, sigma, max_iter) = options;
        let options = SlicOptions { compactness, sigma, max_iter };
        let labels = input.run(py, |image, control| {
            compute_superpixels(image, Some(tile_context), n_segments, &options, control)
        })?;
        create_label_array(py, labels)
    }

    type WindowArrays<'py> = (Array<'py, i32>, Array<'py, u32>, Array<'py, f32>, Array<'py, f32>);

    /// Returns the labels, the pixels and weights of the deferred merges, and the thresholds.
    #[pyfunction]
    fn segment_felzenszwalb_window<'py>(
        py: Python<'py>,
        input: Input,
        seam_pixels: PyReadonlyArray1<u32>,
        is_border: PyReadonlyArrayDyn<bool>,
        options: (f32, f32, usize, usize),
    ) -> PyResult<WindowArrays<'py>> {
        let (scale, sigma, min_size, connectivity) = options;
        let connectivity = input.parse_connectivity(connectivity)?;
        let options = FelzenszwalbOptions { scale, sigma, min_size, connectivity };
        let seam_pixels = borrow_slice(&seam_pixels)?;
        let is_border = borrow_slice(&is_border)?;
        let window = input.run(py, |image, control| {
            segment_window(image, &options, seam_pixels, is_border, control)
        })?;
        let merge_count = window.deferred_weights.len();
        Ok((
            create_label_array(py, window.labels)?,
            create_array(py, window.deferred_pixels, &[merge_count, 2])?,
            create_array(py, window.deferred_weights, &[merge_count])?,
            create_array(py, window.thresholds, &[seam_pixels.len()])?,
        ))
    }

    /// Returns each node's component after the merges that the components' thresholds allow.
    #[pyfunction]
    fn merge_below_thresholds<'py>(
        py: Python<'py>,
        edges: PyReadonlyArray2<u32>,
        weights: PyReadonlyArray1<f32>,
        sizes: PyReadonlyArray1<i64>,
        thresholds: PyReadonlyArray1<f32>,
        runner: Runner,
    ) -> PyResult<Array<'py, u32>> {
        let (edges, _) = borrow_slice(&edges)?.as_chunks();
        let weights = borrow_slice(&weights)?;
        let sizes = borrow_slice(&sizes)?;
        let thresholds = borrow_slice(&thresholds)?;
        let components =
            runner.run(py, |control| merge_deferred(edges, weights, sizes, thresholds, control))?;
        create_array(py, components, &[sizes.len()])
    }

    /// Returns each pixel's nearest seed within its region, or 0. Both have the shape of `input`.
    #[pyfunction]
    fn grow_seeds<'py>(
        py: Python<'py>,
        input: Input,
        regions: PyReadonlyArrayDyn<i32>,
        seeds: PyReadonlyArrayDyn<i32>,
    ) -> PyResult<Array<'py, i32>> {
        let regions = borrow_slice(&regions)?;
        let seeds = borrow_slice(&seeds)?;
        let nearest_seeds = input.run(py, |image, control| {
            seed_growth::find_nearest_seeds(&image.grid, regions, seeds, control)
        })?;
        create_array(py, nearest_seeds, input.shape())
    }

    /// Grows `seeds` up to the image's color edges. Valid pixels that no seed reaches get -1.
    #[pyfunction]
    fn flood_from_seeds<'py>(
        py: Python<'py>,
        input: Input,
        seeds: PyReadonlyArrayDyn<i32>,
    ) -> PyResult<Array<'py, i32>> {
        let seeds = borrow_slice(&seeds)?;
        let labels = input
            .run(py, |image, control| seed_growth::flood_color_contrast(image, seeds, control))?;
        create_array(py, labels, input.shape())
    }

    #[pyfunction]
    fn compute_cut_level(max_level: f32) -> f32 {
        contour_hierarchy::compute_cut_level(max_level)
    }

    #[pyfunction]
    fn compute_working_pixels(n_segments: usize) -> usize {
        contour_hierarchy::compute_working_pixels(n_segments)
    }
}
