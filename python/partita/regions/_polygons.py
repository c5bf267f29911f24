"""Conversion of regions to shapely geometries."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from partita import _checks, _core
from partita._extras import import_optional
from partita._image import Image
from partita._input import ImageLike
from partita._keywords import Progress, takes_runner
from partita.regions._input import LabelInput, get_reference_image, prepare_labels

if TYPE_CHECKING:
    from shapely import MultiPolygon, Polygon

# An alias is evaluated lazily, so `inspect.signature` works without the import.
type Geometry = Polygon | MultiPolygon
type Geometries = NDArray[np.object_]
type Points = NDArray[np.float64]
type AffineMatrix = NDArray[np.float64]

# Contours are (x, y) from a pixel's corner. `Image.transform` takes (row, column) from its center.
_CORNER_TO_INDEX = np.array([[0, 1, -0.5], [1, 0, -0.5], [0, 0, 1]])


@takes_runner
def polygons(
    labels: ImageLike,
    like: Image | None = None,
    *,
    simplify: float = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> dict[int, Geometry]:
    """Trace each region along pixel edges as a polygon with holes. Requires the ``geo`` extra.

    Parameters
    ----------
    labels : array_like of int or Image, shape (Y, X)
        The label map, with 0 for nodata.
    like : Image, optional
        The image that was segmented. Coordinates are in its CRS if it has a transform, and are
        otherwise scaled by its spacing. Without `like`, x is the column, y is the row, and the
        first pixel spans 0 to 1 on both axes.
    simplify : float, optional
        Douglas-Peucker tolerance [1]_: the maximum deviation of a simplified boundary, in pixels.

    Returns
    -------
    geometries : dict of int to shapely.Polygon or shapely.MultiPolygon
        The geometry of each label. It is a MultiPolygon if the region has several 4-connected
        components.

    Raises
    ------
    ValueError
        If `labels` is not a 2-D array of integers, its shape differs from that of `like`, or the
        transform is singular or not finite.
    ModuleNotFoundError
        If the ``geo`` extra is not installed.

    See Also
    --------
    write_geojson : Write the geometries to a file.

    Notes
    -----
    The geometries are always valid, exterior rings are counterclockwise, and adjacent regions have
    the same vertices along their boundary. Each boundary is simplified once for both regions, so
    simplification creates no gaps or overlaps and removes no ring. Tracing takes linear time.

    References
    ----------
    .. [1] D. H. Douglas and T. K. Peucker, "Algorithms for the reduction of the number of points
           required to represent a digitized line or its caricature", The Canadian Cartographer
           10(2), 1973.

    Examples
    --------
    >>> import partita as pt
    >>> ring = pt.regions.polygons([[7, 7, 7], [7, 0, 7], [7, 7, 7]])[7]
    >>> ring.area, len(ring.interiors)
    (8.0, 1)
    """
    source = prepare_labels(labels, threads=threads, progress=progress)
    like = get_reference_image(labels, like, source.ids.shape)
    matrix = get_world_transform(like)
    if matrix is None and like is not None and like.spacing is not None:
        spacing = _checks.check_floats("spacing", like.spacing, source.ids.ndim)
        matrix = np.diag([*reversed(spacing), 1])
    region_labels, geometries = trace_geometries(source, simplify, matrix)
    return dict(zip(region_labels, geometries.tolist(), strict=True))


def get_world_transform(like: Image | None) -> AffineMatrix | None:
    """Return the affine matrix from contour to world coordinates, or None if `like` has none."""
    if like is None or like.transform is None or np.shape(like.transform) != (3, 3):
        return None
    transform = np.asarray(like.transform, float)
    matrix: AffineMatrix = transform @ _CORNER_TO_INDEX
    if not np.isfinite(matrix).all() or np.linalg.det(matrix[:2, :2]) == 0:
        raise ValueError(
            f"the image's transform must be finite and invertible, got {transform.tolist()}"
        )
    return matrix


def apply_affine(points: Points, matrix: AffineMatrix) -> Points:
    """Transform `points` of shape (N, 2). Unlike in a matrix product, equal points stay equal."""
    x, y = points.T
    coordinates = [x_factor * x + y_factor * y + shift for x_factor, y_factor, shift in matrix[:2]]
    return np.stack(coordinates, axis=1)


def trace_geometries(
    source: LabelInput, simplify: float, matrix: AffineMatrix | None = None
) -> tuple[list[int], Geometries]:
    """Return the label and the geometry of each region, transformed by `matrix` if given."""
    region_ids, points, offsets = _core.regions.trace_contours(
        source, _checks.check_float("simplify", simplify)
    )
    if matrix is not None:
        points = apply_affine(points, matrix)
        is_reflection = np.linalg.det(matrix[:2, :2]) < 0
        if is_reflection:
            points = _reverse_rings(points, ring_offsets=offsets[0])
    return (region_ids - source.id_offset).tolist(), _create_geometries(points, offsets)


def _reverse_rings(points: Points, ring_offsets: NDArray[np.int64]) -> Points:
    first_indices = ring_offsets[:-1]
    last_indices = ring_offsets[1:] - 1
    index_sums = np.repeat(first_indices + last_indices, np.diff(ring_offsets))
    reversed_points: Points = points[index_sums - np.arange(len(points))]
    return reversed_points


def _create_geometries(points: Points, offsets: list[NDArray[np.int64]]) -> Geometries:
    """Return a Polygon or a MultiPolygon for each region of a ragged array."""
    shapely = import_optional("shapely", "geo")
    ring_offsets, polygon_offsets, region_offsets = offsets
    polygon_counts = np.diff(region_offsets)
    if len(polygon_counts) == 0:
        return np.empty(0, object)

    # Changing a geometry's type copies it, so all start as the type that most polygons need.
    is_single = polygon_counts == 1
    if 2 * is_single.sum() < polygon_counts.sum():
        geometries = shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, points, offsets)
        geometries[is_single] = shapely.get_geometry(geometries[is_single], 0)
    else:
        parts = shapely.from_ragged_array(
            shapely.GeometryType.POLYGON, points, [ring_offsets, polygon_offsets]
        )
        geometries = parts[region_offsets[:-1]]
        is_multipart = np.repeat(~is_single, polygon_counts)
        if is_multipart.any():
            region_indices = np.repeat(np.arange(len(polygon_counts)), polygon_counts)
            shapely.multipolygons(
                parts[is_multipart], indices=region_indices[is_multipart], out=geometries
            )
    return np.asarray(geometries)
