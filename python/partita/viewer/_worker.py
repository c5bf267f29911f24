"""A job queue that runs off the GUI thread."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from qtpy.QtCore import QObject, Signal


class _CancelledError(Exception):
    """Raised by `Worker.report_progress` to interrupt a cancelled job."""


@dataclass(eq=False)
class Job[Result]:
    """A computation on the worker thread, and the callback for its result."""

    compute: Callable[[], Result]
    #: Called on the GUI thread.
    on_result: Callable[[Result], object]
    #: The job replaces the last queued job if that has the same key, unless the key is None.
    key: object = None
    #: Called repeatedly after `compute`, until it returns False or another job is queued.
    on_idle: Callable[[], bool] | None = None
    is_cancelled: bool = False


class Worker(QObject):
    """Runs jobs sequentially, and delivers their results on the GUI thread."""

    progress_changed = Signal(float)
    #: Emitted with a function that calls the job's `on_result`, or raises the job's exception.
    job_finished = Signal(object)
    _job_returned = Signal(object, object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._lock = threading.Lock()
        self._queue: deque[Job[Any]] = deque()
        self._running_job: Job[Any] | None = None
        self._has_thread = False
        self._undelivered_jobs: list[Job[Any]] = []
        self._job_returned.connect(self._deliver_result)
        parent.destroyed.connect(lambda: self.cancel_jobs())

    @property
    def is_busy(self) -> bool:
        return bool(self._undelivered_jobs)

    def submit_job(self, job: Job[Any]) -> None:
        self._undelivered_jobs.append(job)
        with self._lock:
            if job.key is not None and self._queue and self._queue[-1].key == job.key:
                self._discard_job(self._queue.pop())
            self._queue.append(job)
            if not self._has_thread:
                self._has_thread = True
                threading.Thread(target=self._run_jobs, name="partita").start()

    def cancel_jobs(self, key: object = None) -> None:
        """Cancel the jobs with `key`, or all jobs. None of their results is delivered."""
        for job in [*self._undelivered_jobs, self._running_job]:
            if job is not None and (key is None or job.key == key):
                self._discard_job(job)

    def report_progress(self, fraction: float) -> None:
        """Emit `progress_changed`, or interrupt a cancelled job. Jobs pass this as `progress`."""
        if self._should_stop():
            raise _CancelledError
        if fraction < 1:
            self.progress_changed.emit(fraction)

    def _discard_job(self, job: Job[Any]) -> None:
        job.is_cancelled = True
        with suppress(ValueError):
            self._undelivered_jobs.remove(job)

    def _should_stop(self) -> bool:
        # The interpreter joins this thread at exit.
        is_exiting = not threading.main_thread().is_alive()
        return is_exiting or (self._running_job is not None and self._running_job.is_cancelled)

    def _dequeue_job(self) -> Job[Any] | None:
        with self._lock:
            self._running_job = self._queue.popleft() if self._queue else None
            self._has_thread = self._running_job is not None
            return self._running_job

    def _run_jobs(self) -> None:
        while job := self._dequeue_job():
            if not job.is_cancelled:
                self._run_job(job)

    def _run_job(self, job: Job[Any]) -> None:
        result = None
        error = None
        try:
            result = job.compute()
        except BaseException as raised_error:
            error = raised_error
        # The window may have been destroyed. An error in `on_idle` recurs in a later job.
        with suppress(Exception):
            self._job_returned.emit(job, result, error)
            while job.on_idle and not (self._queue or self._should_stop()):
                if not job.on_idle():
                    break

    def _deliver_result(self, job: Job[Any], result: object, error: BaseException | None) -> None:
        def complete_job() -> None:
            if error is not None:
                raise error
            job.on_result(result)

        if not job.is_cancelled:
            self._undelivered_jobs.remove(job)
            self.job_finished.emit(complete_job)
