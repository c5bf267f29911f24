"""Maximum flow and minimum cut, compared with an exhaustive search and with SciPy."""

import copy
import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse import csgraph

import partita as pt
from partita.graph import MaxFlow, grid_max_flow, max_flow

INF = np.inf
SEEDS = st.integers(0, 2**32 - 1)


def solve_with_scipy(capacities, source, sink):
    capacities = sparse.csr_array(capacities, dtype=np.int32)
    result = csgraph.maximum_flow(capacities, source, sink)
    residual_graph = (capacities - result.flow) > 0
    reachable_nodes, _ = csgraph.breadth_first_order(residual_graph, source)
    return result.flow_value, np.isin(np.arange(capacities.shape[0]), reachable_nodes)


def solve_grid_with_scipy(source, sink, edges):
    node_count = source.size
    nodes = np.arange(node_count)
    coordinates = np.indices(source.shape).reshape(source.ndim, -1).T
    source_node = node_count
    sink_node = node_count + 1
    arcs = [
        (np.full(node_count, source_node), nodes, source.ravel()),
        (nodes, np.full(node_count, sink_node), sink.ravel()),
    ]
    for offset, weights in edges.items():
        forward, backward = weights if isinstance(weights, tuple) else (weights, weights)
        neighbors = coordinates + offset
        is_inside = ((neighbors >= 0) & (neighbors < source.shape)).all(axis=1)
        tails = nodes[is_inside]
        heads = np.ravel_multi_index(neighbors[is_inside].T, source.shape)
        arcs.append((tails, heads, forward.ravel()[is_inside]))
        arcs.append((heads, tails, backward.ravel()[is_inside]))
    tails, heads, capacities = map(np.concatenate, zip(*arcs, strict=True))
    matrix = sparse.coo_array((capacities, (tails, heads)), shape=(node_count + 2, node_count + 2))
    flow, source_side = solve_with_scipy(matrix, source_node, sink_node)
    return flow, source_side[:node_count].reshape(source.shape)


def create_random_grid(rng, shape, offsets, terminal_density, directed=False):
    def sample_weights():
        return rng.integers(0, 12, shape)

    terminals = rng.integers(0, 40, (2, *shape))
    terminals[rng.random(terminals.shape) >= terminal_density] = 0
    edges = {
        offset: (sample_weights(), sample_weights()) if directed else sample_weights()
        for offset in offsets
    }
    return terminals[0], terminals[1], edges


def assert_cut_equal(actual, expected):
    expected_flow, expected_source_side = expected
    assert actual.flow == expected_flow
    np.testing.assert_array_equal(actual.source_side, expected_source_side)


@given(SEEDS, st.integers(2, 7), st.sampled_from([0, 0.15]))
def test_small_graphs_match_brute_force(seed, node_count, infinite_fraction):
    rng = np.random.default_rng(seed)
    shape = (node_count, node_count)
    capacities = rng.integers(0, 24, shape) / 8
    capacities[rng.random(shape) >= 0.6] = 0
    capacities[rng.random(shape) < infinite_fraction] = INF
    assignments = itertools.product((False, True), repeat=node_count - 2)
    source_sides = [np.array([True, False, *assignment]) for assignment in assignments]
    cuts = [(capacities[side][:, ~side].sum(), side) for side in source_sides]
    min_capacity, source_side = min(cuts, key=lambda cut: cut[0])
    if min_capacity == INF:
        with pytest.raises(ValueError, match="hard constraints conflict"):
            max_flow(capacities, 0, 1)
    else:
        assert_cut_equal(max_flow(capacities, 0, 1), (min_capacity, source_side))


@given(SEEDS, st.integers(2, 200), st.sampled_from(["csr", "coo", "lil", "csc"]))
def test_graphs_match_scipy(seed, node_count, sparse_format):
    rng = np.random.default_rng(seed)
    capacities = rng.integers(0, 200, 6 * node_count)
    endpoints = rng.integers(0, node_count, (2, 6 * node_count))
    matrix = sparse.coo_array((capacities, endpoints), shape=(node_count, node_count))
    source, sink = rng.choice(node_count, 2, replace=False)
    actual = max_flow(matrix.asformat(sparse_format), source, sink)
    assert_cut_equal(actual, solve_with_scipy(matrix, source, sink))


@given(SEEDS, st.lists(st.integers(1, 12), min_size=1, max_size=3), st.booleans())
def test_arbitrary_offsets_match_scipy(seed, shape, directed):
    rng = np.random.default_rng(seed)
    candidates = rng.integers(-2, 3, (rng.integers(7), len(shape)))
    offsets = {tuple(offset) for offset in candidates if offset.any()}
    problem = create_random_grid(rng, tuple(shape), offsets, rng.choice([0.05, 1]), directed)
    assert_cut_equal(grid_max_flow(*problem), solve_grid_with_scipy(*problem))


