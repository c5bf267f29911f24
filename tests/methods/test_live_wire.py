"""Live-wire paths, cost functions, cursor snap, path cooling and training."""

import pickle

import numpy as np
import pytest
import skimage.graph
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import ndimage

import partita as pt
from helpers.synthetic_images import make_blob_mask, make_voronoi_image

RADII = np.hypot(*np.ogrid[-120:121, -130:131])
DISK_IMAGE = np.uint8(80 + 90 * (RADII < 70) + np.random.default_rng(0).normal(0, 5, RADII.shape))
DISK_ANCHORS = [(50, 130), (120, 200), (190, 130), (120, 60)]
COLOR_IMAGE = make_voronoi_image((140, 150))


def create_wire(image, anchors, **keywords):
    wire = pt.LiveWire(image, **keywords)
    for point in anchors:
        wire.anchor(point)
    return wire


def trace_diagonal(image, **keywords):
    return create_wire(image, [(3, 4), (135, 140)], **keywords).outline


@given(
    height=st.sampled_from([1, 2, 9, 131]),
    width=st.sampled_from([1, 2, 9, 128, 260]),
    spacing=st.sampled_from([(1, 1), (3, 1)]),
    seed=st.integers(0, 99),
)
def test_cost_map_matches_skimage(height, width, spacing, seed):
    rng = np.random.default_rng(seed)
    costs = np.floor(rng.exponential(3, (height, width))) ** 2
    wire = pt.LiveWire(np.zeros(costs.shape), cost=costs, spacing=spacing)
    for _ in range(2):
        start = wire.anchor(rng.integers(costs.shape))
        expected_costs, _ = skimage.graph.MCP_Geometric(costs, sampling=spacing).find_costs([start])
        for end in map(tuple, rng.integers(costs.shape, size=(4, 2))):
            path = wire.path_to(end)
            assert tuple(path[0]) == start
            assert tuple(path[-1]) == end
            offsets = np.diff(path, axis=0)
            assert (abs(offsets).max(axis=1) == 1).all()
            step_lengths = np.hypot(*(offsets * spacing).T)
            pixel_costs = costs[tuple(path.T)]
            path_cost = step_lengths @ (pixel_costs[1:] + pixel_costs[:-1]) / 2
            assert path_cost == pytest.approx(expected_costs[end], rel=1e-6)
            assert wire.cost_to(end) == pytest.approx(expected_costs[end], rel=1e-6)


def test_filter_cost_formula():
    image = np.zeros((9, 9), np.uint8)
    image[4:] = 100
    wire = create_wire(image, [(4, 2)], cost="filter")
    assert wire.cost_to((4, 3)) == pytest.approx(100 / 2**0.5 - 50)
    assert wire.cost_to((5, 2)) == pytest.approx(100 / 2**0.5)
    assert wire.cost_to((3, 3)) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("keywords", [{}, {"cost": "filter", "sigma": 1}, {"training": True}])
def test_four_anchors_trace_disk(keywords):
    wire = create_wire(DISK_IMAGE, DISK_ANCHORS, **keywords)
    mask = wire.mask()
    polygon = wire.close()
    assert abs(RADII[tuple(polygon.T)] - 70).max() < 2
    is_on_contour = np.zeros(DISK_IMAGE.shape, bool)
    is_on_contour[tuple(polygon.T)] = True
    assert_array_equal(mask, ndimage.binary_fill_holes(is_on_contour))
    assert_array_equal(wire.mask(), mask)
    assert_array_equal(wire.close(), polygon)


def test_resumed_search_matches_new_search():
    wire = create_wire(COLOR_IMAGE, [(70, 70)])
    for end in np.random.default_rng(0).integers(140, size=(8, 2)):
        assert_array_equal(wire.path_to(end), create_wire(COLOR_IMAGE, [(70, 70)]).path_to(end))


def test_cursor_snaps_to_edge():
    wire = pt.LiveWire(DISK_IMAGE, snap=6)
    assert abs(RADII[wire.anchor((46, 130))] - 70) <= 1
    assert abs(RADII[tuple(wire.path_to((120, 196))[-1])] - 70) <= 1
    assert pt.LiveWire(np.zeros((9, 9))).snap((4.2, 5.6)) == (4, 6)


