"""Total variation denoising: the Rudin-Osher-Fatemi (ROF) model."""

from typing import Unpack

from partita import _checks, _core
from partita._input import ImageLike
from partita._keywords import ImageOptions, takes_image
from partita.methods._restoration import ObservedImage, RestoredImage, check_stopping_criteria


@takes_image
def total_variation(
    image: ImageLike,
    weight: float = 0.1,
    *,
    coupled: bool = True,
    tol: float = 3e-4,
    max_iter: int = 2000,
    **options: Unpack[ImageOptions],
) -> RestoredImage:
    """Denoise an image and preserve its edges by total variation (ROF) minimization.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    weight : float
        Weight of the total variation. Higher values give flatter images. Start from the noise's
        standard deviation, with the data range mapped to [0, 1].
    coupled : bool
        Take the gradient norm over all channels together, so that their edges coincide.
    tol : float
        Stop when an iteration changes the image by less than this fraction of its total change.
    max_iter : int
        Maximum number of iterations.

    Returns
    -------
    restored : ndarray of float32 or float64
        Restored image, with the shape and units of `image`. Nodata is NaN.

    Raises
    ------
    ValueError
        If a parameter is negative or NaN.

    See Also
    --------
    total_variation_energy, mumford_shah

    Notes
    -----
    This minimizes the energy of [1]_, ``sum |u - f|**2 / 2 + weight * |grad u|``, with the data
    range mapped to [0, 1]. It uses the primal-dual solver [2]_ of `mumford_shah`. An iteration
    takes linear time in the number of samples.

    References
    ----------
    .. [1] L. I. Rudin, S. Osher and E. Fatemi, "Nonlinear total variation based noise removal
       algorithms", Physica D, 1992.
    .. [2] A. Chambolle and T. Pock, "A first-order primal-dual algorithm for convex problems with
       applications to imaging", Journal of Mathematical Imaging and Vision, 2011.

    Examples
    --------
    >>> import partita as pt
    >>> pt.total_variation([[0.0, 0.0, 1.0, 1.0]], 0.2).round(2)
    array([[0.1, 0.1, 0.9, 0.9]])
    """
    observed = ObservedImage(image, options)
    samples = _core.restoration.total_variation(
        observed.source,
        _check_regularizer(weight, coupled),
        *check_stopping_criteria(tol, max_iter),
        observed.requires_float64,
    )
    return observed.to_input_layout(samples)


@takes_image
def total_variation_energy(
    image: ImageLike,
    restored: ImageLike,
    weight: float = 0.1,
    *,
    coupled: bool = True,
    **options: Unpack[ImageOptions],
) -> float:
    """Compute the total variation (ROF) energy of a restored image.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        Observed image ``f``.
    restored : array_like or Image
        Candidate ``u`` from any solver, with the shape and units of `image`.
    weight, coupled
        As in `total_variation`.

    Returns
    -------
    energy : float
        ``sum |u - f|**2 / 2 + weight * |grad u|``, with the data range mapped to [0, 1].

    Raises
    ------
    ValueError
        If `restored` has the wrong shape, or is not finite at a valid pixel.

    See Also
    --------
    total_variation

    Examples
    --------
    >>> import partita as pt
    >>> pt.total_variation_energy([[0.0, 1.0]], [[0.0, 1.0]], 0.25)
    0.25
    """
    images = ObservedImage(image, options).prepare_energy_inputs(restored)
    return _core.restoration.total_variation_energy(images, _check_regularizer(weight, coupled))


def _check_regularizer(weight: float, coupled: bool) -> tuple[float, bool]:
    return _checks.check_float("weight", weight), _checks.check_bool("coupled", coupled)
