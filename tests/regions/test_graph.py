"""The region adjacency graph and region merging, compared with brute force."""

import itertools
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import partita as pt
from helpers import reference
from helpers.strategies import SEEDS, SPARSE_LABELS, generate_shapes

SHAPES = generate_shapes(max_length=9)


def compute_contrasts(labels, image):
    """Return the distance between the means of each pair of regions that share a pixel face."""
    pairs = set()
    for axis in range(labels.ndim):
        slices = np.moveaxis(labels, axis, 0)
        pairs.update(zip(slices[1:].flat, slices[:-1].flat, strict=True))
    means = {label: image[labels == label].mean(0) for label in np.unique(labels)}
    return {
        (first, second): np.linalg.norm(means[first] - means[second])
        for first, second in pairs
        if first != second and 0 not in (first, second)
    }


def compute_merge_costs(labels, image, criterion):
    costs = compute_contrasts(labels, image)
    if criterion == "ward":
        sizes = dict(zip(*np.unique(labels, return_counts=True), strict=True))
        for first, second in costs:
            costs[first, second] /= np.mean([1 / sizes[first], 1 / sizes[second]]) ** 0.5
    return costs


@given(shape=SHAPES, connectivity=st.integers(1, 3), seed=SEEDS)
def test_adjacency_matches_brute_force(shape, connectivity, seed):
    rng = np.random.default_rng(seed)
    connectivity = min(connectivity, len(shape))
    labels = rng.choice(SPARSE_LABELS, shape)
    spacing = rng.choice([0.3, 1, 2], len(shape))
    row_indices = {label: index for index, label in enumerate(np.setdiff1d(labels, 0))}
    offsets = itertools.product((-1, 0, 1), repeat=len(shape))
    expected = defaultdict(float)
    for position, offset in itertools.product(np.ndindex(shape), offsets):
        offset_axes = np.flatnonzero(offset)
        neighbor = np.add(position, offset)
        if len(offset_axes) > connectivity or (neighbor < 0).any() or (neighbor >= shape).any():
            continue
        first = labels[position]
        second = labels[tuple(neighbor)]
        if first != second and 0 not in (first, second):
            face_area = spacing.prod() / spacing[offset_axes[0]] if len(offset_axes) == 1 else 0
            expected[row_indices[first], row_indices[second]] += face_area
    graph = pt.regions.adjacency(labels, connectivity=connectivity, spacing=spacing).tocoo()
    edges = zip(graph.row, graph.col, strict=True)
    assert dict(zip(edges, graph.data, strict=True)) == pytest.approx(dict(expected))


def test_contrast_weights():
    image = np.random.default_rng(0).random((2, 3, 6))
    labels = np.array([[1, 1, 2], [3, 3, 2]])
    graph = pt.regions.adjacency(labels, image, weight="contrast")
    for (first, second), distance in compute_contrasts(labels, image).items():
        assert graph[first - 1, second - 1] == pytest.approx(distance)
    single_region_graph = pt.regions.adjacency(labels > 0, image, weight="contrast")
    assert single_region_graph.toarray().tolist() == [[0]]


@given(shape=SHAPES, criterion=st.sampled_from(["mean", "ward"]), seed=SEEDS)
def test_greedy_merge_order(shape, criterion, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 14, shape) * 2**40
    image = rng.normal(500, 30, (*shape, 2))
    options = {"criterion": criterion, "channel_axis": -1}
    expected = labels.copy()
    max_cost = 0
    while costs := compute_merge_costs(expected, image, criterion):
        first, second = min(costs, key=costs.get)
        cost = costs[first, second]
        if cost > 1.01 * max_cost:
            actual = pt.regions.merge(labels, image, threshold=0.995 * cost, **options)
            assert_array_equal(actual, reference.relabel_in_raster_order(expected))
        max_cost = max(max_cost, cost)
        expected[expected == first] = second
        region_count = len(np.setdiff1d(expected, 0))
        actual = pt.regions.merge(labels, image, region_count, **options)
        assert_array_equal(actual, reference.relabel_in_raster_order(expected))
    actual = pt.regions.merge(labels, image, 1, **options)
    assert_array_equal(actual, reference.relabel_in_raster_order(expected))


def test_threshold_with_high_degree_region():
    labels = np.ones((200, 200), int)
    labels[::2, ::2] = 2 + np.arange(10_000).reshape(100, 100)
    image = np.zeros((200, 200))
    image[::2, ::2] = np.random.default_rng(0).uniform(0, 10, (100, 100))
    merged = pt.regions.merge(labels, image, threshold=5)
    assert 1 < merged.max() < 5000
    assert pt.regions.adjacency(merged, image, weight="contrast").data.min() > 5


@given(shape=SHAPES, min_size=st.integers(0, 12), has_image=st.booleans(), seed=SEEDS)
def test_remove_small_invariants(shape, min_size, has_image, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(-3, 30, shape).clip(0)
    image = rng.random(shape) if has_image else None
    merged = pt.regions.remove_small(labels, image, min_size=min_size)
    assert_array_equal(merged, reference.relabel_in_raster_order(merged))
    assert_array_equal(merged == 0, labels == 0)
    assert len(set(zip(labels.flat, merged.flat, strict=True))) == len(np.unique(labels))
    sizes = np.bincount(merged.ravel())
    adjacent_pairs = compute_contrasts(merged, labels).keys()
    assert all(sizes[label] >= min_size for pair in adjacent_pairs for label in pair)

    actual = pt.regions.remove_small(labels, image, min_size=min_size, drop_islands=True)
    expected = np.where(sizes[merged] >= min_size, merged, 0)
    assert_array_equal(actual, reference.relabel_in_raster_order(expected))


def test_remove_small_longest_boundary():
    labels = np.array([[1, 1, 1, 1], [2, 3, 3, 0], [2, 0, 0, 0], [2, 2, 2, 2]])
    assert pt.regions.remove_small(labels, min_size=3)[1, 1] == 1
    assert pt.regions.remove_small(labels, min_size=3, spacing=(5, 1))[1, 1] == 2
