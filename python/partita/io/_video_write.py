"""Writes video files through PyAV."""

import itertools
import os
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from partita import _checks
from partita._extras import import_optional
from partita.io._output_formats import VIDEO_FORMATS
from partita.io._output_path import OutputPath

#: NTSC rates, such as 30000/1001, have this denominator.
_MAX_RATE_DENOMINATOR = 1001


def write_video(
    path: str | os.PathLike[str], pictures: Iterable[ArrayLike], *, rate: float = 25
) -> None:
    """Encode RGB frames as a video, one frame at a time, and write it atomically.

    The codecs are lossy, so they are not suitable for labels.

    Parameters
    ----------
    path : str or path-like
        The extension selects the format: .mp4, .mov or .mkv (H.264), or .webm (VP9).
    pictures : iterable of array_like of uint8, shape (H, W, 3)
        The frames, all of one shape. An odd height or width is padded by repeating the last row
        or column.
    rate : float
        The frame rate, from 0.001 to 1000 frames per second.

    Raises
    ------
    ValueError
        If the extension or `rate` is invalid, if there are no frames, or if a frame has another
        dtype or shape.
    OSError
        If `path` is not writable or the disk is full. An existing file is then unchanged.
    ModuleNotFoundError
        If the `video` extra is not installed.

    See Also
    --------
    frames, write_picture

    Examples
    --------
    >>> import tempfile, partita as pt
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     pt.io.write_video(f"{directory}/clip.mp4", np.zeros((5, 16, 32, 3), np.uint8))
    ...     pt.io.read(f"{directory}/clip.mp4").axes
    'TYXC'
    """
    av = import_optional("av", "video")
    suffix = Path(path).suffix.lower()
    if suffix not in VIDEO_FORMATS:
        raise ValueError(f"cannot write {path}: a video must end in {', '.join(VIDEO_FORMATS)}")
    if not 0.001 <= _checks.check_float("rate", rate) <= 1000:
        raise ValueError(f"rate must be from 0.001 to 1000, got {rate}")
    frame_rate = Fraction(float(rate)).limit_denominator(_MAX_RATE_DENOMINATOR)
    container_format, codec = VIDEO_FORMATS[suffix]
    with OutputPath.create(path).open() as file, av.open(file, "w", container_format) as container:
        frames = map(np.asarray, pictures)
        first_frame = next(frames, None)
        if first_frame is None:
            raise ValueError(f"cannot write {path}: pictures must contain at least one frame")
        expected_shape = (*first_frame.shape[:2], 3)
        stream = container.add_stream(codec, frame_rate)
        for frame in itertools.chain([first_frame], frames):
            if frame.dtype != np.uint8 or frame.shape != expected_shape or frame.size == 0:
                raise ValueError(
                    f"cannot write {path}: pictures must be non-empty uint8 RGB arrays of one "
                    f"shape, got {frame.dtype} with shape {frame.shape}"
                )
            # Chroma subsampling needs an even height and width.
            height, width, _ = frame.shape
            padded_frame = np.pad(frame, [(0, height % 2), (0, width % 2), (0, 0)], mode="edge")
            if not stream.codec_context.is_open:
                stream.codec_context.height, stream.codec_context.width = padded_frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(padded_frame, format="rgb24")))
        container.mux(stream.encode())
