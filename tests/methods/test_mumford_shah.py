"""The Mumford-Shah and total variation models, which share a primal-dual solver."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage.restoration import denoise_tv_chambolle

import partita as pt
from helpers.synthetic_images import make_voronoi_image

shapes = st.lists(st.integers(1, 6), min_size=2, max_size=3).map(tuple)


def build_difference_matrices(mask, spacing):
    """Return the matrix of forward differences between valid pixels, for each axis."""
    indices = np.arange(mask.size).reshape(mask.shape)
    matrices = np.zeros((mask.ndim, mask.size, mask.size))
    for axis, pixel_size in enumerate(spacing):
        pixels = np.delete(indices, -1, axis).ravel()
        next_pixels = np.delete(indices, 0, axis).ravel()
        is_valid_pair = mask.flat[pixels] & mask.flat[next_pixels]
        coefficients = np.where(is_valid_pair, min(spacing) / pixel_size, 0)
        matrices[axis, pixels, pixels] = -coefficients
        matrices[axis, pixels, next_pixels] = coefficients
    return matrices


def smooth_quadratically(image, **keywords):
    smooth, _ = pt.mumford_shah(image, gamma=np.inf, **keywords)
    return smooth


@given(
    shape=shapes, channel_count=st.integers(1, 3), alpha=st.floats(0, 50), seed=st.integers(0, 999)
)
def test_quadratic_case_matches_linear_solve(shape, channel_count, alpha, seed):
    rng = np.random.default_rng(seed)
    image = rng.random((*shape, channel_count))
    valid_fraction = 0.8 if seed % 2 else 1
    mask = rng.random(shape) < valid_fraction
    spacing = rng.uniform(1, 3, len(shape))
    options = {"channel_axis": -1, "mask": mask, "spacing": spacing}
    matrices = build_difference_matrices(mask, spacing)
    laplacian = sum(matrix.T @ matrix for matrix in matrices)
    system_matrix = np.eye(mask.size) + alpha * laplacian
    solution = np.linalg.solve(system_matrix, image.reshape(-1, channel_count))
    smooth, edges = pt.mumford_shah(image, alpha=alpha, gamma=np.inf, tol=1e-8, **options)
    assert not edges.any()
    expected = np.where(mask[..., None], solution.reshape(image.shape), np.nan)
    assert_allclose(smooth, expected, atol=1e-4)

    squared_gradient = ((matrices @ solution) ** 2).sum((0, 2))
    data_term = ((smooth - image)[mask] ** 2).sum()
    energy = pt.mumford_shah_energy(image, smooth, alpha=3, gamma=0.01, **options)
    regularizer = np.minimum(3 * squared_gradient, 0.01).sum()
    assert energy == pytest.approx(data_term + regularizer, abs=1e-3)
    energy = pt.total_variation_energy(image, smooth, 0.2, **options)
    total_variation = np.sqrt(squared_gradient).sum()
    assert energy == pytest.approx(data_term / 2 + 0.2 * total_variation, abs=1e-3)


def test_zero_regularization_is_identity():
    image = make_voronoi_image((12, 14))
    assert_array_equal(pt.mumford_shah(image, gamma=0)[0], image)
    assert_array_equal(pt.total_variation(image, 0), image)


@pytest.mark.parametrize(
    ("shape", "channel_axis"), [((20, 24), None), ((6, 8, 9), None), ((12, 14, 3), -1)]
)
def test_total_variation_matches_skimage(shape, channel_axis):
    image = np.random.default_rng(0).random(shape)
    expected = denoise_tv_chambolle(image, 0.1, eps=0, max_num_iter=1500, channel_axis=channel_axis)
    restored = pt.total_variation(image, coupled=False, tol=1e-5, channel_axis=channel_axis)
    assert_allclose(restored, expected, atol=5e-3)


def test_mostly_constant_image_converges():
    image = np.zeros((300, 300))
    image[20:24, 20:24] = 0.5
    for restore_image in (pt.total_variation, smooth_quadratically):
        expected = restore_image(image[:44, :44], tol=0)
        assert_allclose(restore_image(image)[:44, :44], expected, atol=5e-3)


def test_coupled_duplicate_channels():
    gray = np.random.default_rng(0).random((20, 24))
    restored = pt.total_variation(np.dstack([gray] * 3), 0.1 * 3**0.5)
    assert_allclose(restored[..., 1], pt.total_variation(gray, 0.1), atol=1e-3)


@pytest.mark.parametrize("weight", [1e-300, 1e-9, 1e4, 1e300])
def test_extreme_weights_are_stable(weight):
    image = make_voronoi_image((12, 14))
    mean_color = image.mean((0, 1))
    limit = image if weight < 1 else mean_color
    for restored in (
        pt.total_variation(image, weight),
        pt.mumford_shah(image, alpha=weight)[0],
        smooth_quadratically(image, alpha=weight),
    ):
        assert_allclose(restored.mean((0, 1)), mean_color, atol=0.1)
        assert ((restored - limit) ** 2).sum() <= ((image - limit) ** 2).sum() + 1e-3


def test_recovers_noisy_smooth_regions():
    clean, ground_truth = pt.evaluate.fractal((150, 200), 5, contrast=0.8, shading=0, seed=1)
    shading = 0.1 * np.sin(np.indices(ground_truth.shape).sum(0) / 25)
    clean = clean / 255 + shading[..., None]
    noisy = clean + np.random.default_rng(0).normal(0, 0.05, clean.shape)
    smooth, edges = pt.mumford_shah(noisy, data_range=(0, 1))
    assert pt.evaluate.scores(pt.edge_regions(smooth, edges), ground_truth).covering > 0.95
    baselines = [
        pt.total_variation(noisy, weight, data_range=(0, 1)) for weight in (0.05, 0.1, 0.15, 0.2)
    ]
    baselines += [ndimage.gaussian_filter(noisy, (sigma, sigma, 0)) for sigma in (0.7, 1, 1.5)]
    assert np.std(smooth - clean) < min(np.std(baseline - clean) for baseline in baselines)
    assert_array_equal(pt.mumford_shah(noisy, data_range=(0, 1), threads=1)[0], smooth)


def test_edge_regions_closes_gaps():
    image = np.zeros((20, 30))
    image[:, 15:] = 0.5
    image[:, 24:26] = 1
    edges = np.diff(image, append=image[:, -1:]) != 0
    edges[8:12, 14] = False
    assert_array_equal(pt.edge_regions(image, edges)[9], np.repeat([1, 2, 3, 4], [15, 9, 2, 4]))
    assert pt.edge_regions(image, edges, gap=0).max() == 3


@pytest.mark.parametrize("name", ["alpha", "gamma", "tol", "max_iter"])
def test_negative_arguments(name):
    with pytest.raises(ValueError, match=name):
        pt.mumford_shah(np.eye(3), **{name: -1})
