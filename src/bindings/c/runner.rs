//! The thread limit, progress reporting and cancellation.

use std::ffi::c_void;

use super::pointers::read_nullable;
use super::status::{ApiError, ApiResult, Status};
use crate::bindings::pool;
use crate::{Control, Error, Result};

/// The execution settings of a call. NULL, or all zeros, selects every core and no callback.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct Runner {
    /// The maximum number of threads, or 0 for all cores available to the process. Results do not
    /// depend on it.
    pub threads: usize,
    /// NULL, or a callback that is invoked on the calling thread with the completed fraction of
    /// the work: with 0 at the start, then every 25 ms, and with 1 after success. A nonzero return
    /// value cancels the remaining work. It must return normally, without an exception or longjmp.
    pub progress: Option<unsafe extern "C" fn(fraction: f32, context: *mut c_void) -> i32>,
    /// User data that is passed to `progress`.
    pub context: *mut c_void,
}

impl Runner {
    pub(super) unsafe fn from_pointer(runner: *const Self) -> Result<Self> {
        // SAFETY: the caller has the same contract.
        Ok(unsafe { read_nullable("runner", runner) }?.unwrap_or_default())
    }

    pub(super) fn run_job<T: Send>(
        self,
        job: impl FnOnce(Control) -> Result<T> + Send,
    ) -> ApiResult<T> {
        if !self.report_progress(0.0) {
            return Err(Error::Cancelled.into());
        }
        let max_threads = (self.threads > 0).then_some(self.threads);
        let job_result =
            pool::run_job(max_threads, job, |fraction| self.report_progress(fraction)).map_err(
                |error| ApiError { status: Status::OutOfMemory, message: error.to_string() },
            )?;
        let value = job_result?;
        self.report_progress(1.0);
        Ok(value)
    }

    /// Invokes the callback, if any, and returns whether the job should continue.
    fn report_progress(self, fraction: f32) -> bool {
        // SAFETY: by the contract of `from_pointer`, the callback accepts this context.
        self.progress.is_none_or(|callback| unsafe { callback(fraction, self.context) } == 0)
    }
}

/// Stops and joins the worker threads that are cached between calls. Call it while no other call is
/// running: before unloading the library, or before exit under a leak checker. Handles stay valid,
/// and later calls start new threads.
#[unsafe(no_mangle)]
pub extern "C" fn partita_stop_threads() {
    pool::stop_idle_threads();
}
