"""Region measurements, compared with brute force and scikit-image."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skimage.measure import regionprops_table

import partita as pt
from helpers.reference import count_boundary_faces
from helpers.strategies import SEEDS, SPARSE_LABELS, generate_shapes
from helpers.synthetic_images import make_voronoi_image

SKIMAGE_PROPERTIES = {
    "mean": "intensity_mean",
    "std": "intensity_std",
    "max": "intensity_max",
    "centroid": "centroid",
    "start": "bbox",
}


def assert_tables_equal(actual, expected):
    assert list(actual) == list(expected)
    for name in expected:
        assert_array_equal(actual[name], expected[name], name)


def get_perimeter_column(shape):
    return "perimeter" if len(shape) == 2 else "surface"


def measure_region(is_inside, planes, spacing):
    """Return a region's row of the table, without its label."""
    pixel_area = spacing.prod()
    row = {"pixels": is_inside.sum(), "area": is_inside.sum() * pixel_area}
    row[get_perimeter_column(is_inside.shape)] = sum(
        count_boundary_faces(is_inside, axis) * pixel_area / step
        for axis, step in enumerate(spacing)
    )
    for axis, indices in enumerate(np.nonzero(is_inside)):
        row[f"centroid_{axis}"] = indices.mean() * spacing[axis]
        row[f"start_{axis}"] = indices.min()
        row[f"stop_{axis}"] = indices.max() + 1
    for channel, plane in enumerate(planes):
        for name in ("mean", "std", "min", "max"):
            row[f"{name}_{channel}"] = getattr(np, name)(plane[is_inside])
    return row


@given(shape=generate_shapes(9), channel_count=st.integers(2, 8), seed=SEEDS)
def test_matches_brute_force(shape, channel_count, seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(SPARSE_LABELS, shape)
    image = rng.normal(size=(channel_count, *shape))
    spacing = rng.uniform(0.1, 5, len(shape))
    mask = rng.random(shape) < 0.9
    image[-1][rng.random(shape) < 0.1] = np.nan
    table = pt.regions.statistics(labels, image, channel_axis=0, mask=mask, spacing=spacing)
    valid_labels = np.where(mask & ~np.isnan(image[-1]), labels, 0)
    assert_array_equal(table["label"], np.setdiff1d(valid_labels, 0))
    for index, label in enumerate(table["label"]):
        expected = {"label": label} | measure_region(valid_labels == label, image, spacing)
        assert {name: column[index] for name, column in table.items()} == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(400, 500), (30, 80, 90)])
def test_matches_skimage(shape):
    image = make_voronoi_image(shape, 3, noise_sigma=10)
    labels = pt.slic(image, 60, channel_axis=-1)
    table = pt.regions.statistics(labels, image)
    assert_tables_equal(pt.regions.statistics(labels, image, threads=1), table)
    expected = regionprops_table(labels, image, ["area", *SKIMAGE_PROPERTIES.values()])
    assert_array_equal(pd.DataFrame(table)["area"], expected["area"])
    for (name, skimage_name), index in itertools.product(SKIMAGE_PROPERTIES.items(), range(2)):
        assert_allclose(table[f"{name}_{index}"], expected[f"{skimage_name}-{index}"], 1e-10)
    face_count = sum(count_boundary_faces(labels == 21, axis) for axis in range(len(shape)))
    assert table[get_perimeter_column(shape)][20] == face_count


def test_numerical_stability():
    noise = np.random.default_rng(0).integers(0, 5, (500, 400))
    labels = np.ones_like(noise)
    table = pt.regions.statistics(labels, noise + 1e15)
    assert_allclose(table["std"], noise.std(), 1e-12)
    assert abs(table["mean"][0] - 1e15 - noise.mean()) <= 0.125
    constant_table = pt.regions.statistics(labels, np.full(noise.shape, 0.1))
    assert constant_table["mean"][0] == 0.1
    assert constant_table["std"][0] == 0


def test_nodata_representations_agree():
    labels = np.array([[1, 1, 2, 3]])
    mask = np.array([[True, False, False, True]])
    expected = pt.regions.statistics(np.where(mask, labels, 0))
    assert_tables_equal(pt.regions.statistics(labels, mask=mask), expected)
    for masked_labels in (
        np.ma.array(labels, mask=~mask),
        np.where(mask, labels, np.nan),
        pt.Image(labels, "YX", mask=mask),
    ):
        assert_tables_equal(pt.regions.statistics(masked_labels), expected)


def test_spacing_and_transform():
    transform = np.array([[5, 10, 1000], [-12, 0, 2000], [0, 0, 1.0]])
    image = pt.Image(np.ones((2, 3, 4)), "CYX", spacing=(13, 10), transform=transform)
    labels = np.ones((3, 4), int)
    table = pt.regions.statistics(labels, image, band_names=["red", "nir"])
    polygon = pt.regions.polygons(labels, like=image)[1]
    actual = [table[name][0] for name in ("area", "perimeter", "world_x", "world_y", "mean_nir")]
    assert actual == pytest.approx([polygon.area, polygon.length, 1020, 1988, 1])

    volume = pt.Image(
        np.ones((3, 1, 5)), "XYZ", spacing=(2, 2, 3), transform=np.diag([-2, 2, 3, 1])
    )
    table = pt.regions.statistics(volume.array, volume)
    assert [table[name][0] for name in ("area", "world_x", "world_z")] == [180, -2, 6]
