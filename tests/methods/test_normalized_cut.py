"""Normalized cuts of graphs and images."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import ndimage
from scipy.sparse import csgraph

import partita as pt
from helpers import reference
from helpers.synthetic_images import make_voronoi_image

METHODS = ["kway", "recursive"]
QUADRANT_LABELS = np.kron([[1, 2], [3, 4]], np.ones((30, 40), int))

methods = st.sampled_from(METHODS)
random_seeds = st.integers(0, 999)


def compute_ncut(weights, labels):
    """Return the normalized cut value from its definition."""
    ncut = 0
    for label in np.unique(labels):
        is_member = labels == label
        ncut += weights[is_member][:, ~is_member].sum() / weights[is_member].sum()
    return ncut


@given(node_count=st.integers(4, 9), method=methods, seed=random_seeds)
def test_small_graphs_match_brute_force(node_count, method, seed):
    rng = np.random.default_rng(seed)
    planted_sides = rng.permutation(node_count) < rng.integers(2, node_count - 1)
    attenuation = np.where(planted_sides[:, None] == planted_sides, 1, 0.03)
    directed_weights = rng.uniform(0.5, 1, (node_count, node_count)) * attenuation
    weights = directed_weights + directed_weights.T
    assignments = itertools.product((0, 1), repeat=node_count - 1)
    bipartitions = [np.array((0, *sides)) for sides in assignments if any(sides)]
    min_ncut = min(compute_ncut(weights, bipartition) for bipartition in bipartitions)
    labels = pt.graph.normalized_cut(weights, 2, method=method)
    assert compute_ncut(weights, labels) == pytest.approx(min_ncut)
    random_labels = rng.integers(-2, 2, node_count) * 50
    ncut = pt.graph.normalized_cut_value(weights, random_labels)
    assert ncut == pytest.approx(compute_ncut(weights, random_labels), rel=1e-5)


@given(
    node_count=st.integers(1, 120), n_segments=st.integers(1, 70), method=methods, seed=random_seeds
)
def test_graph_exact_region_count(node_count, n_segments, method, seed):
    rng = np.random.default_rng(seed)
    directed_weights = rng.random((node_count, node_count))
    has_edge = rng.random((node_count, node_count)) < 1.5 / node_count
    directed_weights[~has_edge] = 0
    weights = directed_weights + directed_weights.T
    labels = pt.graph.normalized_cut(weights, n_segments, method=method)
    has_degree = weights.any(1)

    def count_components(adjacency):
        component_count, _ = csgraph.connected_components(adjacency)
        return component_count - np.count_nonzero(~has_degree)

    assert_array_equal(labels > 0, has_degree)
    assert labels.max() == np.clip(n_segments, count_components(weights > 0), has_degree.sum())
    is_internal_edge = (weights > 0) & (labels[:, None] == labels)
    assert labels.max() == count_components(is_internal_edge)


@settings(max_examples=25)
@given(
    shape=st.sampled_from([(1, 1), (1, 90), (24, 30), (5, 9, 10)]),
    n_segments=st.sampled_from([1, 2, 7, 45, 5000]),
    valid_fraction=st.sampled_from([0.5, 0.9, 1]),
    contrast=st.sampled_from([0, 1 / 255]),
    working_pixels=st.sampled_from([60, 250_000]),
    method=methods,
    seed=random_seeds,
)
def test_image_exact_region_count(
    shape, n_segments, valid_fraction, contrast, working_pixels, method, seed
):
    image = make_voronoi_image(shape, seed=seed) * contrast
    mask = np.random.default_rng(seed).random(shape) < valid_fraction
    labels = pt.normalized_cut(
        image, n_segments, method=method, mask=mask, channel_axis=-1, working_pixels=working_pixels
    )
    _, component_count = ndimage.label(mask)
    assert labels.max() == np.clip(n_segments, component_count, mask.sum())
    assert reference.is_connected(labels, 1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"working_pixels": 1000},
        {"superpixels": np.arange(48).reshape(6, 8).repeat(10, 0).repeat(10, 1)},
    ],
    ids=["pixels", "downsampled", "superpixels"],
)
def test_recovers_constant_quadrants(method, keywords):
    image = np.array([0, 0.0, 0.6, 1.0, 0.3])[QUADRANT_LABELS]
    labels = pt.normalized_cut(image, 4, method=method, **keywords)
    # A boundary that is off by one working pixel can change the order of the labels.
    assert pt.evaluate.superpixel_scores(labels, QUADRANT_LABELS).achievable_accuracy > 0.95


def test_custom_boundary_map():
    boundary_map = np.zeros((20, 50))
    boundary_map[:, 12] = 1
    labels = pt.normalized_cut(np.zeros(boundary_map.shape), 2, boundaries=boundary_map)
    assert (labels[:, :12] == 1).all()
    assert (labels[:, 13:] == 2).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_segments", 0),
        ("method", "best"),
        ("radius", np.nan),
        ("boundary_scale", -1),
        ("superpixels", [[1]]),
        ("working_pixels", 0),
    ],
)
def test_invalid_arguments(name, value):
    with pytest.raises(ValueError, match=name):
        pt.normalized_cut(QUADRANT_LABELS, **{"n_segments": 2, name: value})


def test_eigenvector_montage():
    montage = pt.plot.eigenvectors([[2, 0], [-2, 5]], (1, 2))
    red = [180, 25, 40]
    white = [250, 250, 250]
    blue = [33, 80, 170]
    black = [0, 0, 0]
    assert montage.tolist() == [[red, blue, black, black, white, red]]
