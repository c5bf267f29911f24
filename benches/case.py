"""A benchmark case, which compares Partita with a peer library on one thread and on all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
from threadpoolctl import threadpool_limits

from benches.measure import Measurement

#: Each call is repeated for this long, and its minimum time is reported.
BUDGET_SECONDS = 0.7


@dataclass(frozen=True)
class Case:
    """One task, as implemented by Partita and optionally by a peer."""

    name: str
    #: Takes the value of the `threads` keyword.
    run_partita: Callable[[int | None], Any]
    #: The number of pixels, points or nodes, by which peak memory is divided.
    element_count: int
    peer_name: str = ""
    run_peer: Callable[[], Any] | None = None
    #: Whether the peer can use threads. If not, one measurement fills both columns.
    is_peer_threaded: bool = False
    #: Takes Partita's result and the peer's, or None, and returns the "result" cell.
    format_quality: Callable[[Any, Any], str] | None = None


def bind_arguments(function: Callable[..., Any], *args: Any, **keywords: Any) -> Callable:
    """Return a `Case.run_partita` that calls `function` with these arguments and `threads`."""
    return lambda threads: function(*args, **keywords, threads=threads)


def format_region_count(labels: Any, peer_result: object) -> str:
    return f"{labels.max()} regions"


def measure_case(case: Case) -> tuple[list[Measurement], list[Measurement]]:
    """Return Partita's and the peer's measurements, each on one thread and on all.

    Without a peer, the second list is empty.
    """
    partita_runs = {
        threads: Measurement(partial(case.run_partita, threads), tracks_memory=True)
        for threads in (1, None)
    }
    peer_runs = {}
    if case.run_peer is not None:
        for threads in (1, None) if case.is_peer_threaded else (1,):
            peer_runs[threads] = Measurement(case.run_peer, tracks_memory=True)
    # The calls are interleaved, so that drift in the machine's speed affects them equally.
    for budget_fraction in (0, 1 / 3, 2 / 3, 1):
        for threads, measurement in [*partita_runs.items(), *peer_runs.items()]:
            with _limit_threads(threads):
                measurement.repeat_call(budget_fraction * BUDGET_SECONDS)
    peer_measurements = list(peer_runs.values())
    return list(partita_runs.values()), peer_measurements[:1] + peer_measurements[-1:]


@contextmanager
def _limit_threads(threads: int | None) -> Iterator[None]:
    cv2.setNumThreads(threads or -1)
    with threadpool_limits(threads):
        yield
