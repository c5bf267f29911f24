"""Alpha-expansion and alpha-beta swap, compared with an exhaustive search of the moves."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from partita.graph import alpha_expansion, grid_max_flow

LABEL_DISTANCES = abs(np.arange(4)[:, None] - np.arange(4))
METRIC_COSTS = [
    np.where(LABEL_DISTANCES > 0, 3, 0),
    2 * LABEL_DISTANCES,
    np.sqrt(LABEL_DISTANCES),
    LABEL_DISTANCES + np.tri(4, k=-1) - 5,
]
NON_METRIC_COSTS = [LABEL_DISTANCES**2, LABEL_DISTANCES**1.5]


def compute_energies(labelings, unary, pairwise, adjacency):
    tails, heads = adjacency.nonzero()
    data_terms = unary[np.arange(len(unary)), labelings].sum(axis=1)
    smoothness_terms = pairwise[labelings[:, tails], labelings[:, heads]] @ adjacency[tails, heads]
    return data_terms + smoothness_terms


def assert_local_minimum(labels, move_type, *problem):
    subsets = np.array(list(itertools.product((False, True), repeat=labels.size)))
    if move_type == "swap":
        moves = [
            np.where(np.isin(labels, (alpha, beta)), np.where(subsets, alpha, beta), labels)
            for alpha, beta in itertools.combinations(range(4), 2)
        ]
    else:
        moves = [np.where(subsets, alpha, labels) for alpha in range(4)]
    min_energy = compute_energies(np.concatenate(moves), *problem).min()
    assert compute_energies(labels[None], *problem)[0] == pytest.approx(min_energy, abs=1e-9)


def create_grid_edges(rng):
    """Return the edges of a 3 x 3 grid as a mapping of offsets, and as an adjacency matrix."""
    edges = {offset: rng.integers(0, 3, (3, 3)) for offset in [(0, 1), (1, 0), (-1, 1)]}
    adjacency = np.zeros((9, 9), int)
    for (dy, dx), weights in edges.items():
        for y, x in np.ndindex(3, 3):
            if 0 <= y + dy < 3 and x + dx < 3:
                adjacency[3 * y + x, 3 * (y + dy) + x + dx] = weights[y, x]
    return edges, adjacency


@pytest.mark.parametrize(
    ("pairwise", "move_type"),
    [
        *((costs, "expansion") for costs in METRIC_COSTS),
        *((costs, "swap") for costs in NON_METRIC_COSTS),
    ],
)
@given(seed=st.integers(0, 2**32 - 1))
def test_result_is_local_minimum(pairwise, move_type, seed):
    rng = np.random.default_rng(seed)
    edges, adjacency = create_grid_edges(rng)
    unary = rng.integers(-5, 15, (9, 4))
    initial = rng.integers(0, 4, 9)
    grid_labels = alpha_expansion(unary.reshape(3, 3, 4), pairwise, edges)
    assert grid_labels.dtype == np.int32
    assert_local_minimum(grid_labels.ravel(), move_type, unary, pairwise, adjacency)
    graph_labels = alpha_expansion(unary, pairwise, sparse.csr_array(adjacency), initial=initial)
    assert_local_minimum(graph_labels, move_type, unary, pairwise, adjacency)


@pytest.mark.parametrize("shape", [(260, 200), (60, 30, 25), (40_000,)])
def test_two_labels_match_min_cut(shape):
    unary = np.random.default_rng(0).integers(0, 30, (*shape, 2))
    labels = alpha_expansion(unary, 4)
    data_term = np.take_along_axis(unary, labels[..., None], -1).sum()
    cut_edge_count = sum(np.count_nonzero(np.diff(labels, axis=axis)) for axis in range(len(shape)))
    edges = {tuple(offset): 4 for offset in np.eye(len(shape), dtype=int)}
    assert data_term + 4 * cut_edge_count == grid_max_flow(unary[..., 0], unary[..., 1], edges).flow


def test_thread_count_invariance():
    unary = np.random.default_rng(0).random((200, 200, 4))
    pairwise = LABEL_DISTANCES / 7
    expected = alpha_expansion(unary, pairwise, threads=1)
    assert_array_equal(alpha_expansion(unary, pairwise), expected)


@pytest.mark.parametrize("scale", [2 * 10**7, 2**45, 2e7, 2.0**-60])
def test_cost_scale_invariance(scale):
    unary = np.random.default_rng(0).integers(0, 20, (12, 12, 4))
    for pairwise in (2 * LABEL_DISTANCES, LABEL_DISTANCES**2):
        expected = alpha_expansion(unary, pairwise)
        assert_array_equal(alpha_expansion(unary * scale, pairwise * scale), expected)


def test_infeasible_initial_labels():
    unary = [[0, np.inf, np.inf], [1, 0, 1], [np.inf, np.inf, 50]]
    assert alpha_expansion(unary, 9, initial=[1, 1, 1]).tolist() == [0, 0, 2]


def test_symmetric_edges_count_once():
    unary = [[0, 9], [3, 0]]
    assert alpha_expansion(unary, 1, [[0, 2], [2, 0]]).tolist() == [0, 1]
    assert alpha_expansion(unary, 1, [[0, 2], [3, 0]]).tolist() == [0, 0]


def test_degenerate_problems():
    assert alpha_expansion(np.ones((2, 2, 1)), 1).tolist() == [[0, 0], [0, 0]]
    assert alpha_expansion([[3, 0]], 1).tolist() == [1]
    assert alpha_expansion([[3, 0]], 1, initial=[0], max_cycles=0).tolist() == [0]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"unary": [[np.nan, 0], [0, 0]]}, "unary .*got nan"),
        ({"unary": [[np.inf, np.inf], [0, 0]]}, "node 0.*conflict"),
        ({"unary": [1, 2]}, r"unary .*shape.*got \(2,\)"),
        ({"pairwise": np.ones((3, 3))}, r"pairwise .*shape.*got \(3, 3\)"),
        ({"pairwise": np.nan}, "pairwise must be a finite"),
        ({"pairwise": 2**62}, "pairwise must be at most"),
        ({"pairwise": np.eye(2)}, "pairwise.*equal labels"),
        ({"edges": {1: -1}}, "edges must be .* got -1"),
        ({"edges": np.ones((3, 3))}, r"edges .*got shape \(3, 3\)"),
        ({"initial": [0, 2]}, "initial"),
    ],
)
def test_invalid_arguments(keywords, message):
    with pytest.raises(ValueError, match=message):
        alpha_expansion(**{"unary": [[0, 1], [1, 0]], "pairwise": 1, **keywords})
