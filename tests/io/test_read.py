"""Reading small generated files in every format but TIFF."""

import shutil
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import nibabel
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from partita import io

RNG = np.random.default_rng(0)
RGB = RNG.integers(0, 256, (6, 9, 3), np.uint8)
RGB_16_BIT = RNG.integers(0, 65536, (6, 9, 3), np.uint16)
MASK = RNG.random((6, 9)) > 0.3


def encode_png(rows, width, bit_depth, color_type, **extra_chunks):
    """Return a PNG file that is assembled without a library."""
    chunks = {
        "IHDR": struct.pack(">IIBBBBB", width, len(rows), bit_depth, color_type, 0, 0, 0),
        **extra_chunks,
        "IDAT": zlib.compress(b"".join(b"\0" + row for row in rows)),
        "IEND": b"",
    }
    content = b"\x89PNG\r\n\x1a\n"
    for chunk_type, chunk_data in chunks.items():
        body = chunk_type.encode() + chunk_data
        content += len(chunk_data).to_bytes(4) + body + zlib.crc32(body).to_bytes(4)
    return content


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".ppm", ".webp", ".gif", ".tif"])
def test_format_detected_from_content(tmp_path, suffix):
    PIL.Image.fromarray(RGB).save(tmp_path / f"a{suffix}", lossless=True)
    path = shutil.copy(tmp_path / f"a{suffix}", tmp_path / "phötö.JPG")
    image = io.read(path)
    assert_array_equal(image.array, RGB, strict=True)
    assert (image.axes, image.mask, image.spacing, image.path) == ("YXC", None, None, path)
    assert image.array.flags.writeable
    assert image.array.flags.c_contiguous
    assert suffix in io.SUFFIXES


def test_16_bit_color_png(tmp_path):
    rows = [row.astype(">u2").tobytes() for row in RGB_16_BIT]
    (tmp_path / "a.png").write_bytes(encode_png(rows, 9, 16, 2, tRNS=rows[0][:6]))
    image = io.read(tmp_path / "a.png")
    assert_array_equal(image.array, RGB_16_BIT, strict=True)
    assert np.argwhere(~image.mask).tolist() == [[0, 0]]


@pytest.mark.parametrize(
    ("bit_depth", "row", "labels", "gray_values"),
    [
        (1, b"\x50", [0, 1, 0, 1], [0, 255, 0, 255]),
        (2, b"\x1b", [0, 1, 2, 3], [0, 85, 170, 255]),
        (4, b"\x01\x7f", [0, 1, 7, 15], [0, 17, 119, 255]),
    ],
)
def test_low_bit_depth_scaling(tmp_path, bit_depth, row, labels, gray_values):
    (tmp_path / "a.png").write_bytes(encode_png([row], 4, bit_depth, 0, tRNS=b"\0\1"))
    image = io.read(tmp_path / "a.png")
    assert image.array.tolist() == [gray_values]
    assert image.mask.tolist() == [[label != 1 for label in labels]]
    assert io.read_labels(tmp_path / "a.png").tolist() == [labels]


@pytest.mark.parametrize("suffix", [".png", ".gif", ".bmp", ".tif"])
def test_palette_colors_and_indices(tmp_path, suffix):
    indices = RNG.choice(np.uint8([0, 3, 15, 255]), (6, 9))
    palette = RNG.integers(0, 256, (256, 3), np.uint8)
    pil_image = PIL.Image.fromarray(indices)
    pil_image.putpalette(palette.tobytes())
    path = tmp_path / f"a{suffix}"
    pil_image.save(path, optimize=False)
    assert_array_equal(io.read(path).array, palette[indices])
    assert_array_equal(io.read_labels(path), indices)


