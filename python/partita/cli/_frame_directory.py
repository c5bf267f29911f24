"""A directory with a label file for each frame of a clip."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import partita as pt
from partita._labels import LabelArray
from partita.cli._output_registry import OutputRegistry
from partita.cli._output_template import select_label_suffix
from partita.io._output_path import TEMPORARY_PREFIX
from partita.io._provenance import is_recorded_output

_FRAME_NAME_PATTERN = re.compile(r"\d{6,}\.(png|tif)")


@contextmanager
def open_frame_directory(
    directory: Path, registry: OutputRegistry
) -> Iterator[Callable[[LabelArray], None]]:
    """Yield a function that writes the next frame. Old frames stay until all are written."""
    old_frames = _find_old_frames(directory)
    for path in sorted(old_frames):
        registry.check(path)
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=directory) as staging_directory:
        staged_paths: list[Path] = []

        def write_frame(labels: LabelArray) -> None:
            suffix = select_label_suffix(pt.Image(labels, "YX"), int(labels.max()))
            staged_path = Path(staging_directory, f"{len(staged_paths):06}{suffix}")
            pt.io.write(staged_path, labels)
            staged_paths.append(staged_path)

        yield write_frame
        for staged_path in staged_paths:
            path = directory / staged_path.name
            registry.check(path).commit(staged_path)
            old_frames.discard(path)
    # The frames that remain from a longer clip would be read as the end of this one.
    for path in old_frames:
        path.unlink()


def _find_old_frames(directory: Path) -> set[Path]:
    """Return the frames in `directory`. Raise if it contains any other file but an overlay."""
    frames = set()
    for path in sorted(directory.glob("[!.]*")):
        if _FRAME_NAME_PATTERN.fullmatch(path.name):
            frames.add(path)
        elif path.name.lower().endswith(pt.io.SUFFIXES) or not is_recorded_output(path):
            raise ValueError(
                f"cannot write frames into {directory}: it must be new, empty or an earlier "
                f"output, but it contains {path.name}"
            )
    return frames
