"""The Potts model for images and 1-D signals."""

import itertools

import numpy as np
import pytest
import skimage.measure
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import partita as pt
from helpers import reference
from helpers.synthetic_images import make_blob_mask, make_voronoi_image

shapes = st.lists(st.integers(1, 9), min_size=2, max_size=3).map(tuple)
channel_counts = st.integers(1, 3)
random_seeds = st.integers(0, 999)


def compute_step_energy(signal, weights, is_jump, gamma):
    """Return the Potts energy of the best step function with jumps at `is_jump`."""
    energy = gamma * sum(is_jump)
    for indices in np.split(np.arange(len(signal)), np.flatnonzero(is_jump) + 1):
        mean = np.average(signal[indices], 0, weights[indices])
        energy += weights[indices] @ ((signal[indices] - mean) ** 2).sum(1)
    return energy


def label_components(values):
    return reference.relabel_in_raster_order(skimage.measure.label(values))


@given(
    length=st.integers(1, 8), channel_count=channel_counts, gamma=st.floats(0, 3), seed=random_seeds
)
def test_1d_matches_brute_force(length, channel_count, gamma, seed):
    rng = np.random.default_rng(seed)
    signal = rng.integers(0, 4, (length, channel_count)) / 2
    weights = rng.uniform(0.2, 2, length)
    min_energy = min(
        compute_step_energy(signal, weights, is_jump, gamma)
        for is_jump in itertools.product((0, 1), repeat=length - 1)
    )
    fit = pt.potts_1d(signal, gamma, weights=weights)
    energy = pt.potts_1d_energy(signal, fit, gamma, weights=weights)
    assert energy == pytest.approx(min_energy, abs=1e-9)


@given(channel_count=channel_counts, gamma=st.sampled_from([0.3, 3, 10, 100]), seed=random_seeds)
def test_1d_pruning_is_exact(channel_count, gamma, seed):
    rng = np.random.default_rng(seed)
    step_function = rng.normal(size=(4, channel_count)).repeat(75, axis=0)
    signal = step_function + rng.normal(size=(300, channel_count))
    prefix_sums = np.cumulative_sum(signal, axis=0, include_initial=True)
    prefix_squares = np.cumulative_sum(signal**2, axis=0, include_initial=True)
    min_energies = [-gamma]
    for end in range(1, 301):
        lengths = np.arange(end, 0, -1)[:, None]
        sums = prefix_sums[end] - prefix_sums[:end]
        squares = prefix_squares[end] - prefix_squares[:end]
        squared_errors = (squares - sums**2 / lengths).sum(axis=1)
        min_energies.append(gamma + min(min_energies + squared_errors))
    fit = pt.potts_1d(signal, gamma)
    assert pt.potts_1d_energy(signal, fit, gamma) == pytest.approx(min_energies[-1])


def test_1d_nodata_and_large_offset():
    assert_array_equal(pt.potts_1d([np.nan, 1, np.inf, 3, 9, np.nan], 3), [2, 2, 2, 2, 9, 9])
    assert np.isnan(pt.potts_1d([np.nan] * 3, 1)).all()
    assert_array_equal(pt.potts_1d(np.array([0, 2, 9, 9]) + 1e12, 3) - 1e12, [1, 1, 9, 9])


def test_energy_matches_formula():
    rng = np.random.default_rng(0)
    image = rng.random((9, 11, 3))
    restored = rng.integers(0, 2, (9, 11, 3)) / 2
    neighbor_pairs = [
        (restored[1:], restored[:-1]),
        (restored[:, 1:], restored[:, :-1]),
        (restored[1:, 1:], restored[:-1, :-1]),
        (restored[1:, :-1], restored[:-1, 1:]),
    ]
    jump_counts = [(first != second).any(-1).sum() for first, second in neighbor_pairs]
    length = np.repeat([2**0.5 - 1, 1 - 0.5**0.5], 2) @ jump_counts
    expected = ((restored - image) ** 2).sum() + 0.3 * length
    assert pt.potts_energy(image, restored, 0.3) == pytest.approx(expected)


@pytest.mark.parametrize("spacing", [(1, 1), (3, 1), (1, 1, 1), (4, 1, 1), (1, 2, 3)])
def test_planar_boundary_area(spacing):
    ndim = len(spacing)
    # The tolerance allows for the diagonal pairs that are missing along the image border.
    side = 100 if ndim == 2 else 40
    for axis, pixel_size in enumerate(spacing):
        image = np.indices((side,) * ndim)[axis] >= side // 2
        area = pt.potts_energy(image, image, 1, spacing=spacing, channel_axis=None)
        assert area == pytest.approx(side ** (ndim - 1) / pixel_size, rel=0.05)


