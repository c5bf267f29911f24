//! The conversion of an image from Python to an [`ImageView`].

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use super::arrays::borrow_slice;
use super::runner::Runner;
use crate::error::require;
use crate::image::ColorSpace;
use crate::{Connectivity, Control, DataRange, ImageView, Result, Sample};

/// The fields of `partita._input.Input`: an image and the keywords that all methods share.
#[derive(FromPyObject)]
pub(super) struct Input<'py> {
    samples: SampleArray<'py>,
    shape: Vec<usize>,
    strides: Vec<usize>,
    #[pyo3(attribute("bands"))]
    band_count: usize,
    band_stride: usize,
    mask: Option<PyReadonlyArray1<'py, bool>>,
    spacing: Option<Vec<f64>>,
    data_range: Option<(f64, f64)>,
    rescale: bool,
    color: bool,
    runner: Runner,
}

/// A flat array of any supported dtype. Extraction tries the variants in order.
#[derive(FromPyObject)]
enum SampleArray<'py> {
    U8(PyReadonlyArray1<'py, u8>),
    F32(PyReadonlyArray1<'py, f32>),
    U16(PyReadonlyArray1<'py, u16>),
    F64(PyReadonlyArray1<'py, f64>),
    I16(PyReadonlyArray1<'py, i16>),
    I64(PyReadonlyArray1<'py, i64>),
    U64(PyReadonlyArray1<'py, u64>),
}

impl Input<'_> {
    /// Returns the spatial shape.
    pub(super) fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Runs `job` on the image, with the caller's thread count and progress callback.
    pub(super) fn run<T: Send>(
        &self,
        py: Python,
        job: impl FnOnce(&ImageView, Control) -> Result<T> + Send,
    ) -> PyResult<T> {
        let image = self.to_view()?;
        self.runner.run(py, |control| job(&image, control))
    }

    /// Checks `axis_count` against the image's dimensions, and calls [`convert_connectivity`].
    pub(super) fn parse_connectivity(&self, axis_count: usize) -> Result<Connectivity> {
        let ndim = self.shape.len();
        let is_valid = (1..=ndim).contains(&axis_count);
        require(is_valid, "connectivity", axis_count, format_args!("from 1 to {ndim}"))?;
        Ok(convert_connectivity(axis_count))
    }

    pub(super) fn to_view(&self) -> PyResult<ImageView<'_>> {
        let mut image = match &self.samples {
            SampleArray::U8(samples) => self.create_strided_view(borrow_slice(samples)?),
            SampleArray::F32(samples) => self.create_strided_view(borrow_slice(samples)?),
            SampleArray::U16(samples) => self.create_strided_view(borrow_slice(samples)?),
            SampleArray::F64(samples) => self.create_strided_view(borrow_slice(samples)?),
            SampleArray::I16(samples) => self.create_strided_view(borrow_slice(samples)?),
            SampleArray::I64(samples) => self.create_strided_view(borrow_slice(samples)?),
            SampleArray::U64(samples) => self.create_strided_view(borrow_slice(samples)?),
        }?;
        if let Some(mask) = &self.mask {
            image = image.with_mask(borrow_slice(mask)?)?;
        }
        if let Some(spacing) = &self.spacing {
            image = image.with_spacing(spacing)?;
        }
        let data_range = match self.data_range {
            _ if !self.rescale => DataRange::Unscaled,
            Some((min, max)) => DataRange::Between(min, max),
            None => DataRange::Auto,
        };
        Ok(image.with_range(data_range)?.with_color(self.color))
    }

    fn create_strided_view<'a, T: Sample>(&self, samples: &'a [T]) -> Result<ImageView<'a>> {
        ImageView::strided(samples, &self.shape, &self.strides, self.band_count, self.band_stride)
    }
}

/// Converts the connectivity of SciPy and scikit-image: the maximum number of axes along which
/// two neighbors differ.
pub(super) fn convert_connectivity(axis_count: usize) -> Connectivity {
    match axis_count {
        0 | 1 => Connectivity::Face,
        2 => Connectivity::Edge,
        _ => Connectivity::Full,
    }
}

/// Returns `None` for the image's own bands.
pub(super) fn parse_color_space(name: &str) -> Option<ColorSpace> {
    match name {
        "lab" => Some(ColorSpace::Lab),
        "luv" => Some(ColorSpace::Luv),
        _ => None,
    }
}
