"""Validation of the parameters of pixel affinities."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks
from partita._arrays import as_real_array, check_spatial_shape, fill_masked
from partita._image import Image
from partita._input import ImageLike
from partita._labels import encode_label_keys


class AffinityOptions(NamedTuple):
    """Affinity parameters, as the Rust extension reads them. The arrays are flattened."""

    radius: float
    spatial_scale: float | None
    feature_scale: float | None
    covariance: NDArray[np.float64] | None
    boundaries: NDArray[np.float32] | None
    boundary_scale: float
    min_weight: float


def check_affinity_options(
    shape: tuple[int, ...],
    *,
    radius: float,
    spatial_scale: float | None,
    feature_scale: float | None,
    covariance: ArrayLike | None,
    boundaries: ImageLike | None,
    boundary_scale: float,
    min_weight: float,
) -> AffinityOptions:
    """Validate the parameters' types and shapes for an image with the spatial `shape`."""
    if covariance is not None and feature_scale is not None:
        raise ValueError("at most one of feature_scale and covariance must be given, got both")
    return AffinityOptions(
        radius=_checks.check_float("radius", radius),
        spatial_scale=_checks.check_optional_float("spatial_scale", spatial_scale),
        feature_scale=_checks.check_optional_float("feature_scale", feature_scale),
        covariance=None if covariance is None else _flatten_covariance(covariance),
        boundaries=None if boundaries is None else _flatten_boundary_map(boundaries, shape),
        boundary_scale=_checks.check_float("boundary_scale", boundary_scale),
        min_weight=_checks.check_float("min_weight", min_weight),
    )


def encode_group_labels(name: str, labels: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.uint32]:
    """Return a flat array of group indices below its size, which are equal where `labels` are."""
    array = np.asarray(check_spatial_shape(name, labels, shape))
    keys, _ = encode_label_keys(array, max_key=array.size - 1)
    return keys.reshape(-1)


def _flatten_covariance(covariance: ArrayLike) -> NDArray[np.float64]:
    matrix = np.atleast_2d(as_real_array("covariance", covariance))
    if matrix.shape != (len(matrix), len(matrix)):
        raise ValueError(f"covariance must be a square matrix, got shape {matrix.shape}")
    return np.ascontiguousarray(matrix, np.float64).reshape(-1)


def _flatten_boundary_map(boundaries: ImageLike, shape: tuple[int, ...]) -> NDArray[np.float32]:
    values = boundaries.array if isinstance(boundaries, Image) else boundaries
    array = check_spatial_shape("boundaries", values, shape)
    with np.errstate(over="ignore"):
        strengths = np.ascontiguousarray(fill_masked(array), np.float32).reshape(-1)
    # An 8-bit or 16-bit image file stores a strength of 1 as the dtype's maximum.
    is_quantized = array.dtype.kind == "u" and array.itemsize <= 2 and strengths.max() > 1
    return strengths / np.float32(np.iinfo(array.dtype).max) if is_quantized else strengths
