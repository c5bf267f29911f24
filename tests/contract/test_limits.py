"""Each documented size limit is checked before allocation, in a process with limited memory."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="requires RLIMIT_DATA")

RUNNER_SCRIPT = """
import resource, struct, zlib
import numpy as np, scipy.sparse, partita as pt
from pathlib import Path

def make_constant(*shape):
    return np.broadcast_to(np.uint8(1), shape)

def write_file(name, content):
    Path(name).write_bytes(content)
    return name

def make_png_header(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    return b"\\x89PNG\\r\\n\\x1a\\n\\0\\0\\0\\r" + header + struct.pack(">I", zlib.crc32(header))

resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
for line in open(0):
    try:
        eval(line)
    except Exception as error:
        print(type(error).__name__, *str(error).splitlines())
    else:
        print("accepted")
"""

#: Each call exceeds a limit. The value is a substring of the expected error message.
EXPECTED_MESSAGES = {
    "pt.segment(make_constant(2**16, 2**15))": "tiles",
    "pt.regions.statistics(make_constant(2**16, 2**15))": "2147483647",
    "pt.felzenszwalb(make_constant(2**15, 2**15 + 1))": "edges",
    "pt.graph.affinity(make_constant(6000, 6000))": "2147483647",
    "pt.graph.affinity(make_constant(300, 300), radius=300)": "radius",
    "pt.mean_shift(make_constant(3000, 3000), spatial_bandwidth=500, exact=True)": (
        "spatial_bandwidth"
    ),
    "pt.mrf_restore(make_constant(4000, 4000), levels=1025)": "1024",
    "pt.graph.felzenszwalb(scipy.sparse.coo_array((2**31, 2**31)))": "2147483647",
    "pt.graph.shortest_paths(scipy.sparse.coo_array((2**31, 2**31)), 0)": "2147483647",
    "pt.graph.max_flow(scipy.sparse.coo_array((2**31, 2**31)), 0, 1)": "2147483647",
    "pt.graph.laplacian(scipy.sparse.coo_array((2**31, 2**31)))": "2147483647",
    "pt.graph.grid_max_flow(make_constant(2**16, 2**15), make_constant(2**16, 2**15), {})": (
        "2147483647"
    ),
    "pt.graph.read_dimacs(write_file('a.max', b'p max 2000000000 0\\nn 1 s\\nn 2 t\\n'))": (
        "nodes"
    ),
    "pt.io.read(write_file('a.png', make_png_header(24_500)))": "max_pixels",
    "pt.io.read(write_file('a.pgm', b'P5 24500 24500 255 '))": "max_pixels",
    "pt.io.check_writable('a.jpg', shape=(1, 65_501), picture=True)": "65,500",
}


@pytest.fixture(scope="module")
def error_lines(tmp_path_factory):
    result = subprocess.run(
        [sys.executable, "-c", RUNNER_SCRIPT],
        input="\n".join(EXPECTED_MESSAGES),
        cwd=tmp_path_factory.mktemp("limits"),
        capture_output=True,
        text=True,
        check=True,
    )
    return dict(zip(EXPECTED_MESSAGES, result.stdout.splitlines(), strict=True))


@pytest.mark.parametrize("call", EXPECTED_MESSAGES)
def test_size_limit(error_lines, call):
    assert error_lines[call].startswith("ValueError")
    assert EXPECTED_MESSAGES[call] in error_lines[call]
