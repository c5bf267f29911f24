"""The C interface against Python. `make c-test` builds the library and sets PARTITA_C_LIBRARY."""

import ctypes as ct
import multiprocessing
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import partita as pt
from helpers.c_library import (
    CONSTANTS,
    FUNCTIONS,
    TYPES,
    Library,
    ProgressCallback,
    StatusError,
    describe_array,
    get_address,
)
from helpers.synthetic_images import make_blob_mask, make_voronoi_image

ROOT = Path(__file__).parents[2]
SHAPE = (20, 26)
PHOTO = make_voronoi_image(SHAPE)
Point = TYPES["PartitaPoint"]
Runner = TYPES["PartitaRunner"]


@pytest.fixture(scope="module")
def lib():
    if not os.environ.get("PARTITA_C_LIBRARY"):
        pytest.skip("needs the C library: run `make c-test`")
    return Library(os.environ["PARTITA_C_LIBRARY"])


def create_image(lib, values, *, mask=None, spacing=(), data_range=(0, 0), color=True):
    image = lib.image(describe_array(values, has_band_axis=True))
    image.owners = (values, mask)
    image.data_range = data_range
    image.color = color
    image.spacing[: len(spacing)] = spacing
    if mask is not None:
        image.mask = describe_array(mask)
    return image


def set_fields(struct, **fields):
    for name, value in fields.items():
        assert hasattr(struct, name)
        setattr(struct, name, value)
    return struct


def create_handle(function, *arguments):
    handle = ct.c_void_p()
    function(*arguments, handle)
    return handle.value


def compute_array(function, *arguments, shape=SHAPE, dtype=np.int32):
    output = np.full(shape, 99, dtype)
    function(*arguments, output)
    return output


def compute_labels(function, *arguments, shape=SHAPE):
    labels = np.empty(shape, np.int32)
    region_count = ct.c_size_t()
    function(*arguments, labels, region_count)
    assert region_count.value == labels.max()
    return labels


def compute_path(function, *arguments):
    path = TYPES["PartitaPath"]()
    function(*arguments, path)
    return np.array((ct.c_int32 * 2 * path.count).from_address(path.points))


PADDED_BOTTOM_UP_BGRA = np.pad(PHOTO[::-1, :, ::-1], [(0, 0), (0, 3), (0, 1)])
SCENES = {
    "photo": (PHOTO, {}),
    "bottom-up BGRA": (PADDED_BOTTOM_UP_BGRA[::-1, :26, 2::-1], {}),
    "planar u16": (np.asfortranarray(PHOTO * np.uint16(9)), {"data_range": (0, 4095)}),
    "gray with NaN": (np.where(make_blob_mask(SHAPE), PHOTO[..., 0] / 255, np.nan)[..., None], {}),
    "i32 bands": (PHOTO * np.int32(70_000), {"color": False, "mask": make_blob_mask(SHAPE)}),
    "i16 volume": (make_voronoi_image((4, 9, 10), 1) - np.int16(99), {"spacing": (3, 1, 1)}),
    "f32 bands": (make_voronoi_image(SHAPE, 5).astype(np.float32), {"spacing": (1, 2)}),
}


@pytest.mark.parametrize("scene", SCENES)
def test_default_labels_match_python(lib, scene):
    values, keywords = SCENES[scene]
    image = create_image(lib, values, **keywords)
    shape = values.shape[:-1]
    keywords = keywords | {"channel_axis": -1}
    for name, arguments in [("segment", [0]), ("felzenszwalb", []), ("mean_shift", [])]:
        actual = compute_labels(getattr(lib, name), image, *arguments, None, None, shape=shape)
        assert_array_equal(actual, getattr(pt, name)(values, **keywords), name)

    hierarchy = create_handle(lib.swa, image, None, None)
    actual = compute_labels(lib.hierarchy_cut_into, hierarchy, 5, None, shape=shape)
    assert_array_equal(actual, pt.swa(values, **keywords).cut(n_segments=5))
    lib.hierarchy_free(hierarchy)

    seeds = np.zeros(shape, np.int16)
    seeds[..., 1] = -3
    seeds[..., -2] = 700
    actual = compute_array(lib.graph_cut, image, seeds, None, None, shape=shape)
    assert_array_equal(actual, pt.graph_cut(values, seeds, **keywords))

    start = (-1, 2, 2)[: len(shape)]
    stop = (15, 8, 99)[: len(shape)]
    box = TYPES["PartitaBounds"](start, stop)
    actual = compute_array(lib.grabcut, image, box, None, None, None, shape=shape, dtype=bool)
    assert_array_equal(actual, pt.grabcut(values, start + stop, **keywords))


