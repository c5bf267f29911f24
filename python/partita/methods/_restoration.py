"""Argument and result conversion that the image restoration methods share."""

import numpy as np
from numpy.typing import NDArray

from partita import _checks
from partita._arrays import as_real_array
from partita._image import Image
from partita._input import ImageLike, Input, prepare_image, resolve_channel_axis
from partita._keywords import ImageOptions

type RestoredImage = NDArray[np.floating]


class ObservedImage:
    """The input of a restoration, with the axis order and precision that its result must have."""

    def __init__(self, image: ImageLike, options: ImageOptions) -> None:
        self.source = prepare_image(image, **options)
        self._array = np.asarray(image)
        requested_axis = options.get("channel_axis", "auto")
        if isinstance(image, Image) and requested_axis == "auto":
            requested_axis = image.channel_axis
        self._channel_axis = resolve_channel_axis(self._array.shape, requested_axis)
        self.requires_float64 = not np.can_cast(self._array.dtype, np.float32)

    def to_input_layout(self, samples: RestoredImage) -> RestoredImage:
        """Convert the channels-last result of the Rust extension to the image's axis order."""
        if self._channel_axis is None:
            return samples[..., 0]
        if samples.shape[-1] < self.source.bands:
            # The solver ignores a constant fourth channel, so it is copied from the input.
            fourth_channel = self._array.take([-1], self._channel_axis).astype(samples.dtype)
            fourth_channel = np.moveaxis(fourth_channel, self._channel_axis, -1)
            is_nodata = np.isnan(samples[..., :1])
            masked_channel = np.where(is_nodata, np.nan, fourth_channel)
            samples = np.concatenate([samples, masked_channel], axis=-1)
        return np.moveaxis(samples, -1, self._channel_axis)

    def prepare_energy_inputs(self, restored: ImageLike) -> tuple[Input, Input]:
        """Return the observed image and `restored` as arguments of the energy functions."""
        array = as_real_array("restored", restored)
        if array.shape != self._array.shape:
            raise ValueError(
                f"restored must have the image's shape {self._array.shape}, got {array.shape}"
            )
        return self.source, prepare_image(array, channel_axis=self._channel_axis)


def check_stopping_criteria(tol: float, max_iter: int) -> tuple[float, int]:
    """Validate the stopping criteria of the primal-dual solver."""
    return _checks.check_float("tol", tol), _checks.check_integer("max_iter", max_iter)
