"""The CLI's overwrite rule."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from partita.io._output_path import OutputPath
from partita.io._protected_paths import ProtectedPaths


class OutputRegistry:
    """The outputs of one run.

    None replaces one of `inputs` or another output of the run. Without `overwrite`, they replace
    only the unmodified outputs of earlier runs.
    """

    def __init__(self, inputs: Iterable[object], *, overwrite: bool) -> None:
        self._protected = ProtectedPaths(inputs)
        self._overwrite = overwrite

    def check(self, path: Path) -> OutputPath:
        """Return the destination `path`, or raise if the rule or the file system forbids it."""
        self._protected.check(path)
        output = OutputPath(path, overwrite=self._overwrite, record=True)
        output.check()
        return output

    def reserve(self, path: Path, description: str) -> OutputPath:
        """Like `check`, and protect `path` from the later outputs of this run."""
        self.check(path)
        protect_path = partial(self._protected.add, path, description)
        protect_path()
        # Once the file exists, its inode is protected too.
        return OutputPath(path, overwrite=self._overwrite, record=True, on_commit=protect_path)

    def reserve_directory(self, path: Path, description: str) -> None:
        """Protect a Zarr output, which must not contain an input or another output."""
        self._protected.check_directory(path)
        self._protected.add(path, description)
