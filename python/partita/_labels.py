"""Validation and conversion of label arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita._arrays import (
    as_borrowable,
    as_real_array,
    check_spatial_shape,
    fill_masked,
    normalize_bools,
)

type LabelArray = NDArray[np.int32]


def check_label_map(name: str, value: object, shape: tuple[int, ...] | None = None) -> NDArray[Any]:
    """Return `value` as a non-empty 2-D or 3-D real array, with the given `shape` if any.

    The values are not checked: pass the result to `as_integer_labels`.
    """
    array = as_real_array(name, value) if shape is None else check_spatial_shape(name, value, shape)
    if array.ndim not in (2, 3) or array.size == 0:
        raise ValueError(f"{name} must be a non-empty 2-D or 3-D array, got shape {array.shape}")
    return array


def as_integer_labels(
    name: str,
    array: NDArray[Any],
    dtype: type[np.int32 | np.int64] | None = None,
    *,
    valid: NDArray[np.bool_] | None = None,
) -> NDArray[Any]:
    """Return a real `array` as integers, with 0 where it is masked or `valid` is False.

    Raise ValueError if any other value changes in the conversion to `dtype`. Without a `dtype`,
    integers keep theirs, booleans become uint8 and floats become int64.
    """
    array = np.asarray(fill_masked(array))
    if array.dtype == bool:
        array = normalize_bools(array).view(np.uint8)
    if valid is not None:
        array = np.where(valid, array, array.dtype.type(0))
    if dtype is None and array.dtype.kind != "f":
        return array

    dtype = dtype or np.int64
    with np.errstate(invalid="ignore"):
        labels = as_borrowable(array, dtype)
    if np.can_cast(array.dtype, dtype):
        return labels
    is_invalid = labels != array
    if array.dtype.kind == "f":
        # Where the cast saturates, 2**63 - 1 compares equal to the float 2**63.
        is_invalid |= array >= np.float64(2**63)
    if is_invalid.any():
        actual = _describe_first_value(array, is_invalid)
        raise ValueError(f"{name} must hold integers that fit in {labels.dtype}, got {actual}")
    return labels


def as_label_array(name: str, value: object, shape: tuple[int, ...]) -> LabelArray:
    """Return `value` as int32 labels of the given `shape`, with 0 where it is masked."""
    return as_integer_labels(name, check_spatial_shape(name, value, shape), np.int32)


def check_label_indices(name: str, value: object, shape: tuple[int, ...]) -> NDArray[Any]:
    """Return `value` as indices into a list of labels, which must not have a float dtype."""
    array = np.asarray(check_spatial_shape(name, value, shape))
    if array.dtype.kind == "f":
        raise TypeError(f"{name} must have an integer dtype, got {array.dtype}")
    return array


def check_label_range(name: str, labels: NDArray[Any], max_label: int) -> None:
    """Raise ValueError unless every one of the integer `labels` is from 0 to `max_label`."""
    if not _is_in_range(labels, max_label):
        actual = _describe_first_value(labels, (labels < 0) | (labels > max_label))
        raise ValueError(f"{name} must hold integers from 0 to {max_label}, got {actual}")


def encode_label_keys(
    labels: NDArray[Any], max_key: int
) -> tuple[NDArray[np.uint32], NDArray[Any] | None]:
    """Return `labels` as table indices of at most `max_key`, and the label of each index.

    The second result is None if the labels are already such indices.
    """
    keys = labels
    key_labels = None
    if labels.dtype.kind == "f" or not _is_in_range(labels, max_key):
        key_labels, keys = np.unique(labels, return_inverse=True)
    return as_borrowable(keys, np.int32).view(np.uint32).reshape(labels.shape), key_labels


def _is_in_range(labels: NDArray[Any], max_label: int) -> bool:
    return labels.size == 0 or (int(labels.min()) >= 0 and int(labels.max()) <= max_label)


def _describe_first_value(array: NDArray[Any], is_selected: NDArray[np.bool_]) -> str:
    """Return the first selected value and its index, for an error message."""
    index = tuple(map(int, np.unravel_index(np.argmax(is_selected), array.shape)))
    return f"{array[index]} at index {index}" if index else str(array[index])
