"""`partita video`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click

import partita as pt
from partita._formatting import format_count
from partita._labels import LabelArray
from partita.cli._frame_directory import open_frame_directory
from partita.cli._inputs import Inputs
from partita.cli._options import data_range_option, overwrite_option, quiet_option, threads_option
from partita.cli._output_registry import OutputRegistry
from partita.cli._output_template import OutputTemplate
from partita.cli._parameter_types import UNCHECKED_PATH, MethodName
from partita.cli._terminal import print_line, report_errors, show_progress_bar
from partita.io._frames import read_clip_timing
from partita.io._listing import get_stem, list_directory, list_frame_files
from partita.io._provenance import is_recorded_output
from partita.methods.registry import Method, list_hierarchy_methods

_DEFAULT_FRAME_RATE = 25

_count_option = partial(click.option, type=click.IntRange(min=1), show_default=True, metavar="N")


@click.command()
@click.argument("clip", type=UNCHECKED_PATH)
@click.option("-o", "--output", metavar="PATH", help="A .tif file or a directory for the labels.")
@click.option("--overlay", metavar="FILE", help="Where to write a video with boundaries.")
@click.option(
    "-m",
    "--method",
    type=MethodName(list_hierarchy_methods()),
    default="swa",
    show_default=True,
    help=f"The method that segments each window: {', '.join(list_hierarchy_methods())}.",
)
@_count_option("-n", "--n-segments", default=200, help="The maximum supervoxel count per window.")
@_count_option("--window", default=10, help="The number of frames that are segmented together.")
@click.option("--flow", is_flag=True, help="Use optical flow as well as color.")
@data_range_option
@click.option("--mask", metavar="FILE", help="An image that is 0 where there is no data.")
@overwrite_option
@threads_option
@quiet_option
def video(
    clip: Path,
    output: str | None,
    overlay: str | None,
    method: Method,
    mask: str | None,
    overwrite: bool,
    quiet: bool,
    **keywords: Any,
) -> None:
    """Segment a video or a directory of frames into supervoxels, as a stream.

    Memory does not grow with the length of the clip, and a supervoxel has one id throughout.
    Labels go to a TIFF with a page for each frame, by default NAME-labels.tif in the current
    directory, or to a directory of their own as 000000.png, 000001.png and so on.
    """
    if not (output or overlay):
        output = f"{get_stem(clip.resolve())}-labels.tif"
    output_names = [name for name in (output, overlay) if name]
    with report_errors(), show_progress_bar(hidden=quiet) as update_bar:
        inputs = _find_frame_files(clip, output_names)
        timing = read_clip_timing(clip)
        registry = OutputRegistry([*inputs.files, mask], overwrite=overwrite)
        valid_mask = pt.io.read_labels(mask) if mask else None
        source = _read_frames(clip, inputs) if clip.is_dir() else clip
        label_stream = pt.video.stream(source, method=method.name, mask=valid_mask, **keywords)
        with _open_label_writer(output, registry) as write_labels:
            overlay_output = registry.reserve(Path(overlay), "the overlay") if overlay else None
            inputs.print_skipped(quiet=quiet)
            recorder = _LabelRecorder(
                write_labels, partial(update_bar, clip.name), timing.frame_count
            )
            if overlay_output:
                frames = _read_frames(clip, inputs)
                overlays = _render_overlays(label_stream, frames, recorder, keywords["data_range"])
                frame_rate = timing.frame_rate or _DEFAULT_FRAME_RATE
                pt.io.write_video(overlay_output, overlays, rate=frame_rate)
            else:
                for labels in label_stream:
                    recorder.record_frame(labels)
    if not quiet:
        print_line(f"{clip}: {recorder.format_summary()} -> {', '.join(output_names)}")


@dataclass
class _LabelRecorder:
    """Writes the labels of each frame, counts them, and reports progress."""

    write_labels: Callable[[LabelArray], object]
    report_progress: Callable[[float], None]
    estimated_frame_count: int
    frame_count: int = 0
    max_label: int = 0

    def record_frame(self, labels: LabelArray) -> None:
        self.write_labels(labels)
        self.frame_count += 1
        self.max_label = max(self.max_label, int(labels.max()))
        total_frame_count = max(self.estimated_frame_count, self.frame_count + 1)
        self.report_progress(self.frame_count / total_frame_count)

    def format_summary(self) -> str:
        supervoxels = format_count(self.max_label, "supervoxel")
        return f"{supervoxels} in {format_count(self.frame_count, 'frame')}"


def _render_overlays(
    label_stream: Iterable[LabelArray],
    frames: Iterable[pt.Image],
    recorder: _LabelRecorder,
    data_range: tuple[float, float] | None,
) -> Iterator[Any]:
    """Record the labels of each frame, and yield the frame with their boundaries."""
    for labels, frame in zip(label_stream, frames, strict=True):
        recorder.record_frame(labels)
        yield pt.plot.outlines(labels, frame, data_range=data_range)


def _read_frames(clip: Path, inputs: Inputs) -> Iterator[pt.Image]:
    return map(pt.io.read, inputs.files) if clip.is_dir() else pt.io.frames(clip)


def _find_frame_files(clip: Path, output_names: list[str]) -> Inputs:
    """Return the files of `clip`, without those of `output_names` that an earlier run wrote."""
    inputs = Inputs(skipped=list_directory(clip).skipped if clip.is_dir() else {})
    output_paths = {Path(name).resolve() for name in output_names}
    for path in list_frame_files(clip):
        if path != clip and path.resolve() in output_paths and is_recorded_output(path):
            inputs.skipped[path] = "it is an output of an earlier run"
        else:
            inputs.files.append(path)
    return inputs


def _open_label_writer(
    output: str | None, registry: OutputRegistry
) -> AbstractContextManager[Callable[[LabelArray], object]]:
    """Return a context with a function that writes the labels of the next frame."""
    if not output:
        return nullcontext(lambda labels: None)
    path = Path(output)
    if OutputTemplate.parse(output, "labels").is_directory:
        return open_frame_directory(path, registry)
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise ValueError(f"cannot write {path}: streamed labels need a .tif file or a directory")
    from partita.io._tiff_write import open_page_writer

    return open_page_writer(registry.reserve(path, "the labels"))