def test_path_cooling_adds_anchors():
    wire = create_wire(DISK_IMAGE, DISK_ANCHORS[:1], cooling=4)
    for angle in np.linspace(0.1, 6, 60):
        path = wire.path_to((120 - 73 * np.cos(angle), 130 + 73 * np.sin(angle)))
        assert_array_equal(path[0], wire.anchors[-1])
    assert abs(RADII[tuple(wire.outline.T)] - 70).max() < 2
    assert (wire.mask() != (RADII < 70)).sum() < 500


def test_training_follows_weak_edge():
    image = np.full((40, 300), 60, np.uint8)
    image[15:] = 90
    image[23:, 80:] = 255
    anchors = [(15, 5), (15, 70)]
    untrained_path = create_wire(image, anchors, training=False).path_to((15, 295))
    trained_path = create_wire(image, anchors, training=True).path_to((15, 295))
    assert untrained_path[:, 0].max() >= 22
    assert trained_path[:, 0].max() <= 16


def test_undo_and_reset():
    wire = create_wire(DISK_IMAGE, DISK_ANCHORS[:2], training=True)
    expected_outline = wire.outline
    expected_path = wire.path_to(DISK_ANCHORS[3])
    wire.anchor(DISK_ANCHORS[2])
    assert wire.undo()
    assert_array_equal(wire.outline, expected_outline)
    assert_array_equal(wire.path_to(DISK_ANCHORS[3]), expected_path)
    wire.reset()
    assert not wire.undo()
    with pytest.raises(ValueError, match="anchor"):
        wire.path_to((1, 1))


@pytest.mark.parametrize("cost", ["scissors", "filter", np.ones((140, 150))])
def test_nodata_is_impassable(cost):
    mask = make_blob_mask((140, 150), nodata_fraction=0.1)
    mask[:9, :9] = True
    mask[130:, 130:] = True
    expected = trace_diagonal(COLOR_IMAGE, cost=cost, mask=mask, data_range=(0, 255))
    assert mask[tuple(expected.T)].all()
    image_with_nan = np.where(mask[..., None], COLOR_IMAGE, np.nan)
    assert_array_equal(trace_diagonal(image_with_nan, cost=cost, data_range=(0, 255)), expected)
    wire = create_wire(np.array([[1, np.nan, 1]]), [(0, 0)])
    for point in (0, 1), (0, 2):
        with pytest.raises(ValueError, match="point"):
            wire.anchor(point)


def test_encoding_and_thread_invariance():
    expected = trace_diagonal(COLOR_IMAGE)
    for image in (
        COLOR_IMAGE * np.uint16(257),
        COLOR_IMAGE.astype(">f4"),
        np.asfortranarray(COLOR_IMAGE.astype(int)),
    ):
        assert_array_equal(trace_diagonal(image), expected)
    planar_image = np.moveaxis(COLOR_IMAGE, -1, 0)
    assert_array_equal(trace_diagonal(planar_image, channel_axis=0, threads=1), expected)
    assert_array_equal(
        trace_diagonal(COLOR_IMAGE, spacing=(2, 1)),
        trace_diagonal(COLOR_IMAGE, spacing=(0.02, 0.01)),
    )


def test_image_copy_and_pickle():
    image = DISK_IMAGE.copy()
    wire = create_wire(image, DISK_ANCHORS[:1], training=True, progress=lambda fraction: None)
    image[:] = 0
    wire.anchor(DISK_ANCHORS[1])
    expected = create_wire(DISK_IMAGE, DISK_ANCHORS[:2], training=True).mask()
    assert_array_equal(pickle.loads(pickle.dumps(wire)).mask(), expected)
    assert_array_equal(wire.mask(), expected)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"channel_axis": None}, "2-D"),
        *(({"cost": cost}, "cost") for cost in ("canny", np.ones((2, 2)), -np.ones((140, 150)))),
        ({"cost": "filter", "training": True}, "training"),
        *(({name: -1}, name) for name in ("sigma", "snap", "cooling")),
        *(({"anchors": [point]}, "point") for point in ((-1, 0), (0, 150), (np.nan, 0), (1, 2, 3))),
    ],
)
def test_invalid_arguments(keywords, message):
    with pytest.raises(ValueError, match=message):
        create_wire(COLOR_IMAGE, **{"anchors": []} | keywords)


def test_scalar_point_type_error():
    with pytest.raises(TypeError, match="point"):
        pt.LiveWire(COLOR_IMAGE).anchor(5)
