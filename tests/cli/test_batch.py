"""A batch accounts for every file, and tolerates a closed stdout and a kill."""

import csv
import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_array_equal

import partita as pt
from helpers.cli_runner import run_cli
from helpers.synthetic_images import make_voronoi_image

PHOTO = make_voronoi_image((40, 50))
SEGMENT = "segment -m felzenszwalb"


def write_photos(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(PHOTO).save(name)


@pytest.mark.parametrize("options", [[], ["--quiet"]])
def test_every_entry_processed_or_named(options):
    write_photos("in/ndvi.tif", "in/ndvi-mean.tif", "in/.hidden.png", "in/trip/a.png")
    Path("in/phone.heic").write_bytes(b"\0\0\0\x18ftypheic")
    Path("in/dangling.png").symlink_to("missing.png")
    result = run_cli(SEGMENT, "in", "-o", "out", *options, exit_code=1)
    assert sorted(os.listdir("out")) == ["ndvi-labels.png", "ndvi-mean-labels.png"]  # noqa: PTH208
    for name in (".hidden.png", "trip", "phone.heic"):
        assert f"{Path('in', name)}: skipped" in result.output
    assert "dangling.png: no such file" in result.stderr


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        (["set/day1/0001.png", "set/day2/0001.png"], ["day1/0001.png", "day2/0001.png"]),
        (["set/day1"], ["0001.png", "0002.png"]),
        (["set/day2/0001.png"], ["0001.png"]),
    ],
)
def test_coco_names_relative_to_common_directory(inputs, expected):
    write_photos("set/day1/0001.png", "set/day1/0002.png", "set/day2/0001.png")
    run_cli(SEGMENT, *inputs, "--coco", "all.json")
    images = json.loads(Path("all.json").read_text())["images"]
    assert [image["file_name"] for image in images] == expected


def test_two_spellings_processed_once():
    write_photos("in/a.png")
    result = run_cli(SEGMENT, "in", str(Path("in/a.png").absolute()), "-o", "out")
    assert "skipped, because it is the same file as" in result.stdout


def test_unreadable_directory_fails_alone(monkeypatch):
    write_photos("a.png", "private/b.png")

    def deny_listing(directory):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(directory))

    # File modes do not restrict the root user.
    monkeypatch.setattr(Path, "iterdir", deny_listing)
    assert "private: permission denied" in run_cli(SEGMENT, "private", "a.png", exit_code=1).stderr
    assert Path("a-labels.png").exists()


@pytest.mark.parametrize("inputs", [["a.png"], ["a.png", "b.png"]])
@pytest.mark.parametrize("labels", ["out", "out/labels/", "out/{name}.tif"])
def test_table_in_new_output_directory(inputs, labels):
    write_photos(*inputs)
    run_cli(SEGMENT, *inputs, "-o", labels, "--csv", "out/table.csv")
    with Path("out/table.csv").open(encoding="utf-8") as file:
        assert {row["file"] for row in csv.DictReader(file)} == set(inputs)


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
@pytest.mark.parametrize("sign", "=+-@\uff1d\uff0b\uff0d\uff20")
def test_no_delimiter_exposes_formula(delimiter, sign):
    templates = ["{}1", "scan;{}1+1;.png", "a\t{}1", "a|{}1", "a,{}1", "a\n{}1", 'a; "{}1', "\r{}1"]
    texts = [template.format(sign) for template in templates]
    pt.regions.write_csv("out.csv", {"first": texts, "second": texts})
    with Path("out.csv").open(encoding="utf-8", newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
    assert len(cells) > len(texts)
    assert [cell for cell in cells if cell.lstrip(' \t\r\n"').startswith(sign)] == []


@pytest.mark.parametrize("stdout", ["latin-1", "closed pipe"])
def test_broken_stdout_keeps_table(stdout):
    names = ["a.png", "細胞.png", "z.png"]
    write_photos(*names)
    read_end, write_end = os.pipe()
    if stdout == "closed pipe":
        os.close(read_end)
    command = [sys.executable, "-m", "partita", *SEGMENT.split(), *names, "--csv", "table.csv"]
    environment = os.environ | {"PYTHONIOENCODING": "latin-1:strict"}
    result = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, env=environment)
    os.close(write_end)
    if stdout == "latin-1":
        with os.fdopen(read_end, "rb") as pipe:
            assert rb"\u7d30\u80de.png" in pipe.read()
    assert (result.returncode, result.stderr) == (0, b"")
    with Path("table.csv").open(encoding="utf-8") as file:
        assert {row["file"] for row in csv.DictReader(file)} == set(names)


@pytest.mark.parametrize("function", ["os.fsync", "os.replace"])
def test_kill_keeps_complete_files(function):
    write_photos("a.png", "b.png")
    arguments = f"{SEGMENT} a.png b.png -o out"
    run_cli(arguments, "--scale", "1e9")
    program = f"""
import os
from partita.cli import main
original = {function}
calls = []
def exit_on_second_call(*arguments):
    calls.append(arguments)
    return original(*arguments) if len(calls) < 2 else os._exit(9)
{function} = exit_on_second_call
main({arguments.split()})
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 9
    assert_array_equal(pt.io.read_labels("out/a-labels.png"), pt.felzenszwalb(PHOTO))
    assert_array_equal(pt.io.read_labels("out/b-labels.png"), np.ones((40, 50)))
    run_cli(arguments)
    assert_array_equal(pt.io.read_labels("out/b-labels.png"), pt.felzenszwalb(PHOTO))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cutout a.png --box 0.1,0.1,0.9,0.9", "in pixels"),
        ("cutout a.png --box 0,0,1,1", "in pixels"),
        ("cutout a.png --box 100,100,200,200", "overlap the image"),
        ("cutout a.png --box 1,2,3", "4 or 6"),
        ("segment a.png -m felzenszwalb --sigma 0,8", "decimal separator"),
        ("segment a.png -m slic -n 1,000", "one value"),
        ("segment a.png -m mean_shift --range-bandwidth 6,6,6 --min-size -1", "min_size"),
        ("segment a.png --data-range 0,0,5", "expected 2"),
        ("segment a.png --data-range 5,5", "larger maximum"),
        ("segment a.png --spacing 0,5", "greater than 0"),
        ("segment a.png --channel-axis last", "none or auto"),
        ("segment a.png --tile 0", "greater than 0"),
        ("segment a.png -m potts --tile 16", "felzenszwalb"),
        ("segment a.png --tile 16 --no-tile", "cannot be combined"),
        ("video . --data-range 9,1", "larger maximum"),
    ],
)
def test_invalid_option_exits_with_2(line, cause):
    write_photos("a.png")
    assert cause in run_cli(line, exit_code=2).stderr
    assert [path.name for path in Path().iterdir()] == ["a.png"]
