"""GeoJSON, COCO and CSV files, from Python and the CLI, read back by their standard readers."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pyogrio.raw
import pytest
import rasterio
import rasterio.features
import rasterio.warp
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from pycocotools.coco import COCO
from rasterio.control import GroundControlPoint

import partita as pt
from helpers.cli_runner import run_cli
from helpers.synthetic_images import make_voronoi_image

pytestmark = pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")

PHOTO = make_voronoi_image((40, 50))
LABELS = pt.felzenszwalb(PHOTO)
UTM_TRANSFORM = rasterio.Affine(30, 0, 500_000, 0, -30, 5_000_000)


@pytest.fixture(autouse=True)
def _input_file():
    PIL.Image.fromarray(PHOTO).save("photo.png")


def run_segment(*arguments, exit_code=0):
    return run_cli("segment -m felzenszwalb", *arguments, exit_code=exit_code).output


def create_geotiff(name="scene.tif", bands=None, **profile):
    bands = np.moveaxis(PHOTO, -1, 0) if bands is None else bands
    size = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    with rasterio.open(name, "w", "GTiff", dtype=bands.dtype, **size, **profile) as file:
        file.write(bands)
    return pt.io.read(name)


def read_features(path):
    """Return the CRS, geometries and fields, as GDAL reads them."""
    meta, _, shapes, fields = pyogrio.raw.read(path)
    return meta["crs"], shapely.from_wkb(shapes), dict(zip(meta["fields"], fields, strict=True))


def rasterize_geojson(path, crs, transform):
    geojson_crs, shapes, fields = read_features(path)
    assert shapely.is_valid(shapes).all()
    assert all(part.exterior.is_ccw for part in shapely.get_parts(shapes))
    reprojected = [rasterio.warp.transform_geom(geojson_crs, crs, shape) for shape in shapes]
    pairs = zip(reprojected, fields["label"], strict=True)
    return rasterio.features.rasterize(pairs, LABELS.shape, transform=transform)


@pytest.mark.parametrize("keep_crs", [False, True])
@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:32633", UTM_TRANSFORM),
        ("EPSG:32633", rasterio.Affine(20, 5, 500_000, 5, 20, 5_000_000)),
        ("EPSG:4326", rasterio.Affine(0.01, 0, 10, 0, -0.01, 50)),
        ("+proj=laea +lat_0=40 +lon_0=7 +datum=WGS84", rasterio.Affine(1e3, 0, 0, 0, -1e3, 0)),
        ("EPSG:32660", rasterio.Affine(1e3, 0, 690_000, 0, -1e3, 5_600_000)),
    ],
    ids=["utm", "rotated", "degrees", "custom", "antimeridian"],
)
def test_geojson_matches_raster(crs, transform, keep_crs):
    image = create_geotiff(crs=crs, transform=transform)
    pt.regions.write_geojson("out.geojson", LABELS, image, keep_crs=keep_crs)
    assert_array_equal(rasterize_geojson("out.geojson", crs, transform), LABELS)
    assert ("crs" in json.loads(Path("out.geojson").read_text())) == keep_crs
    if not keep_crs:
        west, _, east, _ = shapely.bounds(shapely.get_parts(read_features("out.geojson")[1])).T
        assert (east - west).max() < 1
        assert -180 <= west.min() < east.max() <= 180


@pytest.mark.parametrize("west", [-180, 0])
def test_global_raster_covers_globe(west):
    image = create_geotiff(crs="EPSG:4326", transform=rasterio.Affine(7.2, 0, west, 0, -4.5, 90))
    pt.regions.write_geojson("out.geojson", LABELS, image)
    shapes = read_features("out.geojson")[1]
    assert_allclose(shapely.total_bounds(shapes), [-180, -90, 180, 90])
    assert_allclose(shapely.area(shapes), np.bincount(LABELS.ravel())[1:] * 7.2 * 4.5)


def test_control_points_georeference_polygons():
    corners = [(0, 0), (0, 50), (40, 0), (40, 50)]
    points = [
        GroundControlPoint(
            row, column, *rasterio.transform.xy(UTM_TRANSFORM, row, column, offset="ul")
        )
        for row, column in corners
    ]
    pt.regions.write_geojson("out.geojson", LABELS, create_geotiff(crs="EPSG:32633", gcps=points))
    assert_array_equal(rasterize_geojson("out.geojson", "EPSG:32633", UTM_TRANSFORM), LABELS)


@pytest.mark.parametrize("crs", ["EPSG:3031", 'LOCAL_CS["site",UNIT["metre",1]]'])
def test_unprojectable_crs_rejected(crs):
    create_geotiff(crs=crs, transform=rasterio.Affine(10, 0, -255, 0, -10, 205))
    message = run_segment("scene.tif", "--geojson", "out.geojson", exit_code=1)
    assert "--keep-crs" in message
    assert "keep_crs" not in message
    assert not Path("out.geojson").exists()
    run_segment("scene.tif", "--geojson", "out.geojson", "--keep-crs")
    assert shapely.area(read_features("out.geojson")[1]).sum() == 100 * LABELS.size


def test_geojson_properties_by_label():
    table = {"label": [9, 2**60], "note": ['"é"', "b"], "score": [np.nan, 1]}
    pt.regions.write_geojson("out.geojson", [[2**60, 9, 4]], properties=table)
    features = json.loads(Path("out.geojson").read_text())["features"]
    assert [feature["properties"] for feature in features] == [
        {"label": 4},
        {"label": 9, "note": '"é"', "score": None},
        {"label": 2**60, "note": "b", "score": 1},
    ]


def test_no_regions_empty_files():
    image = create_geotiff(crs="EPSG:32633", transform=UTM_TRANSFORM)
    pt.io.write("none.tif", 0 * LABELS, like=image)
    run_cli("regions", "none.tif", "--geojson", ".", "--csv", ".", "--coco", ".")
    assert (
        len(read_features("none-regions.geojson")[1]) == len(pd.read_csv("none-regions.csv")) == 0
    )
    assert COCO("none-coco.json").anns == {}


@pytest.mark.parametrize("form", ["rle", "polygons"])
def test_batch_shares_output_files(form):
    PIL.Image.fromarray(PHOTO[:30, :, 0]).save("=1+1.png")
    Path("corrupt.png").write_text("no image")
    outputs = ["--coco", "all.json", "--coco-form", form, "--csv", "all.csv", "--geojson", "out/"]
    run_segment("photo.png", "corrupt.png", "=1+1.png", *outputs, exit_code=1)
    dataset = COCO("all.json")
    gray_labels = pt.felzenszwalb(PHOTO[:30, :, 0])
    assert [image["file_name"] for image in dataset.imgs.values()] == ["photo.png", "=1+1.png"]
    for image_id, labels in [(1, LABELS), (2, gray_labels)]:
        masks = [
            dataset.annToMask(annotation).astype(int) * annotation["label"]
            for annotation in dataset.imgToAnns[image_id]
        ]
        assert_array_equal(sum(masks), labels)
    assert len(dataset.anns) == LABELS.max() + gray_labels.max()
    table = pd.read_csv("all.csv")
    assert (
        table["file"].tolist() == ["photo.png"] * LABELS.max() + ["'=1+1.png"] * gray_labels.max()
    )
    assert_allclose(table["std_1"].dropna(), pt.regions.statistics(LABELS, PHOTO)["std_1"], 1e-14)
    assert shapely.area(read_features("out/photo-regions.geojson")[1]).sum() == LABELS.size
    assert not Path("photo-labels.png").exists()


def test_csv_formulas_escaped():
    texts = ["=A1", " +1", "-x", "@x", "\t=x", 'a,"b"\nc', "é"]
    pt.regions.write_csv("out.csv", pd.DataFrame({"=name": texts, "n": -np.arange(7)}))
    table = pd.read_csv("out.csv")
    assert table["'=name"].tolist() == ["'=A1", "' +1", "'-x", "'@x", "'\t'=x", *texts[5:]]
    assert table["n"].tolist() == list(range(0, -7, -1))


def test_regions_georeferencing_and_nodata():
    stored = np.where(LABELS == 1, -9999, LABELS)[None]
    create_geotiff("labels.tif", stored, crs="EPSG:32633", transform=UTM_TRANSFORM, nodata=-9999)
    outputs = ["--geojson", "out.geojson", "--csv", "out.csv", "--band-names", "r,g,b"]
    run_cli("regions", "labels.tif", "--image", "photo.png", *outputs)
    assert_array_equal(
        rasterize_geojson("out.geojson", "EPSG:32633", UTM_TRANSFORM), stored[0].clip(0)
    )
    table = pd.read_csv("out.csv")
    _, _, fields = read_features("out.geojson")
    assert_array_equal(table["area"], 900 * np.bincount(LABELS.ravel())[2:])
    assert_allclose(fields["mean_g"], pt.regions.statistics(LABELS, PHOTO)["mean_1"][1:])
    rows, columns = np.nonzero(LABELS == 2)
    assert_allclose(
        table.loc[0, ["world_x", "world_y"]].tolist(),
        rasterio.transform.xy(UTM_TRANSFORM, rows.mean(), columns.mean()),
    )


def test_volume_exports_only_csv():
    np.save("volume.npy", np.ones((2, 3, 4), int))
    run_cli("regions", "volume.npy", "--spacing", "2,1,1")
    assert pd.read_csv("volume-regions.csv").loc[0, ["area", "surface"]].tolist() == [48, 80]
    assert "2-D" in run_cli("regions", "volume.npy", "--coco", "out.json", exit_code=1).stderr


def test_inputs_and_outputs_protected():
    original_content = Path("photo.png").read_bytes()
    Path("photo.dat").write_bytes(original_content)
    assert "an input" in run_segment("photo.dat", "--csv", "photo.dat", exit_code=1)
    assert "an image" in run_segment("--csv", "photo.png", "photo.dat", exit_code=1)
    assert "csv file" in run_segment("photo.png", "--csv", "a.txt", "--coco", "a.txt", exit_code=1)
    assert "one file" in run_segment(
        "photo.png", "photo.dat", "--geojson", "a.geojson", exit_code=2
    )
    assert "an input" in run_segment("photo.png", "photo.dat", "--coco", "photo.dat", exit_code=2)
    image = pt.io.read("photo.png")
    writers = {
        pt.regions.write_csv: {},
        pt.regions.write_coco: LABELS,
        pt.regions.write_geojson: LABELS,
    }
    for write, content in writers.items():
        with pytest.raises(ValueError, match="would replace an input"):
            write("photo.png", content, like=image)
    assert Path("photo.png").read_bytes() == Path("photo.dat").read_bytes() == original_content


def test_exports_without_geo_extra():
    script = (
        "import sys; sys.modules.update(shapely=None, rasterio=None); import partita.cli\n"
        "partita.cli.main('segment photo.png -m slic --csv a.csv --coco a.json'.split())"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len(pd.read_csv("a.csv")) == len(COCO("a.json").anns) > 0
