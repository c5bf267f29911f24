"""`partita segment`."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from partita._formatting import USER_ERRORS, format_error
from partita.cli._exports import Exports, ExportSettings, export_options
from partita.cli._image_reader import ImageReader
from partita.cli._inputs import find_inputs
from partita.cli._method_command import MethodCommand
from partita.cli._options import (
    image_options,
    overwrite_option,
    quiet_option,
    threads_option,
)
from partita.cli._output_registry import OutputRegistry
from partita.cli._output_template import OutputTemplate, create_shared_directories
from partita.cli._parameter_types import UNCHECKED_PATH
from partita.cli._segment_job import SegmentJob
from partita.cli._terminal import print_line, report_errors, report_usage_errors, show_progress_bar
from partita.cli._tiling import Tiling, tiling_options
from partita.methods.options import list_options
from partita.methods.registry import Method


@click.command(cls=MethodCommand)
@click.argument("arguments", metavar="INPUTS...", nargs=-1, required=True, type=UNCHECKED_PATH)
@click.option("-o", "--output", metavar="PATH", help="Where to write the labels.")
@click.option("--overlay", metavar="PATH", help="Where to write the image with boundaries.")
@click.option("--mean-color", metavar="PATH", help="Where to write regions in their mean colors.")
@export_options
@overwrite_option
@image_options
@tiling_options
@threads_option
@quiet_option
def segment(
    arguments: tuple[Path, ...],
    selected_method: Method,
    output: str | None,
    overlay: str | None,
    mean_color: str | None,
    overwrite: bool,
    quiet: bool,
    **options: Any,
) -> None:
    """Segment image files, or all images in directories.

    Each PATH is a file, a directory, or a pattern such as out/{name}.tif. With none given, labels
    go to NAME-labels.png in the current directory, or to a TIFF or NIfTI file where PNG cannot
    store them. One --csv or --coco file can contain all inputs. An input that fails is reported,
    the others are processed, and the exit status is 1.
    """
    method = selected_method
    reader = ImageReader.pop_from(options)
    tiling = Tiling.pop_from(options, reader)
    export_settings = ExportSettings.pop_from(options)
    parameters = method.required_values | options
    with report_usage_errors():
        _check_parameters(method, parameters)
        if tiling.is_requested:
            tiling.check_method(method)

    if not (output or overlay or mean_color or export_settings.templates):
        output = "."
    templates = _parse_templates(labels=output, overlay=overlay, mean=mean_color)
    export_templates = export_settings.templates.values()
    with report_errors():
        inputs = find_inputs(arguments, [*templates.values(), *export_templates])
        is_batch = len(inputs.files) > 1
        if is_batch:
            templates = {kind: template.adapt_to_batch() for kind, template in templates.items()}
        create_shared_directories([*templates.values(), *export_templates])
    protected_inputs = [*inputs.files, reader.mask, *parameters.values()]
    registry = OutputRegistry(protected_inputs, overwrite=overwrite)
    with report_usage_errors():
        exports = Exports(export_settings, registry, inputs.files)
    job = SegmentJob(method, parameters, reader, templates, exports, tiling, registry)

    inputs.print_skipped(quiet=quiet)
    failure_count = _run_batch(job, inputs.files, quiet=quiet)
    with report_errors():
        exports.finish()
    if failure_count and is_batch:
        raise click.ClickException(f"{failure_count} of {len(inputs.files)} files failed")
    sys.exit(1 if failure_count else 0)


def _parse_templates(**texts: str | None) -> dict[str, OutputTemplate]:
    """Return a template for each kind of output whose option was passed."""
    return {kind: OutputTemplate.parse(text, kind) for kind, text in texts.items() if text}


def _check_parameters(method: Method, parameters: dict[str, Any]) -> None:
    """Raise, before any work, if `parameters` are invalid for both images and volumes."""
    sequence_names = {name for name, value in parameters.items() if isinstance(value, tuple)}
    for option in list_options(method.function):
        if option.name in sequence_names and not option.accepts_sequence:
            text = ",".join(map(str, parameters[option.name]))
            raise ValueError(
                f"{option.name} must be one value, got {text}: the decimal separator is a point"
            )
    # Values for each band or axis can be checked only against the image.
    scalars = {name: value for name, value in parameters.items() if name not in sequence_names}
    errors = []
    for shape in ((2, 2), (2, 2, 2)):
        try:
            method.compute_labels(np.zeros(shape, np.uint8), channel_axis=None, **scalars)
        except (ValueError, TypeError) as error:
            errors.append(error)
    if len(errors) == 2:
        raise errors[0]


def _run_batch(job: SegmentJob, files: list[Path], *, quiet: bool) -> int:
    """Run `job` on each of `files`, and return the number of failures."""
    failure_count = 0
    with show_progress_bar(hidden=quiet) as update_bar:
        for index, path in enumerate(files):
            try:
                summary = job.run(path, partial(_show_progress, update_bar, files, index))
            except USER_ERRORS as error:
                failure_count += 1
                message = format_error(error)
                if str(path) not in message:
                    message = f"{path}: {message}"
                print_line(f"Error: {message}", to_stderr=True)
            else:
                if not quiet:
                    print_line(f"{path}: {summary}")
    return failure_count


def _show_progress(
    update_bar: Callable[[str, float], None], files: list[Path], index: int, fraction: float
) -> None:
    update_bar(files[index].name, (index + fraction) / len(files))
