"""Messages, progress bars and error lines."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from partita._formatting import USER_ERRORS, format_error


def print_line(text: str, *, to_stderr: bool = False) -> None:
    """Print `text`. An unencodable character or a closed pipe does not interrupt the work."""
    stream = sys.stderr if to_stderr else sys.stdout
    if stream is None:
        return
    encoding = stream.encoding or "utf-8"
    text = click.format_filename(text).encode(encoding, "backslashreplace").decode(encoding)
    try:
        print(text, file=stream, flush=True)
    except OSError:
        # Python flushes the stream again at exit, and would then fail.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def report_errors() -> Iterator[None]:
    """End the command with one line and exit status 1 if its input is invalid."""
    try:
        yield
    except USER_ERRORS as error:
        raise click.ClickException(format_error(error)) from error


@contextmanager
def report_usage_errors() -> Iterator[None]:
    """End the command with exit status 2 if its options are invalid."""
    try:
        yield
    except USER_ERRORS as error:
        raise click.UsageError(format_error(error)) from error


@contextmanager
def show_progress_bar(*, hidden: bool = False) -> Iterator[Callable[[str, float], None]]:
    """Yield a function of a caption and the completed fraction. Only a terminal shows the bar."""
    if hidden or sys.stderr is None or not sys.stderr.isatty():
        yield lambda caption, fraction: None
        return
    from rich import console, progress

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout is not None and sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task("", total=1)

        def update_bar(caption: str, fraction: float) -> None:
            bar.update(task, description=click.format_filename(caption), completed=fraction)

        yield update_bar
