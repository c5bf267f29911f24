"""`partita video`, and `partita segment` on a video."""

from pathlib import Path

import av
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import partita as pt
from helpers.cli_runner import run_cli

_, _, X = np.indices((7, 24, 32))
CLIP = np.uint8([[200, 40, 40], [20, 60, 220]])[(X > 15).astype(int)]


def test_tiff_directory_and_overlay():
    pt.io.write_video("clip.mp4", CLIP, rate=10)
    expected = list(pt.video.stream("clip.mp4", 2, window=3))
    result = run_cli("video clip.mp4 -n 2 --window 3")
    assert result.output == "clip.mp4: 2 supervoxels in 7 frames -> clip-labels.tif\n"
    assert_array_equal(pt.io.read_labels("clip-labels.tif"), expected)
    run_cli("video clip.mp4 -n 2 --window 3 -o out --overlay overlay.mp4")
    assert_array_equal([frame.array for frame in pt.io.frames("out")], expected)
    assert pt.io.read("overlay.mp4").array.shape == CLIP.shape
    with av.open("overlay.mp4") as container:
        assert container.streams.video[0].average_rate == 10


def test_segment_accepts_video():
    pt.io.write_video("clip.mp4", CLIP)
    run_cli("segment clip.mp4 -m swa --n-segments 2")
    assert_array_equal(pt.io.read_labels("clip-labels.tif"), pt.video.supervoxels("clip.mp4", 2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["clip.mp4", "--overlay", "clip.mp4"], "would replace an input"),
        (["clip.mp4", "-o", "."], "it contains clip.mp4"),
        (["clip.mp4", "-o", "a.png"], ".tif file or a directory"),
        (["clip.mp4", "-o", "a.tif", "--overlay", "a.txt"], "must end in"),
        (["missing.mp4"], "no such file"),
        (["."], "contains no images"),
    ],
)
def test_error_writes_nothing(arguments, message):
    pt.io.write_video("clip.mp4", CLIP)
    result = run_cli("video", *arguments, exit_code=1)
    assert result.output.count("\n") == 1
    assert message in result.output
    assert [path.name for path in Path().iterdir()] == ["clip.mp4"]
