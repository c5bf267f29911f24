"""The ultrametric contour map."""

from typing import Unpack

from numpy.typing import ArrayLike

from partita import _checks, _core
from partita._arrays import check_spatial_shape
from partita._hierarchy import Hierarchy
from partita._input import ImageLike, Input, prepare_image
from partita._keywords import ImageOptions
from partita.methods.boundaries import Detector, load_detector_config, precompute_globalized_map
from partita.methods.registry import register_method


@register_method()
def contour_hierarchy(
    image: ImageLike,
    *,
    detector: Detector = "auto",
    working_pixels: int | None = None,
    globalize: bool = False,
    boundaries: ArrayLike | None = None,
    **options: Unpack[ImageOptions],
) -> Hierarchy:
    """Build an ultrametric contour map (UCM) from the watershed of a boundary map.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    detector : {"auto", "trained", "untrained"} or path-like
        Boundary detector: auto, trained, untrained or the path of a model, as in
        `partita.boundaries`. With auto, an image of dense small objects, such as nuclei or grains,
        is segmented on its gradient magnitude instead.
    working_pixels : int, optional
        A larger image is downsampled to this many pixels for boundary detection. By default,
        250,000 in 2-D and no limit in 3-D.
    globalize : bool
        Apply spectral globalization, which strengthens the boundaries between large regions and
        weakens the others. It uses the eigenvectors of the map's intervening-contour graph.
    boundaries : array_like of shape ([D,] H, W), optional
        Precomputed boundary map that replaces the detector, with high values on boundaries. Its
        data range is mapped to [0, 1], and the image supplies only the shape, spacing and nodata.

    Returns
    -------
    hierarchy : Hierarchy
        Merge tree whose leaves are the watershed basins.

    Raises
    ------
    ValueError
        If `detector` is invalid or does not support the image, or if `boundaries` has the wrong
        shape or is combined with `detector`, `working_pixels` or `globalize`.

    See Also
    --------
    segment : One cut of this hierarchy.
    boundaries, watershed

    Notes
    -----
    After the oriented watershed and ultrametric contour map of [1]_, adjacent basins merge in
    ascending order of boundary strength. Boundaries are localized at full resolution. With a
    detector, the levels are calibrated so that the cut at 0.5 best matches human annotations. Time
    is nearly linear in the number of pixels.

    References
    ----------
    .. [1] P. Arbeláez, M. Maire, C. Fowlkes and J. Malik, "Contour detection and hierarchical
       image segmentation", IEEE TPAMI, 2011.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> image = np.repeat(np.uint8([[20, 230, 130]]), 30, axis=0).repeat(20, axis=1)
    >>> pt.contour_hierarchy(image).cut(n_segments=3)[0, ::20]
    array([1, 2, 3], dtype=int32)
    """
    source = prepare_image(image, **options)
    config = load_detector_config(detector, working_pixels)
    _checks.check_bool("globalize", globalize)
    if boundaries is None:
        if globalize:
            source, config = precompute_globalized_map(source, config)
        return Hierarchy._from_tree(_core.contours.build_hierarchy(source, config))
    if (detector, working_pixels, globalize) != ("auto", None, False):
        raise ValueError(
            "detector, working_pixels and globalize must be omitted when boundaries replaces the "
            f"detector, got {detector=}, {working_pixels=} and {globalize=}"
        )
    boundary_map = _prepare_boundary_map(boundaries, source)
    return Hierarchy._from_tree(_core.contours.build_hierarchy_from_boundaries(boundary_map))


def _prepare_boundary_map(boundaries: ArrayLike, source: Input) -> Input:
    """Return `boundaries` as an image with the nodata, spacing and runner of `source`."""
    return prepare_image(
        check_spatial_shape("boundaries", boundaries, source.shape),
        channel_axis=None,
        mask=_core.prepared_image.compute_valid_mask(source),
        spacing=source.spacing,
        threads=source.runner.threads,
        progress=source.runner.progress,
    )
