"""Tells the CLI's unmodified outputs from all other files.

The record is the SHA-256 of the content, so a file that was edited since no longer matches. It is
an extended attribute of the file. Where the platform or the file system has none, it is an empty
file in a hidden directory beside the output.
"""

import hashlib
import os
import sys
from pathlib import Path

RECORD_DIRECTORY_NAME = ".partita"
_ATTRIBUTE_NAME = "user.partita.sha256"


def record_output(temporary_path: Path, path: Path) -> None:
    """Record the complete file at `temporary_path`, before it is renamed to `path`."""
    digest = _compute_digest(temporary_path)
    if not _write_attribute(temporary_path, digest):
        record_path = _get_record_path(path, digest)
        record_path.parent.mkdir(parents=True, exist_ok=True)
        record_path.touch()


def is_recorded_output(path: Path) -> bool:
    """Return whether `path` is a file with the content that `record_output` recorded."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    recorded_digest = _read_attribute(path)
    if recorded_digest is None and not _get_record_path(path, "").is_dir():
        return False
    digest = _compute_digest(path)
    return digest == recorded_digest or _get_record_path(path, digest).is_file()


def _compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _get_record_path(path: Path, digest: str) -> Path:
    # The digest is in the name, so the old file's record stays valid until the rename.
    path = path.resolve()
    return path.parent / RECORD_DIRECTORY_NAME / path.name / digest


def _write_attribute(path: Path, digest: str) -> bool:
    if sys.platform != "linux":
        return False
    try:
        os.setxattr(path, _ATTRIBUTE_NAME, digest.encode())
    except OSError:
        return False
    return True


def _read_attribute(path: Path) -> str | None:
    if sys.platform != "linux":
        return None
    try:
        return os.getxattr(path, _ATTRIBUTE_NAME).decode(errors="replace")
    except OSError:
        return None
