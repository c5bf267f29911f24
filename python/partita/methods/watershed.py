"""The watershed transform."""

from typing import Literal, Unpack

from numpy.typing import ArrayLike

from partita import _checks, _core
from partita._input import ImageLike, prepare_image
from partita._keywords import ImageOptions
from partita._labels import LabelArray, as_label_array
from partita.methods.registry import register_method


@register_method(sweep_grid={"sigma": (2, 3, 4, 6, 8, 11, 16, 22)}, preview_values={"sigma": 6})
def watershed(
    surface: ImageLike,
    markers: ArrayLike | None = None,
    *,
    gradient: bool | Literal["auto"] = "auto",
    sigma: float = 0,
    connectivity: int = 1,
    **options: Unpack[ImageOptions],
) -> LabelArray:
    """Compute the watershed transform of a surface, from markers or from its regional minima.

    Parameters
    ----------
    surface : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D height map, such as an edge map or a negated distance transform. A multichannel
        image is replaced by its gradient magnitude.
    markers : array_like of int, of shape ([D,] H, W), optional
        Marker labels, with 0 where unlabeled. By default, each regional minimum is a marker.
    gradient : bool or "auto"
        Flood the gradient magnitude instead of the values. "auto" does so only for multichannel
        images, so pass True for a grayscale photo.
    sigma : float
        Standard deviation of the Gaussian pre-filter, in pixels. Higher values leave fewer minima.
    connectivity : int
        Maximum number of axes along which neighbors differ: 1 gives 4 neighbors in 2-D and 6 in
        3-D, 2 gives 8 and 18, and 3 gives 26.

    Returns
    -------
    labels : ndarray of int32, of shape ([D,] H, W)
        Catchment basins. Only nodata is 0. Markers keep their labels, and each connected component
        of valid pixels without a marker gets a new label above all of them. Without `markers`,
        labels are from 1, in raster order of each region's first pixel.

    Raises
    ------
    ValueError
        If `markers` has the wrong shape or a value that is not an int32 label, `gradient` is False
        for a multichannel image, or `sigma` or `connectivity` is out of range.

    See Also
    --------
    graph_cut, contour_hierarchy

    Notes
    -----
    This is Meyer's flooding algorithm [1]_ without watershed lines: a pixel takes the label of its
    first flooded neighbor. Heights are compared exactly, in their own dtype, and a plateau is
    divided by geodesic distance. Time is linear in the number of pixels.

    References
    ----------
    .. [1] F. Meyer, "Topographic distance and watershed lines", Signal Processing, 1994.

    Examples
    --------
    >>> import partita as pt
    >>> surface = [[0, 2, 1, 6, 6, 3, 4, 0]]
    >>> pt.watershed(surface)
    array([[1, 1, 2, 2, 3, 3, 4, 4]], dtype=int32)
    >>> pt.watershed(surface, [[7, 0, 0, 0, 0, 0, 0, 3]])
    array([[7, 7, 7, 7, 3, 3, 3, 3]], dtype=int32)
    """
    source = prepare_image(surface, **options)
    gradient = _checks.check_bool_or_auto("gradient", gradient)
    return _core.watershed.segment_image(
        source,
        None if markers is None else as_label_array("markers", markers, source.shape),
        None if gradient == "auto" else gradient,
        _checks.check_float("sigma", sigma),
        _checks.check_integer("connectivity", connectivity, minimum=1),
    )
