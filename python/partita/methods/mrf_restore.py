"""Image restoration with a Markov random field over discrete levels."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks, _core
from partita._arrays import as_real_array
from partita._input import ImageLike
from partita._keywords import ImageOptions, takes_image
from partita.methods._restoration import ObservedImage, RestoredImage
from partita.methods.mrf import Prior, check_pairwise_term, resolve_max_cycles


@takes_image
def mrf_restore(
    image: ImageLike,
    levels: int | ArrayLike = 16,
    *,
    prior: Prior = "linear",
    weight: float = 0.1,
    truncation: float = 0.25,
    max_cycles: int | None = None,
    **options: Unpack[ImageOptions],
) -> RestoredImage:
    """Restore an image with a Markov random field over a discrete set of levels.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        2-D or 3-D image with any number of channels.
    levels : int, or array_like of shape (L,) or (L, C)
        Number of levels, evenly spaced over the data range, or their values in the image's units.
        Channels are then restored independently. A 2-D array is a palette for all channels
        together. There are at most 1024 levels.
    prior : {"potts", "linear", "quadratic"}
        Pairwise cost of two levels at distance ``d > 0``: 1 for "potts", ``min(d, truncation)``
        for "linear", and its square for "quadratic", which is the weak membrane model.
    weight : float
        Weight of the pairwise term.
    truncation : float
        Distance at which the pairwise cost saturates, with the data range mapped to [0, 1]. It may
        be infinite.
    max_cycles : int, optional
        Maximum number of cycles. By default, run until the energy stops decreasing.

    Returns
    -------
    restored : ndarray of float32 or float64
        Restored image, with the shape and units of `image`. Nodata is NaN.

    Raises
    ------
    ValueError
        If `levels` has the wrong shape, a non-finite value or more than 1024 entries, or another
        parameter is out of range.

    See Also
    --------
    mrf_restore_energy, mrf_labels, total_variation

    Notes
    -----
    The energy [1]_ is ``sum |u - f|**2`` plus `weight` times the prior of each pair of face
    neighbors, with the data range mapped to [0, 1]. The moves of `partita.graph.alpha_expansion`
    find a local minimum. A cycle computes one minimum cut per level, or with the quadratic prior
    one per pair of levels.

    References
    ----------
    .. [1] S. Geman and D. Geman, "Stochastic relaxation, Gibbs distributions, and the Bayesian
       restoration of images", IEEE TPAMI, 1984.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> pt.mrf_restore(np.uint8([[10, 130, 20, 240, 250]]), [0, 255]).tolist()
    [[0.0, 0.0, 0.0, 255.0, 255.0]]
    """
    observed = ObservedImage(image, options)
    samples = _core.restoration.mrf_restore(
        observed.source,
        _check_levels(levels, observed.source.bands),
        check_pairwise_term(prior, weight, truncation),
        resolve_max_cycles(max_cycles),
        observed.requires_float64,
    )
    return observed.to_input_layout(samples)


@takes_image
def mrf_restore_energy(
    image: ImageLike,
    restored: ImageLike,
    *,
    prior: Prior = "linear",
    weight: float = 0.1,
    truncation: float = 0.25,
    coupled: bool = False,
    **options: Unpack[ImageOptions],
) -> float:
    """Compute the Markov random field energy of a restored image, as `mrf_restore` defines it.

    Parameters
    ----------
    image : array_like or Image, of shape ([D,] H, W[, C])
        Observed image ``f``.
    restored : array_like or Image
        Candidate ``u`` from any solver, with the shape and units of `image`.
    prior, weight, truncation
        As in `mrf_restore`.
    coupled : bool
        Measure distances over all channels together, as `mrf_restore` does with a palette.

    Returns
    -------
    energy : float
        Sum of the data and pairwise terms, with the data range mapped to [0, 1].

    Raises
    ------
    ValueError
        If `restored` has the wrong shape, or is not finite at a valid pixel.

    See Also
    --------
    mrf_restore

    Examples
    --------
    >>> import partita as pt
    >>> pt.mrf_restore_energy([[0.0, 1.0]], [[0.0, 1.0]], weight=2)
    0.5
    """
    return _core.restoration.mrf_restore_energy(
        ObservedImage(image, options).prepare_energy_inputs(restored),
        check_pairwise_term(prior, weight, truncation),
        _checks.check_bool("coupled", coupled),
    )


def _check_levels(levels: int | ArrayLike, channel_count: int) -> int | NDArray[np.float64]:
    """Return `levels` as a count, a list of values or a palette."""
    array = as_real_array("levels", levels)
    if array.ndim == 0:
        return _checks.check_integer("levels", levels, minimum=1)
    if array.shape[1:] not in ((), (channel_count,)):
        raise ValueError(f"levels must have shape (L,) or (L, {channel_count}), got {array.shape}")
    return np.ascontiguousarray(array, np.float64)
