"""Accessors for the data of napari layers."""

from typing import Any

from napari.layers import Layer


def get_full_resolution_data(layer: Layer) -> Any:
    """Return the array of `layer` at full resolution. It may be lazy."""
    return layer.data[0] if layer.multiscale else layer.data


def get_layer_shape(layer: Layer) -> tuple[int, ...]:
    """Return the shape of `layer` without its RGB axis."""
    return tuple(get_full_resolution_data(layer).shape[: layer.ndim])
