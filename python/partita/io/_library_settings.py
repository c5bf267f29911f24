"""Process-wide settings of the decoding libraries, applied only while files are being read."""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager


class SharedContext:
    """A reference-counted context: the first thread enters it, and the last thread exits it.

    Threads that each saved and restored a global would restore one another's values.
    """

    def __init__(self, create_context: Callable[[], AbstractContextManager[None]]) -> None:
        self._create_context = create_context
        self._exit_stack = ExitStack()
        self._lock = threading.Lock()
        self._reference_count = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._reference_count == 0:
                self._exit_stack.enter_context(self._create_context())
            self._reference_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._reference_count -= 1
            if self._reference_count == 0:
                self._exit_stack.close()


@contextmanager
def _suppress_library_messages() -> Iterator[None]:
    def reject_record(_: logging.LogRecord) -> bool:
        return False

    with warnings.catch_warnings(), ExitStack() as exit_stack:
        warnings.filterwarnings("ignore", module=r"PIL|tifffile|nibabel|numpy|partita\.io")
        for logger_name in ("tifffile", "imagecodecs", "nibabel.global"):
            logger = logging.getLogger(logger_name)
            logger.addFilter(reject_record)
            exit_stack.callback(logger.removeFilter, reject_record)
        yield


# The libraries warn about harmless irregularities. The decoders' own checks detect corruption.
library_message_filter = SharedContext(_suppress_library_messages)
