"""Optical flow as two extra feature channels of each frame."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks
from partita._arrays import as_real_array
from partita._features import features
from partita._image import Image
from partita.video._motion import optical_flow

type FlowLike = (
    bool | np.bool_ | Iterable[ArrayLike] | Callable[[NDArray[Any], NDArray[Any]], ArrayLike]
)

#: The midpoint of the lightness scale, to which zero chroma and zero motion are mapped.
_SIGNED_CHANNEL_OFFSET = 50


def append_flow_channels(
    frames: Iterable[Image], flow: FlowLike, flow_weight: float, threads: int | None
) -> Iterator[Image]:
    """Return `frames` with two flow channels appended, or unchanged if `flow` is False."""
    flow_weight = _checks.check_float("flow_weight", flow_weight)
    if not 0 <= flow_weight <= 1e6:
        raise ValueError(f"flow_weight must be from 0 to 1e6, got {flow_weight}")
    if isinstance(flow, bool | np.bool_):
        if not flow:
            return iter(frames)
        pairs = _pair_with_estimated_flow(frames, optical_flow)
    elif callable(flow):
        pairs = _pair_with_estimated_flow(
            frames, lambda first, second: flow(first.array, second.array)
        )
    elif isinstance(flow, Iterable):
        pairs = _pair_with_precomputed_flow(frames, iter(flow))
    else:
        raise TypeError(f"flow must be a bool, an iterable of arrays or a callable, got {flow!r}")
    return (_concatenate_flow(frame, field, flow_weight, threads) for frame, field in pairs)


def _pair_with_estimated_flow(
    frames: Iterable[Image], estimate_flow: Callable[[Image, Image], ArrayLike]
) -> Iterator[tuple[Image, ArrayLike]]:
    """Yield each frame with its flow to the next. The last frame reuses the previous field."""
    flow_field: ArrayLike | None = None
    for frame, next_frame in itertools.pairwise(itertools.chain(frames, [None])):
        assert frame is not None
        if next_frame is not None:
            flow_field = estimate_flow(frame, next_frame)
        yield frame, np.zeros((*frame.spatial_shape, 2)) if flow_field is None else flow_field


def _pair_with_precomputed_flow(
    frames: Iterable[Image], flow_fields: Iterator[ArrayLike]
) -> Iterator[tuple[Image, ArrayLike]]:
    """Yield each frame with its flow field. The last frame may reuse the previous field."""
    flow_field = None
    reuse_count = 0
    for index, frame in enumerate(frames):
        next_field = next(flow_fields, None)
        if next_field is None:
            reuse_count += 1
        else:
            flow_field = next_field
            reuse_count = 0
        if flow_field is None or reuse_count > 1:
            raise ValueError(
                "flow must have a field for each frame but the last, "
                f"got only {index + 1 - reuse_count}"
            )
        yield frame, flow_field
    if next(flow_fields, None) is not None:
        raise ValueError("flow must have at most one field per frame, got more fields than frames")


def _concatenate_flow(
    frame: Image, flow_field: ArrayLike, flow_weight: float, threads: int | None
) -> Image:
    """Return the color features of `frame`, followed by its flow relative to the camera."""
    motion = as_real_array("flow", flow_field)
    expected_shape = (*frame.spatial_shape, 2)
    if motion.shape != expected_shape:
        raise ValueError(f"each flow field must have shape {expected_shape}, got {motion.shape}")
    motion = np.ma.filled(motion.astype(np.float32), np.nan)
    # A pixel with unknown flow remains valid, and is assigned the camera's motion.
    has_flow = np.isfinite(motion).all(axis=-1)
    if frame.mask is not None:
        has_flow &= frame.mask
    camera_motion = np.median(motion[has_flow], axis=0) if has_flow.any() else 0
    motion = np.where(has_flow[..., None], motion - camera_motion, 0)
    color_features = features(frame, texture=0, threads=threads)
    colors = color_features.array
    if colors.shape[-1] == 3 and frame.rescale and frame.color is not False:
        colors[..., 1:] += _SIGNED_CHANNEL_OFFSET
    flow_channels = _SIGNED_CHANNEL_OFFSET + flow_weight * motion
    array = np.concatenate([colors, flow_channels], axis=-1, dtype=np.float32)
    # An explicit data_range gives histograms the same bins in every window.
    return replace(color_features, array=array, data_range=(0, 100), rescale=True)
