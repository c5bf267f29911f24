"""COCO annotations, compared with pycocotools."""

import numpy as np
import pycocotools.mask
import pytest
from hypothesis import given, settings
from numpy.testing import assert_array_equal

import partita as pt
from helpers.strategies import generate_label_maps

# pycocotools warns under NumPy 2.
pytestmark = pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")


@settings(max_examples=150)
@given(generate_label_maps())
def test_both_forms_match_pycocotools(labels):
    for label, rle_annotation, polygon_annotation in zip(
        np.setdiff1d(labels, 0),
        pt.regions.coco(labels),
        pt.regions.coco(labels, form="polygons"),
        strict=True,
    ):
        mask = labels == label
        expected = pycocotools.mask.encode(np.asfortranarray(mask, np.uint8))
        assert rle_annotation["segmentation"] == expected | {"counts": expected["counts"].decode()}
        assert_array_equal(pycocotools.mask.decode(rle_annotation["segmentation"]), mask)
        components = pycocotools.mask.frPyObjects(polygon_annotation["segmentation"], *labels.shape)
        assert_array_equal(pycocotools.mask.decode(components).sum(axis=2), mask)
        for annotation in (rle_annotation, polygon_annotation):
            assert annotation["label"] == label
            assert annotation["area"] == pycocotools.mask.area(expected)
            assert annotation["bbox"] == pycocotools.mask.toBbox(expected).tolist()


def test_long_run_compression():
    labels = np.ones((900, 1200), np.uint8)
    labels[100:800, 1000:1003] = 2
    labels[5, 3] = 2
    for annotation in pt.regions.coco(labels):
        expected = pycocotools.mask.encode(np.asfortranarray(labels == annotation["label"]))
        assert annotation["segmentation"]["counts"] == expected["counts"].decode()
