"""The input contract, tested on every entry of `METHOD_CASES`."""

import inspect
import multiprocessing
import pickle
import re
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import partita as pt
from helpers import reference
from helpers.method_registry import METHOD_CASES, run_all_cases
from helpers.strategies import SEEDS, generate_shapes
from helpers.synthetic_images import make_blob_mask, make_voronoi_image
from partita.methods.registry import METHODS

#: The public callables that take an image but are not tested here, with the reason.
EXEMPTIONS = {
    "evaluate.Sample": "it is a record of a data set",
    "Image": "it is the image type",
    "mrf_labels": "it takes costs, and `guide` has no shared keywords",
    "mrf_labels_energy": "it takes costs, and `guide` has no shared keywords",
    "video.optical_flow": "it has no shared keywords, and reads frames through `features`",
}

SHAPE = (36, 44)
IMAGE = make_voronoi_image(SHAPE)
SHAPES = generate_shapes(max_length=11)
limit_examples = settings(max_examples=15)


def pytest_generate_tests(metafunc):
    """Parametrize each test with the cases that it applies to."""
    if "case" not in metafunc.fixturenames:
        return
    markers = {marker.name for marker in metafunc.definition.iter_markers()}
    parameters = []
    for case in METHOD_CASES:
        lacks_labels = "labels_only" in markers and not case.returns_labels
        lacks_2d = "run_case" in metafunc.fixturenames and 2 not in case.ndims
        if lacks_labels or lacks_2d or markers & case.waived.keys():
            continue
        marks = [
            pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True)
            for marker, reason in case.expected_failures.items()
            if marker in markers
        ]
        parameters.append(pytest.param(case, id=case.name.split(",")[0], marks=marks))
    metafunc.parametrize("case", parameters)


@pytest.fixture
def run_case(case):
    """A function that runs the case on an image with the spatial shape `SHAPE`."""
    return lambda image, **options: case.run(image, SHAPE, **options)


def assert_similar_labels(actual, expected, min_score):
    """Compare by the adjusted Rand index, which is near 0 for unrelated labels."""
    assert len(np.unique(expected)) > 1
    score = adjusted_rand_score(expected.ravel(), actual.ravel())
    assert score > min_score


def normalize_range(values):
    return (values - values.min()) / np.ptp(values)


def assert_nearly_equal(case, actual, expected):
    if case.returns_labels:
        assert_similar_labels(actual, expected, 0.97)
        return
    if case.has_image_units:
        actual = normalize_range(actual)
        expected = normalize_range(expected)
    assert np.isclose(actual, expected, rtol=0.01, atol=0.01).mean() > 0.97


def assert_equal_up_to_units(case, actual, expected):
    if case.has_image_units:
        assert_nearly_equal(case, actual, expected)
    else:
        assert_array_equal(actual, expected)


def iterate_public_callables(namespace=pt, prefix=""):
    """Yield the qualified name and the value of each public function, method and class."""
    names = getattr(namespace, "__all__", None)
    names = names or [name for name in vars(namespace) if not name.startswith("_")]
    for name in names:
        member = getattr(namespace, name)
        if inspect.ismodule(member) or inspect.isclass(member):
            yield from iterate_public_callables(member, f"{prefix}{name}.")
        if inspect.isfunction(member) or inspect.ismethod(member) or inspect.isclass(member):
            yield prefix + name, member


def has_image_parameter(function):
    parameters = inspect.signature(function).parameters
    # A label map can also be an `Image`, but the contract does not cover label maps.
    annotations = " ".join(
        str(parameter.annotation) for name, parameter in parameters.items() if name != "labels"
    )
    return "data_range" in parameters or re.search("ImageLike|ImageOptions", annotations)


def test_registry_is_complete():
    covered_names = {name for case in METHOD_CASES for name in case.name.split(", ")}
    public_names = {
        name for name, function in iterate_public_callables() if has_image_parameter(function)
    }
    assert METHODS.keys() <= public_names
    assert public_names - covered_names == EXEMPTIONS.keys()