@pytest.mark.parametrize("terminal_density", [0.002, 1])
@pytest.mark.parametrize(
    ("shape", "offsets"),
    [
        ((300, 240), [(0, 1), (1, 0)]),
        ((300, 120), [(0, 1), (-1, 0), (1, 1), (1, -1), (3, 2)]),
        ((70, 24, 24), [(0, 0, 1), (0, 1, 0), (1, 0, 0)]),
        ((1, 70_000), [(0, 1), (1, 0)]),
    ],
)
def test_multi_block_grids_match_scipy(shape, offsets, terminal_density):
    rng = np.random.default_rng(0)
    source, sink, edges = create_random_grid(rng, shape, offsets, terminal_density)
    flow, source_side = solve_grid_with_scipy(source, sink, edges)
    assert_cut_equal(grid_max_flow(source, sink, edges), (flow, source_side))
    for dtype, scale in [(np.float32, 1 / 8), (np.float64, 1 / 8), (np.int64, 2**40)]:
        actual = grid_max_flow(
            (source * scale).astype(dtype),
            (sink * scale).astype(dtype),
            {offset: (weights * scale).astype(dtype) for offset, weights in edges.items()},
        )
        assert_cut_equal(actual, (flow * scale, source_side))


@given(SEEDS, st.sampled_from([(40, 50), (9, 10, 11), (300,)]), st.sampled_from([0.02, 0.5, 1]))
def test_float64_low_bits_break_ties(seed, shape, density):
    rng = np.random.default_rng(seed)
    signed_axes = np.diag(rng.choice([-1, 1], len(shape)))
    offsets = [tuple(offset) for offset in rng.permutation(signed_axes)]
    source, sink, edges = create_random_grid(rng, shape, offsets, density, directed=True)
    scale = 2**36

    def append_low_bits(weights):
        low_bits = rng.integers(0, 2**11, shape)
        low_bits[rng.random(shape) >= density] = 0
        return weights * scale + low_bits

    source = append_low_bits(source)
    sink = append_low_bits(sink)
    edges = {offset: tuple(map(append_low_bits, pair)) for offset, pair in edges.items()}
    flow, source_side = grid_max_flow(source, sink, edges)
    float_edges = {
        offset: (forward / scale, backward / scale) for offset, (forward, backward) in edges.items()
    }
    actual = grid_max_flow(source / scale, sink / scale, float_edges)
    assert_cut_equal(actual, (flow / scale, source_side))


def test_rounding_thread_count_invariance():
    source, sink, horizontal, vertical = np.random.default_rng(0).random((4, 300, 300), np.float32)
    problem = (source, sink, {(0, 1): horizontal, (1, 0): vertical})
    assert_cut_equal(grid_max_flow(*problem, threads=1), grid_max_flow(*problem))


@given(SEEDS, st.sampled_from([1, 0.25]), st.sampled_from([0.05, 1]))
def test_dynamic_solve_matches_static(seed, capacity_unit, terminal_density):
    rng = np.random.default_rng(seed)
    offsets = [(0, 1), (1, 0), (1, 1)]
    source, sink, edges = create_random_grid(rng, (20, 25), offsets, terminal_density, True)
    graph = MaxFlow(source, sink, edges)
    source = source.astype(float)
    sink = sink.astype(float)
    for _ in range(8):
        assert_cut_equal(graph.solve(), grid_max_flow(source, sink, edges))
        row, column = rng.integers(20, size=2)
        indices = [np.s_[row, column:], (row, column), rng.random((20, 25)) < 0.02, ...]
        index = indices[rng.integers(4)]
        random_terminals = rng.integers(0, 30, (2, *source[index].shape)) * capacity_unit
        new_source, new_sink = [(INF, 0), (0, INF), (0, 0), random_terminals][rng.integers(4)]
        source[index] = new_source
        sink[index] = new_sink
        graph.set_terminals(index, new_source, new_sink)


def test_dynamic_solver_copy_and_pickle():
    source = np.array([9, 0, 0])
    weights = np.array([4, 2, 0])
    for edges in ({1: weights}, sparse.diags_array(weights[:2], offsets=1, dtype=int)):
        graph = MaxFlow(source, [0, 0, 9], edges)
        graph.solve()
        graph.set_terminals([1], 0, 1)
        assert source.tolist() == [9, 0, 0]
        for instance in (pickle.loads(pickle.dumps(graph)), copy.copy(graph), graph):
            assert_cut_equal(instance.solve(), (3, [True, True, False]))
            instance.set_terminals(0, 0, 0)
            assert instance.solve().flow == 0


def test_infinite_capacities():
    assert_cut_equal(grid_max_flow([INF, 0, 0], [0, 1.5, INF], {1: [INF, 2, 0]}), (3.5, [1, 1, 0]))
    for problem in [([INF, 0], [0, INF], {1: INF}), ([INF], [INF], {})]:
        with pytest.raises(ValueError, match="hard constraints conflict"):
            grid_max_flow(*problem)


def test_tiny_flow_precision():
    assert grid_max_flow([INF, 0, 0, 0], [0, 0, 0, 1e30], {1: [1, 1e-40, 1, 0]}).flow == 1e-40


