"""The input of every decoder, and the steps that decoders share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from partita._image import Image

ChannelAxis = int | Literal["auto"] | None
ORIENTATION_TAG = 274
#: This many bands count as one pixel toward `max_pixels`.
_BANDS_PER_PIXEL = 4


class UnreadableFileError(ValueError):
    """The complete reason that a file cannot be read. The caller adds the file's path."""


@dataclass(frozen=True)
class DecodeRequest:
    """A file to decode, with the options of `read`."""

    path: Path
    max_pixels: int
    #: Whether to return the stored values, without palette lookup or scaling.
    as_labels: bool = False
    channel_axis: ChannelAxis = "auto"
    series: int = 0

    def check_size(self, spatial_shape: Sequence[int], channel_count: int = 1) -> None:
        """Reject the size that a header declares, before an array of that size is allocated."""
        size = " x ".join(map(str, spatial_shape))
        if min(*spatial_shape, channel_count) < 1:
            raise UnreadableFileError(f"it has no pixels (its size is {size})")
        if exceeds_pixel_limit(spatial_shape, channel_count, self.max_pixels):
            bands = f" in {channel_count} bands" if channel_count > _BANDS_PER_PIXEL else ""
            raise self.create_size_error(f"{size} pixels{bands}")

    def create_size_error(self, declared_size: str) -> UnreadableFileError:
        return UnreadableFileError(
            f"too large: {declared_size}, and the limit is {self.max_pixels:,} pixels (max_pixels)"
        )


def exceeds_pixel_limit(spatial_shape: Sequence[int], channel_count: int, max_pixels: int) -> bool:
    """Return whether an image counts as more than `max_pixels` pixels."""
    pixel_count = math.prod(map(int, spatial_shape))
    sample_count = pixel_count * max(int(channel_count), _BANDS_PER_PIXEL)
    return sample_count > _BANDS_PER_PIXEL * max_pixels


def scale_to_8_bits(samples: NDArray[Any], max_value: int) -> NDArray[Any]:
    """Scale samples of fewer than 8 bits to 0 to 255, the range that methods assume for uint8."""
    if max_value >= 255:
        return samples
    lookup_table = np.rint(np.arange(max_value + 1) * (255 / max_value)).astype(np.uint8)
    return np.asarray(lookup_table[samples])


def create_image(samples: NDArray[Any], spatial_axes: str) -> Image:
    """Return an image of gray, gray and alpha, RGB or RGBA samples."""
    if samples.ndim == len(spatial_axes):
        return Image(samples, spatial_axes)
    mask = None
    alpha = None
    if samples.shape[-1] in (2, 4):
        mask = drop_trivial_mask(samples[..., -1] != 0)
        alpha = normalize_alpha(samples[..., -1])
        # Stacking planes is several times faster than copying runs of three samples.
        planes = [samples[..., channel] for channel in range(samples.shape[-1] - 1)]
        samples = np.stack(planes, axis=-1)
    if samples.shape[-1] == 1:
        return Image(samples[..., 0], spatial_axes, mask=mask, alpha=alpha)
    return Image(samples, spatial_axes + "C", mask=mask, alpha=alpha)


def get_full_scale(dtype: np.dtype[Any]) -> int:
    """Return the sample value of full intensity: the maximum of an integer type, or else 1."""
    return int(np.iinfo(dtype).max) if dtype.kind in "ui" else 1


def normalize_alpha(alpha: NDArray[Any]) -> NDArray[np.float32] | None:
    """Return a 2-D alpha channel on 0 to 1, or None if a mask can represent it."""
    opaque_value = get_full_scale(alpha.dtype)
    if alpha.ndim != 2 or not ((alpha > 0) & (alpha < opaque_value)).any():
        return None
    return np.divide(alpha, opaque_value, dtype=np.float32).clip(0, 1)


def attach_icc_profile(image: Image, profile: bytes | None) -> Image:
    """Return `image` with its file's ICC `profile`, if that describes RGB values."""
    is_rgb_profile = isinstance(profile, bytes) and profile[16:20] == b"RGB "
    return replace(image, icc_profile=profile) if is_rgb_profile else image


def drop_trivial_mask(mask: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
    """Return `mask`, or None if every pixel is valid."""
    return None if mask.all() else mask


def as_valid_spacing(sizes: Sequence[float]) -> tuple[float, ...] | None:
    """Return `sizes` as floats, or None unless all are positive and finite."""
    return tuple(map(float, sizes)) if all(0 < size < math.inf for size in sizes) else None


def compute_aspect_spacing(axes: str, density: Sequence[float] | None) -> tuple[float, ...] | None:
    """Return the spacing for an (x, y) pixel density, which gives only the pixel aspect ratio."""
    if density is None or as_valid_spacing(density) is None:
        return None
    x_density, y_density = map(float, density)
    if math.isclose(x_density, y_density, rel_tol=0.01):
        return None
    max_density = max(x_density, y_density)
    sizes = {"X": max_density / x_density, "Y": max_density / y_density}
    return tuple(sizes.get(axis, 1.0) for axis in axes if axis != "C")


def apply_orientation(image: Image, orientation: object) -> Image:
    """Apply an EXIF or TIFF orientation tag. The last two spatial axes are rows and columns."""
    if orientation not in range(2, 9):
        return image
    column_axis = len(image.spatial_shape) - 1
    row_axis = column_axis - 1
    is_transposed = orientation in (5, 6, 7, 8)
    flipped_axes = []
    if orientation in (3, 4, 7, 8):
        flipped_axes.append(row_axis)
    if orientation in (2, 3, 6, 7):
        flipped_axes.append(column_axis)

    def orient_array(array: NDArray[Any]) -> NDArray[Any]:
        dtype = array.dtype
        if array.ndim > column_axis + 1:
            # Copying each pixel as one element is much faster than copying its samples.
            array = np.ascontiguousarray(array).view(f"V{array.shape[-1] * dtype.itemsize}")
        if is_transposed:
            array = array.swapaxes(row_axis, column_axis)
        return np.flip(array, tuple(flipped_axes)).copy().view(dtype)

    spacing = image.spacing
    if is_transposed and spacing is not None:
        spacing = (*spacing[:row_axis], spacing[column_axis], spacing[row_axis])
    mask = None if image.mask is None else orient_array(image.mask)
    alpha = None if image.alpha is None else orient_array(image.alpha)
    return replace(image, array=orient_array(image.array), mask=mask, alpha=alpha, spacing=spacing)
