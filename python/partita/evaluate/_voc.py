"""Scores for Pascal VOC: class IoU and best object overlap."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from partita import _core
from partita._hierarchy import Hierarchy
from partita._input import create_runner
from partita.evaluate._aggregation import aggregate_region_scores
from partita.evaluate._arguments import (
    DEFAULT_THRESHOLD_COUNT,
    expand_thresholds,
    prefix_errors,
    zip_images,
)
from partita.evaluate._bsds import Result
from partita.evaluate._contingency import ContingencyTable
from partita.evaluate._curves import FloatArray, RegionScores
from partita.evaluate._labels import as_label_keys, as_label_map
from partita.plot import _html

VOID_LABEL = 255
#: The name of each class index.
VOC_CLASSES = (
    *("background", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat"),
    *("chair", "cow", "diningtable", "dog", "horse", "motorbike", "person", "pottedplant"),
    *("sheep", "sofa", "train", "tvmonitor"),
)


@dataclass(frozen=True)
class ClassScores:
    """The result of `class_iou`."""

    #: The IoU of each class that occurs in a ground truth or in a result.
    iou: dict[int, float]
    #: The mean IoU over those classes.
    mean: float

    def _repr_html_(self) -> str:
        return _html.format_table([["class", "IoU"], *self.iou.items(), ["mean", self.mean]])


@dataclass(frozen=True, eq=False)
class OverlapScores(RegionScores):
    """The result of `best_overlap`."""

    #: The mean IoU with the best threshold for each object.
    best: float


def class_iou(
    results: Iterable[ArrayLike],
    truths: Iterable[ArrayLike],
    *,
    void: int | None = VOID_LABEL,
    names: Sequence[str] | None = None,
) -> ClassScores:
    """Compute the per-class and the mean intersection over union of a semantic segmentation.

    Parameters
    ----------
    results, truths : iterable of array_like
        The predicted and the ground truth class map of each image, 2-D or 3-D. The background is
        an ordinary class.
    void : int or None
        Pixels with this ground truth label are excluded. In a result, it counts as an error.
    names : sequence of str, optional
        Names of the images, for error messages.

    Returns
    -------
    scores : ClassScores
        The IoU of each class over the pooled pixels of all images, and the mean over the classes.

    Raises
    ------
    ValueError
        If the shapes of a result and its ground truth differ, or every pixel is void.

    See Also
    --------
    iou, best_overlap, voc_set

    Examples
    --------
    >>> import partita as pt
    >>> pt.evaluate.class_iou([[[0, 7, 7, 7]]], [[[0, 0, 7, 255]]])
    ClassScores(iou={0: 0.5, 7: 0.5}, mean=0.5)
    """
    intersections = Counter[int]()
    unions = Counter[int]()
    for name, result, ground_truth in zip_images(results, truths, names):
        with prefix_errors(name):
            table = ContingencyTable.from_label_maps(result, ground_truth, void)
        for true_label, predicted_label, pixel_count in zip(
            map(int, table.true_labels[table.row_indices]),
            map(int, table.predicted_labels[table.column_indices]),
            map(int, table.pixel_counts),
            strict=True,
        ):
            unions[true_label] += pixel_count
            if predicted_label == true_label:
                intersections[true_label] += pixel_count
            else:
                unions[predicted_label] += pixel_count
    classes = [label for label in sorted(unions) if label != void]
    if not classes:
        raise ValueError(f"truths must have a pixel to score, got only the void label {void}")
    ious = {label: intersections[label] / unions[label] for label in classes}
    return ClassScores(ious, sum(ious.values()) / len(ious))


def best_overlap(
    results: Iterable[Result],
    objects: Iterable[ArrayLike],
    *,
    thresholds: int | Sequence[float] = DEFAULT_THRESHOLD_COUNT,
    void: int | None = VOID_LABEL,
    names: Sequence[str] | None = None,
) -> OverlapScores:
    """Compute the average best overlap of objects with the regions of a bottom-up segmentation.

    The best overlap of an object is its maximum IoU with any region.

    Parameters
    ----------
    results : iterable
        For each image, a label map, a list of label maps from a sweep, or a `Hierarchy`.
    objects : iterable of array_like
        The instance mask of each image. Label 0 is the background, which is not scored.
    thresholds : int or sequence of float
        The levels at which a hierarchy is cut, as in `bsds`.
    void : int or None
        Pixels with this label in `objects` are excluded.
    names : sequence of str, optional
        Names of the images, for error messages.

    Returns
    -------
    scores : OverlapScores
        The mean over all objects, at the best threshold for the data set (``.ods``), for each
        image (``.ois``) and for each object (``.best``).

    Raises
    ------
    ValueError
        If the shapes or the numbers of label maps differ, or no image has an object.

    See Also
    --------
    class_iou, voc_set, sweep

    Examples
    --------
    >>> import partita as pt
    >>> pt.evaluate.best_overlap([[[1, 1, 1, 2]]], [[[0, 1, 255, 2]]]).ods
    0.75
    """
    accumulator = OverlapAccumulator(thresholds, void)
    for name, result, object_mask in zip_images(results, objects, names):
        with prefix_errors(name):
            accumulator.add_image(result, object_mask)
    return accumulator.compute_scores()


class OverlapAccumulator:
    """Computes `best_overlap` incrementally, one image at a time."""

    def __init__(self, thresholds: int | Sequence[float], void: int | None = VOID_LABEL) -> None:
        self._cut_thresholds = expand_thresholds(thresholds)
        self._reported_thresholds = self._cut_thresholds
        self._void = void
        #: For each image, the best IoUs in an array of shape (settings, objects).
        self.image_ious: list[FloatArray] = []

    def add_image(self, result: Result, objects: ArrayLike) -> None:
        if isinstance(result, Hierarchy):
            ious = self._compute_hierarchy_ious(result, objects)
        else:
            ious = self._compute_label_map_ious(result, objects)
            self._reported_thresholds = np.arange(1, len(ious) + 1, dtype=np.float64)
        if self.image_ious and len(ious) != len(self.image_ious[0]):
            raise ValueError(
                f"the result must have {len(self.image_ious[0])} label maps as for the first "
                f"image, got {len(ious)}"
            )
        self.image_ious.append(ious)

    def compute_scores(self) -> OverlapScores:
        object_counts = np.array([ious.shape[1] for ious in self.image_ious], np.float64)
        if not object_counts.any():
            raise ValueError("objects must contain an object, got only background or void pixels")
        iou_sums = np.array([ious.sum(axis=1) for ious in self.image_ious])
        mean_ious = iou_sums / object_counts.clip(1)[:, None]
        scores = aggregate_region_scores(
            mean_ious, self._reported_thresholds, weights=object_counts
        )
        best_object_ious = np.hstack(self.image_ious).max(axis=0)
        return OverlapScores(**vars(scores), best=float(best_object_ious.mean()))

    def _compute_label_map_ious(self, result: Any, objects: ArrayLike) -> FloatArray:
        items = result if isinstance(result, np.ndarray) else list(result)
        is_single_map = len(items) == 0 or np.ndim(items[0]) < np.ndim(objects)
        label_maps = [items] if is_single_map else items
        ious = []
        for labels in label_maps:
            table = ContingencyTable.from_label_maps(labels, objects, self._void)
            ious.append(table.compute_best_ious()[table.true_labels != 0])
        return np.array(ious)

    def _compute_hierarchy_ious(self, hierarchy: Hierarchy, objects: ArrayLike) -> FloatArray:
        if len(self._cut_thresholds) == 0:
            raise ValueError("thresholds must contain one or more numbers, got an empty sequence")
        table = ContingencyTable.from_label_maps(hierarchy.leaves, objects, self._void)
        object_mask = as_label_map("the ground truth", objects)
        if self._void is None:
            is_scored = np.ones(object_mask.shape, bool)
        else:
            is_scored = object_mask != self._void
        ious = _core.evaluate.compute_best_overlaps(
            hierarchy._tree,
            self._cut_thresholds.tolist(),
            as_label_keys("the ground truth", object_mask),
            np.ascontiguousarray(is_scored),
            create_runner(),
        )
        return ious[:, table.true_labels != 0]
