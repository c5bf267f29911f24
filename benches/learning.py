"""Compare learned distances with the Euclidean distance, on held-out data.

Run `python -m benches.learning [TASK...]`. Every method uses its default parameters.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import click
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from sklearn.metrics import roc_auc_score

import partita as pt
from benches import inputs
from benches.measure import time_call
from benches.tables import print_header, print_row
from partita.learn._training_set import TrainingSet

type LabeledImage = tuple[pt.Image, NDArray[Any]]

COLUMNS = ["task", "score", "pairs, plain", "ITML", "LMNN", "`swa`, plain", "ITML", "LMNN"]
COLUMNS += ["contours, plain", "forest"]


class Split(NamedTuple):
    """Training and test images. Pixels with the ground truth label 0 are not scored."""

    training_set: list[LabeledImage]
    test_set: list[LabeledImage]


def compute_achievable_iou(hierarchy: pt.Hierarchy, ground_truth: NDArray[Any]) -> float:
    """Return label 2's IoU when each region takes its majority label, averaged over four cuts."""
    is_labeled = ground_truth > 0
    is_foreground = ground_truth[is_labeled] == 2
    ious = []
    for region_count in (5, 10, 20, 40):
        labels = hierarchy.cut(region_count)[is_labeled]
        is_foreground_region = 2 * np.bincount(labels, is_foreground) > np.bincount(labels)
        ious.append(pt.evaluate.iou([is_foreground_region[labels]], [is_foreground]))
    return float(np.mean(ious))


def compute_covering(hierarchy: pt.Hierarchy, ground_truth: NDArray[Any]) -> float:
    """Return the covering of the ground truth by a cut with the same number of regions."""
    is_labeled = ground_truth > 0
    true_labels = ground_truth[is_labeled]
    labels = hierarchy.cut(len(np.unique(true_labels)))[is_labeled]
    intersections = np.zeros((true_labels.max() + 1, labels.max() + 1))
    np.add.at(intersections, (true_labels, labels), 1)
    true_sizes = intersections.sum(axis=1)
    unions = true_sizes[:, None] + intersections.sum(axis=0) - intersections
    ious = intersections / unions.clip(1)
    return float(ious.max(axis=1) @ true_sizes / true_sizes.sum())


def compute_pair_auc(image: pt.Image, ground_truth: NDArray[Any]) -> float:
    """Return the ROC AUC of the distance between two pixels as a predictor of different labels."""
    [labeled_image] = TrainingSet(image, ground_truth, {})
    pairs, is_dissimilar = labeled_image.sample_pairs(4000, np.random.default_rng(1))
    distances = np.linalg.norm(labeled_image.compute_differences(pairs), axis=1)
    return float(roc_auc_score(is_dissimilar, distances))


def load_tumor_splits() -> Iterator[Split]:
    """Yield FLAIR and T1c slices on either side of the tumor's center, 10 mm apart, both ways."""
    directory = inputs.get_data_directory() / "volumes/brats_2013_pat0006"
    scan = inputs.read_brats_scan()
    brain_mask = pt.io.read_labels(directory / "brainmask.nii.gz") > 0
    tumor_mask = pt.io.read_labels(directory / "OTMultiClass.nii.gz") > 0
    ground_truth = np.where(brain_mask, 1 + tumor_mask, 0)
    data_range = (float(scan[brain_mask].min()), float(scan[brain_mask].max()))
    z_axis = pt.io.read(directory / "brainmask.nii.gz").axes.index("Z")
    scan = np.moveaxis(scan, z_axis, 0)
    ground_truth = np.moveaxis(ground_truth, z_axis, 0)

    def get_slice(z: int) -> LabeledImage:
        image = pt.Image(scan[z], "YXC", mask=ground_truth[z] > 0, data_range=data_range)
        return image, ground_truth[z]

    tumor_slices = np.flatnonzero((ground_truth == 2).sum(axis=(1, 2)) > 200)
    center = np.median(tumor_slices)
    lower_half = [get_slice(z) for z in tumor_slices[tumor_slices <= center - 5][::4]]
    upper_half = [get_slice(z) for z in tumor_slices[tumor_slices >= center + 5][::4]]
    yield Split(lower_half, upper_half)
    yield Split(upper_half, lower_half)


def load_car_splits() -> Iterator[Split]:
    """Yield color and texture features of car-shadow frames, at half resolution."""

    def load_frame(index: int) -> LabeledImage:
        directory = inputs.get_data_directory() / "video/car-shadow"
        photo = pt.io.read(directory / f"frames/{index:05}.jpg").array[::2, ::2]
        mask = pt.io.read_labels(directory / f"masks/{index:05}.png")[::2, ::2]
        return pt.features(photo, scales=(1, 2)), 1 + (mask > 0)

    yield Split([load_frame(0), load_frame(5)], [load_frame(index) for index in (21, 27, 33, 39)])


