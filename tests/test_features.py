"""Feature vectors and the steerable filter bank."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage.color import rgb2lab, rgb2luv
from sklearn.metrics import adjusted_rand_score

import partita as pt
from helpers.synthetic_images import make_blob_mask, make_voronoi_image
from partita.methods.registry import METHODS

SHAPE = (40, 50)
IMAGE = make_voronoi_image(SHAPE)


def compute_directional_derivative(values, angle, spacing):
    y_derivative, x_derivative = (
        ndimage.correlate1d(values, [-0.5 / step, 0, 0.5 / step], axis, mode="nearest")
        for axis, step in enumerate(spacing)
    )
    return np.sin(angle) * y_derivative + np.cos(angle) * x_derivative


@pytest.mark.parametrize("spacing", [(1, 1), (2, 1)])
def test_filter_bank_matches_scipy(spacing):
    gray = IMAGE[..., 0]
    scales = (1, 2.5)
    responses = []
    energies = []
    for scale in scales:
        sigmas = scale / np.array(spacing)
        smoothed = ndimage.gaussian_filter(gray / 2.55, sigmas)
        for angle in np.arange(4) * np.pi / 4:
            odd = scale * compute_directional_derivative(smoothed, angle, spacing)
            even = scale * compute_directional_derivative(odd, angle, spacing)
            responses += [odd, even]
            energies.append(np.sqrt(ndimage.gaussian_filter(odd**2 + even**2, 3 * sigmas)))
    options = {"appearance": 0, "scales": scales, "spacing": spacing}
    assert_allclose(pt.features(gray, pooling=None, **options), np.dstack(responses), atol=1e-3)
    assert_allclose(pt.features(gray, **options), np.dstack(energies), atol=1e-3)


def test_group_order_and_weights():
    y, x = np.indices(SHAPE)
    flow = pt.Image(np.stack([y, -x]), "CYX", rescale=False)
    actual = pt.features(
        IMAGE, appearance=2, texture=0.5, position=25, extra=[x * 7.0, flow], extra_weight=[1, 3]
    )
    texture = pt.features(IMAGE, appearance=0).array
    expected = [2 * rgb2lab(IMAGE), texture / 2, y / 2, x / 2, x * 100 / 49, 3 * y, -3 * x]
    assert_allclose(actual, np.dstack(expected), atol=0.05)
    assert (actual.axes, actual.rescale, actual.mask) == ("YXC", False, None)
    assert_array_equal(pickle.loads(pickle.dumps(actual)), actual)


def test_color_spaces():
    assert_allclose(pt.features(IMAGE, texture=0, space="luv"), rgb2luv(IMAGE), atol=0.05)
    options = {"texture": 0, "space": "brightness"}
    assert_allclose(pt.features(IMAGE, **options), rgb2lab(IMAGE)[..., :1], atol=0.05)
    channel_mean = IMAGE.mean(-1, keepdims=True) / 2.55
    assert_allclose(pt.features(IMAGE, color=False, **options), channel_mean, atol=1e-3)


def test_nodata_value_invariance():
    image_mask = make_blob_mask(SHAPE)
    depth_mask = make_blob_mask(SHAPE, seed=1)
    depth = np.where(depth_mask, IMAGE[..., 1], np.nan)
    expected = pt.features(IMAGE * 3.0, extra=depth, mask=image_mask)
    assert_array_equal(expected.mask, image_mask & depth_mask)

    filled_image = np.where(expected.mask[..., None], IMAGE * 3.0, 900)
    filled_depth = np.where(image_mask, depth, -200)
    assert_array_equal(pt.features(filled_image, extra=filled_depth, mask=image_mask), expected)

    constant_texture = pt.features(np.full(SHAPE, 0.7), appearance=0, mask=image_mask)
    assert not constant_texture.array.round(3).any()


def test_georeferencing_is_preserved():
    image = pt.Image(IMAGE.transpose(2, 0, 1), "CYX", (2, 1), transform=np.eye(3), crs="EPSG:4326")
    actual = pt.features(image)
    assert (actual.axes, actual.spacing, actual.crs) == ("YXC", (2, 1), "EPSG:4326")
    assert_array_equal(actual, pt.features(IMAGE, spacing=(2, 1), threads=1))


@pytest.mark.parametrize("shape", [(80, 160), (24, 24, 100)])
def test_texture_discrimination(shape):
    indices = np.indices(shape)
    ground_truth = indices[-1] >= shape[-1] // 2
    gratings = np.sin(np.where(ground_truth, indices[0], indices[-1]) * 1.2)
    labels = pt.kmeans(pt.features(gratings, appearance=0, channel_axis=None), 2)
    assert adjusted_rand_score(ground_truth.ravel(), labels.ravel()) > 0.9


@pytest.mark.parametrize("name", sorted(METHODS))
def test_methods_accept_features(name):
    method = METHODS[name]
    mask = make_blob_mask(SHAPE)
    labels = method.compute_labels(pt.features(IMAGE, mask=mask), **method.required_values)
    assert_array_equal(labels > 0, mask)
    assert labels.max() > 1


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (1, 1, 2)])
def test_tiny_image_extreme_scales(shape):
    image = make_voronoi_image(shape, 1)[..., 0]
    features = pt.features(image, scales=(1e-30, 1e38), position=1, channel_axis=None)
    assert np.isfinite(features).all()


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"appearance": 0, "texture": 0}, "every other weight"),
        ({"texture": -1}, "texture"),
        ({"position": np.nan}, "position"),
        ({"scales": ()}, "scales"),
        ({"scales": (1, 0)}, "scales"),
        ({"orientations": 1000}, "orientations"),
        ({"pooling": -1}, "pooling"),
        ({"space": "hsv"}, "space"),
        ({"extra": np.zeros((50, 40))}, r"extra must have shape \(40, 50\).* got \(50, 40\)"),
        ({"extra": pt.Image(np.zeros((50, 40)), "YX")}, r"extra .*shape.*\[50, 40\]"),
        ({"extra": IMAGE, "extra_weight": (1, 2)}, "extra_weight"),
    ],
)
def test_invalid_options(options, pattern):
    with pytest.raises(ValueError, match=pattern):
        pt.features(IMAGE, **options)
