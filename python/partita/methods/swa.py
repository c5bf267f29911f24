"""Segmentation by weighted aggregation."""

from typing import Unpack

from partita._input import ImageLike, prepare_image
from partita._keywords import ImageOptions
from partita.methods._pyramid import Parameters, Pyramid
from partita.methods.registry import register_method


@register_method()
def swa(
    image: ImageLike,
    *,
    theta: float = 0.2,
    beta: float = 0.2,
    mean_weight: float = 0.08,
    variance_weight: float = 0.3,
    shape_weight: float = 0.1,
    sigma: float = 0.7,
    leaf_size: int = 16,
    **options: Unpack[ImageOptions],
) -> Pyramid:
    """Build a multiscale hierarchy with segmentation by weighted aggregation (SWA).

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels. sRGB is compared in L*a*b*. Other
        channels are mapped to [0, 100], and their distances are divided by sqrt(C).
    theta : float
        Affinity decay rate: face neighbors at an L1 distance of d have the affinity exp(-theta d).
    beta : float
        Coarsening threshold, at most 0.5. A node becomes a seed if less than this fraction of its
        edge weight connects it to seeds.
    mean_weight : float
        Affinity decay rate for the distance between the means of two aggregates.
    variance_weight : float
        Affinity decay rate for the distance between the standard deviations of two aggregates at
        each finer scale, which distinguishes textures.
    shape_weight : float
        Affinity decay rate for the difference in elongation and orientation of two aggregates.
    sigma : float
        Standard deviation of the Gaussian pre-filter, in pixels.
    leaf_size : int
        The finest cut comes from the first level whose nodes average this many pixels.

    Returns
    -------
    pyramid : Pyramid
        A `Hierarchy` that also has each level's labels, memberships and statistics.

    Raises
    ------
    ValueError
        If a parameter is negative or not finite, or `beta` exceeds 0.5.

    See Also
    --------
    ClassModel : Weighted aggregation with affinities learned from labeled images.
    normalized_cut, felzenszwalb_hierarchy

    Notes
    -----
    SWA [1]_ coarsens the pixel graph as algebraic multigrid does. Each level selects seed nodes,
    interpolates the other nodes from them, and reduces the edge weights between aggregates whose
    statistics differ. Time and memory are linear in the number of pixels.

    References
    ----------
    .. [1] E. Sharon, M. Galun, D. Sharon, R. Basri and A. Brandt, "Hierarchy and adaptivity in
       segmenting visual scenes", Nature, 2006.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> image = np.repeat(np.uint8([[0, 20, 250]]), 10, axis=0).repeat(10, axis=1)
    >>> pt.swa(image).cut(n_segments=2)[0, ::10]
    array([1, 1, 2], dtype=int32)
    """
    parameters = Parameters.from_keywords(
        theta=theta,
        beta=beta,
        mean_weight=mean_weight,
        variance_weight=variance_weight,
        shape_weight=shape_weight,
        sigma=sigma,
        leaf_size=leaf_size,
    )
    return Pyramid(prepare_image(image, **options), parameters.build)
