"""Validation and conversion of array arguments."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def as_real_array(name: str, value: object) -> NDArray[Any]:
    """Return `value` as an array of booleans, integers or floats. A masked array keeps its mask."""
    try:
        array = np.asanyarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be convertible to an array: {error}") from None
    if array.dtype == object and any(_overflows_64_bits(item) for item in array.flat):
        raise ValueError(f"{name} must fit in 64 bits, got an integer outside -2**63 to 2**64 - 1")
    if array.dtype.kind not in "buif":
        actual = f"dtype {array.dtype}" if array.ndim else repr(value)
        raise TypeError(f"{name} must be an array of real numbers, got {actual}")
    return array


def check_spatial_shape(name: str, value: object, shape: tuple[int, ...]) -> NDArray[Any]:
    """Return `value` as a real array, which must have the given `shape`."""
    array = as_real_array(name, value)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")
    return array


def as_bool_mask(name: str, value: object, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Return a mask of the given `shape` that is False where `value` is 0, NaN or masked."""
    array = fill_masked(check_spatial_shape(name, value, shape))
    if array.dtype == bool:
        return np.ascontiguousarray(normalize_bools(array))
    return np.ascontiguousarray(abs(array) > 0 if array.dtype.kind == "f" else array != 0)


def fill_masked(array: NDArray[Any]) -> NDArray[Any]:
    """Return `array` with 0 in place of its masked elements."""
    # Duck typing avoids `numpy.ma`, which is slow to import.
    return array.filled(0) if hasattr(array, "filled") else array


def normalize_bools(array: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return a copy whose bytes are 0 or 1, as Rust requires. Some libraries store True as 255."""
    return np.asarray(array.view(np.uint8) != 0)


def as_borrowable(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """Return `array` as aligned, C-contiguous `dtype`, which Rust can borrow. Copy if needed."""
    # The view unifies equivalent dtypes, such as C's long and long long.
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"]).view(dtype)


def get_dtype_code(array: NDArray[Any]) -> str:
    """Return the dtype's kind and size without its byte order, such as "u2"."""
    return f"{array.dtype.kind}{array.dtype.itemsize}"


def _overflows_64_bits(value: object) -> bool:
    return isinstance(value, int) and not -(2**63) <= value < 2**64
