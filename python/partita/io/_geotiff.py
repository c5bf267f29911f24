"""Reads and encodes the georeferencing of a TIFF through rasterio."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from partita._extras import import_optional
from partita._image import Image
from partita.io._decoding import as_valid_spacing, drop_trivial_mask
from partita.io._sidecars import WORLD_FILE_SUFFIXES, get_sidecar_path
from partita.io._tiff_samples import compute_valid_mask

# Pixel scale, tie points, transformation, geo-keys and rational polynomial coefficients.
_GEOREFERENCING_TAGS = (33550, 33922, 34264, 34735, 50844)
_MIN_PRIVATE_TAG = 32768
# GDAL maps (column, row) from a pixel's corner, `Image.transform` (row, column) from its center.
_INDEX_TO_GDAL = np.array([[0, 1, 0.5], [1, 0, 0.5], [0, 0, 1]])
_GDAL_TO_INDEX = np.array([[0, 1, -0.5], [1, 0, -0.5], [0, 0, 1]])
_UNIT_SYMBOLS = {"metre": "m", "meter": "m", "foot": "ft", "unknown": None}


def is_georeferenced(path: Path, page: Any) -> bool:
    """Return whether the tifffile `page` has a georeferencing tag, or `path` such a sidecar."""
    if any(tag in page.tags for tag in _GEOREFERENCING_TAGS):
        return True
    sidecars = [get_sidecar_path(path, ".aux.xml"), *map(path.with_suffix, WORLD_FILE_SUFFIXES)]
    return any(sidecar.is_file() for sidecar in sidecars)


@contextmanager
def open_dataset(path: Path, page_index: int = 0) -> Iterator[Any]:
    """Open one page of a TIFF as a rasterio dataset."""
    rasterio = import_optional("rasterio", "geo")
    name = f"GTIFF_DIR:{page_index + 1}:{path.absolute()}" if page_index else path.absolute()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        dataset = rasterio.open(name, driver="GTiff")
    with dataset:
        yield dataset


def read_georeferencing(dataset: Any) -> dict[str, Any]:
    """Return the georeferencing of a rasterio dataset as fields of `Image`."""
    control_points, control_point_crs = dataset.gcps
    crs = dataset.crs or control_point_crs
    fields: dict[str, Any] = {"crs": crs.to_wkt(version="WKT2_2019") if crs else None}
    ground_control = {"gcps": control_points, "rpcs": dataset.rpcs}
    ground_control = {key: value for key, value in ground_control.items() if value}
    if ground_control:
        fields["ground_control"] = ground_control
    if not dataset.transform.is_identity:
        transform = np.reshape(dataset.transform[:9], (3, 3)) @ _INDEX_TO_GDAL
        spacing = as_valid_spacing(np.hypot(transform[0, :2], transform[1, :2]).tolist())
        unit_name = crs.units_factor[0] if crs and spacing else "unknown"
        unit = _UNIT_SYMBOLS.get(unit_name, unit_name)
        fields |= {"transform": transform, "spacing": spacing, "unit": unit}
    return fields


def attach_georeferencing(image: Image, path: Path, page: Any) -> Image:
    """Return `image` with its file's georeferencing, and the nodata that its sidecars declare."""
    with open_dataset(path, page.index) as dataset:
        masks = [] if image.mask is None else [image.mask]
        if get_sidecar_path(path, ".aux.xml").is_file() and dataset.nodata is not None:
            masks.append(compute_valid_mask(np.moveaxis(dataset.read(), 0, -1), dataset.nodata))
        if get_sidecar_path(path, ".msk").is_file():
            masks.append(dataset.dataset_mask() != 0)
        mask = drop_trivial_mask(np.logical_and.reduce(masks)) if masks else None
        return replace(image, mask=mask, **read_georeferencing(dataset))


def encode_georeferencing(image: Image) -> tuple[list[Any], dict[str, bytes]]:
    """Return the tifffile tags and the sidecars that GDAL writes for the georeferencing of `image`.

    GDAL encodes a file of one pixel in memory. It does not write the pixels, because it misses
    short writes, and its compression threads hang in a forked child.
    """
    rasterio = import_optional("rasterio", "geo")
    options = {"crs": image.crs, **(image.ground_control or {})}
    if image.transform is not None:
        matrix = np.asarray(image.transform) @ _GDAL_TO_INDEX
        options["transform"] = rasterio.Affine(*matrix[:2].ravel().tolist())
    options |= {"driver": "GTiff", "count": 1, "height": 1, "width": 1, "dtype": "uint8"}
    files: dict[str, io.BytesIO] = {}

    def open_file(name: str, mode: str = "rb") -> io.BytesIO:
        if "w" in mode:
            files[name] = _PersistentBuffer()
        if name not in files:
            raise FileNotFoundError(name)
        files[name].seek(0)
        return files[name]

    tiff_name = "template.tif"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        rasterio.open(tiff_name, "w", opener=open_file, **options).close()
    with tifffile.TiffFile(open_file(tiff_name)) as tiff:
        tags = [tag.astuple() for tag in tiff.pages.first.tags if tag.code >= _MIN_PRIVATE_TAG]
    del files[tiff_name]
    sidecars = {name.removeprefix(tiff_name): file.getvalue() for name, file in files.items()}
    return tags, sidecars


class _PersistentBuffer(io.BytesIO):
    """Keeps its content when GDAL closes it."""

    def close(self) -> None:
        pass