def test_waived_markers_exist():
    tests = [value for name, value in globals().items() if name.startswith("test_")]
    markers = {marker.name for test in tests for marker in getattr(test, "pytestmark", [])}
    for case in METHOD_CASES:
        assert case.waived.keys() | case.expected_failures.keys() <= markers, case.name


@pytest.mark.labels_only
@limit_examples
@given(shape=SHAPES, channel_count=st.integers(1, 6), is_masked=st.booleans(), seed=SEEDS)
def test_label_invariants(case, shape, channel_count, is_masked, seed):
    valid_fraction = 0.8 if is_masked else 1
    mask = np.random.default_rng(seed).random(shape) < valid_fraction
    image = make_voronoi_image(shape, channel_count, seed=seed)
    labels = case.run(image, shape, channel_axis=-1, mask=mask)
    assert labels.dtype == np.int32
    assert labels.shape == shape
    assert_array_equal(labels != 0, mask)
    if case.has_sequential_labels:
        assert_array_equal(labels, reference.relabel_in_raster_order(labels))
    if case.has_connected_regions:
        assert reference.is_connected(labels)


@limit_examples
@given(shape=SHAPES, channel_count=st.integers(1, 5), channel_axis=st.integers(-3, 2), seed=SEEDS)
def test_memory_layout_invariance(case, shape, channel_count, channel_axis, seed):
    shape = case.adapt_shape(shape)
    image = make_voronoi_image(shape, channel_count, seed=seed).astype(np.uint16)
    expected = case.run(image, shape, channel_axis=-1)
    transposed = np.moveaxis(image, -1, channel_axis)
    unaligned = np.frombuffer(b"\0" + transposed.tobytes(), np.uint16, offset=1)
    for variant in (
        transposed.copy(),
        np.asfortranarray(transposed),
        transposed.astype(">u2"),
        transposed[::-1].copy()[::-1],
        transposed.repeat(2, axis=-1)[..., ::2],
        unaligned.reshape(transposed.shape),
    ):
        assert_array_equal(case.run(variant, shape, channel_axis=channel_axis), expected)


@limit_examples
@given(shape=SHAPES, channel_count=st.integers(1, 4), seed=SEEDS)
def test_nodata_value_invariance(case, shape, channel_count, seed):
    shape = case.adapt_shape(shape)
    image = make_voronoi_image(shape, channel_count, seed=seed).astype(np.float32)
    mask = np.random.default_rng(seed).random(shape) < 0.8
    run_on = partial(case.run, shape=shape, channel_axis=-1)
    expected = run_on(image, mask=mask)
    for fill_value in (0, 65535, -3e38):
        filled_image = np.where(mask[..., None], image, fill_value)
        assert_array_equal(run_on(filled_image, mask=mask), expected)
    for fill_value in (np.nan, np.inf, -np.inf):
        non_finite_image = image.copy()
        non_finite_image[~mask, seed % channel_count] = fill_value
        assert_array_equal(run_on(non_finite_image), expected)
    assert_array_equal(run_on(np.ma.array(image, mask=~np.isfinite(non_finite_image))), expected)


def test_dtype_invariance(run_case, case):
    expected = run_case(IMAGE)
    # A restored image is float32 or float64, depending on the input dtype.
    tolerance = 1e-4 if case.has_image_units else 0
    for dtype in ["u2", "u4", "u8", "i2", "i4", "i8", "f2", "f4", "f8", "longdouble"]:
        actual = run_case(IMAGE.astype(dtype))
        assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=dtype)


