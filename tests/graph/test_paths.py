"""Shortest paths, compared with SciPy's implementation of Dijkstra's algorithm."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

import partita as pt

COST_SAMPLERS = {
    "uniform": lambda rng, size: rng.random(size),
    "small integers": lambda rng, size: rng.integers(3, size=size),
    "log-normal": lambda rng, size: np.exp(rng.normal(0, 8, size)),
    "log-uniform": lambda rng, size: 10 ** rng.uniform(-320, 300, size),
    "some infinite": lambda rng, size: np.where(
        rng.random(size) < 0.3, np.inf, 1 + rng.random(size)
    ),
}


@pytest.mark.parametrize("distribution", COST_SAMPLERS)
@given(
    node_count=st.integers(1, 1500),
    degree=st.sampled_from([1, 2, 5, 40]),
    source_count=st.integers(1, 3),
    directed=st.booleans(),
    limit=st.sampled_from([np.inf, np.inf, 2.0, 0.0]),
)
def test_distances_match_scipy(distribution, node_count, degree, source_count, directed, limit):
    rng = np.random.default_rng(node_count)
    endpoints = rng.integers(node_count, size=(2, node_count * degree))
    arc_costs = COST_SAMPLERS[distribution](rng, node_count * degree)
    costs = sparse.csr_array((arc_costs, endpoints), shape=(node_count, node_count))
    sources = rng.integers(node_count, size=source_count)
    distances, predecessors = pt.graph.shortest_paths(
        costs, sources, directed=directed, limit=limit
    )
    assert_array_equal(distances, dijkstra(costs, directed, sources, limit=limit, min_only=True))
    has_predecessor = np.isfinite(distances) & ~np.isin(np.arange(node_count), sources)
    assert_array_equal(predecessors >= 0, has_predecessor)
    if directed and has_predecessor.any():
        heads = np.flatnonzero(has_predecessor)
        tails = predecessors[heads]
        assert_array_equal(distances[tails] + costs[tails, heads], distances[heads])


def test_path_to_after_pickling():
    paths = pt.graph.shortest_paths(sparse.diags_array([1.0, 2.0, 3.0], offsets=1), 1)
    paths = pickle.loads(pickle.dumps(paths))
    assert [paths.path_to(node).tolist() for node in range(4)] == [[], [1], [1, 2], [1, 2, 3]]
    with pytest.raises(ValueError, match="target"):
        paths.path_to(4)


@pytest.mark.parametrize(
    ("name", "value", "error_type"),
    [
        *(("costs", [[0, cost], [0, 0]], ValueError) for cost in (-1, np.nan)),
        ("costs", [[0, 1j], [0, 0]], TypeError),
        ("costs", np.ones((2, 3)), ValueError),
        *(("source", source, ValueError) for source in (2, -1, [], 2**32)),
        *(("source", source, TypeError) for source in (0.5, "0")),
        *(("limit", limit, ValueError) for limit in (-1, np.nan)),
        ("directed", "no", ValueError),
    ],
)
def test_invalid_arguments(name, value, error_type):
    with pytest.raises(error_type, match=name):
        pt.graph.shortest_paths(**{"costs": np.ones((2, 2)), "source": 0, name: value})
