"""The synthetic fractal images."""

import numpy as np
import pytest
import scipy.ndimage

from partita import evaluate


@pytest.mark.parametrize(
    ("shape", "region_count"),
    [((60, 80), 30), ((9, 20, 20), 5), ((1, 50), 7), ((3, 3), 9), ((1, 1), 1)],
)
@pytest.mark.parametrize("roughness", [0, 0.2, 1])
def test_region_count_and_connectivity(shape, region_count, roughness):
    image, labels = evaluate.fractal(shape, region_count, roughness=roughness)
    assert image.shape == (*shape, 3)
    component_counts = [scipy.ndimage.label(labels == label)[1] for label in np.unique(labels)]
    assert component_counts == [1] * region_count


def test_seed_and_contrast():
    low_contrast, labels = evaluate.fractal(contrast=0.05, seed=3)
    high_contrast, high_contrast_labels = evaluate.fractal(contrast=0.9, seed=3)
    assert np.array_equal(labels, high_contrast_labels)
    assert np.array_equal(low_contrast, evaluate.fractal(contrast=0.05, seed=3)[0])
    assert not np.array_equal(labels, evaluate.fractal(seed=4)[1])
    assert evaluate.explained_variation(labels, low_contrast) < 0.5
    assert evaluate.explained_variation(labels, high_contrast) > 0.9


def test_shading_spectrum_exponent():
    image, _ = evaluate.fractal((256, 256), 1, shading=0.1, contrast=0, color=False)
    axis_frequencies = np.fft.fftfreq(256)
    frequencies = np.hypot(axis_frequencies[:, None], axis_frequencies).ravel()[1:]
    amplitudes = abs(np.fft.fft2(image)).ravel()[1:]
    exponent, _ = np.polyfit(np.log(frequencies), np.log(amplitudes), 1)
    assert exponent == pytest.approx(-1, abs=0.05)
