"""Markov random field labeling and restoration."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import partita as pt
from helpers.synthetic_images import make_blob_mask, make_voronoi_image

PAIRWISE_COSTS = {
    "potts": lambda distance, truncation: distance > 0,
    "linear": np.minimum,
    "quadratic": lambda distance, truncation: np.minimum(distance, truncation) ** 2,
}
priors = st.sampled_from(list(PAIRWISE_COSTS))
random_seeds = st.integers(0, 999)


@given(prior=priors, seed=random_seeds)
def test_energy_matches_formula(prior, seed):
    rng = np.random.default_rng(seed)
    shape = (3, 4, 5)
    spacing = (2, 1, 1)
    costs = rng.random((*shape, 6))
    guide = rng.random((*shape, 2))
    labels = rng.integers(0, 6, shape)
    mask = rng.random(shape) < 0.8
    expected = np.take_along_axis(costs, labels[..., None], -1)[mask].sum()
    for axis, pixel_size in enumerate(spacing):
        label_distances = abs(np.diff(np.where(mask, labels, np.nan), axis=axis))
        squared_contrasts = (np.diff(guide, axis=axis) ** 2).mean(-1)
        edge_weights = np.exp(-squared_contrasts / (2 * 0.4**2)) / pixel_size
        pairwise_costs = edge_weights * PAIRWISE_COSTS[prior](label_distances, 3)
        expected += 0.7 * pairwise_costs[np.isfinite(label_distances)].sum()
    model = {"prior": prior, "weight": 0.7, "truncation": 3, "guide": guide, "contrast": 0.4}
    energy = pt.mrf_labels_energy(costs, labels, mask=mask, spacing=spacing, **model)
    assert energy == pytest.approx(expected, rel=1e-5)


@given(prior=priors, seed=random_seeds)
def test_energy_never_increases(prior, seed):
    rng = np.random.default_rng(seed)
    costs = rng.random((7, 8, 5))
    labels = rng.integers(0, 5, (7, 8))
    model = {"prior": prior, "weight": 0.2, "truncation": 2, "guide": rng.random((7, 8)) / 4}
    for _ in range(3):
        previous_energy = pt.mrf_labels_energy(costs, labels, **model)
        labels = pt.mrf_labels(costs, initial=labels, max_cycles=1, **model)
        assert pt.mrf_labels_energy(costs, labels, **model) <= previous_energy + 1e-6


@pytest.mark.parametrize("prior", PAIRWISE_COSTS)
def test_two_levels_match_brute_force(prior):
    image = np.random.default_rng(1).random((2, 4))
    model = {"prior": prior, "weight": 0.3, "truncation": 0.5}
    candidates = np.reshape(list(itertools.product((0.2, 0.9), repeat=8)), (-1, 2, 4))
    energies = [pt.mrf_restore_energy(image, candidate, **model) for candidate in candidates]
    expected = candidates[np.argmin(energies)]
    assert_allclose(pt.mrf_restore(image, [0.2, 0.9], **model), expected, rtol=1e-6)


@pytest.mark.parametrize("prior", PAIRWISE_COSTS)
def test_extreme_weights(prior):
    image = make_voronoi_image((9, 10), 1)[..., 0]
    assert_array_equal(pt.mrf_restore(image, 6, prior=prior, weight=0), np.round(image / 51) * 51)
    assert np.ptp(pt.mrf_restore(image, 2, prior=prior, weight=1e4)) == 0


def test_per_channel_and_palette_restoration():
    clean = make_voronoi_image((30, 34), noise_sigma=0)
    mask = make_blob_mask((30, 34))
    noise = np.random.default_rng(0).normal(0, 30, clean.shape)
    noisy = np.clip(clean + noise, 0, 255).astype(np.uint8)
    per_channel = pt.mrf_restore(noisy, 8, mask=mask)
    assert_array_equal(per_channel[..., 1], pt.mrf_restore(noisy[..., 1], 8, mask=mask))
    assert_array_equal(np.isfinite(per_channel[..., 0]), mask)
    palette = np.unique(clean.reshape(-1, 3), axis=0)
    restored = pt.mrf_restore(noisy, palette, prior="potts")
    assert (restored == clean).mean() > 0.98
    restored_energy = pt.mrf_restore_energy(noisy, restored, prior="potts", coupled=True)
    clean_energy = pt.mrf_restore_energy(noisy, clean, prior="potts", coupled=True)
    assert restored_energy <= clean_energy


def test_forbidden_labels_and_nodata():
    costs = np.array([[[0, 1], [np.inf, 50], [np.nan, 0], [0, 1]]])
    labels = pt.mrf_labels(costs, weight=5)
    assert_array_equal(labels, [[1, 1, -1, 0]])
    masked_costs = np.ma.masked_equal(np.nan_to_num(costs, nan=7, posinf=np.inf), 7)
    assert_array_equal(pt.mrf_labels(masked_costs, weight=5, initial=labels), labels)
    assert pt.mrf_labels_energy(costs, labels, weight=5) == 51


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"costs": np.zeros((4, 2))}, "costs"),
        ({"costs": np.full((2, 2, 3), np.inf)}, r"cost.*\binf\b"),
        ({"costs": np.zeros((2, 2, 2000))}, "label.*2000"),
        ({"prior": "cubic"}, "prior"),
        ({"weight": -1}, "weight"),
        ({"truncation": np.nan}, "truncation"),
        ({"guide": np.eye(3)}, "guide"),
        ({"guide": np.eye(2), "contrast": 0}, "contrast"),
        ({"initial": np.full((2, 2), 2**32)}, "initial"),
    ],
)
def test_invalid_arguments(keywords, message):
    with pytest.raises(ValueError, match=message):
        pt.mrf_labels(**{"costs": np.zeros((2, 2, 3))} | keywords)
