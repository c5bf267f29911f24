"""Labels as a Zarr array, which workers write in parallel and a later run can resume."""

import hashlib
import json
import os
import shutil
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from partita._extras import import_optional
from partita._image import Image
from partita.io._output_path import OutputPath
from partita.io._protected_paths import resolve_links
from partita.tiled._directories import WorkDirectory
from partita.tiled._layout import Index
from partita.tiled._stitching import StitchedRegions, TileRelabeling
from partita.tiled._workers import Workers

#: The version of the `partita` attribute.
ATTRIBUTE_FORMAT = 1


def check_zarr_destination(path: Path) -> None:
    """Raise unless `path` is a writable new path, an empty directory or Partita's labels."""
    if not path.exists():
        OutputPath(path).check()
    elif not (path.is_dir() and (is_partita_array(path) or not any(path.iterdir()))):
        raise FileExistsError(f"cannot write {path}: it exists, and is not an output of Partita")


def stage_zarr_array(
    regions: StitchedRegions, chunks: Index, like: Image, work: WorkDirectory, workers: Workers
) -> Path:
    """Write the labels into `work`. A run with identical tiles resumes an earlier one."""
    zarr = import_optional("zarr", "tiled")
    attributes = _create_attributes(regions.region_count, like)
    contents = (chunks, attributes, list(regions.digests.values()))
    digest = hashlib.sha256(repr(contents).encode()).hexdigest()
    staging_directory = work.root / f"unfinished-{digest[:32]}"
    array_path = staging_directory / "array"
    marker_directory = staging_directory / "written"
    is_resumable = array_path.is_dir() and marker_directory.is_dir()
    for directory in work.root.glob("unfinished-*"):
        if not (directory == staging_directory and is_resumable):
            shutil.rmtree(directory)
    if not is_resumable:
        zarr.create_array(
            array_path,
            shape=regions.layout.shape,
            dtype=regions.dtype,
            chunks=chunks,
            fill_value=0,
            compressors=zarr.codecs.ZstdCodec(level=1),
            dimension_names=list(like.axes.replace("C", "").lower()),
            attributes=attributes,
            zarr_format=3,
        )
        marker_directory.mkdir()
    write_tile = partial(_write_tile, array_path, marker_directory, work.tile_directory)
    workers.run_on_tiles(
        regions.layout, lambda tile: partial(write_tile, regions.create_relabeling(tile))
    )
    return array_path


def commit_zarr_array(array_path: Path, path: Path, work: WorkDirectory) -> None:
    """Rename the staged array to `path`. A replaced one is deleted with `work`."""
    for incomplete_chunk in list(array_path.rglob("*.partial")):
        incomplete_chunk.unlink()
    check_zarr_destination(path)
    target = resolve_links(path)
    if not target.exists():
        array_path.rename(target)
        return
    backup_path = target.rename(work.root / f"replaced-{os.urandom(8).hex()}")
    try:
        array_path.rename(target)
    except OSError:
        backup_path.rename(target)
        raise


def is_partita_array(directory: Path) -> bool:
    """Return whether `directory` holds labels that Partita wrote, and nothing else."""
    names = {entry.name for entry in directory.iterdir()}
    if names - {"c"} != {"zarr.json"}:
        return False
    try:
        return "partita" in json.loads((directory / "zarr.json").read_bytes())["attributes"]
    except ValueError, KeyError, TypeError:
        return False


def _create_attributes(region_count: int, like: Image) -> dict[str, Any]:
    transform = None if like.transform is None else np.asarray(like.transform).tolist()
    geometry = {"spacing": like.spacing, "unit": like.unit, "transform": transform, "crs": like.crs}
    geometry = {key: value for key, value in geometry.items() if value is not None}
    return {"partita": {"format": ATTRIBUTE_FORMAT, "regions": region_count, **geometry}}


def _write_tile(
    array_path: Path, marker_directory: Path, tile_directory: Path, relabeling: TileRelabeling
) -> None:
    marker_path = marker_directory / relabeling.digest
    if marker_path.exists():
        return
    array = import_optional("zarr", "tiled").open_array(array_path, mode="r+")
    # Detecting chunks that are all nodata would take as long as compressing them.
    array = array.with_config({"write_empty_chunks": True})
    array[relabeling.tile.core] = relabeling.load_labels(tile_directory)
    marker_path.touch()
