"""Files that version 0.1.0 stored still load and give the same values."""

import json
import pickle
import shutil
import subprocess
import sys
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import partita as pt
from helpers.released_values import READERS, read_values

RELEASED_DIRECTORY = Path(__file__).parents[1] / "released"
#: Their pickles hold a `PosixPath`, which Windows cannot instantiate.
POSIX_ONLY_PICKLES = {"image_from_file", "bsds_sample", "voc_sample"}


def load_arrays(path):
    with np.load(RELEASED_DIRECTORY / path) as archive:
        return dict(archive)


def load_pickle(name):
    return pickle.loads((RELEASED_DIRECTORY / f"{name}.pickle").read_bytes())


EXPECTED = load_arrays("expected.npz")
EXPECTED_OBJECTS = load_arrays("objects/expected.npz")
IMAGE = EXPECTED["image"]


def test_image():
    image = load_pickle("image")
    assert isinstance(image, pt.Image)
    assert_array_equal(image.array, IMAGE, strict=True)
    assert image.axes == "YXC"
    assert image.spacing == (2, 2)
    assert_array_equal(pt.felzenszwalb(image), pt.felzenszwalb(IMAGE))


@pytest.mark.parametrize("name", ["hierarchy", "pyramid"])
def test_hierarchy_cut(name):
    assert_array_equal(load_pickle(name).cut(5), EXPECTED[f"{name}_cut_5"], strict=True)


def test_pyramid_levels():
    assert_array_equal(load_pickle("pyramid").labels(-3), pt.swa(IMAGE).labels(-3))


def test_graph_cut():
    editor = load_pickle("graph_cut")
    assert_array_equal(editor.marks, EXPECTED["graph_cut_marks"], strict=True)
    assert_array_equal(editor.labels, pt.graph_cut(IMAGE, editor.marks))


def test_grabcut():
    editor = load_pickle("grabcut")
    assert_array_equal(editor.marks, EXPECTED["grabcut_marks"], strict=True)
    assert_array_equal(editor.mask, pt.grabcut(IMAGE, (5, 5, 30, 35)))
    assert_array_equal(editor.alpha(), pt.matte(IMAGE, editor.mask))


def test_editor_settings():
    image = EXPECTED_OBJECTS["input"]
    mask = EXPECTED_OBJECTS["image/mask"]
    options = {"mask": mask, "spacing": (2, 1), "data_range": (10, 240)}

    editor = load_pickle("objects/graph_cut")
    expected = pt.graph_cut(image, editor.marks, smoothness=2, connected=False, **options)
    assert_array_equal(editor.labels, expected)

    editor = load_pickle("objects/grabcut")
    settings = {"smoothness": 0.5, "tight": False, "max_iter": 2}
    expected = pt.grabcut(image, (2, 3, 13, 16), trimap=editor.marks, **settings, **options)
    assert_array_equal(editor.mask, expected)


def test_live_wire():
    wire = load_pickle("live_wire")
    assert wire.anchors.tolist() == [[3, 4]]
    new_wire = pt.LiveWire(IMAGE)
    new_wire.anchor((3, 4))
    assert_array_equal(wire.path_to((35, 40)), new_wire.path_to((35, 40)))


def test_metric():
    metric = load_pickle("metric")
    assert_allclose(metric.matrix.diagonal(), [0.15381503, 0.16357387, 0.99488762], rtol=1e-7)
    expected = pt.learn.Metric(metric.matrix).transform(IMAGE)
    assert_array_equal(metric.transform(IMAGE).array, expected.array)


def test_class_model():
    for model in (
        load_pickle("class_model"),
        pt.ClassModel.load(RELEASED_DIRECTORY / "class_model.json"),
    ):
        assert model.classes == (1, 2, 3, 4)
        assert_array_equal(model.segment(IMAGE).class_map, EXPECTED["class_map"], strict=True)


