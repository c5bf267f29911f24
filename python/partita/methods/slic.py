"""SLIC superpixels."""

from typing import Unpack

from partita import _checks, _core
from partita._input import ImageLike, prepare_image
from partita._keywords import ImageOptions
from partita._labels import LabelArray
from partita.methods.registry import register_method


@register_method(
    sweep_grid={"n_segments": (4, 8, 16, 32, 64, 128)}, preview_values={"n_segments": 200}
)
def slic(
    image: ImageLike,
    n_segments: int,
    *,
    compactness: float = 10,
    sigma: float = 0,
    max_iter: int = 10,
    **options: Unpack[ImageOptions],
) -> LabelArray:
    """Compute compact superpixels with simple linear iterative clustering (SLIC).

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    n_segments : int
        Number of superpixels. The count is nearly always exact, but each connected component of
        valid pixels has at least one.
    compactness : float
        Lightness difference, on a scale of 0 to 100, that counts as much as the distance between
        neighboring centers. Higher values give squarer superpixels.
    sigma : float
        Standard deviation of the Gaussian pre-filter, in pixels. Use it on noisy images.
    max_iter : int
        Number of k-means iterations, at most 10,000.

    Returns
    -------
    labels : ndarray of int32, of shape ([D,] H, W)
        Labels from 1, in raster order of each region's first pixel. Nodata is 0.
        Regions are connected through faces.

    Raises
    ------
    ValueError
        If `n_segments` or `compactness` is not positive, or `sigma` or `max_iter` is out of range.

    See Also
    --------
    kmeans, watershed, partita.video.supervoxels

    Notes
    -----
    SLIC [1]_ is k-means with a local search window, on position and either L*a*b* color (for sRGB)
    or the channel values. Disconnected fragments then merge with their most similar neighbor. Time
    is linear in the number of pixels.

    Unlike in the paper, the initial centers divide the valid pixels equally, so a mask does not
    change the count. An iteration may sample as few as one row in four, but the final assignment
    uses all rows.

    References
    ----------
    .. [1] R. Achanta, A. Shaji, K. Smith, A. Lucchi, P. Fua and S. Süsstrunk, "SLIC superpixels
       compared to state-of-the-art superpixel methods", IEEE TPAMI, 2012.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> pt.slic(np.uint8([[10, 12, 200, 201, 203, 200]] * 2), 2)
    array([[1, 1, 2, 2, 2, 2],
           [1, 1, 2, 2, 2, 2]], dtype=int32)
    """
    return _core.slic.segment_image(
        prepare_image(image, **options),
        _checks.check_integer("n_segments", n_segments, minimum=1),
        _checks.check_float("compactness", compactness),
        _checks.check_float("sigma", sigma),
        _checks.check_integer("max_iter", max_iter),
    )
