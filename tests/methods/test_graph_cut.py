"""Seeded graph cuts and their editor."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

import partita as pt
from helpers.disk_images import (
    DISK_IMAGE,
    DISK_MASK,
    DISK_SEEDS,
    compute_center_distances,
    compute_iou,
    render_foreground,
)
from helpers.synthetic_images import make_voronoi_image

DISK_LABELS = np.where(DISK_MASK, 7, 3)


def create_degraded_disk(degradation, side):
    """Return the image of a disk that is hard to separate, two scribbles and the disk's mask."""
    y, x = np.indices((side, side)) * 160 / side
    disk = np.hypot(y - 80, x - 80) < 40
    noise = np.random.default_rng(0).normal(size=disk.shape)
    images_by_degradation = {
        "noise": 100 + 50 * disk + 25 * noise,
        "heavy noise": 100 + 25 * disk + 25 * noise,
        "blurred noise": 100 + ndimage.gaussian_filter(50 * disk + 70 * noise, 0.8),
        "shading": 20 + 1.1 * x + 40 * disk + 2 * noise,
        "stripes": 128 + 60 * np.sin(1.2 * side / 160 * np.where(disk, x, y)) + 3 * noise,
    }
    image = np.uint8(images_by_degradation[degradation].clip(0, 255))
    if degradation == "stripes":
        image = pt.features(image)
    seeds = np.zeros(disk.shape, int)
    seeds[(abs(y - 79.5) < 2) & (abs(x - 79.5) < 20)] = 1
    seeds[(abs(y - 6) < 1.5) & (abs(x - 80) < 70)] = 2
    return image, seeds, disk


@pytest.mark.parametrize("edges_only", [False, True])
def test_preserves_seed_labels(edges_only):
    assert_array_equal(pt.graph_cut(DISK_IMAGE, DISK_SEEDS, edges_only=edges_only), DISK_LABELS)


@pytest.mark.parametrize("shape", [(30, 30), (300, 400), (1, 50), (12, 12, 12)])
def test_constant_image_splits_evenly(shape):
    seeds = np.zeros(shape, int)
    seeds.flat[0] = 1
    seeds.flat[-1] = 2
    labels = pt.graph_cut(np.zeros(shape), seeds, channel_axis=None)
    assert 0.35 < (labels == 1).mean() < 0.65


def test_single_slice_seeds_in_volume():
    ball = compute_center_distances((16, 64, 64), (4, 1, 1)) < 22
    volume = render_foreground(ball, noise_sigma=10)[..., 0]
    seeds = np.zeros(ball.shape, int)
    seeds[8, 32, 26:38] = 1
    seeds[8, 3, 5:60] = 2
    labels = pt.graph_cut(volume, seeds, channel_axis=None, spacing=(4, 1, 1))
    rescaled_labels = pt.graph_cut(volume, seeds, channel_axis=None, spacing=(4e3, 1e3, 1e3))
    assert_array_equal(labels, rescaled_labels)
    assert compute_iou(labels == 1, ball) > 0.98


@pytest.mark.parametrize("side", [160, 500])
@pytest.mark.parametrize(
    "degradation", ["noise", "heavy noise", "blurred noise", "shading", "stripes"]
)
def test_no_leakage_in_degraded_image(degradation, side):
    image, seeds, disk = create_degraded_disk(degradation, side)
    assert compute_iou(pt.graph_cut(image, seeds) == 1, disk) > 0.9


def test_no_leakage_in_noisy_volume():
    ball = compute_center_distances((24, 56, 56), (2, 1, 1)) < 16
    seeds = np.zeros(ball.shape, int)
    seeds[12, 27:29, 20:36] = 1
    seeds[12, 2:4, 4:52] = 2
    volume = render_foreground(ball, contrast=45, noise_sigma=25)[..., 0]
    labels = pt.graph_cut(volume, seeds, channel_axis=None, spacing=(2, 1, 1))
    assert compute_iou(labels == 1, ball) > 0.9


@pytest.mark.parametrize("noise_sigma", [0.05, 0.075, 0.1])
@pytest.mark.parametrize("seed", range(5))
def test_short_scribble_on_noisy_background(noise_sigma, seed):
    y, x = abs(np.indices((100, 100)) - 50)
    cross = (np.minimum(y, x) < 4) & (np.maximum(y, x) < 40)
    seeds = np.zeros(cross.shape, int)
    seeds[49:52, 47:54] = 1
    seeds[4:7, 5:25] = 2
    image = 0.3 + 0.3 * cross + np.random.default_rng(seed).normal(0, noise_sigma, cross.shape)
    assert compute_iou(pt.graph_cut(image, seeds) == 1, cross) > 0.85


def test_multilabel_full_resolution():
    ground_truth = 1 + (compute_center_distances((301, 403)) // 50).astype(int).clip(max=3)
    seeds = np.zeros_like(ground_truth)
    seeds[150] = ground_truth[150]
    image = render_foreground(ground_truth / 4, contrast=160, noise_sigma=2)
    assert_array_equal(pt.graph_cut(image, seeds), ground_truth)


def test_small_object_survives_downsampling():
    disk = compute_center_distances((900, 1000)) < 9
    seeds = np.zeros(disk.shape, int)
    seeds[450, 498:502] = 1
    seeds[430, 480:520] = 2
    assert_array_equal(pt.graph_cut(render_foreground(disk), seeds) == 1, disk)


def test_unseeded_component_uses_appearance():
    mask = np.ones(DISK_MASK.shape, bool)
    mask[:, 60:62] = False
    seeds = DISK_SEEDS.copy()
    seeds[:, 62:] = 0
    seeds[0, 60] = 9
    assert_array_equal(pt.graph_cut(DISK_IMAGE, seeds, mask=mask), np.where(mask, DISK_LABELS, 0))
    with pytest.raises(ValueError, match="seeds"):
        pt.graph_cut(DISK_IMAGE, seeds, mask=seeds == 0)


@pytest.mark.parametrize("seed", range(5))
def test_edges_only_minimum_cut(seed):
    row = np.random.default_rng(seed).integers(0, 256, (1, 12), np.uint8)
    labels = pt.graph_cut(row, [[1] + [0] * 10 + [2]], edges_only=True)
    differences = abs(np.diff(row[0].astype(int)))
    is_cut = np.diff(labels[0]) != 0
    assert differences[is_cut].tolist() == [differences.max()]


@pytest.mark.parametrize("edges_only", [False, True])
def test_editor_edits_undo_and_pickle(edges_only):
    image = make_voronoi_image(DISK_MASK.shape, noise_sigma=20)
    editor = pt.GraphCut(image, DISK_SEEDS, edges_only=edges_only)
    initial_labels = editor.labels
    for points, label in [([(70, 5), (60, 900)], 7), ([(20, 20)], -4), ([(4, 30)], 0)]:
        editor.add_stroke(points, label)
        assert editor.marks[points[0]] == label
        assert_array_equal(editor.labels, pt.graph_cut(image, editor.marks, edges_only=edges_only))
    image[:] = 0
    for instance in (pickle.loads(pickle.dumps(editor)), editor):
        assert_array_equal(instance.undo().undo().undo().undo().labels, initial_labels)
