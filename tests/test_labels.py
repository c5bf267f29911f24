"""Validation and conversion of label arrays."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from partita._labels import (
    as_integer_labels,
    as_label_array,
    check_label_indices,
    check_label_map,
    check_label_range,
    encode_label_keys,
)


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (np.uint8([255, 0, 1]).view(bool), np.uint8([1, 0, 1])),
        (np.uint64([2**64 - 1, 0]), np.uint64([2**64 - 1, 0])),
        (np.float16([-3, 2048]), np.int64([-3, 2048])),
        (np.float64([-(2**63), 2**62]), np.int64([-(2**63), 2**62])),
        (np.ma.array([0.5, 2], mask=[True, False]), np.int64([0, 2])),
    ],
)
def test_default_dtype(array, expected):
    assert_array_equal(as_integer_labels("labels", array), expected, strict=True)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (0.5, None),
        (np.nan, None),
        (np.inf, np.int32),
        (2.0**63, np.int64),
        (np.uint64(2**63), np.int64),
        (np.float32(2**31), np.int32),
        (-(2**31) - 1, np.int32),
    ],
)
def test_unrepresentable_value(value, dtype):
    array = np.array([[1, value]], np.asarray(value).dtype)
    with pytest.raises(ValueError, match=r"seeds must hold integers .* at index \(0, 1\)"):
        as_integer_labels("seeds", array, dtype)
    is_valid = np.array([[True, False]])
    assert as_integer_labels("seeds", array, dtype, valid=is_valid).tolist() == [[1, 0]]


def test_int32_is_borrowed():
    labels = np.ones((2, 3), np.int32)
    assert np.shares_memory(as_label_array("labels", labels, (2, 3)), labels)


@pytest.mark.parametrize("value", [True, 1, 1.0])
def test_scalar_label(value):
    assert_array_equal(as_label_array("label", value, ()), np.array(1, np.int32), strict=True)


@pytest.mark.parametrize(
    ("shape", "expected_shape"),
    [((3,), None), ((1, 1, 1, 1), None), ((0, 2), None), ((2, 3), (3, 2))],
)
def test_invalid_shape(shape, expected_shape):
    with pytest.raises(ValueError, match=r"labels must .*got.*\("):
        check_label_map("labels", np.ones(shape), expected_shape)


def test_label_indices():
    assert check_label_indices("initial", [0, 2], (2,)).tolist() == [0, 2]
    with pytest.raises(TypeError, match="initial must have an integer dtype, got float64"):
        check_label_indices("initial", [0.0, 2.0], (2,))


@pytest.mark.parametrize("label", [-1, 3])
def test_label_range(label):
    check_label_range("initial", np.array([0, 2]), max_label=2)
    with pytest.raises(ValueError, match=f"from 0 to 2, got {label} at index"):
        check_label_range("initial", np.array([0, label]), max_label=2)


def test_label_keys():
    keys, key_labels = encode_label_keys(np.array([[3, 0]]), max_key=3)
    assert keys.tolist() == [[3, 0]]
    assert key_labels is None
    keys, key_labels = encode_label_keys(np.array([[9, -1, 9]]), max_key=3)
    assert keys.tolist() == [[1, 0, 1]]
    assert key_labels.tolist() == [-1, 9]
