"""Finds the files that back an argument."""

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from partita._image import Image


def find_input_paths(value: Any) -> Iterator[Path]:
    """Yield the files and directories that `value` names, or reads its pixels from.

    `value` is a path, an `Image`, or a memory-mapped, Zarr, HDF5, Dask or xarray array. Any other
    value yields nothing.
    """
    if isinstance(value, str | os.PathLike):
        if os.path.exists(value):  # noqa: PTH110 (Path("") would be the current directory)
            yield Path(value)
    elif isinstance(value, Image):
        for field in (value.path, value.array, value.mask):
            yield from find_input_paths(field)
    elif isinstance(value, np.ndarray):
        yield from find_input_paths(getattr(value, "filename", None) or value.base)
    elif _is_instance(value, "zarr", "Array") or _is_instance(value, "zarr", "Group"):
        # A local store has a root. An fsspec store, which Dask uses, has a path.
        if root := getattr(value.store, "root", None) or getattr(value.store, "path", None):
            yield from find_input_paths(Path(root, value.path))
    elif _is_instance(value, "h5py", "Dataset"):
        yield from find_input_paths(value.file.filename)
    elif _is_instance(value, "xarray", "DataArray"):
        yield from find_input_paths(value.encoding.get("source"))
        yield from find_input_paths(value.data)
    elif _is_instance(value, "dask.array", "Array"):
        for layer in value.dask.layers.values():
            yield from _find_layer_inputs(layer)


def _find_layer_inputs(layer: Any) -> Iterator[Path]:
    # Source arrays are data nodes. Layers that generate their tasks lazily hold none.
    tasks: Mapping[Any, Any] = getattr(layer, "mapping", {})
    for task in tasks.values():
        yield from find_input_paths(getattr(task, "value", task))


def _is_instance(value: object, module_name: str, class_name: str) -> bool:
    # An instance cannot exist unless its library is loaded, so nothing is imported.
    return isinstance(value, getattr(sys.modules.get(module_name), class_name, ()))
