"""Measurement of run time and peak memory, shared by the benchmarks."""

import ctypes
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

type Clock = Callable[[], float]

#: The first run may load libraries, so a call is repeated unless it takes at least this long.
SINGLE_RUN_SECONDS = 2
#: glibc's `mallopt` parameter for the maximum number of arenas.
_M_ARENA_MAX = -8


def time_call[T](call: Callable[[], T], clock: Clock = time.perf_counter) -> tuple[T, float]:
    """Return the result of one run of `call`, and its duration in seconds."""
    start = clock()
    result = call()
    return result, clock() - start


@dataclass
class Measurement:
    """The durations of repeated runs of a call, and its last result."""

    call: Callable[[], Any]
    clock: Clock = time.perf_counter
    #: Whether to set `peak_bytes`, which only Linux supports.
    tracks_memory: bool = False
    durations: list[float] = field(default_factory=list)
    #: The peak increase in resident memory during the first run.
    peak_bytes: int | None = None
    result: Any = None

    @property
    def min_seconds(self) -> float:
        return min(self.durations)

    def repeat_call(self, budget_seconds: float) -> None:
        """Run the call at least once, and until the runs after the first total `budget_seconds`."""
        if not self.durations:
            self._run_first()
        while self.min_seconds < SINGLE_RUN_SECONDS and sum(self.durations[1:]) < budget_seconds:
            self._run_once()

    def _run_first(self) -> None:
        baseline_bytes = _reset_peak_memory() if self.tracks_memory else None
        self._run_once()
        if baseline_bytes is not None:
            self.peak_bytes = get_peak_resident_bytes() - baseline_bytes

    def _run_once(self) -> None:
        # The previous result is freed outside the timed interval.
        self.result = None
        self.result, seconds = time_call(self.call, self.clock)
        self.durations.append(seconds)


def limit_malloc_arenas() -> None:
    """Use one arena: per-thread arenas keep freed memory resident, which hides later peaks."""
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def get_peak_resident_bytes() -> int:
    """Return the peak resident set size of this process. Linux only."""
    return _read_status_bytes("VmHWM")


def _reset_peak_memory() -> int | None:
    """Release freed memory, reset the peak, and return the resident bytes, or None off Linux."""
    if sys.platform != "linux":
        return None
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _read_status_bytes("VmRSS")


def _read_status_bytes(field_name: str) -> int:
    status = Path("/proc/self/status").read_text()
    kibibytes = re.findall(rf"{field_name}:\s*(\d+)", status)[0]
    return 1024 * int(kibibytes)
