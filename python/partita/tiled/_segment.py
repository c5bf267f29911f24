"""The public entry points."""

import math
import os
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita._extras import import_optional
from partita._image import Image
from partita.io._protected_paths import resolve_links
from partita.tiled import _outputs
from partita.tiled._directories import ScratchDirectory, open_work_directory
from partita.tiled._job import TiledJob
from partita.tiled._raster import Raster
from partita.tiled._stitching import TileRelabeling

if TYPE_CHECKING:
    import dask.array.core
    import distributed
    import zarr

type DaskArray = dask.array.core.Array
type ZarrNode = zarr.Array[Any] | zarr.Group
type Source = ArrayLike | DaskArray | ZarrNode | Image | Raster | str | os.PathLike[str]
type Scheduler = str | distributed.Client

# The labels of a Dask array get its chunks, unless those are larger than this.
_MAX_CHUNK_PIXELS = 2**25


def segment(
    source: Source,
    method: str = "segment",
    *,
    tile: int | Sequence[int] | None = None,
    margin: int | None = None,
    scheduler: Scheduler | None = None,
    scratch: str | os.PathLike[str] | None = None,
    **parameters: Any,
) -> DaskArray:
    """Segment an image of any size in overlapping tiles, and merge regions across the seams.

    Parameters
    ----------
    source : array_like, Image or path
        A Dask, Zarr or NumPy array, an `Image`, or the path of a Zarr, TIFF or .npy file, with 2
        or 3 spatial axes and optional channels. Its chunks do not affect the labels.
    method : str
        One of felzenszwalb, mean_shift, slic, connected_components and segment.
    tile : int or sequence of int, optional
        The side of a tile in pixels, or one for each axis. By default 2560 in 2-D and 192 in 3-D,
        and less above 8 channels.
    margin : int, optional
        The number of pixels that each tile reads beyond its border. By default it depends on
        `method`.
    scheduler : str or distributed.Client, optional
        The address of a ``dask.distributed`` scheduler, or a ``Client``. By default, local threads.
    scratch : path, optional
        A directory for the tiles, from which an interrupted call resumes. Every worker must have
        access to it. By default a temporary directory, which is deleted with the result.
    **parameters
        The method's parameters, and the keywords that all methods share. All refer to the full
        image, including `n_segments` and `data_range`. `mask` may be a lazy array or a path.

    Returns
    -------
    labels : dask.array.Array
        The spatial shape of `source`. Connected regions are numbered from 1 in raster order of
        their first pixel, and 0 is nodata. The dtype is int32, or int64 if that would overflow.

    Raises
    ------
    ValueError
        If `method` cannot be tiled, an argument has an invalid value, or a file is unreadable.
    FileNotFoundError
        If a worker cannot access the scratch directory.

    See Also
    --------
    segment_to : Write the labels to a file.

    Notes
    -----
    The tiles are segmented during the call and stored, compressed, in the scratch directory.
    Computing the result only reads and relabels them. Time is linear in the number of pixels.

    Examples
    --------
    >>> import dask.array as da, partita as pt
    >>> stripes = da.arange(600, chunks=100)[:, None] // 200 + da.zeros((600, 400), int)
    >>> labels = pt.tiled.segment(stripes, "connected_components", tile=256)
    >>> labels[::200, -1].compute()
    array([1, 2, 3], dtype=int32)
    """
    da = import_optional("dask.array", "tiled")
    job = TiledJob.from_arguments(source, method, tile, margin, parameters)
    directory = ScratchDirectory(scratch)
    with job.start_workers(scheduler) as workers:
        regions = job.segment_tiles(directory.path, workers)
        workers.report_progress(1)
    name = f"labels-{uuid.uuid4().hex}"
    graph = {}
    for stored_tile in regions.layout:
        loader = _TileLoader(directory, regions.create_relabeling(stored_tile))
        graph[name, *stored_tile.index] = (loader,)
    chunks = da.core.normalize_chunks(regions.layout.tile_shape, regions.layout.shape)
    meta = np.empty((0,) * len(chunks), regions.dtype)
    labels: DaskArray = da.Array(graph, name, chunks, meta=meta)
    source_chunks = job.raster.samples.chunks[:-1]
    if isinstance(source, da.Array) and math.prod(map(max, source_chunks)) <= _MAX_CHUNK_PIXELS:
        labels = labels.rechunk(source_chunks, method="tasks")
    return labels


def segment_to(
    path: str | os.PathLike[str],
    source: Source,
    method: str = "segment",
    *,
    tile: int | Sequence[int] | None = None,
    margin: int | None = None,
    scheduler: Scheduler | None = None,
    **parameters: Any,
) -> int:
    """Segment an image of any size in overlapping tiles, and write the labels to a file.

    Parameters
    ----------
    path : path
        The output, with the suffix .zarr, .tif or .npy. A TIFF is tiled, and is a GeoTIFF if the
        source is georeferenced.
    source, method, tile, margin, scheduler, **parameters
        As in `segment`.

    Returns
    -------
    region_count : int
        The number of regions.

    Raises
    ------
    ValueError
        If `path` has another suffix, or would replace a file behind `source` or another argument.
    FileExistsError
        If `path` is a directory that Partita did not write, or another run is writing it.

    See Also
    --------
    segment : Return the labels as a Dask array.

    Notes
    -----
    Intermediate results are stored in the directory ``PATH.partial``, and `path` appears only when
    it is complete. After an interruption, the next call reuses each tile whose pixels and settings
    are unchanged.

    Examples
    --------
    >>> import tempfile, numpy as np, partita as pt
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     pt.tiled.segment_to(f"{directory}/labels.zarr", np.eye(300), "connected_components")
    302
    """
    inputs = [source, *parameters.values()]
    job = TiledJob.from_arguments(source, method, tile, margin, parameters)
    header = job.raster.header
    output = _outputs.create_output(path, header, inputs)
    with (
        open_work_directory(resolve_links(output.path)) as work,
        job.start_workers(scheduler) as workers,
    ):
        regions = job.segment_tiles(work.tile_directory, workers.create_stage(0, 0.85))
        _outputs.write_labels(output, regions, header, work, workers.create_stage(0.85, 0.99))
    workers.report_progress(1)
    return regions.region_count


@dataclass(frozen=True, eq=False)
class _TileLoader:
    """The Dask task that loads one tile's labels. It keeps a temporary directory alive."""

    directory: os.PathLike[str]
    relabeling: TileRelabeling

    def __call__(self) -> NDArray[Any]:
        return self.relabeling.load_labels(Path(self.directory))
