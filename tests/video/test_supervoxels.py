"""Supervoxels of full clips and of streams, and optical flow."""

import itertools
import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import partita as pt

UNSMOOTHED_FELZENSZWALB = partial(pt.felzenszwalb_hierarchy, sigma=0)
METHODS = ["swa", UNSMOOTHED_FELZENSZWALB]


def create_moving_blocks(frame_count=12):
    """Return a clip and its labels: block 2 moves throughout, and block 3 is in frames 5 to 8."""
    t, y, x = np.indices((frame_count, 32, 48))
    labels = 1 + ((abs(y - 8) < 5) & (abs(x - 8 - t) < 6))
    labels[(abs(y - 23) < 5) & (abs(x - 30) < 8) & (t >= 5) & (t < 9)] = 3
    palette = np.uint8([[0, 0, 0], [30, 30, 30], [250, 40, 40], [240, 240, 240]])
    return palette[labels], labels


def create_texture(shape, seed=0):
    smoothed = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), 1.5)
    return (smoothed - smoothed.min()) / np.ptp(smoothed)


def collect_stream(*args, **keywords):
    return np.stack(list(pt.video.stream(*args, **keywords)))


CLIP, GROUND_TRUTH = create_moving_blocks()


@pytest.mark.parametrize("method", ["swa", "felzenszwalb_hierarchy"])
def test_clip_matches_volume_segmentation(method):
    clip = create_texture((5, 20, 24, 3))
    expected = getattr(pt, method)(clip, channel_axis=-1, spacing=(2, 1, 1)).cut(4)
    assert_array_equal(pt.video.supervoxels(clip, 4, method=method, spacing=(2, 1, 1)), expected)
    assert_array_equal(collect_stream(clip, 4, method=method, spacing=(2, 1, 1)), expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("window", "overlap"), [(1, 1), (3, 1), (5, 1), (2, 4), (50, 1)])
def test_objects_keep_distinct_labels(method, window, overlap):
    labels = collect_stream(CLIP, 3, method=method, window=window, overlap=overlap)
    for block in (GROUND_TRUTH == 2, GROUND_TRUTH == 3):
        assert_array_equal(np.isin(labels, labels[block]), block)
        assert set(labels[block]) & set(labels[8][block[8]]) & set(labels[5][block[5]])
    assert set(labels[0][GROUND_TRUTH[0] == 2]) & set(labels[-1][GROUND_TRUTH[-1] == 2])


@pytest.mark.parametrize("noise_sigma", [0, 1, 3])
@pytest.mark.parametrize("is_masked", [False, True])
def test_smoothing_preserves_sharp_boundaries(noise_sigma, is_masked):
    clip = CLIP + np.random.default_rng(0).normal(0, noise_sigma, CLIP.shape)
    mask = np.ones(GROUND_TRUTH.shape, bool)
    if is_masked:
        mask[:, :2] = False
    labels = pt.video.supervoxels(clip, 3, mask=mask, color=True, data_range=(0, 255))
    assert_array_equal(labels, np.where(mask, GROUND_TRUTH, 0))


def test_source_types_agree(tmp_path):
    clip = np.uint8(255 * create_texture((11, 16, 20, 3)))
    for index, frame in enumerate(clip):
        pt.io.write_picture(tmp_path / f"frame{index}.png", frame)
    expected = collect_stream(clip, 6, window=4)
    image = pt.Image(np.moveaxis(clip, -1, 0), "CTYX")
    for source in (tmp_path, str(tmp_path), list(clip), iter(clip), image, np.asfortranarray(clip)):
        assert_array_equal(collect_stream(source, 6, window=4), expected)
    planar_clip = np.moveaxis(clip, -1, 1)
    assert_array_equal(collect_stream(planar_clip, 6, window=4, channel_axis=1), expected)
    assert_array_equal(collect_stream(clip, 6, window=4, threads=1), expected)


