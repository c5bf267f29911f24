"""The files that an operation must not replace."""

import os
from collections.abc import Hashable, Iterable
from pathlib import Path

from partita.io._input_paths import find_input_paths
from partita.io._sidecars import list_sidecars


class ProtectedPaths:
    """A set of files and directories, matched under any spelling or link.

    It starts with the paths that back each of `inputs`.
    """

    def __init__(self, inputs: Iterable[object] = ()) -> None:
        self._descriptions: dict[Hashable, str] = {}
        self._ancestor_descriptions: dict[Path, str] = {}
        for value in inputs:
            for path in find_input_paths(value):
                self.add(path, "an input")

    def add(self, path: Path, description: str) -> None:
        """Protect `path`. `description` names it in error messages."""
        for key in list_identity_keys(path):
            self._descriptions[key] = description
        for ancestor in resolve_links(path).parents:
            self._ancestor_descriptions[ancestor] = description

    def check(self, path: Path) -> None:
        """Raise ValueError if writing the file `path` would replace or delete a protected one."""
        for replaced_path in (path, *list_sidecars(path)):
            for key in list_identity_keys(replaced_path):
                if key in self._descriptions:
                    raise _create_error(path, self._descriptions[key])

    def check_directory(self, path: Path) -> None:
        """Raise ValueError if replacing the directory `path` would delete a protected path."""
        self.check(path)
        if description := self._ancestor_descriptions.get(resolve_links(path)):
            raise _create_error(path, description)


def resolve_links(path: Path) -> Path:
    """Return the absolute path that a write to `path` would create or replace."""
    return Path(os.path.realpath(path))


def list_identity_keys(path: Path) -> list[Hashable]:
    """Return keys of which two paths share one if they name the same file."""
    if not path.exists():
        return [resolve_links(path)]
    # The inode also matches hard links, and other spellings on case-insensitive file systems.
    status = path.stat()
    return [resolve_links(path), (status.st_dev, status.st_ino)]


def _create_error(path: Path, description: str) -> ValueError:
    return ValueError(f"cannot write {path}: it would replace {description}")
