"""Felzenszwalb and Huttenlocher's graph-based segmentation."""

from typing import Unpack

from partita import _checks, _core
from partita._input import ImageLike, prepare_image
from partita._keywords import ImageOptions
from partita._labels import LabelArray
from partita.methods.registry import register_method


@register_method(sweep_grid={"scale": (300, 400, 500, 600, 800), "min_size": (100, 200, 300, 1000)})
def felzenszwalb(
    image: ImageLike,
    *,
    scale: float = 300,
    sigma: float = 0.8,
    min_size: int = 20,
    connectivity: int = 2,
    **options: Unpack[ImageOptions],
) -> LabelArray:
    """Segment an image with Felzenszwalb and Huttenlocher's graph-based method.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    scale : float
        The paper's k, with the data range mapped to [0, 255]. Higher values give larger regions.
    sigma : float
        Standard deviation of the Gaussian pre-filter, in pixels.
    min_size : int
        Minimum region size, in pixels. Smaller regions merge with a neighbor.
    connectivity : int
        Maximum number of axes along which neighbors differ: 1 gives 4 neighbors in 2-D and 6 in
        3-D, 2 gives 8 and 18, and 3 gives 26.

    Returns
    -------
    labels : ndarray of int32, of shape ([D,] H, W)
        Labels from 1, in raster order of each region's first pixel. Nodata is 0.

    Raises
    ------
    ValueError
        If `scale` or `sigma` is negative or not finite, or `connectivity` is not from 1 to the
        number of spatial axes.

    See Also
    --------
    felzenszwalb_hierarchy : Regions at every scale, or an exact number of them.
    partita.graph.felzenszwalb : The same algorithm on a sparse graph.

    Notes
    -----
    This is an exact implementation of [1]_. Edge weights are the Euclidean distances between
    smoothed neighbors. In ascending order of weight, an edge merges two regions if its weight is
    at most each region's internal difference plus ``scale / size``. Ties are broken in raster order
    of the edges' pixels. Time is linear in the number of pixels.

    Smoothing turns a step edge into a ramp, which can produce thin regions. Use ``sigma=0`` on
    synthetic images.

    References
    ----------
    .. [1] P. F. Felzenszwalb and D. P. Huttenlocher, "Efficient graph-based image segmentation",
       IJCV, 2004.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> image = np.array([[10, 12, 200, 201], [11, 13, 202, 204]], np.uint8)
    >>> pt.felzenszwalb(image, scale=50, sigma=0, min_size=1)
    array([[1, 1, 2, 2],
           [1, 1, 2, 2]], dtype=int32)
    """
    return _core.felzenszwalb.segment_image(
        prepare_image(image, **options),
        _checks.check_float("scale", scale),
        _checks.check_float("sigma", sigma),
        _checks.check_integer("min_size", min_size),
        _checks.check_integer("connectivity", connectivity, minimum=1),
    )
