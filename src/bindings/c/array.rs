//! The descriptor of a strided array that the caller owns.

use std::ffi::c_void;

use bytemuck::Contiguous;

/// The type of an array's samples, in native byte order.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Contiguous)]
#[allow(dead_code, reason = "some variants are constructed only in C")]
pub enum Type {
    /// `uint8_t`
    U8 = 1,
    /// `uint16_t`
    U16 = 2,
    /// `int16_t`
    I16 = 3,
    /// `int32_t`
    I32 = 4,
    /// `float`
    F32 = 5,
    /// `double`
    F64 = 6,
}

/// Evaluates `$body` with `$alias` bound to the Rust type of `$sample_type`.
macro_rules! with_sample_type {
    ($sample_type:expr, $alias:ident => $body:expr) => {
        with_sample_type!(
            $sample_type, $alias, $body, U8 u8, U16 u16, I16 i16, I32 i32, F32 f32, F64 f64
        )
    };
    ($sample_type:expr, $alias:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $sample_type {
            $(Type::$variant => {
                type $alias = $type;
                $body
            })*
        }
    };
}
pub(super) use with_sample_type;

impl Type {
    pub(super) fn size_in_bytes(self) -> usize {
        with_sample_type!(self, T => size_of::<T>())
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// A strided input or output array that the caller owns. Initialize it with `partita_array_2d` or
/// `partita_array_3d`, and change the strides for any other layout.
///
/// Band `b` of the pixel at row `y` and column `x` is `y * strides[0] + x * strides[1] +
/// b * band_stride` bytes after `data`. Strides may be negative. `data` and the strides must be
/// multiples of the sample size, and samples must not overlap.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct Array {
    /// The address of the first band of the first pixel. An input is never written.
    pub data: *mut c_void,
    /// A `PartitaType`.
    pub sample_type: u32,
    /// The number of spatial axes: 2 or 3.
    pub ndim: u32,
    /// The numbers of rows and columns; or of slices, rows and columns.
    pub shape: [usize; 3],
    /// The offset in bytes between adjacent pixels along each axis of `shape`.
    pub strides: [isize; 3],
    /// The number of samples per pixel. It is 1 for every array except an image's samples.
    pub bands: usize,
    /// The offset in bytes between adjacent bands.
    pub band_stride: isize,
}

impl Array {
    /// Describes a contiguous, interleaved array. It is validated when it is used.
    pub(super) fn new_contiguous(
        data: *const c_void,
        sample_type: u32,
        shape: &[usize],
        bands: usize,
    ) -> Self {
        let band_stride = Type::from_integer(sample_type).map_or(0, Type::size_in_bytes) as isize;
        let mut array = Self {
            data: data.cast_mut(),
            sample_type,
            ndim: shape.len() as u32,
            bands,
            band_stride,
            ..Self::default()
        };
        let multiply_stride =
            |stride: isize, len: usize| stride.saturating_mul(len.try_into().unwrap_or(isize::MAX));
        let mut stride = multiply_stride(band_stride, bands);
        for (axis, &len) in shape.iter().enumerate().rev() {
            array.shape[axis] = len;
            array.strides[axis] = stride;
            stride = multiply_stride(stride, len);
        }
        array
    }
}

/// Describes a contiguous, row-major 2-D array with interleaved bands.
#[unsafe(no_mangle)]
pub extern "C" fn partita_array_2d(
    data: *const c_void,
    sample_type: u32,
    row_count: usize,
    column_count: usize,
    band_count: usize,
) -> Array {
    Array::new_contiguous(data, sample_type, &[row_count, column_count], band_count)
}

/// Describes a contiguous, row-major volume or video with interleaved bands.
#[unsafe(no_mangle)]
pub extern "C" fn partita_array_3d(
    data: *const c_void,
    sample_type: u32,
    slice_count: usize,
    row_count: usize,
    column_count: usize,
    band_count: usize,
) -> Array {
    Array::new_contiguous(data, sample_type, &[slice_count, row_count, column_count], band_count)
}
