"""The default segmentation method."""

from typing import Unpack

from partita import _checks, _core
from partita._input import ImageLike, prepare_image
from partita._keywords import ImageOptions
from partita._labels import LabelArray
from partita.methods.boundaries import Detector, load_detector_config
from partita.methods.registry import register_method


@register_method()
def segment(
    image: ImageLike,
    n_segments: int | None = None,
    *,
    detector: Detector = "auto",
    working_pixels: int | None = None,
    **options: Unpack[ImageOptions],
) -> LabelArray:
    """Segment any image by boundary detection and a cut of the ultrametric contour map.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    n_segments : int, optional
        Exact number of regions, but at least one per connected component of valid pixels and at
        most one per pixel. By default, the boundary strengths determine it.
    detector : {"auto", "trained", "untrained"} or path-like
        Boundary detector: auto, trained, untrained or the path of a model. The trained weights,
        which auto uses on 2-D grayscale and color images, come from data for non-commercial
        research. With auto, an image of dense small objects, such as nuclei or grains, is segmented
        on its gradient magnitude instead.
    working_pixels : int, optional
        A larger image is downsampled to this many pixels for boundary detection, and the boundaries
        are then refined at full resolution. By default, 250,000 in 2-D and no limit in 3-D.
        Increase it to find small objects in a large raster.

    Returns
    -------
    labels : ndarray of int32, of shape ([D,] H, W)
        Labels from 1, in raster order of each region's first pixel. Nodata is 0.
        Regions are connected.

    Raises
    ------
    ValueError
        If `n_segments` or `working_pixels` is below 1, or `detector` is invalid or does not support
        the image.

    See Also
    --------
    contour_hierarchy : The regions at every scale.
    boundaries : The boundary map.

    Notes
    -----
    The result is a cut of `contour_hierarchy`, which follows [1]_. The default cut is calibrated to
    match human annotations. The method uses contours and does not recognize objects: a strong
    shadow can split an object, and a faint boundary can be missed.

    References
    ----------
    .. [1] P. Arbeláez, M. Maire, C. Fowlkes and J. Malik, "Contour detection and hierarchical
       image segmentation", IEEE TPAMI, 2011.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> halves = np.repeat(np.uint8([[30, 220]]), 10, axis=1).repeat(20, axis=0)
    >>> pt.segment(halves)[0, 8:12]
    array([1, 1, 2, 2], dtype=int32)
    """
    if n_segments is not None:
        n_segments = _checks.check_integer("n_segments", n_segments, minimum=1)
    config = load_detector_config(detector, working_pixels)
    return _core.contours.segment_image(prepare_image(image, **options), n_segments, config)
