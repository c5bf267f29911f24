"""Mean shift in the joint spatial-range domain."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks, _core
from partita._image import Image
from partita._input import ImageLike, prepare_image, resolve_channel_axis
from partita._keywords import ImageOptions, takes_image
from partita._labels import LabelArray
from partita.cluster._mean_shift import Kernel, check_search_options
from partita.methods.registry import register_method


@register_method(
    sweep_grid={
        "spatial_bandwidth": (8, 12),
        "range_bandwidth": (10, 11.5, 13, 15),
        "min_size": (300, 500, 800),
    }
)
def mean_shift(
    image: ImageLike,
    *,
    spatial_bandwidth: float = 8,
    range_bandwidth: float | ArrayLike = 8,
    min_size: int = 20,
    kernel: Kernel = "epanechnikov",
    exact: bool = False,
    max_iter: int = 100,
    tol: float = 0.01,
    **options: Unpack[ImageOptions],
) -> LabelArray:
    """Segment an image with mean shift on position and color.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    spatial_bandwidth : float
        Spatial radius of the kernel in pixels, or the standard deviation of a Gaussian kernel.
    range_bandwidth : float or array_like of shape (C,) or (C, C)
        Color radius of the kernel, in L*u*v* units, or with the data range of other channels
        mapped to [0, 100]. A scalar, one value per channel, or a positive definite matrix in
        squared units. With C > 8 channels, a scalar is multiplied by sqrt(C / 3).
    min_size : int
        Minimum region size, in pixels. Smaller regions merge with a neighbor that has a similar
        color and a long common boundary.
    kernel : {"epanechnikov", "gaussian"}
        "epanechnikov" takes the unweighted mean of the pixels within both bandwidths, and
        "gaussian" a weighted mean.
    exact : bool
        Whether to follow every pixel's trajectory to convergence. Otherwise trajectories that meet
        are merged, tall windows skip rows, and more than 8 channels are reduced to their principal
        components.
    max_iter : int
        Maximum number of iterations for each trajectory.
    tol : float
        Convergence tolerance: a trajectory ends after a shift of at most this many bandwidths.

    Returns
    -------
    labels : ndarray of int32, of shape ([D,] H, W)
        Labels from 1, in raster order of each region's first pixel. Nodata is 0.

    Raises
    ------
    ValueError
        If a bandwidth is not positive and finite, `range_bandwidth` does not match the number of
        channels, or another parameter is out of range.

    See Also
    --------
    mean_shift_filter : The filtering step alone.
    edison : Mean shift that also uses edge strengths.
    partita.cluster.mean_shift : Mean shift on arbitrary points.

    Notes
    -----
    As in [1]_, each pixel converges to a mode of the joint spatial-range density, neighbors with
    similar modes merge, and small regions are absorbed. Time is proportional to the number of
    pixels times the size of the spatial window.

    References
    ----------
    .. [1] D. Comaniciu and P. Meer, "Mean shift: a robust approach toward feature space analysis",
       IEEE TPAMI, 2002.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> image = np.array([[10, 12, 200, 201], [11, 13, 202, 204]], np.uint8)
    >>> pt.mean_shift(image, min_size=1)
    array([[1, 1, 2, 2],
           [1, 1, 2, 2]], dtype=int32)
    """
    return _core.mean_shift.segment_image(
        prepare_image(image, **options),
        check_search_options("range_bandwidth", range_bandwidth, kernel, exact, max_iter, tol),
        _checks.check_float("spatial_bandwidth", spatial_bandwidth),
        _checks.check_integer("min_size", min_size),
    )


@takes_image
def mean_shift_filter(
    image: ImageLike,
    *,
    spatial_bandwidth: float = 8,
    range_bandwidth: float | ArrayLike = 8,
    kernel: Kernel = "epanechnikov",
    exact: bool = False,
    max_iter: int = 100,
    tol: float = 0.01,
    **options: Unpack[ImageOptions],
) -> NDArray[np.float64]:
    """Smooth an image and preserve its edges with mean shift filtering.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    spatial_bandwidth, range_bandwidth, kernel, exact, max_iter, tol
        As in `mean_shift`.

    Returns
    -------
    filtered : ndarray of float64
        Color of each pixel's mode, with the shape and the units of `image`. Nodata is NaN.

    Raises
    ------
    ValueError
        If a bandwidth is not positive and finite, `range_bandwidth` does not match the number of
        channels, or another parameter is out of range.

    See Also
    --------
    mean_shift, total_variation

    Notes
    -----
    This is the first step of `mean_shift` [1]_, and takes most of its time. Unlike `mean_shift`,
    it keeps every channel and gives no extra weight to differences between bright pixels.

    References
    ----------
    .. [1] D. Comaniciu and P. Meer, "Mean shift: a robust approach toward feature space analysis",
       IEEE TPAMI, 2002.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> pt.mean_shift_filter(np.uint8([[10, 14, 200, 202]])).round()
    array([[ 12.,  12., 201., 201.]])
    """
    source = prepare_image(image, **options)
    filtered = _core.mean_shift.filter_image(
        source,
        check_search_options("range_bandwidth", range_bandwidth, kernel, exact, max_iter, tol),
        _checks.check_float("spatial_bandwidth", spatial_bandwidth),
    ).reshape(*source.shape, -1)
    array = np.asarray(image)
    requested_axis = options.get("channel_axis", "auto")
    if isinstance(image, Image) and requested_axis == "auto":
        requested_axis = image.channel_axis
    axis = resolve_channel_axis(array.shape, requested_axis)
    if axis is None:
        return filtered[..., 0]
    if filtered.shape[-1] < source.bands:
        # The Rust extension drops a constant fourth channel, so it is restored here.
        padding = np.where(np.isnan(filtered[..., 0]), np.nan, array.take(3, axis))
        filtered = np.concatenate([filtered, padding[..., None]], axis=-1, dtype=np.float64)
    return np.moveaxis(filtered, -1, axis)
