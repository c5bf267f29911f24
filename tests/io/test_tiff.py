"""Reading small generated TIFF files."""

import numpy as np
import PIL.Image
import pytest
import skimage.color
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from partita import io

RNG = np.random.default_rng(0)
RGB = RNG.integers(0, 256, (32, 48, 3), np.uint8)
STACK = RNG.integers(0, 4096, (5, 3, 6, 7), np.uint16)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2", "i2", "f2", "f4", "f8"])
@pytest.mark.parametrize("options", [{}, {"tile": (16, 16), "compression": "lzw"}])
@pytest.mark.parametrize("photometric", ["rgb", "minisblack"])
def test_planar_configuration(path, dtype, options, photometric):
    planes = np.moveaxis(RGB, -1, 0).astype(dtype)
    tifffile.imwrite(path, planes, photometric=photometric, planarconfig="separate", **options)
    image = io.read(path)
    assert_array_equal(image.array, RGB.astype(dtype.lstrip("<>")), strict=True)
    assert (image.axes, image.color) == ("YXC", "auto" if photometric == "rgb" else False)


@pytest.mark.parametrize("truncate", [False, True])
def test_imagej_hyperstack(path, truncate):
    metadata = {"axes": "ZCYX", "spacing": 2.5, "unit": "um"}
    tifffile.imwrite(
        path, STACK, imagej=True, resolution=(4, 2), metadata=metadata, truncate=truncate
    )
    image = io.read(path)
    assert_array_equal(image.array, np.moveaxis(STACK, 1, -1))
    assert (image.axes, image.color) == ("ZYXC", False)
    assert (image.spacing, image.unit) == ((2.5, 0.5, 0.25), "µm")


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_slice_with_stack_description(path, compression):
    description = "ImageJ=1.53\nimages=5\nslices=5\n"
    tifffile.imwrite(
        path, RGB[..., 0], description=description, metadata=None, compression=compression
    )
    assert_array_equal(io.read(path).array, RGB[..., 0])


def test_ome_units_converted(path):
    sizes = {"PhysicalSizeX": 4, "PhysicalSizeY": 5, "PhysicalSizeZ": 0.05}
    units = {"PhysicalSizeXUnit": "nm", "PhysicalSizeYUnit": "nm"}
    tifffile.imwrite(path, STACK, ome=True, metadata={"axes": "CZYX", **sizes, **units})
    image = io.read(path)
    assert_array_equal(image.array, np.moveaxis(STACK, 0, -1))
    assert (image.axes, image.spacing, image.unit) == ("ZYXC", (50, 5, 4), "nm")


def test_multi_file_ome_stack(tmp_path):
    planes = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1"><UUID FileName="{z}.tif">u{z}</UUID>'
        "</TiffData>"
        for z in range(2)
    )
    for z in range(2):
        xml = (
            f'<?xml version="1.0"?><OME UUID="u{z}"><Image><Pixels DimensionOrder="XYZCT" '
            'Type="uint16" SizeX="7" SizeY="6" SizeZ="2" SizeC="1" SizeT="1">'
            f"{planes}</Pixels></Image></OME>"
        )
        tifffile.imwrite(tmp_path / f"{z}.tif", STACK[z, 0], description=xml, metadata=None)
    assert_array_equal(io.read(tmp_path / "0.tif").array, STACK[:2, 0])
    (tmp_path / "1.tif").unlink()
    with pytest.raises(ValueError, match="planes are missing"):
        io.read(tmp_path / "0.tif")


@pytest.mark.parametrize(
    ("axes", "stack", "expected"),
    [("TYX", STACK[:, 0], "TYX"), ("TZYX", STACK, "TZYX"), ("CYX", STACK[0], "YXC")],
)
def test_named_axes(path, axes, stack, expected):
    tifffile.imwrite(path, stack, imagej=True, metadata={"axes": axes})
    assert io.read(path).axes == expected


