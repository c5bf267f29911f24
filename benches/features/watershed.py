"""The watershed, from a marker every 20 pixels and from all local minima."""

from collections.abc import Iterator

import cv2
import numpy as np
import skimage.segmentation
from scipy import ndimage

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments


def generate_cases(input_name: str) -> Iterator[Case]:
    image = inputs.load_image(input_name)
    gray = image.astype(np.float32) if input_name == "3d" else image.mean(-1, dtype=np.float32)
    gradient = ndimage.gaussian_gradient_magnitude(gray, 1)
    markers = np.zeros(gray.shape, np.int32)
    marker_grid = markers[tuple(slice(min(10, length // 2), None, 20) for length in gray.shape)]
    marker_grid[...] = 1 + np.arange(marker_grid.size).reshape(marker_grid.shape)
    if input_name != "3d":
        yield Case(
            "markers, RGB",
            bind_arguments(pt.watershed, image, markers),
            gray.size,
            "OpenCV",
            lambda: cv2.watershed(image, markers.copy()),
        )
    yield _create_height_map_case("markers, float32", gradient, markers)
    quantized_gradient = (gradient * (255 / max(gradient.max(), 1))).astype(np.uint8)
    yield _create_height_map_case("markers, uint8", quantized_gradient, markers)
    yield _create_height_map_case("all minima, float32", gradient, None)


def _create_height_map_case(name: str, height_map, markers) -> Case:
    return Case(
        name,
        bind_arguments(pt.watershed, height_map, markers, channel_axis=None),
        height_map.size,
        "scikit-image",
        lambda: skimage.segmentation.watershed(height_map, markers),
        format_quality=_format_region_counts if markers is None else _format_agreement,
    )


def _format_agreement(labels, peer_labels) -> str:
    return "" if peer_labels is None else f"{(labels == peer_labels).mean():.2%} equal"


def _format_region_counts(labels, peer_labels) -> str:
    if peer_labels is None:
        return f"{labels.max()} regions"
    return f"{labels.max()} / {peer_labels.max()} regions"
