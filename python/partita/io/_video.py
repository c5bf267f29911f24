"""Reads video files through PyAV."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from partita._extras import import_optional
from partita._image import Image
from partita.io._decoding import (
    DecodeRequest,
    UnreadableFileError,
    apply_orientation,
    compute_aspect_spacing,
)
from partita.io._stacking import stack_frames

#: The EXIF orientation for a display rotation of 0, 90, 180 and 270 degrees counterclockwise.
_ORIENTATIONS_BY_QUARTER_TURN = (1, 8, 3, 6)
_MICROSECONDS_PER_SECOND = 1e6
_DURATION_TOLERANCE_SECONDS = 1


class ClipTiming(NamedTuple):
    """The frame rate and the length of a clip."""

    #: In frames per second, or None if the file declares none.
    frame_rate: float | None
    #: An estimate, if the file declares none.
    frame_count: int


def decode_image(request: DecodeRequest) -> Image:
    return stack_frames(decode_frames(request, limit_total_size=True))


def decode_frames(request: DecodeRequest, *, limit_total_size: bool = False) -> Iterator[Image]:
    """Yield each frame, rotated for display.

    `max_pixels` applies to each frame, or with `limit_total_size` to all frames together.
    """
    with _open_container(request.path) as container:
        stream = _get_video_stream(container)
        codec = stream.codec_context
        height = codec.height
        width = codec.width

        def check_size(frame_count: int) -> None:
            shape = (frame_count, height, width) if limit_total_size else (height, width)
            request.check_size(shape)

        check_size(max(stream.frames, 1))
        pixel_format = _select_pixel_format(codec.format)
        spacing = compute_aspect_spacing("YX", (1, stream.sample_aspect_ratio or 1))
        # Color of over 8 bits is scaled to the full 16-bit range. Such gray is often a measurement.
        data_range = (0, 65535) if pixel_format == "rgb48le" else None
        frame_count = 0
        for packet in _demux_packets(container, stream):
            for frame in packet.decode():
                frame_count += 1
                check_size(frame_count)
                array = frame.to_ndarray(format=pixel_format, height=height, width=width)
                image = Image(array, "YXC"[: array.ndim], spacing, data_range=data_range)
                quarter_turns = round(frame.rotation / 90) % 4
                yield apply_orientation(image, _ORIENTATIONS_BY_QUARTER_TURN[quarter_turns])
        if frame_count == 0:
            raise UnreadableFileError("it has no frames")


def read_timing(path: Path) -> ClipTiming:
    with _open_container(path) as container:
        stream = _get_video_stream(container)
        frame_rate = float(stream.guessed_rate or 0)
        frame_count = stream.frames or round(frame_rate * _get_duration_seconds(container))
        return ClipTiming(frame_rate or None, frame_count)


def _demux_packets(container: Any, stream: Any) -> Iterator[Any]:
    """Yield the packets of `stream`. FFmpeg ignores truncation, so the header is compared."""
    packet_count = 0
    end_seconds = 0.0
    for packet in container.demux():
        if packet.pts is not None:
            end_timestamp = packet.pts + (packet.duration or 0)
            end_seconds = max(end_seconds, float(end_timestamp * packet.time_base))
        if packet.stream is stream:
            if packet.pts is not None:
                packet_count += 1
            yield packet
    if "mp4" in container.format.name and packet_count < len(stream.index_entries):
        raise ValueError(f"it ends after {packet_count} of {len(stream.index_entries)} frames")
    duration_seconds = _get_duration_seconds(container)
    ends_early = end_seconds + _DURATION_TOLERANCE_SECONDS < duration_seconds
    if "matroska" in container.format.name and ends_early:
        raise ValueError(f"it ends after {end_seconds:.1f} of {duration_seconds:.1f} seconds")


def _get_duration_seconds(container: Any) -> float:
    return (container.duration or 0) / _MICROSECONDS_PER_SECOND


def _get_video_stream(container: Any) -> Any:
    stream = container.streams.best("video")
    if stream is None:
        raise UnreadableFileError("it contains no video stream")
    if stream.codec_context is None or stream.codec_context.format is None:
        raise UnreadableFileError("its video stream cannot be decoded")
    return stream


def _open_container(path: Path) -> Any:
    # FFmpeg would parse a relative path with a colon as a URL.
    return import_optional("av", "video").open(str(path.absolute()))


def _select_pixel_format(stored_format: Any) -> str:
    exceeds_8_bits = stored_format.components[0].bits > 8
    if stored_format.name.startswith("gray"):
        return "gray16le" if exceeds_8_bits else "gray"
    return "rgb48le" if exceeds_8_bits else "rgb24"