@pytest.mark.parametrize("suffix", [".png", ".webp", ".tif"])
def test_only_zero_alpha_masked(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    PIL.Image.fromarray(np.dstack([RGB, MASK.astype(np.uint8)])).save(path, lossless=True)
    image = io.read(path)
    assert_array_equal(image.mask, MASK)
    assert_array_equal(image.array[MASK], RGB[MASK])


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(10))
def test_orientation(tmp_path, suffix, orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    pixels = RGB if suffix == ".jpg" else np.dstack([RGB, MASK * np.uint8(255)])
    path = tmp_path / f"a{suffix}"
    PIL.Image.fromarray(pixels).save(path, exif=exif, dpi=(100, 200))
    with path.open("rb") as file:
        expected = np.asarray(PIL.ImageOps.exif_transpose(PIL.Image.open(file)))
    image = io.read(path)
    assert_array_equal(image.array, expected[..., :3])
    if suffix != ".jpg":
        assert_array_equal(image.mask, expected[..., 3] > 0)
    if suffix != ".webp":
        assert_allclose(image.spacing, (2, 1) if 5 <= orientation <= 8 else (1, 2), rtol=1e-3)


def test_corrupt_exif_ignored(tmp_path):
    PIL.Image.fromarray(RGB).save(tmp_path / "a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\xff\xff")
    assert io.read(tmp_path / "a.jpg").array.shape == RGB.shape


@pytest.mark.parametrize("suffix", [".gif", ".webp", ".png"])
def test_animation_has_time_axis(tmp_path, suffix):
    frames = np.stack([RGB, RGB[::-1], 255 - RGB])
    first_frame, *other_frames = map(PIL.Image.fromarray, frames)
    path = tmp_path / f"a{suffix}"
    first_frame.save(path, save_all=True, append_images=other_frames, lossless=True)
    image = io.read(path)
    assert image.axes == "TYXC"
    assert_array_equal(image.array, frames)


def test_apng_default_image_skipped(tmp_path):
    default_image = PIL.Image.fromarray(255 - RGB)
    frame = PIL.Image.fromarray(RGB)
    default_image.save(tmp_path / "a.png", save_all=True, append_images=[frame], default_image=True)
    assert_array_equal(io.read(tmp_path / "a.png").array, RGB)


def test_mpo_reads_first_image(tmp_path):
    first = PIL.Image.fromarray(RGB)
    first.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[first.rotate(180)])
    first.save(tmp_path / "b.jpg")
    assert_array_equal(io.read(tmp_path / "a.jpg").array, io.read(tmp_path / "b.jpg").array)


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"optimize": True}, {"restart_marker_blocks": 1}]
)
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_jpeg_with_trailing_data(tmp_path, mode, options):
    path = tmp_path / "a.jpg"
    PIL.Image.fromarray(np.tile(RGB, (70, 50, 1))).convert(mode).save(path, **options)
    with PIL.Image.open(path) as pil_image:
        expected = np.asarray(pil_image.convert("L" if mode == "L" else "RGB"))
    path.write_bytes(path.read_bytes() + b"an embedded video \xff\xda\xff\xd9")
    assert_array_equal(io.read(path).array, expected)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"P1\n# 9 9\n3 1\n01 0", [[255, 0, 255]]),
        (b"P4 3 2\n\x40\x80", [[255, 0, 255], [0, 255, 255]]),
        (b"P2 2 1 # note\n15\n1 15\n", [[17, 255]]),
        (b"P5 2 1 255\n\n#", [[10, 35]]),
        (b"P3 1 1 1023\n1 2 1000", [[[1, 2, 1000]]]),
        (b"P6 9 6 65535\n" + RGB_16_BIT.astype(">u2").tobytes(), RGB_16_BIT),
        (b"Pf 1 2 -1.0\n" + struct.pack("<2f", 0.5, 7), [[7], [0.5]]),
        (b"PF 1 1 1\n" + struct.pack(">3f", 1, 2, 3), [[[1, 2, 3]]]),
    ],
    ids=lambda value: value[:2].decode() if isinstance(value, bytes) else "",
)
def test_pnm(tmp_path, content, expected):
    (tmp_path / "a.pnm").write_bytes(content)
    assert io.read(tmp_path / "a.pnm").array.tolist() == np.asarray(expected).tolist()


@pytest.mark.parametrize(
    ("shape", "channel_axis", "axes", "expected_shape"),
    [
        ((5, 6), "auto", "YX", (5, 6)),
        ((5, 6, 3), "auto", "YXC", (5, 6, 3)),
        ((5, 6, 3), None, "ZYX", (5, 6, 3)),
        ((7, 5, 6), 0, "YXC", (5, 6, 7)),
        ((2, 5, 6, 7), -1, "ZYXC", (2, 5, 6, 7)),
    ],
)
def test_npy_axes(tmp_path, shape, channel_axis, axes, expected_shape):
    np.save(tmp_path / "a.npy", np.ones(shape, ">u2", order="F"))
    image = io.read(tmp_path / "a.npy", channel_axis=channel_axis)
    assert image.axes == axes
    assert_array_equal(image.array, np.ones(expected_shape, np.uint16), strict=True)


