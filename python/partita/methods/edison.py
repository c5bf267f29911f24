"""Edge-guided mean shift segmentation (EDISON)."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks, _core
from partita._arrays import as_real_array
from partita._input import ImageLike, prepare_image
from partita._keywords import ImageOptions
from partita._labels import LabelArray
from partita.cluster._mean_shift import Kernel, check_search_options
from partita.methods.registry import register_method


@register_method(
    sweep_grid={
        "spatial_bandwidth": (8, 11),
        "range_bandwidth": (9.5, 11),
        "min_size": (200, 500, 1000),
    }
)
def edison(
    image: ImageLike,
    *,
    spatial_bandwidth: float = 7,
    range_bandwidth: float | ArrayLike = 6.5,
    min_size: int = 20,
    gradient_radius: int = 2,
    mixture: float = 0.3,
    edge_threshold: float = 0.85,
    edges: ArrayLike | None = None,
    kernel: Kernel = "epanechnikov",
    exact: bool = False,
    max_iter: int = 100,
    tol: float = 0.01,
    **options: Unpack[ImageOptions],
) -> LabelArray:
    """Segment an image with edge-guided mean shift (EDISON).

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
    gradient_radius : int
        Radius of the edge detection window, from 1 to 8 pixels.
    mixture : float
        Fraction of the edge strength that depends only on the rank of the gradient magnitude. The
        rest also depends on the edge confidence: the similarity of the window to a step edge.
    edge_threshold : float
        Regions do not merge across a boundary whose mean edge strength is at least this. Below
        it, a weaker measured boundary lets less similar regions merge. Higher values give fewer
        regions.
    edges : array_like of shape ([D,] H, W), optional
        Edge strength of each pixel, in [0, 1], to replace the measured one. It only prevents
        merges, and never relaxes the similarity that a merge requires.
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
        If a parameter is out of range, or `edges` does not have the image's spatial shape.

    See Also
    --------
    mean_shift : The same algorithm without edge information.

    Notes
    -----
    This is the synergistic segmentation of [1]_. A pixel's weight in the mean is 1 minus its edge
    strength, and regions do not merge across an edge. Time is proportional to the number of pixels
    times the size of the spatial window.

    References
    ----------
    .. [1] C. M. Christoudias, B. Georgescu and P. Meer, "Synergism in low level vision", ICPR,
       2002.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> pt.edison(np.zeros((1, 7)), edges=[[0, 0, 0, 1, 0, 0, 0]], min_size=2)
    array([[1, 1, 1, 1, 2, 2, 2]], dtype=int32)
    """
    source = prepare_image(image, **options)
    return _core.mean_shift.edison(
        source,
        check_search_options("range_bandwidth", range_bandwidth, kernel, exact, max_iter, tol),
        _checks.check_float("spatial_bandwidth", spatial_bandwidth),
        _checks.check_integer("min_size", min_size),
        (
            _checks.check_integer("gradient_radius", gradient_radius, minimum=1),
            _checks.check_float("mixture", mixture),
            _checks.check_float("edge_threshold", edge_threshold),
        ),
        None if edges is None else _flatten_edge_strengths(edges, source.shape),
    )


def _flatten_edge_strengths(
    edges: ArrayLike, spatial_shape: tuple[int, ...]
) -> NDArray[np.float32]:
    """Return a flat float32 copy of `edges`, with 0 for masked elements."""
    strengths = as_real_array("edges", edges)
    if strengths.shape != spatial_shape:
        raise ValueError(
            f"edges must have the image's spatial shape {spatial_shape}, got {strengths.shape}"
        )
    # The Rust extension rejects values that overflow, unless they are on nodata.
    with np.errstate(over="ignore"):
        return np.array(np.ma.filled(strengths, 0), np.float32, order="C").reshape(-1)
