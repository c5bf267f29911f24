//! The bindings of Blobworld.

use pyo3::prelude::*;

/// Blobworld segmentation, region descriptors and texture features.
#[pymodule]
pub(super) mod blobworld {
    use pyo3::prelude::*;

    use crate::bindings::python::arrays::{Array, create_array, create_label_array};
    use crate::bindings::python::clustering::MixtureConfig;
    use crate::bindings::python::input::Input;
    use crate::memory;
    use crate::methods::{self, Blob, BlobworldOptions};

    /// The mixture, `position`, `min_contrast` and `min_size`.
    type OptionTuple = (MixtureConfig, f32, f32, Option<usize>);

    fn convert_options(
        (mixture, position, min_contrast, min_size): OptionTuple,
    ) -> BlobworldOptions {
        let (components, fit) = mixture.into_options();
        BlobworldOptions { components, position, min_contrast, min_size, fit }
    }

    #[pyfunction]
    fn segment_image<'py>(
        py: Python<'py>,
        input: Input,
        options: OptionTuple,
    ) -> PyResult<Array<'py, i32>> {
        let options = convert_options(options);
        let labels =
            input.run(py, |image, control| methods::blobworld(image, &options, control))?;
        create_label_array(py, labels)
    }

    /// The labels, the sizes, and the tables of centroids, colors, histograms and textures.
    type BlobArrays<'py> = (Array<'py, i32>, Vec<usize>, [Array<'py, f64>; 4]);

    #[pyfunction]
    fn blobs<'py>(
        py: Python<'py>,
        input: Input,
        options: OptionTuple,
    ) -> PyResult<BlobArrays<'py>> {
        let options = convert_options(options);
        let (labels, blobs) =
            input.run(py, |image, control| methods::blobs(image, &options, control))?;
        let create_table = |get_descriptor: fn(&Blob) -> &[f64]| {
            let column_count = blobs.first().map_or(0, |blob| get_descriptor(blob).len());
            let mut values = memory::with_capacity(blobs.len() * column_count)?;
            values.extend(blobs.iter().flat_map(get_descriptor));
            create_array(py, values, &[blobs.len(), column_count])
        };
        let tables = [
            create_table(|blob| &blob.centroid)?,
            create_table(|blob| &blob.color)?,
            create_table(|blob| &blob.histogram)?,
            create_table(|blob| &blob.texture)?,
        ];
        let sizes = memory::collect(blobs.iter().map(|blob| blob.size))?;
        Ok((create_label_array(py, labels)?, sizes, tables))
    }

    #[pyfunction]
    fn local_texture<'py>(
        py: Python<'py>,
        input: Input,
        min_contrast: f32,
    ) -> PyResult<Vec<Array<'py, f32>>> {
        let planes =
            input.run(py, |image, control| methods::local_texture(image, min_contrast, control))?;
        planes.bands.into_iter().map(|band| create_array(py, band, planes.grid.shape())).collect()
    }
}
