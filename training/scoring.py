"""Scores an exported model with the Rust extension. PyTorch is not needed."""

from pathlib import Path

import partita as pt

from .directories import read_labeled_images


def score_model(model_path: Path, image_directory: Path, label_directory: Path) -> str:
    """Return a line with the BSDS scores of the contour hierarchy that uses the model."""
    hierarchies = []
    ground_truths = []
    for image, label_maps in read_labeled_images(image_directory, label_directory):
        hierarchies.append(pt.contour_hierarchy(image, detector=model_path, channel_axis=0))
        ground_truths.append(label_maps)
    scores = pt.evaluate.bsds(hierarchies, ground_truths)
    assert scores.covering is not None, "a hierarchy has region scores"
    boundary = scores.boundary
    return f"ODS {boundary.ods:.4f}  OIS {boundary.ois:.4f}  covering {scores.covering.ods:.4f}"
