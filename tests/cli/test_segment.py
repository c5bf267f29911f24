"""`partita segment`."""

import re
from pathlib import Path

import nibabel
import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_array_equal

import partita as pt
from helpers.cli_runner import run_cli
from helpers.synthetic_images import make_voronoi_image
from partita.methods.registry import METHODS

PHOTO = make_voronoi_image((40, 50))
FELZENSZWALB = ("--method", "felzenszwalb")


@pytest.fixture(autouse=True)
def _input_file():
    PIL.Image.fromarray(PHOTO).save("photo.png")


def test_labels_and_renderings_written():
    outputs = ["-o", "labels.png", "--overlay", "overlay.png", "--mean-color", "mean.png"]
    result = run_cli("segment", "photo.png", "--scale", 40, *FELZENSZWALB, "--min-size=5", *outputs)
    labels = pt.felzenszwalb(PHOTO, scale=40, min_size=5)
    assert f"{labels.max()} regions" in result.stdout
    assert_array_equal(PIL.Image.open("labels.png"), labels)
    assert_array_equal(PIL.Image.open("overlay.png"), pt.plot.outlines(labels, PHOTO))
    assert_array_equal(PIL.Image.open("mean.png"), pt.plot.mean_colors(labels, PHOTO))


def test_default_method_and_output():
    run_cli("segment", "photo.png")
    assert pt.io.read_labels("photo-labels.png").min() == 1


@pytest.mark.parametrize("name", METHODS)
def test_method_runs_with_help(name):
    method = METHODS[name]
    run_cli("segment", "photo.png", "-m", name, "-o", "out.npy")
    assert_array_equal(np.load("out.npy"), method.compute_labels(PHOTO, **method.required_values))
    section = run_cli("segment", "-m", name, "--help").stdout.partition(f"Parameters of {name}")[2]
    assert "VALUE" in section
    assert "VALUE [default" not in " ".join(section.split()), "a parameter has no description"


def test_hierarchy_cut_by_count():
    run_cli("segment", "photo.png", "-m", "single-linkage", "--n-segments", 3, "-o", "out.tif")
    assert pt.io.read_labels("out.tif").max() == 3


def test_corrupt_file_fails_alone():
    Path("truncated.png").write_bytes(Path("photo.png").read_bytes()[:200])
    result = run_cli(
        "segment", "truncated.png", "missing.png", "photo.png", "-o", "out", exit_code=1
    )
    truncation_error, missing_error, summary = result.stderr.splitlines()
    assert "truncated.png" in truncation_error
    assert "missing.png" in missing_error
    assert "2 of 3" in summary
    assert [path.name for path in Path("out").iterdir()] == ["photo-labels.png"]


def test_patterns_and_directories():
    PIL.Image.fromarray(PHOTO[::-1]).save("other.bmp")
    Path("notes.txt").write_text("not an image")
    run_cli("segment", ".", "-o", "out/{name}.tif")
    assert sorted(path.name for path in Path("out").iterdir()) == ["other.tif", "photo.tif"]
    assert "several inputs" in run_cli("segment", ".", "-o", "one.png", exit_code=2).stderr


def test_inputs_and_outputs_protected():
    original_content = Path("photo.png").read_bytes()
    PIL.Image.fromarray(PHOTO[::-1]).save("photo.bmp")
    run_cli("segment", "photo.png", "-o", "photo.png", exit_code=1)
    run_cli("segment", "photo.bmp", "photo.png", "-o", "{name}.png", exit_code=1)
    run_cli("segment", "photo.bmp", "--mask", "photo.png", "-o", "photo.png", exit_code=1)
    assert Path("photo.png").read_bytes() == original_content
    run_cli("segment", "photo.png", "-o", "same.png", "--overlay", "same.png", exit_code=1)
    result = run_cli("segment", "photo.png", "photo.bmp", *FELZENSZWALB, "-o", "out", exit_code=1)
    assert "would replace the labels file of photo.png" in result.stderr
    assert_array_equal(pt.io.read_labels("out/photo-labels.png"), pt.felzenszwalb(PHOTO))


def test_lossy_format_rejected():
    assert ".png" in run_cli("segment", "photo.png", "-o", "labels.jpg", exit_code=1).stderr
    assert not Path("labels.jpg").exists()


def test_many_labels_default_to_tiff():
    np.save("ramp.npy", np.arange(300 * 300).reshape(300, 300))
    run_cli("segment", "ramp.npy", "-m", "connected_components")
    assert pt.io.read_labels("ramp-labels.tif").max() == 90_000


def test_invalid_parameter_reported_once():
    result = run_cli(
        "segment", "photo.png", "missing.png", *FELZENSZWALB, "--scale", "-3", exit_code=2
    )
    assert re.search(r"scale .*-3", result.stderr)
    assert "missing.png" not in result.stderr


def test_volume_keeps_affine():
    volume = make_voronoi_image((20, 22, 6), 1)[..., 0]
    affine = np.diag([1, 1, 5.0, 1])
    nibabel.save(nibabel.Nifti1Image(volume, affine), "scan.nii.gz")
    run_cli("segment", "scan.nii.gz", *FELZENSZWALB, "-o", ".", "--overlay", ".")
    saved = nibabel.load("scan-labels.nii.gz")
    assert_array_equal(saved.affine, affine)
    assert_array_equal(saved.dataobj, pt.felzenszwalb(volume, channel_axis=None, spacing=(1, 1, 5)))
    assert Path("scan-overlay.tif").exists()


def test_shared_keyword_options():
    bands = np.moveaxis(PHOTO, -1, 0).astype(np.int16)
    bands[:, :5] = -9999
    np.save("bands.npy", bands)
    assert "--channel-axis None" in run_cli("segment", "bands.npy", exit_code=1).stderr
    options = ["--channel-axis", 0, "--nodata", -9999, "--data-range", "0,900", "--spacing", "2,1"]
    run_cli("segment", "bands.npy", *FELZENSZWALB, *options, "-o", "out.npy")
    keywords = {"mask": bands[0] >= 0, "data_range": (0, 900), "spacing": (2, 1)}
    assert_array_equal(np.load("out.npy"), pt.felzenszwalb(bands, channel_axis=0, **keywords))


@pytest.mark.parametrize("options", [[], ["--tile", "16"], ["-o", "out.zarr"]])
def test_channel_axis_error_names_option(options):
    np.save("bands.npy", np.zeros((8, 20, 30), np.uint8))
    message = run_cli("segment bands.npy", *FELZENSZWALB, *options, exit_code=1).stderr
    assert "--channel-axis 0" in message
    assert "channel_axis" not in message


def test_public_files_segmented(data_directory):
    directories = [path for path in (data_directory / "formats").iterdir() if path.is_dir()]
    for directory in directories:
        for suffix in {path.suffix for path in directory.iterdir()} - {""}:
            files = sorted(directory.glob(f"*{suffix}"))
            output = Path(directory.name + suffix[1:])
            run_cli("segment", *files, *FELZENSZWALB, "-o", output, "--overlay", output)
            assert len(list(output.iterdir())) == 2 * len(files)


def test_rerun_in_input_directory():
    for _ in range(2):
        run_cli("segment", ".", "-o", ".", "--overlay", ".")
    names = sorted(path.name for path in Path().iterdir())
    assert names == ["photo-labels.png", "photo-overlay.png", "photo.png"]


def test_boolean_parameter_flags():
    run_cli(
        "segment", "--connected", "photo.png", "-m", "kmeans", "--n-clusters", 2, "-o", "out.npy"
    )
    assert_array_equal(np.load("out.npy"), pt.kmeans(PHOTO, 2, connected=True))
