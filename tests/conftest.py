import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_directory():
    """The directory of the public data sets."""
    if not os.environ.get("PARTITA_DATA"):
        pytest.skip("requires the public data sets: set PARTITA_DATA to their directory")
    return Path(os.environ["PARTITA_DATA"]).resolve(strict=True)


@pytest.fixture(scope="session", autouse=True)
def _handle_interrupts():
    """Make Ctrl-C raise, even if a shell started the tests in the background and so ignores it."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)
