"""The files that back napari layers."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import dask.array
from napari.layers import Layer

from partita import io
from partita._image import Image
from partita.viewer._source import IMAGE_METADATA_KEY


def get_layer_path(layer: Layer) -> Path | None:
    """Return the path that napari or `partita view` opened as `layer`, if there is one."""
    path = layer.source.path or getattr(layer.metadata.get(IMAGE_METADATA_KEY), "path", None)
    return None if path is None else Path(path)


def find_layer_inputs(layer: Layer) -> Iterator[object]:
    """Yield the paths and arrays that back `layer`, as inputs for `OutputPath.create`."""
    path = get_layer_path(layer)
    yield path
    if path is not None and path.is_dir():
        yield from path.iterdir()
    for array in layer.data if layer.multiscale else [layer.data]:
        yield array
        if isinstance(array, dask.array.Array):
            # napari records only the first path of a stack, and passes each to a delayed call.
            for graph_layer in array.dask.layers.values():
                for task in getattr(graph_layer, "mapping", {}).values():
                    yield from getattr(task, "args", ())


def attach_icc_profile(image: Image, layer: Layer) -> Image:
    """Return `image` with the ICC profile of the file of `layer`, which napari's readers drop."""
    if layer.source.path is not None and image.color is not False:
        # The file may have been deleted, or have a format that only napari reads.
        with suppress(OSError, ValueError):
            return replace(image, icc_profile=io.read(layer.source.path).icc_profile)
    return image
