"""Data augmentation: random crops with flips, rotation, scaling and color jitter."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from .dataset import Example

SCALE_RANGE = (0.6, 1.5)
#: The other crops are not interpolated, so they are as sharp as the images seen at inference.
RESAMPLING_PROBABILITY = 0.7
UPRIGHT_PROBABILITY = 0.6
GRAYSCALE_PROBABILITY = 0.08
MAX_TILT_RADIANS = math.radians(15)
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])


def sample_crops(
    examples: Sequence[Example], crop_count: int, crop_size: int, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """Return a batch of square sRGB crops from 0 to 1, and the batch of their targets."""
    example_indices = rng.integers(len(examples), size=crop_count).tolist()
    crops = [_sample_crop(examples[index], crop_size, rng) for index in example_indices]
    images = torch.stack([_jitter_color(image, rng) for image, _ in crops])
    targets = torch.stack([target for _, target in crops])
    return images, targets


def _sample_crop(
    example: Example, crop_size: int, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    _, height, width = example.image.shape
    image_size = np.array([width, height])
    angle = 0.0 if rng.random() < UPRIGHT_PROBABILITY else rng.integers(4) * math.pi / 2
    scale = 1.0
    is_resampled = rng.random() < RESAMPLING_PROBABILITY
    if is_resampled:
        if angle == 0:
            angle += rng.uniform(-MAX_TILT_RADIANS, MAX_TILT_RADIANS)
        else:
            angle += rng.uniform(-math.pi, math.pi) / 4
        scale = math.exp(rng.uniform(*np.log(SCALE_RANGE)))
    cosine = math.cos(angle) / scale
    sine = math.sin(angle) / scale
    flip_sign = rng.choice([-1, 1])
    # The rows are the crop's x and y axes, in image coordinates.
    basis = np.array([[flip_sign * cosine, flip_sign * sine], [-sine, cosine]])
    # Crops may extend past the image border, which would otherwise rarely be sampled.
    margin = np.minimum(0.4 * crop_size / scale, image_size / 2)
    center = np.round(rng.uniform(margin, image_size - margin))

    def warp_planes(planes: Tensor, pixel_offset: float, interpolation: str) -> Tensor:
        # `grid_sample` takes (x, y) coordinates from -1 to 1.
        positions = torch.arange(crop_size) + (0.5 + pixel_offset - crop_size / 2)
        x_step, y_step = torch.tensor(basis * 2 / image_size, dtype=torch.float32)
        origin = torch.tensor((center - pixel_offset) * 2 / image_size - 1, dtype=torch.float32)
        center_row = positions[:, None] * x_step + origin
        row_offsets = positions[:, None] * y_step
        grid = center_row.view(1, -1) + row_offsets.repeat(1, crop_size)
        grid = grid.view(1, crop_size, crop_size, 2)
        mode = interpolation if is_resampled else "nearest"
        return F.grid_sample(planes[None], grid, mode, "reflection", align_corners=False)[0]

    image = warp_planes(example.image.float(), 0.0, "bicubic" if scale > 1 else "bilinear")
    # A target value lies half a pixel below and to the right of its pixel, in any orientation.
    target = warp_planes(example.target, 0.5, "bilinear")
    return image / 255, target


def _jitter_color(image: Tensor, rng: np.random.Generator) -> Tensor:
    """Return `image` with a random hue, saturation, white balance, contrast and brightness."""
    grayscale_matrix = np.tile(LUMA_WEIGHTS, (3, 1))
    color_matrix = grayscale_matrix
    if rng.random() >= GRAYSCALE_PROBABILITY:
        hue_shift = np.cross(np.eye(3), np.full(3, rng.normal(0, 0.12)))
        saturation = math.exp(rng.normal(0, 0.25))
        channel_gains = np.exp(rng.normal(0, 0.05, (3, 1)))
        chroma_matrix = saturation * (np.eye(3) - grayscale_matrix + hue_shift)
        color_matrix = channel_gains * (grayscale_matrix + chroma_matrix)
    contrast = math.exp(rng.uniform(-0.4, 0.25))
    brightness_offset = 0.4 * (1 - contrast) + rng.normal(0, 0.05)
    pixels = torch.tensor(contrast * color_matrix, dtype=torch.float32) @ image.flatten(1)
    return pixels.add_(brightness_offset).clamp_(0, 1).view(image.shape)
