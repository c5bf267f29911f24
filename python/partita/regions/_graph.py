"""The region adjacency graph, and region merging."""

from typing import TYPE_CHECKING, Literal, Unpack

import numpy as np

from partita import _checks, _core
from partita._input import ImageLike
from partita._keywords import ImageOptions, takes_image
from partita._labels import LabelArray
from partita.regions._input import prepare_labels

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# An alias is evaluated lazily, so `inspect.signature` works without the import.
type AdjacencyMatrix = csr_array[np.float64]


@takes_image
def adjacency(
    labels: ImageLike,
    image: ImageLike | None = None,
    *,
    weight: Literal["border", "contrast"] = "border",
    connectivity: int = 1,
    **options: Unpack[ImageOptions],
) -> AdjacencyMatrix:
    """Build the region adjacency graph as a symmetric sparse matrix.

    Parameters
    ----------
    labels : array_like of int or Image, shape ([Z,] Y, X)
        The label map, with 0 for nodata.
    image : array_like or Image, shape ([Z,] Y, X[, C]), optional
        Required for "contrast". Its nodata pixels belong to no region.
    weight : {"border", "contrast"}, optional
        "border" is the length of the shared boundary, or its area in 3-D, in the units of
        `spacing`. "contrast" is the Euclidean distance between the two means, in image values.
    connectivity : int, optional
        Maximum number of axes along which two neighboring pixels differ. 1 excludes diagonals.

    Returns
    -------
    graph : scipy.sparse.csr_array of float64, shape (N, N)
        Row ``i`` is the region in row ``i`` of `statistics`, which is label ``i + 1`` for the
        labels 1 to N. Every adjacent pair has a stored entry, even if its weight is 0.

    Raises
    ------
    ValueError
        If `weight` is "contrast" without an `image`, `connectivity` exceeds the number of axes,
        or the spatial shapes differ.

    See Also
    --------
    merge : Merge adjacent regions.

    Notes
    -----
    Time is linear in the number of pixels.

    Examples
    --------
    >>> import partita as pt
    >>> pt.regions.adjacency([[1, 2, 3], [1, 2, 2]]).toarray()
    array([[0., 2., 0.],
           [2., 0., 2.],
           [0., 2., 0.]])
    """
    from scipy.sparse import csr_array

    source = prepare_labels(labels, image, **options)
    _checks.check_choice("weight", weight, ["border", "contrast"])
    if weight == "contrast" and image is None:
        raise ValueError('image must be given if weight is "contrast", got None')
    connectivity = _checks.check_integer(
        "connectivity", connectivity, minimum=1, maximum=source.ids.ndim
    )
    region_count, edges, weights = _core.regions.compute_adjacency(source, connectivity)
    first_regions, second_regions = edges.T
    if weight == "contrast":
        *_, channel_statistics = _core.regions.compute_statistics(source)
        weights = np.zeros(len(edges))
        for means, *_ in channel_statistics:
            weights = np.hypot(weights, means[first_regions] - means[second_regions])
    rows = np.concatenate([first_regions, second_regions])
    columns = np.concatenate([second_regions, first_regions])
    return csr_array((np.tile(weights, 2), (rows, columns)), shape=(region_count, region_count))


