"""Border matting: an alpha matte from a binary foreground mask."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks, _core
from partita._arrays import as_bool_mask
from partita._input import ImageLike, Input, prepare_image
from partita._keywords import ImageOptions, takes_image

DEFAULT_MATTE_WIDTH_PIXELS = 6


@takes_image
def matte(
    image: ImageLike,
    cut: ArrayLike,
    *,
    width: float = DEFAULT_MATTE_WIDTH_PIXELS,
    **options: Unpack[ImageOptions],
) -> NDArray[np.float32]:
    """Estimate an alpha matte from a binary foreground mask with border matting.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        The image that was segmented.
    cut : array_like of bool, of shape ([D,] H, W)
        True on the foreground.
    width : float
        Maximum distance from the boundary at which alpha may be fractional, in pixels.

    Returns
    -------
    alpha : ndarray of float32, of shape ([D,] H, W)
        Opacity of the foreground, in [0, 1]. It is fractional where the boundary has mixed colors.

    Raises
    ------
    ValueError
        If `cut` has the wrong shape, or `width` is negative or not finite.

    See Also
    --------
    grabcut, GrabCut.alpha

    Notes
    -----
    As in [1]_, alpha is a soft step across the boundary, whose offset and width vary smoothly along
    it. The paper regularizes them by dynamic programming along a contour. Here the likelihoods are
    averaged along the boundary, which also works on surfaces. The model suits blur and
    anti-aliasing, but not long hair or glass. Time is linear in the number of pixels.

    References
    ----------
    .. [1] C. Rother, V. Kolmogorov and A. Blake, "GrabCut: interactive foreground extraction using
       iterated graph cuts", ACM SIGGRAPH, 2004.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> row = np.uint8([[0, 0, 0, 0, 80, 200, 200, 200, 200]])
    >>> pt.matte(row, row > 100, width=4)[0, 3:6].round(1)
    array([0. , 0.4, 1. ], dtype=float32)
    """
    alpha, _ = compute_matte(prepare_image(image, **options), cut, width)
    return alpha


def compute_matte(
    source: Input, cut: ArrayLike, width: float
) -> tuple[NDArray[np.float32], NDArray[np.uint32]]:
    """Return the alpha matte and an (N, 2) array of color replacements.

    A row holds the flat indices of a mixed pixel and of an opaque pixel with its foreground color.
    """
    is_foreground = as_bool_mask("cut", cut, source.shape).reshape(-1)
    return _core.interactive.compute_matte(
        source, is_foreground, _checks.check_float("width", width)
    )
