"""Tasks that wait for their cancellation. Cluster workers cannot import a test module."""

import time
from concurrent.futures import CancelledError
from functools import partial

from partita.tiled._cancellation import raise_if_cancelled

TIMEOUT_SECONDS = 60


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


def is_cancelled(progress):
    try:
        progress(0.5)
    except CancelledError:
        return True
    return False


def run_until_cancelled(directory):
    (directory / "started").touch()
    wait_until(partial(is_cancelled, raise_if_cancelled))
    (directory / "cancelled").touch()
