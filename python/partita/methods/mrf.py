"""Multi-label Markov random fields (MRFs) on the 4-connected or 6-connected pixel grid."""

import sys
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks, _core
from partita._arrays import as_bool_mask, as_real_array
from partita._class_map import ClassMap
from partita._image import Image
from partita._input import ImageLike, Input, Runner, create_runner, prepare_image
from partita._keywords import Progress, takes_runner
from partita._labels import LabelArray, check_label_indices

type Prior = Literal["potts", "linear", "quadratic"]


class CostVolume(NamedTuple):
    """A cost volume and its guide image. The Rust extension reads these fields."""

    values: NDArray[np.float32]
    shape: tuple[int, ...]
    mask: NDArray[np.bool_] | None
    spacing: tuple[float, ...] | None
    guide: Input | None
    contrast: float
    runner: Runner


@takes_runner
def mrf_labels(
    costs: ArrayLike,
    *,
    prior: Prior = "potts",
    weight: float = 1,
    truncation: float = 4,
    guide: ImageLike | None = None,
    contrast: float = 0.1,
    mask: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    initial: ArrayLike | None = None,
    max_cycles: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> ClassMap:
    """Label a cost volume with a Markov random field, by alpha-expansion or alpha-beta swap.

    Parameters
    ----------
    costs : array_like of shape ([D,] H, W, L)
        Unary costs of up to 1024 labels, such as matching costs or ``-log(probabilities)``. They
        are converted to float32. Infinity forbids a label, and a NaN or masked cost marks nodata.
    prior : {"potts", "linear", "quadratic"}
        Pairwise cost of two labels whose indices differ by ``d > 0``: 1 for "potts",
        ``min(d, truncation)`` for "linear", and its square for "quadratic".
    weight : float
        Weight of the pairwise term.
    truncation : float
        Index difference at which the pairwise cost saturates. It may be infinite.
    guide : array_like or Image, of shape ([D,] H, W[, C]), optional
        Image that makes the pairwise term contrast-sensitive: label changes cost less at its edges.
    contrast : float
        Root mean square difference in `guide`, scaled to [0, 1], that lowers the pairwise cost by
        39%.
    mask : array_like of bool, of shape ([D,] H, W), optional
        False marks nodata.
    spacing : sequence of float, optional
        Pixel size along each spatial axis.
    initial : array_like of int, of shape ([D,] H, W), optional
        Initial labels. By default, each pixel's label of minimum cost.
    max_cycles : int, optional
        Maximum number of cycles. By default, run until the energy stops decreasing.

    Returns
    -------
    labels : ClassMap of int32, of shape ([D,] H, W)
        Indices into the last axis of `costs`. Nodata is -1.

    Raises
    ------
    ValueError
        If an array has the wrong shape, there are more than 1024 labels, a valid pixel has no
        finite cost, or a parameter is out of range.
    TypeError
        If `initial` has a floating-point dtype.

    See Also
    --------
    mrf_labels_energy, mrf_restore, partita.graph.alpha_expansion

    Notes
    -----
    The energy is the sum of the unary costs plus `weight` times the prior of each pair of face
    neighbors. The moves of [1]_ find a local minimum. A cycle computes one minimum cut per label
    (expansion), or with the quadratic prior one per pair of labels (swap).

    References
    ----------
    .. [1] Y. Boykov, O. Veksler and R. Zabih, "Fast approximate energy minimization via graph
       cuts", IEEE TPAMI, 2001.

    Examples
    --------
    >>> import partita as pt
    >>> pt.mrf_labels([[[0, 9], [2, 0], [0, 9]]], weight=3)
    ClassMap([[0, 0, 0]], dtype=int32)
    """
    volume = _prepare_cost_volume(
        costs, guide, contrast, mask, spacing, create_runner(threads, progress)
    )
    labels = _core.restoration.mrf_labels(
        volume,
        check_pairwise_term(prior, weight, truncation),
        None if initial is None else _as_label_indices("initial", initial, volume.shape),
        resolve_max_cycles(max_cycles),
    )
    return ClassMap(labels)


@takes_runner
def mrf_labels_energy(
    costs: ArrayLike,
    labels: ArrayLike,
    *,
    prior: Prior = "potts",
    weight: float = 1,
    truncation: float = 4,
    guide: ImageLike | None = None,
    contrast: float = 0.1,
    mask: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    threads: int | None = None,
) -> float:
    """Compute the Markov random field energy of a labeling, as `mrf_labels` defines it.

    Parameters
    ----------
    costs : array_like of shape ([D,] H, W, L)
        Unary costs, as in `mrf_labels`.
    labels : array_like of int, of shape ([D,] H, W)
        Indices into the last axis of `costs`.
    prior, weight, truncation, guide, contrast, mask, spacing
        As in `mrf_labels`.

    Returns
    -------
    energy : float
        Sum of the unary and pairwise terms.

    Raises
    ------
    ValueError
        If `labels` has the wrong shape or is out of range at a valid pixel, and as in `mrf_labels`.
    TypeError
        If `labels` has a floating-point dtype.

    See Also
    --------
    mrf_labels

    Examples
    --------
    >>> import partita as pt
    >>> pt.mrf_labels_energy([[[0, 9], [2, 0], [0, 9]]], [[0, 1, 0]], weight=3)
    6.0
    """
    volume = _prepare_cost_volume(costs, guide, contrast, mask, spacing, create_runner(threads))
    return _core.restoration.mrf_labels_energy(
        volume,
        _as_label_indices("labels", labels, volume.shape),
        check_pairwise_term(prior, weight, truncation),
    )


def check_pairwise_term(prior: Prior, weight: float, truncation: float) -> tuple[str, float, float]:
    """Validate the parameters of the pairwise term, and pack them for the Rust extension."""
    return (
        _checks.check_choice("prior", prior, ["potts", "linear", "quadratic"]),
        _checks.check_float("weight", weight),
        _checks.check_float("truncation", truncation),
    )


def resolve_max_cycles(max_cycles: int | None) -> int:
    """Return `max_cycles` as an integer, with None as no limit."""
    return sys.maxsize if max_cycles is None else _checks.check_integer("max_cycles", max_cycles)


def _prepare_cost_volume(
    costs: ArrayLike,
    guide: ImageLike | None,
    contrast: float,
    mask: ArrayLike | None,
    spacing: Sequence[float] | None,
    solver_runner: Runner,
) -> CostVolume:
    array = as_real_array("costs", costs)
    if array.ndim not in (3, 4) or array.size == 0:
        raise ValueError(
            "costs must be non-empty, with 2 or 3 spatial axes and then a label axis, "
            f"got shape {array.shape}"
        )
    spatial_shape = array.shape[:-1]
    values = np.ma.filled(array.astype(np.float32, copy=False), np.nan)
    if spacing is None and isinstance(guide, Image):
        spacing = guide.spacing
    return CostVolume(
        values=np.require(values, requirements=["C_CONTIGUOUS", "ALIGNED"]).reshape(-1),
        shape=spatial_shape,
        guide=None if guide is None else _prepare_guide(guide, spatial_shape, mask),
        mask=None if mask is None else as_bool_mask("mask", mask, spatial_shape).reshape(-1),
        spacing=None
        if spacing is None
        else _checks.check_floats("spacing", spacing, len(spatial_shape)),
        contrast=_checks.check_float("contrast", contrast),
        runner=solver_runner,
    )


def _prepare_guide(
    guide: ImageLike, spatial_shape: tuple[int, ...], mask: ArrayLike | None
) -> Input:
    if isinstance(guide, Image):
        return prepare_image(guide)
    array = as_real_array("guide", guide)
    if array.shape == spatial_shape:
        return prepare_image(array, channel_axis=None, mask=mask)
    if array.shape[:-1] == spatial_shape:
        return prepare_image(array, channel_axis=-1, mask=mask)
    raise ValueError(
        f"guide must have shape {spatial_shape} and an optional last channel axis, "
        f"got {array.shape}"
    )


def _as_label_indices(name: str, labels: ArrayLike, spatial_shape: tuple[int, ...]) -> LabelArray:
    """Return the argument `name` as flat int32 indices."""
    array = check_label_indices(name, labels, spatial_shape)
    # Without clipping, the cast could wrap an invalid index into the valid range.
    clipped_indices = np.clip(array.astype(np.int64), -1, 2**31 - 1)
    return clipped_indices.astype(np.int32).reshape(-1)
