"""Validation of label maps, and their encoding as keys for the Rust extension."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita._arrays import as_real_array
from partita._labels import as_integer_labels, check_label_map, encode_label_keys

type RealArray = NDArray[np.bool_ | np.integer | np.floating]
#: Labels that are non-negative and small enough to index a table.
type LabelKeys = NDArray[np.uint32]
#: One ground truth label map, or one for each annotator.
type GroundTruths = ArrayLike | Iterable[ArrayLike]


def as_label_map(
    name: str, value: object, ground_truth_shape: tuple[int, ...] | None = None
) -> NDArray[Any]:
    """Return `value` as a non-empty 2-D or 3-D array with integer values."""
    array = np.asarray(as_real_array(name, value))
    if ground_truth_shape is not None and array.shape != ground_truth_shape:
        raise ValueError(
            f"{name} has shape {array.shape}, expected the ground truth's {ground_truth_shape}"
        )
    return as_integer_labels(name, check_label_map(name, array))


def encode_label_map(
    name: str, value: object, ground_truth_shape: tuple[int, ...] | None = None
) -> tuple[LabelKeys, NDArray[Any] | None]:
    """Return the keys of a label map, and the label of each key, or None if they are equal."""
    array = as_label_map(name, value, ground_truth_shape)
    return encode_label_keys(array, array.size)


def as_label_keys(
    name: str, value: object, ground_truth_shape: tuple[int, ...] | None = None
) -> LabelKeys:
    """Validate a label map, and return its keys."""
    label_keys, _ = encode_label_map(name, value, ground_truth_shape)
    return label_keys


def as_ground_truth_keys(ground_truths: GroundTruths, ndim: int) -> list[LabelKeys]:
    """Return the keys of one label map with `ndim` axes, or of several with one shape."""
    if not isinstance(ground_truths, Iterable) or not np.iterable(ground_truths):
        raise TypeError(f"truths must be one or more label maps, got {ground_truths!r}")
    items: Any = ground_truths if isinstance(ground_truths, np.ndarray) else list(ground_truths)
    if len(items) == 0:
        raise ValueError("truths must contain one or more label maps, got an empty sequence")
    is_single_map = np.ndim(items[0]) < ndim
    first_map, *other_maps = [items] if is_single_map else items
    all_keys = [as_label_keys("the ground truth", first_map)]
    for number, label_map in enumerate(other_maps, 2):
        all_keys.append(as_label_keys(f"ground truth {number}", label_map, all_keys[0].shape))
    return all_keys
