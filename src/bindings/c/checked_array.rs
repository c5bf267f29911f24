//! Validation, reading and writing of the caller's strided arrays.

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::array::{Array, Type, with_sample_type};
use super::pointers::{borrow_pointer, check_pointer, parse_enum};
use crate::error::require;
use crate::{Error, Grid, ImageView, Result, Sample, memory};

/// The content of a single-band array, which restricts its sample type.
#[derive(Clone, Copy)]
pub(super) enum ArrayContent {
    Mask,
    Labels,
    Floats,
}

/// An [`Array`] whose samples are aligned, disjoint and within the address space.
pub(super) struct CheckedArray {
    /// The parameter name, for error messages.
    name: &'static str,
    data: *mut u8,
    sample_type: Type,
    grid: Grid,
    band_count: usize,
    /// The band, slice, row and column strides, in samples.
    strides: [isize; 4],
}

// SAFETY: the memory is valid for the entire call, and no two threads write the same sample.
unsafe impl Sync for CheckedArray {}

impl CheckedArray {
    pub(super) unsafe fn new(name: &'static str, array: &Array) -> Result<Self> {
        let &Array { data, ndim, bands: band_count, band_stride, .. } = array;
        let sample_type: Type = parse_enum("sample_type", array.sample_type)?;
        require((2..=3).contains(&ndim), name, format_args!("ndim {ndim}"), "2-D or 3-D")?;
        let shape = &array.shape[..ndim as usize];
        let byte_strides = &array.strides[..ndim as usize];
        let grid = Grid::new(shape)?;
        require(band_count > 0, name, "0 bands", "an array of at least 1 band")?;
        with_sample_type!(sample_type, T => check_pointer(name, data.cast::<T>()))?;

        let [depth, height, width] = grid.dims();
        let mut axes = [(band_count, band_stride), (depth, 0), (height, 0), (width, 0)];
        for ((_, stride), &byte_stride) in axes.iter_mut().rev().zip(byte_strides.iter().rev()) {
            *stride = byte_stride;
        }
        let axes = axes.map(|(len, stride)| (len, if len > 1 { stride } else { 0 }));
        let sample_size = sample_type.size_in_bytes();
        check_layout(data.addr(), sample_size, axes).map_err(|expected| {
            let actual = format_args!(
                "shape {shape:?}, bands {band_count}, strides {byte_strides:?} \
                 and band_stride {band_stride}"
            );
            Error::invalid_argument(name, actual, expected)
        })?;
        let strides = axes.map(|(_, stride)| stride / sample_size as isize);
        Ok(Self { name, data: data.cast(), sample_type, grid, band_count, strides })
    }

    /// Validates a single-band array of `expected_shape`, with a sample type that suits `content`.
    pub(super) unsafe fn new_plane(
        name: &'static str,
        array: *const Array,
        expected_shape: &[usize],
        content: ArrayContent,
    ) -> Result<Self> {
        // SAFETY: the caller has the same contract.
        let plane = unsafe { Self::new(name, borrow_pointer(name, array)?)? };
        let Self { band_count, sample_type, .. } = plane;
        require(
            plane.shape() == expected_shape,
            name,
            format_args!("shape {:?}", plane.shape()),
            format_args!("of shape {expected_shape:?}"),
        )?;
        require(band_count == 1, name, format_args!("{band_count} bands"), "a single band")?;
        let actual = format_args!("type {sample_type:?}");
        let is_float = sample_type.is_float();
        match content {
            ArrayContent::Mask => {}
            ArrayContent::Labels => require(!is_float, name, actual, "of an integer type")?,
            ArrayContent::Floats => require(is_float, name, actual, "of type F32 or F64")?,
        }
        Ok(plane)
    }

    pub(super) fn shape(&self) -> &[usize] {
        self.grid.shape()
    }

    /// Returns a view of the samples in place, or of a copy in `buffer` if [`ImageView`] does not
    /// support their type or the sign of a stride.
    pub(super) fn to_view<'a>(&'a self, buffer: &'a mut Vec<u64>) -> Result<ImageView<'a>> {
        match self.sample_type {
            Type::U8 => self.to_typed_view::<u8>(buffer),
            Type::U16 => self.to_typed_view::<u16>(buffer),
            Type::I16 => self.to_typed_view::<i16>(buffer),
            Type::I32 => self.copy_to_view(buffer, |sample: i32| i64::from(sample)),
            Type::F32 => self.to_typed_view::<f32>(buffer),
            Type::F64 => self.to_typed_view::<f64>(buffer),
        }
    }

