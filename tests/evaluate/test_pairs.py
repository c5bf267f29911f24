"""Scores of single label maps and of superpixels, compared with their definitions."""

import numpy as np
import pytest
import scipy.sparse
import skimage.metrics
import sklearn.metrics
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial.distance import cdist

from partita import evaluate


@st.composite
def draw_label_pairs(draw):
    """Draw a prediction, a ground truth and a spacing."""
    shape = draw(array_shapes(min_dims=2, max_dims=3, min_side=1, max_side=6))
    label_maps = arrays(np.int64, shape, elements=st.sampled_from([-3, 0, 1, 2, 2**40]))
    spacings = st.tuples(*[st.sampled_from([1, 2])] * len(shape))
    return draw(label_maps), draw(label_maps), draw(spacings)


def compute_overlaps(prediction, ground_truth):
    """Return the dense contingency table, with one row per ground truth region."""
    return sklearn.metrics.cluster.contingency_matrix(ground_truth.ravel(), prediction.ravel())


def find_boundary_points(labels):
    differences = [
        np.diff(labels, axis=axis, append=labels.take([-1], axis)) for axis in range(labels.ndim)
    ]
    return np.argwhere(np.any(differences, axis=0))


@given(draw_label_pairs())
def test_scores_match_definitions(pair):
    prediction, ground_truth, spacing = pair
    options = {"max_distance": 0.2101, "spacing": spacing}
    scores = evaluate.scores(prediction, ground_truth, **options)

    overlaps = compute_overlaps(prediction, ground_truth)
    true_areas = overlaps.sum(axis=1)
    unions = true_areas[:, None] + overlaps.sum(axis=0) - overlaps
    best_ious = (overlaps / unions).max(axis=1)
    assert scores.covering == pytest.approx(np.average(best_ious, weights=true_areas))
    assert scores.iou == pytest.approx(best_ious.mean())
    assert scores.dice == pytest.approx((2 * best_ious / (1 + best_ious)).mean())
    rand_index = sklearn.metrics.rand_score(ground_truth.ravel(), prediction.ravel())
    assert scores.pri == pytest.approx(rand_index)
    _, true_indices = np.unique(ground_truth, return_inverse=True)
    _, predicted_indices = np.unique(prediction, return_inverse=True)
    entropies = skimage.metrics.variation_of_information(true_indices, predicted_indices)
    assert scores.vi == pytest.approx(entropies.sum(), abs=1e-9)

    predicted_points = np.argwhere(evaluate.boundary_map(prediction)) * spacing
    true_points = np.argwhere(evaluate.boundary_map(ground_truth)) * spacing
    diagonal = np.linalg.norm(np.multiply(prediction.shape, spacing))
    is_candidate = cdist(predicted_points, true_points) <= options["max_distance"] * diagonal
    match_count = (maximum_bipartite_matching(scipy.sparse.csr_array(is_candidate)) >= 0).sum()
    assert scores.precision * len(predicted_points) == pytest.approx(match_count)
    assert scores.recall * len(true_points) == pytest.approx(match_count)
    duplicate_scores = evaluate.scores(prediction, [ground_truth, ground_truth], **options)
    assert duplicate_scores.recall == scores.recall


@given(draw_label_pairs())
def test_superpixel_scores_match_definitions(pair):
    prediction, ground_truth, _ = pair
    scores = evaluate.superpixel_scores(prediction, ground_truth, tolerance=1.5)
    inside_fractions = compute_overlaps(prediction, ground_truth) / prediction.size
    outside_fractions = inside_fractions.sum(axis=0) - inside_fractions
    assert scores.achievable_accuracy == pytest.approx(inside_fractions.max(axis=0).sum())
    leaked_fraction = np.minimum(inside_fractions, outside_fractions).sum()
    assert scores.undersegmentation_error == pytest.approx(leaked_fraction)

    distances = cdist(find_boundary_points(ground_truth), find_boundary_points(prediction))
    is_recalled = (distances <= 1.5).any(axis=1)
    assert scores.boundary_recall == pytest.approx(is_recalled.mean() if len(is_recalled) else 1)


def test_compactness_of_boxes():
    squares = np.kron([[0, 1], [2, 3]], np.ones((3, 3)))
    assert evaluate.compactness(squares) == pytest.approx(np.pi / 4)
    assert evaluate.compactness(np.ones((2, 8, 8)), spacing=(4, 1, 1)) == pytest.approx(np.pi / 6)
    assert evaluate.compactness([[1, 1, 1, 2]]) == pytest.approx(np.pi * (0.75 * 12 / 64 + 1 / 16))


def test_explained_variation_excludes_nodata():
    image, labels = evaluate.fractal((30, 40))
    mask = np.random.default_rng(0).random(labels.shape) < 0.8
    valid_pixels = image[mask].astype(float)
    valid_labels = labels[mask]
    means = np.array([valid_pixels[valid_labels == label].mean(axis=0) for label in valid_labels])
    expected = means.var(axis=0).sum() / valid_pixels.var(axis=0).sum()
    assert evaluate.explained_variation(labels, image, mask=mask) == pytest.approx(expected)


def test_mask_iou_and_dice():
    assert evaluate.iou(np.zeros((2, 2, 2)), np.zeros((2, 2, 2), bool)) == 1
    assert evaluate.dice([[0, 255, 255]], [[0, 0, 1]]) == pytest.approx(2 / 3)
    with pytest.raises(ValueError, match=r"128 and 255.*label="):
        evaluate.iou([[1, 1, 1]], [[0, 128, 255]])
