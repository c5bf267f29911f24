"""Class 0 is preserved by writers and measurements, and -1 is nodata."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from numpy.testing import assert_array_equal

import partita as pt
from helpers.cli_runner import run_cli

CLASSES = np.array([[0, 0, 1, 1], [0, -1, 2, 1]])
TRANSFORM = np.array([[0, 10, 5e5], [-10, 0, 5e6], [0, 0, 1]])


@pytest.fixture(autouse=True)
def _temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def solve_mrf(classes):
    return pt.mrf_labels(1 - np.eye(3)[classes], weight=0, mask=classes >= 0)


def predict_classes(classes):
    image = np.kron(classes, np.ones((12, 12))) * 80 + 10
    labels = np.kron(classes, np.ones((12, 12), int))
    model = pt.ClassModel.fit([image], [labels], n_components=1, mask=labels >= 0)
    return model.segment(image, mask=labels >= 0).class_map[6::12, 6::12]


@pytest.mark.parametrize("create_map", [solve_mrf, predict_classes])
@pytest.mark.parametrize("classes", [CLASSES, abs(CLASSES)])
def test_geotiff_keeps_every_class(create_map, classes):
    like = pt.Image(classes, "YX", transform=TRANSFORM, crs="EPSG:32633")
    pt.io.write("classes.tif", create_map(classes), like=like)
    with rasterio.open("classes.tif") as dataset:
        assert_array_equal(dataset.read(1), classes)
        assert_array_equal(dataset.dataset_mask() > 0, classes >= 0)


@pytest.mark.parametrize("wrap", [lambda labels: labels, lambda labels: pt.Image(labels, "YX")])
def test_measurements_include_class_0(wrap):
    classes = wrap(solve_mrf(CLASSES))
    table = pt.regions.statistics(classes, CLASSES * 10)
    assert table["label"].tolist() == [0, 1, 2]
    assert table["pixels"].tolist() == [3, 3, 1]
    assert table["mean"].tolist() == [0, 10, 20]
    areas = {label: polygon.area for label, polygon in pt.regions.polygons(classes).items()}
    assert areas == {0: 3, 1: 3, 2: 1}
    assert pt.regions.adjacency(classes).toarray().tolist() == [[0, 1, 0], [1, 0, 2], [0, 2, 0]]
    assert_array_equal(pt.regions.remove_small(classes, min_size=0), CLASSES + 1)
    pt.regions.write_coco("coco.json", classes)
    annotations = json.loads(Path("coco.json").read_text())["annotations"]
    assert {entry["label"]: entry["area"] for entry in annotations} == areas
    pt.regions.write_geojson("regions.geojson", classes, properties=table)
    features = json.loads(Path("regions.geojson").read_text())["features"]
    assert [feature["properties"]["mean"] for feature in features] == [0, 10, 20]


def test_mean_colors_include_class_0():
    image = np.uint8([[10, 20, 0, 0], [60, 0, 0, 0]])
    assert pt.plot.mean_colors(solve_mrf(CLASSES), image)[0, 0, 0] == 30


@pytest.mark.parametrize("arguments", [["a.tif"], ["a.npy", "--classes"]])
def test_cli_measures_class_0(arguments):
    pt.io.write(arguments[0], solve_mrf(CLASSES))
    run_cli("regions", *arguments)
    assert pd.read_csv("a-regions.csv")["label"].tolist() == [0, 1, 2]


def test_only_selection_keeps_type():
    classes = pt.ClassMap(np.ma.array([[0, 1, 5]], mask=[[0, 0, 1]], dtype=np.uint8))
    assert classes.tolist() == [[0, 1, -1]]
    for selection in (
        classes[:, :2],
        classes.copy(),
        classes.T,
        pickle.loads(pickle.dumps(classes)),
    ):
        assert type(selection) is pt.ClassMap
    for result in (classes + 1, classes == 0, classes.max(axis=0)):
        assert type(result) is np.ndarray
    assert type(classes.max()) is np.int32
    with pytest.raises(TypeError, match="float64"):
        pt.ClassMap([[0.5]])
