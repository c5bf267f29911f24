"""The validation of the training data."""

import numpy as np
import pytest

from training.dataset import load_examples


def test_missing_and_mismatched_labels(data_directories):
    image_directory, label_directory = data_directories
    (label_directory / "color.png").unlink()
    with pytest.raises(ValueError, match=r"no labels for color\.npy"):
        load_examples(image_directory, label_directory)
    np.save(label_directory / "color.npy", np.ones((3, 3), int))
    with pytest.raises(ValueError, match=r"must have its shape \(40, 56\), got \(3, 3\)"):
        load_examples(image_directory, label_directory)
