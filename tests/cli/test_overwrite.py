"""The overwrite rule: never an input, and without --overwrite only unmodified earlier outputs."""

import os
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import partita as pt
from helpers.cli_runner import run_cli
from helpers.synthetic_images import make_voronoi_image
from partita.io import _provenance

PHOTO = make_voronoi_image((40, 50))
SEGMENT = "segment -m felzenszwalb"

#: Each command line, and the file that it writes.
COMMANDS = {
    f"{SEGMENT} a.png": "a-labels.png",
    f"{SEGMENT} a.png -o out.npy": "out.npy",
    f"{SEGMENT} a.png --overlay out.jpg": "out.jpg",
    f"{SEGMENT} a.png --mean-color out.bmp": "out.bmp",
    f"{SEGMENT} a.png --tile 32 -o out.tif": "out.tif",
    f"{SEGMENT} a.png --csv out.csv": "out.csv",
    f"{SEGMENT} a.png --geojson .": "a-regions.geojson",
    f"{SEGMENT} a.png b.png --coco out.json": "out.json",
    "regions labels.png": "labels-regions.csv",
    "cutout a.png --box 5,5,30,40": "a-cutout.png",
    "compare a.png -m slic": "a-compare.png",
    "evaluate fractal --limit 1 -m slic --n-segments 9 --json out.json": "out.json",
    "evaluate fractal --limit 1 -m slic --n-segments 9 --plot out.svg": "out.svg",
    "video frames": "frames-labels.tif",
    "video frames --overlay out.mkv": "out.mkv",
    "video frames -o out --overlay out/overlay.mp4": "out/000001.png",
}


