"""A binary file on which no failed write goes unnoticed."""

import io
from collections.abc import Buffer, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_BUFFER_BYTES = 2**18


class _CheckedFileIO(io.FileIO):
    """Remembers its first write error, which a library may swallow or wrap."""

    write_error: OSError | None = None

    def fileno(self) -> int:
        # Given a descriptor, NumPy and Pillow write from C, where they miss some short writes.
        raise io.UnsupportedOperation("fileno")

    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.write_error = self.write_error or error
            raise


@contextmanager
def open_checked_file(path: Path) -> Iterator[BinaryIO]:
    """Open `path` for writing, and raise on exit if any byte could not be written."""
    raw_file = _CheckedFileIO(path, "w+")
    # The buffer repeats a short write until all is written or the system reports an error.
    file = io.BufferedRandom(raw_file, _BUFFER_BYTES)
    try:
        yield file
        file.close()
    except Exception:
        if raw_file.write_error is None:
            raise
    finally:
        with suppress(OSError):
            file.close()
    if raw_file.write_error is not None:
        raise raw_file.write_error
