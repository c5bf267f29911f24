//! Runs a job on a thread pool, while the calling thread handles signals and reports progress.

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

use crate::bindings::pool;
use crate::{Control, Result};

/// The `threads` and `progress` keywords.
#[derive(FromPyObject)]
pub(super) struct Runner {
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
}

impl Runner {
    /// Runs `job` detached from the interpreter. An exception from a signal handler or from the
    /// progress callback cancels the job, and is raised.
    pub(super) fn run<T: Send>(
        &self,
        py: Python,
        job: impl FnOnce(Control) -> Result<T> + Send,
    ) -> PyResult<T> {
        let mut poll_result = Ok(());
        let pool_result = py.detach(|| {
            pool::run_job(self.threads, job, |fraction| {
                poll_result =
                    Python::try_attach(|py| self.poll_interpreter(py, fraction)).unwrap_or(Ok(()));
                poll_result.is_ok()
            })
        });
        poll_result?;
        let job_result = pool_result.map_err(|error| PyMemoryError::new_err(error.to_string()))?;
        let output = job_result?;
        self.poll_interpreter(py, 1.0)?;
        Ok(output)
    }

    /// Handles pending signals, and passes `fraction` to the progress callback.
    fn poll_interpreter(&self, py: Python, fraction: f32) -> PyResult<()> {
        py.check_signals()?;
        if let Some(callback) = &self.progress {
            callback.call1(py, (fraction,))?;
        }
        Ok(())
    }
}
