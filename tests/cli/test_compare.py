"""`partita compare`."""

import numpy as np

import partita as pt
from helpers.cli_runner import run_cli
from partita import evaluate
from partita.methods.registry import METHODS, Method


def test_every_method_has_panel(bsds_directory, monkeypatch):
    def reject_image(image, **options):
        raise ValueError("it takes only video")

    monkeypatch.setitem(METHODS, "reject_image", Method(reject_image, {}, {}))
    *method_lines, _ = run_cli("compare set/images/a.png").output.splitlines()
    captions = dict(line.split(": ", 1) for line in method_lines)
    assert captions.keys() == METHODS.keys()
    assert captions["reject_image"] == "it takes only video"
    assert captions["normalized_cut"].startswith("20 regions, ")
    assert (pt.io.read("a-compare.png").array == (255, 220, 0)).all(axis=2).any()
    assert "no method" in run_cli("compare set/images/a.png -m reject_image", exit_code=1).output


def test_volume_input(bsds_directory):
    np.save("volume.npy", evaluate.fractal((5, 20, 30), color=False)[0])
    run_cli("compare volume.npy --channel-axis none -m felzenszwalb --mean-color --size 300")
    assert pt.io.read("volume-compare.png").array.shape[0] > 200
