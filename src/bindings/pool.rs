//! The thread pools on which the bindings run jobs. Rayon's global pool would hang in a forked
//! child process.

use std::num::NonZero;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem, panic, process};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Control, Monitor};

const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Runs `job` on up to `max_threads` threads, while the calling thread passes its progress to
/// `should_continue`. The job is canceled when that returns `false`. A panic in the job is
/// propagated to the caller.
pub(super) fn run_job<T: Send>(
    max_threads: Option<usize>,
    job: impl FnOnce(Control) -> T + Send,
    mut should_continue: impl FnMut(f32) -> bool,
) -> io::Result<T> {
    let mut pending_job = Some(job);
    let mut result = None;
    let pool = ExclusivePool::acquire(max_threads)?;
    let mut run_pending_job = |control: Control| {
        if let Some(job) = pending_job.take() {
            result = Some(panic::catch_unwind(panic::AssertUnwindSafe(move || job(control))));
        }
    };
    pool.run_and_poll(&mut run_pending_job, &mut should_continue);
    pool.release();
    match result.expect("the job has run") {
        Ok(value) => Ok(value),
        Err(panic_payload) => panic::resume_unwind(panic_payload),
    }
}

/// Stops and joins the threads that no call is using.
#[cfg(feature = "capi")]
pub(super) fn stop_idle_threads() {
    let idle_pools = PoolCache::try_lock().map(|mut cache| mem::take(&mut cache.idle_pools));
    drop(idle_pools);
    // Rayon's queues keep a record of each exited thread, which leak checkers report as lost.
    crossbeam_epoch::pin().flush();
}

/// A pool that serves one call, so that calls from several threads run concurrently even when each
/// is limited to one thread.
struct ExclusivePool {
    // Dropping this signals the workers to exit, so it must precede `_workers`, which joins them.
    thread_pool: ThreadPool,
    _workers: WorkerHandles,
}

impl ExclusivePool {
    /// Takes a pool of the required size from the cache, or spawns one.
    fn acquire(max_threads: Option<usize>) -> io::Result<Self> {
        let cached_core_count = PoolCache::try_lock().map(|cache| cache.core_count);
        let core_count = cached_core_count.unwrap_or_else(count_available_cores);
        let thread_count = max_threads.unwrap_or(usize::MAX).min(core_count);
        let has_thread_count = |pool: &Self| pool.thread_pool.current_num_threads() == thread_count;
        if let Some(mut cache) = PoolCache::try_lock()
            && let Some(index) = cache.idle_pools.iter().rposition(has_thread_count)
        {
            return Ok(cache.idle_pools.remove(index));
        }
        Self::spawn(thread_count)
    }

    fn spawn(thread_count: usize) -> io::Result<Self> {
        let mut workers = WorkerHandles(Vec::new());
        let builder = ThreadPoolBuilder::new().num_threads(thread_count).spawn_handler(|worker| {
            let handle = thread::Builder::new().name("partita".into()).spawn(|| worker.run())?;
            workers.0.push(handle);
            Ok(())
        });
        match builder.build() {
            Ok(thread_pool) => Ok(Self { thread_pool, _workers: workers }),
            Err(error) => Err(io::Error::other(format!("could not start threads: {error}"))),
        }
    }

    /// Returns the pool to the cache, or drops it if the cache is locked.
    fn release(self) {
        if let Some(mut cache) = PoolCache::try_lock() {
            cache.idle_pools.push(self);
        }
    }

    /// Runs `job` on the pool, and calls `should_continue` every [`POLL_INTERVAL`] until it ends.
    fn run_and_poll(
        &self,
        job: &mut (dyn FnMut(Control) + Send),
        should_continue: &mut dyn FnMut(f32) -> bool,
    ) {
        let monitor = Monitor::default();
        let is_done = Mutex::new(false);
        let done_signal = Condvar::new();
        let lock_is_done = || is_done.lock().unwrap_or_else(PoisonError::into_inner);
        let wait_times_out = || {
            let result =
                done_signal.wait_timeout_while(lock_is_done(), POLL_INTERVAL, |is_done| !*is_done);
            result.is_ok_and(|(is_done, _)| !*is_done)
        };
        self.thread_pool.in_place_scope(|scope| {
            scope.spawn(|_| {
                job(monitor.control());
                *lock_is_done() = true;
                done_signal.notify_one();
            });
            while wait_times_out() {
                if !should_continue(monitor.progress()) {
                    monitor.cancel();
                    break;
                }
            }
        });
    }
}

/// Joins its threads when it is dropped.
struct WorkerHandles(Vec<JoinHandle<()>>);

impl Drop for WorkerHandles {
    fn drop(&mut self) {
        for handle in self.0.drain(..) {
            _ = handle.join();
        }
    }
}

/// The idle pools of this process.
struct PoolCache {
    process_id: u32,
    core_count: usize,
    idle_pools: Vec<ExclusivePool>,
}

impl PoolCache {
    /// Locks the cache without blocking, since the thread that holds the lock may not exist in a
    /// forked child. A call that fails to lock it runs without the cache.
    fn try_lock() -> Option<MutexGuard<'static, Self>> {
        static CACHE: Mutex<PoolCache> =
            Mutex::new(PoolCache { process_id: 0, core_count: 1, idle_pools: Vec::new() });
        let mut cache = CACHE.try_lock().ok()?;
        if cache.process_id != process::id() {
            // A forked child has none of its parent's threads, so it must not try to join them.
            mem::forget(mem::take(&mut cache.idle_pools));
            cache.process_id = process::id();
            cache.core_count = count_available_cores();
        }
        Some(cache)
    }
}

fn count_available_cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn callback_cancels_job() {
        let loop_forever = |control: Control| loop {
            control.report_progress(1, 2)?;
            thread::yield_now();
        };
        let result: crate::Result<()> =
            run_job(None, loop_forever, |progress| progress < 0.5).unwrap();
        assert_eq!(result, Err(Error::Cancelled));
    }

    #[test]
    fn locked_cache_does_not_block() {
        let _guard = std::iter::repeat_with(PoolCache::try_lock).flatten().next();
        assert_eq!(run_job(Some(1), |_| rayon::current_num_threads(), |_| true).unwrap(), 1);
    }
}
