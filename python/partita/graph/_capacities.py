"""Validation of the capacities and costs of graph cut problems."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from partita._arrays import as_real_array
from partita.graph._sparse import Matrix, as_square_csr, check_index_limit

_INT64_MAX = 2**63 - 1
#: The dtypes that the Rust extension reads without a copy, in order of preference.
_NATIVE_DTYPES = [np.dtype(name) for name in ("uint8", "int32", "int64", "float32", "float64")]


def as_native_array(name: str, value: object) -> NDArray[Any]:
    """Return `value` in the first of `_NATIVE_DTYPES` that preserves it, or else as float64."""
    array = as_real_array(name, value)
    if np.ma.is_masked(array):
        masked_count = np.ma.count_masked(array)
        raise ValueError(f"{name} must have no masked values, got {masked_count}: fill them in")
    array = np.asarray(array)
    if array.dtype.kind == "u" and array.itemsize == 8:
        if array.max(initial=0) > _INT64_MAX:
            raise ValueError(f"{name} must contain integers below 2**63, got {array.max()}")
        array = array.astype(np.int64)
    if array.ndim == 0 and 0 <= array <= 255 and array.dtype.kind != "f":
        return array.astype(np.uint8)
    safe_dtypes = (dtype for dtype in _NATIVE_DTYPES if np.can_cast(array.dtype, dtype))
    return array.astype(next(safe_dtypes, _NATIVE_DTYPES[-1]), copy=False)


def as_flat_array(array: NDArray[Any]) -> NDArray[Any]:
    """Return `array` as an aligned 1-D array in C order, copying only if necessary."""
    return np.require(array, requirements=("C", "A")).reshape(-1)


def broadcast_to_nodes(name: str, value: object, shape: tuple[int, ...]) -> NDArray[Any]:
    """Return a scalar, or an array of `shape`, as a flat array with one value per node."""
    array = as_native_array(name, value)
    if array.ndim == 0:
        array = np.full(shape, array)
    elif array.shape != shape:
        raise ValueError(f"{name} must be a scalar or have shape {shape}, got shape {array.shape}")
    return as_flat_array(array)


def check_capacities(name: str, capacities: NDArray[Any]) -> None:
    """Reject negative values and NaN."""
    minimum = capacities.min(initial=0)
    if not minimum >= 0:
        raise ValueError(f"{name} must contain non-negative capacities, got {minimum}")


def as_capacity_matrix(name: str, matrix: Matrix) -> sparse.csr_array[Any]:
    """Return `matrix` as a canonical CSR array of non-negative capacities."""
    array: Any = matrix
    if not sparse.issparse(matrix):
        array = as_native_array(name, matrix)
    elif array.ndim == 2 and not getattr(array, "has_canonical_format", True):
        check_index_limit(name, array.shape[0], "rows")
        array = _sum_duplicates(name, array.tocoo())
    csr = as_square_csr(name, array)
    check_capacities(name, csr.data)
    return csr


def _sum_duplicates(name: str, coo: sparse.coo_array[Any]) -> sparse.csr_array[Any]:
    """Sum the duplicate entries in a 64-bit dtype, and reject integer overflow."""
    capacities = as_native_array(name, coo.data)
    check_capacities(name, capacities)
    coordinates = (coo.row, coo.col)
    float_sums = sparse.csr_array((capacities.astype(np.float64), coordinates), shape=coo.shape)
    if capacities.dtype.kind == "f":
        return float_sums
    has_duplicates = float_sums.nnz < capacities.size
    if has_duplicates and float_sums.data.max() >= _INT64_MAX:
        raise ValueError(
            f"duplicate entries of {name} must sum to less than 2**63, got {float_sums.data.max()}"
        )
    return sparse.csr_array((capacities.astype(np.int64), coordinates), shape=coo.shape)
