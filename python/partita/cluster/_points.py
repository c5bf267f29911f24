"""Conversion of points to the matrix format of the Rust extension."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita._arrays import as_real_array


def as_point_matrix(points: ArrayLike, dimension_count: int | None = None) -> NDArray[np.floating]:
    """Return `points` as C-ordered floats with one row each. A 1-D array is a single column."""
    array = as_real_array("points", points)
    if np.ma.is_masked(array):
        masked_count = np.ma.count_masked(array)
        raise ValueError(
            f"points must have no masked values, got {masked_count}: remove their rows"
        )
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise ValueError(f"points must have shape (points, dimensions), got {array.shape}")
    matrix = np.asarray(array if array.ndim == 2 else array[:, None])
    if dimension_count not in (None, matrix.shape[1]):
        raise ValueError(
            f"points must have the model's {dimension_count} dimensions, got shape {array.shape}"
        )
    dtype = np.float32 if np.can_cast(matrix.dtype, np.float32) else np.float64
    return np.require(matrix, dtype, ["C_CONTIGUOUS", "ALIGNED"])
