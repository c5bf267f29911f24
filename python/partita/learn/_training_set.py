"""Labeled training images, and the sampling of pixels and pixel pairs from them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita._arrays import check_spatial_shape
from partita._features import features
from partita._image import Image
from partita._input import ImageLike
from partita._keywords import ImageOptions
from partita._labels import as_integer_labels

type Images = ImageLike | Sequence[ImageLike]
type LabelMaps = ArrayLike | Sequence[ArrayLike]
type IndexArray = NDArray[np.intp]
type FloatArray = NDArray[np.float64]

#: If there are too many classes to sample this many pixels of each, some classes are omitted.
_MIN_SAMPLES_PER_CLASS = 8


def compute_features(
    image: ImageLike, options: ImageOptions, expected_channel_count: int | None = None
) -> Image:
    """Return `image` in units of lightness. A feature image is unchanged."""
    feature_image = features(image, texture=0, **(options | {"progress": None}))
    channel_count = feature_image.array.shape[-1]
    if expected_channel_count not in (None, channel_count):
        raise ValueError(
            f"image must have {expected_channel_count} channels to match the model, "
            f"got {channel_count}"
        )
    return feature_image


class TrainingImage(NamedTuple):
    """A feature image, and each pixel's class: from 1, or 0 if it is unlabeled."""

    image: Image
    classes: IndexArray

    def get_vectors(self, pixel_indices: IndexArray) -> FloatArray:
        """Return the feature vectors at the flat `pixel_indices`."""
        array = self.image.array
        return np.asarray(array.reshape(-1, array.shape[-1])[pixel_indices], np.float64)

    def compute_differences(self, pairs: IndexArray) -> FloatArray:
        """Return the difference between the feature vectors of each pair of flat indices."""
        return self.get_vectors(pairs[0]) - self.get_vectors(pairs[1])

    def sample_pixels(self, max_count: int, rng: np.random.Generator) -> IndexArray:
        """Return the flat indices of a class-balanced sample of labeled pixels, sorted by class."""
        pixel_indices, class_starts, class_sizes = self._group_by_class()
        max_class_count = max(max_count // _MIN_SAMPLES_PER_CLASS, 2)
        selected_classes = np.sort(rng.permutation(len(class_sizes))[:max_class_count])
        samples_per_class = max_count // len(selected_classes)
        samples = []
        for class_index in selected_classes:
            class_size = class_sizes[class_index]
            offsets = rng.choice(class_size, min(samples_per_class, class_size), replace=False)
            samples.append(class_starts[class_index] + offsets)
        return np.take(pixel_indices, np.hstack(samples).astype(np.intp))

    def sample_pairs(
        self, pair_count: int, rng: np.random.Generator
    ) -> tuple[IndexArray, NDArray[np.bool_]]:
        """Return labeled pairs of shape (2, pair_count), and which differ in class (half do)."""
        pixel_indices, class_starts, class_sizes = self._group_by_class()
        class_count = len(class_sizes)
        is_dissimilar = np.arange(pair_count) % 2 == 1
        first_classes = rng.integers(class_count, size=pair_count)
        class_offsets = np.where(is_dissimilar, rng.integers(1, class_count, size=pair_count), 0)
        second_classes = (first_classes + class_offsets) % class_count
        pair_classes = np.stack([first_classes, second_classes])
        offsets = rng.integers(class_sizes[pair_classes])
        return pixel_indices[class_starts[pair_classes] + offsets], is_dissimilar

    def _group_by_class(self) -> tuple[IndexArray, IndexArray, IndexArray]:
        """Return the labeled pixels sorted by class, and each class's start and size in them."""
        labeled_indices = np.flatnonzero(self.classes)
        classes = self.classes.reshape(-1)[labeled_indices]
        class_sizes = np.bincount(classes)[1:]
        class_starts = np.cumsum(class_sizes) - class_sizes
        return labeled_indices[np.argsort(classes, kind="stable")], class_starts, class_sizes


class TrainingSet:
    """One labeled image or a list of them, converted to features one at a time."""

    def __init__(self, images: Images, labels: LabelMaps, options: ImageOptions) -> None:
        # A nested list can also be a single label map, whose items are rows.
        is_batch = (
            isinstance(labels, list | tuple)
            and all(np.ndim(label_map) >= 2 for label_map in labels)
            and isinstance(images, list | tuple)
        )
        image_list: Any = images if is_batch else [images]
        label_maps: Any = labels if is_batch else [labels]
        if len(image_list) != len(label_maps) or not image_list:
            raise ValueError(
                "images and labels must have the same nonzero length, "
                f"got {len(image_list)} images and {len(label_maps)} label maps"
            )
        self._labeled_images = list(zip(image_list, label_maps, strict=True))
        self._options = options

    def count_samples_per_image(self, total_count: int, minimum: int) -> int:
        return max(total_count // len(self._labeled_images), minimum)

    def __iter__(self) -> Iterator[TrainingImage]:
        """Yield the images that have at least two classes."""
        channel_count = None
        max_class_count = 0
        for image, labels in self._labeled_images:
            feature_image = compute_features(image, self._options, channel_count)
            channel_count = feature_image.array.shape[-1]
            classes = _encode_classes(labels, feature_image)
            class_count = int(classes.max())
            max_class_count = max(max_class_count, class_count)
            if class_count >= 2:
                yield TrainingImage(feature_image, classes)
        if max_class_count < 2:
            raise ValueError(
                "labels must have at least two distinct nonzero values on the valid pixels of "
                f"some image, got {max_class_count}: 0 means unlabeled, so add 1 to a mask"
            )


def _encode_classes(labels: ArrayLike, image: Image) -> IndexArray:
    """Return `labels` renumbered consecutively from 1, with 0 at unlabeled and nodata pixels."""
    array = check_spatial_shape("labels", labels, image.spatial_shape)
    label_map = as_integer_labels("labels", array, valid=image.mask)
    is_labeled = label_map != 0
    values = label_map[is_labeled]
    unique_values = np.unique(values)
    classes = np.zeros(label_map.shape, np.intp)
    classes[is_labeled] = np.searchsorted(unique_values, values) + 1
    return classes
