"""Normalized cuts of an image."""

from typing import Literal, Unpack

from numpy.typing import ArrayLike

from partita import _checks, _core
from partita._affinity import check_affinity_options, encode_group_labels
from partita._input import ImageLike, prepare_image
from partita._keywords import ImageOptions
from partita._labels import LabelArray
from partita.methods.registry import DEFAULT_SEGMENT_COUNT, register_method


@register_method(
    sweep_grid={"n_segments": [7, 16, 26]}, preview_values={"n_segments": DEFAULT_SEGMENT_COUNT}
)
def normalized_cut(
    image: ImageLike,
    n_segments: int,
    *,
    method: Literal["kway", "recursive"] = "kway",
    radius: float = 3,
    boundaries: ImageLike | None = None,
    boundary_scale: float = 0.014,
    feature_scale: float | None = None,
    superpixels: ArrayLike | None = None,
    working_pixels: int = 250_000,
    seed: int = 0,
    **options: Unpack[ImageOptions],
) -> LabelArray:
    """Segment an image into a given number of regions with normalized cuts.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    n_segments : int
        Number of regions. Several hundred give superpixels.
    method : {"kway", "recursive"}
        "kway" discretizes the eigenvectors into all regions at once. "recursive" repeatedly applies
        the two-way cut of minimum cost.
    radius : float
        Maximum distance between the pixels of a graph edge, in pixels at the working resolution.
    boundaries : array_like or Image, of shape ([D,] H, W), optional
        Boundary strength of each pixel. By default, the height of the untrained detector's ridges
        above their local mean.
    boundary_scale : float
        Boundary strength between two pixels that divides their affinity by e.
    feature_scale : float, optional
        Standard deviation of a color term in the affinity, in L*a*b* units. By default, there is no
        color term.
    superpixels : array_like of int, of shape ([D,] H, W), optional
        Labels of regions that must not be split. The graph then has one node per superpixel.
    working_pixels : int
        A larger image is downsampled to this many pixels for the cut. The boundaries are then
        refined at full resolution.
    seed : int
        Random seed of the eigensolver's initial vectors.

    Returns
    -------
    labels : ndarray of int32, of shape ([D,] H, W)
        Labels from 1, in raster order of each region's first pixel. Nodata is 0.
        There are exactly `n_segments` connected regions, but at least one per connected component
        of valid pixels, and at most one per pixel or superpixel.

    Raises
    ------
    ValueError
        If `boundaries` or `superpixels` has the wrong shape, or a parameter is out of range.

    See Also
    --------
    partita.graph.normalized_cut : The same algorithm on a sparse graph.
    partita.graph.affinity, spectral_min_cut

    Notes
    -----
    The criterion [1]_ is the sum over the regions of the cut weight divided by the region's volume.
    It favors regions of similar volume, so it splits large uniform areas. The affinities come from
    intervening contours. "recursive" follows [1]_, and "kway" follows [2]_. Time is about linear in
    the number of pixels.

    References
    ----------
    .. [1] J. Shi and J. Malik, "Normalized cuts and image segmentation", IEEE TPAMI, 2000.
    .. [2] S. X. Yu and J. Shi, "Multiclass spectral clustering", ICCV, 2003.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> halves = np.repeat([[0.2, 0.8]], 20, axis=1).repeat(30, axis=0)
    >>> pt.normalized_cut(halves, 2)[0, [0, 17, 22, 39]]
    array([1, 1, 2, 2], dtype=int32)
    """
    source = prepare_image(image, **options)
    affinity_settings = check_affinity_options(
        source.shape,
        radius=radius,
        spatial_scale=None,
        feature_scale=feature_scale,
        covariance=None,
        boundaries=boundaries,
        boundary_scale=boundary_scale,
        min_weight=1e-6,
    )
    is_recursive = _checks.check_choice("method", method, ["kway", "recursive"]) == "recursive"
    cut_settings = (
        _checks.check_integer("n_segments", n_segments, minimum=1),
        is_recursive,
        _checks.check_integer("working_pixels", working_pixels, minimum=1),
        _checks.check_integer("seed", seed),
    )
    superpixel_indices = (
        None
        if superpixels is None
        else encode_group_labels("superpixels", superpixels, source.shape)
    )
    return _core.spectral.cut_image(source, affinity_settings, superpixel_indices, cut_settings)
