"""k-means and Gaussian mixtures of points, compared with their formulas and with scikit-learn."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import partita as pt

parametrize_models = pytest.mark.parametrize(
    "fit_model", [pt.cluster.kmeans, pt.cluster.gaussian_mixture]
)


def create_blobs(point_count=3000, dimension_count=3, k=4, separation=12.0, seed=0):
    """Return points from `k` sheared Gaussians, and the index of each point's Gaussian."""
    rng = np.random.default_rng(seed)
    true_labels = rng.integers(k, size=point_count)
    shear_shape = (k, dimension_count, dimension_count)
    shears = np.eye(dimension_count) + rng.normal(0, 0.4 / np.sqrt(dimension_count), shear_shape)
    centers = separation * np.stack([rng.permutation(k) for _ in range(dimension_count)], axis=1)
    white_noise = rng.normal(size=(point_count, dimension_count))
    noise = np.einsum("nij,nj->ni", shears[true_labels], white_noise)
    return centers[true_labels] + noise, true_labels


def compute_log_joint(mixture, points):
    components = zip(mixture.weights, mixture.means, mixture.covariances, strict=True)
    columns = [
        np.log(weight) + multivariate_normal(mean, covariance).logpdf(points)
        for weight, mean, covariance in components
    ]
    return np.stack(columns, axis=1)


@given(st.integers(1, 300), st.integers(1, 9), st.integers(1, 12), st.integers(0, 99))
def test_kmeans_fixed_point(point_count, dimension_count, k, seed):
    points = np.random.default_rng(seed).normal(size=(point_count, dimension_count))
    k = min(k, point_count)
    result = pt.cluster.kmeans(points, k, max_iter=60, tol=0, seed=seed)
    squared_distances = cdist(points, result.centers, "sqeuclidean")
    assert_array_equal(result.labels, squared_distances.argmin(1))
    assert_array_equal(result.labels, result.predict(points))
    assert_allclose(result.inertia, squared_distances.min(1).sum(), rtol=1e-5, atol=1e-9)
    centroids = [points[result.labels == label].mean(0) for label in range(k)]
    assert_allclose(result.centers, centroids, atol=1e-5)
    _, first_indices = np.unique(result.labels, return_index=True)
    assert (np.diff(first_indices) > 0).all()


@pytest.mark.parametrize(
    ("covariance", "block_sizes"), [("full", [5]), ("diagonal", [1] * 5), ((2, 1, 2), [2, 1, 2])]
)
def test_em_iteration_matches_formulas(covariance, block_sizes):
    points, _ = create_blobs(5001, 5, 3, separation=1.5)
    options = {"covariance": covariance, "tol": 0, "regularization": 0.01}
    previous = pt.cluster.gaussian_mixture(points, 3, max_iter=2, **options)
    updated = pt.cluster.gaussian_mixture(points, 3, max_iter=3, **options)
    log_joint = compute_log_joint(previous, points)
    responsibilities = softmax(log_joint, axis=1)
    assert_allclose(previous.ownerships(points), responsibilities, atol=1e-4)
    assert_allclose(previous.log_density(points), logsumexp(log_joint, axis=1), rtol=1e-5)
    assert_allclose(previous.log_likelihood, logsumexp(log_joint, axis=1).mean(), rtol=1e-6)
    assert_array_equal(previous.labels, log_joint.argmax(1))
    assert_array_equal(previous.labels, previous.predict(points))

    block_mask = block_diag(*(np.ones((size, size)) for size in block_sizes))
    updated_indices = cdist(previous.means, updated.means).argmin(1)
    for weights, index in zip(responsibilities.T, updated_indices, strict=True):
        expected = np.cov(points.T, aweights=weights, bias=True) * block_mask + 0.01 * np.eye(5)
        assert_allclose(updated.weights[index], weights.mean(), rtol=1e-5)
        assert_allclose(updated.means[index], np.average(points, 0, weights), atol=1e-4)
        assert_allclose(updated.covariances[index], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("dimension_count", "k", "separation"), [(2, 12, 3), (8, 5, 1), (40, 3, 1)]
)
def test_objectives_match_scikit_learn(dimension_count, k, separation):
    points, _ = create_blobs(4000, dimension_count, k, separation)
    reference_kmeans = KMeans(k, n_init=1, random_state=0).fit(points)
    assert pt.cluster.kmeans(points, k).inertia < 1.005 * reference_kmeans.inertia_
    reference_mixture = GaussianMixture(k, random_state=0).fit(points)
    mixture = pt.cluster.gaussian_mixture(points, k)
    assert mixture.log_likelihood > reference_mixture.score(points) - 0.01
    assert_allclose(
        2 * mixture.description_length + 2 * len(points) * mixture.log_likelihood,
        reference_mixture.bic(points) + 2 * len(points) * reference_mixture.score(points),
    )


@pytest.mark.parametrize("k", [1, 2, 5, 9])
def test_component_count_selection(k):
    points, _ = create_blobs(20_000, 2, k)
    assert len(pt.cluster.gaussian_mixture(points).weights) == k


