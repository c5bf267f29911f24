"""Learn distances from one labeled image, and segment another with them.

Usage: python learned_distances.py [IMAGE LABELS TEST_IMAGE]

LABELS is 0 where a pixel is unlabeled. Writes learned.png, with the results of the default
distance, ITML, LMNN and a random forest from left to right.
"""

import sys

import numpy as np
from scipy import ndimage

import partita as pt


def create_leaf_scene(seed):
    """Return a leaf on soil, with shadows that have more contrast than the leaf, and its labels."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((140, 180)) - rng.integers(60, 90, (2, 1, 1))
    is_leaf = np.hypot(1.5 * y + x / 2, x) < 55
    is_shadow = ndimage.gaussian_filter(rng.normal(size=is_leaf.shape), 8) <= 0
    colors = np.where(is_leaf[..., None], (172, 184, 140), (186, 178, 144))
    colors[is_shadow] -= 90
    image = np.uint8(colors + rng.normal(0, 1, colors.shape))
    return image, np.where(is_leaf, 2, 1)


def main(arguments):
    if arguments:
        training_image = pt.io.read(arguments[0])
        training_labels = pt.io.read_labels(arguments[1])
        test_image = pt.io.read(arguments[2])
        region_count = 10
    else:
        training_image, training_labels = create_leaf_scene(0)
        test_image, _ = create_leaf_scene(1)
        region_count = 2

    itml = pt.learn.itml(training_image, training_labels)
    lmnn = pt.learn.lmnn(training_image, training_labels)
    forest = pt.learn.forest(training_image, training_labels)
    hierarchies = [
        pt.swa(test_image),
        pt.swa(itml.transform(test_image)),
        pt.swa(lmnn.transform(test_image)),
        pt.contour_hierarchy(test_image, boundaries=forest.boundaries(test_image)),
    ]
    panels = [
        pt.plot.outlines(hierarchy.cut(region_count), test_image) for hierarchy in hierarchies
    ]
    pt.io.write_picture("learned.png", np.hstack(panels))
    channel_weights = np.sqrt(itml.matrix.diagonal())
    print(f"ITML's channel weights are {channel_weights.round(1)}: see learned.png")


if __name__ == "__main__":
    main(sys.argv[1:])
