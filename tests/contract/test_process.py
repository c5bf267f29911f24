"""Interruption by SIGINT, allocation failure, and lazy imports."""

import signal
import subprocess
import sys

import numpy as np
import pytest
import skimage.measure

import partita as pt
from helpers.synthetic_images import make_voronoi_image


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


@pytest.fixture
def _default_sigint_handler():
    """Install Python's handler, because a shell starts background jobs with SIGINT ignored."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.mark.usefixtures("_default_sigint_handler")
def test_sigint_cancels_call():
    fractions = []

    def raise_sigint(fraction):
        fractions.append(fraction)
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        pt.felzenszwalb(np.zeros((4000, 4000), np.uint8), sigma=5000, progress=raise_sigint)
    assert fractions[-1] < 0.5
    assert pt.felzenszwalb(np.zeros((4, 4))).max() == 1


@pytest.mark.skipif(sys.platform != "linux", reason="requires RLIMIT_AS")
def test_allocation_failure():
    result = run_python("""
import resource, numpy as np, partita as pt
from partita.methods.registry import METHODS
image = np.zeros((40_000, 25_000), np.uint8)
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
for name, method in METHODS.items():
    try:
        method.compute_labels(image, threads=1, **method.required_values)
    except MemoryError:
        continue
    print(name)
""")
    assert result.stdout == ""


def test_cli_imports_are_lazy():
    loaded_modules = run_python("import sys, partita.cli; print(*sys.modules)").stdout.split()
    lazy_modules = {"scipy", "PIL", "tifffile", "matplotlib", "rich", "psutil", "docstring_parser"}
    assert not lazy_modules & set(loaded_modules)


def test_regionprops_covers_all_pixels():
    labels = pt.felzenszwalb(make_voronoi_image((40, 40)))
    assert sum(region.area for region in skimage.measure.regionprops(labels)) == labels.size
