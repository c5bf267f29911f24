"""Evaluation against ground truth: the Berkeley benchmark, Pascal VOC and single label maps."""

from partita.evaluate._bsds import BsdsScores, bsds, human_agreement
from partita.evaluate._curves import BoundaryScores, CoveringScores, Point, RegionScores
from partita.evaluate._datasets import Sample, bsds_set, voc_set
from partita.evaluate._files import read_result, read_seg, read_truths
from partita.evaluate._fractal import fractal, fractal_set
from partita.evaluate._pairs import (
    PairScores,
    SuperpixelScores,
    boundary_map,
    compactness,
    dice,
    explained_variation,
    iou,
    scores,
    superpixel_scores,
)
from partita.evaluate._plot import plot_precision_recall
from partita.evaluate._sweep import SweepScores, score_folder, sweep
from partita.evaluate._voc import VOC_CLASSES, ClassScores, OverlapScores, best_overlap, class_iou

__all__ = [
    "VOC_CLASSES",
    "BoundaryScores",
    "BsdsScores",
    "ClassScores",
    "CoveringScores",
    "OverlapScores",
    "PairScores",
    "Point",
    "RegionScores",
    "Sample",
    "SuperpixelScores",
    "SweepScores",
    "best_overlap",
    "boundary_map",
    "bsds",
    "bsds_set",
    "class_iou",
    "compactness",
    "dice",
    "explained_variation",
    "fractal",
    "fractal_set",
    "human_agreement",
    "iou",
    "plot_precision_recall",
    "read_result",
    "read_seg",
    "read_truths",
    "score_folder",
    "scores",
    "superpixel_scores",
    "sweep",
    "voc_set",
]
