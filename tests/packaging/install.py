"""Installs Partita without extras in a new virtual environment, and runs a smoke test.

Usage: `python tests/packaging/install.py SOURCE...`, with a wheel, an sdist or a git URL.
"""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

API_SCRIPT = """
import sys
from importlib.resources import files
import numpy as np
import partita as pt
from partita.methods.registry import METHODS

assert pt.__file__.startswith(sys.prefix), pt.__file__
assert files("partita").joinpath("py.typed").is_file()
photo = np.random.default_rng(0).integers(20, 30, (60, 80, 3), np.uint8)
photo[:, 40:] += 200
pt.io.write_picture("photo.jpg", photo)
image = pt.io.read("photo.jpg")
labels = pt.segment(image)
assert labels.max() == 2
pt.io.write("expected.tif", labels, like=image)
for method in METHODS.values():
    assert method.compute_labels(image, **method.required_values).min() == 1, method.name
assert pt.regions.statistics(labels, image)["area"].sum() == labels.size
try:
    pt.regions.polygons(labels)
except ModuleNotFoundError as error:
    assert "[geo]" in str(error)
else:
    raise AssertionError("an extra was installed")
"""

CLI_OUTPUT_SCRIPT = """
import partita as pt

assert (pt.io.read_labels("labels.png") == pt.io.read_labels("expected.tif")).all()
assert pt.io.read("overlay.png").shape == (60, 80, 3)
"""


def check_installation(source):
    with tempfile.TemporaryDirectory() as directory:
        environment = Path(directory).resolve() / "environment"
        venv.create(environment, with_pip=True)
        scripts_directory = environment / ("Scripts" if os.name == "nt" else "bin")
        source = Path(source).resolve() if Path(source).exists() else source
        for program, *arguments in (
            ["python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", source],
            ["python", "-I", "-c", API_SCRIPT],
            ["partita", "segment", "photo.jpg", "-o", "labels.png", "--overlay", "overlay.png"],
            ["python", "-I", "-c", CLI_OUTPUT_SCRIPT],
        ):
            subprocess.run([scripts_directory / program, *arguments], cwd=directory, check=True)
    print(f"{source} works")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        check_installation(argument)
