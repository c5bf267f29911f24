//! Conversion of errors and panics to status codes with thread-local messages.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Error;

/// The status code of a call. After a failure, `partita_last_error` returns the error message.
#[repr(u32)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Status {
    /// The call succeeded.
    Ok = 0,
    /// An argument is invalid.
    InvalidArgument = 1,
    /// The input exceeds a limit, such as 2^31 - 1 pixels.
    TooLarge = 2,
    /// Memory could not be allocated, or threads could not be started.
    OutOfMemory = 3,
    /// The progress callback canceled the call.
    Cancelled = 4,
    /// A bug in Partita. A canvas or live-wire that the call used can only be freed.
    InternalError = 5,
}

pub(super) struct ApiError {
    pub status: Status,
    pub message: String,
}

pub(super) type ApiResult<T = ()> = Result<T, ApiError>;

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::InvalidArgument { .. }
            | Error::LengthMismatch { .. }
            | Error::ShapeMismatch { .. }
            | Error::NonFinite { .. }
            | Error::NotANumber { .. }
            | Error::IndexOutOfBounds { .. }
            | Error::InvalidModel { .. } => Status::InvalidArgument,
            Error::TooLarge { .. } => Status::TooLarge,
            Error::OutOfMemory { .. } => Status::OutOfMemory,
            Error::Cancelled => Status::Cancelled,
            Error::NotConverged { .. } | Error::NumericalFailure { .. } => Status::InternalError,
        };
        Self { status, message: error.to_string() }
    }
}

impl ApiError {
    fn from_panic(payload: Box<dyn Any + Send>) -> Self {
        let formatted_text = payload.downcast_ref::<String>().map(String::as_str);
        let static_text = payload.downcast_ref::<&str>().copied();
        let text = formatted_text.or(static_text).unwrap_or("no message");
        Self { status: Status::InternalError, message: format!("internal error: {text}") }
    }
}

thread_local!(static LAST_ERROR: RefCell<Option<CString>> = const { RefCell::new(None) });

/// Runs the body of a fallible C function, and converts an error or a panic to a status code.
pub(super) fn catch_errors(body: impl FnOnce() -> ApiResult) -> Status {
    let ApiError { status, message } = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return Status::Ok,
        Ok(Err(error)) => error,
        Err(panic_payload) => ApiError::from_panic(panic_payload),
    };
    let c_message = CString::new(message.replace('\0', " ")).ok();
    // An exiting thread may already have destroyed its thread-local storage.
    _ = LAST_ERROR.try_with(|last_error| last_error.replace(c_message));
    status
}

/// Returns the UTF-8 error message of this thread's last failed call, or "" if none has failed. The
/// string is valid until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn partita_last_error() -> *const c_char {
    let pointer = LAST_ERROR
        .try_with(|last_error| last_error.borrow().as_ref().map(|message| message.as_ptr()));
    pointer.ok().flatten().unwrap_or(c"".as_ptr())
}

/// Returns and clears this thread's error message.
#[cfg(test)]
pub(super) fn take_last_error() -> String {
    LAST_ERROR.take().unwrap_or_default().to_string_lossy().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bindings::c::runner::Runner;

    #[test]
    fn worker_panic_becomes_status() {
        let status = catch_errors(|| Runner::default().run_job(|_| panic!("at pixel {}", 7)));
        assert_eq!(status, Status::InternalError);
        assert_eq!(take_last_error(), "internal error: at pixel 7");
        assert_eq!(catch_errors(|| Runner::default().run_job(|_| Ok(()))), Status::Ok);
    }
}
