"""The piecewise-smooth Mumford-Shah model, and the regions that its edge set encloses."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks, _core
from partita._arrays import as_bool_mask
from partita._input import ImageLike, prepare_image
from partita._keywords import ImageOptions, takes_image
from partita._labels import LabelArray
from partita.methods._restoration import ObservedImage, RestoredImage, check_stopping_criteria


@takes_image
def mumford_shah(
    image: ImageLike,
    *,
    alpha: float = 20,
    gamma: float = 0.1,
    tol: float = 3e-4,
    max_iter: int = 2000,
    **options: Unpack[ImageOptions],
) -> tuple[RestoredImage, NDArray[np.bool_]]:
    """Compute a piecewise-smooth approximation and its edges with the Mumford-Shah model.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    alpha : float
        Weight of the smoothness term. Details are smoothed over about ``sqrt(alpha)`` pixels.
    gamma : float
        Penalty per edge pixel. Infinity forbids edges, which gives quadratic smoothing.
    tol : float
        Stop when an iteration changes the image by less than this fraction of its total change.
    max_iter : int
        Maximum number of iterations.

    Returns
    -------
    smooth : ndarray of float32 or float64
        Piecewise-smooth image, with the shape and units of `image`. Nodata is NaN.
    edges : ndarray of bool, of shape ([D,] H, W)
        True where the penalty of the forward differences is truncated at `gamma`.

    Raises
    ------
    ValueError
        If a parameter is negative or NaN.

    See Also
    --------
    edge_regions : Labels from this result.
    mumford_shah_energy, potts, total_variation

    Notes
    -----
    The energy is ``sum |u - f|**2 + min(alpha * |grad u|**2, gamma)``, with the data range mapped
    to [0, 1]. The solver is the primal-dual method of [1]_. The energy is not convex, so the result
    need not be its global minimum. An iteration takes linear time in the number of samples.

    References
    ----------
    .. [1] E. Strekalovskiy and D. Cremers, "Real-time minimization of the piecewise smooth
       Mumford-Shah functional", ECCV, 2014.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> smooth, edges = pt.mumford_shah(np.uint8([[10, 14, 240, 244]]))
    >>> smooth.round().tolist(), edges.tolist()
    ([[12.0, 12.0, 242.0, 242.0]], [[False, True, False, False]])
    """
    observed = ObservedImage(image, options)
    samples, edges = _core.restoration.mumford_shah(
        observed.source,
        _check_regularizer(alpha, gamma),
        *check_stopping_criteria(tol, max_iter),
        observed.requires_float64,
    )
    return observed.to_input_layout(samples), edges


@takes_image
def mumford_shah_energy(
    image: ImageLike,
    restored: ImageLike,
    *,
    alpha: float = 20,
    gamma: float = 0.1,
    **options: Unpack[ImageOptions],
) -> float:
    """Compute the Mumford-Shah energy of a restored image.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        Observed image ``f``.
    restored : array_like or Image
        Candidate ``u`` from any solver, with the shape and units of `image`.
    alpha, gamma : float
        As in `mumford_shah`.

    Returns
    -------
    energy : float
        ``sum |u - f|**2 + min(alpha * |grad u|**2, gamma)``, with the data range mapped to [0, 1].

    Raises
    ------
    ValueError
        If `restored` has the wrong shape, or is not finite at a valid pixel.

    See Also
    --------
    mumford_shah

    Examples
    --------
    >>> import partita as pt
    >>> pt.mumford_shah_energy([[0.0, 1.0]], [[0.0, 1.0]], gamma=0.25)
    0.25
    """
    images = ObservedImage(image, options).prepare_energy_inputs(restored)
    return _core.restoration.mumford_shah_energy(images, _check_regularizer(alpha, gamma))


@takes_image
def edge_regions(
    smooth: ImageLike,
    edges: ArrayLike,
    *,
    gap: float = 6,
    min_size: int = 20,
    **options: Unpack[ImageOptions],
) -> LabelArray:
    """Label the regions that the edges of `mumford_shah` enclose, closing small gaps.

    Parameters
    ----------
    smooth : array_like or Image, of shape ([D,] H, W[, C])
        Piecewise-smooth image from `mumford_shah`.
    edges : array_like of bool, of shape ([D,] H, W)
        Edge mask from `mumford_shah`.
    gap : float
        Approximate width of the largest gap in the edges to close, in pixels. A region is also
        split where it is this narrow.
    min_size : int
        Minimum region size, in pixels. Smaller regions merge with a neighbor.

    Returns
    -------
    labels : ndarray of int32, of shape ([D,] H, W)
        Labels from 1, in raster order of each region's first pixel. Nodata is 0.
        Regions are connected through faces.

    Raises
    ------
    ValueError
        If `edges` has the wrong shape, or `gap` is negative or NaN.

    See Also
    --------
    mumford_shah

    Notes
    -----
    Areas far from all edges are seeds. The other pixels join them in ascending order of the
    differences in `smooth`. Time is linear in the number of pixels.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> pt.edge_regions(*pt.mumford_shah(np.uint8([[10, 14, 240, 244]])), min_size=1)
    array([[1, 1, 2, 2]], dtype=int32)
    """
    source = prepare_image(smooth, **options)
    return _core.restoration.edge_regions(
        source,
        as_bool_mask("edges", edges, source.shape),
        _checks.check_float("gap", gap),
        _checks.check_integer("min_size", min_size),
    )


def _check_regularizer(alpha: float, gamma: float) -> tuple[float, float]:
    return _checks.check_float("alpha", alpha), _checks.check_float("gamma", gamma)
