"""The alignment of augmented images with their targets."""

import numpy as np
import torch

from training.augmentation import sample_crops
from training.dataset import Example, compute_boundary_target


def test_target_alignment_after_rotation(monkeypatch):
    monkeypatch.setattr("training.augmentation.RESAMPLING_PROBABILITY", 0)
    monkeypatch.setattr("training.augmentation.UPRIGHT_PROBABILITY", 0)
    checkerboard = np.add.outer(np.arange(64) // 9, np.arange(80) // 11).astype(np.uint8) % 2
    labels = np.pad(checkerboard, 8)
    image = torch.tensor(60 + 120 * labels).expand(3, -1, -1)
    example = Example(image, torch.tensor(compute_boundary_target([labels]))[None])
    crops, targets = sample_crops([example], 24, 32, np.random.default_rng(0))
    for crop, target in zip(crops, targets, strict=True):
        crop_labels = (crop[1] > crop[1].mean()).numpy()
        expected = compute_boundary_target([crop_labels]) == 1
        np.testing.assert_array_equal(target[0, 4:-4, 4:-4] > 0.99, expected[4:-4, 4:-4])
