"""Projection of geometries from pixel coordinates to a raster's CRS and to WGS 84."""

from typing import Any

import numpy as np

from partita._extras import import_optional
from partita._image import Image
from partita.regions._polygons import Geometries, Points, apply_affine, get_world_transform

_WGS84 = "EPSG:4326"
#: Reprojection curves straight lines, so longer segments are subdivided.
_MAX_SEGMENT_LENGTH_PIXELS = 32
#: Vertices are snapped to this grid, so that both sides of a boundary are subdivided identically.
_SNAP_GRID_PIXELS = 2.0**-16
#: Slightly more than 360, so that neither edge of a global raster wraps to the opposite side.
_UNWRAP_PERIOD_DEGREES = 360.000001
_ANTIMERIDIAN_TOLERANCE_DEGREES = 1e-9
_KEEP_CRS_HINT = "keep the raster's CRS with keep_crs=True"


def get_source_crs(like: Image) -> Any:
    """Return the rasterio CRS that `project_to_source_crs` projects to, or None if unknown."""
    ground_control = like.ground_control or {}
    if get_world_transform(like) is not None or "gcps" in ground_control:
        definition = like.crs
    else:
        definition = _WGS84 if "rpcs" in ground_control else None
    return (
        import_optional("rasterio.crs", "geo").CRS.from_user_input(definition)
        if definition
        else None
    )


def project_to_source_crs(geometries: Geometries, like: Image) -> Geometries:
    """Project `geometries` with the affine transform of `like`, or else its GCPs or RPCs."""
    shapely = import_optional("shapely", "geo")
    projected: Geometries = shapely.transform(
        geometries, lambda points: _project_points_to_source_crs(points, like)
    )
    return projected


def project_to_wgs84(geometries: Geometries, like: Image, crs: Any) -> Geometries:
    """Project `geometries` to WGS 84, with longitudes from -180 to 180."""
    shapely = import_optional("shapely", "geo")
    height, width = like.spatial_shape
    center = np.array([[width / 2, height / 2]])
    center_longitude = _project_points_to_wgs84(center, like, crs)[0, 0]

    def project_and_unwrap(points: Points) -> Points:
        snapped_points = np.round(points / _SNAP_GRID_PIXELS) * _SNAP_GRID_PIXELS
        coordinates = _project_points_to_wgs84(snapped_points, like, crs)
        wrap_counts = np.round((coordinates[:, 0] - center_longitude) / _UNWRAP_PERIOD_DEGREES)
        coordinates[:, 0] -= 360 * wrap_counts
        return coordinates

    subdivided = shapely.segmentize(geometries, _MAX_SEGMENT_LENGTH_PIXELS)
    projected: Geometries = shapely.transform(subdivided, project_and_unwrap)
    west, _, east, _ = shapely.bounds(projected).T
    if not crs.is_geographic and _has_longitude_jump(projected[east - west > 180]):
        raise ValueError(f"a region that encloses a pole has no WGS 84 polygon: {_KEEP_CRS_HINT}")
    max_longitude = 180 + _ANTIMERIDIAN_TOLERANCE_DEGREES
    for index in np.flatnonzero((west < -max_longitude) | (east > max_longitude)):
        projected[index] = _split_at_antimeridian(projected[index])
    return projected


def _project_points_to_source_crs(points: Points, like: Image) -> Points:
    matrix = get_world_transform(like)
    if matrix is not None:
        return apply_affine(points, matrix)
    ground_control = like.ground_control
    if not ground_control or len(points) == 0:
        return points
    rasterio_transform = import_optional("rasterio.transform", "geo")
    model = ground_control.get("gcps") or ground_control["rpcs"]
    elevations = None if "gcps" in ground_control else np.full(len(points), model.height_off)
    columns, rows = points.T
    return np.column_stack(rasterio_transform.xy(model, rows, columns, elevations, offset="ul"))


def _project_points_to_wgs84(points: Points, like: Image, crs: Any) -> Points:
    warp = import_optional("rasterio.warp", "geo")
    message = f"the raster's CRS cannot be transformed to WGS 84 at every point: {_KEEP_CRS_HINT}"
    try:
        x, y = _project_points_to_source_crs(points, like).T
        coordinates = np.column_stack(warp.transform(crs, _WGS84, x, y))
    except import_optional("rasterio._err", "geo").CPLE_BaseError as error:
        raise ValueError(message) from error
    if not np.isfinite(coordinates).all():
        raise ValueError(message)
    return coordinates


def _has_longitude_jump(geometries: Geometries) -> bool:
    """Return whether any ring has an edge that spans over 180 degrees, as one around a pole has."""
    shapely = import_optional("shapely", "geo")
    rings = shapely.get_rings(shapely.get_parts(geometries))
    coordinates, ring_indices = shapely.get_coordinates(rings, return_index=True)
    longitude_differences = abs(np.diff(coordinates[:, 0]))
    is_same_ring = np.diff(ring_indices) == 0
    return bool((longitude_differences[is_same_ring] > 180).any())


def _split_at_antimeridian(geometry: Any) -> Any:
    """Split a geometry with unwrapped longitudes, and translate its parts into -180 to 180."""
    # The antimeridian package raises, or returns invalid polygons, for global or noisy regions.
    shapely = import_optional("shapely", "geo")
    valid_geometry = shapely.make_valid(geometry)
    parts = []
    for offset in (-360, 0, 360):
        window = shapely.box(offset - 180, -180, offset + 180, 180)
        clipped = shapely.intersection(valid_geometry, window)
        translated = shapely.transform(clipped, lambda points, offset=offset: points - (offset, 0))
        parts += [part for part in shapely.get_parts(translated) if part.area > 0]
    # The two ends of a region that spans all longitudes are adjacent after the translation.
    return shapely.union_all(parts)
