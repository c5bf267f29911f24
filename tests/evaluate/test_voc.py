"""The Pascal VOC scores: class IoU and best object overlap."""

import numpy as np
import pytest
import sklearn.metrics

import partita as pt
from partita import evaluate


def test_class_iou_matches_scikit_learn():
    rng = np.random.default_rng(0)
    predictions, ground_truths = rng.choice(np.uint8([0, 1, 5, 255]), (2, 3, 9, 9))
    classes = [0, 1, 5]
    is_scored = ground_truths != 255
    expected = sklearn.metrics.jaccard_score(
        ground_truths[is_scored], predictions[is_scored], labels=classes, average=None
    )
    scores = evaluate.class_iou(predictions, ground_truths)
    assert scores.iou == pytest.approx(dict(zip(classes, expected, strict=True)))
    assert scores.mean == pytest.approx(expected.mean())


def test_best_overlap_weights_objects_equally():
    objects = [[[1, 1, 2, 255, 0]], [[0, 0, 1]], [[0, 0]]]
    coarse_maps = [[[1, 1, 2, 2, 2]], [[1, 1, 1]], [[1, 1]]]
    fine_maps = [[[1, 2, 3, 3, 4]], [[1, 1, 2]], [[1, 2]]]
    scores = evaluate.best_overlap(zip(coarse_maps, fine_maps, strict=True), objects)
    np.testing.assert_allclose(scores.values, [(1 + 1 / 2 + 1 / 3) / 3, (1 / 2 + 1 + 1) / 3])
    assert scores.best == 1
    hierarchy = pt.Hierarchy([[1, 2, 3]], [[1, 2], [2, 3]], [0.4, 0.6])
    scores = evaluate.best_overlap([hierarchy], [[[1, 1, 0]]], thresholds=3)
    assert scores.values.tolist() == pytest.approx([1 / 2, 1, 2 / 3])


@pytest.mark.parametrize("void", [None, 255, -3, 2**40])
@pytest.mark.parametrize("shape", [(70, 90), (5, 9, 11)])
def test_hierarchy_overlap_matches_cuts(shape, void):
    rng = np.random.default_rng(0)
    image = rng.random(shape)
    hierarchy = pt.single_linkage(image, channel_axis=None, mask=rng.random(shape) < 0.9)
    stripe_indices = np.indices(shape).sum(0) // 4 % 5
    objects = np.asfortranarray(np.array([0, -3, 1, 255, 7])[stripe_indices])
    thresholds = [1.0, *np.quantile(hierarchy.levels, [0.9, 0.2, 0.9, 0.6], method="lower"), 0.0]
    cuts = [hierarchy.cut(threshold=threshold) for threshold in thresholds]
    actual = evaluate.best_overlap([hierarchy], [objects], thresholds=thresholds, void=void)
    expected = evaluate.best_overlap([cuts], [objects], void=void)
    assert actual.values.tolist() == expected.values.tolist()
    assert actual.best == expected.best


def test_best_overlap_invalid_arguments():
    hierarchy = pt.Hierarchy([[1, 2]], [[1, 2]], [0.5])
    with pytest.raises(ValueError, match="only background or void"):
        evaluate.best_overlap([hierarchy], [[[255, 255]]])
    for thresholds in ([], [-1], [np.nan]):
        with pytest.raises(ValueError, match="threshold"):
            evaluate.best_overlap([hierarchy], [[[1, 2]]], thresholds=thresholds)
