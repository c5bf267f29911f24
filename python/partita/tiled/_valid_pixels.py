"""Finds and counts the pixels that are not nodata."""

import math

import numpy as np
from numpy.typing import NDArray

from partita import _core
from partita._image import Image
from partita._input import prepare_image
from partita.tiled._cancellation import raise_if_cancelled


def find_valid_pixels(image: Image) -> NDArray[np.bool_] | None:
    """Return the mask of a window's valid pixels, or None if all are valid."""
    source = prepare_image(
        image, data_range=(0, 1), color=False, threads=1, progress=raise_if_cancelled
    )
    return _core.prepared_image.compute_valid_mask(source)


def count_valid_pixels(image: Image) -> int:
    is_valid = find_valid_pixels(image)
    return math.prod(image.spatial_shape) if is_valid is None else int(np.count_nonzero(is_valid))
