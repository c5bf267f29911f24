"""Reads pixel sizes from OME, ImageJ, tifffile's JSON description or the resolution tags."""

import re
from typing import Any
from xml.etree import ElementTree

from partita.io._decoding import as_valid_spacing, compute_aspect_spacing

#: The pixel size for each axis letter, and the unit of those sizes.
type _SizesAndUnit = tuple[dict[str, float], str | None]

_METERS_PER_UNIT = {
    "m": 1.0,
    "cm": 1e-2,
    "mm": 1e-3,
    "µm": 1e-6,
    "nm": 1e-9,
    "Å": 1e-10,
    "pm": 1e-12,
}
_MICROMETER_SPELLINGS = ("um", "micron", "microns", "\u03bcm", "µm")
_RESOLUTION_UNITS = {2: "inch", 3: "cm"}


def read_spacing(tiff: Any, series: Any, axes: str) -> tuple[tuple[float, ...] | None, str | None]:
    """Return the spacing along `axes` and its unit. Invalid metadata gives None for both."""
    try:
        sizes, unit = _read_sizes(tiff, series)
        declared_sizes = [size for axis, size in sizes.items() if axis in axes]
        if not declared_sizes:
            return compute_aspect_spacing(axes, series.keyframe.resolution), None
        # An axis without a declared size, such as time, gets the minimum of the others.
        min_size = min(declared_sizes)
        spacing = as_valid_spacing([sizes.get(axis, min_size) for axis in axes])
    except ArithmeticError, LookupError, TypeError, ValueError:
        return None, None
    if spacing is None:
        return None, None
    return spacing, unit


def _read_sizes(tiff: Any, series: Any) -> _SizesAndUnit:
    if series.kind == "ome":
        return _parse_ome_sizes(tiff.ome_metadata, tiff.series.index(series))
    if tiff.is_imagej:
        return _parse_imagej_sizes(tiff.imagej_metadata, series.keyframe)
    if series.kind == "shaped":
        return _parse_json_sizes(tiff.shaped_metadata[0], series.axes)
    return {}, None


def _normalize_unit(name: str) -> str:
    # ImageJ escapes non-ASCII characters.
    name = re.sub(r"\\u([0-9A-Fa-f]{4})", lambda match: chr(int(match[1], 16)), name)
    return "µm" if name.lower() in _MICROMETER_SPELLINGS else name


def _convert_length(length: float, source_unit: str | None, target_unit: str | None) -> float:
    if source_unit in _METERS_PER_UNIT and target_unit in _METERS_PER_UNIT:
        length *= _METERS_PER_UNIT[source_unit] / _METERS_PER_UNIT[target_unit]
    return float(f"{length:.9g}")  # A resolution tag has about nine significant digits.


def _parse_ome_sizes(xml: str, series_index: int) -> _SizesAndUnit:
    attributes = ElementTree.fromstring(xml).findall(".//{*}Pixels")[series_index].attrib
    x_unit = _normalize_unit(attributes.get("PhysicalSizeXUnit", "µm"))
    sizes = {}
    for axis in "XYZ":
        key = f"PhysicalSize{axis}"
        if key in attributes:
            unit = _normalize_unit(attributes.get(f"{key}Unit", "µm"))
            sizes[axis] = _convert_length(float(attributes[key]), unit, x_unit)
    return sizes, x_unit


def _parse_imagej_sizes(metadata: dict[str, Any], page: Any) -> _SizesAndUnit:
    x_resolution, y_resolution = page.resolution
    is_calibrated = "unit" in metadata or "spacing" in metadata
    if not is_calibrated and x_resolution == y_resolution == 1:
        return {}, None
    unit = _RESOLUTION_UNITS.get(page.resolutionunit)
    if "unit" in metadata:
        unit = _normalize_unit(str(metadata["unit"]))
    # ImageJ omits the slice spacing when it is 1.
    slice_spacing = abs(float(metadata.get("spacing", 1)))
    sizes = {"X": 1 / x_resolution, "Y": 1 / y_resolution, "Z": slice_spacing}
    for axis, size in sizes.items():
        axis_unit = _normalize_unit(str(metadata.get(f"{axis.lower()}unit", unit)))
        sizes[axis] = _convert_length(size, axis_unit, unit)
    if unit in ("pixel", "pixels"):
        unit = None
    return sizes, unit


def _parse_json_sizes(metadata: dict[str, Any], letters: str) -> _SizesAndUnit:
    if not isinstance(metadata.get("spacing"), list):
        return {}, None
    spatial_letters = [letter for letter in letters if letter not in "CS"]
    sizes = dict(zip(spatial_letters, map(float, metadata["spacing"]), strict=True))
    return sizes, metadata.get("unit")
