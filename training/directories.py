"""Reads a directory of images and a directory of their label maps."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import partita as pt
from partita import _core
from partita._input import prepare_image
from partita.evaluate._datasets import get_unique_file, group_files_by_stem

LABEL_SUFFIXES = (".mat", ".seg", *pt.io.SUFFIXES)


def read_labeled_images(
    image_directory: Path, label_directory: Path
) -> Iterator[tuple[NDArray[np.uint8], list[NDArray[Any]]]]:
    """Yield each image, channels first and normalized as at inference, with its label maps.

    The labels of ``NAME.jpg`` are an image ``NAME.*``, a BSDS file ``NAME.mat``, or a directory
    ``NAME`` with a file for each annotator.
    """
    image_paths = group_files_by_stem(image_directory, pt.io.SUFFIXES)
    label_paths = group_files_by_stem(label_directory, LABEL_SUFFIXES)
    if not image_paths:
        raise ValueError(f"{image_directory} contains no images")
    for stem in image_paths:
        image_path = get_unique_file(image_paths, stem, image_directory)
        annotator_paths = group_files_by_stem(label_directory / stem, LABEL_SUFFIXES).values()
        label_maps: list[NDArray[Any]] = []
        for label_path in chain(label_paths.get(stem, []), *annotator_paths):
            label_maps += pt.evaluate.read_truths(label_path)
        image = _read_image(image_path)
        if not label_maps:
            raise ValueError(f"{label_directory} contains no labels for {image_path.name}")
        for labels in label_maps:
            if labels.shape != image.shape[1:]:
                raise ValueError(
                    f"the labels of {image_path.name} must have its shape {image.shape[1:]}, "
                    f"got {labels.shape}"
                )
        yield image, label_maps


def _read_image(path: Path) -> NDArray[np.uint8]:
    image = pt.io.read(path)
    planes = _core.prepared_image.compute_planes(prepare_image(image), "bands", 0.0)
    if planes.ndim != 3 or len(planes) not in (1, 3):
        raise ValueError(f"{path} must be a 2-D gray or RGB image, got shape {image.array.shape}")
    has_masked_pixels = image.mask is not None and not image.mask.all()
    if has_masked_pixels or not np.isfinite(image.array).all():
        raise ValueError(f"{path} has nodata or transparent pixels: crop them out")
    return np.rint(planes).clip(0, 255).astype(np.uint8)
