"""Reading a clip from any source, as validated frames with one data range."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from partita import _core, io
from partita._arrays import as_bool_mask, as_real_array
from partita._image import Image
from partita._input import ImageLike, prepare_image, resolve_channel_axis
from partita._keywords import ImageOptions, check_keywords
from partita.io._stacking import split_frames

type ClipLike = str | os.PathLike[str] | ImageLike | Iterable[ImageLike]


class Clip:
    """An iterable over the frames of a source, with the shared keywords applied to each."""

    def __init__(self, source: ClipLike, options: ImageOptions) -> None:
        check_keywords(options)
        self._channel_axis = options.get("channel_axis", "auto")
        if hasattr(source, "__array__") and not isinstance(source, Image):
            source = self._wrap_array(as_real_array("video", source))
        if not isinstance(source, os.PathLike | Image | Iterable):
            raise TypeError(
                f"video must be an array, a path or an iterable of frames, got {source!r}"
            )
        if isinstance(source, Image) and not _has_leading_time_axis(source):
            raise ValueError(f"video must have a time axis, then Y and X, got axes {source.axes}")
        self._source: Any = source
        self._options = options
        #: The number of frames, or None if it is unknown.
        self.frame_count = len(source) if isinstance(source, list | tuple) else None
        if isinstance(source, Image):
            self.frame_count = source.spatial_shape[0]

    def __iter__(self) -> Iterator[Image]:
        data_range = self._options.get("data_range")
        for index, frame in enumerate(self._read_validated_frames()):
            if index == 0 and data_range is None and frame.rescale:
                data_range = frame.data_range or self._compute_data_range(frame.array.dtype)
            yield replace(frame, data_range=data_range)

    def _wrap_array(self, array: NDArray[Any]) -> Image:
        """Return the array of a full clip as an `Image`, and resolve the channel axis."""
        if self._channel_axis == "auto":
            if array.ndim == 4 and array.shape[-1] in (1, 3, 4):
                self._channel_axis = -1
            elif array.ndim == 3 and array.shape[-1] not in (1, 3, 4):
                self._channel_axis = None
        axis = resolve_channel_axis(array.shape, self._channel_axis)
        if _count_spatial_axes(array, axis) != 3:
            raise ValueError(
                f"video must have time, row and column axes, got one image of shape {array.shape}: "
                "pass channel_axis=None if those are its three axes"
            )
        return Image(array, _insert_channel_axis("TYX", axis))

    def _read_frames(self) -> Iterator[Image]:
        if isinstance(self._source, str | os.PathLike):
            yield from io.frames(self._source, channel_axis=self._channel_axis)
        elif isinstance(self._source, Image):
            yield from split_frames(self._source)
        else:
            yield from (_as_frame(item, self._channel_axis) for item in self._source)

    def _read_validated_frames(self) -> Iterator[Image]:
        """Yield frames of one dtype and shape, each with all of its nodata in its mask."""
        color = self._options.get("color", "auto")
        mask = self._options.get("mask")
        clip_mask = None if mask is None else as_real_array("mask", mask)
        first_layout = None
        frame_count = 0
        for index, frame in enumerate(self._read_frames()):
            layout = f"{frame.array.dtype.name} with shape {frame.array.shape}"
            if index == 0:
                first_layout = layout
            if layout != first_layout:
                name = frame.path or f"frame {index}"
                raise ValueError(
                    f"{name} must be {first_layout} like the first frame, got {layout}"
                )
            frame_mask = _select_frame_mask(clip_mask, index, frame.spatial_shape)
            valid_mask = _core.prepared_image.compute_valid_mask(
                prepare_image(frame, mask=frame_mask, threads=1)
            )
            frame = replace(frame, array=np.asarray(frame.array), mask=valid_mask)
            frame_count += 1
            yield frame if color == "auto" else replace(frame, color=color)
        if frame_count == 0:
            raise ValueError("video must have at least one frame, got no frames")
        if clip_mask is not None and clip_mask.ndim == 3 and frame_count < len(clip_mask):
            raise ValueError(
                f"mask must have the video's {frame_count} frames, got {len(clip_mask)}"
            )

    def _compute_data_range(self, dtype: np.dtype[Any]) -> tuple[float, float]:
        """Return the union of all frames' data ranges. Most dtypes need an extra pass for it."""
        if dtype in (np.uint8, bool):
            return (0, 255 if dtype == np.uint8 else 1)
        if isinstance(self._source, Iterator):
            raise ValueError(
                f"data_range is required for an iterator of {dtype} frames, which can be read "
                "only once: pass data_range=(minimum, maximum)"
            )
        threads = self._options.get("threads")
        minimum = np.inf
        maximum = -np.inf
        for frame in self._read_validated_frames():
            if frame.mask is not None and not frame.mask.any():
                continue
            frame_range = _core.prepared_image.compute_data_range(
                prepare_image(frame, threads=threads)
            )
            if frame_range:
                minimum = min(minimum, frame_range[0])
                maximum = max(maximum, frame_range[1])
        return (minimum, maximum) if minimum < maximum else (0, 1)


def _has_leading_time_axis(clip: Image) -> bool:
    return len(clip.spatial_shape) == 3 and "T" not in clip.axes.replace("C", "")[1:]


def _count_spatial_axes(array: NDArray[Any], axis: int | None) -> int:
    return array.ndim if axis is None else array.ndim - 1


def _insert_channel_axis(spatial_axes: str, axis: int | None) -> str:
    return spatial_axes if axis is None else f"{spatial_axes[:axis]}C{spatial_axes[axis:]}"


def _select_frame_mask(
    clip_mask: NDArray[Any] | None, index: int, frame_shape: tuple[int, ...]
) -> NDArray[np.bool_] | None:
    """Return the mask of frame `index`, from a mask with the shape of a frame or of the clip."""
    if clip_mask is None:
        return None
    if clip_mask.ndim != 3:
        return as_bool_mask("mask", clip_mask, frame_shape)
    if index >= len(clip_mask):
        raise ValueError(f"mask must have as many frames as the video, got only {len(clip_mask)}")
    return as_bool_mask("mask", clip_mask[index], frame_shape)


def _as_frame(frame: ImageLike, requested_axis: int | Literal["auto"] | None) -> Image:
    """Return `frame` as a 2-D `Image` with its channel axis, if any, last."""
    if not isinstance(frame, Image):
        array = as_real_array("a frame", frame)
        axis = resolve_channel_axis(array.shape, requested_axis)
        spatial_axes = "ZYX"[-_count_spatial_axes(array, axis) :]
        frame = Image(array, _insert_channel_axis(spatial_axes, axis))
    if len(frame.spatial_shape) != 2:
        raise ValueError(f"each frame must be a 2-D image, got shape {frame.array.shape}")
    if frame.channel_axis is None:
        return frame
    return replace(frame, array=np.moveaxis(frame.array, frame.channel_axis, -1), axes="YXC")
