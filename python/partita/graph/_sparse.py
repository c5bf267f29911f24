"""Conversion of adjacency matrices to the graph formats of the Rust extension."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from partita._arrays import as_real_array

type RealScalar = np.bool_ | np.integer | np.floating
type Matrix = sparse.sparray[RealScalar] | sparse.spmatrix[RealScalar] | ArrayLike

_MAX_ITEM_COUNT = 2**31 - 1


class EdgeList(NamedTuple):
    """The stored entries of a matrix, in row-major order."""

    node_count: int
    endpoints: NDArray[np.uint32]
    weights: NDArray[np.float64]


class CsrArrays(NamedTuple):
    """The three arrays of a matrix in compressed sparse row (CSR) format."""

    row_offsets: NDArray[np.uint32]
    column_indices: NDArray[np.uint32]
    values: NDArray[np.float64]

    @property
    def node_count(self) -> int:
        return len(self.row_offsets) - 1


def check_index_limit(name: str, item_count: int, item_name: str) -> None:
    """Reject more items than int32 can index. Callers check this before they copy any."""
    if item_count > _MAX_ITEM_COUNT:
        raise ValueError(
            f"{name} must have at most {_MAX_ITEM_COUNT} {item_name}, got {item_count}"
        )


def as_square_csr(name: str, matrix: Matrix) -> sparse.csr_array[Any]:
    """Return `matrix` with sorted indices and no duplicates. It can share the input's memory."""
    array: Any = matrix if sparse.issparse(matrix) else as_real_array(name, matrix)
    if array.ndim != 2 or array.shape[0] != array.shape[1]:
        raise ValueError(f"{name} must be a square matrix, got shape {array.shape}")
    if array.dtype.kind not in "buif":
        raise TypeError(f"{name} must contain real numbers, got dtype {array.dtype}")
    check_index_limit(name, array.shape[0], "rows")
    csr: sparse.csr_array[Any] = sparse.csr_array(array)
    check_index_limit(name, csr.nnz, "entries")
    if not csr.has_canonical_format:
        csr = csr.copy()
        csr.sum_duplicates()
    return csr


def to_edge_list(name: str, matrix: Matrix) -> EdgeList:
    """Return the stored entries of `matrix`, explicit zeros included."""
    csr = as_square_csr(name, matrix)
    node_count = csr.shape[0]
    endpoints = np.empty((csr.nnz, 2), np.uint32)
    endpoints[:, 0] = np.repeat(np.arange(node_count, dtype=np.uint32), np.diff(csr.indptr))
    endpoints[:, 1] = csr.indices
    return EdgeList(node_count, endpoints, np.ascontiguousarray(csr.data, np.float64))


def as_csr_arrays(affinity: Matrix) -> CsrArrays:
    """Return the CSR arrays of `affinity`, without a copy where their dtypes allow."""
    csr = as_square_csr("affinity", affinity)
    return CsrArrays(
        as_uint32_indices(csr.indptr),
        as_uint32_indices(csr.indices[: csr.nnz]),
        np.ascontiguousarray(csr.data[: csr.nnz], np.float64),
    )


def as_uint32_indices(indices: NDArray[np.integer]) -> NDArray[np.uint32]:
    """Return `indices` as contiguous uint32, without a copy if they are SciPy's usual int32."""
    return np.ascontiguousarray(indices, np.int32).view(np.uint32)