def test_felzenszwalb_options_match_python(lib):
    keywords = {"scale": 40, "sigma": 0.3, "min_size": 3, "connectivity": 1}
    options = set_fields(lib.felzenszwalb_defaults(), **keywords)
    actual = compute_labels(lib.felzenszwalb, create_image(lib, PHOTO), options, None)
    assert_array_equal(actual, pt.felzenszwalb(PHOTO, **keywords))


def test_mean_shift_options_match_python(lib):
    matrix = np.array([[9.0, 1, 0], [1, 4, 0], [0, 0, 2]])
    keywords = {"spatial_bandwidth": 1.5, "min_size": 2, "exact": True, "max_iter": 3, "tol": 0.1}
    options = set_fields(lib.mean_shift_defaults(), kernel=CONSTANTS["KERNEL_GAUSSIAN"], **keywords)
    set_fields(options, range_matrix=matrix.ctypes.data, range_matrix_len=9)
    actual = compute_labels(lib.mean_shift, create_image(lib, PHOTO), options, None)
    expected = pt.mean_shift(PHOTO, range_bandwidth=matrix, kernel="gaussian", **keywords)
    assert_array_equal(actual, expected)


def test_boundary_options_match_python(lib):
    image = create_image(lib, PHOTO)
    detector = CONSTANTS["DETECTOR_UNTRAINED"]
    options = set_fields(lib.boundary_defaults(), detector=detector, working_pixels=300)
    expected = pt.segment(PHOTO, 9, detector="untrained", working_pixels=300)
    assert_array_equal(compute_labels(lib.segment, image, 9, options, None), expected)

    model_path = ROOT / "models/boundaries.safetensors"
    model_bytes = np.fromfile(model_path, np.uint8)
    set_fields(options, model=model_bytes.ctypes.data, model_size=model_bytes.size)
    hierarchy = create_handle(lib.contour_hierarchy, image, options, None)
    expected = pt.contour_hierarchy(PHOTO, detector=model_path, working_pixels=300)
    ucm = compute_array(lib.hierarchy_ucm, hierarchy, None, shape=(41, 53), dtype=np.float64)
    assert_array_equal(ucm, expected.ucm())
    labels = compute_labels(lib.hierarchy_cut_at, hierarchy, 0.3, None)
    assert_array_equal(labels, expected.cut(threshold=0.3))
    lib.hierarchy_free(hierarchy)


def test_canvas_edits_match_python(lib):
    image = create_image(lib, PHOTO)
    canvas = create_handle(lib.canvas_new, image, None)
    editor = pt.GrabCut(PHOTO, smoothness=2, tight=False)
    for stroke, label in [([3, 3, 8.5, 7], 1), ([17, -5, 15, 24], 2), ([9, 9, 2, 20], 2)]:
        lib.canvas_add_stroke(canvas, (ct.c_double * 4)(*stroke), 2, 1.5, label, None)
        editor.add_stroke(np.reshape(stroke, (2, 2)), label, radius=1.5)
    lib.canvas_undo(canvas, None)
    editor.undo()
    assert_array_equal(compute_array(lib.canvas_marks, canvas, None), editor.marks)

    options = set_fields(lib.grabcut_defaults(), smoothness=2, tight=CONSTANTS["TIGHT_NEVER"])
    assert_array_equal(compute_array(lib.canvas_grabcut, canvas, None, options, None), editor.mask)
    alpha = compute_array(lib.matte, image, editor.mask, 6, None, dtype=np.float32)
    assert_array_equal(alpha, editor.alpha())

    options = set_fields(lib.graph_cut_defaults(), edges_only=1)
    labels = compute_array(lib.canvas_graph_cut, canvas, options, None)
    assert_array_equal(labels, pt.graph_cut(PHOTO, editor.marks, edges_only=True))
    lib.canvas_free(canvas)


