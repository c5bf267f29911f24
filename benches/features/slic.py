"""SLIC with a grid interval of 20 pixels, and ten iterations."""

from collections.abc import Iterator

import cv2
import skimage.segmentation

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments


def generate_cases(input_name: str) -> Iterator[Case]:
    image = inputs.load_image(input_name)
    pixel_count = inputs.count_pixels(input_name)
    spatial_ndim = 3 if input_name == "3d" else 2
    n_segments = pixel_count // 20**spatial_ndim

    def run_opencv():
        # Color conversion and connectivity enforcement are omitted, which favors OpenCV.
        superpixels = cv2.ximgproc.createSuperpixelSLIC(image, cv2.ximgproc.SLIC, 20)
        superpixels.iterate(10)
        return superpixels

    def run_scikit_image():
        return skimage.segmentation.slic(image, n_segments, compactness=0.1, channel_axis=None)

    peer_overrides = {"3d": ("scikit-image", run_scikit_image), "row": ()}
    yield Case(
        "SLIC",
        bind_arguments(
            pt.slic, image, n_segments, channel_axis=inputs.get_channel_axis(input_name)
        ),
        pixel_count,
        *peer_overrides.get(input_name, ("OpenCV", run_opencv)),
        is_peer_threaded=input_name != "3d",
        format_quality=lambda labels, _: f"{labels.max()} regions of {n_segments}",
    )
