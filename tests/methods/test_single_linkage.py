"""Connected components, single linkage, and the spanning tree algorithms on sparse graphs."""

import numpy as np
import pytest
import skimage.measure
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse import csgraph

import partita as pt
from helpers import reference
from helpers.synthetic_images import make_blob_mask, make_voronoi_image

shapes = st.lists(st.integers(1, 12), min_size=2, max_size=3)
random_seeds = st.integers(0, 999)


def build_pixel_graph(image, connectivity, mask, max_weight=np.inf):
    """Return the pixel graph, with 1 added to each weight because SciPy drops zeros."""
    edges = np.reshape(
        reference.list_pixel_edges(np.moveaxis(image, -1, 0), connectivity, mask), (-1, 3)
    )
    weights, *endpoints = edges[edges[:, 0] <= max_weight].T
    return sparse.csr_array((weights + 1, np.int32(endpoints)), shape=(mask.size, mask.size))


def create_random_graph(node_count, seed, *, has_ties):
    rng = np.random.default_rng(seed)
    density = min(1, 3 / node_count)
    graph = sparse.random_array((node_count, node_count), density=density, rng=rng, format="csr")
    if has_ties:
        graph.data = np.ceil(graph.data * 5)
    return graph


def label_graph_components(graph):
    _, component_indices = csgraph.connected_components(graph)
    return component_indices + 1


@given(
    shape=shapes, channel_count=st.integers(1, 4), threshold=st.integers(0, 4), seed=random_seeds
)
def test_components_match_scipy_and_linkage(shape, channel_count, threshold, seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 5, (*shape, channel_count), np.uint8)
    mask = rng.random(shape) < 0.9
    connectivity = 1 + seed % len(shape)
    options = {"connectivity": connectivity, "mask": mask, "channel_axis": -1}
    graph = build_pixel_graph(image, connectivity, mask, threshold)
    expected = reference.relabel_in_raster_order(
        np.where(mask.ravel(), label_graph_components(graph), 0)
    )
    labels = pt.connected_components(image, threshold=threshold, **options)
    assert_array_equal(labels.ravel(), expected)
    hierarchy = pt.single_linkage(image, color=False, **options)
    level = (threshold + 1e-4) / (255 * channel_count**0.5)
    assert_array_equal(hierarchy.cut(threshold=level), labels)


@pytest.mark.parametrize("shape", [(300, 301), (40, 1500), (45, 40, 41), (3, 200, 99), (1, 40000)])
def test_multiple_strips_match_skimage(shape):
    classes = np.random.default_rng(0).choice(3, shape, p=[0.1, 0.55, 0.35])
    for connectivity in range(1, len(shape) + 1):
        labels = pt.connected_components(
            classes, connectivity=connectivity, mask=classes, channel_axis=None
        )
        assert_array_equal(labels, skimage.measure.label(classes, connectivity=connectivity))


def test_unsigned_difference_overflow():
    image = np.uint8([[200, 10]])
    assert pt.connected_components(image, threshold=189).max() == 2
    assert pt.connected_components(image, threshold=190).max() == 1


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_large_labels_stay_distinct(dtype):
    max_label = np.iinfo(dtype).max
    image = np.array([[0, max_label, max_label - 1]], dtype)
    assert pt.connected_components(image).tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(("shape", "connectivity"), [((150, 260), 2), ((33, 34, 35), 1)])
def test_linkage_levels_match_mst(shape, connectivity):
    image = make_voronoi_image(shape)
    mask = make_blob_mask(shape)
    expected_tree = csgraph.minimum_spanning_tree(build_pixel_graph(image, connectivity, mask))
    hierarchy = pt.single_linkage(image, connectivity=connectivity, mask=mask, channel_axis=-1)
    assert_allclose(hierarchy.levels * 255 * 3**0.5, np.sort(expected_tree.data) - 1, rtol=1e-5)


@given(node_count=st.integers(1, 40) | st.just(20_000), seed=random_seeds, has_ties=st.booleans())
def test_spanning_tree_matches_scipy(node_count, seed, has_ties):
    graph = create_random_graph(node_count, seed, has_ties=has_ties)
    graph.data -= 0.3
    tree = pt.graph.minimum_spanning_tree(graph)
    assert_array_equal(np.sort(tree.data), np.sort(csgraph.minimum_spanning_tree(graph).data))
    assert_array_equal(label_graph_components(tree), label_graph_components(graph))


@given(
    node_count=st.integers(1, 300),
    seed=random_seeds,
    has_ties=st.booleans(),
    min_size=st.integers(1, 6),
)
def test_graph_felzenszwalb_matches_reference(node_count, seed, has_ties, min_size):
    triangle = sparse.triu(create_random_graph(node_count, seed, has_ties=has_ties), 1).tocoo()
    edges = sorted(zip(triangle.data, triangle.row, triangle.col, strict=True))
    expected = reference.relabel_in_raster_order(
        reference.compute_felzenszwalb_roots(node_count, edges, 1.5, min_size)
    )
    for graph in (triangle, triangle + triangle.T, triangle.toarray()):
        assert_array_equal(pt.graph.felzenszwalb(graph, scale=1.5, min_size=min_size), expected)


def test_explicit_zeros_are_edges():
    graph = sparse.csr_array(([0.0], ([1], [0])), shape=(3, 3))
    assert pt.graph.felzenszwalb(graph).tolist() == [1, 1, 2]
    assert pt.graph.minimum_spanning_tree(graph).nnz == 1


@pytest.mark.parametrize(
    ("weights", "error"),
    [
        ([[0, np.nan], [0, 0]], ValueError),
        ([[0, -1], [0, 0]], ValueError),
        (np.ones((2, 3)), ValueError),
        (np.eye(2) * 1j, TypeError),
        ("graph", TypeError),
    ],
)
def test_invalid_graph_weights(weights, error):
    with pytest.raises(error, match="weights"):
        pt.graph.felzenszwalb(weights)