@pytest.mark.parametrize(
    "keywords", [{}, {"snap": 2, "cooling": 1, "training": True, "sigma": 0.5}]
)
def test_live_wire_matches_python(lib, keywords):
    options = set_fields(lib.live_wire_defaults(), **keywords)
    wire = create_handle(lib.live_wire_new, create_image(lib, PHOTO), options, None)
    expected = pt.LiveWire(PHOTO, **keywords)
    for anchor, cursor in [((2, 3), (4, 20)), ((5, 22), (17, 20)), ((17, 12), (15, 2))]:
        lib.live_wire_anchor(wire, Point(*anchor), None, None)
        expected.anchor(anchor)
        path = compute_path(lib.live_wire_path_to, wire, Point(*cursor), None)
        assert_array_equal(path, expected.path_to(cursor))
    assert_array_equal(compute_path(lib.live_wire_anchors, wire), expected.anchors)
    assert_array_equal(compute_array(lib.live_wire_mask, wire, None), expected.mask())
    assert_array_equal(compute_path(lib.live_wire_close, wire, None), expected.close())
    lib.live_wire_free(wire)


def create_valid_arguments(function_name, parameter_types, known_values):
    """Return arguments by name: from `known_values`, or else a zeroed buffer or the number 1."""
    arguments = {}
    for name, c_type in parameter_types.items():
        default = (ct.c_double * 16)() if c_type is ct.c_void_p else 1
        arguments[name] = known_values.get(name, default)
    if function_name.endswith(("_new", "swa", "contour_hierarchy")):
        # A constructor writes its handle through the last parameter.
        arguments[list(arguments)[-1]] = (ct.c_double * 16)()
    return arguments


def test_null_and_misaligned_pointers(lib):
    image = create_image(lib, PHOTO[:4, :4])
    plane = describe_array(np.ones((4, 4), np.int32))
    known_values = dict.fromkeys(["labels", "seeds", "mask", "marks", "trimap"], plane) | {
        "image": image,
        "options": None,
        "alpha": describe_array(np.ones((4, 4))),
        "ucm": describe_array(np.ones((9, 9))),
        "hierarchy": create_handle(lib.swa, image, None, None),
        "canvas": create_handle(lib.canvas_new, image, None),
        "wire": create_handle(lib.live_wire_new, image, None, None),
        "point": Point(),
    }
    nullable_names = {"options", "runner", "count", "bounds", "trimap", "undone", "snapped"}
    buffer = (ct.c_double * 16)()
    fallible_names = [name for result, name, _ in FUNCTIONS if result == "PartitaStatus "]
    for function_name in fallible_names:
        parameter_types = lib.parameter_types[function_name]
        pointer_names = [name for name, c_type in parameter_types.items() if c_type is ct.c_void_p]
        for name in pointer_names:
            message_by_pointer = {get_address(buffer) + 1: r"aligned to \d+ bytes, got address 0x"}
            if name not in nullable_names:
                message_by_pointer[None] = "a valid pointer, got NULL"
            arguments = create_valid_arguments(function_name, parameter_types, known_values)
            for pointer, message in message_by_pointer.items():
                arguments[name] = pointer
                with pytest.raises(StatusError, match=rf"\(1, '{name} must be {message}"):
                    getattr(lib, function_name)(*arguments.values())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"data": None}, "samples must be a valid pointer, got NULL"),
        ({"data": 4097}, "aligned to 2 bytes"),
        ({"sample_type": 0}, "sample_type must be an enum constant from 1 to 6, got 0"),
        ({"ndim": 4}, "2-D or 3-D"),
        ({"shape": (0, 5)}, "not empty"),
        ({"shape": (2**63, 2**63)}, "more than the limit"),
        ({"shape": (26, 19)}, r"labels must be .* got shape \[20, 26\]|overlap"),
        ({"bands": 0}, "0 bands"),
        ({"bands": 2**64 - 1}, "address space"),
        ({"strides": (-(2**63), 6)}, "address space"),
        ({"strides": (78, 3), "band_stride": 1}, "strided in bytes"),
        ({"strides": (0, 0)}, "do not overlap"),
    ],
)
def test_invalid_array_error_message(lib, fields, message):
    image = create_image(lib, PHOTO.astype(np.uint16))
    set_fields(image.samples, **fields)
    with pytest.raises(StatusError, match=message):
        compute_labels(lib.felzenszwalb, image, None, None)


