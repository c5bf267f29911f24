"""Mean shift filtering and segmentation, with and without edge guidance."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import partita as pt
from helpers import reference
from helpers.synthetic_images import make_blob_mask, make_voronoi_image


def filter_brute_force(image, spatial_bandwidth, covariance, kernel, max_iter, mask, spacing):
    """Run mean shift from every valid pixel against all others. `image` has its channels last."""
    positions = np.argwhere(mask) * np.divide(spacing, min(spacing)) / spatial_bandwidth
    colors = image[mask]
    mode_positions = positions
    mode_colors = colors
    for _ in range(max_iter):
        spatial_squares = ((mode_positions[:, None] - positions) ** 2).sum(-1)
        differences = mode_colors[:, None] - colors
        range_squares = (differences @ np.linalg.inv(covariance) * differences).sum(-1)
        if kernel == "gaussian":
            gaussian = np.exp(-(spatial_squares + range_squares) / 2)
            weights = np.where(spatial_squares < 9, gaussian, 0)
        else:
            weights = ((spatial_squares < 1) & (range_squares < 1)).astype(float)
        weights /= weights.sum(1, keepdims=True)
        mode_positions = weights @ positions
        mode_colors = weights @ colors
    filtered = np.full(image.shape, np.nan)
    filtered[mask] = mode_colors
    return filtered


def create_step_image(noise_sigma):
    ground_truth = np.tile(np.repeat([1, 2], 30), (40, 1))
    noise = np.random.default_rng(0).normal(0, noise_sigma, (40, 60, 3))
    image = 100 + 40 * ground_truth[..., None] + noise
    return image.astype(np.uint8), ground_truth


@given(
    shape=st.sampled_from([(1, 40), (30, 1), (9, 21), (2, 128), (4, 5, 7)]),
    channel_count=st.integers(1, 5),
    spatial_bandwidth=st.sampled_from([0.4, 1.7, 4.3, 11.1, 1e9]),
    kernel=st.sampled_from(["epanechnikov", "gaussian"]),
    max_iter=st.sampled_from([1, 12]),
    seed=st.integers(0, 999),
)
def test_exact_matches_brute_force(shape, channel_count, spatial_bandwidth, kernel, max_iter, seed):
    rng = np.random.default_rng(seed)
    image = make_voronoi_image(shape, channel_count, seed=seed, noise_sigma=15) + rng.random(
        (*shape, channel_count)
    )
    mask = rng.random(shape) < 0.9
    spacing = rng.choice([1, 2.3], len(shape))
    factor = rng.normal(0, 5, (channel_count, channel_count))
    covariance = factor @ factor.T + 50 * np.eye(channel_count)
    filtered = pt.mean_shift_filter(
        image,
        spatial_bandwidth=spatial_bandwidth,
        range_bandwidth=covariance,
        kernel=kernel,
        exact=True,
        max_iter=max_iter,
        tol=0,
        channel_axis=-1,
        color=False,
        data_range=(0, 200),
        mask=mask,
        spacing=spacing,
    )
    expected = 2 * filter_brute_force(
        image / 2, spatial_bandwidth, covariance, kernel, max_iter, mask, spacing
    )
    # Rounding can move a pixel into or out of the kernel's support.
    assert np.isclose(filtered, expected, atol=0.01, equal_nan=True).mean() > 0.98


@pytest.mark.parametrize("shape", [(150, 270), (20, 40, 45)])
def test_merged_trajectories_approximate_exact(shape):
    image = make_voronoi_image(shape, noise_sigma=5)
    approximate = pt.mean_shift_filter(image, spatial_bandwidth=4, exact=False, channel_axis=-1)
    exact = pt.mean_shift_filter(image, spatial_bandwidth=4, exact=True, channel_axis=-1)
    assert abs(approximate - exact).mean() < 0.25 * abs(image - exact).mean()


@pytest.mark.parametrize("spatial_bandwidth", [40, 300])
def test_row_skipping_approximates_exact(spatial_bandwidth):
    row_values = np.repeat([60, 200, 120], [70, 1, 59])[:, None]
    image = np.uint8(row_values + np.random.default_rng(0).normal(0, 3, (130, 32)))
    approximate = pt.mean_shift_filter(image, spatial_bandwidth=spatial_bandwidth, exact=False)
    exact = pt.mean_shift_filter(image, spatial_bandwidth=spatial_bandwidth, exact=True)
    assert_allclose(approximate, exact, atol=1)


def test_bandwidth_forms_agree():
    image = make_voronoi_image((30, 40), noise_sigma=10)
    for bandwidth, equivalent in ((6, [6, 6, 6]), ([4, 6, 9], np.diag([16, 36, 81]))):
        expected = pt.mean_shift(image, range_bandwidth=bandwidth)
        assert_array_equal(pt.mean_shift(image, range_bandwidth=equivalent), expected)
    rgba = np.dstack([image, np.full((30, 40), 255, np.uint8)])
    expected = pt.mean_shift(image, range_bandwidth=[4, 6, 9])
    for bandwidth in ([4, 6, 9], [4, 6, 9, 1]):
        assert_array_equal(pt.mean_shift(rgba, range_bandwidth=bandwidth), expected)


@pytest.mark.parametrize(("scale", "dtype"), [(1, "u1"), (257, "u2"), (1 / 255, "f4")])
@pytest.mark.parametrize("channel_count", [1, 3, 5])
def test_single_pixel_window_identity(scale, dtype, channel_count):
    image = np.random.default_rng(0).integers(0, 256, (channel_count, 20, 30))
    image[:, 0, :2] = [0, 255]
    image = (image * scale).astype(dtype)
    filtered = pt.mean_shift_filter(image, spatial_bandwidth=1e-30, channel_axis=0)
    assert_allclose(filtered, image, atol=0.01 * scale)


def test_filter_layout_and_nodata():
    image = np.concatenate(
        [make_voronoi_image((20, 30)), np.full((20, 30, 1), 200, np.uint8)], axis=-1
    )
    mask = make_blob_mask((20, 30))
    filtered = pt.mean_shift_filter(pt.Image(np.moveaxis(image, -1, 0), "CYX", mask=mask))
    assert_array_equal(np.isnan(filtered), [~mask] * 4)
    assert_array_equal(filtered[3, mask], 200)
    expected = pt.mean_shift_filter(image[..., :3], mask=mask)
    assert_array_equal(np.moveaxis(filtered[:3], 0, -1), expected)


@pytest.mark.parametrize("segment", [pt.mean_shift, pt.edison])
class TestSegmentation:
    @pytest.mark.parametrize("kernel", ["epanechnikov", "gaussian"])
    @pytest.mark.parametrize("noise_sigma", [0, 3])
    def test_step_edge(self, segment, kernel, noise_sigma):
        image, ground_truth = create_step_image(noise_sigma)
        assert_array_equal(segment(image, kernel=kernel), ground_truth)

    def test_shallow_ramp_single_region(self, segment):
        assert segment(np.tile(np.linspace(0.3, 0.5, 200), (30, 1))).max() == 1

    def test_sphere_in_volume(self, segment):
        sphere = ((np.indices((20, 20, 20)) - 10) ** 2).sum(0) < 36
        volume = 0.3 + 0.3 * sphere + np.random.default_rng(0).normal(0, 0.01, sphere.shape)
        assert_array_equal(segment(volume, channel_axis=None), 1 + sphere)

    @pytest.mark.parametrize("exact", [False, True])
    @pytest.mark.parametrize("channel_count", [9, 30, 200])
    def test_noisy_hyperspectral_image(self, segment, channel_count, exact):
        rng = np.random.default_rng(0)
        ground_truth = 1 + np.indices((30, 60))[1] // 15
        spectra = rng.uniform(500, 3000, (5, channel_count))
        image = spectra[ground_truth] + rng.normal(0, 50, (30, 60, channel_count))
        assert_array_equal(segment(np.uint16(image), channel_axis=-1, exact=exact), ground_truth)

    @settings(max_examples=10)
    @given(min_size=st.integers(0, 2000), seed=st.integers(0, 999))
    def test_min_size_and_connectivity(self, segment, min_size, seed):
        labels = segment(make_voronoi_image((40, 50), seed=seed, noise_sigma=25), min_size=min_size)
        assert np.bincount(labels.ravel())[1:].min() >= min_size
        assert reference.is_connected(labels, 1)

    def test_extreme_bandwidths(self, segment):
        image = make_voronoi_image((20, 30))
        assert segment(image, spatial_bandwidth=1e30, range_bandwidth=1e15).max() == 1
        with pytest.raises(ValueError, match=r"spatial_bandwidth.*downsample"):
            segment(np.zeros((1000, 1000), np.uint8), spatial_bandwidth=1e4)

    @pytest.mark.parametrize(
        ("name", "value", "error_type"),
        [
            *(("spatial_bandwidth", value, ValueError) for value in (0, -1, np.nan, np.inf)),
            ("spatial_bandwidth", "8", TypeError),
            *(("range_bandwidth", value, ValueError) for value in (0, -1, np.nan, 1e300, 1e-300)),
            ("range_bandwidth", "8", TypeError),
            ("range_bandwidth", True, TypeError),
            ("range_bandwidth", [], ValueError),
            ("range_bandwidth", [1, 2], ValueError),
            ("range_bandwidth", np.ones((3, 3)), ValueError),
            ("range_bandwidth", np.tri(3).T, ValueError),
            ("range_bandwidth", np.ones((1, 9)), ValueError),
            ("kernel", "flat", ValueError),
            ("exact", "no", ValueError),
            ("max_iter", 0, ValueError),
            ("tol", -1, ValueError),
            ("min_size", -1, ValueError),
        ],
    )
    def test_invalid_parameters(self, segment, name, value, error_type):
        with pytest.raises(error_type, match=name):
            segment(make_voronoi_image((8, 8)), **{name: value})


def test_zero_edges_match_mean_shift():
    image = make_voronoi_image((40, 50), noise_sigma=12)
    bandwidths = {"spatial_bandwidth": 5, "range_bandwidth": 6}
    labels = pt.edison(image, edges=np.zeros((40, 50)), **bandwidths)
    assert_array_equal(labels, pt.mean_shift(image, **bandwidths))


@pytest.mark.parametrize("edge_width", [1, 3])
def test_edges_split_constant_image(edge_width):
    radius = np.hypot(*(np.indices((60, 60)) - 30))
    labels = pt.edison(np.zeros((60, 60)), edges=(radius >= 15) & (radius < 15 + edge_width))
    assert labels.max() == 2
    assert_array_equal(labels[radius < 15], 2)
    assert_array_equal(labels[radius >= 15 + edge_width], 1)


def test_edge_pixels_have_zero_weight():
    # The middle stripe is within one bandwidth of both sides, so it makes their modes converge.
    image = np.tile(np.repeat([0.4, 0.45, 0.5], [4, 8, 4]), (8, 1))
    options = {"spatial_bandwidth": 30, "range_bandwidth": 6, "edge_threshold": 1, "min_size": 1}
    assert pt.edison(image, edges=np.zeros_like(image), **options).max() == 1
    labels = pt.edison(image, edges=image == 0.45, **options)
    assert labels[0, 0] != labels[0, -1]


@pytest.mark.parametrize("shape", [(50, 300), (30, 50, 50)])
def test_edison_preserves_weak_step(shape):
    projection = np.tensordot([1, 2, 0.5][: len(shape)], np.indices(shape), 1)
    ground_truth = projection > np.median(projection)
    image = 0.5 + 0.035 * ground_truth + np.random.default_rng(0).normal(0, 0.002, shape)
    options = {"spatial_bandwidth": 2, "range_bandwidth": 8, "channel_axis": None}
    assert pt.mean_shift(image, **options).max() == 1
    assert adjusted_rand_score(ground_truth.ravel(), pt.edison(image, **options).ravel()) > 0.8


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("edges", np.full((8, 8), strength)) for strength in (-0.1, 255, np.nan, 1e300)),
        ("edges", np.zeros((4, 16))),
        ("mixture", 2),
        ("edge_threshold", np.nan),
        ("gradient_radius", 0),
        ("gradient_radius", 10**9),
    ],
)
def test_invalid_edge_parameters(name, value):
    with pytest.raises(ValueError, match=name):
        pt.edison(make_voronoi_image((8, 8)), **{name: value})


def test_nodata_edges_are_ignored():
    image = make_voronoi_image((30, 30))
    mask = make_blob_mask((30, 30))
    expected = pt.edison(image, mask=mask, edges=np.where(mask, 0.1, 0))
    assert_array_equal(pt.edison(image, mask=mask, edges=np.where(mask, 0.1, np.nan)), expected)
