"""The input images of the benchmarks."""

import functools
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import partita as pt

STANDARD_NAMES = ("small", "2mp", "12mp", "3d")
#: Inputs on which nothing was tuned. All but "tiny" have as many pixels as "small".
EDGE_CASE_NAMES = ("tiny", "flat", "noise", "ramp", "checkers", "row")
NAMES = STANDARD_NAMES + EDGE_CASE_NAMES


def get_data_directory() -> Path:
    """Return the directory of public data sets."""
    if not os.environ.get("PARTITA_DATA"):
        raise SystemExit("PARTITA_DATA must be set to the directory of the public data sets.")
    return Path(os.environ["PARTITA_DATA"])


@functools.lru_cache(maxsize=1)
def load_image(name: str) -> NDArray[np.uint8]:
    """Return an RGB image of shape (H, W, 3), or a grayscale volume for "3d"."""
    return np.ascontiguousarray(_create_image(name), np.uint8)


def count_pixels(name: str) -> int:
    """Return the number of pixels or voxels of the input `name`."""
    channel_count = 1 if name == "3d" else 3
    return load_image(name).size // channel_count


def get_channel_axis(name: str) -> int | None:
    """Return the `channel_axis` of the input `name`."""
    return None if name == "3d" else -1


def read_array(relative_path: str) -> NDArray[np.generic]:
    """Read an image from the directory of public data sets."""
    return pt.io.read(get_data_directory() / relative_path).array


def read_brats_volume(name: str) -> NDArray[np.generic]:
    return read_array(f"volumes/brats_2013_pat0006/{name}.nii.gz")


def read_brats_scan() -> NDArray[np.generic]:
    """Read the FLAIR and T1c volumes of the BRATS case as two channels."""
    channels = [read_brats_volume(f"{name}_subtrMeanDivStd") for name in ("Flair", "T1c")]
    return np.stack(channels, axis=-1)


def read_isbi_stack() -> tuple[NDArray[np.generic], NDArray[np.bool_]]:
    """Read the ISBI 2012 volume and its mask of cell interiors."""
    volume = read_array("volumes/isbi2012_em/train-volume.tif")
    interior_mask = (
        pt.io.read_labels(get_data_directory() / "volumes/isbi2012_em/train-labels.tif") > 0
    )
    return volume, interior_mask


def _create_image(name: str) -> NDArray[np.generic]:
    y, x, channel = np.ogrid[:481, :321, :3]
    match name:
        case "small":
            return read_array("bsds500/images/val/101085.jpg")
        case "tiny":
            return _create_image("small")[200:232, 150:182]
        case "2mp":
            return read_array("photos/flower.jpg")[:1200, :1600]
        case "12mp":
            # Padded by reflection, because upsampling would smooth the image.
            photo = read_array("photos/wisteria.jpg")
            padding = [(0, 3000 - photo.shape[0]), (0, 4000 - photo.shape[1]), (0, 0)]
            return np.pad(photo, padding, mode="symmetric")
        case "3d":
            return read_array("volumes/isbi2012_em/train-volume.tif")
        case "flat":
            return np.full((481, 321, 3), 128)
        case "noise":
            return np.random.default_rng(0).integers(0, 256, (481, 321, 3))
        case "ramp":
            return (x + y * channel) * 255 // 1280
        case "checkers":
            return np.broadcast_to((x + y) % 2 * 255, (481, 321, 3))
        case _:
            return _create_image("small").reshape(1, -1, 3)