@pytest.mark.parametrize("metadata", [None, {}])
def test_stack_saved_page_by_page(path, metadata):
    with tifffile.TiffWriter(path) as tiff:
        for plane in STACK[:, 0]:
            tiff.write(plane, metadata=metadata)
    image = io.read(path)
    assert image.axes == "ZYX"
    assert_array_equal(image.array, STACK[:, 0])
    assert_array_equal(io.read(path, channel_axis=0).array, np.moveaxis(STACK[:, 0], 0, -1))


def test_pages_of_different_sizes(path):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(RGB[:3, :5], subfiletype=1, metadata=None)
        tiff.write(RGB, metadata=None)
        tiff.write(RGB[:7], metadata=None)
    assert_array_equal(io.read(path).array, RGB)
    assert_array_equal(io.read(path, series=1).array, RGB[:7])
    with pytest.raises(ValueError, match="series must be from 0 to 1, got 2"):
        io.read(path, series=2)


def test_palette_per_page(path):
    palettes = RNG.integers(0, 256, (2, 3, 256), np.uint16)
    with tifffile.TiffWriter(path) as tiff:
        for palette in palettes:
            tiff.write(RGB[..., 0], colormap=palette * 257, metadata=None)
    assert_array_equal(io.read(path).array, [palette.T[RGB[..., 0]] for palette in palettes])


@pytest.mark.parametrize(
    ("stored", "bit_depth", "expected"),
    [
        (np.array([[False, True]]), None, [255, 0]),
        (np.uint8([[1, 15]]), 4, [238, 0]),
        (np.uint16([[1, 65535]]), None, [65534, 0]),
        (np.float32([[0, 1]]), None, [1, 0]),
    ],
)
def test_miniswhite(path, stored, bit_depth, expected):
    tifffile.imwrite(path, stored, photometric="miniswhite", bitspersample=bit_depth)
    assert io.read(path).array.tolist() == [expected]
    assert_array_equal(io.read_labels(path), stored)


def test_extra_samples(path):
    pixels = np.uint8([[[10, 20, 30, 51], [0, 0, 0, 0]]])
    tifffile.imwrite(path, pixels, photometric="rgb", extrasamples=["unspecified"])
    assert_array_equal(io.read(path).array, pixels)
    assert io.read(path).mask is None
    tifffile.imwrite(path, pixels, photometric="rgb", extrasamples=["assocalpha"])
    assert io.read(path).array[0, 0].tolist() == [50, 100, 150]
    assert io.read(path).mask.tolist() == [[True, False]]


@pytest.mark.parametrize(
    ("dtype", "nodata", "is_partial_match_valid"),
    [("u1", "0", True), ("i2", "-9999", False), ("f4", "nan", False), ("f4", "-3.4e38", False)],
)
def test_gdal_nodata(path, dtype, nodata, is_partial_match_valid):
    pixels = np.ones((1, 3, 3), dtype)
    pixels[0, 0] = pixels[0, 1, 0] = float(nodata)
    tifffile.imwrite(path, pixels, photometric="rgb", extratags=[(42113, "s", 0, nodata)])
    assert io.read(path).mask.tolist() == [[False, is_partial_match_valid, True]]


def test_gdal_mask_page(path):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(RGB, metadata=None)
        tiff.write(RGB[..., 0] > 99, photometric="mask", subfiletype=4, metadata=None)
    assert_array_equal(io.read(path).mask, RGB[..., 0] > 99)


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr"])
def test_color_spaces(path, mode):
    PIL.Image.fromarray(RGB).convert(mode).save(path)
    assert_allclose(io.read(path).array.astype(int), RGB, atol=3)


def test_16_bit_lab_grays(path):
    lightness = np.linspace(0, 100, 11)
    lab = np.stack([lightness, 0 * lightness, 0 * lightness], -1)[None]
    tifffile.imwrite(path, np.rint(lab * 655.35).astype(np.uint16), photometric="cielab")
    assert_allclose(io.read(path).array / 65535, skimage.color.lab2rgb(lab), atol=1e-3)
