"""Video files and directories of frames."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import partita as pt

_, _, X = np.indices((7, 24, 32))
CLIP = np.uint8([[200, 40, 40], [20, 60, 220]])[(X > 15).astype(int)]


@pytest.fixture(autouse=True)
def _temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def encode_video(path, clip, codec, pixel_format, array_format="rgb24", configure=None, **options):
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, 25)
        stream.codec_context.height, stream.codec_context.width = clip.shape[1:3]
        stream.codec_context.pix_fmt = pixel_format
        if configure is not None:
            configure(stream)
        for array in clip:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(array, format=array_format)))
        container.mux(stream.encode())


@pytest.mark.parametrize("name", ["a.mp4", "a.MOV", "a.mkv", "a.webm", "take:1 %d.mp4"])
def test_video_round_trip(name):
    pt.io.write_video(name, CLIP[:, :23], rate=29.97)
    image = pt.io.read(name)
    assert (image.axes, image.array.shape) == ("TYXC", CLIP.shape)
    assert np.abs(image.array - CLIP.astype(int)).mean() < 6
    assert_array_equal([frame.array for frame in pt.io.frames(name)], image.array)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.avi", "mpeg4"), ("a.ts", "h264"), ("a.mpg", "mpeg2video"), ("a.y4m", "rawvideo")],
)
def test_other_containers(name, codec):
    encode_video(name, CLIP, codec, "yuv420p")
    assert np.abs(pt.io.read(name).array - CLIP.astype(int)).mean() < 6


def test_high_bit_depth():
    gray = np.random.default_rng(0).integers(0, 4096, (3, 8, 8), np.uint16)
    encode_video("gray.mkv", gray, "ffv1", "gray16le", "gray16le")
    assert_array_equal(pt.io.read("gray.mkv").array, gray, strict=True)
    encode_video("color.mkv", CLIP, "ffv1", "yuv444p10le")
    image = pt.io.read("color.mkv")
    assert image.data_range == (0, 65535)
    assert_allclose(image.array / 257, CLIP, atol=3)


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_display_rotation_applied(quarter_turns):
    def set_rotation(stream):
        stream.set_display_rotation(90 * quarter_turns)

    encode_video("a.mp4", CLIP, "h264", "yuv420p", configure=set_rotation)
    expected = np.rot90(CLIP, quarter_turns, axes=(1, 2))
    assert np.abs(pt.io.read("a.mp4").array - expected.astype(int)).mean() < 6


def test_non_utf8_metadata(tmp_path):
    path = tmp_path / "a.mkv"
    pt.io.write_video(path, np.zeros((3, 16, 16, 3), np.uint8))
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\xe9t\xe9s"))
    assert pt.io.read(path).array.shape == (3, 16, 16, 3)


def test_aspect_ratio_becomes_spacing():
    def set_aspect_ratio(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    encode_video("a.mp4", CLIP, "h264", "yuv420p", configure=set_aspect_ratio)
    assert pt.io.read("a.mp4").spacing == (1, 1, 1.5)


def test_truncated_or_oversized_rejected():
    noise = np.random.default_rng(0).integers(0, 256, (20, 32, 32, 3), np.uint8)
    encode_video("a.mov", noise, "png", "rgb24", movflags="faststart")
    with pytest.raises(ValueError, match="too large"):
        pt.io.read("a.mov", max_pixels=2000)
    assert len(list(pt.io.frames("a.mov", max_pixels=2000))) == 20
    with av.open("a.mov") as container:
        frame_offset = container.streams.video[0].index_entries[10].pos
    content = Path("a.mov").read_bytes()
    for length in (40, frame_offset, frame_offset + 99):
        Path("truncated.mov").write_bytes(content[:length])
        with pytest.raises(ValueError, match=r"cannot read truncated\.mov"):
            list(pt.io.frames("truncated.mov"))


def test_truncated_matroska_rejected():
    noise = np.random.default_rng(0).integers(0, 256, (100, 16, 16, 3), np.uint8)
    encode_video("a.mkv", noise, "ffv1", "bgr0")
    assert_array_equal(pt.io.read("a.mkv").array, noise)
    Path("truncated.mkv").write_bytes(Path("a.mkv").read_bytes()[:40_000])
    with pytest.raises(ValueError, match=r"of 4\.0 seconds"):
        pt.io.read("truncated.mkv")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_bt709_with_longer_audio(name):
    with av.open(name, "w") as container:
        audio_stream = container.add_stream("aac", 8000)
        stream = container.add_stream("h264", 25)
        codec = stream.codec_context
        codec.height, codec.width = CLIP.shape[1:3]
        codec.colorspace = 1  # BT.709
        for array in CLIP:
            frame = av.VideoFrame.from_ndarray(array, format="rgb24")
            container.mux(stream.encode(frame.reformat(format="yuv420p", dst_colorspace="ITU709")))
        silence = av.AudioFrame.from_ndarray(np.zeros((2, 24_000), np.float32), "fltp")
        silence.sample_rate = 8000
        silence.pts = 0
        container.mux([*stream.encode(), *audio_stream.encode(silence), *audio_stream.encode()])
    assert_allclose(pt.io.read(name).array[..., :8, :], CLIP[..., :8, :], atol=5)


@pytest.mark.parametrize("frames", [[], CLIP / 255, [CLIP[0], CLIP[0, 2:]], CLIP[..., 0]])
def test_invalid_frames_write_nothing(frames):
    with pytest.raises(ValueError, match="cannot write"):
        pt.io.write_video("a.mp4", frames)
    assert not list(Path().iterdir())


def test_directory_in_natural_order():
    for value, name in enumerate(["a_2.png", "A_9.PNG", "a_010.png", "a_11.png", "b_1.png"]):
        pt.io.write(name, [[value]])
    Path("notes.txt").touch()
    Path("._a_2.png").touch()
    assert [frame.array.item() for frame in pt.io.frames(".")] == [0, 1, 2, 3, 4]
