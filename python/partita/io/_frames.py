"""Reads clips one frame at a time."""

import os
from collections.abc import Iterator
from pathlib import Path

from partita._image import Image
from partita.io import _read, _video
from partita.io._decoding import ChannelAxis, DecodeRequest
from partita.io._listing import list_frame_files
from partita.io._stacking import split_frames


def frames(
    path: str | os.PathLike[str],
    *,
    max_pixels: int = _read.MAX_PIXELS,
    channel_axis: ChannelAxis = "auto",
) -> Iterator[Image]:
    """Yield the frames of a video, a directory of images, or a stack such as a GIF or TIFF.

    Videos and directories are decoded lazily. A stack is read into memory first.

    Parameters
    ----------
    path : str or path-like
        A file or a directory. The images of a directory are read in natural order of their names,
        so 9.png precedes 10.png.
    max_pixels : int
        The limit of `read`, for each frame of a video and for each other file.
    channel_axis : int, None or "auto"
        As in `read`.

    Yields
    ------
    frame : Image
        A 2-D image, with any channels last.

    Raises
    ------
    ValueError
        If a directory contains no images, if a frame is not 2-D, or as `read` does.
    OSError
        If a file is missing or cannot be opened.

    See Also
    --------
    read, write_video

    Examples
    --------
    >>> import tempfile, numpy as np, partita as pt
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     for number in (10, 9):
    ...         np.save(f"{directory}/{number}.npy", [[number]])
    ...     [frame.array.item() for frame in pt.io.frames(directory)]
    [9, 10]
    """
    path = Path(path)
    if _is_video(path):
        with _read.wrap_decoder_errors(path, "video"):
            yield from _video.decode_frames(DecodeRequest(path, max_pixels))
        return
    for frame_path in list_frame_files(path):
        image = _read.read(frame_path, max_pixels=max_pixels, channel_axis=channel_axis)
        if len(image.spatial_shape) == 2:
            yield image
        elif len(image.spatial_shape) == 3 and frame_path == path:
            yield from split_frames(image)
        else:
            raise ValueError(f"a frame must be 2-D, got axes {image.axes} in {frame_path}")


def read_clip_timing(path: Path) -> _video.ClipTiming:
    """Return the frame rate and the approximate frame count of a file or directory."""
    if not _is_video(path):
        return _video.ClipTiming(None, len(list_frame_files(path)))
    with _read.wrap_decoder_errors(path, "video"):
        return _video.read_timing(path)


def _is_video(path: Path) -> bool:
    return not path.is_dir() and _read.detect_format(path) == "video"
