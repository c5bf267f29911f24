"""Export of the foreground on a transparent background, for the CLI and the viewer."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from partita import io, plot
from partita._image import Image
from partita._input import prepare_image
from partita.methods.matte import DEFAULT_MATTE_WIDTH_PIXELS, compute_matte


def write_cutout(
    path: str | os.PathLike[str],
    image: Image,
    is_foreground: NDArray[np.bool_],
    *,
    hard: bool,
    threads: int | None,
) -> None:
    """Save `image` as RGBA, with a matted boundary unless `hard` is set.

    The image's own alpha multiplies the matte, and fully transparent pixels are cleared to black.
    A 16-bit color photo keeps its samples, except in WebP. Others are rendered in 8 bits.
    """
    array = image.array
    is_16_bit_rgb = array.dtype == np.uint16 and image.axes[-1] == "C" and array.shape[-1] == 3
    if is_16_bit_rgb and Path(path).suffix.lower() != ".webp":
        rgb: NDArray[np.unsignedinteger] = array
    else:
        rgb = plot.picture(image, threads=threads)
    rgba = np.empty((*is_foreground.shape, 4), rgb.dtype)
    rgba[..., :3] = rgb
    if hard:
        alpha = is_foreground.astype(np.float32)
    else:
        source = prepare_image(image, threads=threads)
        alpha, color_replacements = compute_matte(source, is_foreground, DEFAULT_MATTE_WIDTH_PIXELS)
        mixed_indices, opaque_indices = color_replacements.T
        flat_rgba = rgba.reshape(-1, 4)
        flat_rgba[mixed_indices] = flat_rgba[opaque_indices]
    for opacity in (image.alpha, image.mask):
        if opacity is not None:
            alpha *= opacity
    rgba[..., 3] = np.rint(alpha * np.iinfo(rgba.dtype).max)
    # A viewer that ignores alpha would otherwise show the removed background.
    rgba[rgba[..., 3] == 0] = 0
    io.write_picture(path, rgba, like=image)
