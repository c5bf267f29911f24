"""Pixel affinities and graph Laplacians, compared with their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse import csgraph

import partita as pt
from helpers.synthetic_images import make_voronoi_image

SHAPES = st.lists(st.integers(1, 6), min_size=2, max_size=3).map(tuple)
SEEDS = st.integers(0, 999)


def assert_symmetric(matrix):
    assert (matrix != matrix.T).nnz == 0


def assert_canonical(matrix):
    # A new array verifies the format, whereas `matrix` only has its flag set.
    rebuilt = sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
    assert rebuilt.has_canonical_format


@given(shape=SHAPES, channel_count=st.integers(1, 4), radius=st.floats(1, 4), seed=SEEDS)
def test_full_covariance_matches_definition(shape, channel_count, radius, seed):
    rng = np.random.default_rng(seed)
    radius = round(radius, 1)
    ndim = len(shape)
    image = rng.random((*shape, channel_count))
    valid_fraction = 0.8 if seed % 2 else 1
    mask = rng.random(shape) < valid_fraction
    spacing = rng.choice([1, 2, 5], ndim)
    scales = np.r_[[4] * ndim, [40] * channel_count]
    factor = rng.normal(size=(len(scales), 2 * len(scales) + 2)) * scales[:, None]
    covariance = factor @ factor.T / factor.shape[1]
    options = {"channel_axis": -1, "color": False, "mask": mask, "spacing": spacing}
    actual = pt.graph.affinity(image, radius, covariance=covariance, **options)

    coordinates = np.indices(shape).reshape(ndim, -1).T
    positions = coordinates * spacing / spacing.min()
    features = np.hstack([positions, 100 * image.reshape(-1, channel_count)])
    differences = features[:, None] - features
    manhattan_distances = abs(coordinates[:, None] - coordinates).sum(-1)
    is_within_radius = np.linalg.norm(differences[..., :ndim], axis=-1) <= radius + 1e-6
    is_neighbor = (manhattan_distances == 1) | (is_within_radius & (manhattan_distances > 0))
    is_edge = is_neighbor & np.outer(mask, mask)
    precision = np.linalg.inv(covariance)
    weights = np.exp(-np.einsum("ijk,kl,ijl->ij", differences, precision, differences) / 2)
    assert_allclose(actual.toarray(), np.where(is_edge, np.maximum(weights, 1e-4), 0), rtol=1e-3)
    assert_symmetric(actual)
    assert_canonical(actual)


def test_diagonal_covariance_matches_scales():
    image = make_voronoi_image((9, 300))
    expected = pt.graph.affinity(image, 2, spatial_scale=3, feature_scale=7)
    for keywords in (
        {"covariance": 49 * np.eye(3), "spatial_scale": 3},
        {"covariance": np.diag([9, 9, 49, 49, 49])},
    ):
        assert_allclose(pt.graph.affinity(image, 2, **keywords).data, expected.data, rtol=1e-5)


def test_default_scale_contrast_invariance():
    gray = make_voronoi_image((20, 30), 1)[..., 0] / 255
    low_contrast = pt.graph.affinity(gray / 50)
    high_contrast = pt.graph.affinity(gray)
    assert_allclose(low_contrast.data, high_contrast.data, atol=1e-4)
    assert 0.1 < np.median(high_contrast.data) < 0.9
    assert_allclose(pt.graph.affinity(np.ones((3, 3)), 1).data, np.exp(-0.5), rtol=1e-6)


@pytest.mark.parametrize("shape", [(12, 13), (5, 6, 13)])
def test_intervening_contour(shape):
    def compute_affinity(boundaries):
        return pt.graph.affinity(np.zeros(shape), 4, boundaries=boundaries, channel_axis=None)

    boundaries = np.zeros(shape)
    boundaries[..., 6] = 0.2
    baseline = compute_affinity(None).tocoo()
    actual = compute_affinity(boundaries)
    is_crossing = (baseline.row % 13 - 6) * (baseline.col % 13 - 6) <= 0
    assert_allclose(actual.data, baseline.data * np.where(is_crossing, np.exp(-2), 1), rtol=1e-5)
    assert_allclose(compute_affinity(np.uint8(boundaries * 255)).data, actual.data, rtol=1e-5)
    assert_symmetric(compute_affinity(np.random.default_rng(0).random(shape)))


def test_nodata_values_are_ignored():
    image = make_voronoi_image((20, 24)) / 255
    mask = np.random.default_rng(0).random((20, 24)) < 0.8
    expected = pt.graph.affinity(image, mask=mask, boundaries=image[..., 0], feature_scale=9)
    image_with_nan = np.where(mask[..., None], image, np.nan)
    actual = pt.graph.affinity(image_with_nan, boundaries=image_with_nan[..., 0], feature_scale=9)
    assert (actual != expected).nnz == 0
    assert_array_equal(np.diff(actual.indptr) > 0, mask.ravel())


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"radius": 0.5}, "radius"),
        ({"radius": np.nan}, "radius"),
        ({"radius": 1e4}, "radius(?=.*10000)(?=.*limit)"),
        ({"spatial_scale": -1}, "spatial_scale"),
        ({"feature_scale": np.nan}, "feature_scale"),
        ({"feature_scale": 1, "covariance": np.eye(3)}, "feature_scale.*covariance"),
        ({"covariance": np.eye(4)}, "covariance.*4 rows"),
        ({"covariance": np.ones((3, 3))}, "positive definite"),
        ({"covariance": np.tri(3)}, "covariance must be symmetric.* in row 1"),
        ({"boundaries": np.zeros((3, 3))}, "boundaries"),
        ({"boundaries": np.full((300, 300), -1)}, "boundaries"),
        ({"boundary_scale": 0}, "boundary_scale"),
        ({"min_weight": 2}, "min_weight"),
    ],
)
def test_invalid_parameters(keywords, message):
    with pytest.raises(ValueError, match=message):
        pt.graph.affinity(np.zeros((300, 300, 3)), **keywords)


@given(node_count=st.integers(1, 30), seed=SEEDS)
def test_laplacians_match_definitions(node_count, seed):
    rng = np.random.default_rng(seed)
    shape = (node_count, node_count)
    directed_weights = rng.random(shape)
    directed_weights[rng.random(shape) >= 0.1] = 0
    weights = directed_weights + directed_weights.T
    plain = pt.graph.laplacian(weights, "plain")
    symmetric = pt.graph.laplacian(weights, "symmetric")
    random_walk = pt.graph.laplacian(weights, "random_walk")
    degrees = np.where(weights.any(1), weights.sum(1), 1)
    assert_allclose(plain.toarray(), csgraph.laplacian(weights), atol=1e-14)
    assert_allclose(symmetric.toarray(), plain.toarray() / np.outer(degrees, degrees) ** 0.5)
    assert_allclose(random_walk.toarray(), plain.toarray() / degrees[:, None])
    assert_allclose([plain.sum(1), random_walk.sum(1)], 0, atol=1e-14)
    assert_symmetric(symmetric)
    assert abs(np.linalg.eigvalsh(symmetric.toarray()) - 1).max() <= 1 + 1e-12
    assert_canonical(plain)


def test_results_are_not_copied():
    graph = pt.graph.affinity(make_voronoi_image((8, 8)))
    for matrix in (graph, pt.graph.laplacian(graph)):
        for array in (matrix.data, matrix.indices, matrix.indptr):
            owner = array
            while isinstance(owner, np.ndarray):
                owner = owner.base
            # Memory that NumPy allocated has no base, whereas the extension's has a Rust owner.
            assert owner is not None
