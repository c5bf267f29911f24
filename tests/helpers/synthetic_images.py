"""Small seeded synthetic images."""

import numpy as np
from scipy import ndimage

HYPERSPECTRAL_KINDS = ("plain", "shaded", "variable", "correlated", "noisy bands")


def make_voronoi_image(shape, channel_count=3, *, seed=0, region_count=6, noise_sigma=4.0):
    """Return constant Voronoi cells with Gaussian noise, as channels-last uint8 from 0 to 255."""
    rng = np.random.default_rng(seed)
    centers = rng.random((region_count, len(shape))) * shape
    coordinates = np.stack(np.indices(shape), axis=-1)
    squared_distances = ((coordinates[..., None, :] - centers) ** 2).sum(-1)
    colors = rng.uniform(0, 255, (region_count, channel_count))
    image = colors[squared_distances.argmin(-1)] + rng.normal(
        0, noise_sigma, (*shape, channel_count)
    )
    image -= image.min()
    return np.round(image * 255 / (image.max() or 1)).astype(np.uint8)


def make_blob_mask(shape, *, seed=0, nodata_fraction=0.25):
    """Return a mask that is False in a few blobs, which cover the given fraction of the pixels."""
    smooth_noise = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), 2)
    return smooth_noise >= np.quantile(smooth_noise, nodata_fraction)


def make_hyperspectral_image(kind, band_count, class_count=5, shape=(96, 120), seed=0):
    """Return an image of vertical stripes of unequal widths, and the class of each pixel.

    "plain" adds white noise to each class's spectrum. "shaded" also scales each pixel, and
    "variable" adds three directions of variation for each class. "correlated" adds full-rank noise
    that is correlated between adjacent bands. "noisy bands" replaces every tenth band with strong
    noise.
    """
    rng = np.random.default_rng(seed)

    def make_spectra(*leading_shape, relative_sigma=0.04):
        white_noise = rng.normal(size=(*leading_shape, band_count))
        spectra = ndimage.gaussian_filter1d(white_noise, relative_sigma * band_count)
        return spectra / spectra.std()

    column_classes = (np.linspace(0, 0.999, shape[1]) ** 1.5 * class_count).astype(int)
    ground_truth = np.broadcast_to(column_classes, shape)
    class_spectra = 0.45 + 0.05 * make_spectra(1) + 0.04 * make_spectra(class_count)
    image = class_spectra[ground_truth]
    if kind == "shaded":
        image *= rng.normal(1, 0.1, (*shape, 1))
    elif kind == "variable":
        coefficients = rng.normal(0, 0.01, (*shape, 3))
        directions = make_spectra(class_count, 3)
        image += np.einsum("yxk,yxkb->yxb", coefficients, directions[ground_truth])
    elif kind == "correlated":
        image += 0.02 * make_spectra(*shape, relative_sigma=0.01)
    elif kind == "noisy bands":
        image[..., ::10] = rng.random(image[..., ::10].shape)
    image += rng.normal(0, 0.01, image.shape)
    return image.astype(np.float32), ground_truth
