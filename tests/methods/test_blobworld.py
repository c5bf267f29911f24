"""Blobworld's texture features, regions and descriptors."""

import pickle
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage.color import rgb2lab
from sklearn.metrics import adjusted_rand_score

import partita as pt
from helpers.synthetic_images import make_blob_mask, make_voronoi_image

EXAMPLE_PATH = Path(__file__).parents[2] / "examples/similar_regions.py"


def compute_reference_texture(gray, sigma):
    """Return the anisotropy, polarity and contrast, computed from their definitions."""
    derivatives = [
        ndimage.correlate1d(gray, [-0.5, 0, 0.5], axis, mode="nearest") for axis in range(gray.ndim)
    ]
    structure_tensor = np.array(
        [
            [ndimage.gaussian_filter(first * second, sigma) for first in derivatives]
            for second in derivatives
        ]
    )
    eigenvalues, eigenvectors = np.linalg.eigh(np.moveaxis(structure_tensor, (0, 1), (-2, -1)))
    radius = int(3 * sigma)
    padded_gradient = np.pad(np.stack(derivatives, -1), [(radius, radius)] * gray.ndim + [(0, 0)])
    signed_sum = 0
    absolute_sum = 0
    for corner in np.ndindex(*[2 * radius + 1] * gray.ndim):
        squared_distance = np.square(np.subtract(corner, radius)).sum()
        if squared_distance > 9 * sigma**2:
            continue
        window = tuple(map(slice, corner, np.add(corner, gray.shape), strict=True))
        weight = np.exp(-0.5 * squared_distance / max(sigma**2, 1e-9))
        projection = weight * (padded_gradient[window] * eigenvectors[..., -1]).sum(-1)
        signed_sum += projection
        absolute_sum += abs(projection)
    anisotropy = 1 - eigenvalues[..., :-1].mean(-1) / eigenvalues[..., -1]
    polarity = abs(signed_sum) / absolute_sum
    contrast = 2 * np.sqrt(eigenvalues.sum(-1))
    return anisotropy, polarity, contrast


