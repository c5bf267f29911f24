"""The capabilities of each writable format, and the selection of one by suffix."""

import sys
from dataclasses import dataclass
from pathlib import Path

#: FFmpeg's container format and codec for each suffix.
VIDEO_FORMATS = {
    ".mp4": ("mp4", "h264"),
    ".mov": ("mov", "h264"),
    ".mkv": ("matroska", "h264"),
    ".webm": ("webm", "libvpx-vp9"),
}


@dataclass(frozen=True)
class ArrayDescription:
    """The properties of an array that decide which formats can store it."""

    spatial_shape: tuple[int, ...]
    #: False for a rendered image.
    is_labels: bool
    channel_count: int = 1
    #: The bit depth that the values need. Negative values count as 32 or 64 bits.
    bit_depth: int = 8
    #: Names the values in the error about `bit_depth`.
    value_description: str = "these values"


@dataclass(frozen=True)
class OutputFormat:
    """A writable file format."""

    name: str
    suffixes: tuple[str, ...]
    supports_labels: bool = False
    #: The channel counts of the rendered images that it can store.
    channel_counts: tuple[int, ...] = (1, 3, 4)
    max_bit_depth: int = 8
    supports_animation: bool = False
    supports_volumes: bool = False
    max_side_pixels: int = sys.maxsize

    def find_limitation(self, array: ArrayDescription) -> str | None:
        """Return the reason that this format cannot store `array`, or None if it can."""
        is_stack = len(array.spatial_shape) > 2
        is_animation = is_stack and not self.supports_volumes
        if not array.is_labels and not self.channel_counts:
            return "stores only labels"
        if array.is_labels and not self.supports_labels:
            return "cannot store labels exactly"
        if is_animation and (array.is_labels or not self.supports_animation):
            return f"cannot store a volume or video of shape {array.spatial_shape}"
        if not array.is_labels and array.channel_count not in self.channel_counts:
            feature = "transparency" if array.channel_count == 4 else "color"
            return f"cannot store {feature}"
        max_bit_depth = 8 if is_animation else self.max_bit_depth
        if array.bit_depth > max_bit_depth:
            return f"cannot store {array.value_description}"
        if max(array.spatial_shape[-2:]) > self.max_side_pixels:
            return f"cannot store a side longer than {self.max_side_pixels:,} pixels"
        return None


_OUTPUT_FORMATS = (
    OutputFormat(
        "PNG",
        (".png", ".apng"),
        supports_labels=True,
        max_bit_depth=16,
        supports_animation=True,
        max_side_pixels=1_000_000,
    ),
    OutputFormat(
        "TIFF", (".tif", ".tiff"), supports_labels=True, max_bit_depth=64, supports_volumes=True
    ),
    OutputFormat(
        "NIfTI",
        (".nii.gz", ".nii"),
        supports_labels=True,
        channel_counts=(),
        max_bit_depth=64,
        supports_volumes=True,
    ),
    OutputFormat("NumPy", (".npy",), supports_labels=True, max_bit_depth=64, supports_volumes=True),
    OutputFormat("JPEG", (".jpg", ".jpeg"), channel_counts=(1, 3), max_side_pixels=65_500),
    OutputFormat("WebP", (".webp",), supports_animation=True, max_side_pixels=16_383),
    OutputFormat("GIF", (".gif",), supports_animation=True, max_side_pixels=65_535),
    OutputFormat("BMP", (".bmp",), channel_counts=(1, 3)),
    OutputFormat("PGM", (".pgm",), supports_labels=True, channel_counts=(1,), max_bit_depth=16),
    OutputFormat("PPM", (".ppm",), channel_counts=(1, 3), max_bit_depth=16),
)


def select_output_format(path: Path, array: ArrayDescription) -> OutputFormat:
    """Return the format of `path`, or raise ValueError with the formats that can store `array`."""
    reason = "its extension is not that of a writable format"
    if path.suffix.lower() in VIDEO_FORMATS:
        reason = "only `partita video --overlay` and `write_video` write videos"
    valid_suffixes = []
    for output_format in _OUTPUT_FORMATS:
        limitation = output_format.find_limitation(array)
        if path.name.lower().endswith(output_format.suffixes):
            if limitation is None:
                return output_format
            reason = f"{output_format.name} {limitation}"
        elif limitation is None:
            valid_suffixes.append(output_format.suffixes[0])
    alternatives = f"{', '.join(valid_suffixes[:-1])} or {valid_suffixes[-1]}"
    raise ValueError(f"cannot write {path}: {reason}; use {alternatives}")
