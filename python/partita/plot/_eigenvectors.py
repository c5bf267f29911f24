"""Rendering of eigenvectors as images."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks
from partita._arrays import as_real_array
from partita.plot._montage import Panel, create_montage

#: The RGB colors of the values -1, 0 and 1: blue, white and red.
_DIVERGING_COLORMAP = np.array([[33, 80, 170], [250, 250, 250], [180, 25, 40]])
_GAP_PIXELS = 2


def eigenvectors(
    vectors: ArrayLike, shape: Sequence[int], *, columns: int | None = None
) -> NDArray[np.uint8]:
    """Render eigenvectors as a montage, with a diverging colormap.

    Parameters
    ----------
    vectors : array_like of shape (pixels, k)
        Eigenvectors as columns, as `partita.graph.eigenvectors` returns them. Each is normalized
        by its maximum magnitude.
    shape : sequence of 2 or 3 int
        Spatial shape of the image. For a volume, the middle slice is rendered.
    columns : int, optional
        Number of tiles in a row. By default, there are about as many columns as rows.

    Returns
    -------
    montage : ndarray of uint8, of shape (height, width, 3)
        One RGB tile per vector: blue for negative values, white for 0 and red for positive values.

    Raises
    ------
    ValueError
        If `vectors` does not have one row per pixel of `shape`.

    See Also
    --------
    partita.graph.eigenvectors

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> _, vectors = pt.graph.eigenvectors(pt.graph.affinity(np.zeros((8, 10))), 4)
    >>> pt.plot.eigenvectors(vectors, (8, 10)).shape
    (18, 22, 3)
    """
    array = as_real_array("vectors", vectors)
    if len(shape) not in (2, 3):
        raise ValueError(f"shape must be 2 or 3 axis lengths, got {shape!r}")
    if array.ndim != 2 or len(array) != math.prod(shape) or array.size == 0:
        raise ValueError(
            f"vectors must have one row per pixel of {tuple(shape)} and at least one column, "
            f"got shape {array.shape}"
        )
    vector_count = array.shape[1]
    if columns is None:
        columns = math.isqrt(vector_count - 1) + 1
    column_count = _checks.check_integer("columns", columns, minimum=1)
    slices = array.reshape(-1, *shape[-2:], vector_count)
    middle_slice = slices[len(slices) // 2]
    panels = [Panel(_apply_colormap(middle_slice[..., index])) for index in range(vector_count)]
    return create_montage(panels, column_count, gap=_GAP_PIXELS, background=0)


def _apply_colormap(values: NDArray[Any]) -> NDArray[np.uint8]:
    normalized = np.nan_to_num(values.astype(float))
    normalized /= abs(normalized).max() or 1
    channels = [np.interp(normalized, [-1, 0, 1], levels) for levels in _DIVERGING_COLORMAP.T]
    return np.stack(channels, axis=-1).round().astype(np.uint8)
