"""Conversion between napari layers and `Image`, of both pixels and coordinates."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.transforms import CompositeAffine
from numpy.typing import ArrayLike, NDArray

from partita._image import Image
from partita.io import MAX_PIXELS
from partita.io._decoding import normalize_alpha
from partita.viewer._layers import get_full_resolution_data, get_layer_shape

#: The key in `layer.metadata` of the displayed `Image`, which has the mask and georeferencing.
IMAGE_METADATA_KEY = "partita"


def add_image(viewer: ViewerModel, image: Image, name: str) -> Layer:
    """Add `image` as an RGB layer, or as a scalar layer with any channels along its first axis."""
    array = image.array
    axis_labels = list(image.axes.replace("C", ""))
    scale = list(image.spacing or [1.0] * len(axis_labels))
    is_rgb = False
    if image.channel_axis is not None:
        channels = np.moveaxis(array, image.channel_axis, 0)
        is_rgb = len(channels) == 3 and image.color is not False
        if is_rgb:
            array = np.moveaxis(channels, 0, -1)
        elif len(channels) == 1:
            array = channels[0]
        else:
            array = channels
            axis_labels.insert(0, "C")
            scale.insert(0, 1.0)
    return viewer.add_image(
        array.astype(array.dtype.newbyteorder("="), copy=False),
        name=name,
        rgb=is_rgb,
        scale=scale,
        axis_labels=axis_labels,
        contrast_limits=image.data_range,
        metadata={IMAGE_METADATA_KEY: image},
    )


@dataclass(frozen=True)
class ImageSource:
    """The slice of an image layer that is segmented.

    Result layers have the same axes, so that napari aligns them. Their length is 1 along the fixed
    axes and the channel axis, which they omit if it is the first axis.
    """

    #: The image layer, and then any layers of the same shape that add channels.
    layers: tuple[Layer, ...]
    layer_shape: tuple[int, ...]
    channel_axis: int | None = None
    #: An (axis, index) pair for each axis along which a single index is taken.
    fixed_indices: tuple[tuple[int, int], ...] = ()

    @property
    def layer(self) -> Layer:
        return self.layers[0]

    @property
    def spatial_axes(self) -> list[int]:
        """The axes of the layer that are segmented."""
        excluded_axes = {self.channel_axis, *dict(self.fixed_indices)}
        return [axis for axis in self._layer_axes if axis not in excluded_axes]

    @property
    def spatial_shape(self) -> tuple[int, ...]:
        return tuple(self.layer_shape[axis] for axis in self.spatial_axes)

    @property
    def result_shape(self) -> tuple[int, ...]:
        return tuple(
            self.layer_shape[axis] if axis in self.spatial_axes else 1 for axis in self._result_axes
        )

    def to_unsliced(self) -> ImageSource:
        """Return the source of the same layers with no fixed axis."""
        return replace(self, fixed_indices=())

    def is_valid(self, viewer: ViewerModel) -> bool:
        """Return whether the layers are still in `viewer`, with unchanged shapes."""
        return all(layer in viewer.layers for layer in self.layers) and self._has_unchanged_shape()

    def is_compatible(self, layer: Layer) -> bool:
        """Return whether `layer` has `result_shape`, and the image's shape is unchanged."""
        return self._has_unchanged_shape() and get_layer_shape(layer) == self.result_shape

    def create_image_reader(self) -> Callable[[], Image]:
        """Return a function that loads the layers' current data. Any thread may call it."""
        pixel_count = math.prod(self.spatial_shape)
        if pixel_count > MAX_PIXELS:
            raise ValueError(
                f"{self.layer.name} must have at most {MAX_PIXELS:,} pixels, got {pixel_count:,}: "
                "select one slice, or segment it in tiles"
            )
        arrays = [get_full_resolution_data(layer) for layer in self.layers]
        is_rgb = self._is_rgb
        metadata = self._collect_metadata()

        def read_image() -> Image:
            slices = [self._load_channels_last(array) for array in arrays]
            array = slices[0] if len(slices) == 1 else np.concatenate(slices, -1)
            image = Image(array, **metadata)
            return _split_alpha_channel(image) if is_rgb and array.shape[-1] == 4 else image

        return read_image

    def create_array_reader(self, layer: Layer) -> Callable[[], NDArray[Any]]:
        """Return a function that copies the same pixels of a marker, boundary or labels layer."""
        array = get_full_resolution_data(layer)
        if array.shape == self.result_shape:
            return lambda: np.array(array).reshape(self.spatial_shape)
        if array.shape == self.layer_shape and self.channel_axis is None:
            return lambda: np.array(array[self._slice_index])
        raise ValueError(
            f"{layer.name} must have the image's shape {self.result_shape}, got {array.shape}"
        )

    def compute_result_transform(self) -> dict[str, Any]:
        """Return the layer keywords that align a result layer with these pixels."""
        layer = self.layer
        result_axes = self._result_axes
        scale = np.array(layer.scale)
        offset = self._offset.astype(float)
        if self.channel_axis is not None:
            # A single pixel that spans all channels is visible whichever one is displayed.
            channel_count = self.layer_shape[self.channel_axis]
            offset[self.channel_axis] = (channel_count - 1) / 2
            scale[self.channel_axis] *= channel_count
        orientation = {"rotate": layer.rotate, "shear": layer.shear}
        image_transform = CompositeAffine(layer.scale, layer.translate, **orientation)
        full_transform = CompositeAffine(scale, image_transform(offset), **orientation)
        result_transform = full_transform.set_slice(result_axes)
        return {
            "scale": result_transform.scale,
            "translate": result_transform.translate,
            "rotate": result_transform.rotate,
            "shear": result_transform.shear,
            "affine": layer.affine.set_slice(result_axes),
            "units": [layer.units[axis] for axis in result_axes],
            "axis_labels": [layer.axis_labels[axis] for axis in result_axes],
        }

    def convert_world_to_image(self, world_position: ArrayLike) -> NDArray[np.float64]:
        """Return the nearest position inside the image, along `spatial_axes`."""
        position = self.layer.world_to_data(world_position)
        clipped_position = np.clip(position, 0, np.subtract(self.layer_shape, 1))
        return np.asarray(clipped_position[self.spatial_axes])

    def convert_result_to_image(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the image coordinates of `points` in a result layer."""
        return points[..., [self._result_axes.index(axis) for axis in self.spatial_axes]]

    def convert_image_to_result(
        self, pixels: NDArray[np.integer], enclosing_source: ImageSource
    ) -> NDArray[np.intp]:
        """Return the coordinates of `pixels` in a result layer of `enclosing_source`."""
        positions = np.tile(self._offset - enclosing_source._offset, (len(pixels), 1))
        positions[:, self.spatial_axes] = pixels
        return positions[:, enclosing_source._result_axes]

    @property
    def _layer_axes(self) -> range:
        return range(len(self.layer_shape))

    @property
    def _result_axes(self) -> list[int]:
        return list(self._layer_axes[1:] if self.channel_axis == 0 else self._layer_axes)

    @property
    def _offset(self) -> NDArray[np.intp]:
        """The layer coordinates of the first pixel."""
        return np.array([dict(self.fixed_indices).get(axis, 0) for axis in self._layer_axes])

    @property
    def _slice_index(self) -> tuple[int | slice, ...]:
        return tuple(dict(self.fixed_indices).get(axis, slice(None)) for axis in self._layer_axes)

    @property
    def _is_rgb(self) -> bool:
        """Whether the channels are those of a single RGB or RGBA layer."""
        return bool(self.layer.rgb) and len(self.layers) == 1 and self.channel_axis is None

    def _has_unchanged_shape(self) -> bool:
        return all(get_layer_shape(layer) == self.layer_shape for layer in self.layers)

    def _load_channels_last(self, data: Any) -> NDArray[Any]:
        array: NDArray[Any] = np.asanyarray(data[self._slice_index])
        if self.channel_axis is not None:
            sliced_channel_axis = sum(axis < self.channel_axis for axis in self.spatial_axes)
            array = np.moveaxis(array, sliced_channel_axis, -1)
        return array.reshape(*array.shape[: len(self.spatial_axes)], -1)

    def _collect_metadata(self) -> dict[str, Any]:
        """Return the fields of the `Image`, except for `array`."""
        return {
            "axes": "ZYX"[-len(self.spatial_axes) :] + "C",
            "path": self.layer.source.path,
            **self._collect_file_metadata(),
            "color": "auto" if self._is_rgb else False,
            "spacing": self._compute_spacing(),
        }

    def _collect_file_metadata(self) -> dict[str, Any]:
        """Return those fields of the `Image` given to `add_image` that apply to this slice."""
        original = self.layer.metadata.get(IMAGE_METADATA_KEY)
        non_channel_axes = [axis for axis in self._layer_axes if axis != self.channel_axis]
        expected_shape = tuple(self.layer_shape[axis] for axis in non_channel_axes)
        if not isinstance(original, Image) or original.spatial_shape != expected_shape:
            return {}
        if self.fixed_indices:
            # The georeferencing applies only to the full image.
            field_names = ["path", "unit", "rescale", "icc_profile"]
        else:
            field_names = [name for name in vars(original) if name != "array"]
        metadata = {name: getattr(original, name) for name in field_names}
        axis_letters = dict(zip(non_channel_axes, original.axes.replace("C", ""), strict=True))
        metadata["axes"] = "".join(axis_letters[axis] for axis in self.spatial_axes) + "C"
        metadata["data_range"] = original.data_range if len(self.layers) == 1 else None
        if original.mask is not None:
            mask_index = tuple(self._slice_index[axis] for axis in non_channel_axes)
            metadata["mask"] = original.mask[mask_index]
        return metadata

    def _compute_spacing(self) -> tuple[float, ...]:
        """Return the pixel size along each of `spatial_axes`, in the unit of the last one."""
        layer = self.layer
        origin = layer.data_to_world(np.zeros(layer.ndim))
        unit_points = [layer.data_to_world(basis_vector) for basis_vector in np.eye(layer.ndim)]
        target_unit = layer.units[self.spatial_axes[-1]]
        conversion_factors = [
            (1 * unit).m_as(target_unit) if unit.is_compatible_with(target_unit) else 1
            for unit in layer.units
        ]
        lengths = np.linalg.norm(np.subtract(unit_points, origin) * conversion_factors, axis=1)
        return tuple(lengths[self.spatial_axes].tolist())


def _split_alpha_channel(image: Image) -> Image:
    """Return an RGBA `image` as RGB with `alpha`, and with its transparent pixels masked."""
    alpha = image.array[..., 3]
    is_valid = alpha > 0
    if image.mask is not None:
        is_valid &= image.mask
    return replace(image, array=image.array[..., :3], mask=is_valid, alpha=normalize_alpha(alpha))
