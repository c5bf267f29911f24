"""Gaussian mixture clustering of pixels."""

from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from partita import _clustering, _core
from partita._clustering import ComponentCount, CovarianceType
from partita._input import ImageLike, prepare_image
from partita._keywords import ImageOptions, takes_image
from partita._labels import LabelArray
from partita.methods.registry import register_method

_DEFAULT_COMPONENT_RANGE = (1, 8)


@register_method(
    sweep_grid={
        "n_components": (None, 3, 4, 6),
        "sigma": (1,),
        "connected": (True,),
        "min_size": (500, 2000),
    }
)
def gaussian_mixture(
    image: ImageLike,
    n_components: ComponentCount = None,
    *,
    sigma: float = 0,
    position: float = 0,
    connected: bool = False,
    min_size: int | None = None,
    covariance: CovarianceType = "full",
    regularization: float = 0.25,
    effective_size: int | None = 500,
    max_iter: int = 100,
    tol: float = 1e-3,
    n_init: int = 4,
    sample_size: int | None = 16384,
    seed: int = 0,
    **options: Unpack[ImageOptions],
) -> LabelArray:
    """Cluster the pixels by color with a Gaussian mixture model, fitted by EM.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels, or the result of `features`.
    n_components : int or (int, int), optional
        Number of Gaussian components, or the minimum and maximum to select from by minimum
        description length. By default, 1 to 8.
    sigma : float
        Standard deviation of the Gaussian pre-filter, in pixels.
    position : float
        Weight of the pixel coordinates: the length of the image's longest side, in units of
        lightness. 0 omits the coordinates.
    connected : bool
        Give each connected component of a cluster its own label.
    min_size : int, optional
        Connected components of fewer pixels merge with their most similar neighbor. By default, 20
        if `connected` and otherwise 0.
    covariance : {"full", "diagonal", "block"} or sequence of int
        Covariance structure: "full", "diagonal", "block" for one block of all channels, or the
        sizes of several blocks of channels. With blocks, the coordinates form a separate block.
    regularization : float
        Constant added to every variance, in squared units of lightness.
    effective_size : int or None
        Number of independent observations that the image counts as in the description length. None
        counts every sampled pixel. Lower values favor fewer components.
    max_iter : int
        Maximum number of iterations.
    tol : float
        Stop when an iteration changes the mean log-likelihood by less than this. With 0, all
        `max_iter` iterations run.
    n_init : int
        Number of initializations. The best is selected on a small sample.
    sample_size : int or None
        Approximate number of pixels to fit the mixture to. None uses all.
    seed : int
        Random seed.

    Returns
    -------
    labels : ndarray of int32, of shape ([D,] H, W)
        Most probable component of each pixel, labeled from 1 in raster order of first pixel.
        Nodata is 0.

    Raises
    ------
    ValueError
        If a parameter is out of range, or the block sizes of `covariance` do not sum to the number
        of channels.

    See Also
    --------
    ownerships : The posterior probabilities of the components.
    kmeans, blobworld, partita.cluster.gaussian_mixture

    Notes
    -----
    The mixture is fitted by expectation-maximization [1]_ with k-means++ initialization. sRGB is
    converted to L*a*b*, and other channels are scaled to [0, 100]. Time is linear in the numbers
    of pixels and components.

    More than 24 channels are first reduced to at most 12 principal components and the distance
    from their span, unless `covariance` is "diagonal" or gives block sizes.

    References
    ----------
    .. [1] A. P. Dempster, N. M. Laird and D. B. Rubin, "Maximum likelihood from incomplete data via
       the EM algorithm", Journal of the Royal Statistical Society B, 1977.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> stripes = np.repeat([0.2, 0.8, 0.5], 100) * np.ones((200, 1))
    >>> noise = np.random.default_rng(0).normal(0, 0.02, stripes.shape)
    >>> pt.gaussian_mixture(stripes + noise)[0, ::50]
    array([1, 1, 2, 2, 3, 3], dtype=int32)
    """
    component_range = _clustering.check_component_range(
        "n_components", n_components, _DEFAULT_COMPONENT_RANGE
    )
    solver_options = _clustering.check_solver_options(max_iter, tol, n_init, sample_size, seed)
    mixture_options = _clustering.check_mixture_options(
        component_range, covariance, regularization, effective_size, solver_options
    )
    pixel_options = _clustering.check_pixel_options(sigma, position, connected, min_size)
    source = prepare_image(image, **options)
    return _core.clustering.segment_by_mixture(source, mixture_options, pixel_options)


@takes_image
def ownerships(
    image: ImageLike,
    n_components: ComponentCount = None,
    *,
    sigma: float = 0,
    position: float = 0,
    covariance: CovarianceType = "full",
    regularization: float = 0.25,
    effective_size: int | None = 500,
    max_iter: int = 100,
    tol: float = 1e-3,
    n_init: int = 4,
    sample_size: int | None = 16384,
    seed: int = 0,
    **options: Unpack[ImageOptions],
) -> NDArray[np.float32]:
    """Compute each pixel's posterior probabilities (responsibilities) in a Gaussian mixture.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels, or the result of `features`.
    n_components, sigma, position, covariance, regularization, effective_size
        The model, as in `gaussian_mixture`.
    max_iter, tol, n_init, sample_size, seed
        The solver's options, as in `gaussian_mixture`.

    Returns
    -------
    ownerships : ndarray of float32, of shape ([D,] H, W, K)
        Probability of each of the K components. Entry ``i`` belongs to label ``i + 1`` of
        `gaussian_mixture` without `connected` or `min_size`. A pixel's entries sum to 1, and are
        all 0 at nodata.

    Raises
    ------
    ValueError
        As in `gaussian_mixture`.

    See Also
    --------
    gaussian_mixture
    mrf_labels : Spatially regularized labels from such probabilities.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> pt.ownerships(np.uint8([[10, 12, 200, 202]]), 2)[0, 1:3]
    array([[1., 0.],
           [0., 1.]], dtype=float32)
    """
    component_range = _clustering.check_component_range(
        "n_components", n_components, _DEFAULT_COMPONENT_RANGE
    )
    solver_options = _clustering.check_solver_options(max_iter, tol, n_init, sample_size, seed)
    mixture_options = _clustering.check_mixture_options(
        component_range, covariance, regularization, effective_size, solver_options
    )
    pixel_options = _clustering.check_pixel_options(sigma, position)
    source = prepare_image(image, **options)
    return _core.clustering.compute_responsibilities(source, mixture_options, pixel_options)
