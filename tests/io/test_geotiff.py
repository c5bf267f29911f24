"""GeoTIFF, against what rasterio writes and reads."""

import pickle
import sys
import warnings
from operator import attrgetter

import numpy as np
import pytest
import rasterio
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.transform import Affine, xy

import partita as pt
from helpers.cli_runner import run_cli

NORTH_UP = Affine(30, 0, 399960, 0, -20, 4200000)
ROTATED = Affine(6, 8, 399960.25, 8, -6, 4200000.5)


def create_bands(band_count=6, dtype="int16"):
    data = np.full((band_count, 40, 50), 20, dtype)
    data[:, :, 25:] = 200
    return data


def write_geotiff(path, data, **keywords):
    band_count, height, width = data.shape
    keywords = {"crs": "EPSG:32633", "transform": NORTH_UP} | keywords
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with rasterio.open(
            path, "w", count=band_count, height=height, width=width, dtype=data.dtype, **keywords
        ) as file:
            file.write(data)
    return path


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"interleave": "band", "compress": "lzw", "predictor": 2},
        {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "zstd"},
        {"compress": "lerc"},
        {"bigtiff": "yes", "endianness": "big"},
        {"driver": "COG", "blocksize": 128, "overview_count": 2},
        {"tiled": True, "blockxsize": 16, "blockysize": 16, "sparse_ok": True},
    ],
)
@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_creation_options_and_nodata(tmp_path, dtype, keywords):
    data = create_bands(dtype=dtype)
    data[:, :16, :16] = -9999
    image = pt.io.read(write_geotiff(tmp_path / "a.tif", data, nodata=-9999, **keywords))
    assert (image.axes, image.color, image.spacing, image.unit) == ("YXC", False, (20, 30), "m")
    np.testing.assert_array_equal(image.mask, data[0] != -9999)
    np.testing.assert_array_equal(image.array[image.mask], np.moveaxis(data, 0, -1)[image.mask])
    assert CRS.from_wkt(image.crs).to_epsg() == 32633


@pytest.mark.parametrize("transform", [NORTH_UP, ROTATED])
def test_transform_maps_pixel_centers(tmp_path, transform):
    image = pt.io.read(write_geotiff(tmp_path / "a.tif", create_bands(), transform=transform))
    np.testing.assert_allclose(image.transform @ [3, 7, 1], [*xy(transform, 3, 7), 1], rtol=1e-15)


@pytest.mark.parametrize(
    ("crs", "transform", "unit"),
    [
        ("EPSG:32633", ROTATED, "m"),
        ("EPSG:4326", Affine(1 / 3600, 0, 15.1, 0, -1 / 3600, 47.3), "degree"),
        ("EPSG:2263", NORTH_UP, "US survey foot"),
        ("+proj=eqearth +lon_0=11 +datum=WGS84", NORTH_UP, "m"),
        (None, NORTH_UP, None),
    ],
)
def test_outputs_keep_georeferencing(tmp_path, crs, transform, unit):
    source = write_geotiff(tmp_path / "a b!#?.tif", create_bands(), crs=crs, transform=transform)
    image = pickle.loads(pickle.dumps(pt.io.read(source)))
    assert image.unit == unit
    labels = pt.connected_components(image)
    pt.io.write(tmp_path / "labels.tif", labels, like=image)
    pt.io.write_picture(tmp_path / "overlay.tif", pt.plot.outlines(labels, image), like=image)
    for name, band_count, nodata in [("overlay.tif", 3, None), ("labels.tif", 1, 0)]:
        with rasterio.open(tmp_path / name) as written, rasterio.open(source) as original:
            assert (written.crs, written.count, written.nodata) == (
                original.crs,
                band_count,
                nodata,
            )
            np.testing.assert_allclose(written.transform[:6], transform[:6], rtol=1e-15)
    np.testing.assert_array_equal(pt.io.read_labels(tmp_path / "labels.tif"), labels)
    assert not list(tmp_path.glob(".partita*"))


def test_control_points_kept(tmp_path):
    corners = [(0, 0), (0, 50), (40, 0), (40, 50)]
    points = [GroundControlPoint(y, x, 15 + x / 99, 47 - y / 77) for y, x in corners]
    source = write_geotiff(
        tmp_path / "a.tif", create_bands(1), transform=None, crs="EPSG:4326", gcps=points
    )
    image = pickle.loads(pickle.dumps(pt.io.read(source)))
    assert image.transform is None
    pt.io.write(tmp_path / "labels.tif", pt.connected_components(image), like=image)
    with rasterio.open(tmp_path / "labels.tif") as written:
        written_points, crs = written.gcps
    assert crs.to_epsg() == 4326
    get_coordinates = attrgetter("row", "col", "x", "y")
    assert list(map(get_coordinates, written_points)) == list(map(get_coordinates, points))


def test_sidecars_read(tmp_path):
    data = create_bands(1)
    data[0, 0] = -1
    tifffile.imwrite(tmp_path / "a.tif", data[0])
    (tmp_path / "a.tfw").write_text("2\n0\n0\n-2\n101\n499\n")
    (tmp_path / "a.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><NoDataValue>-1</NoDataValue></PAMRasterBand>'
        "</PAMDataset>"
    )
    image = pt.io.read(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.transform @ [0, 0, 1], [101, 499, 1])
    np.testing.assert_array_equal(image.mask, data[0] != -1)


@pytest.mark.parametrize("is_internal", [True, False])
def test_mask_band_read(tmp_path, is_internal):
    mask = np.indices((40, 50)).sum(axis=0) > 9
    source = write_geotiff(tmp_path / "a.tif", create_bands())
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=is_internal), rasterio.open(source, "r+") as file:
        file.write_mask(mask)
    np.testing.assert_array_equal(pt.io.read(source).mask, mask)


def test_replacement_drops_old_crs(tmp_path):
    for crs in ("+proj=eqearth +lon_0=11 +datum=WGS84", "EPSG:32633"):
        image = pt.io.read(write_geotiff(tmp_path / "a.tif", create_bands(), crs=crs))
        pt.io.write(tmp_path / "labels.tif", np.full((40, 50), 2**40), like=image)
    with rasterio.open(tmp_path / "labels.tif") as written:
        assert (written.crs.to_epsg(), written.read(1)[0, 0]) == (32633, 2**40)


def test_cli_defaults_to_geotiff(tmp_path):
    source = write_geotiff(tmp_path / "a.tif", create_bands(3, "uint8"), crs=None)
    output_directory = tmp_path / "out"
    run_cli("segment", source, "-o", output_directory, "--overlay", output_directory)
    for name in ("a-labels.tif", "a-overlay.tif"):
        with rasterio.open(output_directory / name) as written:
            assert written.transform == NORTH_UP


def test_missing_rasterio_names_extra(tmp_path, monkeypatch):
    source = write_geotiff(tmp_path / "a.tif", create_bands())
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[geo\]"):
        pt.io.read(source)
