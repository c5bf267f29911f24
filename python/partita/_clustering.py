"""Validation of the parameters that the clustering functions share."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from partita import _checks

type CovarianceType = Literal["full", "diagonal", "block"] | Sequence[int]
type ComponentCount = int | tuple[int, int] | None


class SolverOptions(NamedTuple):
    """The stopping criteria, restarts and subsampling of k-means or EM."""

    max_iter: int
    tol: float
    n_init: int
    sample_size: int | None
    seed: int


class MixtureOptions(NamedTuple):
    """The structure of a Gaussian mixture, and the options of its solver."""

    #: The minimum and maximum number of components.
    components: tuple[int, int]
    diagonal: bool
    #: The sizes of the covariance blocks. Empty means one block of all the image's channels.
    blocks: list[int] | None
    regularization: float | None
    effective_size: int | None
    effort: SolverOptions


class PixelOptions(NamedTuple):
    """The options that convert pixels to feature vectors, and clusters to labels."""

    sigma: float
    position: float
    connected: bool
    min_size: int | None


def check_solver_options(
    max_iter: int, tol: float, n_init: int, sample_size: int | None, seed: int
) -> SolverOptions:
    """Validate the solver's options."""
    return SolverOptions(
        max_iter=_checks.check_integer("max_iter", max_iter),
        tol=_checks.check_float("tol", tol),
        n_init=_checks.check_integer("n_init", n_init, minimum=1),
        sample_size=_checks.check_optional_integer("sample_size", sample_size, minimum=1),
        seed=_checks.check_integer("seed", seed),
    )


def check_component_range(
    name: str, value: object, default_range: tuple[int, int]
) -> tuple[int, int]:
    """Return the minimum and maximum component count for an integer, a pair or None."""
    if value is None:
        return default_range
    bounds = value if isinstance(value, tuple | list) else (value, value)
    if len(bounds) != 2:
        raise ValueError(f"{name} must be an integer, (min, max) or None, got {value!r}")
    min_count = _checks.check_integer(name, bounds[0], minimum=1)
    max_count = _checks.check_integer(name, bounds[1], minimum=min_count)
    return min_count, max_count


def check_mixture_options(
    component_range: tuple[int, int],
    covariance: CovarianceType,
    regularization: float | None,
    effective_size: int | None,
    solver_options: SolverOptions,
) -> MixtureOptions:
    """Validate the options of a Gaussian mixture."""
    block_sizes: list[int] | None
    if isinstance(covariance, str) or not np.iterable(covariance) or len(covariance) == 0:
        _checks.check_choice("covariance", covariance, ["full", "diagonal", "block"])
        is_diagonal = covariance == "diagonal"
        block_sizes = [] if covariance == "block" else None
    else:
        is_diagonal = False
        block_sizes = [_checks.check_integer("covariance", size, minimum=1) for size in covariance]
    return MixtureOptions(
        components=component_range,
        diagonal=is_diagonal,
        blocks=block_sizes,
        regularization=_checks.check_optional_float("regularization", regularization),
        effective_size=_checks.check_optional_integer("effective_size", effective_size, minimum=2),
        effort=solver_options,
    )


def check_pixel_options(
    sigma: float, position: float, connected: bool = False, min_size: int | None = None
) -> PixelOptions:
    """Validate the options for clustering the pixels of an image."""
    return PixelOptions(
        sigma=_checks.check_float("sigma", sigma),
        position=_checks.check_float("position", position),
        connected=_checks.check_bool("connected", connected),
        min_size=_checks.check_optional_integer("min_size", min_size),
    )
