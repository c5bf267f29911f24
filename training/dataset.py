"""Training examples: images with soft boundary maps as their targets."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from .directories import read_labeled_images

#: The standard deviation of a target ridge, which models an annotator's localization error.
RIDGE_SIGMA_PIXELS = 0.9


class Example(NamedTuple):
    """An image and its target."""

    #: (3, H, W) sRGB, from 0 to 255.
    image: Tensor
    #: (1, H, W): the fraction of annotators who drew a boundary at each pixel.
    target: Tensor


def load_examples(image_directory: Path, label_directory: Path) -> list[Example]:
    """Return an example for every image in `image_directory`."""
    examples = []
    for image, label_maps in read_labeled_images(image_directory, label_directory):
        rgb_image = torch.tensor(image).expand(3, -1, -1)
        target = torch.tensor(compute_boundary_target(label_maps))
        examples.append(Example(rgb_image, target[None]))
    return examples


def compute_boundary_target(label_maps: Sequence[NDArray[np.integer]]) -> NDArray[np.float32]:
    """Return the mean over `label_maps` of a Gaussian ridge of height 1 along each boundary."""
    ridge_sum = np.zeros(label_maps[0].shape, np.float32)
    for labels in label_maps:
        # As in BSDS, the boundary pixel is the top-left one of a 2x2 block with several labels.
        padded_labels = np.pad(labels, (0, 1), mode="edge")
        is_interior = labels == padded_labels[1:, :-1]
        is_interior &= labels == padded_labels[:-1, 1:]
        is_interior &= labels == padded_labels[1:, 1:]
        if not is_interior.all():
            distances = ndimage.distance_transform_edt(is_interior)
            ridge_sum += np.exp(-0.5 * (distances / RIDGE_SIGMA_PIXELS) ** 2)
    return ridge_sum / np.float32(len(label_maps))
