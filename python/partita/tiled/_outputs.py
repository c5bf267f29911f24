"""Writes stitched labels to Zarr, TIFF or .npy."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita._extras import import_optional
from partita._image import Image
from partita.io import _npy
from partita.io._output_path import OutputPath
from partita.io._protected_paths import ProtectedPaths
from partita.io._tiff_write import TILE_SIDE_PIXELS, write_tiff
from partita.tiled._directories import WorkDirectory
from partita.tiled._stitching import StitchedRegions
from partita.tiled._workers import Workers
from partita.tiled._zarr_output import check_zarr_destination, commit_zarr_array, stage_zarr_array

SUFFIXES = (".zarr", ".tif", ".tiff", ".npy")


def create_output(
    path: str | os.PathLike[str], like: Image, inputs: Iterable[object]
) -> OutputPath:
    """Return the destination `path`, or raise if the labels of `like` cannot be written there."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"cannot write {path} in tiles: use .zarr, .tif or .npy")
    if suffix == ".zarr":
        ProtectedPaths([like, *inputs]).check_directory(Path(path))
        check_zarr_destination(Path(path))
        return OutputPath(Path(path))
    if suffix != ".npy" and like.is_georeferenced:
        import_optional("rasterio", "geo")
    return OutputPath.create(path, like, *inputs)


def write_labels(
    output: OutputPath, regions: StitchedRegions, like: Image, work: WorkDirectory, workers: Workers
) -> None:
    """Write Zarr on the workers. Any other format is sequential, and is then copied from that."""
    suffix = output.path.suffix.lower()
    tile_shape = regions.layout.tile_shape
    if suffix == ".zarr":
        array_path = stage_zarr_array(regions, tile_shape, like, work, workers)
        commit_zarr_array(array_path, output.path, work)
        return
    chunks = (*(1 for _ in tile_shape[2:]), *tile_shape[-2:])
    array_path = stage_zarr_array(regions, chunks, like, work, workers.create_stage(0, 0.5))
    labels = import_optional("zarr", "tiled").open_array(array_path, mode="r")
    strips = _read_strips(labels, workers.create_stage(0.5, 1))
    template = np.broadcast_to(np.zeros((), labels.dtype), labels.shape)
    # If the process is killed, the next run deletes the incomplete copy with the work directory.
    output = replace(output, temporary_directory=work.root)
    if suffix == ".npy":
        with output.open() as file:
            _npy.encode_strips(file, template, strips)
    else:
        header = replace(like, array=template, axes=like.axes.replace("C", ""), icc_profile=None)
        write_tiff(output, header, nodata=0 if like.is_georeferenced else None, strips=strips)


def _read_strips(labels: Any, workers: Workers) -> Iterator[NDArray[Any]]:
    """Yield consecutive rows of each slice, in strips that span complete TIFF tiles."""
    height = math.ceil(labels.chunks[-2] / TILE_SIDE_PIXELS) * TILE_SIDE_PIXELS
    grid_shape = (*labels.shape[:-2], math.ceil(labels.shape[-2] / height))
    for completed_count, (*slice_index, strip_index) in enumerate(np.ndindex(grid_shape)):
        workers.report_progress(completed_count / math.prod(grid_shape))
        yield labels[*slice_index, strip_index * height : (strip_index + 1) * height]
