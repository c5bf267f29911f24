"""Converts a TIFF's CMYK, YCbCr and CIELAB samples to RGB."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import PHOTOMETRIC, PLANARCONFIG

from partita.io._decoding import get_full_scale

_INK_SET_TAG = 332
_CMYK_INK_SET = 1
_YCBCR_COEFFICIENTS_TAG = 529
_REFERENCE_BLACK_WHITE_TAG = 532
_JPEG_COMPRESSIONS = (6, 7, 33007, 34892)
_BT601_LUMA_COEFFICIENTS = [0.299, 0.587, 0.114]
_D50_WHITE_POINT = np.array([0.96422, 1.0, 0.82521], np.float32)
_XYZ_D50_TO_SRGB = np.array(
    [
        [3.1338561, -1.6168667, -0.4906146],
        [-0.9787684, 1.9161415, 0.0334540],
        [0.0719453, -0.2289914, 1.4052427],
    ],
    np.float32,
)


def convert_to_rgb(samples: NDArray[Any], page: Any) -> NDArray[Any] | None:
    """Return RGB followed by any extra bands, or None if `page` declares no color space."""
    photometric = page.photometric
    channel_count = samples.shape[-1]
    full_scale = get_full_scale(samples.dtype)
    is_converted_by_jpeg = (
        photometric == PHOTOMETRIC.YCBCR
        and page.compression in _JPEG_COMPRESSIONS
        and page.planarconfig == PLANARCONFIG.CONTIG
    )
    if photometric == PHOTOMETRIC.RGB or is_converted_by_jpeg:
        return samples
    if channel_count >= 4 and _is_cmyk(page):
        reflectance = 1 - samples[..., :4] / np.float32(full_scale)
        rgb = reflectance[..., :3] * reflectance[..., 3:]
        extra_bands = samples[..., 4:]
    elif channel_count >= 3 and photometric == PHOTOMETRIC.YCBCR:
        rgb = _convert_ycbcr_to_rgb(samples[..., :3], page)
        extra_bands = samples[..., 3:]
    elif channel_count >= 3 and photometric in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB):
        is_signed = photometric == PHOTOMETRIC.CIELAB
        rgb = _convert_lab_to_rgb(_decode_lab(samples[..., :3], is_signed=is_signed))
        extra_bands = samples[..., 3:]
    else:
        return None
    rgb = quantize_samples(rgb * full_scale, samples.dtype)
    return np.concatenate([rgb, extra_bands], axis=-1)


def quantize_samples(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Cast `values` to `dtype`. For an integer type, round them and clip to 0 and its maximum."""
    if dtype.kind in "ui":
        values = np.rint(values).clip(0, np.iinfo(dtype).max)
    return values.astype(dtype)


def _is_cmyk(page: Any) -> bool:
    ink_set = page.tags.valueof(_INK_SET_TAG, _CMYK_INK_SET)
    return bool(page.photometric == PHOTOMETRIC.SEPARATED and ink_set == _CMYK_INK_SET)


def _read_rationals(page: Any, tag: int, default: list[float]) -> NDArray[Any]:
    terms = page.tags.valueof(tag)
    values = default if terms is None else np.divide(terms[::2], terms[1::2])
    return np.asarray(values, np.float32)


def _convert_ycbcr_to_rgb(samples: NDArray[Any], page: Any) -> NDArray[Any]:
    """Return RGB on 0 to 1."""
    full_scale = get_full_scale(samples.dtype)
    chroma_offset = (full_scale + 1) / 2 if full_scale > 1 else 0.5
    default_reference = [0, full_scale, chroma_offset, full_scale, chroma_offset, full_scale]
    reference = _read_rationals(page, _REFERENCE_BLACK_WHITE_TAG, default_reference)
    reference_black = reference[::2]
    reference_white = reference[1::2]
    chroma_range = full_scale - chroma_offset
    coding_ranges = np.array([full_scale, chroma_range, chroma_range], np.float32) / full_scale
    ycbcr = (samples - reference_black) * (coding_ranges / (reference_white - reference_black))
    luma, cb, cr = np.moveaxis(ycbcr, -1, 0)
    kr, kg, kb = _read_rationals(page, _YCBCR_COEFFICIENTS_TAG, _BT601_LUMA_COEFFICIENTS)
    red = luma + cr * (2 - 2 * kr)
    blue = luma + cb * (2 - 2 * kb)
    green = (luma - kr * red - kb * blue) / kg
    return np.stack([red, green, blue], axis=-1)


def _decode_lab(samples: NDArray[Any], *, is_signed: bool) -> NDArray[np.float32]:
    """Return L* on 0 to 100, and a* and b* on -128 to 128."""
    lab = samples.astype(np.float32)
    if samples.dtype.kind == "f":
        return lab
    level_count = 256**samples.itemsize
    lab[..., 0] = lab[..., 0] % level_count * (100 / (level_count - 1))
    chroma = lab[..., 1:]
    if is_signed:
        chroma = (chroma + level_count // 2) % level_count
    lab[..., 1:] = chroma * (256 / level_count) - 128
    return lab


def _convert_lab_to_rgb(lab: NDArray[Any]) -> NDArray[Any]:
    """Return sRGB on 0 to 1. `f` is the CIELAB companding function of each of X, Y and Z."""
    f_y = (lab[..., 0] + 16) / 116
    f = np.stack([f_y + lab[..., 1] / 500, f_y, f_y - lab[..., 2] / 200], axis=-1)
    xyz = np.where(f > 6 / 29, f * f * f, (f - 4 / 29) * (108 / 841)) * _D50_WHITE_POINT
    linear_rgb = (xyz @ _XYZ_D50_TO_SRGB.T).clip(0, 1)
    gamma_encoded = 1.055 * linear_rgb ** (1 / 2.4) - 0.055
    return np.asarray(np.where(linear_rgb > 0.0031308, gamma_encoded, 12.92 * linear_rgb))
