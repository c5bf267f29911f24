"""`Hierarchy`, and its invariants for every registered method that returns one."""

import pickle

import numpy as np
import pytest
import skimage.measure
from numpy.testing import assert_array_equal

import partita as pt
from helpers import reference
from helpers.synthetic_images import make_blob_mask, make_voronoi_image
from partita.methods.registry import METHODS, list_hierarchy_methods


@pytest.fixture(scope="module", params=list_hierarchy_methods())
def build_hierarchy(request):
    return METHODS[request.param].function


@pytest.fixture(scope="module", params=[(50, 60), (12, 20, 22)], ids=["2d", "3d"])
def hierarchy(request, build_hierarchy):
    shape = request.param
    return build_hierarchy(
        make_voronoi_image(shape, region_count=15), mask=make_blob_mask(shape), channel_axis=-1
    )


def test_cut_counts_and_nesting(hierarchy):
    finer_labels = hierarchy.leaves
    component_count = skimage.measure.label(finer_labels > 0, connectivity=1).max()
    for requested_count in (10**9, 40, 12, 5, 2, 1):
        labels = hierarchy.cut(n_segments=requested_count)
        assert labels.max() == min(max(requested_count, component_count), hierarchy.n_leaves)
        assert reference.is_connected(labels, connectivity=1)
        label_pairs = set(zip(finer_labels.flat, labels.flat, strict=True))
        assert len(label_pairs) == len(np.unique(finer_labels))
        finer_labels = labels


def test_thresholded_ucm_equals_cut(hierarchy):
    ucm = hierarchy.ucm()
    is_valid = hierarchy.leaves > 0
    assert ucm.shape == tuple(2 * length + 1 for length in hierarchy.shape)
    assert 0 == ucm.min() < ucm.max() <= 1
    pixel_cells = (slice(1, None, 2),) * ucm.ndim
    for threshold in [0, 0.3, *np.quantile(ucm[ucm < 1], [0.8, 0.95, 1], method="lower")]:
        components = skimage.measure.label(ucm <= threshold)[pixel_cells]
        expected = reference.relabel_in_raster_order(np.where(is_valid, components, 0))
        assert_array_equal(hierarchy.cut(threshold=threshold), expected)


def test_pickle_round_trip(hierarchy):
    unpickled = pickle.loads(pickle.dumps(hierarchy))
    assert_array_equal(unpickled.ucm(), hierarchy.ucm())
    assert_array_equal(unpickled.cut(7), hierarchy.cut(7))


def test_four_color_quadrants(build_hierarchy):
    ground_truth = np.add.outer(np.arange(60) // 30 * 2, np.arange(80) // 40)
    colors = np.array([[200, 40, 40], [40, 200, 40], [40, 40, 200], [220, 220, 220]])
    noise = np.random.default_rng(0).integers(-6, 7, (60, 80, 3))
    image = (colors[ground_truth] + noise).astype(np.uint8)
    assert (build_hierarchy(image).cut(n_segments=4) == ground_truth + 1).mean() > 0.9


def test_all_nodata_image(build_hierarchy):
    hierarchy = pickle.loads(pickle.dumps(build_hierarchy(np.full((3, 4), np.nan))))
    assert hierarchy.n_leaves == 0
    assert not hierarchy.cut(threshold=0.5).any()


def test_ucm_layout():
    hierarchy = pt.Hierarchy([[1, 2], [3, 3]], [[1, 2], [2, 3]], [0.25, 0.5])
    assert (4 * hierarchy.ucm()).tolist() == [
        [0, 0, 1, 0, 0],
        [0, 0, 1, 0, 0],
        [2, 2, 2, 2, 2],
        [0, 0, 0, 0, 0],
        [0, 0, 0, 0, 0],
    ]


@pytest.mark.parametrize(
    ("keywords", "error_type", "pattern"),
    [
        ({}, ValueError, "exactly one"),
        ({"n_segments": 0}, ValueError, "n_segments"),
        ({"n_segments": 1.5}, TypeError, "n_segments"),
        ({"threshold": np.nan}, ValueError, "threshold"),
        ({"threshold": -1}, ValueError, "threshold"),
    ],
)
def test_invalid_cut(keywords, error_type, pattern):
    with pytest.raises(error_type, match=pattern):
        pt.Hierarchy([[1]], [], []).cut(**keywords)


@pytest.mark.parametrize(
    ("leaves", "merges", "levels", "pattern"),
    [
        ([[2, 1]], [], [], "raster order"),
        ([[1, -1]], [], [], "leaves"),
        ([[1, 1.5]], [], [], "leaves .* got 1.5"),
        (1, [], [], "shape"),
        ([[1, 2]], [[1, 3]], [0.5], "merge"),
        ([[1, 2]], [[1, 2], [2, 1]], [0.5, 0.6], "merges must be pairs of leaves"),
        ([[1, 2, 3]], [[1, 2], [2, 3]], [0.6, 0.5], "levels"),
        ([[1, 2]], [[1, 2]], [], "shapes"),
    ],
)
def test_invalid_constructor_arguments(leaves, merges, levels, pattern):
    with pytest.raises(ValueError, match=pattern):
        pt.Hierarchy(leaves, merges, levels)