@takes_image
def merge(
    labels: ImageLike,
    image: ImageLike,
    n_segments: int | None = None,
    *,
    threshold: float | None = None,
    criterion: Literal["auto", "mean", "ward"] = "auto",
    **options: Unpack[ImageOptions],
) -> LabelArray:
    """Merge adjacent regions by greedy agglomerative clustering of their means.

    Parameters
    ----------
    labels : array_like of int or Image, shape ([Z,] Y, X)
        The label map, with 0 for nodata.
    image : array_like or Image, shape ([Z,] Y, X[, C])
        An image with any number of channels, whose values are compared without rescaling.
    n_segments : int, optional
        Number of regions in the result: at least one for each connected component of the
        adjacency graph, and at most the initial number.
    threshold : float, optional
        Instead of `n_segments`, merge until the cost of every adjacent pair exceeds this value.
    criterion : {"auto", "mean", "ward"}, optional
        With "mean", the cost is the Euclidean distance between the two means. "ward" multiplies
        it by ``sqrt(2ab / (a + b))`` for regions of a and b pixels, so that each merge adds the
        minimum squared error [1]_. "auto" is "mean" with `threshold` and "ward" with `n_segments`.

    Returns
    -------
    labels : ndarray of int32, shape ([Z,] Y, X)
        Regions numbered from 1 in raster order, with 0 for nodata.

    Raises
    ------
    ValueError
        Unless exactly one of `n_segments` and `threshold` is given, or if the spatial shapes
        differ.

    See Also
    --------
    remove_small : Merge regions by size.

    Notes
    -----
    The pair with the lowest cost merges first, and the means are updated after each merge. The
    order is exact while no region has more than 256 neighbors. Time is O(m log² m) for m adjacent
    pairs.

    References
    ----------
    .. [1] J. H. Ward, "Hierarchical grouping to optimize an objective function", Journal of the
           American Statistical Association 58(301), 1963.

    Examples
    --------
    >>> import partita as pt
    >>> pt.regions.merge([[1, 2, 3, 4]], [[10, 12, 90, 95]], threshold=3)
    array([[1, 1, 2, 3]], dtype=int32)
    >>> pt.regions.merge([[1, 2, 3, 4]], [[10, 12, 90, 95]], 2)
    array([[1, 1, 2, 2]], dtype=int32)
    """
    _checks.check_exactly_one(n_segments=n_segments, threshold=threshold)
    _checks.check_choice("criterion", criterion, ["auto", "mean", "ward"])
    is_ward = criterion == "ward" or (criterion == "auto" and threshold is None)
    return _core.regions.merge_regions(
        prepare_labels(labels, image, **options),
        0 if n_segments is None else _checks.check_integer("n_segments", n_segments, minimum=1),
        _checks.check_optional_float("threshold", threshold),
        is_ward,
    )


@takes_image
def remove_small(
    labels: ImageLike,
    image: ImageLike | None = None,
    *,
    min_size: int,
    drop_islands: bool = False,
    **options: Unpack[ImageOptions],
) -> LabelArray:
    """Merge each region that is smaller than a minimum size into an adjacent region.

    Parameters
    ----------
    labels : array_like of int or Image, shape ([Z,] Y, X)
        The label map, with 0 for nodata.
    image : array_like or Image, shape ([Z,] Y, X[, C]), optional
        If given, a region merges into the neighbor with the closest mean. Otherwise it merges
        into the neighbor with the longest shared boundary.
    min_size : int
        Minimum region size, in pixels.
    drop_islands : bool, optional
        Assign label 0 to small regions that have no neighbor, such as isolated pixels on a
        background of 0. By default they are kept.

    Returns
    -------
    labels : ndarray of int32, shape ([Z,] Y, X)
        Regions numbered from 1 in raster order, with 0 for nodata.

    Raises
    ------
    ValueError
        If `min_size` is negative, or the spatial shapes differ.

    See Also
    --------
    merge : Merge regions by similarity.

    Notes
    -----
    A region's size is the total of all its connected components. To remove small components from
    a class map, split it with `partita.connected_components` first. Time is O(m log min_size) for
    m adjacent pairs.

    Examples
    --------
    >>> import partita as pt
    >>> pt.regions.remove_small([[5, 5, 8, 9, 9]], [[0, 0, 70, 90, 90]], min_size=2)
    array([[1, 1, 2, 2, 2]], dtype=int32)
    """
    return _core.regions.remove_small_regions(
        prepare_labels(labels, image, **options),
        _checks.check_integer("min_size", min_size),
        _checks.check_bool("drop_islands", drop_islands),
    )
