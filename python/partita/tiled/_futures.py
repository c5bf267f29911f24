"""Lets local threads read a Dask array whose chunks are on a cluster, as a persisted one's are."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from partita.tiled._cancellation import raise_if_cancelled, run_cancellable

_POLL_INTERVAL_SECONDS = 0.05


def replace_futures(array: Any, is_cancelled: Callable[[], bool]) -> Any:
    """Return `array` with each future in its graph replaced by a task that fetches the result."""
    # No future exists unless `distributed` is loaded, and loading it is slow.
    distributed = sys.modules.get("distributed")
    futures = distributed.futures_of(array) if distributed else []
    if not futures:
        return array
    graph = dict(array.dask)
    for future in futures:
        graph[future.key] = (partial(run_cancellable, is_cancelled, _fetch_result, future),)
    return type(array)(graph, array.name, array.chunks, meta=array)


def _fetch_result(future: Any) -> Any:
    while not future.done():
        raise_if_cancelled()
        time.sleep(_POLL_INTERVAL_SECONDS)
    return future.result()
