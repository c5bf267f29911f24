"""Read images with what their files say about them; write labels and pictures safely."""

from partita.io._frames import frames
from partita.io._output_path import atomic
from partita.io._read import MAX_PIXELS, SUFFIXES, read, read_labels
from partita.io._video import write_video
from partita.io._write import check_writable, write, write_picture

__all__ = [
    "MAX_PIXELS",
    "SUFFIXES",
    "atomic",
    "check_writable",
    "frames",
    "read",
    "read_labels",
    "write",
    "write_picture",
    "write_video",
]