def load_scribble_splits() -> Iterator[Split]:
    """Yield each of the 15 named GrabCut photos at half resolution: scribbles against the rest."""
    directory = inputs.get_data_directory() / "grabcut"
    for path in sorted(directory.glob("images/[a-z]*")):
        image = pt.Image(pt.io.read(path).array[::2, ::2], "YXC")
        scribbles = pt.io.read_labels(directory / f"scribbles/{path.stem}-anno.png")[::2, ::2]
        mask = pt.io.read_labels(directory / f"masks/{path.stem}.png")[::2, ::2]
        ground_truth = np.select([mask == 0, mask == 255], [1, 2])
        ground_truth[scribbles != 0] = 0
        yield Split([(image, scribbles)], [(image, ground_truth)])


def load_cell_splits() -> Iterator[Split]:
    """Yield texture features of 256 x 256 crops of ISBI 2012 slices."""
    volume, interior_mask = inputs.read_isbi_stack()

    def load_slice(z: int, *, fill_membranes: bool) -> LabeledImage:
        is_interior = interior_mask[z, :256, :256]
        labels, _ = ndimage.label(is_interior)
        if fill_membranes:
            nearest_indices = ndimage.distance_transform_edt(
                ~is_interior, return_distances=False, return_indices=True
            )
            labels = labels[tuple(nearest_indices)]
        return pt.features(volume[z, :256, :256], scales=(1, 2)), labels

    training_set = [load_slice(z, fill_membranes=True) for z in range(5)]
    yield Split(training_set, [load_slice(z, fill_membranes=False) for z in (20, 24, 28)])


def load_bsds_splits() -> Iterator[Split]:
    """Yield 20 BSDS500 train and 20 val images at half resolution, with the first annotation."""

    def load_subset(name: str) -> list[LabeledImage]:
        labeled_images = []
        for sample in pt.evaluate.bsds_set(inputs.get_data_directory() / "bsds500", name)[:20]:
            image = pt.Image(np.asarray(sample.image())[::2, ::2], "YXC")
            labeled_images.append((image, sample.truths()[0][::2, ::2]))
        return labeled_images

    yield Split(load_subset("train"), load_subset("val"))


SCORERS = {"achievable iou": compute_achievable_iou, "covering": compute_covering}
TASKS: dict[str, tuple[Callable[[], Iterator[Split]], str]] = {
    "tumour": (load_tumor_splits, "achievable iou"),
    "car": (load_car_splits, "achievable iou"),
    "strokes": (load_scribble_splits, "achievable iou"),
    "cells": (load_cell_splits, "covering"),
    "photos": (load_bsds_splits, "covering"),
}


def compute_gradient_magnitude(image: pt.Image, sigma: float) -> NDArray[np.float32]:
    """Return the gradient magnitude, which is the Euclidean distance between neighbors."""
    smoothed = pt.features(image, texture=0, sigma=sigma).array
    return np.sqrt(np.square(np.gradient(smoothed, axis=(0, 1))).sum(axis=(0, -1)))


def score_models(
    models: dict[str, Any], image: pt.Image, ground_truth: NDArray[Any], score_name: str
) -> list[float]:
    """Return three pair AUCs, three `swa` scores, and the score of each boundary map."""
    feature_images = (image, models["itml"].transform(image), models["lmnn"].transform(image))
    boundary_maps = [compute_gradient_magnitude(image, sigma) for sigma in models["forest"].scales]
    boundary_maps.append(models["forest"].boundaries(image))
    hierarchies = [pt.swa(features) for features in feature_images]
    hierarchies += [pt.contour_hierarchy(image, boundaries=values) for values in boundary_maps]
    aucs = [compute_pair_auc(features, ground_truth) for features in feature_images]
    return aucs + [SCORERS[score_name](hierarchy, ground_truth) for hierarchy in hierarchies]


@click.command()
@click.argument("tasks", nargs=-1, type=click.Choice(list(TASKS)))
def main(tasks: tuple[str, ...]) -> None:
    """Print each distance's mean score, and then the CPU time of a fit."""
    print_header(COLUMNS)
    fit_seconds = defaultdict(list)
    for task in tasks or TASKS:
        load_splits, score_name = TASKS[task]
        rows = []
        for training_set, test_set in load_splits():
            images, labels = zip(*training_set, strict=True)
            models = {}
            for fit in (pt.learn.itml, pt.learn.lmnn, pt.learn.forest):
                model, seconds = time_call(partial(fit, images, labels), time.process_time)
                models[fit.__name__] = model
                fit_seconds[fit.__name__].append(seconds)
            for image, ground_truth in test_set:
                rows.append(score_models(models, image, ground_truth, score_name))
        means = np.mean(rows, axis=0)
        # The gradient magnitude is scored at the best of the forest's scales.
        scores = (*means[:6], max(means[6:-1]), means[-1])
        print_row([task, score_name, *(f"{score:.3f}" for score in scores)])
    medians = (f"{name} {np.median(seconds):.2f} s" for name, seconds in fit_seconds.items())
    click.echo(f"\nMedian processor time of a fit: {', '.join(medians)}.")


if __name__ == "__main__":
    main()
