"""Export of regions as GeoJSON features."""

import json
import math
import os
from typing import Any

from partita import _checks
from partita._extras import import_optional
from partita._image import Image
from partita._input import ImageLike
from partita._keywords import takes_runner
from partita.io._output_path import OutputPath
from partita.regions._csv import Columns, as_column_lists
from partita.regions._input import get_reference_image, prepare_labels
from partita.regions._polygons import trace_geometries
from partita.regions._reprojection import get_source_crs, project_to_source_crs, project_to_wgs84


@takes_runner
def write_geojson(
    path: str | os.PathLike[str],
    labels: ImageLike,
    like: Image | None = None,
    *,
    properties: Columns | None = None,
    simplify: float = 0,
    keep_crs: bool = False,
    threads: int | None = None,
) -> None:
    """Write each region as a GeoJSON feature, atomically. Requires the ``geo`` extra.

    The regions of a raster with a CRS are reprojected to WGS 84 longitude and latitude and split
    at the antimeridian, as RFC 7946 [1]_ specifies. Without georeferencing, coordinates are in
    pixels and x is the column.

    Parameters
    ----------
    path : str or path-like
        The output file.
    labels : array_like of int or Image, shape (Y, X)
        The label map, with 0 for nodata.
    like : Image, optional
        The image that was segmented. It provides the georeferencing, and its file is never
        overwritten.
    properties : mapping of str to array_like, optional
        Columns as `statistics` returns them, matched to the regions by the ``label`` column.
        Every feature has a ``label`` property, even without this table.
    simplify : float, optional
        Douglas-Peucker tolerance in pixels, as in `polygons`.
    keep_crs : bool, optional
        Keep the raster's CRS, and name it in a ``crs`` member. GDAL and QGIS support that member,
        but web maps do not.

    Raises
    ------
    ValueError
        If `labels` is not a 2-D array of integers or `properties` has no ``label`` column. Unless
        `keep_crs` is True, also if a region encloses a pole or the CRS has no transformation to
        WGS 84.
    OSError
        If the file cannot be written.
    ModuleNotFoundError
        If the ``geo`` extra is not installed.

    See Also
    --------
    polygons : Return the regions as shapely geometries.

    References
    ----------
    .. [1] H. Butler et al., "The GeoJSON Format", RFC 7946, 2016.

    Examples
    --------
    >>> import json, pathlib, tempfile, partita as pt
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     pt.regions.write_geojson(f"{directory}/regions.geojson", [[3, 8]])
    ...     collection = json.loads(pathlib.Path(directory, "regions.geojson").read_text())
    >>> [feature["properties"] for feature in collection["features"]]
    [{'label': 3}, {'label': 8}]
    """
    shapely = import_optional("shapely", "geo")
    source = prepare_labels(labels, threads=threads)
    like = get_reference_image(labels, like, source.ids.shape)
    keep_crs = _checks.check_bool("keep_crs", keep_crs)
    properties_by_label = {} if properties is None else _index_rows_by_label(properties)
    region_labels, geometries = trace_geometries(source, simplify)
    header: dict[str, Any] = {"type": "FeatureCollection"}
    if like is not None and like.is_georeferenced:
        crs = get_source_crs(like)
        if crs is None or keep_crs:
            geometries = project_to_source_crs(geometries, like)
        else:
            geometries = project_to_wgs84(geometries, like, crs)
        if crs is not None and keep_crs:
            header["crs"] = _create_crs_member(crs)
        geometries = shapely.orient_polygons(geometries)

    # The features are streamed, with each geometry serialized by GEOS.
    encoder = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=str)
    with OutputPath.create(path, like, labels).open_text() as file:
        file.write(encoder.encode(header).removesuffix("}"))
        file.write(',"features":[')
        separator = ""
        for label, geometry in zip(region_labels, geometries, strict=True):
            properties_json = encoder.encode(properties_by_label.get(label, {}) | {"label": label})
            file.write(f'{separator}\n{{"type":"Feature","properties":{properties_json},')
            file.write(f'"geometry":{shapely.to_geojson(geometry)}}}')
            separator = ","
        file.write("\n]}\n")


def _index_rows_by_label(properties: Columns) -> dict[int, dict[str, Any]]:
    columns = as_column_lists(properties)
    if "label" not in columns:
        raise ValueError(
            'properties must have a "label" column that matches its rows to the regions, '
            f"got the columns {list(columns)}"
        )
    rows_by_label = {}
    for values in zip(*columns.values(), strict=True):
        row = dict(zip(columns, map(_replace_non_finite, values), strict=True))
        rows_by_label[row["label"]] = row
    return rows_by_label


def _replace_non_finite(value: Any) -> Any:
    """Return None for NaN and infinity, which JSON lacks, and any other `value` unchanged."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _create_crs_member(crs: Any) -> dict[str, Any]:
    """Return the GeoJSON ``crs`` member for a rasterio CRS: its URN, or else its WKT."""
    if identifier := crs.to_authority(confidence_threshold=100):
        authority, code = identifier
        name = f"urn:ogc:def:crs:{authority}::{code}"
    else:
        name = crs.to_wkt(version="WKT2_2019")
    return {"type": "name", "properties": {"name": name}}
