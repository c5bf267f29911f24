from pathlib import Path

import pytest

import partita as pt


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def bsds_directory():
    """Write a small data set to `set`, and perfect results for it to `tool`."""
    for directory in ("set/images", "set/groundTruth", "tool"):
        Path(directory).mkdir(parents=True)
    for seed, name in enumerate("ab"):
        image, ground_truth = pt.evaluate.fractal((40, 60), 4, seed=seed)
        pt.io.write_picture(f"set/images/{name}.png", image)
        pt.io.write(f"set/groundTruth/{name}.png", ground_truth)
        pt.io.write(f"tool/{name}.png", ground_truth)
