"""Validation of scalar arguments. Most value ranges are checked by the Rust extension."""

import numbers
import sys
from collections.abc import Iterable
from typing import Literal

import numpy as np


def check_integer(name: str, value: object, *, minimum: int = 0, maximum: int | None = None) -> int:
    """Return `value` as an int within the inclusive bounds, saturated at `sys.maxsize`."""
    value = _unwrap_scalar(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    integer = int(value)
    if integer < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {integer}")
    if maximum is not None and integer > maximum:
        raise ValueError(f"{name} must be at most {maximum}, got {integer}")
    return min(integer, sys.maxsize)


def check_optional_integer(name: str, value: object, minimum: int = 0) -> int | None:
    """Return None, or `value` as an int of at least `minimum`."""
    return None if value is None else check_integer(name, value, minimum=minimum)


def check_float(name: str, value: object) -> float:
    """Return `value` as a float."""
    value = _unwrap_scalar(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(
            f"{name} must fit in a float, got a magnitude above {sys.float_info.max:.3g}"
        ) from None


def check_optional_float(name: str, value: object) -> float | None:
    """Return None, or `value` as a float."""
    return None if value is None else check_float(name, value)


def check_floats(name: str, values: object, length: int) -> tuple[float, ...]:
    """Return `values` as a tuple of exactly `length` floats."""
    # A 0-D array is an `Iterable` that cannot be iterated.
    if not isinstance(values, Iterable) or not np.iterable(values):
        raise TypeError(f"{name} must be a sequence of {length} numbers, got {values!r}")
    items = list(values)
    if len(items) != length:
        raise ValueError(f"{name} must be a sequence of {length} numbers, got {values!r}")
    return tuple(check_float(name, item) for item in items)


def check_bool(name: str, value: object, *, expected: str = "True or False") -> bool:
    """Return `value`, a Python or NumPy boolean, as a bool."""
    value = _unwrap_scalar(value)
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be {expected}, got {value!r}")
    return bool(value)


def check_bool_or_auto(name: str, value: object) -> bool | Literal["auto"]:
    """Return "auto", or `value` as a bool."""
    if isinstance(value, str) and value == "auto":
        return "auto"
    return check_bool(name, value, expected="True, False or 'auto'")


def check_choice[T](name: str, value: T, allowed: Iterable[object]) -> T:
    """Return `value`, which must equal one of `allowed` and have its type."""
    allowed = list(allowed)
    if not any(isinstance(value, type(option)) and value == option for option in allowed):
        raise ValueError(f"{name} must be one of {allowed}, got {value!r}")
    return value


def check_exactly_one(**arguments: object) -> None:
    """Raise ValueError unless exactly one of the keyword `arguments` is not None."""
    if sum(value is not None for value in arguments.values()) != 1:
        names = " and ".join(arguments)
        values = " and ".join(map(repr, arguments.values()))
        raise ValueError(f"exactly one of {names} must be given, got {values}")


def _unwrap_scalar(value: object) -> object:
    """Return the element of a 0-D array, and any other `value` unchanged."""
    return value.item() if isinstance(value, np.ndarray) and value.ndim == 0 else value
