"""Rendering of region boundaries and of mean region colors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import partita as pt
from helpers.synthetic_images import make_blob_mask, make_voronoi_image


@pytest.mark.parametrize("width", [1, 2, 3, 6])
def test_outlines_match_morphological_gradient(width):
    image = make_voronoi_image((3, 30, 40)) // 2
    labels = make_voronoi_image((3, 30, 40), 1, noise_sigma=0)[..., 0]
    window = {"size": (1, width + 1, width + 1), "origin": (0, -(width % 2), -(width % 2))}
    is_line = ndimage.maximum_filter(labels, **window) != ndimage.minimum_filter(labels, **window)
    rendered = pt.plot.outlines(labels, image, line_width=width, channel_axis=-1)
    assert_array_equal(rendered, np.where(is_line[..., None], (255, 220, 0), image))


def test_mean_colors_nodata_and_sparse_labels():
    image = make_voronoi_image((30, 40))
    mask = make_blob_mask((30, 40))
    labels = np.arange(30 * 40).reshape(30, 40) // 400 * 10**12 - 5
    rendered = pt.plot.mean_colors(labels, image, mask=mask)
    assert not rendered[~mask].any()
    for label in np.unique(labels):
        region = mask & (labels == label)
        assert_allclose(rendered[region] - image[region].mean(axis=0), 0, atol=0.5)


def test_label_shape_mismatch():
    with pytest.raises(ValueError, match=r"labels .*\(3, 4\)"):
        pt.plot.outlines(np.ones((3, 4), int), np.ones((4, 3)))
