"""Identifies the build. The version string does not: many builds share one."""

import hashlib
from pathlib import Path

from partita import _core


def hash_build(extension_path: Path) -> bytes:
    """Return a SHA-256 of the extension and of the Python modules in its package."""
    package_directory = extension_path.parent
    digest = hashlib.sha256()
    for path in [extension_path, *sorted(package_directory.rglob("*.py"))]:
        digest.update(path.relative_to(package_directory).as_posix().encode())
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.digest()


#: Computed on import, because an upgrade can replace the files of a running process.
BUILD_DIGEST = hash_build(Path(_core.__file__))
