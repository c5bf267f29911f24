"""The dense symmetric eigensolver that the Rust extension calls, and the BLAS thread limit."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

_BLAS_CONTROLLER = ThreadpoolController().select(user_api="blas")
# The BLAS thread limit is process-wide, so setting and restoring it must be serialized.
_BLAS_LOCK = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_BLAS_LOCK.acquire,
        after_in_parent=_BLAS_LOCK.release,
        after_in_child=_BLAS_LOCK.release,
    )


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, because its rounding errors depend on the thread count."""
    with _BLAS_LOCK, _BLAS_CONTROLLER.limit(limits=1):
        yield


def eigh(matrix: NDArray[np.float64]) -> tuple[list[float], NDArray[np.float64]]:
    """Return the ascending eigenvalues and concatenated eigenvectors. Overwrite `matrix`."""
    with limit_blas_threads():
        eigenvalues, eigenvectors = linalg.eigh(matrix.T, overwrite_a=True, driver="evd")
    return eigenvalues.tolist(), eigenvectors.ravel(order="F")
