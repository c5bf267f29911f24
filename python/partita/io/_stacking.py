"""Converts between frames and clips."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from partita._image import Image


def stack_frames(frames: Iterable[Image]) -> Image:
    """Stack frames of one shape into a clip. Its time spacing is the minimum spatial spacing."""
    frames = list(frames)
    first_frame = frames[0]
    mask = None
    if any(frame.mask is not None for frame in frames):
        full_mask = np.ones(first_frame.spatial_shape, bool)
        mask = np.stack([full_mask if frame.mask is None else frame.mask for frame in frames])
    spacing = first_frame.spacing
    if spacing:
        spacing = (min(spacing), *spacing)
    return Image(
        np.stack([frame.array for frame in frames]),
        "T" + first_frame.axes,
        spacing=spacing,
        mask=mask,
        color=first_frame.color,
        data_range=first_frame.data_range,
        rescale=first_frame.rescale,
    )


def split_frames(clip: Image) -> Iterator[Image]:
    """Yield a view of each slice along the first spatial axis, with any channels last."""
    array = clip.array
    if clip.channel_axis is not None:
        array = np.moveaxis(array, clip.channel_axis, -1)
    template = replace(
        clip, transform=None, crs=None, nifti_header=None, ground_control=None, alpha=None
    )
    for index, frame in enumerate(array):
        yield replace(
            template,
            array=frame,
            axes="YXC"[: frame.ndim],
            spacing=None if clip.spacing is None else clip.spacing[1:],
            mask=None if clip.mask is None else clip.mask[index],
        )
