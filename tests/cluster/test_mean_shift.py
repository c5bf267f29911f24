"""Mean shift clustering of points, compared with its definition, SciPy and scikit-learn."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from scipy.stats import gaussian_kde
from sklearn.cluster import MeanShift
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KernelDensity

import partita as pt


def create_points(point_count, dimension_count, seed):
    points, _ = make_blobs(point_count, dimension_count, random_state=seed)
    return points


POINT_SETS = st.builds(
    create_points, st.sampled_from([1, 5, 64, 65, 300]), st.integers(1, 6), st.integers(0, 999)
)
KERNELS = st.sampled_from(["epanechnikov", "gaussian"])
BANDWIDTHS = st.sampled_from([0.3, 1.5, 4, 100])


@given(POINT_SETS, BANDWIDTHS, KERNELS)
def test_density_matches_scikit_learn(points, bandwidth, kernel):
    result = pt.cluster.mean_shift(points, bandwidth, kernel=kernel)
    reference = KernelDensity(bandwidth=bandwidth, kernel=kernel).fit(points)
    query_points = points + 0.1
    expected = np.exp(reference.score_samples(query_points))
    assert_allclose(result.density(query_points), expected, rtol=1e-5)
    assert_allclose(result.densities, result.density(result.modes))
    assert_array_equal(result.densities, np.sort(result.densities)[::-1])


def test_matrix_bandwidth_matches_scipy():
    points = create_points(400, 3, seed=0)
    reference = gaussian_kde(points.T)
    result = pt.cluster.mean_shift(points, reference.covariance, kernel="gaussian", tol=1e-6)
    assert_allclose(result.density(points), reference(points.T), rtol=1e-5)
    for offset in np.vstack([np.eye(3), -np.eye(3)]) * 0.01:
        assert (reference((result.modes + offset).T) < reference(result.modes.T)).all()


@given(POINT_SETS, BANDWIDTHS, KERNELS)
def test_steps_equal_weighted_means(points, bandwidth, kernel):
    result = pt.cluster.mean_shift(points, bandwidth, kernel=kernel)
    for start_point, trajectory in zip(points[:9], result.trajectories(points[:9]), strict=True):
        assert_array_equal(trajectory[0], start_point)
        distances = cdist(trajectory, points) / bandwidth
        weights = np.exp(-(distances**2) / 2) if kernel == "gaussian" else distances < 1
        means = weights @ points / weights.sum(1, keepdims=True)
        assert_allclose(trajectory[1:], means[:-1], atol=1e-5 * bandwidth)
        assert_allclose(trajectory[-1], means[-1], atol=0.02 * bandwidth)


@given(POINT_SETS, BANDWIDTHS, st.booleans())
def test_modes_are_separated_and_nonempty(points, bandwidth, exact):
    result = pt.cluster.mean_shift(points, bandwidth, exact=exact)
    assert result.labels.dtype == np.int32
    assert_array_equal(np.unique(result.labels), np.arange(len(result.modes)))
    assert (pdist(result.modes) >= bandwidth).all()
    if exact:
        end_points = np.array([trajectory[-1] for trajectory in result.trajectories()])
        assert_array_equal(result.labels, (cdist(end_points, result.modes) < bandwidth).argmax(1))


def test_overlapping_blobs_match_scikit_learn():
    points, _ = make_blobs(3000, centers=[[0, 0], [5, 0], [2, 5]], random_state=0)
    result = pt.cluster.mean_shift(points, 2)
    reference = MeanShift(bandwidth=2, bin_seeding=True)
    assert adjusted_rand_score(result.labels, reference.fit_predict(points)) > 0.98
    assert cdist(result.modes, reference.cluster_centers_).min(1).max() < 0.1


def test_assignment_by_attraction_basin():
    # The tail of the wide cluster is nearer to the mode of the narrow cluster than to its own.
    rng = np.random.default_rng(0)
    points = np.concatenate([rng.triangular(-10, 0, 10, 20_000), rng.normal(12.5, 0.1, 500)])
    true_labels = np.arange(len(points)) >= 20_000
    assert adjusted_rand_score(pt.cluster.mean_shift(points, 2).labels, true_labels) == 1


def test_offset_and_scale_invariance():
    points = create_points(500, 2, seed=3)
    scales = np.array([1e-9, 1e6])
    transformed = pt.cluster.mean_shift((points + 1e8) * scales, 2 * scales)
    assert_array_equal(transformed.labels, pt.cluster.mean_shift(points, 2).labels)


def test_extreme_bandwidths_and_duplicates():
    points = np.repeat(np.arange(300), 70)
    assert len(pt.cluster.mean_shift(points, 1e-20).modes) == 300
    assert_allclose(pt.cluster.mean_shift(points, 1e300).modes, [[149.5]])
    assert_allclose(pt.cluster.mean_shift(np.ones((1000, 2)), 1, exact=True).modes, [[1, 1]])


def test_thread_count_invariance():
    points = create_points(20_000, 3, seed=0)
    expected = pt.cluster.mean_shift(points, 1, threads=1)
    actual = pt.cluster.mean_shift(points, 1)
    assert_array_equal(actual.labels, expected.labels)
    assert_array_equal(actual.modes, expected.modes)


def test_result_copies_points_and_pickles():
    points = np.array([[0.0], [1.0]])
    result = pt.cluster.mean_shift(points, 2)
    points += 50
    unpickled = pickle.loads(pickle.dumps(result))
    assert_allclose(unpickled.density([0.5]), result.densities)
    assert_array_equal(unpickled.trajectories([50]), [[[50]]])
    with pytest.raises(ValueError, match=r"points.*1 dimensions"):
        unpickled.density([[1, 2]])


@pytest.mark.parametrize(
    ("points", "bandwidth", "error_type", "message"),
    [
        ([], 1, ValueError, "points.*empty"),
        (np.zeros((3, 0)), 1, ValueError, "points.*dimensions"),
        (np.zeros((2, 2, 2)), 1, ValueError, "points"),
        ([0, np.nan], 1, ValueError, "points.*finite"),
        (np.ma.masked_equal([0, 1], 1), 1, ValueError, "points.*masked"),
        ([0, 1], 0, ValueError, "bandwidth"),
        ([0, 1], None, TypeError, "bandwidth"),
        ([0, 1], 1e-300, ValueError, "bandwidth"),
        ([0, 1], [1, 1], ValueError, "bandwidth"),
        ([[0, 1]], [[1, 2], [2, 1]], ValueError, "positive definite"),
    ],
)
def test_invalid_arguments(points, bandwidth, error_type, message):
    with pytest.raises(error_type, match=message):
        pt.cluster.mean_shift(points, bandwidth)
