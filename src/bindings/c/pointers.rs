//! Validation and dereferencing of the pointers, handles and enum values that C passes.

use std::sync::{Mutex, MutexGuard, TryLockError};

use bytemuck::Contiguous;

use super::status::{ApiError, ApiResult, Status};
use crate::error::require;
use crate::{Error, Result};

/// Checks that `pointer` is non-null and aligned.
pub(super) fn check_pointer<T>(name: &'static str, pointer: *const T) -> Result<()> {
    require(!pointer.is_null(), name, "NULL", "a valid pointer")?;
    let expected = format_args!("aligned to {} bytes", align_of::<T>());
    require(pointer.is_aligned(), name, format_args!("address {pointer:p}"), expected)
}

pub(super) unsafe fn borrow_pointer<'a, T>(name: &'static str, pointer: *const T) -> Result<&'a T> {
    check_pointer(name, pointer)?;
    // SAFETY: the pointer is non-null and aligned, so it is valid by the contract.
    Ok(unsafe { &*pointer })
}

/// Copies the value at `pointer`, or returns `None` if it is null.
pub(super) unsafe fn read_nullable<T: Copy>(
    name: &'static str,
    pointer: *const T,
) -> Result<Option<T>> {
    if pointer.is_null() {
        return Ok(None);
    }
    // SAFETY: the caller has the same contract.
    Ok(Some(*unsafe { borrow_pointer(name, pointer) }?))
}

pub(super) unsafe fn borrow_slice<'a, T>(
    name: &'static str,
    pointer: *const T,
    len: usize,
) -> Result<&'a [T]> {
    check_pointer(name, pointer)?;
    let byte_len = len.saturating_mul(size_of::<T>());
    let is_addressable =
        isize::try_from(byte_len).is_ok() && pointer.addr().checked_add(byte_len).is_some();
    require(is_addressable, name, format_args!("length {len}"), "within the address space")?;
    // SAFETY: alignment and size are checked, and the memory is valid by the contract.
    Ok(unsafe { std::slice::from_raw_parts(pointer, len) })
}

/// Converts an integer to an enum. A C enum can hold any value, so enums are passed as integers.
pub(super) fn parse_enum<T: Contiguous<Int = u32>>(name: &'static str, value: u32) -> Result<T> {
    let expected = format_args!("an enum constant from {} to {}", T::MIN_VALUE, T::MAX_VALUE);
    T::from_integer(value).ok_or_else(|| Error::invalid_argument(name, value, expected))
}

/// An output parameter. It is validated before the computation, and written after it.
pub(super) struct OutParameter<T>(*mut T);

impl<T> OutParameter<T> {
    pub(super) unsafe fn new(name: &'static str, pointer: *mut T) -> Result<Self> {
        check_pointer(name, pointer)?;
        Ok(Self(pointer))
    }

    /// Accepts a null pointer, for which the value is discarded.
    pub(super) unsafe fn new_nullable(name: &'static str, pointer: *mut T) -> Result<Self> {
        if !pointer.is_null() {
            check_pointer(name, pointer)?;
        }
        Ok(Self(pointer))
    }

    pub(super) fn write(&self, value: T) {
        if !self.0.is_null() {
            // SAFETY: the pointer is aligned, and writable by the contract of the constructors.
            unsafe { self.0.write(value) };
        }
    }
}

/// Sets `*handle` to the boxed result of `construct`, or to null if that fails.
pub(super) unsafe fn create_handle<T>(
    name: &'static str,
    handle: *mut *mut T,
    construct: impl FnOnce() -> ApiResult<T>,
) -> ApiResult {
    // SAFETY: the caller has the same contract.
    let handle = unsafe { OutParameter::new(name, handle)? };
    handle.write(std::ptr::null_mut());
    let object = Box::new(construct()?);
    handle.write(Box::into_raw(object));
    Ok(())
}

pub(super) unsafe fn free_handle<T>(handle: *mut T) {
    if check_pointer("handle", handle).is_ok() {
        // SAFETY: by the contract, the handle came from `create_handle` and is not used again.
        drop(unsafe { Box::from_raw(handle) });
    }
}

/// Locks the state of a handle that allows one call at a time. It does not block, since that could
/// deadlock a progress callback.
pub(super) fn try_lock_handle<'a, T>(
    name: &'static str,
    state: &'a Mutex<T>,
) -> ApiResult<MutexGuard<'a, T>> {
    state.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => {
            Error::invalid_argument(name, "a handle that is in use", "used by one call at a time")
                .into()
        }
        TryLockError::Poisoned(_) => ApiError {
            status: Status::InternalError,
            message: format!("{name} is invalid after an earlier internal error"),
        },
    })
}
