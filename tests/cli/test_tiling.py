"""The CLI chooses tiles from the input and the options, and never from the machine."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import partita as pt
from helpers.cli_runner import run_cli
from helpers.synthetic_images import make_voronoi_image
from partita import _resources
from partita.cli import _tiling

PHOTO = make_voronoi_image((90, 120))
EXPECTED = pt.connected_components(PHOTO, threshold=12)


@pytest.fixture(autouse=True)
def _input_file():
    tifffile.imwrite("in.tif", PHOTO)


def run_segment(*arguments, exit_code=0):
    command_line = "segment -m connected_components --threshold 12 -q"
    return run_cli(command_line, *arguments, exit_code=exit_code).stderr


def test_low_memory_is_an_error(monkeypatch):
    monkeypatch.setattr(_resources, "get_available_memory", lambda: 200_000)
    assert "--tile SIDE" in run_segment("in.tif", exit_code=1)
    assert [path.name for path in Path().iterdir()] == ["in.tif"]
    assert run_segment("in.tif", "--no-tile") == ""
    assert_array_equal(pt.io.read_labels("in-labels.png"), EXPECTED)


@pytest.mark.parametrize("available_bytes", [200_000, 10**12])
def test_large_input_tiled_on_any_machine(available_bytes, monkeypatch):
    monkeypatch.setattr(_resources, "get_available_memory", lambda: available_bytes)
    monkeypatch.setattr(_tiling, "MAX_IN_MEMORY_BYTES", 100_000)
    assert "in tiles, because it needs" in run_segment("in.tif")
    assert_array_equal(pt.io.read_labels("in-labels.tif"), EXPECTED)
    assert "in tiles" in run_segment("in.tif", "-o", "out.png", "--overlay", "overlay.png")
    assert_array_equal(pt.io.read_labels("out.png"), EXPECTED)
    assert run_segment("in.tif", "--no-tile") == ""


def test_over_pixel_limit_gives_only_labels(monkeypatch):
    monkeypatch.setattr(pt.io, "MAX_PIXELS", 5000)
    assert "in tiles, because it has over 5,000 pixels" in run_segment("in.tif")
    assert_array_equal(pt.io.read_labels("in-labels.tif"), EXPECTED)
    assert "only labels" in run_segment("in.tif", "--overlay", "overlay.png", exit_code=1)
    assert "only labels" in run_segment(
        "in.tif", "-o", "out.tif", "--csv", "table.csv", exit_code=1
    )


@pytest.mark.parametrize("options", [[], ["-o", "scan-labels.nii.gz"]])
def test_tiled_nifti_keeps_affine(options, monkeypatch):
    monkeypatch.setattr(_tiling, "MAX_IN_MEMORY_BYTES", 100_000)
    affine = np.array([[0, -1, 0, 5], [1, 0, 0, 6], [0, 0, 3, 7], [0, 0, 0, 1]])
    nibabel.save(
        nibabel.Nifti1Image(make_voronoi_image((20, 22, 16), 1)[..., 0], affine), "scan.nii"
    )
    assert "in tiles" in run_segment("scan.nii", *options)
    assert_array_equal(nibabel.load("scan-labels.nii.gz").affine, affine)