@given(shape=shapes, channel_count=channel_counts, seed=random_seeds)
def test_extreme_gamma(shape, channel_count, seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 3, (*shape, channel_count), np.uint8)
    mask = rng.random(shape) < 0.7
    restored, labels = pt.potts_fit(image, 0, channel_axis=-1, mask=mask)
    assert_array_equal(restored, np.where(mask[..., None], image, np.nan))
    color_codes = 1 + image @ 3 ** np.arange(channel_count)
    assert_array_equal(labels, label_components(np.where(mask, color_codes, 0)))
    for gamma in (1e6, 1e300):
        labels = pt.potts(image, gamma, channel_axis=-1, mask=mask)
        assert_array_equal(labels, label_components(mask))


@given(shape=shapes, gamma=st.floats(0.001, 1), seed=random_seeds)
def test_result_is_local_minimum(shape, gamma, seed):
    image = make_voronoi_image(shape, 1, seed=seed, noise_sigma=20)[..., 0]
    restored, labels = pt.potts_fit(image, gamma, channel_axis=None)
    assert_allclose(restored, ndimage.mean(image, labels, labels), atol=1e-3)
    energy = pt.potts_energy(image, restored, gamma, channel_axis=None)
    for label_pair in itertools.combinations(range(1, min(labels.max(), 5) + 1), 2):
        is_merged = np.isin(labels, label_pair)
        merged = np.where(is_merged, image[is_merged].mean(), restored)
        assert pt.potts_energy(image, merged, gamma, channel_axis=None) >= energy * (1 - 1e-5)


@pytest.mark.parametrize("shape", [(260, 300), (30, 50, 60)])
def test_recovers_regions_across_slabs(shape):
    clean, ground_truth = pt.evaluate.fractal(shape, 6, contrast=0.8, shading=0, seed=2)
    noisy = clean + np.random.default_rng(0).normal(0, 25, clean.shape)
    options = {"channel_axis": -1, "data_range": (0, 255)}
    restored, labels = pt.potts_fit(noisy, 0.2, **options)
    assert pt.evaluate.scores(labels, ground_truth).covering > 0.98
    clean_energy = pt.potts_energy(noisy, clean, 0.2, **options)
    assert pt.potts_energy(noisy, restored, 0.2, **options) <= clean_energy
    assert_array_equal(pt.potts(noisy, 0.2, threads=1, **options), labels)


@pytest.mark.parametrize("gamma", [0.05, 0.2, 0.5, 1])
def test_ramp_energy_near_1d_optimum(gamma):
    row = np.linspace(0, 1, 240) ** 2
    image = np.tile(row, (120, 1))
    tiled_1d_fit = np.tile(pt.potts_1d(row, gamma), (120, 1))
    restored, _ = pt.potts_fit(image, gamma)
    baseline_energy = pt.potts_energy(image, tiled_1d_fit, gamma)
    assert pt.potts_energy(image, restored, gamma) <= 1.05 * baseline_energy


def test_fit_preserves_layout_and_units():
    rgb = make_voronoi_image((20, 24))
    mask = make_blob_mask((20, 24))
    expected, _ = pt.potts_fit(rgb, mask=mask, data_range=(0, 255))
    rgba = np.dstack([rgb, np.full((20, 24), 9)])
    planar = np.moveaxis(rgba, -1, 0) * 4.0 - 100
    image = pt.Image(planar, "CYX", mask=mask, data_range=(-100, 920))
    restored, _ = pt.potts_fit(image)
    assert expected.dtype == np.float32
    assert restored.dtype == np.float64
    assert_allclose(np.moveaxis(restored[:3], 0, -1), expected * 4 - 100, atol=1e-3)
    assert_array_equal(restored[3], np.where(mask, -64, np.nan))
    expected_energy = pt.potts_energy(rgb, expected, mask=mask)
    assert pt.potts_energy(image, restored) == pytest.approx(expected_energy, rel=1e-5)
    assert_array_equal(pt.potts_fit(np.full((3, 3), -7.5))[0], -7.5)


def test_noisy_multichannel_image():
    image = np.random.default_rng(0).normal(0.3, 0.05, (64, 64, 45))
    image[:, 32:] += 0.4
    assert_array_equal(pt.potts(image, channel_axis=-1), 1 + np.indices((64, 64))[1] // 32)


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: pt.potts(np.eye(3), -1), "gamma"),
        (lambda: pt.potts(np.eye(3), np.nan), "gamma"),
        (lambda: pt.potts_energy(np.eye(3), np.eye(4)), "restored"),
        (lambda: pt.potts_energy(np.eye(3), np.eye(3) * np.nan), "restored"),
        (lambda: pt.potts_1d([], 1), "signal"),
        (lambda: pt.potts_1d([1, 2], 1, weights=[1]), "weights"),
        (lambda: pt.potts_1d([1, 2], 1, weights=[1, -1]), "weight"),
    ],
)
def test_invalid_arguments(invalid_call, message):
    with pytest.raises(ValueError, match=message):
        invalid_call()
