"""Blobworld: segmentation by color and texture, with region descriptors."""

from dataclasses import dataclass
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from partita import _checks, _clustering, _core
from partita._checks import check_optional_integer
from partita._clustering import ComponentCount, MixtureOptions
from partita._input import ImageLike, prepare_image
from partita._keywords import ImageOptions, takes_image
from partita._labels import LabelArray
from partita.methods.registry import register_method

_DEFAULT_COMPONENT_RANGE = (1, 5)
#: The texture distance that counts as much as two disjoint color histograms.
_TEXTURE_DISTANCE_SCALE = 30


@register_method(sweep_grid={"n_components": (3, 4, 5), "min_size": (500, 1500)})
def blobworld(
    image: ImageLike,
    n_components: ComponentCount = None,
    *,
    position: float = 100,
    min_contrast: float = 10,
    min_size: int | None = None,
    seed: int = 0,
    **options: Unpack[ImageOptions],
) -> LabelArray:
    """Segment an image into a few regions of coherent color and texture with Blobworld.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    n_components : int or (int, int), optional
        Number of Gaussian components, or the minimum and maximum to select from by minimum
        description length. By default, 1 to 5.
    position : float
        Weight of the pixel coordinates: the length of the image's longest side, in units of
        lightness. 0 omits the coordinates.
    min_contrast : float
        Pixels of lower contrast, in units of lightness, count as untextured and are not smoothed.
    min_size : int, optional
        Minimum region size, in pixels. Smaller regions merge with their most similar neighbor. By
        default, 1% of the image.
    seed : int
        Random seed.

    Returns
    -------
    labels : ndarray of int32, of shape ([D,] H, W)
        Labels from 1, in raster order of each region's first pixel. Nodata is 0.

    Raises
    ------
    ValueError
        If `position` or `min_contrast` is negative or not finite, or `n_components` is below 1.

    See Also
    --------
    blobs : The same regions, with descriptors.
    local_texture, gaussian_mixture

    Notes
    -----
    Following [1]_, a Gaussian mixture is fitted to each pixel's color, `local_texture` and
    position. The cluster labels pass through a majority filter and are split into connected
    components. Boundary pixels are then reassigned to the region whose color histogram fits them
    best. Time is linear in the number of pixels.

    The texture windows cover periods of up to about 10 pixels, so downsample large photos first.

    References
    ----------
    .. [1] C. Carson, S. Belongie, H. Greenspan and J. Malik, "Blobworld: image segmentation using
       expectation-maximization and its application to image querying", IEEE TPAMI, 2002.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> image = np.full((90, 120), 0.5)
    >>> image[:, 60:] = np.random.default_rng(0).random((90, 60))
    >>> pt.blobworld(image)[45, 10::20]
    array([1, 1, 1, 2, 2, 2], dtype=int32)
    """
    settings = _check_settings(n_components, position, min_contrast, min_size, seed)
    return _core.blobworld.segment_image(prepare_image(image, **options), settings)


@dataclass(frozen=True, eq=False)
class Blobs:
    """The result of `blobs`. Row ``i`` of each descriptor array belongs to label ``i + 1``.

    Attributes
    ----------
    labels : ndarray of int32, of shape ([D,] H, W)
        The result of `blobworld`.
    sizes : ndarray of int64, of shape (N,)
        Number of pixels.
    centroids : ndarray of float64, of shape (N, 2) or (N, 3)
        Mean pixel index along each spatial axis.
    colors : ndarray of float64, of shape (N, C)
        Mean L*a*b* color for sRGB, and otherwise the mean of each channel scaled to [0, 100].
    histograms : ndarray of float64, of shape (N, bins)
        Soft-binned color histograms that sum to 1: 5 x 10 x 10 L*a*b* bins for sRGB, and otherwise
        10 bins per channel, concatenated.
    textures : ndarray of float64, of shape (N, 3)
        Means of anisotropy times contrast, polarity times contrast, and contrast.
    """

    labels: LabelArray
    sizes: NDArray[np.int64]
    centroids: NDArray[np.float64]
    colors: NDArray[np.float64]
    histograms: NDArray[np.float64]
    textures: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.sizes)

    def distances(
        self, other: Blobs, *, color: float = 1, texture: float = 1
    ) -> NDArray[np.float64]:
        """Compute the descriptor distance from each of these blobs to each blob of `other`.

        Parameters
        ----------
        other : Blobs
            Blobs of an image with the same channels.
        color : float
            Weight of the Hellinger distance between the histograms, which is in [0, 1].
        texture : float
            Weight of the Euclidean distance between the textures, divided by 30.

        Returns
        -------
        distances : ndarray of float64, of shape (len(self), len(other))
            Euclidean norm of the two weighted distances.

        Raises
        ------
        ValueError
            If the histograms of `other` have a different number of bins.
        """
        if len(self) == 0 or len(other) == 0:
            return np.zeros((len(self), len(other)))
        bin_count = self.histograms.shape[1]
        other_bin_count = other.histograms.shape[1]
        if other_bin_count != bin_count:
            raise ValueError(
                f"other must come from an image with the same channels ({bin_count} histogram "
                f"bins), got {other_bin_count} bins"
            )
        bhattacharyya_coefficients = np.sqrt(self.histograms) @ np.sqrt(other.histograms).T
        hellinger_distances = np.sqrt(np.maximum(1 - bhattacharyya_coefficients, 0))
        texture_differences = self.textures[:, None] - other.textures
        texture_distances = np.linalg.norm(texture_differences, axis=-1) / _TEXTURE_DISTANCE_SCALE
        color_term = _checks.check_float("color", color) * hellinger_distances
        texture_term = _checks.check_float("texture", texture) * texture_distances
        return np.asarray(np.hypot(color_term, texture_term))


