"""An image as Dask arrays, with its metadata."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partita._image import Image
from partita.tiled._dask_arrays import to_channels_last, to_dask_array
from partita.tiled._layout import Index


@dataclass(frozen=True)
class Raster:
    """An image that is read only in windows."""

    #: A Dask array whose last axis holds one or more channels. Masked samples are nodata.
    samples: Any
    #: Dask arrays of the spatial shape, in which 0 is nodata.
    masks: tuple[Any, ...]
    #: The metadata. Its array is a placeholder that uses no memory.
    header: Image

    @classmethod
    def from_samples(cls, samples: Any, masks: Sequence[Any] = (), **fields: Any) -> Raster:
        native_dtype = samples.dtype.newbyteorder("=")
        placeholder = np.broadcast_to(np.zeros((), native_dtype), samples.shape)
        fields.setdefault("axes", "ZYXC"[-samples.ndim :])
        return cls(samples, tuple(masks), Image(placeholder, **fields))

    @classmethod
    def from_image(cls, image: Image, channel_axis: Any = "auto") -> Raster:
        """Wrap an in-memory image, with its mask and metadata."""
        fields = {key: value for key, value in vars(image).items() if key not in ("array", "mask")}
        if channel_axis == "auto":
            channel_axis = image.channel_axis
            fields["axes"] = image.axes.replace("C", "") + "C"
        else:
            del fields["axes"]
        samples = to_channels_last(image.array, channel_axis)
        masks = [] if image.mask is None else [to_dask_array(image.mask, None)]
        return cls.from_samples(samples, masks, **fields)

    @property
    def shape(self) -> Index:
        """The spatial shape."""
        return self.header.spatial_shape

    @property
    def channel_count(self) -> int:
        return self.header.shape[-1]

    @property
    def pixel_count(self) -> int:
        return math.prod(self.shape)

    @property
    def relative_spacing(self) -> tuple[float, ...]:
        """The spacing of each axis, divided by the minimum spacing."""
        spacing = self.header.spacing or (1.0,) * len(self.shape)
        return tuple(size / min(spacing) for size in spacing)

    def replace_header(self, **fields: Any) -> Raster:
        return replace(self, header=replace(self.header, **fields))

    def select_first_channels(self, count: int) -> Raster:
        header = replace(self.header, array=self.header.array[..., :count])
        return replace(self, samples=self.samples[..., :count], header=header)

    def create_dummy_image(self) -> Image:
        """Return a minimal image with the same metadata, on which to validate keywords."""
        shape = (*(2 for _ in self.shape), self.channel_count)
        return replace(self.header, array=np.zeros(shape, self.header.array.dtype))
