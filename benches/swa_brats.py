"""Score `swa` and `ClassModel` on a BRATS case: `python -m benches.swa_brats`."""

import click
import numpy as np
from scipy import ndimage

import partita as pt
from benches import inputs
from benches.tables import print_header, print_row

#: The number of slices on each side of the tumor's center that belong to neither half.
GAP_SLICES = 8


def load_case():
    """Return the FLAIR and T1c scan, the brain mask and the classes, cropped to the brain."""
    brain_mask = inputs.read_brats_volume("brainmask") > 0.5
    box = ndimage.find_objects(brain_mask.astype(int))[0]
    ground_truth = inputs.read_brats_volume("OTMultiClass")[box].astype(int)
    return inputs.read_brats_scan()[box], brain_mask[box], ground_truth


def compute_max_dice(labels, true_mask):
    """Return the maximum Dice score of any single label."""
    return (2 * np.bincount(labels, true_mask) / (np.bincount(labels) + true_mask.sum())).max()


def compute_dice(predicted_mask, true_mask):
    return 2 * (predicted_mask & true_mask).sum() / (predicted_mask.sum() + true_mask.sum())


def split_volume(ground_truth):
    """Return two slabs along the first axis, each with half of the tumor, separated by a gap."""
    center = int(np.median(np.nonzero(ground_truth)[0]))
    return slice(0, center - GAP_SLICES), slice(center + GAP_SLICES, None)


def print_unsupervised_table(image, brain_mask, ground_truth):
    """Score each mirror image. Only the scan order changes, so this shows the scores' variance."""
    print_header(
        ["mirrored axis", "whole-tumour Dice of the best node", "of the best region of a cut"]
    )
    for axis in ((), 0, 1, 2):
        mask = np.flip(brain_mask, axis)
        pyramid = pt.swa(np.flip(image, axis), mask=mask, channel_axis=-1)
        is_tumor = np.flip(ground_truth, axis)[mask] > 0
        levels = [level for level, count in enumerate(pyramid.n_nodes) if 1 < count < 40]
        node_dice = max(compute_max_dice(pyramid.nodes(level)[mask], is_tumor) for level in levels)
        cuts = (pyramid.cut(region_count)[mask] for region_count in range(2, 21))
        region_dice = max(compute_max_dice(labels, is_tumor) for labels in cuts)
        print_row(["none" if axis == () else axis, f"{node_dice:.3f}", f"{region_dice:.3f}"])


def print_supervised_table(image, brain_mask, ground_truth):
    def score_model(model, slab, **keywords):
        mask = brain_mask[slab]
        result = model.segment(image[slab], mask=mask, channel_axis=-1, **keywords)
        predicted = result.class_map[mask]
        expected = ground_truth[slab][mask]
        class_dice = [
            compute_dice(predicted == label, expected == label) for label in model.classes
        ]
        tumor_dice = compute_dice(predicted > 0, expected > 0)
        return np.mean(class_dice), tumor_dice, (predicted == expected).mean()

    print_header(["fitted on", "method", "mean Dice of 5 classes", "whole-tumour Dice", "accuracy"])
    lower, upper = split_volume(ground_truth)
    for name, training_slab, test_slab in (("lower", lower, upper), ("upper", upper, lower)):
        model = pt.ClassModel.fit(
            image[training_slab],
            ground_truth[training_slab],
            mask=brain_mask[training_slab],
            channel_axis=-1,
        )
        # The non-Bayesian baseline's depth is also tuned on the training slices.
        baseline = max(
            (model.with_depth(depth) for depth in range(3, 12, 2)),
            key=lambda candidate: score_model(candidate, training_slab, bayesian=False)[0],
        )
        for method, variant, keywords in (
            ("voxel by voxel", model.with_depth(0), {"bayesian": False}),
            (f"plain affinities, depth {baseline.depth}", baseline, {"bayesian": False}),
            (f"Bayesian affinities, depth {model.depth}", model, {}),
        ):
            scores = score_model(variant, test_slab, **keywords)
            print_row([f"{name} slices", method, *(f"{score:.3f}" for score in scores)])


def main():
    arrays = load_case()
    print_unsupervised_table(*arrays)
    click.echo()
    print_supervised_table(*arrays)


if __name__ == "__main__":
    main()
