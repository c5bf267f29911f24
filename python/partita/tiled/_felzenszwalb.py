"""A tile's part of `felzenszwalb`: it defers the merges that depend on other tiles."""

import numpy as np
from numpy.typing import NDArray

from partita import _core
from partita._image import Image
from partita._input import prepare_image
from partita.tiled._cancellation import raise_if_cancelled
from partita.tiled._layout import Box
from partita.tiled._tile_labels import DeferredMerges, WindowLabels
from partita.tiled._valid_pixels import find_valid_pixels


def segment_felzenszwalb_window(
    core: Box, options: tuple[float, float, int, int], image: Image, threads: int
) -> WindowLabels:
    """Segment a window. `options` holds `scale`, `sigma`, `min_size` and `connectivity`."""
    seam_pixels = _find_seam_pixels(core, image)
    source = prepare_image(image, threads=threads, progress=raise_if_cancelled)
    labels, pixels, weights, seam_thresholds = _core.tiled.segment_felzenszwalb_window(
        source, seam_pixels, _create_border_mask(core, image), options
    )
    seam_labels = labels.ravel()[seam_pixels]
    thresholds = np.zeros(seam_labels.max(initial=0) + 1, np.float32)
    thresholds[seam_labels] = seam_thresholds
    return WindowLabels(labels, deferred=DeferredMerges(pixels, weights, thresholds))


def _create_border_mask(core: Box, image: Image) -> NDArray[np.bool_]:
    """Return a mask of the window's outermost pixels, on the sides where it has a margin."""
    interior = tuple(
        slice(int(span.start > 0), length - (span.stop < length))
        for span, length in zip(core, image.spatial_shape, strict=True)
    )
    is_border = np.ones(image.spatial_shape, bool)
    is_border[interior] = False
    return is_border


def _find_seam_pixels(core: Box, image: Image) -> NDArray[np.uint32]:
    """Return the flat indices of the valid pixels on both sides of the seams of `core`."""
    dilated_core = []
    eroded_core = []
    for span, length in zip(core, image.spatial_shape, strict=True):
        dilated_core.append(slice(max(span.start - 1, 0), span.stop + 1))
        eroded_core.append(slice(span.start + (span.start > 0), span.stop - (span.stop < length)))
    is_seam = np.zeros(image.spatial_shape, bool)
    is_seam[tuple(dilated_core)] = True
    is_seam[tuple(eroded_core)] = False
    is_valid = find_valid_pixels(image)
    if is_valid is not None:
        is_seam &= is_valid
    return np.flatnonzero(is_seam).astype(np.uint32)
