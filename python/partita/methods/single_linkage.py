"""Single-linkage clustering of the pixel graph."""

from typing import Unpack

from partita import _checks, _core
from partita._hierarchy import Hierarchy
from partita._input import ImageLike, prepare_image
from partita._keywords import ImageOptions
from partita.methods.registry import register_method


@register_method(preview_values={"threshold": 0.045})
def single_linkage(
    image: ImageLike, *, connectivity: int = 1, **options: Unpack[ImageOptions]
) -> Hierarchy:
    """Build the single-linkage hierarchy from the minimum spanning tree of the pixel graph.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    connectivity : int
        Maximum number of axes along which neighbors differ: 1 gives 4 neighbors in 2-D and 6 in
        3-D, 2 gives 8 and 18, and 3 gives 26.

    Returns
    -------
    hierarchy : Hierarchy
        Merge tree with one leaf per valid pixel.

    Raises
    ------
    ValueError
        If `connectivity` is not from 1 to the number of spatial axes.

    See Also
    --------
    connected_components, partita.graph.minimum_spanning_tree

    Notes
    -----
    Pixels merge along the edges of the minimum spanning tree [1]_, whose weights are Euclidean
    distances. A merge's level is its weight divided by the distance between the minimum and the
    maximum of the data range. The cut at ``t / (255 * sqrt(channels))`` therefore equals
    `connected_components` with ``threshold=t``. If values outside the data range give a merge a
    larger weight than that distance, the largest weight is the divisor.

    References
    ----------
    .. [1] J. C. Gower and G. J. S. Ross, "Minimum spanning trees and single linkage cluster
       analysis", Applied Statistics, 1969.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> pt.single_linkage(np.uint8([[0, 51, 255]])).levels
    array([0.2, 0.8], dtype=float32)
    """
    connectivity = _checks.check_integer("connectivity", connectivity, minimum=1)
    tree = _core.spanning_tree.single_linkage(prepare_image(image, **options), connectivity)
    return Hierarchy._from_tree(tree)
