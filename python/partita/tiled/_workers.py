"""Runs a function on every tile, on threads or on a cluster."""

import itertools
import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from partita import _resources
from partita._extras import import_optional
from partita._image import Image
from partita._keywords import Progress
from partita.tiled._cancellation import is_cluster_task_cancelled, run_cancellable
from partita.tiled._dask_arrays import assemble_window, list_window_chunks
from partita.tiled._futures import replace_futures
from partita.tiled._layout import Box, Tile, TileLayout, get_box_shape
from partita.tiled._raster import Raster

# Tiles are submitted in batches, which bounds the size of graphs and the chunks in memory.
_BATCH_TILES_PER_THREAD = 12
# The attributes of `Image` that each window inherits.
_WINDOW_FIELDS = ("axes", "spacing", "color", "data_range", "rescale")


@dataclass(frozen=True)
class Workers:
    """A thread pool or a cluster client, and the range of progress that it reports."""

    #: The number of tiles that are processed at once.
    concurrency: int
    #: The total number of threads for the tiles on this machine.
    thread_count: int
    pool: ThreadPoolExecutor | None
    client: Any
    progress: Progress | None
    #: Polled by each running task.
    is_cancelled: Callable[[], bool]
    progress_range: tuple[float, float] = (0.0, 1.0)

    def create_stage(self, start: float, stop: float) -> Workers:
        """Return the same workers, reporting between two fractions of `progress_range`."""
        stage_range = (self._to_total_progress(start), self._to_total_progress(stop))
        return replace(self, progress_range=stage_range)

    def report_progress(self, fraction_done: float) -> None:
        if self.progress is not None:
            self.progress(self._to_total_progress(fraction_done))

    def _to_total_progress(self, fraction_done: float) -> float:
        start, stop = self.progress_range
        return min(start + fraction_done * (stop - start), stop)

    def get_threads_per_tile(self, layout: TileLayout) -> int:
        if self.client:
            return 1
        return math.ceil(self.thread_count / min(self.concurrency, len(layout)))

    def map_windows[T](
        self,
        raster: Raster,
        layout: TileLayout,
        create_function: Callable[[Tile], Callable[[Image], T]],
    ) -> Iterator[tuple[Tile, T]]:
        """Apply each tile's function to its window, and yield the results in raster order."""
        fields = {name: getattr(raster.header, name) for name in _WINDOW_FIELDS}
        dtype = raster.header.array.dtype
        arrays = [raster.samples, *raster.masks]
        if self.client is None:
            arrays = [replace_futures(array, self.is_cancelled) for array in arrays]

        def create_task(tile: Tile) -> Any:
            listings = [list_window_chunks(array, tile.window) for array in arrays]
            boxes, chunks = map(list, zip(*listings, strict=True))
            shape = (*get_box_shape(tile.window), raster.channel_count)
            function = partial(_apply_to_window, create_function(tile), shape, dtype, fields, boxes)
            return self._delay_call(function, chunks)

        return self._compute_tiles(layout, create_task)

    def run_on_tiles(
        self, layout: TileLayout, create_function: Callable[[Tile], Callable[[], object]]
    ) -> None:
        """Call each tile's function, and discard the results."""
        for _ in self._compute_tiles(layout, lambda tile: self._delay_call(create_function(tile))):
            pass

    def _delay_call(self, function: Callable[..., object], *arguments: object) -> Any:
        task = partial(run_cancellable, self.is_cancelled, function)
        return import_optional("dask", "tiled").delayed(task, pure=False)(*arguments)

    def _compute_tiles(
        self, layout: TileLayout, create_task: Callable[[Tile], Any]
    ) -> Iterator[tuple[Tile, Any]]:
        completed_counts = itertools.count(1)

        def report_tile() -> None:
            self.report_progress(next(completed_counts) / len(layout))

        compute = self._compute_on_threads if self.client is None else self._compute_on_cluster
        batch_size = self.concurrency * _BATCH_TILES_PER_THREAD
        for batch in itertools.batched(layout, batch_size, strict=False):
            tasks = [create_task(tile) for tile in batch]
            yield from zip(batch, compute(tasks, report_tile), strict=True)

    def _compute_on_threads(self, tasks: list[Any], report_tile: Callable[[], None]) -> list[Any]:
        tile_keys = {task.key for task in tasks}

        def report_task(key: object, *_: object) -> None:
            if key in tile_keys:
                report_tile()

        # Dask's order is start, start_state, pretask, posttask, finish.
        callbacks = (None, None, None, report_task, None)
        dask = import_optional("dask", "tiled")
        return list(
            dask.compute(*tasks, scheduler="threads", pool=self.pool, callbacks=[callbacks])
        )

    def _compute_on_cluster(self, tasks: list[Any], report_tile: Callable[[], None]) -> list[Any]:
        futures = self.client.compute(tasks)
        results = []
        try:
            for future in futures:
                results.append(future.result())
                report_tile()
        finally:
            self.client.cancel(futures)
        return results


def _apply_to_window[T](
    function: Callable[[Image], T],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    fields: dict[str, Any],
    boxes: list[list[Box]],
    chunks: list[list[Any]],
) -> T:
    samples = np.empty(shape, dtype)
    mask = assemble_window(samples, boxes, chunks)
    return function(Image(samples, mask=mask, **fields))


@contextmanager
def start_workers(
    scheduler: Any, threads: int | None, progress: Progress | None, bytes_per_tile: int
) -> Iterator[Workers]:
    """Start as many threads as have memory for one tile each, or connect to a cluster."""
    thread_count = min(threads or _resources.get_cpu_count(), _resources.get_cpu_count())
    with ExitStack() as stack:
        if scheduler is None:
            max_tiles = int(
                min(_resources.get_available_memory() / 2 / bytes_per_tile, thread_count)
            )
            # Beyond a few tiles at once, threads within tiles add speed without adding memory.
            preferred_concurrency = max(thread_count // 4, 3)
            concurrency = max(min(max_tiles, preferred_concurrency), 1)
            pool = stack.enter_context(ThreadPoolExecutor(concurrency))
            cancellation = threading.Event()
            stack.callback(cancellation.set)  # Runs before the pool waits for its threads.
            yield Workers(concurrency, thread_count, pool, None, progress, cancellation.is_set)
            return
        client_type = import_optional("distributed", "tiled").Client
        if isinstance(scheduler, str) and ":" in scheduler:
            client = stack.enter_context(client_type(scheduler, set_as_default=False))
        elif isinstance(scheduler, client_type):
            client = scheduler
        else:
            error_type = ValueError if isinstance(scheduler, str) else TypeError
            raise error_type(
                "scheduler must be the address of a dask.distributed scheduler or a Client, "
                f"got {scheduler!r}"
            )
        cluster_thread_count = max(sum(client.nthreads().values()), 1)
        concurrency = min(cluster_thread_count, threads or cluster_thread_count)
        yield Workers(concurrency, thread_count, None, client, progress, is_cluster_task_cancelled)
