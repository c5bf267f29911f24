"""Corrupt and oversized files raise a one-line error that names them, and print nothing."""

import gzip
import struct
import tracemalloc

import nibabel
import numpy as np
import PIL.Image
import PIL.ImageFile
import pytest
import tifffile
from numpy.testing import assert_array_equal

from partita import io

FRAMES = np.random.default_rng(0).integers(0, 256, (5, 24, 32, 3), np.uint8)


def write_still(path, **options):
    PIL.Image.fromarray(FRAMES[0]).save(path, **options)


def write_animation(path):
    first_frame, *other_frames = map(PIL.Image.fromarray, FRAMES)
    first_frame.save(path, save_all=True, append_images=other_frames)


def write_nifti(path):
    nibabel.Nifti1Image(FRAMES, np.eye(4)).to_filename(path)


def create_tiff_writer(**options):
    return lambda path: tifffile.imwrite(path, FRAMES, **options)


WRITERS = {
    **{
        f"still.{suffix}": write_still
        for suffix in ("png", "jpg", "webp", "bmp", "gif", "ppm", "tif")
    },
    **{f"animation.{suffix}": write_animation for suffix in ("png", "webp", "gif", "tif")},
    "progressive.jpg": lambda path: write_still(path, progressive=True),
    "shaped.tif": create_tiff_writer(),
    "jpeg.tif": create_tiff_writer(compression="jpeg", metadata=None),
    "tiled.tif": create_tiff_writer(tile=(16, 16), compression="lzw"),
    "imagej.tif": create_tiff_writer(imagej=True),
    "one-page-imagej.tif": create_tiff_writer(imagej=True, truncate=True),
    "one-page-shaped.tif": create_tiff_writer(truncate=True),
    "stack.ome.tif": create_tiff_writer(),
    "a.nii": write_nifti,
    "a.nii.gz": write_nifti,
    "a.npy": lambda path: np.save(path, FRAMES[0]),
}


@pytest.fixture(autouse=True)
def _assert_no_output(capfd, caplog):
    yield
    assert capfd.readouterr() == ("", "")
    assert not caplog.get_records("call")


@pytest.fixture(params=WRITERS)
def path(request, tmp_path):
    WRITERS[request.param](tmp_path / request.param)
    return tmp_path / request.param


def try_read(path, content):
    """Write `content`, and return its pixels, or None after an error of the documented form."""
    path.write_bytes(content)
    try:
        return io.read(path).array
    except ValueError as error:
        message = str(error)
    assert message.startswith(f"cannot read {path}: ")
    assert "\n" not in message
    return None


def test_truncation_gives_no_partial_image(path, monkeypatch):
    monkeypatch.setattr(PIL.ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    content = path.read_bytes()
    expected = io.read(path).array
    assert try_read(path, content[: len(content) // 2]) is None
    for length in np.linspace(0, len(content) - 1, 40, dtype=int):
        array = try_read(path, content[:length])
        if array is not None:
            assert_array_equal(array, expected, err_msg=f"truncated at {length} of {len(content)}")


def test_random_bit_flips(path):
    content = path.read_bytes()
    rng = np.random.default_rng(1)
    for _ in range(20):
        corrupted = bytearray(content)
        corrupted[rng.integers(min(len(content), 300))] ^= 1 << rng.integers(8)
        array = try_read(path, corrupted)
        assert array is None or array.size


def test_max_pixels_limit(path):
    pixel_count = np.prod(io.read(path).spatial_shape)
    assert io.read(path, max_pixels=pixel_count).array.size
    for limit in (pixel_count - 1, 1):
        with pytest.raises(ValueError, match=f"{path.name}: too large.*max_pixels"):
            io.read(path, max_pixels=limit)


def test_short_jpeg_scan(tmp_path):
    path = tmp_path / "a.jpg"
    write_still(path)
    content = path.read_bytes()
    assert try_read(path, content[:-150] + b"\xff\xd9") is None
    assert try_read(path, content[:-150] + bytes(999)) is None


def test_gif_without_trailer(tmp_path):
    path = tmp_path / "a.gif"
    write_animation(path)
    assert try_read(path, path.read_bytes()[:-1]) is None


@pytest.mark.parametrize("name", ["still.png", "a.nii.gz"])
def test_checksum_mismatch(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    assert try_read(path, content) is None


@pytest.mark.parametrize(
    ("name", "marker", "offset", "size_field"),
    [
        ("still.png", b"IHDR", 4, struct.pack(">II", 60000, 60000)),
        ("still.jpg", b"\xff\xc0", 5, struct.pack(">HH", 60000, 60000)),
        ("still.gif", b"GIF", 6, struct.pack("<HH", 60000, 60000)),
        ("still.bmp", b"BM", 18, struct.pack("<II", 60000, 60000)),
        ("still.ppm", b"P6", 3, b"60000 60000 255\n"),
        ("still.tif", b"\x00\x01\x04\x00\x01\x00\x00\x00", 8, struct.pack("<I", 2**30)),
        ("animation.webp", b"VP8X", 12, (60000).to_bytes(3, "little") * 2),
        ("a.nii", b"", 42, struct.pack("<3H", 3000, 3000, 3000)),
        ("a.npy", b"(24", 0, b"(60000, 60000)}"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_oversized_header_allocates_nothing(tmp_path, name, marker, offset, size_field):
    path = tmp_path / name
    WRITERS[name](path)
    content = bytearray(path.read_bytes())
    start = content.index(marker) + offset
    content[start : start + len(size_field)] = size_field
    path.write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"{name}: too large"):
            io.read(path)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "empty"), (b"<html>", "not a known"), (gzip.compress(b"x", mtime=0), "no NIfTI")],
)
def test_unknown_format(tmp_path, content, message):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(ValueError, match=f"a.png: .*{message}"):
        io.read(tmp_path / "a.png")


def test_missing_file_or_directory(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing"):
        io.read(tmp_path / "missing.png")
    with pytest.raises(ValueError, match="not a regular file"):
        io.read(tmp_path)