@pytest.mark.value_scale
def test_value_scale_invariance(run_case, case):
    expected = run_case(IMAGE)
    assert_equivalent = partial(assert_equal_up_to_units, case)
    assert expected.max() > (1 if case.returns_labels else 0)
    assert_equivalent(run_case(IMAGE * np.uint16(257)), expected)
    assert_equivalent(run_case((IMAGE.astype(int) - 128).astype(np.int8)), expected)
    assert_equivalent(run_case(IMAGE * 16.0 - 1000), expected)
    assert_nearly_equal(case, run_case(IMAGE / 255), expected)
    assert_nearly_equal(case, run_case(IMAGE * 1e300), expected)
    assert_nearly_equal(case, run_case(IMAGE / np.float32(255)), expected)
    assert_equivalent(run_case(IMAGE // 2 * 4.0, data_range=(0, 1020)), run_case(IMAGE // 2))
    assert_equivalent(run_case(IMAGE > 99), run_case((IMAGE > 99) * np.uint8(255)))


def make_hot_pixel_pair():
    """Return a 10-bit color image, and a copy with one saturated sample."""
    image = IMAGE.astype(np.uint16) * 4
    hot_image = image.copy()
    hot_image[3, 5, 0] = 65535
    return image, hot_image


def test_data_range_ignores_hot_pixel(run_case):
    _, hot_image = make_hot_pixel_pair()
    assert_array_equal(run_case(hot_image), run_case(hot_image, data_range=(0, 1020)))


@pytest.mark.labels_only
@pytest.mark.color_hot_pixel
def test_color_hot_pixel(run_case):
    image, hot_image = make_hot_pixel_pair()
    assert_similar_labels(run_case(hot_image), run_case(image), 0.85)


def test_single_linkage_hot_pixel():
    image, hot_image = make_hot_pixel_pair()
    expected = pt.single_linkage(image).cut(4)
    expected[3, 5] = 5
    assert_array_equal(
        pt.single_linkage(hot_image).cut(5), reference.relabel_in_raster_order(expected)
    )


@pytest.mark.labels_only
@pytest.mark.gray_hot_pixel
def test_gray_hot_pixel(run_case):
    image = IMAGE[..., 0] * np.float32(4)
    hot_image = image.copy()
    hot_image[3, 5] = 1e7
    assert_similar_labels(run_case(hot_image), run_case(image), 0.75)


@pytest.mark.fourth_channel
def test_fourth_channel(run_case, case):
    """A fourth channel is ignored if it is constant, and is data otherwise."""
    actual = run_case(np.dstack([IMAGE, np.full(SHAPE, 65535, np.uint16)]))
    if case.has_image_units:
        actual = actual.reshape(-1, 4)[:, :3].ravel()
    assert_array_equal(actual, run_case(IMAGE))
    if case.returns_labels:
        constant_rgb = np.full((*SHAPE, 3), 90, np.uint16)
        assert run_case(np.dstack([constant_rgb, IMAGE[..., 0]])).max() > 1


@pytest.mark.featureless_image
def test_constant_image(run_case, case):
    result = run_case(np.full(SHAPE, 7.5))
    if case.returns_labels:
        assert result.min() > 0
    else:
        assert np.isfinite(result).all()


@pytest.mark.featureless_image
def test_all_nodata_image(run_case, case):
    result = run_case(np.full(IMAGE.shape, np.nan))
    assert_array_equal(run_case(IMAGE, mask=np.zeros(SHAPE, bool)), result)
    if case.returns_labels:
        assert not result.any()
        assert not run_case(np.full(SHAPE, np.nan)).any()


@pytest.mark.spacing_scale
def test_spacing_scale_invariance(case):
    shape = case.adapt_shape((6, 14, 15))
    run_with = partial(case.run, make_voronoi_image(shape, 1)[..., 0], shape, channel_axis=None)
    spacing = np.array([4, 1, 1][: len(shape)])
    assert_array_equal(run_with(spacing=tuple(spacing)), run_with(spacing=tuple(spacing / 1000)))
    assert_array_equal(run_with(spacing=(3,) * len(shape)), run_with())


def test_image_fields_as_defaults(run_case):
    keywords = {"mask": make_blob_mask(SHAPE), "spacing": (2, 1), "color": False}
    planar = np.moveaxis(IMAGE, -1, 0)
    expected = run_case(planar, channel_axis=0, **keywords)
    assert_array_equal(run_case(pt.Image(planar, "CYX", **keywords)), expected)


def test_read_only_memory_map(run_case, tmp_path):
    path = tmp_path / "image.npy"
    np.save(path, IMAGE)
    assert_array_equal(run_case(np.load(path, mmap_mode="r")), run_case(IMAGE))


def test_inputs_are_not_modified(run_case):
    image = IMAGE.astype(np.float32)
    mask = make_blob_mask(SHAPE)
    run_case(image, mask=mask)
    assert_array_equal(image, IMAGE)
    assert_array_equal(mask, make_blob_mask(SHAPE))


@pytest.mark.parametrize("shape", [(150, 260), (24, 40, 44)])
def test_thread_count_invariance(case, shape):
    shape = case.adapt_shape(shape)
    image = make_voronoi_image(shape, 3, noise_sigma=10).astype(np.float32)
    mask = make_blob_mask(shape, nodata_fraction=0.1)
    run_with = partial(case.run, image, shape, channel_axis=-1, mask=mask)
    assert_array_equal(run_with(threads=1), run_with())


def test_concurrent_python_threads(run_case):
    expected = run_case(IMAGE)
    with ThreadPoolExecutor(8) as executor:
        for result in executor.map(run_case, [IMAGE] * 8):
            assert_array_equal(result, expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="requires fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_child(run_case):
    expected = run_case(IMAGE)
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def send_result():
        sender.send_bytes(pickle.dumps(run_case(IMAGE)))

    child = context.Process(target=send_result, daemon=True)
    child.start()
    assert receiver.poll(timeout=120)
    assert_array_equal(pickle.loads(receiver.recv_bytes()), expected)
    child.join()


def test_spawned_child():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        future = executor.submit(run_all_cases, SHAPE)
        for name, expected in run_all_cases(SHAPE).items():
            assert_array_equal(future.result(timeout=600)[name], expected, err_msg=name)


def test_progress_and_cancellation(run_case, case):
    fractions = []
    run_case(IMAGE, progress=fractions.append)
    assert case.restarts_progress or fractions == sorted(fractions)
    assert 0 <= fractions[0] <= fractions[-1] == 1
    with pytest.raises(ZeroDivisionError):
        run_case(IMAGE, progress=lambda fraction: 1 / 0)


INVALID_INPUTS = [
    (np.zeros((8, 20, 30)), {}, ValueError, "channel_axis=None.*channel_axis=0"),
    (np.zeros((2, 8, 8, 3)), {}, ValueError, "ambiguous"),
    (np.zeros((2, 3, 8, 8)), {"channel_axis": None}, ValueError, "2 or 3 axes"),
    (np.zeros(5), {}, ValueError, "2 or 3 axes"),
    (np.zeros((0, 5)), {}, ValueError, "empty"),
    (np.zeros((*SHAPE, 0)), {"channel_axis": -1}, ValueError, "empty"),
    (np.broadcast_to(np.uint8(0), (50_000, 50_000)), {}, ValueError, "tiles"),
    (IMAGE.astype(complex), {}, TypeError, "image.*complex"),
    ("photo.jpg", {}, TypeError, "image.*array"),
    (IMAGE, {"channel_axis": 3}, ValueError, "channel_axis"),
    (IMAGE, {"channel_axis": "last"}, ValueError, "channel_axis"),
    (IMAGE, {"mask": np.ones(SHAPE[::-1], bool)}, ValueError, "mask"),
    (IMAGE, {"data_range": (5, 5)}, ValueError, "data_range"),
    (IMAGE, {"data_range": (0, np.inf)}, ValueError, "data_range"),
    (IMAGE, {"data_range": 255}, TypeError, "data_range"),
    (IMAGE, {"spacing": (1, 1, 1)}, ValueError, "spacing"),
    (IMAGE, {"spacing": (1, 0)}, ValueError, "spacing"),
    (IMAGE, {"spacing": (1, np.nan)}, ValueError, "spacing"),
    (IMAGE, {"color": "rgb"}, ValueError, "color"),
    (IMAGE, {"threads": 0}, ValueError, "threads"),
    (IMAGE, {"progress": True}, TypeError, "progress"),
    (IMAGE, {"chanel_axis": 2}, TypeError, "chanel_axis"),
]


def test_invalid_input(run_case):
    for image, keywords, error_type, pattern in INVALID_INPUTS:
        with pytest.raises(error_type, match=pattern):
            run_case(image, **keywords)
