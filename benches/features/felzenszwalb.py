"""Felzenszwalb's method with scale 300, sigma 0.8 and min_size 20."""

from collections.abc import Iterator
from functools import partial

import cv2
import skimage.segmentation

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments


def run_opencv(image):
    return cv2.ximgproc.segmentation.createGraphSegmentation(0.8, 300, 20).processImage(image)


def run_scikit_image(image):
    return skimage.segmentation.felzenszwalb(image, 300, 0.8, 20)


def generate_cases(input_name: str) -> Iterator[Case]:
    image = inputs.load_image(input_name)
    channel_axis = inputs.get_channel_axis(input_name)
    if input_name == "3d":
        variants = [(6, 1, ()), (26, 3, ())]
    else:
        variants = [
            (4, 1, ("OpenCV", partial(run_opencv, image))),
            (8, 2, ("scikit-image", partial(run_scikit_image, image))),
        ]
    for neighbor_count, connectivity, peer in variants:
        yield Case(
            f"{neighbor_count} neighbours",
            bind_arguments(
                pt.felzenszwalb, image, connectivity=connectivity, channel_axis=channel_axis
            ),
            inputs.count_pixels(input_name),
            *peer,
            format_quality=_format_region_counts,
        )


def _format_region_counts(labels, peer_labels) -> str:
    if peer_labels is None:
        return f"{labels.max()} regions"
    # Both peers number regions from 0.
    return f"{labels.max()} / {peer_labels.max() + 1} regions"
