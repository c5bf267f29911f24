//! The live-wire's copy of the raw image, which is converted to floats one rectangle at a time.

use rayon::prelude::*;

use super::geometry::Rectangle;
use super::patch::{PATCH_MARGIN, Patch};
use crate::grid::BoundingBox;
use crate::image::{MAX_INTENSITY, Planes, PreparedImage, SampleSlice, with_samples};
use crate::{Control, DataRange, Grid, ImageView, Result, Sample, memory};

/// An owned buffer of any sample type.
trait SampleBuffer: Send + Sync {
    fn slice_from(&self, start: usize) -> SampleSlice<'_>;
}

impl<T: Sample> SampleBuffer for Vec<T> {
    fn slice_from(&self, start: usize) -> SampleSlice<'_> {
        T::erase_type(&self[start..])
    }
}

pub(super) struct ImageSnapshot {
    buffer: Box<dyn SampleBuffer>,
    /// The resolved grid, band count, strides and data range. It has no samples.
    metadata: ImageView<'static>,
    /// The standard deviation of the Gaussian filter that is applied to each patch.
    sigma: f32,
}

impl ImageSnapshot {
    pub(super) fn new(image: &ImageView, sigma: f32, control: Control) -> Result<Self> {
        const MIN_SAMPLES_PER_TASK: usize = 1 << 20;
        let source = PreparedImage::new(image, control)?;
        let buffer: Box<dyn SampleBuffer> = with_samples!(image.samples, samples => {
            let mut copy = memory::with_capacity(samples.len())?;
            match rayon::current_num_threads() {
                1 => copy.extend_from_slice(samples),
                _ => copy.par_extend(samples.par_iter().with_min_len(MIN_SAMPLES_PER_TASK)),
            }
            Box::new(copy)
        });
        let range = match source.range() {
            Some((low, high)) => DataRange::Between(low, high),
            None => DataRange::Unscaled,
        };
        let metadata = ImageView {
            samples: SampleSlice::U8(&[]),
            grid: source.grid().clone(),
            band_count: source.bands(),
            strides: image.strides,
            band_stride: image.band_stride,
            data_range: range,
            is_color: false,
        };
        Ok(Self { buffer, metadata, sigma })
    }

    pub(super) fn grid(&self) -> &Grid {
        &self.metadata.grid
    }

    #[cfg(feature = "python")]
    pub(super) fn samples(&self) -> SampleSlice<'_> {
        self.buffer.slice_from(0)
    }

    /// Converts every `step`th row and column of a rectangle, clamped to the data range.
    pub(super) fn read_planes(&self, rectangle: &Rectangle, step: usize) -> Result<Planes> {
        let [rows, columns] = &rectangle.0;
        let grid = self.grid().crop(&BoundingBox([0..1, rows.clone(), columns.clone()]), step)?;
        let [_, row_stride, column_stride] = self.metadata.strides;
        let first_sample = rows.start * row_stride + columns.start * column_stride;
        let samples = self.buffer.slice_from(first_sample);
        let strides = [0, step * row_stride, step * column_stride];
        let view = ImageView { samples, grid, strides, ..self.metadata.clone() };
        let mut planes = PreparedImage::new(&view, Control::NONE)?.planes(Control::NONE)?;
        if view.data_range != DataRange::Unscaled {
            for band in &mut planes.bands {
                for value in band {
                    *value = value.clamp(0.0, MAX_INTENSITY);
                }
            }
        }
        Ok(planes)
    }

    /// Converts and smooths `rectangle` with its margin.
    pub(super) fn read_patch(&self, rectangle: &Rectangle) -> Result<Patch> {
        let filter_radius = (4.0 * self.sigma + 0.5) as usize;
        let support = rectangle.pad([PATCH_MARGIN.saturating_add(filter_radius); 2], self.grid());
        let planes = self.read_planes(&support, 1)?.smoothed(self.sigma, Control::NONE)?;
        let [height, width] = rectangle.dims().map(|len| len + 2 * PATCH_MARGIN);
        let [_, y_spacing, x_spacing] = self.grid().spacing();
        let mut patch = Patch {
            origin: rectangle.origin(),
            row_stride: width,
            spacing: [y_spacing, x_spacing],
            bands: Vec::new(),
        };
        let [rows, columns] = rectangle.pad([PATCH_MARGIN; 2], self.grid()).0;
        let [first_row, first_column] = support.origin();
        for plane in &planes.bands {
            let mut band = memory::allocate_filled(f32::NAN, height * width)?;
            for row in rows.clone() {
                let first_pixel =
                    planes.grid.ravel_index([0, row - first_row, columns.start - first_column]);
                let cells =
                    &mut band[patch.get_cell_index([row, columns.start])..][..columns.len()];
                cells.copy_from_slice(&plane[first_pixel..][..columns.len()]);
                let Some(mask) = planes.grid.mask() else { continue };
                for (value, &is_valid) in cells.iter_mut().zip(&mask[first_pixel..]) {
                    if !is_valid {
                        *value = f32::NAN;
                    }
                }
            }
            patch.bands.push(band);
        }
        Ok(patch)
    }
}
