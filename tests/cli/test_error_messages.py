"""Common usage errors are rejected with a message that names the remedy."""

from pathlib import Path

import pytest

import partita as pt
from helpers.cli_runner import run_cli
from helpers.synthetic_images import make_voronoi_image

PHOTO = make_voronoi_image((40, 50))


@pytest.fixture(autouse=True)
def _input_files():
    Path("album/trip").mkdir(parents=True)
    pt.io.write_picture("album/trip/a.png", PHOTO)
    pt.io.write_picture("photo.png", PHOTO)


@pytest.mark.parametrize(
    ("line", "exit_code", "remedy"),
    [
        ("photo.png", 2, "partita segment photo.png"),
        ("segment photo.png -m felzenswalb", 2, "Did you mean felzenszwalb?"),
        ("segment photo.png -m grabcut", 2, "use partita cutout"),
        ("segment photo.png --scale 100", 2, "one of: felzenszwalb, felzenszwalb_hierarchy"),
        ("segment photo.png -m kmeans --n-segments 4", 2, "it takes --n-clusters"),
        ("segment photo.png --data-range 0 255", 2, "separated by commas"),
        ("segment photo.png --geojson map.shp", 1, "only to .csv, .geojson or .json"),
        ("segment photo.png --csv table.xlsx", 1, "only to .csv, .geojson or .json"),
        ("segment photo.png --overlay overlay.mp4", 1, "partita video --overlay"),
        ("segment album", 1, "subdirectories and videos do not count"),
        ("compare album/trip", 1, "expected one image file"),
        ("cutout photo.png --box 1 1 30 30", 2, "separated by commas"),
        ("cutout photo.png --box 20,20,10,10", 2, "(top, left, bottom, right)"),
        ("evaluate photo.png", 1, "or the word fractal"),
    ],
)
def test_cli_error_names_remedy(line, exit_code, remedy):
    assert remedy in run_cli(line, exit_code=exit_code).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["album", "photo.png"]


def test_shared_option_spellings():
    assert "3 regions" in run_cli("segment photo.png -m Single-Linkage -n 3").stdout
    assert "3 supervoxels" in run_cli("video album/trip -m Single-Linkage -n 3").stdout


def test_python_error_names_remedy():
    with pytest.raises(TypeError, match=r"partita\.io\.read"):
        pt.segment("photo.png")
    with pytest.raises(TypeError, match="save labels with write"):
        pt.io.write_picture("labels.png", pt.felzenszwalb(PHOTO))
