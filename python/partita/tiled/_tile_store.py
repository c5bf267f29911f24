"""Stores each tile's result under a hash of its inputs, so that an interrupted run can resume."""

import hashlib
import io
import pickle
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita._image import Image
from partita._labels import LabelArray
from partita.io._output_path import OutputPath
from partita.tiled._build import BUILD_DIGEST
from partita.tiled._layout import Tile, TileLayout, get_box_shape
from partita.tiled._tile_labels import Labeler, TileSummary, describe_tile, list_neighbor_offsets

#: The version of stored tiles and work directories.
STORAGE_FORMAT = 1


def hash_settings(labeler: Labeler, layout: TileLayout, connectivity: int, tile: Tile) -> bytes:
    """Return a hash of everything that determines a tile's result, except its window."""
    buffer = io.BytesIO()
    pickler = pickle.Pickler(buffer, protocol=4)
    pickler.fast = True  # Otherwise the bytes depend on the identity of equal objects.
    pickler.dump((STORAGE_FORMAT, BUILD_DIGEST, labeler, layout, connectivity, tile.index))
    return hashlib.sha256(buffer.getvalue()).digest()


def load_or_segment_tile(
    directory: Path,
    settings_digest: bytes,
    labeler: Labeler,
    layout: TileLayout,
    connectivity: int,
    tile: Tile,
    threads: int,
    image: Image,
) -> TileSummary:
    """Segment and store a window, unless `directory` has the result for identical inputs."""
    import imagecodecs

    if not directory.is_dir():
        raise FileNotFoundError(
            f"a worker cannot access {directory}: the scratch directory and the output must be on "
            "a file system that all workers share"
        )
    digest = _hash_inputs(settings_digest, image)
    path = directory / f"{digest}.npz"
    offsets = list_neighbor_offsets(layout, tile, connectivity)
    with suppress(FileNotFoundError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if archive.testzip() is None:
            with np.load(path) as stored_arrays:
                return TileSummary.from_arrays(digest, stored_arrays, offsets)
    components, arrays = describe_tile(labeler(image, threads), layout, connectivity, tile, threads)
    little_endian: Any = components.astype("<i4", copy=False)
    arrays["compressed_core"] = np.frombuffer(imagecodecs.zstd_encode(little_endian, 1), np.uint8)
    with OutputPath(path).open() as file:
        np.savez(file, **arrays)
    return TileSummary.from_arrays(digest, arrays, offsets)


def load_components(
    directory: Path, digest: str, tile: Tile
) -> tuple[LabelArray, NDArray[np.int32]]:
    """Return the components of a stored core, and the number that begin in each row."""
    import imagecodecs

    with np.load(directory / f"{digest}.npz") as stored_arrays:
        buffer = imagecodecs.zstd_decode(stored_arrays["compressed_core"])
        components = np.frombuffer(buffer, "<i4").reshape(get_box_shape(tile.core))
        return components, stored_arrays["row_counts"]


def _hash_inputs(settings_digest: bytes, image: Image) -> str:
    metadata = (image.shape, image.array.dtype, image.spacing, image.color, image.data_range)
    # `settings_digest` covers the driver's build. That of a cluster's worker can differ.
    digest = hashlib.sha256(settings_digest + BUILD_DIGEST)
    digest.update(repr((metadata, image.rescale)).encode())
    digest.update(image.array.data)
    if image.mask is not None:
        digest.update(np.packbits(image.mask).data)
    return digest.hexdigest()[:40]
