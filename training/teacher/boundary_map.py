"""A soft boundary map from overlapping masks.

A value belongs to the corner below and to the right of its pixel, as in the training targets.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from .mask_predictor import MASKS_PER_POINT, MaskPredictor

MAX_MASK_COUNT = 100
MIN_PREDICTED_IOU = 0.3
MIN_STABILITY = 0.5
MIN_MASK_AREA = 5
MAX_OVERLAP_IOU = 0.8
RIDGE_SIGMA = 0.9
#: Maps are stored with this many gray levels, which compress well.
LEVEL_COUNT = 32


@torch.inference_mode()
def label_image(
    predictor: MaskPredictor, image: NDArray[np.uint8], *, mirror: bool
) -> NDArray[np.uint8]:
    """Return the boundary map of an RGB `image`, from 0 to 248 in steps of 8.

    With `mirror`, it is the mean of the maps of the image and of its mirror image.
    """
    pixels = torch.tensor(image)
    strength = _compute_strength(predictor, pixels)
    if mirror:
        strength = (strength + _compute_strength(predictor, pixels.flip(1)).flip(1)) / 2
    # Masks have artifacts along the image border. Padding also restores the last row and column.
    strength = F.pad(strength[None, 2:-2, 2:-2], (2, 3, 2, 3), mode="replicate")[0]
    levels = (strength * (LEVEL_COUNT - 1)).round().byte()
    return levels.cpu().numpy() * np.uint8(256 // LEVEL_COUNT)


def select_masks(logits: Tensor, ious: Tensor) -> tuple[Tensor, Tensor]:
    """Apply non-maximum suppression. Return the indices of the kept masks and their weights."""
    logits = logits.flatten(1)
    areas = (logits > 0).sum(1).float()
    stabilities = (logits > 1).sum(1) / (logits > -1).sum(1).clamp_min(1)
    scores = ious * stabilities
    is_candidate = (
        (ious > MIN_PREDICTED_IOU) & (stabilities > MIN_STABILITY) & (areas >= MIN_MASK_AREA)
    )
    order = is_candidate.nonzero()[:, 0]
    order = order[scores[order].argsort(descending=True)]
    masks = (logits[order] > 0).float()
    intersections = masks @ masks.T
    unions = areas[order, None] + areas[order] - intersections
    ranks, duplicate_counts = _suppress_duplicates(
        (intersections / unions > MAX_OVERLAP_IOU).cpu().numpy()
    )
    indices = order[ranks]

    area_fractions = areas[indices] / logits.shape[1]
    area_fractions = torch.minimum(area_fractions, 1 - area_fractions).clamp_min(1e-6)
    # A real object is predicted from about as large a fraction of the points as it covers.
    point_fractions = logits.new_tensor(duplicate_counts) * MASKS_PER_POINT / len(logits)
    support = (point_fractions / area_fractions).clamp_max(1.5)
    size_weights = area_fractions / (area_fractions + 0.01)
    return indices, scores[indices] * support**0.3 * size_weights**0.6


def sum_ridges(logits: Tensor, weights: Tensor) -> Tensor:
    """Sum a Gaussian ridge along the zero level of each of the (N, H, W) `logits`.

    The result has the shape (H - 1, W - 1), with a value from 0 to 1 for each inner pixel corner.
    """
    top_left = logits[:, :-1, :-1]
    top_right = logits[:, :-1, 1:]
    bottom_left = logits[:, 1:, :-1]
    bottom_right = logits[:, 1:, 1:]
    centers = (top_left + top_right + bottom_left + bottom_right) / 4
    gradient_x = (top_right + bottom_right - top_left - bottom_left) / 2
    gradient_y = (bottom_left + bottom_right - top_left - top_right) / 2
    magnitudes = torch.hypot(gradient_x, gradient_y) + 1e-6
    distances = (centers / magnitudes / RIDGE_SIGMA).clamp(-6, 6)
    # A low gradient means an uncertain boundary. It is measured on an image 314 pixels across.
    sharpness = magnitudes**2 * logits.shape[1] * logits.shape[2] / 314**2
    ridges = torch.exp(-0.5 * distances**2) * sharpness / (1 + sharpness)
    ridges *= centers.abs() < 12
    return 1 - torch.exp(-1.2 * torch.einsum("k,khw->hw", weights, ridges))


def _compute_strength(predictor: MaskPredictor, image: Tensor) -> Tensor:
    with torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_available()):
        logits, ious = predictor.predict_masks(image)
    indices, weights = select_masks(logits, ious)
    upsampled = F.interpolate(logits[indices, None], image.shape[:2], mode="bilinear")
    return sum_ridges(upsampled[:, 0], weights)


def _suppress_duplicates(is_duplicate: NDArray[np.bool_]) -> tuple[list[int], list[int]]:
    """Return the kept ranks, and how many masks each one represents."""
    is_pending = np.ones(len(is_duplicate), bool)
    ranks: list[int] = []
    duplicate_counts = []
    for rank, row in enumerate(is_duplicate):
        if is_pending[rank] and len(ranks) < MAX_MASK_COUNT:
            ranks.append(rank)
            duplicate_counts.append(np.count_nonzero(is_pending & row))
            is_pending &= ~row
    return ranks, duplicate_counts
