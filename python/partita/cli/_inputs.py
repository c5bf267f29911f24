"""Expands the CLI's arguments to input files, and accounts for every file that it skips."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from partita.cli._output_template import OutputTemplate
from partita.cli._terminal import print_line
from partita.io._listing import get_stem, list_directory
from partita.io._protected_paths import resolve_links
from partita.io._provenance import is_recorded_output

_OUTPUT_KINDS = ("labels", "overlay", "mean", "compare", "cutout")


@dataclass
class Inputs:
    """The files to process, and the reason for skipping each other one."""

    files: list[Path] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)

    def print_skipped(self, *, quiet: bool) -> None:
        """Name every skipped file: on stdout, or with `quiet` on stderr."""
        for path, reason in self.skipped.items():
            print_line(f"{path}: skipped, because {reason}", to_stderr=quiet)


def find_inputs(arguments: Iterable[Path], templates: Iterable[OutputTemplate] = ()) -> Inputs:
    """Replace each directory in `arguments` by its images, and exclude the outputs among them.

    `templates` are the output options of this run.
    """
    inputs = Inputs()
    arguments = dict.fromkeys(arguments)
    candidates: dict[Path, None] = {}
    templates = list(templates)
    output_directories = {resolve_links(Path(t.text)) for t in templates if t.is_directory}
    for argument in arguments:
        if not argument.is_dir() or is_zarr_directory(argument):
            candidates[argument] = None
            continue
        files, skipped = list_directory(argument)
        inputs.skipped |= skipped
        if not files and len(arguments) > 1 and resolve_links(argument) in output_directories:
            inputs.skipped[argument] = "it is the output directory"
        else:
            # A directory without images stays, to be reported like any other unreadable input.
            candidates |= dict.fromkeys(files or [argument])

    resolve_directory = functools.cache(resolve_links)

    def normalize_path(path: Path) -> Path:
        return resolve_directory(path.parent) / path.name

    sources_by_output: defaultdict[Path, set[Path]] = defaultdict(set)
    for source in candidates:
        for template in templates:
            for path in template.list_possible_paths(source):
                sources_by_output[normalize_path(path)].add(source)
    default_stems = {f"{get_stem(path)}-{kind}" for path in candidates for kind in _OUTPUT_KINDS}

    for path in candidates:
        sources = sources_by_output.get(normalize_path(path), set())
        has_output_name = bool(sources - {path}) or get_stem(path) in default_stems
        if has_output_name and _is_earlier_output(path):
            inputs.skipped[path] = "it is an output of an earlier run"
        elif sources and path not in sources and path not in arguments:
            inputs.skipped[path] = f"it has the name of an output of {min(sources)}"
        else:
            inputs.files.append(path)
    for path in inputs.files:
        inputs.skipped.pop(path, None)
    return inputs


def is_zarr_directory(path: Path) -> bool:
    """Return whether `path` is a Zarr array or group."""
    if not path.is_dir():
        return False
    from partita.tiled._zarr import is_zarr

    return is_zarr(path)


def _is_earlier_output(path: Path) -> bool:
    if not is_zarr_directory(path):
        return is_recorded_output(path)
    from partita.tiled._zarr_output import is_partita_array

    return is_partita_array(path)
