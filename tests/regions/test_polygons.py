"""Region polygons, validated with GEOS and GDAL."""

import numpy as np
import rasterio.features
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import ndimage

import partita as pt
from helpers.strategies import generate_label_maps
from helpers.synthetic_images import make_voronoi_image


def count_holes(geometry):
    return shapely.get_num_interior_rings(shapely.get_parts(geometry))


@settings(max_examples=150)
@given(generate_label_maps())
def test_valid_and_exact(labels):
    geometries = pt.regions.polygons(labels)
    table = pt.regions.statistics(labels)
    assert list(geometries) == table["label"].tolist()
    assert [geometry.area for geometry in geometries.values()] == table["area"].tolist()
    assert [geometry.length for geometry in geometries.values()] == table["perimeter"].tolist()
    for label, geometry in geometries.items():
        assert geometry.is_valid, shapely.is_valid_reason(geometry)
        _, component_count = ndimage.label(labels == label)
        assert geometry.geom_type == ("Polygon" if component_count == 1 else "MultiPolygon")
        assert shapely.get_num_geometries(geometry) == component_count
    if geometries:
        assert shapely.coverage_is_valid(list(geometries.values()))
        features = [(geometry, label) for label, geometry in geometries.items()]
        assert_array_equal(rasterio.features.rasterize(features, labels.shape), labels)


@settings(max_examples=250)
@given(generate_label_maps(), st.sampled_from([0.5, 1, 2.5, 100]))
def test_simplification_preserves_topology(labels, tolerance):
    exact = pt.regions.polygons(labels + 1)
    simplified = pt.regions.polygons(labels + 1, simplify=tolerance)
    coverage = list(simplified.values())
    assert shapely.is_valid(coverage).all()
    assert shapely.coverage_is_valid(coverage)
    assert shapely.area(coverage).sum() == shapely.union_all(coverage).area == labels.size
    for label, geometry in simplified.items():
        assert_array_equal(count_holes(geometry), count_holes(exact[label]))
        assert all(part.exterior.is_ccw for part in shapely.get_parts(geometry))
        assert geometry.boundary.hausdorff_distance(exact[label].boundary) <= tolerance + 1e-9

    coverage_with_nodata = list(pt.regions.polygons(labels, simplify=tolerance).values())
    assert shapely.is_valid(coverage_with_nodata).all()
    assert shapely.coverage_is_valid(np.array(coverage_with_nodata, object))


def test_simplified_diagonal():
    labels = 1 + np.tri(50, dtype=int)
    for geometry in pt.regions.polygons(labels, simplify=1).values():
        assert shapely.get_num_coordinates(geometry) <= 6


def test_thread_count_invariance():
    labels = pt.felzenszwalb(make_voronoi_image((300, 500), noise_sigma=12), scale=30)
    for tolerance in (0, 2):
        geometries = pt.regions.polygons(labels, simplify=tolerance)
        assert geometries == pt.regions.polygons(labels, simplify=tolerance, threads=1)
        assert shapely.coverage_is_valid(list(geometries.values()))
        assert shapely.area(list(geometries.values())).sum() == labels.size


def test_coordinate_systems():
    labels = np.array([[0, 5, 5]])
    assert pt.regions.polygons(labels)[5].bounds == (1, 0, 3, 1)
    anisotropic = pt.Image(labels, "YX", spacing=(2, 10))
    assert pt.regions.polygons(labels, like=anisotropic)[5].bounds == (10, 0, 30, 2)
    north_up = pt.Image(labels, "YX", transform=np.array([[0, 30, 115], [-30, 0, 885], [0, 0, 1]]))
    polygon = pt.regions.polygons(north_up)[5]
    assert polygon.bounds == (130, 870, 190, 900)
    assert polygon.exterior.is_ccw
