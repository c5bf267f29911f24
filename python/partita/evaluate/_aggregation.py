"""Aggregation of per-image counts and scores into the benchmark's ODS, OIS and AP."""

import numpy as np
from numpy.typing import NDArray

from partita.evaluate._curves import BoundaryScores, FloatArray, Point, RegionScores

#: The official benchmark evaluates this many points between consecutive thresholds.
_INTERPOLATION_POINT_COUNT = 100
#: The official benchmark divides the recall axis into this many intervals.
_RECALL_INTERVAL_COUNT = 100


def compute_f_measure(recall: FloatArray, precision: FloatArray) -> FloatArray:
    """Return the harmonic mean of `recall` and `precision`, or 0 where both are 0."""
    return _divide_or_zero(2 * recall * precision, recall + precision)


def compute_recall_precision(counts: NDArray[np.integer]) -> tuple[FloatArray, FloatArray]:
    """Return recall and precision from boundary pixel counts of shape (..., 4).

    The counts are the matched and the total ground truth pixels, followed by the matched and the
    total predicted pixels.
    """
    recall = _divide_or_zero(counts[..., 0], counts[..., 1])
    precision = _divide_or_zero(counts[..., 2], counts[..., 3])
    return recall, precision


def aggregate_boundary_counts(
    counts: NDArray[np.integer], thresholds: FloatArray, *, is_ordered: bool
) -> BoundaryScores:
    """Aggregate counts of shape (images, settings, 4). Only ordered settings are interpolated."""
    dataset_counts = counts.sum(axis=0)
    recall, precision = compute_recall_precision(dataset_counts)
    best_point = _find_best_point(dataset_counts, thresholds, interpolate=is_ordered)

    best_settings = compute_f_measure(*compute_recall_precision(counts)).argmax(axis=1)
    ois_counts = counts[np.arange(len(counts)), best_settings].sum(axis=0)
    ois_recall, ois_precision = compute_recall_precision(ois_counts)

    curve = np.arange(len(recall)) if is_ordered else _find_pareto_frontier(recall, precision)
    return BoundaryScores(
        ods=best_point.f,
        ois=float(compute_f_measure(ois_recall, ois_precision)),
        ap=_compute_average_precision(recall[curve], precision[curve]),
        best=best_point,
        ois_recall=float(ois_recall),
        ois_precision=float(ois_precision),
        recall=recall,
        precision=precision,
        f=compute_f_measure(recall, precision),
        curve=curve,
        images=[
            _find_best_point(image_counts, thresholds, interpolate=is_ordered)
            for image_counts in counts
        ],
    )


def aggregate_region_scores(
    image_scores: FloatArray,
    thresholds: FloatArray,
    *,
    weights: FloatArray | None = None,
    is_lower_better: bool = False,
) -> RegionScores:
    """Aggregate scores of shape (images, settings), with optional `weights` for the images."""
    mean_scores = np.average(image_scores, axis=0, weights=weights)
    sign = -1 if is_lower_better else 1
    best_index = (sign * mean_scores).argmax()
    ois = sign * np.average((sign * image_scores).max(axis=1), weights=weights)
    return RegionScores(
        ods=float(mean_scores[best_index]),
        ois=float(ois),
        threshold=float(thresholds[best_index]),
        values=mean_scores,
        images=image_scores,
    )


def _divide_or_zero(numerator: NDArray[np.number], denominator: NDArray[np.number]) -> FloatArray:
    """Divide by the nonzero denominators. Where one is 0, the numerator is also 0."""
    return np.asarray(numerator / np.where(denominator == 0, 1, denominator), np.float64)


def _find_best_point(
    counts: NDArray[np.integer], thresholds: FloatArray, *, interpolate: bool
) -> Point:
    """Return the point of maximum F-measure, from counts of shape (settings, 4)."""
    points = np.stack([thresholds, *compute_recall_precision(counts)])
    if interpolate and len(thresholds) > 1:
        fractions = np.linspace(0, 1, _INTERPOLATION_POINT_COUNT)
        interpolated = points[:, :-1, None] + np.diff(points)[..., None] * fractions
        points = interpolated.reshape(3, -1)
    f_measures = compute_f_measure(points[1], points[2])
    threshold, recall, precision = points[:, f_measures.argmax()].tolist()
    return Point(threshold, recall, precision, float(f_measures.max()))


def _find_pareto_frontier(recall: FloatArray, precision: FloatArray) -> NDArray[np.intp]:
    """Return the indices of the Pareto-optimal settings, in descending order of recall."""
    order = np.lexsort((-precision, -recall))
    running_max_precision = np.maximum.accumulate(precision[order])
    return order[np.diff(running_max_precision, prepend=-1) > 0]


def _compute_average_precision(recall: FloatArray, precision: FloatArray) -> float:
    unique_recall, first_indices = np.unique(recall, return_index=True)
    if len(unique_recall) < 2:
        return 0.0
    recall_grid = np.arange(_RECALL_INTERVAL_COUNT + 1) / _RECALL_INTERVAL_COUNT
    precisions = np.interp(recall_grid, unique_recall, precision[first_indices], left=0, right=0)
    return float(precisions.sum() / _RECALL_INTERVAL_COUNT)
