"""k-means clustering of pixels."""

from typing import Unpack

from partita import _checks, _clustering, _core
from partita._input import ImageLike, prepare_image
from partita._keywords import ImageOptions
from partita._labels import LabelArray
from partita.methods.registry import register_method


@register_method(
    sweep_grid={
        "n_clusters": (2, 3, 4, 6, 8),
        "sigma": (2,),
        "connected": (True,),
        "min_size": (500, 2000),
    },
    preview_values={"n_clusters": 6},
)
def kmeans(
    image: ImageLike,
    n_clusters: int,
    *,
    sigma: float = 0,
    position: float = 0,
    connected: bool = False,
    min_size: int | None = None,
    max_iter: int = 300,
    tol: float = 1e-4,
    n_init: int = 4,
    sample_size: int | None = 32768,
    seed: int = 0,
    **options: Unpack[ImageOptions],
) -> LabelArray:
    """Cluster the pixels by color with k-means.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels, or the result of `features`.
    n_clusters : int
        Number of clusters. The result has fewer if the image has fewer distinct colors.
    sigma : float
        Standard deviation of the Gaussian pre-filter, in pixels.
    position : float
        Weight of the pixel coordinates: the length of the image's longest side, in units of
        lightness. Higher values give more compact clusters, and 0 omits the coordinates.
    connected : bool
        Give each connected component of a cluster its own label.
    min_size : int, optional
        Connected components of fewer pixels merge with their most similar neighbor. By default, 20
        if `connected` and otherwise 0.
    max_iter : int
        Maximum number of iterations.
    tol : float
        Stop when the sum of the centers' squared displacements is below this fraction of the
        within-cluster variance. With 0, all `max_iter` iterations run.
    n_init : int
        Number of initializations. The best is selected on a small sample.
    sample_size : int or None
        Approximate number of pixels to fit the centers to. None uses all.
    seed : int
        Random seed.

    Returns
    -------
    labels : ndarray of int32, of shape ([D,] H, W)
        Labels from 1, in raster order of each region's first pixel. Nodata is 0.

    Raises
    ------
    ValueError
        If `n_clusters` is below 1, or `sigma`, `position` or `tol` is negative or not finite.

    See Also
    --------
    gaussian_mixture, slic, partita.cluster.kmeans

    Notes
    -----
    This is Lloyd's algorithm with k-means++ initialization [1]_. sRGB is converted to L*a*b*, and
    other channels are scaled to [0, 100]. Time is linear in the numbers of pixels and clusters.

    References
    ----------
    .. [1] D. Arthur and S. Vassilvitskii, "k-means++: the advantages of careful seeding", SODA,
       2007.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> image = np.array([[10, 12, 200, 11], [11, 13, 202, 14]], np.uint8)
    >>> pt.kmeans(image, 2)
    array([[1, 1, 2, 1],
           [1, 1, 2, 1]], dtype=int32)
    >>> pt.kmeans(image, 2, connected=True, min_size=1)
    array([[1, 1, 2, 3],
           [1, 1, 2, 3]], dtype=int32)
    """
    return _core.clustering.segment_by_kmeans(
        prepare_image(image, **options),
        _checks.check_integer("n_clusters", n_clusters, minimum=1),
        _clustering.check_solver_options(max_iter, tol, n_init, sample_size, seed),
        _clustering.check_pixel_options(sigma, position, connected, min_size),
    )
