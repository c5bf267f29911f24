"""Multiscale features of pixel pairs, which are the random forest's input."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from partita._features import features
from partita._image import Image
from partita.learn._training_set import IndexArray


def find_adjacent_pairs(valid_mask: NDArray[np.bool_]) -> IndexArray:
    """Return the pairs of valid pixels that share a face, as flat indices of shape (2, n)."""
    indices = np.arange(valid_mask.size).reshape(valid_mask.shape)
    pairs_by_axis = []
    for axis in range(valid_mask.ndim):
        leading_axes = (slice(None),) * axis
        first = (*leading_axes, slice(None, -1))
        second = (*leading_axes, slice(1, None))
        is_valid = valid_mask[first] & valid_mask[second]
        pairs_by_axis.append(np.stack([indices[first][is_valid], indices[second][is_valid]]))
    return np.concatenate(pairs_by_axis, axis=1)


class PairFeatureExtractor:
    """A Gaussian scale space of an image, from which the features of pixel pairs are computed."""

    def __init__(self, image: Image, scales: Sequence[float], threads: int | None) -> None:
        self._shape = image.spatial_shape
        self._scales = scales
        self.valid_mask = np.ones(self._shape, bool) if image.mask is None else image.mask
        spacing = np.array(image.spacing or np.ones(len(self._shape)))
        self._relative_spacing = spacing / spacing.min()
        self._vectors_by_scale = []
        for sigma in scales:
            smoothed = features(image, texture=0, sigma=sigma, threads=threads).array
            self._vectors_by_scale.append(smoothed.reshape(self.valid_mask.size, -1))

    def extract_features(self, pairs: IndexArray, *, is_adjacent: bool) -> NDArray[np.float32]:
        """Return per scale the Euclidean distance, and each channel's absolute difference and mean.

        Smoothing makes adjacent pixels similar, so they are first moved apart by the scale. Pickled
        classifiers depend on the order of the columns.
        """
        columns = []
        for scale, vectors in zip(self._scales, self._vectors_by_scale, strict=True):
            sampled_pairs = self._separate_pairs(pairs, scale) if is_adjacent else pairs
            first, second = vectors.take(sampled_pairs, axis=0)
            differences = abs(first - second)
            distances = np.sqrt(np.einsum("ni,ni->n", differences, differences))
            columns += [distances[:, None], differences, (first + second) / 2]
        return np.concatenate(columns, axis=1)

    def _separate_pairs(self, pairs: IndexArray, distance: float) -> IndexArray:
        """Move each pixel of `pairs` outward by `distance`, unless it would land on nodata."""
        first, second = pairs
        pair_strides = second - first
        ascending_strides = np.cumprod((1, *self._shape[:0:-1]))
        # An axis of length 1 has the same stride as the previous axis, and has no pairs.
        axes = len(self._shape) - np.searchsorted(ascending_strides, pair_strides, side="right")
        axis_lengths = np.array(self._shape)[axes]
        offset_by_axis = np.minimum(np.rint(distance / self._relative_spacing), self._shape)
        offsets = offset_by_axis.astype(np.intp)[axes]
        positions = first // pair_strides % axis_lengths
        moved_first = first - np.minimum(offsets, positions) * pair_strides
        moved_second = second + np.minimum(offsets, axis_lengths - 2 - positions) * pair_strides
        moved_pairs = np.stack([moved_first, moved_second])
        return np.where(self.valid_mask.reshape(-1)[moved_pairs], moved_pairs, pairs)