@takes_image
def blobs(
    image: ImageLike,
    n_components: ComponentCount = None,
    *,
    position: float = 100,
    min_contrast: float = 10,
    min_size: int | None = None,
    seed: int = 0,
    **options: Unpack[ImageOptions],
) -> Blobs:
    """Segment an image with Blobworld, and compute each region's color and texture descriptors.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    n_components, position, min_contrast, min_size, seed
        As in `blobworld`.

    Returns
    -------
    blobs : Blobs
        The labels and the descriptors.

    Raises
    ------
    ValueError
        As in `blobworld`.

    See Also
    --------
    blobworld, Blobs.distances

    References
    ----------
    .. [1] C. Carson, S. Belongie, H. Greenspan and J. Malik, "Blobworld: image segmentation using
       expectation-maximization and its application to image querying", IEEE TPAMI, 2002.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> image = np.repeat([0.1, 0.9], 60) * np.ones((90, 1))
    >>> blobs = pt.blobs(image)
    >>> blobs.sizes
    array([5400, 5400])
    >>> blobs.distances(pt.blobs(image[:, ::-1])).argmin(axis=1)
    array([1, 0])
    """
    settings = _check_settings(n_components, position, min_contrast, min_size, seed)
    labels, sizes, descriptors = _core.blobworld.blobs(prepare_image(image, **options), settings)
    return Blobs(labels, np.array(sizes, np.int64), *descriptors)


class LocalTexture(NamedTuple):
    """The result of `local_texture`. Nodata is 0 in every array.

    Attributes
    ----------
    anisotropy : ndarray of float32, of shape ([D,] H, W)
        From 0 where the gradients are isotropic to 1 where they have one orientation.
    polarity : ndarray of float32, of shape ([D,] H, W)
        From 0 where the gradients have both signs along that orientation, as in stripes, to 1 at
        a step edge.
    contrast : ndarray of float32, of shape ([D,] H, W)
        Twice the root mean square gradient magnitude, in units of lightness.
    scale : ndarray of float32, of shape ([D,] H, W)
        Standard deviation of the Gaussian window of the other three features, in pixels.
    """

    anisotropy: NDArray[np.float32]
    polarity: NDArray[np.float32]
    contrast: NDArray[np.float32]
    scale: NDArray[np.float32]


@takes_image
def local_texture(
    image: ImageLike, *, min_contrast: float = 10, **options: Unpack[ImageOptions]
) -> LocalTexture:
    """Compute Blobworld's structure tensor features, with per-pixel scale selection.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels. Only its brightness is used.
    min_contrast : float
        Pixels of lower contrast, averaged over the scales, get scale 0.

    Returns
    -------
    texture : LocalTexture
        The anisotropy, polarity, contrast and selected scale of each pixel.

    Raises
    ------
    ValueError
        If `min_contrast` is negative or not finite.

    See Also
    --------
    blobworld, features

    Notes
    -----
    As in [1]_, the selected scale is the first of 0.5, 1, ..., 3.5 pixels at which the polarity
    has stopped changing.

    References
    ----------
    .. [1] C. Carson, S. Belongie, H. Greenspan and J. Malik, "Blobworld: image segmentation using
       expectation-maximization and its application to image querying", IEEE TPAMI, 2002.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> stripes = np.indices((40, 40))[1] // 2 % 2 == 0
    >>> texture = pt.local_texture(stripes)
    >>> round(texture.anisotropy[20, 20]), round(texture.polarity[20, 20])
    (1, 0)
    """
    min_contrast = _checks.check_float("min_contrast", min_contrast)
    return LocalTexture(
        *_core.blobworld.local_texture(prepare_image(image, **options), min_contrast)
    )


def _check_settings(
    n_components: ComponentCount,
    position: float,
    min_contrast: float,
    min_size: int | None,
    seed: int,
) -> tuple[MixtureOptions, float, float, int | None]:
    """Validate the parameters of `blobworld`, and pack them for the Rust extension."""
    component_range = _clustering.check_component_range(
        "n_components", n_components, _DEFAULT_COMPONENT_RANGE
    )
    solver_options = _clustering.check_solver_options(
        max_iter=100, tol=1e-3, n_init=4, sample_size=16384, seed=seed
    )
    mixture_options = _clustering.check_mixture_options(
        component_range,
        "full",
        regularization=0.25,
        effective_size=500,
        solver_options=solver_options,
    )
    return (
        mixture_options,
        _checks.check_float("position", position),
        _checks.check_float("min_contrast", min_contrast),
        check_optional_integer("min_size", min_size, 0),
    )
