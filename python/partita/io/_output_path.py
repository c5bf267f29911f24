"""The destination of every file that Partita writes: its checks, and the atomic replacement."""

import io
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TextIO

from partita._image import Image
from partita.io._checked_file import open_checked_file
from partita.io._protected_paths import ProtectedPaths, resolve_links
from partita.io._provenance import is_recorded_output, record_output
from partita.io._sidecars import get_sidecar_path, list_sidecars, list_world_files

TEMPORARY_PREFIX = ".partita-"


@dataclass(frozen=True)
class OutputPath(os.PathLike[str]):
    """A file that is replaced in one rename, once its new content is complete and on disk.

    Every writer calls `OutputPath.create` on its `path` argument. The CLI passes instances with
    its own overwrite rule.
    """

    path: Path
    #: Whether to replace a file that is not an unmodified, recorded output.
    overwrite: bool = True
    #: Whether to record the new file, so that it can be replaced without `overwrite`.
    record: bool = False
    #: Called when the new file has its name.
    on_commit: Callable[[], object] | None = None
    #: Where the new content is written, on the same file system. By default beside `path`.
    temporary_directory: Path | None = None

    @classmethod
    def create(cls, path: str | os.PathLike[str], *inputs: object) -> OutputPath:
        """Return the destination `path`, or raise if it is not writable or backs an input."""
        ProtectedPaths(inputs).check(Path(path))
        if isinstance(path, OutputPath):
            return path
        output = cls(Path(path))
        output.check()
        return output

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    def check(self) -> None:
        """Raise if the file cannot or must not be replaced."""
        target = resolve_links(self.path)
        prefix = f"cannot write {self.path}:"
        if not target.parent.is_dir():
            raise FileNotFoundError(f"{prefix} the directory {target.parent} does not exist")
        if target.is_dir():
            raise IsADirectoryError(f"{prefix} it is a directory")
        if not os.access(target.parent, os.W_OK | os.X_OK):
            raise PermissionError(f"{prefix} the directory {target.parent} is read-only")
        if not target.exists():
            return
        if not target.is_file():
            raise ValueError(f"{prefix} it is not a regular file")
        if not os.access(target, os.W_OK):
            raise PermissionError(f"{prefix} it is read-only")
        # Partita writes no world files, so a TIFF that has one was georeferenced by its user.
        if not self.overwrite and (list_world_files(self.path) or not is_recorded_output(target)):
            raise FileExistsError(
                f"{prefix} it exists, and is not an unmodified output of an earlier run; "
                "choose another name, or pass --overwrite"
            )

    def write_bytes(self, content: bytes) -> None:
        """Replace the file with `content`."""
        with self.open() as file:
            file.write(content)

    @contextmanager
    def open(self, sidecars: Mapping[str, bytes] = {}) -> Iterator[BinaryIO]:
        """Yield a binary file that replaces this one if the block and every write succeed."""
        with (
            self.stage(sidecars=sidecars) as temporary_path,
            open_checked_file(temporary_path) as file,
        ):
            yield file

    @contextmanager
    def open_text(self) -> Iterator[TextIO]:
        """Like `open`, for UTF-8 text without newline translation."""
        with self.open() as file:
            text_file = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
            with text_file:
                yield text_file

    @contextmanager
    def stage(self, suffix: str = ".tmp", sidecars: Mapping[str, bytes] = {}) -> Iterator[Path]:
        """Yield a temporary path that is committed if the block succeeds, and deleted if not.

        `sidecars` maps the suffixes of the new file's sidecars to their contents.
        """
        target = resolve_links(self.path)
        directory = self.temporary_directory or target.parent
        temporary_path = directory / f"{TEMPORARY_PREFIX}{os.urandom(8).hex()}{suffix}"
        try:
            temporary_path.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, temporary_path)
            yield temporary_path
            self.commit(temporary_path, sidecars)
        except OSError as error:
            if error.errno and str(error.filename) in ("None", str(temporary_path)):
                raise OSError(error.errno, error.strerror, str(self.path)) from error
            raise
        finally:
            temporary_path.unlink(missing_ok=True)

    def commit(self, temporary_path: Path, sidecars: Mapping[str, bytes] = {}) -> None:
        """Rename a complete file on the same file system to this path, and replace its sidecars."""
        target = resolve_links(self.path)
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        # The destination may have changed while the content was computed.
        self.check()
        if target.exists():
            shutil.copymode(target, temporary_path)
        if self.record:
            record_output(temporary_path, target)
        stale_sidecars = set(list_sidecars(self.path))
        with ExitStack() as staged_sidecars:
            for suffix, content in sidecars.items():
                sidecar_path = get_sidecar_path(self.path, suffix)
                stale_sidecars.discard(sidecar_path)
                sidecar_file = staged_sidecars.enter_context(OutputPath(sidecar_path).open())
                sidecar_file.write(content)
                sidecar_file.flush()
            temporary_path.replace(target)
        for sidecar_path in stale_sidecars:
            sidecar_path.unlink(missing_ok=True)
        if self.on_commit is not None:
            self.on_commit()


@contextmanager
def atomic(path: str | os.PathLike[str], like: Image | None = None) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` if the block succeeds, and is deleted if not.

    Parameters
    ----------
    path : str or path-like
        The file to create or replace. A replaced file keeps its permissions.
    like : Image, optional
        An input, whose file is never replaced.

    Yields
    ------
    temporary_path : pathlib.Path
        An empty file in the same directory and with the same suffix.

    Raises
    ------
    ValueError
        If `path` is the file of `like`.
    OSError
        If `path` is not writable.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     with atomic(f"{directory}/scores.json") as temporary_path:
    ...         _ = temporary_path.write_text("{}")
    ...     os.listdir(directory)
    ['scores.json']
    """
    output = OutputPath.create(path, like)
    is_gzip = output.path.suffix.lower() == ".gz"
    suffix = "".join(output.path.suffixes[-2:]) if is_gzip else output.path.suffix
    with output.stage(suffix) as temporary_path:
        yield temporary_path
