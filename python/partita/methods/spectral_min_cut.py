"""Spectral embedding and min-cut."""

from typing import Unpack

from partita import _checks, _core
from partita._input import ImageLike, prepare_image
from partita._keywords import ImageOptions
from partita._labels import LabelArray
from partita.methods.registry import register_method


@register_method(sweep_grid={"threshold": (0.05, 0.065, 0.08, 0.1)})
def spectral_min_cut(
    image: ImageLike,
    *,
    n_eigenvectors: int = 24,
    threshold: float = 0.08,
    min_size: int = 20,
    working_pixels: int = 160_000,
    **options: Unpack[ImageOptions],
) -> LabelArray:
    """Segment an image with minimum cuts between seeds from a spectral embedding.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    n_eigenvectors : int
        Dimension of the embedding, from 2 to 256. Higher values give more seeds, and so find
        smaller and fainter regions.
    threshold : float
        Regions merge while their boundary strength, in [0, 1], is below this. Higher values give
        fewer regions, and 0 disables this merging.
    min_size : int
        Minimum region size, in pixels. Smaller regions merge with the neighbor of nearest color.
    working_pixels : int
        A larger image is downsampled to this many valid pixels. The boundaries are then refined at
        full resolution.

    Returns
    -------
    labels : ndarray of int32, of shape ([D,] H, W)
        Labels from 1, in raster order of each region's first pixel. Nodata is 0.
        Regions are connected through faces.

    Raises
    ------
    ValueError
        If `n_eigenvectors` is out of range, `threshold` is negative or NaN, or `working_pixels` is
        below 1.

    See Also
    --------
    normalized_cut, graph_cut

    Notes
    -----
    The method is after [1]_, and is not a reproduction. Seeds are groups of pixels from which a
    random walk diffuses similarly. A minimum cut separates each seed, and each pair of neighboring
    seeds, from all other seeds. The intersection of those cuts is an oversegmentation, whose
    regions merge across weak boundaries. Time is about linear in the number of pixels, and between
    linear and quadratic in `n_eigenvectors`.

    References
    ----------
    .. [1] F. J. Estrada, A. D. Jepson and C. Chennubhotla, "Spectral embedding and min-cut for
       image segmentation", BMVC, 2004.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> image = np.full((40, 60), 50, np.uint8)
    >>> image[10:30, 20:40] = 200
    >>> pt.spectral_min_cut(image)[20, ::10]
    array([1, 1, 2, 2, 1, 1], dtype=int32)
    """
    return _core.spectral_min_cut.segment_image(
        prepare_image(image, **options),
        _checks.check_integer("n_eigenvectors", n_eigenvectors),
        _checks.check_float("threshold", threshold),
        _checks.check_integer("min_size", min_size),
        _checks.check_integer("working_pixels", working_pixels),
    )
