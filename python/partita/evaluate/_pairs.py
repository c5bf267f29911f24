"""Scores of a single 2-D or 3-D label map."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks, _core
from partita._input import ImageLike, create_runner, prepare_image
from partita._keywords import ImageOptions, Progress, takes_image, takes_runner
from partita.evaluate._aggregation import compute_f_measure, compute_recall_precision
from partita.evaluate._bsds import MAX_DISTANCE
from partita.evaluate._contingency import ContingencyTable
from partita.evaluate._curves import format_fields_table
from partita.evaluate._labels import (
    GroundTruths,
    LabelKeys,
    as_ground_truth_keys,
    as_label_keys,
    as_label_map,
)


@dataclass(frozen=True)
class PairScores:
    """The result of `scores`. Every score is invariant to the numbering of the regions."""

    #: Precision, recall and F-measure of the boundary pixels, which are matched one to one.
    precision: float
    recall: float
    f: float
    #: The segmentation covering of the ground truth regions by the predicted regions.
    covering: float
    #: The probabilistic Rand index.
    pri: float
    #: The variation of information, in bits. Lower is better.
    vi: float
    #: The mean over the ground truth regions of their maximum IoU with a predicted region.
    iou: float
    #: The same mean of the Dice coefficient.
    dice: float

    def _repr_html_(self) -> str:
        return format_fields_table(self)


@dataclass(frozen=True)
class SuperpixelScores:
    """The result of `superpixel_scores`. Each score is the mean over the ground truths."""

    #: The fraction of ground truth boundary pixels with a superpixel boundary within the tolerance.
    boundary_recall: float
    #: Neubert and Protzel's definition: the sum, over each superpixel and each ground truth region
    #: that it overlaps, of the smaller of its areas inside and outside the region, as a fraction
    #: of the image. Lower is better.
    undersegmentation_error: float
    #: The fraction of correct pixels if each superpixel takes its majority ground truth label.
    achievable_accuracy: float

    def _repr_html_(self) -> str:
        return format_fields_table(self)


@takes_runner
def scores(
    labels: ArrayLike,
    truths: GroundTruths,
    *,
    max_distance: float = MAX_DISTANCE,
    spacing: Sequence[float] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> PairScores:
    """Compute the boundary and region scores of the Berkeley benchmark for one label map.

    Parameters
    ----------
    labels : array_like of shape (H, W) or (D, H, W)
        Predicted label map.
    truths : array_like, or list of array_like
        One or more ground truth label maps with the shape of `labels`.
    max_distance : float
        Maximum distance between matched boundary pixels, as a fraction of the image diagonal.
    spacing : sequence of float, optional
        Size of a pixel along each axis.

    Returns
    -------
    scores : PairScores
        Boundary precision, recall and F-measure, and covering, PRI, VI, IoU and Dice.

    Raises
    ------
    ValueError
        If the shapes differ, or a label is not an integer.

    See Also
    --------
    bsds, superpixel_scores, iou

    Examples
    --------
    >>> import partita as pt
    >>> scores = pt.evaluate.scores([[5, 5, 5, 0]], [[1, 1, 2, 2]])
    >>> round(scores.covering, 3), scores.pri
    (0.583, 0.5)
    """
    predicted_keys, all_true_keys = _encode_pair(labels, truths)
    (boundary_counts,), (region_scores,), _ = _core.evaluate.score_labels(
        [predicted_keys],
        all_true_keys,
        _check_spacing(spacing, predicted_keys.ndim),
        _checks.check_float("max_distance", max_distance),
        create_runner(threads, progress),
    )
    recall, precision = compute_recall_precision(np.array(boundary_counts))
    covering, _, pri, vi = region_scores
    tables = (ContingencyTable.from_label_maps(predicted_keys, keys) for keys in all_true_keys)
    best_ious = np.concatenate([table.compute_best_ious() for table in tables])
    return PairScores(
        precision=float(precision),
        recall=float(recall),
        f=float(compute_f_measure(recall, precision)),
        covering=covering,
        pri=pri,
        vi=vi,
        iou=float(best_ious.mean()),
        dice=float(_convert_iou_to_dice(best_ious).mean()),
    )


def iou(mask: ArrayLike, truth: ArrayLike, *, label: int | None = None) -> float:
    """Compute the intersection over union (Jaccard index) of two masks.

    Parameters
    ----------
    mask, truth : array_like of shape (H, W) or (D, H, W)
        Predicted and ground truth masks. Each has 0 for the background, and one other value.
    label : int, optional
        Treat the arrays as label maps, and compare the pixels that have this label.

    Returns
    -------
    iou : float
        From 0 to 1. Two empty masks score 1.

    Raises
    ------
    ValueError
        If the shapes differ, or a mask has several nonzero values and `label` is None.

    See Also
    --------
    dice, class_iou

    Examples
    --------
    >>> import partita as pt
    >>> pt.evaluate.iou([[0, 255, 255, 255]], [[True, True, True, False]])
    0.5
    """
    true_mask = _select_foreground("truth", truth, label)
    predicted_mask = _select_foreground("mask", mask, label, true_mask.shape)
    intersection_area = int(np.count_nonzero(predicted_mask & true_mask))
    union_area = int(np.count_nonzero(predicted_mask | true_mask))
    return intersection_area / union_area if union_area else 1.0


def dice(mask: ArrayLike, truth: ArrayLike, *, label: int | None = None) -> float:
    """Compute the Dice coefficient of two masks.

    Parameters
    ----------
    mask, truth : array_like of shape (H, W) or (D, H, W)
        Predicted and ground truth masks. Each has 0 for the background, and one other value.
    label : int, optional
        Treat the arrays as label maps, and compare the pixels that have this label.

    Returns
    -------
    dice : float
        ``2 * IoU / (1 + IoU)``, from 0 to 1. Two empty masks score 1.

    Raises
    ------
    ValueError
        If the shapes differ, or a mask has several nonzero values and `label` is None.

    See Also
    --------
    iou

    Examples
    --------
    >>> import partita as pt
    >>> pt.evaluate.dice([[1, 2, 2, 2]], [[1, 1, 1, 2]], label=2)
    0.5
    """
    return float(_convert_iou_to_dice(iou(mask, truth, label=label)))


@takes_runner
def boundary_map(labels: ArrayLike, *, threads: int | None = None) -> NDArray[np.bool_]:
    """Find the boundary pixels of a label map, as `bsds` and `scores` define them.

    Parameters
    ----------
    labels : array_like of shape (H, W) or (D, H, W)
        Label map.

    Returns
    -------
    boundaries : ndarray of bool, with the shape of `labels`
        True at the pixels that take part in the boundary matching.

    Examples
    --------
    >>> import partita as pt
    >>> pt.evaluate.boundary_map([[1, 1, 2]])
    array([[False,  True, False]])
    """
    return _core.evaluate.compute_boundary_map(
        as_label_keys("labels", labels), create_runner(threads)
    )


def superpixel_scores(
    labels: ArrayLike,
    truths: GroundTruths,
    *,
    tolerance: float = 2,
    spacing: Sequence[float] | None = None,
) -> SuperpixelScores:
    """Compute the boundary recall, undersegmentation error and achievable accuracy of superpixels.

    Parameters
    ----------
    labels : array_like of shape (H, W) or (D, H, W)
        Superpixels or supervoxels.
    truths : array_like, or list of array_like
        One or more ground truth label maps with the shape of `labels`.
    tolerance : float
        Maximum distance at which a ground truth boundary pixel is recalled, in pixels of the finest
        axis.
    spacing : sequence of float, optional
        Size of a pixel along each axis.

    Returns
    -------
    scores : SuperpixelScores
        The mean of each score over the ground truths.

    Raises
    ------
    ValueError
        If the shapes differ, or a label is not an integer.

    See Also
    --------
    compactness, explained_variation : Superpixel scores that need no ground truth.

    Examples
    --------
    >>> import partita as pt
    >>> pt.evaluate.superpixel_scores([[1, 1, 1, 2]], [[1, 1, 2, 2]])
    SuperpixelScores(boundary_recall=1.0, undersegmentation_error=0.5, achievable_accuracy=0.75)
    """
    predicted_keys, all_true_keys = _encode_pair(labels, truths)
    spacing = _check_spacing(spacing, predicted_keys.ndim)
    tolerance = _checks.check_float("tolerance", tolerance)
    all_scores = []
    for true_keys in all_true_keys:
        table = ContingencyTable.from_label_maps(predicted_keys, true_keys)
        outside_areas = table.predicted_areas[table.column_indices] - table.pixel_counts
        leaked_areas = np.minimum(table.pixel_counts, outside_areas)
        undersegmentation_error = leaked_areas.sum() / predicted_keys.size
        majority_areas = np.zeros(len(table.predicted_labels))
        np.maximum.at(majority_areas, table.column_indices, table.pixel_counts)
        achievable_accuracy = majority_areas.sum() / predicted_keys.size
        boundary_recall = _core.evaluate.compute_boundary_recall(
            predicted_keys, true_keys, spacing, tolerance, create_runner()
        )
        all_scores.append((boundary_recall, undersegmentation_error, achievable_accuracy))
    return SuperpixelScores(*np.mean(all_scores, axis=0).tolist())


def compactness(labels: ArrayLike, *, spacing: Sequence[float] | None = None) -> float:
    """Compute the area-weighted mean isoperimetric quotient of the regions.

    Parameters
    ----------
    labels : array_like of shape (H, W) or (D, H, W)
        Label map.
    spacing : sequence of float, optional
        Size of a pixel along each axis.

    Returns
    -------
    compactness : float
        The mean over pixels of their region's quotient: 4πA/P² in 2-D, and 36πV²/S³ in 3-D.

    See Also
    --------
    superpixel_scores, explained_variation

    Notes
    -----
    Perimeters are measured along pixel edges, so a square scores π/4 and a cube π/6.

    References
    ----------
    .. [1] A. Schick, M. Fischer and R. Stiefelhagen, "Measuring and evaluating the compactness of
           superpixels", ICPR, 2012.

    Examples
    --------
    >>> import partita as pt
    >>> round(pt.evaluate.compactness([[1, 1], [1, 1]]), 4)
    0.7854
    """
    label_keys = as_label_keys("labels", labels)
    spacing = _check_spacing(spacing, label_keys.ndim)
    return _core.evaluate.compute_compactness(label_keys, spacing, create_runner())


@takes_image
def explained_variation(
    labels: ArrayLike, image: ImageLike, **options: Unpack[ImageOptions]
) -> float:
    """Compute the fraction of an image's variance that the region means explain.

    Parameters
    ----------
    labels : array_like of the image's spatial shape
        Label map.
    image : array_like or Image
        The image that was segmented.

    Returns
    -------
    fraction : float
        From 0 to 1, over all channels of the valid pixels.

    Raises
    ------
    ValueError
        If `labels` does not have the image's spatial shape.

    See Also
    --------
    superpixel_scores, compactness

    Examples
    --------
    >>> import partita as pt
    >>> round(pt.evaluate.explained_variation([[1, 1, 2, 2]], [[0, 2, 4, 6]]), 4)
    0.8
    """
    prepared_image = prepare_image(image, **options)
    label_keys = as_label_keys("labels", labels)
    if label_keys.shape != prepared_image.shape:
        raise ValueError(
            f"labels must have the image's spatial shape {prepared_image.shape}, "
            f"got {label_keys.shape}"
        )
    return _core.evaluate.compute_explained_variation(prepared_image, label_keys)


def _encode_pair(
    labels: ArrayLike, ground_truths: GroundTruths
) -> tuple[LabelKeys, list[LabelKeys]]:
    """Return the keys of a predicted label map, and those of each of its ground truths."""
    all_true_keys = as_ground_truth_keys(ground_truths, as_label_map("labels", labels).ndim)
    return as_label_keys("labels", labels, all_true_keys[0].shape), all_true_keys


def _convert_iou_to_dice(ious: float | NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(2 * ious / (1 + ious))


def _select_foreground(
    name: str, value: ArrayLike, label: int | None, shape: tuple[int, ...] | None = None
) -> NDArray[np.bool_]:
    """Return the pixels that equal `label`, or else the nonzero pixels of a binary mask."""
    array = as_label_map(name, value, shape)
    if label is not None:
        return np.asarray(array == _checks.check_integer("label", label, minimum=-(2**63)))
    foreground = np.asarray(array != 0)
    first_value = array.flat[foreground.argmax()]
    is_other_value = foreground & (array != first_value)
    if is_other_value.any():
        raise ValueError(
            f"{name} must have one nonzero value, got {first_value} and "
            f"{array[is_other_value][0]}: select one with label="
        )
    return foreground


def _check_spacing(spacing: Sequence[float] | None, ndim: int) -> tuple[float, ...] | None:
    return None if spacing is None else _checks.check_floats("spacing", spacing, ndim)
