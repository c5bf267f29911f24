"""Reads the CLI's input images."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

import partita as pt
from partita import _checks
from partita._arrays import as_bool_mask
from partita.io._listing import list_frame_files


@dataclasses.dataclass(frozen=True)
class ImageReader:
    """Reads images, and applies the options of `image_options` to them."""

    channel_axis: Any
    data_range: tuple[float, float] | None
    mask: str | None
    nodata: float | None
    spacing: tuple[float, ...] | None
    no_color: bool

    @classmethod
    def pop_from(cls, options: dict[str, Any]) -> Self:
        """Create a reader from a command's `options`, and remove the ones that it uses."""
        return cls(**{field.name: options.pop(field.name) for field in dataclasses.fields(cls)})

    def read(self, path: Path) -> pt.Image:
        if path.is_dir():
            list_frame_files(path)  # Raises a more specific error if there are no images.
            raise ValueError(f"expected one image file, got the directory {path}")
        with use_option_names():
            image = pt.io.read(path, channel_axis=self.channel_axis)
        return self.apply_options(image)

    def apply_options(self, image: pt.Image) -> pt.Image:
        shape = image.spatial_shape
        changes: dict[str, Any] = {"color": False} if self.no_color else {}
        if self.data_range is not None:
            changes["data_range"] = self.data_range
        if self.spacing is not None:
            changes["spacing"] = _checks.check_floats("--spacing", self.spacing, len(shape))
        masks = [] if image.mask is None else [image.mask]
        if self.mask is not None:
            masks.append(as_bool_mask("--mask", pt.io.read_labels(self.mask), shape))
        if self.nodata is not None:
            is_valid = image.array != self.nodata
            if image.channel_axis is not None:
                is_valid = is_valid.any(axis=image.channel_axis)
            masks.append(is_valid)
        if masks:
            changes["mask"] = np.logical_and.reduce(masks)
        return dataclasses.replace(image, **changes)


@contextmanager
def use_option_names() -> Iterator[None]:
    """Spell the keywords that an error message recommends as CLI options."""
    try:
        yield
    except ValueError as error:
        message = str(error).replace("channel_axis=", "--channel-axis ")
        raise ValueError(message.replace("keep_crs=True", "--keep-crs")) from error
