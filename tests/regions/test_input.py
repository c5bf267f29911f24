"""The label dtypes, empty results and argument errors of all region functions."""

import numpy as np
import pandas as pd
import pytest

import partita as pt
from partita import regions


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">i2", "i4", "u4", "i8", "u8", "f4"])
def test_label_values_are_preserved(dtype):
    max_label = 2**30 if dtype == "f4" else np.iinfo(dtype).max
    labels = np.array([[max_label, 0, 3], [max_label, max_label, 3]], dtype, order="F")
    table = regions.statistics(labels, np.array([[1, 9, 100], [2, 3, 120]], dtype))
    assert table["label"].tolist() == [3, max_label]
    assert table["mean"].tolist() == [110, 2]
    assert list(regions.polygons(labels)) == [3, max_label]
    assert [annotation["label"] for annotation in regions.coco(labels)] == [3, max_label]


def test_no_regions():
    labels = np.zeros((3, 5), int)
    image = np.ones((3, 5, 4))
    assert pd.DataFrame(regions.statistics(labels, image)).shape == (0, 26)
    assert regions.adjacency(labels).shape == (0, 0)
    assert not regions.merge(labels, image, 1).any()
    assert not regions.remove_small(labels, min_size=3, drop_islands=True).any()
    assert regions.polygons(labels, simplify=1) == {}
    assert regions.coco(labels) == regions.coco(labels, form="polygons") == []


@pytest.mark.parametrize(
    ("call", "error_type", "pattern"),
    [
        (lambda: regions.statistics([1, 2]), ValueError, "2-D or 3-D"),
        (lambda: regions.statistics([[0.5]]), ValueError, "integers .* got 0.5"),
        (lambda: regions.statistics([["a"]]), TypeError, "labels"),
        (lambda: regions.statistics([[1]], np.ones((2, 2))), ValueError, "shape"),
        (lambda: regions.statistics(np.ones((5, 5)), np.ones((5, 5, 5))), ValueError, "ambiguous"),
        (lambda: regions.statistics([[1]], spacing=(1, -1)), ValueError, "spacing"),
        (lambda: regions.statistics([[1]], spacng=(1, 1)), TypeError, "spacng"),
        (
            lambda: regions.statistics([[1]], [[[1, 2]]], band_names=["a", "a"]),
            ValueError,
            "band_names",
        ),
        (lambda: regions.statistics(np.broadcast_to(1, (50_000, 50_000))), ValueError, "limit"),
        (lambda: regions.adjacency([[1]], weight="contrast"), ValueError, "image must be given"),
        (lambda: regions.adjacency([[1]], connectivity=3), ValueError, "connectivity"),
        (lambda: regions.merge([[1]], [[1]]), ValueError, "exactly one"),
        (lambda: regions.merge([[1]], None, 1), ValueError, "image"),
        (lambda: regions.merge([[1]], [[1]], threshold=np.nan), ValueError, "threshold"),
        (lambda: regions.remove_small([[1]], min_size=-1), ValueError, "min_size"),
        (lambda: regions.remove_small([[1]], min_size=1, drop_islands="no"), ValueError, "drop_"),
        (lambda: regions.polygons([[[1]]]), ValueError, "2-D"),
        (lambda: regions.polygons([[1]], simplify=-1), ValueError, "simplify"),
        (lambda: regions.polygons([[1]], like=np.ones((1, 1))), TypeError, "like"),
        (lambda: regions.polygons([[1]], like=pt.Image(np.ones((2, 2)), "YX")), ValueError, "like"),
        (lambda: regions.coco([[[1]]]), ValueError, "2-D"),
    ],
)
def test_invalid_input(call, error_type, pattern):
    with pytest.raises(error_type, match=pattern):
        call()