@pytest.fixture(autouse=True)
def _input_files():
    Path("frames").mkdir()
    for name in ("a.png", "b.png", "frames/1.png", "frames/2.png"):
        PIL.Image.fromarray(PHOTO).save(name)
    PIL.Image.fromarray(PHOTO[..., 0] // 64).save("labels.png")


def read_tree():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def expand_glob(pattern):
    return sorted(Path().glob(pattern))


@pytest.mark.parametrize(("line", "name"), COMMANDS.items())
def test_only_unmodified_output_replaced(line, name):
    run_cli(line)
    names = read_tree().keys()
    run_cli(line)
    assert read_tree().keys() == names
    with Path(name).open("ab") as file:
        file.write(b"edited by the user")
    expected = read_tree()
    exit_code = 2 if "b.png" in line else 1
    assert "--overwrite" in run_cli(line, exit_code=exit_code).stderr
    assert read_tree() == expected
    run_cli(f"{line} --overwrite")
    assert not Path(name).read_bytes().endswith(b"edited by the user")
    run_cli(line)


def test_other_parameters_replace_output():
    run_cli(f"{SEGMENT} a.png --scale 10")
    run_cli(f"{SEGMENT} a.png --scale 1e9")
    assert pt.io.read_labels("a-labels.png").max() == 1


def test_without_extended_attributes(monkeypatch):
    monkeypatch.setattr(_provenance, "_write_attribute", lambda path, digest: False)
    for scale in (10, 1e9):
        assert "skipped, because it is hidden" not in run_cli(f"{SEGMENT} . --scale {scale}").output
    assert Path(".partita").is_dir()
    shutil.copyfile("b.png", "a-labels.png")
    assert "--overwrite" in run_cli(f"{SEGMENT} a.png", exit_code=1).stderr


@pytest.mark.parametrize("arguments", ["a.png", ". -o ."])
def test_user_labels_kept(arguments):
    pt.io.write("a-labels.png", np.ones((40, 50), int))
    expected = Path("a-labels.png").read_bytes()
    assert "--overwrite" in run_cli(f"{SEGMENT} {arguments}", exit_code=1).stderr
    assert Path("a-labels.png").read_bytes() == expected
    run_cli(f"{SEGMENT} {arguments} --overwrite")
    assert pt.io.read_labels("a-labels.png").max() > 1
    assert not Path("a-labels-labels.png").exists()


def test_shell_pattern_after_option():
    expected = read_tree()
    run_cli(f"{SEGMENT} --overlay a.png b.png", exit_code=1)
    assert read_tree() == expected


def test_user_world_file_kept():
    run_cli(f"{SEGMENT} a.png -o out.tif")
    Path("out.tfw").write_text("10\n0\n0\n-10\n500\n900\n")
    run_cli(f"{SEGMENT} a.png -o out.tif", exit_code=1)
    assert Path("out.tfw").exists()


@pytest.mark.parametrize(
    "line",
    [
        f"{SEGMENT} a.png -o a.png",
        f"{SEGMENT} a.png b.png -o {{name}}.png",
        f"{SEGMENT} frames -o frames/{{name}}.png",
        f"{SEGMENT} a.png --mask labels.png -o labels.png",
        f"{SEGMENT} a.png -o link.png",
        "segment a.png --detector model.bin --csv model.bin",
        "regions labels.png --csv labels.csv",
        "cutout a.png --box 5,5,30,40 -o a.png",
        "compare a.png -o a.png",
        "video frames --mask labels.png --overlay labels.png",
    ],
)
def test_overwrite_keeps_inputs(line):
    os.link("a.png", "link.png")
    os.link("labels.png", "labels.csv")
    shutil.copyfile(Path(__file__).parents[1] / "released/network.safetensors", "model.bin")
    expected = read_tree()
    assert "would replace an input" in run_cli(f"{line} --overwrite", exit_code=1).stderr
    assert read_tree() == expected


@pytest.mark.parametrize(
    ("pattern", "options"),
    [
        ("*.png", ""),
        ("*.png", "-o . --overlay . --mean-color ."),
        ("*.png", "-o {name}_seg.png"),
        ("[a].*", "-o a.tif"),
        ("*", "-o out --csv table.csv"),
        ("a*", "-o {name}.zarr"),
    ],
)
def test_rerun_with_shell_pattern(pattern, options):
    run_cli(f"{SEGMENT} {options}", *expand_glob(pattern))
    expected = read_tree()
    assert (
        "output of an earlier run" in run_cli(f"{SEGMENT} {options}", *expand_glob(pattern)).stdout
    )
    assert read_tree() == expected


@pytest.mark.parametrize("options", ["-o out/labels/", "-o out/{name}/labels.png"])
def test_rerun_with_nested_directory(options):
    run_cli(f"{SEGMENT} {options}", *expand_glob("*"))
    expected = read_tree()
    assert "out: skipped" in run_cli(f"{SEGMENT} {options}", *expand_glob("*")).stdout
    assert read_tree() == expected


def test_rerun_with_sidecars():
    transform = np.array([[0, 10, 5e5], [-10, 0, 5e6], [0, 0, 1]])
    like = pt.Image(PHOTO, "YXC", transform=transform, crs="+proj=eqearth +lon_0=10")
    pt.io.write_picture("scene.tif", PHOTO, like=like)
    run_cli(SEGMENT, *expand_glob("scene*"))
    expected = read_tree()
    assert "a sidecar of scene-labels.tif" in run_cli(SEGMENT, *expand_glob("scene*")).stdout
    assert read_tree() == expected


def test_earlier_exports_skipped():
    run_cli(f"{SEGMENT} a.png --csv . --geojson . --coco .")
    assert run_cli(SEGMENT, *expand_glob("a*")).stdout.count("output of an earlier run") == 3


def test_earlier_output_usable_as_input():
    run_cli(f"{SEGMENT} a.png b.png --mean-color .")
    run_cli(SEGMENT, *expand_glob("*-mean.png"))
    assert len(expand_glob("*-mean-labels.png")) == 2


def test_video_rerun_in_frame_directory(monkeypatch):
    monkeypatch.chdir("frames")
    for _ in range(2):
        assert "in 2 frames" in run_cli("video .").stdout


def test_shorter_clip_removes_old_frames():
    run_cli("video frames -o out")
    Path("frames/2.png").unlink()
    run_cli("video frames -o out")
    assert [path.name for path in Path("out").iterdir()] == ["000000.png"]


def test_failed_clip_keeps_old_frames():
    run_cli("video frames -o out --window 1")
    PIL.Image.fromarray(PHOTO[::-1]).save("frames/1.png")
    Path("frames/3.png").write_bytes(b"corrupt")
    expected = read_tree()
    run_cli("video frames -o out --window 1", exit_code=1)
    assert read_tree() == expected
