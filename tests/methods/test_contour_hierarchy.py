"""`boundaries`, `contour_hierarchy` and `segment`."""

from pathlib import Path

import numpy as np
import pytest
import skimage.data
import skimage.measure
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree
from sklearn.metrics.cluster import contingency_matrix

import partita as pt
from helpers import reference
from helpers.synthetic_images import make_blob_mask, make_voronoi_image

MODEL_PATH = Path(__file__).parents[2] / "models/boundaries.safetensors"

parametrize_detector = pytest.mark.parametrize("detector", ["auto", "untrained"])


def create_halves(shape, values=(40, 210)):
    return np.uint8(values)[np.indices(shape)[-1] * 2 // shape[-1]]


def create_ellipse_labels(side, mean_radius, seed=0):
    """Return disjoint ellipses of random sizes, labeled from 1."""
    y, x = np.indices((side, side))
    labels = np.zeros((side, side), int)
    candidates = np.random.default_rng(seed).uniform(
        [mean_radius, mean_radius, 0.7 * mean_radius, 0.7],
        [side - mean_radius, side - mean_radius, 1.3 * mean_radius, 1],
        (250, 4),
    )
    accepted = np.empty((0, 3))
    for row, column, radius, aspect_ratio in candidates:
        rows, columns, radii = accepted.T
        if (np.hypot(rows - row, columns - column) > radii + radius + 4).all():
            accepted = np.vstack([accepted, (row, column, radius)])
            labels[np.hypot(y - row, (x - column) / aspect_ratio) < radius] = len(accepted)
    return labels


def compute_object_recall(labels, ground_truth):
    """Return the fraction of ground-truth regions that a region matches with an IoU above 0.5."""
    intersections = contingency_matrix(ground_truth.ravel(), labels.ravel())
    unions = intersections.sum(0) + intersections.sum(1, keepdims=True) - intersections
    best_ious = (intersections / unions).max(1)
    return (best_ious > 0.5).mean()


@parametrize_detector
@pytest.mark.parametrize("values", [(0, 255), (90, 130)])
@pytest.mark.parametrize("shape", [(20, 20), (64, 90)])
def test_two_constant_halves(detector, shape, values):
    image = create_halves(shape, values)
    expected = create_halves(shape, (1, 2))
    assert_array_equal(pt.segment(image, detector=detector), expected)
    assert_array_equal(pt.segment(image.T, detector=detector), expected.T)


@parametrize_detector
def test_featureless_image_single_region(detector):
    constant = np.full((90, 120, 3), 140, np.uint8)
    noisy = constant + np.random.default_rng(0).integers(0, 30, constant.shape, np.uint8)
    disk = np.hypot(*np.ogrid[-45:45, -60:60]) < 40
    for image in (constant, noisy):
        assert pt.segment(image, detector=detector).max() == 1
        assert_array_equal(pt.segment(image, mask=disk, detector=detector), disk)


def test_volume_and_multichannel_defaults():
    volume = create_halves((16, 24, 30))
    expected = create_halves(volume.shape, (1, 2))
    assert_array_equal(pt.segment(volume, channel_axis=None), expected)
    assert_array_equal(pt.segment(volume, channel_axis=0), expected[0])
    with pytest.raises(ValueError, match="trained detector"):
        pt.segment(volume, channel_axis=None, detector="trained")


@parametrize_detector
def test_full_resolution_refinement(detector):
    disk = np.hypot(*np.ogrid[-290:310, -370:430]) < 201
    image = np.uint8([[30, 90, 160], [230, 180, 40]])[disk.view(np.uint8)]
    labels = pt.segment(image, 2, working_pixels=20_000, detector=detector)
    assert np.count_nonzero(labels != disk + 1) < 20


@settings(max_examples=25)
@given(
    shape=st.lists(st.integers(1, 14), min_size=2, max_size=3),
    n_segments=st.integers(1, 300),
    is_constant=st.booleans(),
    seed=st.integers(0, 999),
)
def test_exact_region_count(shape, n_segments, is_constant, seed):
    mask = np.random.default_rng(seed).random(shape) < 0.85
    image = make_voronoi_image(shape, seed=seed)
    if is_constant:
        image[:] = 0
    labels = pt.segment(image, n_segments, mask=mask, channel_axis=-1)
    component_count = skimage.measure.label(mask, connectivity=1).max()
    assert labels.max() == min(max(n_segments, component_count), mask.sum())
    assert reference.is_connected(labels, connectivity=1)


@parametrize_detector
def test_boundary_map_step_response(detector):
    image = create_halves((50, 60))
    mask = make_blob_mask((50, 60), nodata_fraction=0.05)
    strength = pt.boundaries(image, mask=mask, detector=detector)
    assert strength.dtype == np.float32
    assert strength.min() == 0
    assert strength.max() <= 1
    assert not strength[~mask].any()
    assert strength[:, 29:31].mean() > 10 * strength[:, :15].mean()
    thinned = pt.boundaries(image, thin=True, detector=detector)
    assert_array_equal(np.count_nonzero(thinned > 0.1, axis=1), 1)


def test_custom_boundary_map_levels():
    boundary_map = np.zeros((30, 150))
    boundary_map[:, 50] = 0.8
    boundary_map[:, 100] = 0.3
    image = np.ones(boundary_map.shape)
    image[0, 0] = np.nan
    hierarchy = pt.contour_hierarchy(image, boundaries=boundary_map)
    assert_allclose(hierarchy.levels, [0.3, 0.8], atol=0.015)
    assert hierarchy.cut(threshold=0.5)[0, [0, 1, 75, 125]].tolist() == [0, 1, 2, 2]


def test_detector_from_model_file(tmp_path):
    image = make_voronoi_image((40, 40))
    assert MODEL_PATH.stat().st_size < 10**6
    assert_array_equal(pt.boundaries(image, detector=MODEL_PATH), pt.boundaries(image))
    truncated_path = tmp_path / "truncated"
    truncated_path.write_bytes(MODEL_PATH.read_bytes()[:5000])
    with pytest.raises(ValueError, match="model"):
        pt.boundaries(image, detector=truncated_path)


@pytest.mark.parametrize(
    ("method", "keywords"),
    [
        (pt.segment, {"n_segments": 0}),
        (pt.segment, {"detector": "canny"}),
        (pt.segment, {"working_pixels": 0}),
        (pt.boundaries, {"thin": "yes"}),
        (pt.contour_hierarchy, {"boundaries": np.zeros((3, 3))}),
        (pt.contour_hierarchy, {"detector": "trained", "boundaries": np.zeros((8, 8))}),
    ],
)
def test_invalid_arguments(method, keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        method(make_voronoi_image((8, 8)), **keywords)


def test_outperforms_gpb_on_bsds(data_directory):
    samples = pt.evaluate.bsds_set(data_directory / "bsds500", "val")[::8]
    ground_truths = [sample.truths() for sample in samples]
    gpb_directory = data_directory / "bsds500/gpb_ucm2/val"
    gpb_ucms = [pt.evaluate.read_result(gpb_directory / f"{sample.name}.mat") for sample in samples]
    hierarchies = [pt.contour_hierarchy(sample.image()) for sample in samples]
    scores = pt.evaluate.bsds(hierarchies, ground_truths, thresholds=19)
    gpb_scores = pt.evaluate.bsds(gpb_ucms, ground_truths, thresholds=19)
    assert scores.boundary.ods > gpb_scores.boundary.ods
    assert scores.covering.ods > gpb_scores.covering.ods


def test_small_high_contrast_objects():
    y, x = np.ogrid[:200, :200]
    disks = np.hypot(y % 25 - 12, x % 25 - 12) < 6
    assert pt.segment(disks).max() == 65


@pytest.mark.parametrize("shape", [(160, 160), (640, 800), (48, 48, 48)])
def test_dense_particles(shape):
    particles = ((np.indices(shape) % 16 - 8) ** 2).sum(0) < 16
    image = np.uint8(60 + 120 * particles + np.random.default_rng(0).normal(0, 5, shape))
    labels = pt.segment(image, channel_axis=None)
    ground_truth = skimage.measure.label(particles)
    assert labels.max() == ground_truth.max() + 1
    assert compute_object_recall(labels, ground_truth) == 1


@pytest.mark.parametrize(
    ("radius", "blur_sigma", "noise_sigma"), [(3.5, 0.6, 4), (6, 1.3, 6), (10, 1, 10)]
)
@pytest.mark.parametrize(
    "encode_image",
    [lambda image: np.uint16(300 + 14 * image), lambda image: 1 - image / 300],
    ids=["uint16", "inverted_float"],
)
def test_nuclei_under_uneven_illumination(radius, blur_sigma, noise_sigma, encode_image):
    rng = np.random.default_rng(1)
    ground_truth = create_ellipse_labels(200, radius)
    intensities = np.r_[50, rng.uniform(120, 190, ground_truth.max())]
    illumination = np.linspace(1, 0.65, 200)
    image = gaussian_filter(intensities[ground_truth], blur_sigma) * illumination
    image += rng.normal(0, noise_sigma, ground_truth.shape)
    labels = pt.segment(encode_image(image))
    assert compute_object_recall(labels, ground_truth) > 0.95
    assert labels.max() < 1.1 * ground_truth.max() + 1


def test_adjacent_voronoi_grains():
    rng = np.random.default_rng(0)
    coordinates = np.argwhere(np.ones((200, 200)))
    _, nearest_centers = KDTree(rng.uniform(0, 200, (150, 2))).query(coordinates)
    ground_truth = nearest_centers.reshape(200, 200)
    image = rng.uniform(30, 220, (150, 3))[ground_truth] + rng.normal(0, 4, (200, 200, 3))
    assert compute_object_recall(pt.segment(np.uint8(image)), ground_truth) > 0.9


@pytest.mark.parametrize("padding_value", [0, 0.2])
def test_particles_with_constant_padding(padding_value):
    y, x = np.indices((200, 200))
    particles = np.hypot(y % 20 - 10, x % 20 - 10) < 5
    image = 0.2 + 0.4 * particles + np.random.default_rng(0).normal(0, 0.06, y.shape)
    labels = pt.segment(np.pad(image, 20, constant_values=padding_value))[20:-20, 20:-20]
    assert compute_object_recall(labels, skimage.measure.label(particles)) == 1


@pytest.mark.parametrize(("side", "n_segments"), [(50, None), (50, 64), (12, None), (90, None)])
def test_checkerboard_squares(side, n_segments):
    rows, columns = np.indices((8 * side, 8 * side)) // side
    labels = pt.segment(np.uint8((rows + columns) % 2 * 255), n_segments)
    assert labels.max() == 64
    assert compute_object_recall(labels, 8 * rows + columns) == 1


def test_blurred_checkerboard_squares():
    assert pt.segment(skimage.data.checkerboard()).max() == 64


def test_weak_boundary_among_dots():
    y, x = np.indices((400, 400))
    image = np.uint8(np.where(x < 200, 180, 220))
    is_dot = (np.hypot(y % 40 - 20, x % 40 - 20) < 8) & (y < 200)
    image[is_dot] = 0
    labels = pt.segment(image)
    assert labels.max() == 52
    assert labels[300, 100] != labels[300, 300]


def test_texture_is_not_oversegmented():
    y, x = np.indices((160, 160))
    stripes = 128 + 60 * np.sin(1.2 * np.where(np.hypot(y - 80, x - 80) < 40, x, y))
    assert pt.segment(np.uint8(stripes)).max() == 2
    assert 25 <= pt.segment(skimage.data.coins()).max() <= 30


@parametrize_detector
@pytest.mark.parametrize("shape", [(240, 300, 3), (32, 32, 3), (150, 150, 6), (150, 150, 1)])
@pytest.mark.parametrize("level_count", [2, 256])
def test_uniform_noise_single_region(detector, shape, level_count):
    noise = np.random.default_rng(0).integers(0, level_count, shape) / (level_count - 1)
    assert pt.segment(noise, detector=detector, channel_axis=-1).max() == 1


@pytest.mark.parametrize("shape", [(1, 200), (5, 200)])
def test_thin_image_uses_untrained_detector(shape):
    image = create_halves(shape)
    assert_array_equal(pt.boundaries(image), pt.boundaries(image, detector="untrained"))
    assert_array_equal(pt.segment(image.T), create_halves(shape, (1, 2)).T)
