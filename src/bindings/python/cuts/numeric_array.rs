//! Arrays of several dtypes, which are converted to the solver's capacity type as they are read.

use std::ops::Range;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::bindings::python::arrays::borrow_slice;
use crate::graph::Capacity;
use crate::numeric::simd::vectorized;
use crate::{Result, memory};

const VALUES_PER_TASK: usize = 1 << 12;

/// A flat array of any supported dtype. Extraction tries the variants in order.
#[derive(FromPyObject)]
pub(super) enum NumericArray<'py> {
    I32(PyReadonlyArray1<'py, i32>),
    I64(PyReadonlyArray1<'py, i64>),
    F64(PyReadonlyArray1<'py, f64>),
    F32(PyReadonlyArray1<'py, f32>),
    U8(PyReadonlyArray1<'py, u8>),
}

impl NumericArray<'_> {
    pub(super) fn to_slice(&self) -> PyResult<NumericSlice<'_>> {
        Ok(match self {
            Self::U8(array) => NumericSlice::U8(borrow_slice(array)?),
            Self::I32(array) => NumericSlice::I32(borrow_slice(array)?),
            Self::I64(array) => NumericSlice::I64(borrow_slice(array)?),
            Self::F32(array) => NumericSlice::F32(borrow_slice(array)?),
            Self::F64(array) => NumericSlice::F64(borrow_slice(array)?),
        })
    }
}

/// The elements of a [`NumericArray`], which other threads can read.
#[derive(Clone, Copy)]
pub(super) enum NumericSlice<'a> {
    U8(&'a [u8]),
    I32(&'a [i32]),
    I64(&'a [i64]),
    F32(&'a [f32]),
    F64(&'a [f64]),
}

/// A capacity type that integers convert to without passing through a float.
pub(super) trait FromInteger: Capacity {
    /// Converts `value`, saturating at the bounds of the type.
    fn from_i64(value: i64) -> Self;
}

macro_rules! impl_from_integer {
    ($($type:ty),*) => {$(
        impl FromInteger for $type {
            #[inline(always)]
            fn from_i64(value: i64) -> Self {
                value.clamp(Self::MIN as i64, Self::MAX as i64) as Self
            }
        }
    )*};
}
impl_from_integer!(i32, i64, f32, f64);

impl NumericSlice<'_> {
    pub(super) fn len(self) -> usize {
        match self {
            Self::U8(values) => values.len(),
            Self::I32(values) => values.len(),
            Self::I64(values) => values.len(),
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
        }
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::F32(_) | Self::F64(_))
    }

    /// Returns whether every value is an integer or infinite.
    pub(super) fn is_integral(self) -> bool {
        match self {
            Self::F32(values) => are_floats_integral(values),
            Self::F64(values) => are_floats_integral(values),
            Self::U8(_) | Self::I32(_) | Self::I64(_) => true,
        }
    }

    /// Converts the values in `range`, and writes them to the start of `output`.
    pub(super) fn read_into<C: FromInteger>(self, range: Range<usize>, output: &mut [C]) {
        match self {
            Self::U8(values) => {
                convert_values(&values[range], output, |value| C::from_i64(value.into()))
            }
            Self::I32(values) => {
                convert_values(&values[range], output, |value| C::from_i64(value.into()))
            }
            Self::I64(values) => convert_values(&values[range], output, C::from_i64),
            Self::F32(values) => {
                convert_values(&values[range], output, |value| C::from_f64(value.into()))
            }
            Self::F64(values) => convert_values(&values[range], output, C::from_f64),
        }
    }

    pub(super) fn get<C: FromInteger>(self, index: usize) -> C {
        let mut value = C::ZERO;
        self.read_into(index..index + 1, std::slice::from_mut(&mut value));
        value
    }

    pub(super) fn to_vec<C: FromInteger>(self) -> Result<Vec<C>> {
        let mut values = memory::allocate_zeroed(self.len())?;
        self.read_into(0..self.len(), &mut values);
        Ok(values)
    }
}

fn are_floats_integral<T: Copy + Sync + Into<f64>>(values: &[T]) -> bool {
    let is_integer = |value: f64| value.trunc() == value;
    // `&` does not short-circuit, so the loop over a chunk vectorizes.
    values.par_chunks(VALUES_PER_TASK).all(|chunk| {
        vectorized!(chunk.iter().fold(true, |are_all, &value| are_all & is_integer(value.into())))
    })
}

fn convert_values<T: Copy, C>(values: &[T], output: &mut [C], convert_value: impl Fn(T) -> C) {
    for (converted, &value) in output.iter_mut().zip(values) {
        *converted = convert_value(value);
    }
}
