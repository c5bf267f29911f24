"""Splitting of regions at the antimeridian."""

import json

import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose

import partita as pt

SHAPE = (20, 30)
LABEL_MAPS = {
    "single_region": np.ones(SHAPE, int),
    "stripes": 1 + np.indices(SHAPE)[0] // 5,
    "noise": np.random.default_rng(0).integers(1, 3, SHAPE),
}


@pytest.mark.parametrize("labels", LABEL_MAPS.values(), ids=LABEL_MAPS)
@pytest.mark.parametrize(("west", "pixel_width"), [(165, 1), (0, 12)], ids=["pacific", "global"])
def test_antimeridian_split(labels, west, pixel_width, tmp_path):
    transform = np.array([[0, pixel_width, west + pixel_width / 2], [-1, 0, 10], [0, 0, 1]])
    path = tmp_path / "regions.geojson"
    pt.regions.write_geojson(path, pt.Image(labels, "YX", transform=transform, crs="EPSG:4326"))
    features = json.loads(path.read_text())["features"]
    geometries = [shapely.geometry.shape(feature["geometry"]) for feature in features]
    assert shapely.is_valid(geometries).all()
    assert_allclose(shapely.area(geometries), np.bincount(labels.ravel())[1:] * pixel_width)
    assert_allclose(shapely.total_bounds(geometries), [-180, -9.5, 180, 10.5])
