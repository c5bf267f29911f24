"""Validation of the arguments that all data set scores share."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from partita import _checks
from partita._arrays import as_real_array
from partita.evaluate._curves import FloatArray

DEFAULT_THRESHOLD_COUNT = 99
_MAX_THRESHOLD_COUNT = 2**16 - 1


def zip_images[ResultType, TruthType](
    results: Iterable[ResultType], ground_truths: Iterable[TruthType], names: Sequence[str] | None
) -> Iterator[tuple[str, ResultType, TruthType]]:
    """Yield each image's name, result and ground truth. The lengths must be equal and not 0."""
    for parameter_name, items in (("results", results), ("truths", ground_truths)):
        if not isinstance(items, Iterable) or isinstance(items, Mapping | str):
            raise TypeError(
                f"{parameter_name} must be a list with one entry per image, "
                f"got a {type(items).__name__}"
            )
    index = -1
    for index, (result, ground_truth) in enumerate(itertools.zip_longest(results, ground_truths)):
        name = names[index] if names and index < len(names) else f"image {index}"
        if result is None:
            raise ValueError(f"{name} has no result")
        if ground_truth is None:
            raise ValueError(f"{name} has no ground truth")
        yield name, result, ground_truth
    if index < 0:
        raise ValueError("results and truths must contain at least one image, got empty sequences")


@contextmanager
def prefix_errors(name: object) -> Iterator[None]:
    """Prefix the message of a `ValueError` or `TypeError` with the name of an image or a file."""
    try:
        yield
    except TypeError as error:
        raise TypeError(f"{name}: {error}") from error
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error


def expand_thresholds(thresholds: int | Sequence[float]) -> FloatArray:
    """Return a sequence of thresholds as an array, or a count as evenly spaced values in (0, 1)."""
    if np.ndim(thresholds) > 0:
        return np.array(as_real_array("thresholds", thresholds), np.float64).reshape(-1)
    count = _checks.check_integer("thresholds", thresholds, minimum=1, maximum=_MAX_THRESHOLD_COUNT)
    # The rounding matches MATLAB's linspace. It determines whether 85/255 >= 1/3, for example.
    first = 1 / (count + 1)
    last = 1 - first
    return np.append(first + np.arange(count - 1) * (last - first) / max(count - 1, 1), last)