def create_texture_scene(shape=(240, 360)):
    """Return a uniform region and two textures of the same mean color, and their labels."""
    y, x = np.indices(shape)
    ground_truth = np.where(x < shape[1] // 3, 0, 1 + (y > shape[0] // 2))
    rng = np.random.default_rng(0)
    stripes = 60 * np.sin(1.3 * (x + y / 3))
    speckle = rng.uniform(-70, 70, shape)
    pattern = np.choose(ground_truth, [0, stripes, speckle])
    image = [150, 120, 90] + pattern[..., None] + rng.normal(0, 2, (*shape, 3))
    return image.astype(np.uint8), ground_truth


def test_texture_matches_reference():
    gray = make_voronoi_image((45, 53), 1, noise_sigma=15)[..., 0] + np.random.default_rng(
        0
    ).random((45, 53))
    scales = np.arange(8) / 2
    features_by_scale = np.array([compute_reference_texture(gray / 2.56, s) for s in scales])
    smoothed_polarities = [
        ndimage.gaussian_filter(polarity, 2 * sigma)
        for polarity, sigma in zip(features_by_scale[:, 1], scales, strict=True)
    ]
    has_converged = abs(np.diff(smoothed_polarities, axis=0)) <= 0.02
    has_converged[-1] = True
    mean_contrast = features_by_scale[:, 2].mean(0)
    expected_scale_indices = np.where(mean_contrast > 10, has_converged.argmax(0) + 1, 0)
    assert len(np.unique(expected_scale_indices)) > 4

    texture = pt.local_texture(gray, data_range=(0, 256))
    assert (texture.scale == scales[expected_scale_indices]).mean() > 0.995
    scale_indices = (2 * texture.scale).astype(int)
    expected = np.take_along_axis(features_by_scale, scale_indices[None, None], 0)[0]
    assert np.isclose(texture[:3], expected, atol=5e-3).mean() > 0.995


def test_volume_texture_approximates_reference():
    gray = ndimage.gaussian_filter(np.random.default_rng(0).random((12, 13, 14)), (0.5, 1, 2))
    texture = pt.local_texture(gray, min_contrast=0, channel_axis=None)
    scale = np.median(texture.scale)
    expected = compute_reference_texture(gray * 100, scale)
    errors = abs(np.subtract(texture[:3], expected))[:, texture.scale == scale]
    # The polarity of a volume is computed from a sample of each window.
    assert (errors.mean(1) < [1e-3, 0.06, 1e-3]).all()


def test_separates_equal_color_textures():
    image, ground_truth = create_texture_scene()
    labels = pt.blobworld(image)
    assert labels.max() == 3
    assert adjusted_rand_score(ground_truth.ravel(), labels.ravel()) > 0.93


@pytest.mark.parametrize("region_count", [1, 2, 3, 4])
def test_recovers_uniform_regions(region_count):
    ground_truth = np.broadcast_to(np.arange(600) * region_count // 600, (400, 600))
    colors = np.array([[200, 60, 50], [60, 150, 70], [40, 40, 120], [220, 210, 90]])
    image = colors[ground_truth] + np.random.default_rng(0).normal(0, 4, (400, 600, 3))
    assert (pt.blobworld(image.astype(np.uint8)) == ground_truth + 1).mean() > 0.999


def test_descriptors_are_region_means():
    image, _ = create_texture_scene()
    mask = make_blob_mask(image.shape[:2], nodata_fraction=0.02)
    blobs = pickle.loads(pickle.dumps(pt.blobs(image, mask=mask)))
    assert_array_equal(blobs.labels, pt.blobworld(image, mask=mask))
    anisotropy, polarity, contrast, _ = pt.local_texture(image, mask=mask)
    texture = np.dstack([anisotropy * contrast, polarity * contrast, contrast]).astype(float)
    lab = rgb2lab(image)
    a_bin_centers = np.arange(-90, 100, 20)
    for index in range(len(blobs)):
        is_in_blob = blobs.labels == index + 1
        assert blobs.sizes[index] == is_in_blob.sum()
        assert_allclose(blobs.centroids[index], np.argwhere(is_in_blob).mean(0))
        assert_allclose(blobs.colors[index], lab[is_in_blob].mean(0), atol=0.02)
        assert_allclose(blobs.textures[index], texture[is_in_blob].mean(0), rtol=1e-5)
        # Soft binning preserves the mean.
        a_histogram = blobs.histograms[index].reshape(5, 10, 10).sum((0, 2))
        assert_allclose(a_histogram @ a_bin_centers, blobs.colors[index, 1], atol=1e-3)


@pytest.mark.parametrize("channels", [slice(None), 0])
def test_blobs_match_after_rotation(channels):
    image = create_texture_scene()[0][..., channels]
    blobs = pt.blobs(image, 3)
    rotated_blobs = pt.blobs(np.rot90(image), 3)
    assert_allclose(blobs.histograms.sum(1), 1, rtol=1e-6)
    matching_labels = np.append(0, blobs.distances(rotated_blobs).argmin(1) + 1)
    assert (np.rot90(matching_labels[blobs.labels]) == rotated_blobs.labels).mean() > 0.95


def test_distances_require_same_channels():
    image = make_voronoi_image((30, 30))
    assert pt.blobs(image).distances(pt.blobs(np.full((5, 5), np.nan))).size == 0
    with pytest.raises(ValueError, match=r"other must .* same channels"):
        pt.blobs(image).distances(pt.blobs(image[..., 0]))


def test_similar_regions_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["similar_regions.py"])
    runpy.run_path(EXAMPLE_PATH, run_name="__main__")
    assert all("stripes" in line for line in capsys.readouterr().out.splitlines()[:3])
    assert (tmp_path / "similar_regions.png").exists()


@pytest.mark.parametrize("side", [20, 60])
def test_step_edge_without_slivers(side):
    halves = np.indices((side, side))[1] * 2 // side
    assert_array_equal(pt.blobworld(np.uint8(200 * halves)), halves + 1)