def test_unpickled_class_model_saves_format_1(tmp_path):
    load_pickle("class_model").save(tmp_path / "model.json")
    expected = json.loads((RELEASED_DIRECTORY / "class_model.json").read_bytes())
    assert_json_contains(json.loads((tmp_path / "model.json").read_bytes()), expected)


def test_network():
    boundary_map = pt.boundaries(
        EXPECTED_OBJECTS["input"], detector=RELEASED_DIRECTORY / "network.safetensors"
    )
    assert_allclose(boundary_map, EXPECTED_OBJECTS["network/boundaries"], atol=1e-5)


def test_zarr_labels():
    path = RELEASED_DIRECTORY / "labels.zarr"
    expected = EXPECTED["zarr_labels"]
    assert_array_equal(zarr.open_array(path, mode="r")[:], expected, strict=True)
    components = pt.tiled.segment(path, "connected_components", connectivity=2)
    assert_array_equal(components.compute(), expected)


def test_zarr_labels_are_replaceable(tmp_path):
    path = shutil.copytree(RELEASED_DIRECTORY / "labels.zarr", tmp_path / "labels.zarr")
    pt.tiled.segment_to(path, np.uint8([[0, 0, 9]]), "connected_components")
    assert zarr.open_array(path, mode="r")[:].tolist() == [[1, 1, 2]]


def test_every_object_has_a_reader():
    assert {path.stem for path in RELEASED_DIRECTORY.glob("objects/*.pickle")} == READERS.keys()


# The forest was stored with scikit-learn 1.10.0.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("is_pickled_again", [False, True], ids=["loaded", "pickled_again"])
def test_object(name, is_pickled_again, monkeypatch):
    if sys.platform == "win32" and name in POSIX_ONLY_PICKLES:
        pytest.skip("the pickle holds a POSIX path")
    # The samples hold relative paths.
    monkeypatch.chdir(RELEASED_DIRECTORY)
    instance = load_pickle(f"objects/{name}")
    if is_pickled_again:
        instance = pickle.loads(pickle.dumps(instance))
    type_name, _ = READERS[name]
    if type_name is not None:
        assert type(instance) is attrgetter(type_name)(pt)
    # A dataclass's repr reads its fields, so it fails if an added field has no default.
    assert type(instance).__name__ in repr(instance)

    values = read_values(name, instance, EXPECTED_OBJECTS["input"])
    assert values.keys() == {key for key in EXPECTED_OBJECTS if key.startswith(f"{name}/")}
    for key, actual in values.items():
        expected = EXPECTED_OBJECTS[key]
        if expected.dtype.kind == "f":
            assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, err_msg=key, strict=True)
        else:
            assert_array_equal(actual, expected, err_msg=key, strict=True)


def assert_json_contains(actual, expected, path="$"):
    """Assert that `actual` has every value of `expected`, except durations. It can have more."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys(), path
        for key, value in expected.items():
            assert_json_contains(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_json_contains(actual[index], value, f"{path}[{index}]")
    elif ".seconds[" in path:
        assert actual > 0, path
    else:
        assert actual == pytest.approx(expected), path


EVALUATE_ARGUMENTS = {
    "results": "datasets/bsds --results datasets/results",
    "classes": "datasets/voc --results datasets/classes --kind classes",
    "method": "datasets/voc --method felzenszwalb --scale 10,300 --min-size 4 --sigma 0.8",
}


@pytest.mark.skipif(sys.platform == "win32", reason="the reports hold POSIX paths")
@pytest.mark.parametrize("name", EVALUATE_ARGUMENTS)
def test_evaluate_report(name, tmp_path):
    output_path = tmp_path / "report.json"
    arguments = [*EVALUATE_ARGUMENTS[name].split(), "--json", output_path]
    subprocess.run(
        [sys.executable, "-m", "partita", "evaluate", *arguments],
        cwd=RELEASED_DIRECTORY,
        check=True,
    )
    expected = json.loads((RELEASED_DIRECTORY / "evaluate" / f"{name}.json").read_bytes())
    assert_json_contains(json.loads(output_path.read_bytes()), expected)
