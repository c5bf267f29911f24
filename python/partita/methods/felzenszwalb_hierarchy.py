"""Hierarchical graph-based segmentation."""

from typing import Unpack

from partita import _checks, _core
from partita._hierarchy import Hierarchy
from partita._input import ImageLike, prepare_image
from partita._keywords import ImageOptions
from partita.methods.registry import register_method


@register_method()
def felzenszwalb_hierarchy(
    image: ImageLike,
    *,
    scale: float = 100,
    sigma: float = 0.8,
    min_size: int = 20,
    connectivity: int = 1,
    growth: float = 1.2,
    **options: Unpack[ImageOptions],
) -> Hierarchy:
    """Build a hierarchy with Grundmann et al.'s hierarchical graph-based segmentation.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    scale : float
        The `felzenszwalb` scale of the leaves, which are the finest regions.
    sigma : float
        Standard deviation of the Gaussian pre-filter, in pixels.
    min_size : int
        Minimum leaf size, in pixels.
    connectivity : int
        Maximum number of axes along which neighbors differ: 1 gives 4 neighbors in 2-D and 6 in
        3-D, 2 gives 8 and 18, and 3 gives 26.
    growth : float
        Factor by which regions may grow in each iteration, from 1.01 to 10.

    Returns
    -------
    hierarchy : Hierarchy
        Merge tree in which all merges of one iteration have the same level.

    Raises
    ------
    ValueError
        If `growth` is out of range, or another parameter is invalid for `felzenszwalb`.

    See Also
    --------
    felzenszwalb, partita.video.hierarchy

    Notes
    -----
    After [1]_, each iteration applies Felzenszwalb's merge criterion to the region adjacency
    graph. Edge weights are the chi-squared distances between the regions' color histograms. Time
    is linear in the number of pixels.

    References
    ----------
    .. [1] M. Grundmann, V. Kwatra, M. Han and I. Essa, "Efficient hierarchical graph-based video
       segmentation", CVPR, 2010.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> image = np.repeat(np.uint8([[0, 20, 250]]), 10, axis=0).repeat(10, axis=1)
    >>> pt.felzenszwalb_hierarchy(image, sigma=0).cut(n_segments=2)[0, ::10]
    array([1, 1, 2], dtype=int32)
    """
    tree = _core.felzenszwalb.build_hierarchy(
        prepare_image(image, **options),
        _checks.check_float("scale", scale),
        _checks.check_float("sigma", sigma),
        _checks.check_integer("min_size", min_size),
        _checks.check_integer("connectivity", connectivity, minimum=1),
        _checks.check_float("growth", growth),
    )
    return Hierarchy._from_tree(tree)
