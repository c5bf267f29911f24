"""Public files in many encodings, against other readers and other encodings of the same image."""

import nibabel
import numpy as np
import PIL.Image
import PIL.ImageOps
import PIL.ImageSequence
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from partita import io

# Pillow opens these wrongly, or not in every build; separate tests below cover them.
UNSUPPORTED_BY_PILLOW = (
    "10ct",
    "multi-channel",
    "shapes_hyper",
    "shapes_lzw_predictor3",
    "shapes_zstd",
    "z-series",
)


def list_images(directory, pattern="*"):
    paths = [path for path in sorted(directory.rglob(pattern)) if path.name.endswith(io.SUFFIXES)]
    assert paths
    return paths


def read_pillow_frames(path):
    # Given a path, Pillow memory-maps the file and misreads a rotated TIFF.
    with path.open("rb") as file, PIL.Image.open(file) as pil_image:
        frames = list(map(PIL.ImageOps.exif_transpose, PIL.ImageSequence.Iterator(pil_image)))
    return [frame for frame in frames if frame.size == frames[0].size]


@pytest.mark.filterwarnings("ignore:Palette images with Transparency")
def test_formats_match_pillow(data_directory):
    for path in list_images(data_directory / "formats") + list_images(
        data_directory / "volumes", "*.tif"
    ):
        image = io.read(path)
        if path.name.startswith(UNSUPPORTED_BY_PILLOW):
            continue
        frames = read_pillow_frames(path)
        actual = image.array
        if frames[0].mode[0] not in "IF":
            frames = [frame.convert("RGB" if "C" in image.axes else "L") for frame in frames]
            actual = actual >> 8 if actual.dtype == np.uint16 else actual
        expected = np.reshape(frames, actual.shape)
        is_color_converted = any(name in path.name for name in ("Lab", "cmyk_jpeg", "ycbcr"))
        if is_color_converted:
            assert np.abs(actual.astype(int) - expected).mean() < 1, path
        else:
            assert np.array_equal(actual, expected), path


def test_pngsuite_matches_opencv(data_directory):
    cv2 = pytest.importorskip("cv2")
    for path in list_images(data_directory / "formats/pngsuite"):
        image = io.read(path)
        expected = np.atleast_3d(cv2.imread(path, cv2.IMREAD_UNCHANGED))
        assert image.array.dtype == expected.dtype, path
        assert (np.atleast_3d(image.array) == expected[..., 2::-1]).all(), path
        if expected.shape[-1] == 4:
            mask = True if image.mask is None else image.mask
            assert ((expected[..., 3] > 0) == mask).all()


def test_tiff_encodings_agree(data_directory):
    def read_pixels(name):
        return io.read(data_directory / "formats/tiff" / name).array

    shapes = read_pixels("shapes_uncompressed.tif")
    for encoding in ("deflate", "lzw", "lzw_planar", "lzw_tiled", "lzw_tiled_planar", "zstd"):
        assert_array_equal(read_pixels(f"shapes_{encoding}.tif"), shapes)
    assert_allclose(read_pixels("shapes_lzw_predictor3.tif"), shapes / 255, atol=1e-6)
    assert_array_equal(read_pixels("hopper4I.tif"), read_pixels("hopper4.tif"))
    assert_array_equal(
        read_pixels("tiff_tiled_planar_16bit_RGB.tiff"), read_pixels("tiff_16bit_RGB.tiff")
    )
    for name, sign in [("shapes_hyper.tif", 1), ("10ct_32bit_128.tiff", -1)]:
        assert_array_equal(
            read_pixels(name), sign * tifffile.imread(data_directory / "formats/tiff" / name)
        )


def test_ome_stacks(data_directory):
    for name, axes in [("z-series", "ZYX"), ("multi-channel-z-series", "ZYXC")]:
        path = data_directory / f"formats/hyperstack/{name}.ome.tif"
        image = io.read(path)
        assert (image.axes, image.array.dtype) == (axes, np.int8)
        planes = np.moveaxis(image.array, -1, 0) if "C" in axes else image.array
        assert_array_equal(planes, tifffile.imread(path))


def test_volumes_match_nibabel(data_directory):
    for path in list_images(data_directory / "volumes", "*.nii.gz"):
        image = io.read(path)
        expected = nibabel.load(path)
        assert np.array_equal(image.array, expected.dataobj), path
        assert_array_equal(image.transform, expected.affine)
        assert (image.axes, image.spacing) == ("XYZ", expected.header.get_zooms())


@pytest.mark.parametrize(
    ("name", "max_label"),
    [("brats_2013_pat0006/brainmask", 1), ("msd_hippocampus/labels/hippocampus_003", 2)],
)
def test_float_labels_round_trip(data_directory, tmp_path, name, max_label):
    path = data_directory / f"volumes/{name}.nii.gz"
    labels = io.read_labels(path)
    assert (labels.min(), labels.max()) == (0, max_label)
    io.write(tmp_path / "a.nii.gz", labels, like=io.read(path))
    saved = nibabel.load(tmp_path / "a.nii.gz")
    assert np.array_equal(saved.dataobj, labels)
    assert_array_equal(saved.affine, nibabel.load(path).affine)
