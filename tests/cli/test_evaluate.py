"""`partita evaluate`."""

import json
import re
import shutil
from pathlib import Path

import numpy as np

import partita as pt
from helpers.cli_runner import run_cli
from partita import evaluate


def read_scores(name):
    return json.loads(Path("scores.json").read_text())["results"][name]


def test_voc_ground_truth_scores_perfectly(data_directory):
    shutil.copytree(data_directory / "voc", "voc", copy_function=shutil.copyfile)
    table = run_cli(
        "evaluate voc --results voc/SegmentationClass --kind classes --json scores.json"
    ).output
    assert "tvmonitor" in table
    assert read_scores("voc/SegmentationClass")["iou"] == dict.fromkeys(map(str, range(21)), 1)
    run_cli(
        "evaluate voc --limit 2 --results voc/SegmentationObject --kind labels --json scores.json"
    )
    overlap = read_scores("voc/SegmentationObject")["overlap"]
    assert overlap["ods"] == 1
    assert len(overlap["images"]) == 2


def test_sweep_table_json_and_plot(bsds_directory):
    table = run_cli(
        "evaluate fractal --limit 2 -m felzenszwalb --scale 5,300 --min-size 50 "
        "--json scores.json --plot p.png"
    ).output
    grid = {"scale": [5, 300], "min_size": 50}
    expected = evaluate.sweep("felzenszwalb", evaluate.fractal_set(2), grid)
    assert read_scores("felzenszwalb")["boundary"] == expected.to_dict()["boundary"]
    assert f"{expected.covering.ods:.4f}" in table
    assert "scale=300, min_size=50" in table
    assert pt.io.read("p.png").array.std() > 0


def test_hierarchy_thresholds_and_counts(bsds_directory):
    run_cli("evaluate set -m single_linkage --thresholds 3 --json scores.json")
    assert read_scores("single_linkage")["thresholds"] == [0.25, 0.5, 0.75]
    run_cli("evaluate set -m single_linkage --n-segments 2,9 --json scores.json")
    assert read_scores("single_linkage")["settings"] == [{"n_segments": 2}, {"n_segments": 9}]
    assert (
        "one value"
        in run_cli("evaluate set -m single_linkage --connectivity 1,2", exit_code=1).output
    )


def test_result_directory_kinds(bsds_directory):
    assert "kind" in run_cli("evaluate set --results tool", exit_code=1).output
    run_cli("evaluate set --results tool --kind labels --json scores.json")
    assert read_scores("tool")["covering"]["ods"] == 1

    Path("edges").mkdir()
    for name in "ab":
        boundary_map = evaluate.boundary_map(pt.io.read_labels(f"tool/{name}.png"))
        pt.io.write_picture(f"edges/{name}.png", boundary_map * np.uint8(200))
    run_cli("evaluate set --results edges --kind boundaries --json scores.json")
    assert read_scores("edges")["boundary"]["ods"] == 1
    assert read_scores("edges")["covering"] is None

    for scale in (50, 300):
        run_cli(f"segment set/images -m felzenszwalb --scale {scale} -o swept/scale={scale}/")
    run_cli(
        "evaluate set --results swept -m felzenszwalb --scale 50,300 --min-size 20 "
        "--json scores.json"
    )
    assert read_scores("swept")["boundary"] == read_scores("felzenszwalb")["boundary"]


def test_invalid_result_named(bsds_directory):
    pt.io.write("tool/b.png", np.ones((60, 40), int))
    message = run_cli("evaluate set --results tool --kind labels", exit_code=1).output
    assert re.search(r"b\.png: .*shape.*\(60, 40\)", message)
    Path("tool/b.png").unlink()
    assert (
        "no file for image b"
        in run_cli("evaluate set --results tool --kind labels", exit_code=1).output
    )
    Path("set/groundTruth/b.png").unlink()
    assert "b.png has no ground truth" in run_cli("evaluate set", exit_code=1).output


def test_inputs_protected(bsds_directory):
    original_content = Path("set/images/a.png").read_bytes()
    assert "input" in run_cli("evaluate set --plot set/images/a.png", exit_code=1).output
    assert "input" in run_cli("compare set/images/a.png -o set/images/a.png", exit_code=1).output
    assert Path("set/images/a.png").read_bytes() == original_content
