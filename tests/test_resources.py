"""The memory limits of the system, the process and its container."""

import sys
from types import SimpleNamespace

import psutil
import pytest

from partita import _resources

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the limits are specific to Linux")

SYSTEM_BYTES = 8192
MAPPED_BYTES = 1024


def mock_psutil(monkeypatch, address_space_limit):
    process = SimpleNamespace(
        rlimit=lambda resource: (address_space_limit, psutil.RLIM_INFINITY),
        memory_info=lambda: SimpleNamespace(vms=MAPPED_BYTES),
    )
    monkeypatch.setattr(psutil, "Process", lambda: process)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=SYSTEM_BYTES))


@pytest.mark.parametrize(("limit", "expected"), [(5000, 5000 - MAPPED_BYTES), (1000, 0)])
def test_address_space_limit(limit, expected, tmp_path, monkeypatch):
    mock_psutil(monkeypatch, limit)
    assert _resources.get_available_memory(tmp_path) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, SYSTEM_BYTES),
        ({"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/b/memory.max": "max"}, SYSTEM_BYTES),
        (
            {
                "proc/self/cgroup": "0::/a/b",
                "sys/fs/cgroup/a/memory.max": "900",
                "sys/fs/cgroup/a/memory.current": "500",
                "sys/fs/cgroup/a/memory.stat": "anon 200\ninactive_file 300",
            },
            700,
        ),
        (
            {"proc/self/cgroup": "4:memory:/x", "sys/fs/cgroup/memory/memory.limit_in_bytes": "60"},
            60,
        ),
    ],
)
def test_cgroup_limit(files, expected, tmp_path, monkeypatch):
    mock_psutil(monkeypatch, psutil.RLIM_INFINITY)
    for name, text in files.items():
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert _resources.get_available_memory(tmp_path) == expected


def test_available_memory_without_mocks():
    assert 0 < _resources.get_available_memory() <= psutil.virtual_memory().total
