"""Disk-shaped foregrounds with boxes and scribbles, for the interactive graph cuts."""

import numpy as np


def compute_center_distances(shape, spacing=1):
    """Return each pixel's distance from the center of the image."""
    offsets = np.moveaxis(np.indices(shape), 0, -1) - (np.array(shape) - 1) / 2
    return np.linalg.norm(offsets * spacing, axis=-1)


def render_foreground(alpha, contrast=100, noise_sigma=4):
    """Return a noisy uint8 RGB image of a foreground with the opacity `alpha`."""
    noise = np.random.default_rng(0).normal(0, noise_sigma, (*alpha.shape, 3))
    image = 80 + contrast * alpha[..., None] * [1, 0.2, -0.4] + noise
    return np.uint8(image.round().clip(0, 255))


def compute_iou(first_mask, second_mask):
    return (first_mask & second_mask).sum() / (first_mask | second_mask).sum()


DISK_MASK = compute_center_distances((80, 100)) < 25
DISK_IMAGE = render_foreground(DISK_MASK)
#: Label 7 is on the disk, and label 3 on the background.
DISK_SEEDS = np.zeros(DISK_MASK.shape, int)
DISK_SEEDS[40, 45:55] = 7
DISK_SEEDS[4, 10:90] = 3
