"""GrabCut, border matting and the cutout command."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

import partita as pt
from helpers.cli_runner import run_cli
from helpers.disk_images import (
    DISK_IMAGE,
    DISK_MASK,
    DISK_SEEDS,
    compute_center_distances,
    compute_iou,
    render_foreground,
)
from helpers.synthetic_images import make_blob_mask, make_voronoi_image

LOOSE_BOX = (10, 20, 70, 80)
TIGHT_BOX = (15, 25, 65, 75)
DISK_TRIMAP = np.select([DISK_SEEDS == 7, DISK_SEEDS == 3], [1, 2])


def test_box_and_image_variants():
    fractional_box = (9.5, 19.2, 70.1, 80.9)
    out_of_bounds_box = (-20, 20, 70, 500)
    full_image_box = (0, 0, 80, 100)
    for box in (LOOSE_BOX, fractional_box, out_of_bounds_box, full_image_box, TIGHT_BOX):
        assert_array_equal(pt.grabcut(DISK_IMAGE, box), DISK_MASK)
    for image in (
        DISK_IMAGE[..., 0],
        DISK_IMAGE * np.uint16(257),
        DISK_IMAGE / 255,
        np.tile(DISK_IMAGE, 6),
    ):
        channel_axis = 2 if image.ndim > 2 else None
        assert_array_equal(pt.grabcut(image, LOOSE_BOX, channel_axis=channel_axis), DISK_MASK)
    ball = compute_center_distances((60, 70, 80)) < 25
    foreground = pt.grabcut(render_foreground(ball), (1, 2, 3, 59, 68, 77), channel_axis=-1)
    assert_array_equal(foreground, ball)


def test_thin_structure_survives_downsampling():
    expected = compute_center_distances((900, 1000)) < 200
    expected[450, 100:500] = True
    assert_array_equal(pt.grabcut(render_foreground(expected), (230, 80, 670, 720)), expected)


def test_nodata_and_thread_invariance():
    image = make_voronoi_image((300, 400), noise_sigma=15).astype(np.float32)
    box = (20, 30, 280, 350)
    mask = make_blob_mask((300, 400), nodata_fraction=0.1)
    foreground = pt.grabcut(image, box, mask=mask)
    assert foreground.any()
    assert not foreground[~mask].any()
    for fill_value, threads in itertools.product((np.nan, 65535), (1, None)):
        filled_image = np.where(mask[..., None], image, fill_value)
        assert_array_equal(pt.grabcut(filled_image, box, mask=mask, threads=threads), foreground)
    assert not pt.grabcut(np.full((9, 9), np.nan), (1, 1, 8, 8)).any()


@pytest.mark.parametrize("contrast", [0, 3, 8])
def test_tightness_prior_at_low_contrast(contrast):
    foreground = pt.grabcut(render_foreground(DISK_MASK, contrast, noise_sigma=10), TIGHT_BOX)
    rows, columns = np.nonzero(foreground)
    assert min(np.ptp(rows), np.ptp(columns)) >= 39
    assert compute_iou(foreground, DISK_MASK) > 0.7


def test_small_object_in_loose_box():
    small_disk = compute_center_distances(DISK_MASK.shape) < 10
    assert_array_equal(pt.grabcut(render_foreground(small_disk), LOOSE_BOX), small_disk)


def test_trimap_and_corrections():
    assert_array_equal(pt.grabcut(DISK_IMAGE, trimap=DISK_TRIMAP), DISK_MASK)
    two_disks = np.hstack([DISK_MASK, DISK_MASK])
    editor = pt.GrabCut(render_foreground(two_disks), (10, 20, 70, 180))
    assert_array_equal(editor.mask, two_disks)
    editor.add_stroke([(40, 140), (40, 160)], editor.BACKGROUND)
    assert not editor.mask[editor.marks == editor.BACKGROUND].any()
    assert_array_equal(editor.mask[:, :100], DISK_MASK)
    assert_array_equal(pickle.loads(pickle.dumps(editor)).undo().mask, two_disks)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "box"),
        ({"box": (5, 5, 5, 9)}, "box"),
        ({"box": (90, 0, 99, 9)}, "box"),
        ({"box": (0, 0, np.nan, 9)}, "box"),
        ({"trimap": DISK_SEEDS}, "trimap"),
        ({"trimap": DISK_SEEDS.T}, "trimap"),
        ({"box": LOOSE_BOX, "smoothness": np.nan}, "smoothness"),
    ],
)
def test_invalid_arguments(keywords, message):
    with pytest.raises(ValueError, match=message):
        pt.grabcut(DISK_IMAGE, **keywords)


def test_editor_rejects_invalid_labels():
    with pytest.raises(ValueError, match="got 7 in trimap"):
        pt.GrabCut(DISK_IMAGE, trimap=DISK_SEEDS)
    editor = pt.GrabCut(DISK_IMAGE, LOOSE_BOX)
    with pytest.raises(ValueError, match="got 7 in marks"):
        editor.add_marks(DISK_SEEDS)
    with pytest.raises(ValueError, match="got -1 in label"):
        editor.add_stroke([(40, 50)], -1)
    assert not editor.marks.any()


@pytest.mark.parametrize("blur_sigma", [0, 0.7, 1.5])
def test_matting_recovers_alpha(blur_sigma):
    expected = ndimage.gaussian_filter(DISK_MASK.astype(float), blur_sigma)
    alpha = pt.matte(render_foreground(expected, noise_sigma=2), DISK_MASK)
    errors = abs(alpha - expected)
    is_near_boundary = abs(compute_center_distances(DISK_MASK.shape) - 25) < 3
    assert errors[is_near_boundary].mean() < 0.03
    assert errors[~is_near_boundary].max() < 0.1


def test_cutout_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pt.io.write_picture("in.png", DISK_IMAGE)
    pt.io.write("strokes.png", DISK_TRIMAP)
    for seed_arguments in (["--box", "10,20,70,80"], ["--strokes", "strokes.png"]):
        run_cli("cutout in.png -o out.png", *seed_arguments)
        cutout = pt.io.read("out.png")
        assert compute_iou(cutout.mask, DISK_MASK) > 0.9
        assert_array_equal(cutout.array[30:50, 40:60], DISK_IMAGE[30:50, 40:60])
    for invalid_output in ("in.png", "strokes.png", "out.jpg"):
        result = run_cli("cutout in.png --strokes strokes.png -o", invalid_output, exit_code=1)
        assert invalid_output in result.stderr