    fn to_typed_view<'a, T: Sample + Pod>(
        &'a self,
        buffer: &'a mut Vec<u64>,
    ) -> Result<ImageView<'a>> {
        if self.strides.iter().any(|&stride| stride < 0) {
            return self.copy_to_view(buffer, |sample: T| sample);
        }
        let [depth, height, width] = self.grid.dims();
        let strides = self.strides.map(isize::unsigned_abs);
        let axes = [self.band_count, depth, height, width].into_iter().zip(strides);
        let last_index: usize = axes.map(|(len, stride)| (len - 1) * stride).sum();
        // SAFETY: `T` is the sample type, the layout is validated, and by the contract the range
        // from the first sample to the last is readable. Outputs are written only after the view
        // is dropped.
        let samples = unsafe { std::slice::from_raw_parts(self.data.cast::<T>(), last_index + 1) };
        self.build_view(samples, strides)
    }

    /// Converts the samples to a planar copy in `buffer`, and returns a view of it.
    fn copy_to_view<'a, Stored: Copy, Converted: Sample + Pod>(
        &self,
        buffer: &'a mut Vec<u64>,
        convert: impl Fn(Stored) -> Converted + Sync,
    ) -> Result<ImageView<'a>> {
        let [_, height, width] = self.grid.dims();
        let pixel_count = self.grid.pixels();
        let sample_count = pixel_count * self.band_count;
        let samples_per_word = size_of::<u64>() / size_of::<Converted>();
        *buffer = memory::allocate_zeroed(sample_count.div_ceil(samples_per_word))?;
        let samples = &mut bytemuck::cast_slice_mut(buffer)[..sample_count];
        self.gather_samples(samples, convert);
        self.build_view(samples, [pixel_count, height * width, width, 1])
    }

    /// `strides` holds the band, slice, row and column strides, in samples.
    fn build_view<'a, T: Sample>(
        &self,
        samples: &'a [T],
        strides: [usize; 4],
    ) -> Result<ImageView<'a>> {
        let spatial_strides = &strides[4 - self.grid.ndim()..];
        ImageView::strided(samples, self.shape(), spatial_strides, self.band_count, strides[0])
    }

    pub(super) fn read_mask(&self) -> Result<Vec<bool>> {
        with_sample_type!(self.sample_type, T => {
            self.read_plane(|sample: T| sample != T::default())
        })
    }

    /// Reads the labels. Negative values wrap to `u32`, which [`Self::write_labels`] reverses.
    #[expect(clippy::unnecessary_cast, reason = "the other sample types need the cast")]
    pub(super) fn read_labels(&self) -> Result<Vec<u32>> {
        with_sample_type!(self.sample_type, T => self.read_plane(|sample: T| sample as i32 as u32))
    }

    pub(super) fn write_mask(&self, mask: &[bool]) {
        with_sample_type!(self.sample_type, T => {
            self.scatter_samples(mask, |is_set| u8::from(is_set) as T)
        });
    }

    /// Writes `labels`, or nothing if one of them does not fit the sample type.
    #[expect(clippy::unnecessary_cast, reason = "the other sample types need the cast")]
    pub(super) fn write_labels(&self, labels: &[u32]) -> Result<()> {
        let labels: &[i32] = bytemuck::cast_slice(labels);
        let sample_type = self.sample_type;
        if sample_type != Type::I32 {
            let (min_label, max_label) =
                labels.iter().fold((0, 0), |(min, max), &label| (label.min(min), label.max(max)));
            for label in [min_label, max_label] {
                require(
                    with_sample_type!(sample_type, T => label as T as i32 == label),
                    self.name,
                    format_args!("type {sample_type:?}"),
                    format_args!("of a type able to hold {label}"),
                )?;
            }
        }
        with_sample_type!(sample_type, T => self.scatter_samples(labels, |label| label as T));
        Ok(())
    }

    pub(super) fn write_floats(&self, values: &[f32]) {
        with_sample_type!(self.sample_type, T => self.scatter_samples(values, |value| value as T));
    }

    fn read_plane<Stored: Copy, Converted: Zeroable + Send>(
        &self,
        convert: impl Fn(Stored) -> Converted + Sync,
    ) -> Result<Vec<Converted>> {
        let mut values = memory::allocate_zeroed(self.grid.pixels())?;
        self.gather_samples(&mut values, convert);
        Ok(values)
    }

    /// Copies the samples to `output` in planar order. `Stored` is the sample type.
    fn gather_samples<Stored: Copy, Converted: Send>(
        &self,
        output: &mut [Converted],
        convert: impl Fn(Stored) -> Converted + Sync,
    ) {
        self.assert_matches_buffer::<Stored>(output.len());
        self.grid.par_rows_mut(output).for_each(|(row, row_values)| {
            let row_pointer = self.get_row_pointer::<Stored>(row);
            let column_stride = self.strides[3];
            for (x, value) in row_values.iter_mut().enumerate() {
                // SAFETY: this is one of the array's samples.
                *value = convert(unsafe { row_pointer.offset(x as isize * column_stride).read() });
            }
        });
    }

    /// The inverse of [`Self::gather_samples`]. It does not write the padding between samples.
    fn scatter_samples<Stored, Value: Copy + Sync>(
        &self,
        values: &[Value],
        convert: impl Fn(Value) -> Stored + Sync,
    ) {
        self.assert_matches_buffer::<Stored>(values.len());
        let rows = values.par_chunks(self.grid.width()).with_min_len(self.grid.rows_per_task());
        rows.enumerate().for_each(|(row, row_values)| {
            let row_pointer = self.get_row_pointer::<Stored>(row);
            let column_stride = self.strides[3];
            for (x, &value) in row_values.iter().enumerate() {
                // SAFETY: this is one of the array's samples, and it belongs to no other row.
                unsafe { row_pointer.offset(x as isize * column_stride).write(convert(value)) };
            }
        });
    }

    /// Asserts that the array has `sample_count` samples of the size of `Stored`.
    fn assert_matches_buffer<Stored>(&self, sample_count: usize) {
        assert_eq!(size_of::<Stored>(), self.sample_type.size_in_bytes());
        assert_eq!(sample_count, self.grid.pixels() * self.band_count);
    }

    /// Returns the address of the first sample of `row`, which counts through all slices and bands.
    fn get_row_pointer<Stored>(&self, row: usize) -> *mut Stored {
        let rows_per_band = self.grid.row_count();
        let height = self.grid.dims()[1];
        let position = [row / rows_per_band, row % rows_per_band / height, row % height];
        let offset =
            position.iter().zip(self.strides).map(|(&i, stride)| i as isize * stride).sum();
        self.data.cast::<Stored>().wrapping_offset(offset)
    }
}

