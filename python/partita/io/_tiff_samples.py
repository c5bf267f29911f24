"""Interprets a TIFF's samples: nodata, alpha, bit depth, palettes and photometric type."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from partita.io._decoding import drop_trivial_mask, get_full_scale, scale_to_8_bits
from partita.io._tiff_color import convert_to_rgb, quantize_samples

GDAL_NODATA_TAG = 42113


def interpret_samples(
    samples: NDArray[Any], page: Any, pages: list[Any], *, as_labels: bool
) -> tuple[NDArray[Any], NDArray[np.bool_] | None, bool]:
    """Convert stored samples, with channels last, to (values, mask, whether they are RGB).

    `page` is the keyframe of `pages`. With `labels`, palettes and color spaces are not applied.
    """
    if samples.dtype.kind == "b":
        samples = samples.astype(np.uint8)
    bit_depth = page.bitspersample
    has_uniform_depth = isinstance(bit_depth, int) and samples.dtype.kind == "u"
    max_value = 2**bit_depth - 1 if has_uniform_depth else get_full_scale(samples.dtype)
    # Channels from several pages are bands, regardless of each page's photometric type.
    has_interleaved_channels = samples.shape[-1] == page.samplesperpixel
    nodata = read_nodata(page)
    mask = None if nodata is None else compute_valid_mask(samples, nodata)

    alpha_index = find_alpha_index(samples, page)
    if alpha_index is not None:
        alpha = samples[..., alpha_index]
        samples = np.ascontiguousarray(np.delete(samples, alpha_index, axis=-1))
        is_visible = alpha > 0
        mask = is_visible if mask is None else mask & is_visible
        if page.extrasamples[alpha_index] == EXTRASAMPLE.ASSOCALPHA:
            opacity = np.where(is_visible, alpha / np.float32(max_value), 1)
            samples = quantize_samples(samples / opacity[..., None], samples.dtype)
    if mask is not None:
        mask = drop_trivial_mask(mask)
    if as_labels:
        return samples, mask, False

    if page.photometric == PHOTOMETRIC.PALETTE and samples.shape[-1] == 1:
        return _apply_palettes(samples[..., 0], page, pages), mask, True
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        samples = _invert_intensity(samples, max_value)
    if has_uniform_depth:
        samples = scale_to_8_bits(samples, max_value)
    rgb = convert_to_rgb(samples, page) if has_interleaved_channels else None
    if rgb is None:
        return samples, mask, False
    return rgb, mask, True


def find_alpha_index(samples: NDArray[Any], page: Any) -> int | None:
    """Return the negative index of the channel that `page` declares as alpha, if there is one."""
    extra_samples = page.extrasamples
    if not len(extra_samples) < samples.shape[-1] == page.samplesperpixel:
        return None
    for index in range(-len(extra_samples), 0):
        if extra_samples[index] in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA):
            return index
    return None


def read_nodata(page: Any) -> float | None:
    """Return the value of the GDAL_NODATA tag, if it has a valid one."""
    try:
        return float(page.tags.valueof(GDAL_NODATA_TAG).replace(",", "."))
    except AttributeError, ValueError:
        return None


def compute_valid_mask(samples: NDArray[Any], nodata: float) -> NDArray[np.bool_]:
    """Return the mask of valid pixels, for samples with channels last."""
    is_valid = ~np.isnan(samples) if np.isnan(nodata) else samples != nodata
    # 0 or 255 in one band occurs in valid colors. -9999 in one band is missing data.
    is_plausible_value = nodata == 0 or samples.dtype == np.uint8
    return np.asarray(is_valid.any(axis=-1) if is_plausible_value else is_valid.all(axis=-1))


def _apply_palettes(indices: NDArray[Any], keyframe: Any, pages: list[Any]) -> NDArray[Any]:
    index_planes = indices.reshape(len(pages), -1)
    color_planes = np.empty((*index_planes.shape, 3), np.uint8)
    for index_plane, color_plane, page in zip(index_planes, color_planes, pages, strict=True):
        palette = page.aspage().colormap
        if palette is None:
            palette = keyframe.colormap
        # The standard specifies 16-bit entries, but some writers store 8-bit ones.
        if palette.max() > 255:
            palette = palette >> 8
        np.take(palette.T.astype(np.uint8), index_plane, axis=0, out=color_plane)
    return color_planes.reshape(*indices.shape, 3)


def _invert_intensity(samples: NDArray[Any], max_value: int) -> NDArray[Any]:
    if samples.dtype.kind == "i":
        return ~samples
    if samples.dtype.kind == "f" and (np.nanmin(samples) < 0 or np.nanmax(samples) > 1):
        return -samples
    return np.asarray(max_value - samples)
