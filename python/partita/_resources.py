"""The CPUs and the memory that are available to this process."""

import math
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class _CgroupLayout(NamedTuple):
    """The files of the memory controller in one version of Linux's control groups."""

    mount_directory: str
    limit_file: str
    usage_file: str
    #: The entry of memory.stat for the page cache that the kernel can reclaim.
    reclaimable_key: str


#: Keyed by the controller field of /proc/self/cgroup, which is empty in version 2.
_CGROUP_LAYOUTS = {
    "": _CgroupLayout("sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    "memory": _CgroupLayout(
        "sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_inactive_file",
    ),
}

_PEAK_BYTES_PER_PIXEL = 40
_PEAK_BYTES_PER_VOXEL = 64
_PEAK_BYTES_PER_SAMPLE = 10


def get_cpu_count() -> int:
    """Return the number of CPUs that this process can use."""
    return os.process_cpu_count() or 1


def estimate_peak_memory(spatial_shape: tuple[int, ...], channel_count: int) -> int:
    """Estimate the peak memory of any tileable method on an image of this size, in bytes."""
    base_bytes = _PEAK_BYTES_PER_PIXEL if len(spatial_shape) == 2 else _PEAK_BYTES_PER_VOXEL
    return math.prod(spatial_shape) * (base_bytes + _PEAK_BYTES_PER_SAMPLE * channel_count)


def get_available_memory(filesystem_root: Path = Path("/")) -> int:
    """Return the bytes that can be allocated within the system, process and container limits."""
    import psutil

    available_bytes = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        address_space_limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space_limit != psutil.RLIM_INFINITY:
            available_bytes.append(address_space_limit - process.memory_info().vms)
        available_bytes.extend(_read_cgroup_available_bytes(filesystem_root))
    return max(min(available_bytes), 0)


def _read_cgroup_available_bytes(filesystem_root: Path) -> Iterator[int]:
    """Yield the unused bytes of each memory-limited control group that contains this process."""
    memberships = _read_optional_file(filesystem_root / "proc/self/cgroup")
    for controllers, group_name in re.findall(r"^\d+:(.*):/(.*)$", memberships, re.MULTILINE):
        layout = _CGROUP_LAYOUTS.get(controllers)
        if layout is None:
            continue
        for group in (group_name, *Path(group_name).parents):
            directory = filesystem_root / layout.mount_directory / group
            limit_bytes = _read_integer(directory / layout.limit_file)
            if limit_bytes is None:
                continue
            used_bytes = _read_integer(directory / layout.usage_file) or 0
            cache_bytes = _read_integer(directory / "memory.stat", layout.reclaimable_key) or 0
            yield limit_bytes - used_bytes + cache_bytes


def _read_integer(path: Path, key: str = "") -> int | None:
    """Return the integer that follows `key` at the start of a line, or None if there is none."""
    match = re.search(rf"^{key}[ \t]*(\d+)", _read_optional_file(path), re.MULTILINE)
    return int(match[1]) if match else None


def _read_optional_file(path: Path) -> str:
    return path.read_text() if os.access(path, os.R_OK) else ""
