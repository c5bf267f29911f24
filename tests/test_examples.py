"""Every example runs without arguments."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE_PATHS = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))


@pytest.mark.parametrize("example_path", EXAMPLE_PATHS, ids=lambda path: path.stem)
def test_example_produces_output(example_path, tmp_path):
    command = [sys.executable, example_path]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout or any(tmp_path.iterdir())