@settings(max_examples=25)
@given(
    shape=st.tuples(*[st.integers(1, 12)] * 3),
    n_segments=st.integers(1, 9),
    window=st.integers(1, 4),
    seed=st.integers(0, 99),
)
def test_stream_label_invariants(shape, n_segments, window, seed):
    """Labels are consecutive, at most `n_segments` per window, and never reused."""
    clip = np.random.default_rng(seed).random(shape)
    method = partial(pt.swa, leaf_size=1)
    labels = collect_stream(clip, n_segments, window=window, method=method, channel_axis=None)
    assert (labels.shape, labels.dtype) == (shape, np.int32)
    assert_array_equal(np.unique(labels), np.arange(labels.max()) + 1)
    for start in range(0, shape[0], window):
        assert len(np.unique(labels[start : start + window])) <= n_segments
    for label in range(1, labels.max() + 1):
        frame_indices = np.flatnonzero((labels == label).any(axis=(1, 2)))
        assert (np.diff(frame_indices // window) <= 1).all()


@pytest.mark.parametrize("seed", range(4))
def test_noisy_static_scene_stability(seed):
    noise = np.random.default_rng(seed).normal(0, 0.01, (24, 40, 40))
    labels = collect_stream(create_texture((40, 40), seed) + noise, 12, window=4)
    assert labels.max() <= 18
    assert np.mean(labels[3] == labels[-1]) > 0.6


@pytest.mark.parametrize("flow", [np.False_, np.True_])
def test_flow_accepts_numpy_bool(flow):
    clip = create_texture((4, 26, 30))
    expected = pt.video.supervoxels(clip, 5, flow=bool(flow))
    assert_array_equal(pt.video.supervoxels(clip, 5, flow=flow), expected)
    expected = collect_stream(clip, 5, flow=bool(flow))
    assert_array_equal(collect_stream(clip, 5, flow=flow), expected)


@pytest.mark.parametrize("flow", [False, True])
def test_nodata_is_ignored(flow):
    clip = create_texture((9, 26, 30))
    mask = np.ones(clip.shape, bool)
    mask[:, :, 10] = False
    mask[3:6] = False
    clip_with_outliers = np.where(mask, clip, 1e6)
    labels = collect_stream(clip_with_outliers, 1, mask=mask, window=3, flow=flow)
    assert_array_equal(labels > 0, mask)
    assert labels.max() == 4
    expected = collect_stream(clip_with_outliers, 7, mask=mask, window=2, flow=flow)
    for equivalent in (np.where(mask, clip, np.nan), np.ma.array(clip, mask=~mask)):
        assert_array_equal(collect_stream(equivalent, 7, window=2, flow=flow), expected)
    labels = collect_stream(clip, 3, mask=mask[0])
    assert_array_equal(labels > 0, np.broadcast_to(mask[0], clip.shape))


def test_windows_share_data_range():
    clip = np.uint16(create_texture((12, 20, 20)) * np.linspace(0, 4000, 12)[:, None, None])
    expected = collect_stream(iter(clip), 5, window=3, data_range=(0, clip.max()))
    assert_array_equal(collect_stream(clip, 5, window=3), expected)


def test_stream_memory_is_bounded():
    def measure_peak_bytes(frame_count):
        tracemalloc.start()
        frames = itertools.islice(itertools.cycle(CLIP), frame_count)
        stream = pt.video.stream(frames, 3, window=12, method=UNSMOOTHED_FELZENSZWALB)
        assert sum(1 for _ in stream) == frame_count
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_bytes(240) < 1.5 * measure_peak_bytes(36)


def test_progress_is_monotonic():
    fractions = []
    collect_stream(CLIP, 3, window=5, progress=fractions.append)
    assert fractions == sorted(fractions)
    assert fractions[-1] == pytest.approx(1)


@pytest.mark.parametrize("shift", [(0, 0), (1.5, -0.5), (-4, 7)])
def test_optical_flow_recovers_translation(shift):
    blocks = create_texture((15, 19), 1).repeat(8, 0).repeat(8, 1)[:, :150]
    frame = create_texture((120, 150)) + blocks
    flow = pt.video.optical_flow(frame, ndimage.shift(frame, shift, mode="mirror"))
    assert np.abs(flow[20:-20, 20:-20] - shift).mean() < 0.15


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (2, 2), (30, 40)])
def test_constant_frames_zero_flow(shape):
    assert_allclose(pt.video.optical_flow(np.ones(shape), np.ones(shape)), np.zeros((*shape, 2)))


@pytest.mark.parametrize("method", METHODS)
def test_flow_separates_equal_colors(method):
    clip = np.zeros_like(CLIP)
    expected = np.where(GROUND_TRUTH == 2, 2, 1)
    flow = np.stack([np.zeros_like(expected), 9 * expected], axis=-1)
    assert_array_equal(pt.video.supervoxels(clip, 2, method=method, flow=flow), expected)
    assert_array_equal(collect_stream(clip, 2, method=method, flow=iter(flow), window=4), expected)
    flow_fields = iter(flow)
    labels = pt.video.supervoxels(clip, 2, method=method, flow=lambda _, __: next(flow_fields))
    assert_array_equal(labels, [*expected[:-1], expected[-2]])
    assert_array_equal(pt.video.supervoxels(clip, 2, method=method, flow=flow[:-1]), labels)


@pytest.mark.parametrize(
    ("video", "keywords", "error_type", "message"),
    [
        (CLIP[0], {}, ValueError, "one image"),
        (np.zeros((3, 8, 8, 6)), {}, ValueError, "ambiguous"),
        ([], {}, ValueError, "no frames"),
        (7, {}, TypeError, "video must be .*, got 7"),
        ([CLIP[0], CLIP[0, 1:]], {}, ValueError, r"frame 1 .* got uint8 with shape \(31,"),
        (iter([np.zeros((4, 4))]), {}, ValueError, "data_range"),
        (CLIP, {"n_segments": 0}, ValueError, "n_segments"),
        (CLIP, {"window": 0}, ValueError, "window"),
        (CLIP, {"method": "kmeans"}, ValueError, "method .*'kmeans'"),
        (CLIP, {"method": pt.felzenszwalb}, TypeError, "must return a Hierarchy"),
        (CLIP, {"theta": 1}, TypeError, "theta"),
        (CLIP, {"mask": GROUND_TRUTH[1:]}, ValueError, "mask .* got only 11"),
        (CLIP[1:], {"mask": GROUND_TRUTH}, ValueError, "mask .* 11 frames, got 12"),
        (CLIP, {"flow": np.zeros((10, 32, 48, 2))}, ValueError, "flow .* got only 10"),
        (CLIP, {"flow": np.zeros((13, 32, 48, 2))}, ValueError, "more fields"),
        (CLIP, {"flow": np.zeros((12, 2, 32, 48))}, ValueError, "flow field must have shape"),
        (CLIP, {"flow": True, "flow_weight": np.nan}, ValueError, "flow_weight"),
    ],
)
def test_invalid_arguments(video, keywords, error_type, message):
    with pytest.raises(error_type, match=message):
        collect_stream(video, **keywords)
