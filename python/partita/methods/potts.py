"""The Potts (piecewise-constant Mumford-Shah) model, for images and 1-D signals."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks, _core
from partita._arrays import as_real_array
from partita._input import ImageLike, create_runner, prepare_image
from partita._keywords import ImageOptions, Progress, takes_image, takes_runner
from partita._labels import LabelArray
from partita.methods._restoration import ObservedImage, RestoredImage
from partita.methods.registry import register_method


@register_method(sweep_grid={"gamma": (0.1, 0.25, 0.5, 1, 2, 4)})
def potts(image: ImageLike, gamma: float = 0.1, **options: Unpack[ImageOptions]) -> LabelArray:
    """Segment an image into regions of constant color with the Potts model.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    gamma : float
        Penalty per pixel of boundary length. Higher values give fewer regions.

    Returns
    -------
    labels : ndarray of int32, of shape ([D,] H, W)
        Labels from 1, in raster order of each region's first pixel. Nodata is 0.
        Regions are connected through faces or corners.

    Raises
    ------
    ValueError
        If `gamma` is negative or NaN.

    See Also
    --------
    potts_fit : The labels and the piecewise-constant image.
    potts_energy, potts_1d, mumford_shah

    Notes
    -----
    The energy is ``sum |u - f|**2 + gamma * length`` over piecewise-constant images ``u``, with the
    data range mapped to [0, 1]. The solver alternates region fusion [1]_ with boundary moves, and
    finds a local minimum. Time is about linear in the number of pixels.

    The data term is summed over the channels. For ``n`` channels, start from ``gamma=0.1 * n / 3``.

    References
    ----------
    .. [1] R. M. H. Nguyen and M. S. Brown, "Fast and effective L0 gradient minimization by region
       fusion", ICCV, 2015.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> pt.potts(np.uint8([[10, 14, 200, 204]] * 2))
    array([[1, 1, 2, 2],
           [1, 1, 2, 2]], dtype=int32)
    """
    return _core.restoration.potts(
        prepare_image(image, **options), _checks.check_float("gamma", gamma)
    )


@takes_image
def potts_fit(
    image: ImageLike, gamma: float = 0.1, **options: Unpack[ImageOptions]
) -> tuple[RestoredImage, LabelArray]:
    """Compute a piecewise-constant approximation and its labels with the Potts model.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    gamma : float
        Penalty per pixel of boundary length. Higher values give fewer regions.

    Returns
    -------
    restored : ndarray of float32 or float64
        The mean of each region, with the shape and units of `image`. Nodata is NaN.
    labels : ndarray of int32, of shape ([D,] H, W)
        The result of `potts`.

    Raises
    ------
    ValueError
        If `gamma` is negative or NaN.

    See Also
    --------
    potts, potts_energy

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> restored, labels = pt.potts_fit(np.uint8([[10, 14, 200, 204]]))
    >>> restored.tolist()
    [[12.0, 12.0, 202.0, 202.0]]
    """
    observed = ObservedImage(image, options)
    samples, labels = _core.restoration.potts_fit(
        observed.source, _checks.check_float("gamma", gamma), observed.requires_float64
    )
    return observed.to_input_layout(samples), labels


@takes_image
def potts_energy(
    image: ImageLike, restored: ImageLike, gamma: float = 0.1, **options: Unpack[ImageOptions]
) -> float:
    """Compute the Potts energy of a restored image.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        Observed image ``f``.
    restored : array_like or Image
        Candidate ``u`` from any solver, with the shape and units of `image`.
    gamma : float
        Penalty per pixel of boundary length.

    Returns
    -------
    energy : float
        ``sum |u - f|**2 + gamma * length``, with the data range mapped to [0, 1].

    Raises
    ------
    ValueError
        If `restored` has the wrong shape, or is not finite at a valid pixel.

    See Also
    --------
    potts, potts_fit

    Notes
    -----
    A boundary separates neighbors that differ in single precision. For square 2-D pixels, an axial
    pair has the length ``sqrt(2) - 1``, and a diagonal pair ``1 - sqrt(2) / 2``.

    Examples
    --------
    >>> import partita as pt
    >>> pt.potts_energy([[0.0, 1.0]], [[0.5, 0.5]])
    0.5
    """
    images = ObservedImage(image, options).prepare_energy_inputs(restored)
    return _core.restoration.potts_energy(images, _checks.check_float("gamma", gamma))


@takes_runner
def potts_1d(
    signal: ArrayLike,
    gamma: float,
    *,
    weights: ArrayLike | None = None,
    progress: Progress | None = None,
) -> NDArray[np.float64]:
    """Fit a step function to a 1-D signal by solving the Potts problem exactly.

    Parameters
    ----------
    signal : array_like of shape (N,) or (N, C)
        Samples, which are not rescaled. NaN, infinite and masked samples have no cost, and take the
        value of an adjacent segment.
    gamma : float
        Penalty per jump, in the signal's units squared.
    weights : array_like of shape (N,), optional
        Weight of each sample. By default, 1.

    Returns
    -------
    fit : ndarray of float64, with the shape of `signal`
        The step function ``u`` that minimizes ``sum weights * |u - signal|**2 + gamma * jumps``.

    Raises
    ------
    ValueError
        If `signal` is empty, an array has the wrong shape, or `gamma` or a weight is negative.

    See Also
    --------
    potts_1d_energy, potts

    Notes
    -----
    The solver is dynamic programming with PELT pruning [1]_. Time is nearly linear for one channel.
    With several channels, it can approach N times the length of a segment.

    References
    ----------
    .. [1] R. Killick, P. Fearnhead and I. A. Eckley, "Optimal detection of changepoints with a
       linear computational cost", JASA, 2012.

    Examples
    --------
    >>> import partita as pt
    >>> pt.potts_1d([0, 2, 9, 9], gamma=3)
    array([1., 1., 9., 9.])
    """
    samples = _as_signal_array("signal", signal)
    sample_weights = _as_sample_weights(weights, len(samples))
    return _core.restoration.potts_1d(
        samples, sample_weights, _checks.check_float("gamma", gamma), create_runner(1, progress)
    )


def potts_1d_energy(
    signal: ArrayLike, fit: ArrayLike, gamma: float, *, weights: ArrayLike | None = None
) -> float:
    """Compute the Potts energy of a step function fitted to a 1-D signal.

    Parameters
    ----------
    signal : array_like of shape (N,) or (N, C)
        Samples. NaN, infinite and masked samples have no cost.
    fit : array_like
        Step function, with the shape of `signal`.
    gamma : float
        Penalty per jump, in the signal's units squared.
    weights : array_like of shape (N,), optional
        Weight of each sample. By default, 1.

    Returns
    -------
    energy : float
        ``sum weights * |fit - signal|**2 + gamma * jumps``.

    Raises
    ------
    ValueError
        If `signal` is empty, or an array has the wrong shape.

    See Also
    --------
    potts_1d

    Examples
    --------
    >>> import partita as pt
    >>> pt.potts_1d_energy([0, 2, 9, 9], [1, 1, 9, 9], gamma=3)
    5.0
    """
    samples = _as_signal_array("signal", signal)
    fitted_samples = _as_signal_array("fit", fit)
    if fitted_samples.shape != samples.shape:
        raise ValueError(
            f"fit must have the signal's shape {samples.shape}, got {fitted_samples.shape}"
        )
    sample_count = len(samples)
    samples = samples.reshape(sample_count, -1)
    fitted_samples = fitted_samples.reshape(sample_count, -1)
    is_valid = np.isfinite(samples).all(axis=1)
    squared_errors = ((fitted_samples[is_valid] - samples[is_valid]) ** 2).sum(axis=1)
    data_term = _as_sample_weights(weights, sample_count)[is_valid] @ squared_errors
    jump_count = (fitted_samples[1:] != fitted_samples[:-1]).any(axis=1).sum()
    return float(data_term + _checks.check_float("gamma", gamma) * jump_count)


def _as_signal_array(name: str, signal: ArrayLike) -> NDArray[np.float64]:
    """Return the argument `name` as contiguous float64, with NaN at masked samples."""
    array = as_real_array(name, signal)
    if array.ndim not in (1, 2) or array.size == 0:
        raise ValueError(f"{name} must be a non-empty 1-D or 2-D array, got shape {array.shape}")
    return np.ascontiguousarray(np.ma.filled(array.astype(np.float64), np.nan))


def _as_sample_weights(weights: ArrayLike | None, sample_count: int) -> NDArray[np.float64]:
    if weights is None:
        return np.ones(sample_count)
    array = _as_signal_array("weights", weights)
    if array.shape != (sample_count,):
        raise ValueError(f"weights must have shape ({sample_count},), got {array.shape}")
    return array