/// Checks that each stride is at least the span of the axes with smaller strides, and that the
/// array lies within the address space. On failure, returns the requirement that is violated.
///
/// `axes` holds lengths and byte strides. The check also catches strides that were specified in
/// samples, and bounds the work by the memory that exists.
fn check_layout(
    address: usize,
    sample_size: usize,
    mut axes: [(usize, isize); 4],
) -> std::result::Result<(), &'static str> {
    const ADDRESS_REQUIREMENT: &str = "within the address space";
    axes.sort_by_key(|(_, stride)| stride.unsigned_abs());
    let mut span = sample_size;
    let mut bytes_below_address = 0;
    for (len, stride) in axes.into_iter().filter(|&(len, _)| len > 1) {
        let stride_magnitude = stride.unsigned_abs();
        let axis_extent = stride_magnitude.saturating_mul(len - 1);
        let inner_span = span;
        span = span.saturating_add(axis_extent);
        isize::try_from(span).map_err(|_| ADDRESS_REQUIREMENT)?;
        if stride_magnitude < inner_span || !stride_magnitude.is_multiple_of(sample_size) {
            return Err("strided in bytes, by multiples of the sample size that do not overlap");
        }
        if stride < 0 {
            bytes_below_address += axis_extent;
        }
    }
    let min_address = address.checked_sub(bytes_below_address).filter(|&address| address > 0);
    let end_address = min_address.and_then(|address| address.checked_add(span));
    if end_address.is_some() { Ok(()) } else { Err(ADDRESS_REQUIREMENT) }
}
