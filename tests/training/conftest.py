"""Fixtures for the tests of `training/`, which need PyTorch. `make test-training` runs them."""

import sys
from pathlib import Path

import numpy as np
import pytest

import partita as pt

# `training` is not installed.
sys.path.insert(0, str(Path(__file__).parents[2]))


@pytest.fixture
def data_directories(tmp_path):
    """The directories of a gray image with two annotators and of a color image with one."""
    image_directory = tmp_path / "images"
    label_directory = tmp_path / "labels"
    image_directory.mkdir()
    (label_directory / "gray").mkdir(parents=True)
    rows, columns = np.indices((40, 56))
    labels = (rows > 17) + 2 * (columns > 30).astype(np.uint8)
    for name in ("gray/first", "gray/second", "color"):
        pt.io.write(label_directory / f"{name}.png", labels)
    np.save(image_directory / "gray.npy", 60 * labels)
    np.save(image_directory / "color.npy", np.dstack([60 * labels, 80 * labels, labels]))
    return image_directory, label_directory
