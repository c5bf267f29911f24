"""Stops the running tasks of an interrupted run. Only the main thread receives Ctrl-C."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from contextvars import ContextVar

from partita._extras import import_optional

_is_cancelled: ContextVar[Callable[[], bool] | None] = ContextVar("is_cancelled", default=None)


def run_cancellable[T](
    is_cancelled: Callable[[], bool], function: Callable[..., T], *arguments: object
) -> T:
    """Call `function`, in which `raise_if_cancelled` polls `is_cancelled`."""
    with _is_cancelled.set(is_cancelled):
        raise_if_cancelled()
        return function(*arguments)


def raise_if_cancelled(fraction_done: float = 0.0) -> None:
    """Raise if the current task is cancelled. Every Rust call in a task takes it as `progress`."""
    is_cancelled = _is_cancelled.get()
    if is_cancelled is not None and is_cancelled():
        raise CancelledError("the tiled run was interrupted")


def is_cluster_task_cancelled() -> bool:
    """Return whether the scheduler has cancelled the task that this worker thread is running."""
    worker = import_optional("distributed", "tiled").get_worker()
    return bool(worker.state.tasks[worker.get_current_task()].state == "cancelled")