def test_label_overflow_writes_nothing(lib):
    options = set_fields(lib.felzenszwalb_defaults(), scale=0, min_size=0)
    labels = np.zeros(SHAPE, np.uint8)
    with pytest.raises(StatusError, match="labels must be of a type able to hold 520, got type U8"):
        lib.felzenszwalb(create_image(lib, PHOTO), options, None, labels, None)
    assert not labels.any()


def test_output_may_alias_input(lib):
    gray = PHOTO[..., :1].copy()
    lib.felzenszwalb(create_image(lib, gray), None, None, gray[..., 0], None)
    assert_array_equal(gray[..., 0], pt.felzenszwalb(PHOTO[..., 0]))


def test_progress_is_monotonic(lib):
    fractions = []

    def record_progress(fraction, _context):
        fractions.append(fraction)
        return 0

    runner = Runner(1, ProgressCallback(record_progress))
    compute_labels(lib.felzenszwalb, create_image(lib, PHOTO), None, runner)
    assert fractions[0] == 0
    assert fractions[-1] == 1
    assert fractions == sorted(fractions)


def test_callback_cancels_running_call(lib):
    shape = (400, 400)
    runner = Runner(0, ProgressCallback(lambda fraction, _context: fraction > 0))
    with pytest.raises(StatusError, match=r"\(4, 'cancell?ed"):
        compute_labels(
            lib.mean_shift, create_image(lib, make_voronoi_image(shape)), None, runner, shape=shape
        )


def test_reentrant_call_is_rejected(lib):
    canvas = create_handle(lib.canvas_new, create_image(lib, PHOTO), None)
    statuses = []

    def call_undo(_fraction, _context):
        statuses.append(lib.dll.partita_canvas_undo(canvas, None))
        return 0

    compute_array(lib.canvas_marks, canvas, Runner(0, ProgressCallback(call_undo)))
    assert set(statuses) == {CONSTANTS["STATUS_INVALID_ARGUMENT"]}
    assert b"canvas must be used by one call at a time" in lib.last_error()
    lib.canvas_free(canvas)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_fork_agree(lib):
    image = create_image(lib, PHOTO)
    expected = pt.felzenszwalb(PHOTO)

    def check_labels(_task_index=None):
        assert_array_equal(compute_labels(lib.felzenszwalb, image, None, None), expected)

    with ThreadPoolExecutor(8) as executor:
        list(executor.map(check_labels, range(32)))
    child = multiprocessing.get_context("fork").Process(target=check_labels, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    lib.stop_threads()
    check_labels()


def test_example_calls_every_function():
    called_names = re.findall(r"partita_(\w+)\(", (ROOT / "examples/c/tour.c").read_text())
    assert set(called_names) == {name for _, name, _ in FUNCTIONS}
