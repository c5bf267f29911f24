"""The directories that store tiles during a run."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ClassVar, NamedTuple

from partita._extras import import_optional
from partita.tiled._tile_store import STORAGE_FORMAT

# An entry with this prefix identifies a work directory as Partita's.
_TILE_DIRECTORY_PREFIX = "partita-tiles-"
_TILE_DIRECTORY_NAME = f"{_TILE_DIRECTORY_PREFIX}{STORAGE_FORMAT}"
_LOCK_FILE_NAME = "lock"


class ScratchDirectory(os.PathLike[str]):
    """The tiles behind a Dask array. A temporary directory exists while a graph refers to it."""

    _pickled_instances: ClassVar[set[ScratchDirectory]] = set()

    def __init__(self, parent: str | os.PathLike[str] | None) -> None:
        if parent is None:
            self.path = Path(tempfile.mkdtemp(prefix=f"{_TILE_DIRECTORY_NAME}-"))
            weakref.finalize(self, _remove_if_owner, self.path, os.getpid())
        else:
            self.path = Path(parent).absolute() / _TILE_DIRECTORY_NAME
            self.path.mkdir(parents=True, exist_ok=True)

    def __fspath__(self) -> str:
        return str(self.path)

    def __reduce__(self) -> tuple[type[Path], tuple[str]]:
        # Another process may now refer to the directory, so it is kept until this process exits.
        self._pickled_instances.add(self)
        return Path, (str(self.path),)


def _remove_if_owner(path: Path, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # A forked child inherits the finalizer.
        shutil.rmtree(path, ignore_errors=True)


class WorkDirectory(NamedTuple):
    """The directory beside an output in which it is computed."""

    root: Path
    tile_directory: Path


@contextmanager
def open_work_directory(destination: Path) -> Iterator[WorkDirectory]:
    """Yield the locked work directory of `destination`. It is removed on success, or if empty."""
    root = destination.with_name(f"{destination.name}.partial")
    _check_work_directory(root)
    tile_directory = root / _TILE_DIRECTORY_NAME
    tile_directory.mkdir(parents=True, exist_ok=True)
    lock_path = tile_directory / _LOCK_FILE_NAME
    try:
        with _hold_lock(lock_path, destination):
            yield WorkDirectory(root, tile_directory)
            _clear_directory(root, keep=tile_directory)
            _clear_directory(tile_directory, keep=lock_path)
    finally:
        # The tile directory is removed last, so that after a kill it still identifies `root`.
        # It is not empty if it has tiles to resume from, or the lock file of another run.
        with suppress(OSError):
            if list(root.iterdir()) == [tile_directory]:
                tile_directory.rmdir()
                root.rmdir()


def _check_work_directory(root: Path) -> None:
    """Raise unless `root` is a new path, an empty directory or a work directory of Partita."""
    is_unused = not root.exists() or (root.is_dir() and not any(root.iterdir()))
    if root.is_symlink() or not (is_unused or any(root.glob(f"{_TILE_DIRECTORY_PREFIX}*"))):
        raise FileExistsError(
            f"cannot use {root} as the work directory: it exists, and Partita did not create it"
        )


def _clear_directory(directory: Path, *, keep: Path) -> None:
    for entry in set(directory.iterdir()) - {keep}:
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()


@contextmanager
def _hold_lock(lock_path: Path, destination: Path) -> Iterator[None]:
    filelock = import_optional("filelock", "tiled")
    # A soft lock could outlive a killed run, and block its resumption on another host.
    lock = filelock.FileLock(lock_path, blocking=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise FileExistsError(f"cannot write {destination}: another run is writing it") from None
    except OSError:
        pass  # Some network file systems have no locks.
    try:
        yield
    finally:
        # Deleted while it is held, because afterwards it may be another run's lock.
        # Windows does not allow that, and there filelock deletes it on release.
        with suppress(OSError):
            lock_path.unlink()
        lock.release()
