"""The SWA pyramid, against its definition in SciPy."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, sparse

import partita as pt
from helpers import reference
from helpers.synthetic_images import make_blob_mask, make_voronoi_image

NO_MODULATION = {"mean_weight": 0, "variance_weight": 0, "shape_weight": 0}

limit_examples = settings(max_examples=12)
shapes = st.sampled_from([(1, 1), (1, 90), (7, 5), (33, 41), (9, 10, 11), (2, 30, 9)])
random_seeds = st.integers(0, 999)


def build_pyramid(shape, seed, channel_count=2, **parameters):
    """Return features in [0, 100], their mask and their pyramid. An odd `seed` adds nodata."""
    features = make_voronoi_image(shape, channel_count, seed=seed) / 2.55
    valid_fraction = 0.85 if seed % 2 else 1
    mask = np.random.default_rng(seed).random(shape) < valid_fraction
    options = {"channel_axis": -1, "data_range": (0, 100), "color": False, "sigma": 0}
    return features, mask, pt.swa(features, mask=mask, **options, **parameters)


def get_coarse_levels(pyramid):
    return range(1, len(pyramid.n_nodes))


def remove_diagonal(graph):
    return graph - sparse.diags_array(graph.diagonal())


def compute_galerkin_product(pyramid, level):
    interpolation = pyramid.interpolation(level).astype(float)
    return interpolation.T @ pyramid.graph(level - 1) @ interpolation


def assert_matrices_close(actual, expected):
    assert (abs(actual - expected) - 1e-4 * expected).max() < 1e-15


def test_pixel_graph_weights():
    features, mask, pyramid = build_pyramid((4, 5, 6), 1, theta=0.05, spacing=(2, 1, 1))
    offsets = abs(np.argwhere(mask)[:, None] - np.argwhere(mask))
    is_face_neighbor = offsets.sum(-1) == 1
    squared_spacing = 4.0 ** offsets[..., 0]
    distances = abs(features[mask][:, None] - features[mask]).sum(-1) / np.sqrt(2)
    expected = np.where(is_face_neighbor, np.exp(-0.05 * distances) / squared_spacing, 0)
    assert_allclose(pyramid.graph(0).toarray(), expected, rtol=1e-4)


@limit_examples
@given(shape=shapes, seed=random_seeds, beta=st.floats(0.05, 0.5))
def test_interpolation_and_seed_invariants(shape, seed, beta):
    _, mask, pyramid = build_pyramid(shape, seed, beta=beta)
    _, component_count = ndimage.label(mask)
    assert pyramid.n_nodes[0] == mask.sum()
    assert pyramid.n_nodes[-1] == component_count
    for level in get_coarse_levels(pyramid):
        interpolation = pyramid.interpolation(level)
        seed_nodes = pyramid.seeds(level)
        assert_allclose(interpolation.sum(axis=1), 1, rtol=1e-6)
        assert_array_equal(interpolation[seed_nodes].diagonal(), 1)
        weights = remove_diagonal(pyramid.graph(level - 1).astype(float))
        weight_to_seeds = weights[:, seed_nodes].sum(axis=1)
        is_strongly_coupled = weight_to_seeds >= (beta - 1e-5) * weights.sum(axis=1)
        assert np.delete(is_strongly_coupled, seed_nodes).all()


@limit_examples
@given(shape=shapes, seed=random_seeds)
def test_coarse_graph_is_galerkin_product(shape, seed):
    _, _, pyramid = build_pyramid(shape, seed, **NO_MODULATION)
    for level in get_coarse_levels(pyramid):
        assert_matrices_close(pyramid.graph(level), compute_galerkin_product(pyramid, level))


@pytest.mark.parametrize("shape", [(700, 30), (150, 12, 12)])
def test_galerkin_sliding_window_wraparound(shape):
    _, _, pyramid = build_pyramid(shape, 1, **NO_MODULATION)
    for level in (1, 2, 3):
        assert_matrices_close(pyramid.graph(level), compute_galerkin_product(pyramid, level))


def test_galerkin_wide_slice_strips():
    _, _, pyramid = build_pyramid((20, 100, 100), 1, leaf_size=1, **NO_MODULATION)
    for level in (1, 2):
        assert_matrices_close(pyramid.graph(level), compute_galerkin_product(pyramid, level))


@pytest.mark.parametrize("shape", [(30, 40), (9, 10, 11)])
@pytest.mark.parametrize("valid_fraction", [1, 0.8])
def test_nodes_are_membership_argmax(shape, valid_fraction):
    rng = np.random.default_rng(0)
    mask = rng.random(shape) < valid_fraction
    pyramid = pt.swa(rng.random(shape), channel_axis=None, mask=mask)
    for level in (0, 1, 3):
        nodes = pyramid.nodes(level, sweeps=0)
        memberships = pyramid.memberships(level, sweeps=0).toarray()[mask.ravel()]
        assert (nodes[~mask] == -1).all()
        selected_memberships = memberships[np.arange(len(memberships)), nodes[mask]]
        assert (selected_memberships == memberships.max(axis=1)).all()


def test_weight_modulation_and_saliency():
    weights = {"mean_weight": 0.02, "variance_weight": 0.1, "shape_weight": 0.5}
    _, _, pyramid = build_pyramid((40, 50), 0, channel_count=1, **weights)
    for level in get_coarse_levels(pyramid):
        statistics = pyramid.statistics(level)
        graph = pyramid.graph(level)
        descriptor_blocks = [0.02 * statistics["mean"]]
        if level >= 3:
            moments = statistics["covariance"][:, [0, 1, 0], [0, 1, 1]]
            traces = moments[:, :2].sum(axis=1, keepdims=True)
            descriptor_blocks.append(0.1 * np.sqrt(statistics["variance"][:, :4]))
            descriptor_blocks.append(0.5 * moments / (traces + 1))
        descriptors = np.hstack(descriptor_blocks)
        distances = abs(descriptors[:, None] - descriptors).sum(-1)
        expected = compute_galerkin_product(pyramid, level).toarray() * np.exp(-distances)
        assert_matrices_close(graph.toarray(), expected)
        boundary_weights = remove_diagonal(graph).sum(axis=1)
        with np.errstate(divide="ignore"):
            expected_saliency = 2 * boundary_weights / graph.diagonal()
        assert_allclose(statistics["saliency"], expected_saliency, rtol=1e-4)


@limit_examples
@given(shape=shapes, seed=random_seeds)
def test_statistics_match_pixel_moments(shape, seed):
    features, mask, pyramid = build_pyramid(shape, seed)
    values = features[mask]
    coordinates = np.argwhere(mask)
    memberships = sparse.eye_array(mask.sum())
    for level in get_coarse_levels(pyramid):
        memberships = memberships @ pyramid.interpolation(level)
        statistics = pyramid.statistics(level)
        volumes = memberships.sum(axis=0)
        averaging = sparse.diags_array(1 / volumes) @ memberships.T
        means = averaging @ values
        centroids = averaging @ coordinates
        variances = (averaging @ values**2 - means**2).sum(axis=1)
        assert_allclose(statistics["volume"], volumes, rtol=1e-5)
        assert_allclose(statistics["mean"], means, atol=1e-3)
        assert_allclose(statistics["variance"].sum(axis=1), variances, atol=0.02, rtol=1e-3)
        assert_allclose(statistics["centroid"], centroids, atol=1e-3)
        mean_products = averaging @ (coordinates * coordinates[:, -1:])
        last_axis_covariances = mean_products - centroids * centroids[:, -1:]
        assert_allclose(statistics["covariance"][:, -1], last_axis_covariances, atol=5e-3)


@limit_examples
@given(shape=shapes, seed=random_seeds)
def test_level_outputs_and_nested_cuts(shape, seed):
    _, mask, pyramid = build_pyramid(shape, seed)
    valid_indices = np.flatnonzero(mask)
    for level in range(0, len(pyramid.n_nodes), 2):
        memberships = pyramid.memberships(level)
        nodes = pyramid.nodes(level).ravel()
        assert_allclose(memberships.sum(axis=1), mask.ravel(), atol=1e-6)
        assert_array_equal(nodes >= 0, mask.ravel())
        if valid_indices.size:
            max_memberships = memberships.max(axis=1).toarray()[valid_indices]
            assert_array_equal(memberships[valid_indices, nodes[valid_indices]], max_memberships)
        labels = pyramid.labels(level)
        assert_array_equal(labels, reference.relabel_in_raster_order(labels))
        assert reference.is_connected(labels, connectivity=1)
    cuts = [pyramid.cut(n_segments).ravel() for n_segments in (50, 9, 2)]
    assert np.unique(cuts, axis=1).shape[1] == len(np.unique(cuts[0]))


def test_top_down_sharpening():
    pyramid = pt.swa(make_voronoi_image((80, 80), noise_sigma=10))
    unsharpened = pyramid.memberships(6, snap=0, sweeps=0)
    sharpened = pyramid.memberships(6)
    assert sharpened.nnz < 0.8 * unsharpened.nnz
    assert sharpened.data.min() >= 0.15 - 1e-6
    initial_boundary_length = np.count_nonzero(np.diff(pyramid.nodes(6, sweeps=0)))
    relaxed_boundary_length = np.count_nonzero(np.diff(pyramid.nodes(6, sweeps=4)))
    assert relaxed_boundary_length < initial_boundary_length
    assert_matrices_close(pyramid.memberships(1, snap=0, sweeps=0), pyramid.interpolation(1))


def test_salient_segments_across_scales():
    ground_truth = np.zeros((120, 120), int)
    ground_truth[10:70, 10:70] = 1
    ground_truth[90:110, 20:40] = 2
    ground_truth[95:101, 95:101] = 3
    noise = np.random.default_rng(0).normal(0, 3, ground_truth.shape)
    pyramid = pt.swa(np.array([40, 130, 200, 250])[ground_truth] + noise, sigma=0)
    segments = pyramid.salient_segments(4)
    saliencies = [segment.saliency for segment in segments]
    assert saliencies == sorted(saliencies)
    segment_masks = [pyramid.nodes(segment.level) == segment.node for segment in segments]
    assert sorted(np.median(ground_truth[mask]) for mask in segment_masks) == [0, 1, 2, 3]
    assert_array_equal(pyramid.cut(4), reference.relabel_in_raster_order(ground_truth + 1))


def test_variance_separates_textures():
    is_left = np.indices((96, 96))[1] < 48
    image = 128 + np.random.default_rng(0).normal(0, np.where(is_left, 2, 20))
    labels = pt.swa(image, data_range=(0, 255)).cut(2)
    assert ((labels == 1) == is_left).mean() > 0.95


def test_image_copy_and_pickle():
    image = make_voronoi_image((30, 40))
    pyramid = pt.swa(image, mask=make_blob_mask((30, 40)), progress=lambda fraction: None)
    image[:] = 0
    unpickled = pickle.loads(pickle.dumps(pyramid))
    # The second round trip starts from a pyramid whose levels have not been rebuilt.
    unpickled = pickle.loads(pickle.dumps(unpickled))
    assert_array_equal(unpickled.labels(-3), pyramid.labels(-3))
    assert unpickled.salient_segments() == pyramid.salient_segments()


@pytest.mark.parametrize("shape", [(1, 1), (20, 30), (5, 20, 30)])
def test_montage_tile_per_level(shape):
    pyramid = pt.swa(make_voronoi_image(shape), channel_axis=-1)
    tile = pyramid.picture([0], columns=1)
    tile_height, tile_width, _ = tile.shape
    montage = pyramid.picture([0, -1, 0], columns=1)
    assert montage.dtype == np.uint8
    assert montage.shape == (3 * tile_height, tile_width, 3)
    assert_array_equal(pyramid.picture()[:tile_height, :tile_width], tile)


def test_all_nodata_image():
    pyramid = pt.swa(np.full((3, 4), np.nan))
    assert pyramid.n_nodes == (0,)
    assert pyramid.salient_segments() == []
    assert pyramid.statistics(0)["mean"].shape == (0, 1)
    assert pyramid.memberships(0).shape == (12, 0)


@pytest.mark.parametrize(
    "name",
    ["theta", "beta", "mean_weight", "variance_weight", "shape_weight", "sigma", "leaf_size"],
)
@pytest.mark.parametrize("value", [-1, np.nan, np.inf, "1"])
def test_invalid_arguments(name, value):
    valid_types = int if name == "leaf_size" else int | float
    error = ValueError if isinstance(value, valid_types) else TypeError
    with pytest.raises(error, match=name):
        pt.swa(np.eye(4), **{name: value})


def test_invalid_pyramid_queries():
    pyramid = pt.swa(np.eye(4))
    for method_name in ("labels", "memberships", "statistics", "graph", "interpolation", "seeds"):
        for level, error in [(99, ValueError), (-99, ValueError), (0.5, TypeError)]:
            with pytest.raises(error, match="level"):
                getattr(pyramid, method_name)(level)
    with pytest.raises(ValueError, match="snap"):
        pyramid.labels(1, snap=0.9)
    with pytest.raises(ValueError, match="plane"):
        pyramid.picture(plane=0)
