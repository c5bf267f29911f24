"""Connected-component labeling with a tolerance."""

from typing import Unpack

from partita import _checks, _core
from partita._input import ImageLike, prepare_image
from partita._keywords import ImageOptions
from partita._labels import LabelArray
from partita.methods.registry import register_method


@register_method(
    sweep_grid={"threshold": (4, 6, 8, 11, 15, 20, 30)}, preview_values={"threshold": 20}
)
def connected_components(
    image: ImageLike,
    *,
    threshold: float = 0,
    connectivity: int = 1,
    **options: Unpack[ImageOptions],
) -> LabelArray:
    """Label the connected components of neighbors that differ by at most a threshold.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    threshold : float
        Maximum Euclidean distance between connected neighbors, with the data range mapped to
        [0, 255]. With a data range of (0, 255), it is in the image's units.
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
        If `threshold` is negative or NaN, or `connectivity` is not from 1 to the number of spatial
        axes.

    See Also
    --------
    single_linkage : The components at every threshold.

    Notes
    -----
    With ``threshold=0`` the samples are compared exactly, so this also splits a label image of any
    integer dtype into its connected components. A value of 0 is not background: exclude the
    background with `mask`.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> pt.connected_components(np.uint8([[10, 12, 200, 10]]), threshold=2)
    array([[1, 1, 2, 3]], dtype=int32)
    """
    return _core.spanning_tree.connected_components(
        prepare_image(image, **options),
        _checks.check_float("threshold", threshold),
        _checks.check_integer("connectivity", connectivity, minimum=1),
    )