@parametrize_models
@pytest.mark.parametrize(("offset", "scale"), [(5e6, 0.01), (1.7e12, 1), (0, 1e-100), (0, 1e100)])
def test_offset_and_scale_invariance(fit_model, offset, scale):
    points, true_labels = create_blobs()
    result = fit_model(offset + scale * points, 4)
    assert adjusted_rand_score(true_labels, result.labels) == 1
    assert_array_equal(result.predict(offset + scale * points), result.labels)


def test_mixture_column_scale_invariance():
    points, true_labels = create_blobs(dimension_count=2)
    points = np.column_stack([points, np.random.default_rng(1).normal(size=len(points))])
    scales = np.array([1e-7, 1e-3, 1e8])
    baseline = pt.cluster.gaussian_mixture(points, 4)
    scaled = pt.cluster.gaussian_mixture(points * scales + [0, 6e6, 0], 4)
    assert adjusted_rand_score(true_labels, scaled.labels) == 1
    log_jacobian = np.log(scales).sum()
    assert_allclose(scaled.log_likelihood + log_jacobian, baseline.log_likelihood, atol=1e-3)


@parametrize_models
def test_outliers_form_separate_cluster(fit_model):
    points, true_labels = create_blobs(100_000, k=3)
    points[5:8] += 1e9
    true_labels[5:8] = 3
    assert adjusted_rand_score(true_labels, fit_model(points, 4).labels) == 1


@parametrize_models
@pytest.mark.parametrize("distinct_count", [1, 2, 3])
def test_duplicate_points(fit_model, distinct_count):
    true_labels = np.arange(5000) % distinct_count
    result = fit_model(np.array([[0.1, 7, 3], [0.1, 9, -4], [0.1, 7, 5]])[true_labels], 5)
    assert_array_equal(result.labels, true_labels)
    assert all(np.isfinite(value).all() for value in vars(result).values())


def test_rank_deficient_points():
    points, true_labels = create_blobs(dimension_count=2, k=3)
    embedded_points = points @ np.random.default_rng(0).normal(size=(2, 30))
    result = pt.cluster.gaussian_mixture(embedded_points, 3)
    assert adjusted_rand_score(true_labels, result.labels) == 1
    assert np.linalg.eigvalsh(result.covariances).min() > 0


@parametrize_models
def test_thread_invariance_and_pickling(fit_model):
    points, _ = create_blobs(30_000, separation=2)
    expected = fit_model(points, 6, max_iter=7, tol=0)
    assert (expected.n_iter, expected.converged) == (7, False)
    single_threaded = fit_model(np.asfortranarray(points), 6, max_iter=7, tol=0, threads=1)
    unpickled = pickle.loads(pickle.dumps(single_threaded))
    for name, value in vars(expected).items():
        assert_array_equal(getattr(unpickled, name), value)
    assert unpickled.predict(points[:0]).shape == (0,)
    with pytest.raises(ValueError, match="3 dimensions"):
        unpickled.predict(points[:, :2])


@parametrize_models
@pytest.mark.parametrize("dtype", ["u1", ">i2", "i8", "f2", ">f4", "longdouble"])
def test_real_dtypes(fit_model, dtype):
    assert_array_equal(fit_model(np.array([1, 2, 90, 3, 91], dtype), 2).labels, [0, 0, 1, 0, 1])


@parametrize_models
@pytest.mark.parametrize(
    ("points", "k", "options", "error_type", "message"),
    [
        ([[0, 1], [np.nan, 2]], 1, {}, ValueError, r"points.*NaN .*\b1\b"),
        ([0, -np.inf], 1, {}, ValueError, r"points.*inf .*\b1\b"),
        ([0, 1, 2, 3, -3e38], 2, {}, ValueError, "fill values"),
        (np.ma.masked_equal([0, 1], 1), 1, {}, ValueError, "masked"),
        (np.zeros((0, 2)), 1, {}, ValueError, "empty"),
        (np.zeros((2, 0)), 1, {}, ValueError, "shape"),
        (np.zeros((2, 2, 2)), 1, {}, ValueError, "shape"),
        ([0, 1], 3, {}, ValueError, r"^k .*\b3\b"),
        ([0, 1], 0, {}, ValueError, r"^k .*\b0\b"),
        ([0, 1], 1.5, {}, TypeError, r"^k .*1\.5"),
        ([0, 1], 1, {"tol": np.nan}, ValueError, "tol"),
        ([0, 1], 1, {"n_init": 10**12}, ValueError, "n_init"),
        ([0, 1], 1, {"seed": -1}, ValueError, "seed"),
    ],
)
def test_invalid_arguments(fit_model, points, k, options, error_type, message):
    with pytest.raises(error_type, match=message):
        fit_model(points, k, **options)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("covariance", (1, 1)),
        ("covariance", "tied"),
        ("covariance", 3),
        ("regularization", -1),
        ("effective_size", 1),
    ],
)
def test_invalid_mixture_options(name, value):
    with pytest.raises(ValueError, match=name):
        pt.cluster.gaussian_mixture(np.eye(3), 2, **{name: value})