@pytest.mark.parametrize(
    ("array", "keywords", "message"),
    [
        (np.zeros((8, 20, 30)), {}, "channel_axis=None.*channel_axis=0"),
        (np.zeros((8, 20, 30)), {"channel_axis": 3}, r"channel_axis.* 3\b"),
        (np.zeros(5), {}, r"2 or 3.* axes"),
        (np.zeros((0, 5)), {}, "no pixels"),
        (np.zeros((2, 2), complex), {}, "must be real numbers"),
        (np.array([[{}]]), {}, "must be real numbers"),
        (np.zeros((2, 2)), {"series": 1}, "contains one image"),
    ],
)
def test_invalid_npy_rejected(tmp_path, array, keywords, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=f"a.npy: .*{message}"):
        io.read(tmp_path / "a.npy", **keywords)


@pytest.mark.parametrize("image_class", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("suffix", [".nii", ".nii.gz"])
@pytest.mark.parametrize("trailing_shape", [(), (1,), (3,), (1, 3)])
def test_nifti(tmp_path, image_class, suffix, trailing_shape):
    stored = RNG.integers(-99, 99, (4, 5, 6, *trailing_shape), np.int16)
    affine = np.array([[0, -2, 0, 7], [0.5, 0, 0, 8], [0, 0, 3, 9], [0, 0, 0, 1]])
    volume = image_class(stored, affine)
    volume.header.set_slope_inter(0.5, -1000)
    volume.header.set_xyzt_units("mm", "sec")
    volume.to_filename(tmp_path / f"a{suffix}")
    image = io.read((tmp_path / f"a{suffix}").rename(tmp_path / "scan"))
    assert_array_equal(image.array, stored.squeeze() * 0.5 - 1000)
    assert_array_equal(image.transform, affine)
    assert (image.spacing, image.unit) == ((0.5, 2, 3), "mm")
    has_channels = 3 in trailing_shape
    assert image.axes == ("XYZC" if has_channels else "XYZ")
    assert image.color == (False if has_channels else "auto")


def test_rgb_nifti(tmp_path):
    voxels = RGB.view([("R", "u1"), ("G", "u1"), ("B", "u1")])
    nibabel.Nifti1Image(voxels, np.eye(4)).to_filename(tmp_path / "a.nii")
    image = io.read(tmp_path / "a.nii")
    assert (image.axes, image.color) == ("XYZC", "auto")
    assert_array_equal(image.array[:, :, 0], RGB)


def test_labels_from_channels_and_floats(tmp_path):
    PIL.Image.fromarray(RGB[..., [0, 0, 0]]).save(tmp_path / "gray.png")
    assert_array_equal(io.read_labels(tmp_path / "gray.png"), RGB[..., 0])
    PIL.Image.fromarray(RGB).save(tmp_path / "color.png")
    with pytest.raises(ValueError, match="channels that differ"):
        io.read_labels(tmp_path / "color.png")
    np.save(tmp_path / "a.npy", [[0.99999997, np.nan, -4, 2.0**40]])
    assert io.read_labels(tmp_path / "a.npy").tolist() == [[1, 0, -4, 2**40]]
    np.save(tmp_path / "a.npy", [[0.5, 1]])
    with pytest.raises(ValueError, match=r"must hold integers.*, got 0\.5"):
        io.read_labels(tmp_path / "a.npy")


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".gif"])
def test_pillow_limit_isolated(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"a{suffix}"
    PIL.Image.fromarray(RGB).save(path)
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 5)
    with ThreadPoolExecutor(4) as pool:
        assert {image.array.shape for image in pool.map(io.read, [path] * 40)} == {RGB.shape}
    assert PIL.Image.MAX_IMAGE_PIXELS == 5


def test_jpeg_imports_only_pillow(tmp_path):
    PIL.Image.fromarray(RGB).save(tmp_path / "a.jpg")
    script = (
        "import sys, partita.io; assert 'PIL' not in sys.modules; partita.io.read(sys.argv[1]);"
        "print(*{'tifffile', 'imagecodecs', 'nibabel'} & sys.modules.keys())"
    )
    assert not subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.jpg"]).strip()