def test_integer_overflow():
    limit = 2**63 - 1
    assert grid_max_flow([limit] * 3, [limit, limit, limit - 1], {1: 7}).flow == 3 * limit - 1
    assert grid_max_flow([limit, 0], [0, limit], {1: 2**55 + 1}).flow == 2**55 + 1
    assert grid_max_flow([2**31 - 1, 0], [0, 2**40], {1: 2**31 - 2}).flow == 2**31 - 2
    duplicates = sparse.coo_array((np.uint8([200, 200]), ([0, 0], [1, 1])), shape=(2, 2))
    assert max_flow(duplicates, 0, 1).flow == 400
    with pytest.raises(ValueError, match="capacity"):
        grid_max_flow([limit, 0], [0, limit], {1: limit})
    with pytest.raises(ValueError, match=r"2\*\*63"):
        grid_max_flow(np.uint64([2**63]), [1], {})


def test_mixed_integer_and_float():
    assert grid_max_flow([5, 0], [0, 5], {1: 0.9}).flow == 0.9


@pytest.mark.parametrize("invalid", [np.nan, -3, -0.5, -INF])
def test_invalid_capacities(invalid):
    for problem in [
        ([invalid, 0], [0, 1], {1: 1}),
        ([1, 0], [0, invalid], {}),
        ([1, 0], [0, 1], {1: invalid}),
    ]:
        with pytest.raises(ValueError, match="capacit"):
            grid_max_flow(*problem)
    with pytest.raises(ValueError, match="capacities"):
        max_flow([[0, invalid], [0, 0]], 0, 1)
    # The capacities of edges that leave the grid are ignored.
    assert grid_max_flow([5, 0], [0, 5], {1: [2, invalid], 10**30: invalid}).flow == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: grid_max_flow([1, 2], [1, 2, 3], {}), r"sink .*got shape \(3,\)"),
        (lambda: grid_max_flow([1, 2], [1, 2], {(0, 1): 1}), "offset"),
        (lambda: grid_max_flow([1, 2], [1, 2], {0: 1}), "offset.*zero"),
        (lambda: grid_max_flow([], [], {}), "shape"),
        (lambda: max_flow(np.ones((2, 2)), 1, 1), "must differ"),
        (lambda: max_flow(np.ones((2, 2)), 0, 2), "below 2"),
        (lambda: max_flow(np.ones((2, 3)), 0, 1), "square"),
    ],
)
def test_invalid_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "u4", "u8", "f2", ">f8", "g"])
def test_dtypes_and_memory_layouts(dtype):
    source, sink, edges = create_random_grid(np.random.default_rng(1), (9, 7), [(0, 1), (1, 0)], 1)
    fortran_edges = {offset: np.asfortranarray(weights, dtype) for offset, weights in edges.items()}
    negative_stride_sink = sink[::-1].astype(dtype)[::-1]
    actual = grid_max_flow(np.asfortranarray(source, dtype), negative_stride_sink, fortran_edges)
    assert_cut_equal(actual, solve_grid_with_scipy(source, sink, edges))


@pytest.mark.parametrize(
    ("file_name", "expected_flow", "source_side_size"),
    [("graph3x3.max.bk", 5668675, 555), ("wide_graph.bk", 20210626, 20479)],
)
def test_public_instances(data_directory, file_name, expected_flow, source_side_size):
    cut = max_flow(*pt.graph.read_bk(data_directory / "maxflow" / file_name))
    assert cut.flow == expected_flow
    assert cut.source_side[:-2].sum() == source_side_size


@pytest.mark.parametrize("shape", [(90, 110), (20, 20, 20), (3, 3000)])
@pytest.mark.parametrize("is_reversed", [False, True])
def test_distant_seeds_match_scipy(shape, is_reversed):
    offsets = [tuple(offset) for offset in np.eye(len(shape), dtype=int)]
    rng = np.random.default_rng(0)
    center_seeds, border_seeds, edges = create_random_grid(rng, shape, offsets, 0, directed=True)
    middle = shape[-1] // 2
    center_seeds[1:-1, ..., middle : middle + 2] = 1000
    border_seeds[..., 0] = 1000
    terminals = (border_seeds, center_seeds) if is_reversed else (center_seeds, border_seeds)
    assert_cut_equal(grid_max_flow(*terminals, edges), solve_grid_with_scipy(*terminals, edges))


def test_long_path_graph():
    capacities = np.random.default_rng(0).integers(5, 100, 50_000)
    capacities[40_000] = 3
    cut = max_flow(sparse.diags_array(capacities, offsets=1, dtype=int), 0, 50_000)
    assert cut.flow == 3
    assert cut.source_side.sum() == 40_001


def test_solve_after_interrupt():
    def raise_interrupt(_):
        raise KeyboardInterrupt

    problem = create_random_grid(np.random.default_rng(0), (700, 700), [(0, 1), (1, 0)], 0.01)
    graph = MaxFlow(*problem)
    with pytest.raises(KeyboardInterrupt):
        graph.solve(progress=raise_interrupt)
    assert_cut_equal(graph.solve(), grid_max_flow(*problem))
