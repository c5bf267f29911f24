"""The LOBPCG eigensolver and DNCuts, compared with the solvers of NumPy and SciPy."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, sparse
from scipy.sparse.linalg import eigsh
from threadpoolctl import threadpool_info, threadpool_limits

import partita as pt
from helpers.synthetic_images import make_blob_mask, make_voronoi_image

STAR_ARCS = sparse.coo_array((np.ones(599), (np.arange(599), np.full(599, 599))), (600, 600))
SQUARE_GRID = pt.graph.affinity(np.zeros((20, 20)), 1)


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    with threadpool_limits(1):
        yield


def compute_reference_eigenvalues(graph, k):
    connected_nodes = np.flatnonzero(graph.sum(1))
    laplacian = pt.graph.laplacian(graph, "symmetric")[connected_nodes][:, connected_nodes]
    if len(connected_nodes) < 1500:
        return np.linalg.eigvalsh(laplacian.toarray())[:k]
    values, _ = eigsh(laplacian.tocsc(), k, sigma=-1e-6, v0=np.ones(len(connected_nodes)))
    return np.sort(values)


def solve_and_verify(graph, k, tolerance=0.01):
    graph = sparse.csr_array(graph)
    values, vectors = pt.graph.eigenvectors(graph, k, tolerance=tolerance)
    expected_values = compute_reference_eigenvalues(graph, k)
    assert_allclose(values, expected_values, rtol=tolerance + 1e-6, atol=1e-11)
    assert_allclose(vectors.T @ (graph.sum(1)[:, None] * vectors), np.eye(k), atol=1e-4)
    assert_allclose(vectors.T @ (pt.graph.laplacian(graph) @ vectors), np.diag(values), atol=1e-5)
    assert (vectors.max(0) >= -vectors.min(0)).all()
    return values, vectors


def create_random_graph(node_count, degree, seed, weight_decades=0):
    rng = np.random.default_rng(seed)
    endpoints = rng.integers(node_count, size=(2, node_count * degree // 2 + 1))
    weights = 10 ** -rng.uniform(0, weight_decades, endpoints.shape[1])
    arcs = sparse.coo_array((weights, endpoints), (node_count, node_count))
    return (arcs + arcs.T).tocsr()


@given(
    node_count=st.integers(1, 500),
    degree=st.integers(1, 12),
    weight_decades=st.sampled_from([0, 2, 8]),
    k=st.integers(1, 40),
    seed=st.integers(0, 999),
)
def test_random_graphs(node_count, degree, weight_decades, k, seed):
    graph = create_random_graph(node_count, degree, seed, weight_decades)
    solve_and_verify(graph, min(k, np.count_nonzero(graph.sum(1))))


@settings(max_examples=25)
@given(
    shape=st.sampled_from([(25, 30), (1, 700), (6, 10, 11)]),
    radius=st.sampled_from([1, 1.5, 4]),
    min_weight=st.sampled_from([0, 1e-4]),
    noise=st.sampled_from([0, 4, 40]),
    k=st.integers(2, 30),
    seed=st.integers(0, 999),
)
def test_image_graphs(shape, radius, min_weight, noise, k, seed):
    image = make_voronoi_image(shape, seed=seed, noise_sigma=noise)
    mask = make_blob_mask(shape, seed=seed) if seed % 2 else None
    graph = pt.graph.affinity(image, radius, min_weight=min_weight, mask=mask, channel_axis=-1)
    solve_and_verify(graph, k)


@pytest.mark.parametrize(
    "graph",
    [
        pytest.param(SQUARE_GRID, id="square"),
        pytest.param(sparse.block_diag([SQUARE_GRID] * 3), id="three squares"),
        pytest.param(STAR_ARCS + STAR_ARCS.T, id="star"),
        pytest.param(np.ones((300, 300)), id="complete"),
        pytest.param(sparse.eye_array(300), id="self-loops"),
        pytest.param(SQUARE_GRID * 1e-200, id="tiny weights"),
        pytest.param(SQUARE_GRID * 1e200, id="huge weights"),
    ],
)
def test_repeated_eigenvalues(graph):
    solve_and_verify(graph, 11)


def test_multilevel_small_tolerance():
    solve_and_verify(pt.graph.affinity(make_voronoi_image((90, 100)), 1.5), 16, tolerance=1e-5)


@pytest.mark.parametrize(("shape", "radius"), [((41, 53), 1), ((41, 53), 3), ((9, 15, 17), 2)])
def test_node_permutation_invariance(shape, radius):
    graph = pt.graph.affinity(make_voronoi_image(shape), radius, channel_axis=-1)
    permutation = np.random.default_rng(0).permutation(graph.shape[0])
    original = pt.graph.eigenvectors(graph, 10, tolerance=1e-4)
    permuted = pt.graph.eigenvectors(graph[permutation][:, permutation], 10, tolerance=1e-4)
    assert_allclose(original.values, permuted.values, rtol=2e-4)


@pytest.mark.parametrize("coupling_weight", [1e-8, 1e-12, 1e-20, 1e-40])
@pytest.mark.parametrize("block_count", [3, 40])
def test_weakly_coupled_blocks(coupling_weight, block_count):
    block = pt.graph.affinity(np.zeros((6, 6)), 1)
    chain = sparse.eye_array(36 * block_count, k=1) * coupling_weight
    solve_and_verify(sparse.block_diag([block] * block_count) + chain + chain.T, 12)


@pytest.mark.parametrize("scale", [0.005, 0.002])
def test_weights_spanning_twenty_decades(data_directory, scale):
    image = pt.io.read(data_directory / "bsds500/images/val/101085.jpg").array[::3, ::3]
    strength = pt.boundaries(image, detector="untrained")
    ridges = np.maximum(2.5 * strength - 2 * ndimage.gaussian_filter(strength, 3), 0)
    graph = pt.graph.affinity(image, 3, boundaries=ridges, boundary_scale=scale, min_weight=1e-20)
    values, vectors = pt.graph.eigenvectors(graph, 16)
    # The Ritz values of orthonormal vectors are upper bounds on the exact eigenvalues.
    assert_allclose(vectors.T @ (graph.sum(1)[:, None] * vectors), np.eye(16), atol=1e-4)
    assert_allclose(vectors.T @ (pt.graph.laplacian(graph) @ vectors), np.diag(values), atol=1e-10)
    assert values[-1] < 1e-11


def test_components_and_isolated_nodes():
    single_edge = np.array([[0, 1], [1, 0]])
    graph = sparse.block_diag([single_edge, np.zeros((1, 1)), SQUARE_GRID])
    values, vectors = solve_and_verify(graph, 4)
    assert_array_equal(values == 0, [True, True, False, False])
    assert_allclose(vectors[:, 0], np.r_[0, 0, 0, [SQUARE_GRID.sum() ** -0.5] * 400], rtol=1e-6)
    assert_allclose(vectors[:, 1], np.r_[0.5**0.5, 0.5**0.5, [0] * 401], rtol=1e-6)
    assert not vectors[2].any()


@pytest.mark.parametrize("side_length", [8, 40])
def test_weakly_connected_pixel(side_length):
    image = np.zeros((side_length, side_length))
    image[2, 2] = 1
    graph = pt.graph.affinity(image, 1, feature_scale=1, min_weight=0)
    values, vectors = pt.graph.eigenvectors(graph, 2)
    fiedler_vector = vectors[:, 1].reshape(image.shape)
    neighbor_mean = fiedler_vector[[1, 3, 2, 2], [2, 2, 1, 3]].mean()
    expected = neighbor_mean / (1 - values[1])
    assert fiedler_vector[2, 2] == pytest.approx(expected, abs=0.01 * fiedler_vector.max())


def test_non_convergence_raises():
    with pytest.raises(RuntimeError, match=r"did not converge.* 1 "):
        pt.graph.eigenvectors(create_random_graph(2000, 6, 0), 8, tolerance=1e-6, max_iter=1)


def test_thread_invariance_and_blas_limit():
    graph = pt.graph.affinity(make_voronoi_image((80, 90)), 2)
    expected = pickle.loads(pickle.dumps(pt.graph.eigenvectors(graph, 20, threads=1)))
    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        initial_limits = threadpool_info()
        for actual in pool.map(pt.graph.eigenvectors, [graph] * 4, [20] * 4):
            assert_array_equal(actual.vectors, expected.vectors)
        assert threadpool_info() == initial_limits


@pytest.mark.parametrize(("shape", "radius"), [((80, 90), 2), ((61, 70), 1), ((14, 20, 24), 2)])
def test_dncuts_approximates_eigenspace(shape, radius):
    mask = make_blob_mask(shape, nodata_fraction=0.05)
    graph = pt.graph.affinity(
        make_voronoi_image(shape), radius, channel_axis=-1, mask=mask, feature_scale=10
    )
    exact = pt.graph.eigenvectors(graph, 4)
    approximate = pt.graph.dncuts(graph, 8, shape)
    degree_weighted = graph.sum(1)[:, None] * approximate.vectors
    assert_allclose(approximate.vectors.T @ degree_weighted, np.eye(8), atol=1e-4)
    assert (approximate.values[:4] >= 0.99 * exact.values).all()
    assert np.linalg.norm(exact.vectors.T @ degree_weighted, axis=1).min() > 0.95


@pytest.mark.parametrize(
    ("graph", "keywords", "message"),
    [
        ([[0, 1], [0, 0]], {}, "symmetric"),
        ([[0, 0], [1, 0]], {}, "symmetric"),
        ([[0, 1], [2, 0]], {}, "symmetric"),
        ([[0, -1], [-1, 0]], {}, "affinity.*negative"),
        ([[0, np.nan], [np.nan, 0]], {}, "NaN"),
        ([[0, np.inf], [np.inf, 0]], {}, "finite"),
        (np.ones((2, 3)), {}, "square"),
        (np.zeros((2, 2)), {}, r"^k .*\b1\b"),
        (np.ones((2, 2)), {"k": 3}, r"^k .*\b3\b"),
        (np.ones((2, 2)), {"k": 0}, r"^k .*\b0\b"),
        (np.ones((2, 2)), {"tolerance": 0}, "tolerance"),
    ],
)
def test_invalid_arguments(graph, keywords, message):
    with pytest.raises(ValueError, match=message):
        pt.graph.eigenvectors(graph, **{"k": 1} | keywords)


@pytest.mark.parametrize("min_weight", [1e-5, 1e-9])
def test_large_spectral_gap(min_weight):
    boundaries = np.zeros((30, 40))
    boundaries[:, 17:23] = 9
    graph = pt.graph.affinity(boundaries, 3, boundaries=boundaries, min_weight=min_weight)
    solve_and_verify(graph, 2)


@pytest.mark.parametrize(("node_count", "max_k"), [(72_000, 488), (100_000, 414), (400_000, 256)])
def test_eigenvector_count_limit(node_count, max_k):
    path = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(node_count, node_count))
    with pytest.raises(ValueError, match=f"k must be at most {max_k} .*got {max_k + 1}"):
        pt.graph.eigenvectors(path, max_k + 1)
    with pytest.raises(ValueError, match=f"at most {max_k} "):
        pt.graph.dncuts(path, 3000, (node_count // 100, 100))
