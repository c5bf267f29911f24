"""Synthetic fractal images with known ground truth."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita import _checks
from partita._labels import LabelArray
from partita.evaluate._curves import FloatArray
from partita.evaluate._datasets import Sample
from partita.methods.connected_components import connected_components

_MAX_PIXEL_COUNT = 2**26
_MAX_REGION_COUNT = 10_000
#: The number of random candidates for each point of farthest-point sampling.
_CANDIDATES_PER_POINT = 8
#: The spectral exponents of the shading, and of the displacement field that warps the regions.
_SHADING_EXPONENT = 1
_WARP_EXPONENT = 1.8
#: The weights of the shading that is common to all channels, and of each channel's own. Their
#: squares sum to about 1.
_COMMON_SHADING_WEIGHT = 0.9
_CHANNEL_SHADING_WEIGHT = 0.44


def fractal(
    shape: Sequence[int] = (240, 320),
    n_regions: int = 8,
    *,
    contrast: float = 0.6,
    shading: float = 0.06,
    roughness: float = 0.2,
    color: bool = True,
    seed: int = 0,
) -> tuple[NDArray[np.uint8], LabelArray]:
    """Generate a fractal test image and its ground truth, after Estrada and Jepson.

    Parameters
    ----------
    shape : sequence of 2 or 3 int
        Spatial shape, with at most ``2**26`` pixels.
    n_regions : int
        Exact number of regions, at most 10,000. Each is face-connected.
    contrast : float
        Fraction of the range 0 to 255 over which the mean colors of the regions are distributed.
    shading : float
        Standard deviation of the shading, as a fraction of the range 0 to 255.
    roughness : float
        Displacement of the boundaries, as a fraction of the width of a region.
    color : bool
        Whether the image has a last axis with red, green and blue channels.
    seed : int
        Random seed. For a fixed seed, `contrast`, `shading` and `color` do not affect the labels.

    Returns
    -------
    image : ndarray of uint8, of shape (*shape, 3), or `shape` without `color`
        The test image.
    labels : ndarray of int32, of shape `shape`
        Regions, numbered from 1 in raster order of their first pixel.

    Raises
    ------
    ValueError
        If a limit is exceeded, or `contrast`, `shading` or `roughness` is outside 0 to 1.

    See Also
    --------
    fractal_set

    Notes
    -----
    The regions are the Voronoi cells of a space that is warped by fractal noise. Each has its own
    mean color, and its own shading with a 1/f amplitude spectrum.

    Examples
    --------
    >>> import partita as pt
    >>> image, ground_truth = pt.evaluate.fractal((60, 80), 5, seed=1)
    >>> image.shape, int(ground_truth.max())
    ((60, 80, 3), 5)
    """
    if np.shape(shape) not in ((2,), (3,)):
        raise ValueError(f"shape must be 2 or 3 integers, got {shape!r}")
    shape = tuple(_checks.check_integer("shape", length, minimum=1) for length in shape)
    pixel_count = math.prod(shape)
    if pixel_count > _MAX_PIXEL_COUNT:
        raise ValueError(f"shape must have at most {_MAX_PIXEL_COUNT} pixels, got {shape}")
    _checks.check_integer(
        "n_regions", n_regions, minimum=1, maximum=min(pixel_count, _MAX_REGION_COUNT)
    )
    for name, fraction in (("contrast", contrast), ("shading", shading), ("roughness", roughness)):
        if not 0 <= _checks.check_float(name, fraction) <= 1:
            raise ValueError(f"{name} must be from 0 to 1, got {fraction}")
    rng = np.random.default_rng(_checks.check_integer("seed", seed))
    labels = _generate_regions(shape, n_regions, roughness, rng)

    channel_count = 3 if color else 1
    candidate_colors = rng.random((n_regions * _CANDIDATES_PER_POINT, channel_count))
    mean_colors = _sample_farthest_points(candidate_colors, n_regions)
    shading_noise = _generate_shading(labels, n_regions, channel_count, rng)
    intensities = 0.5 + contrast * (mean_colors[labels - 1] - 0.5) + shading * shading_noise
    image = np.rint(255 * intensities.clip(0, 1)).astype(np.uint8)
    return image if color else image[..., 0], labels


def fractal_set(
    count: int = 20, *, seed: int = 0, **options: float | Sequence[int]
) -> list[Sample]:
    """Create a data set of `fractal` images with consecutive seeds.

    Parameters
    ----------
    count : int
        Number of images.
    seed : int
        Seed of the first image.
    **options
        The other keywords of `fractal`.

    Returns
    -------
    dataset : list of Sample
        The images are generated on demand.

    See Also
    --------
    fractal, sweep

    Examples
    --------
    >>> import partita as pt
    >>> [sample.name for sample in pt.evaluate.fractal_set(2, contrast=0.3)]
    ['fractal-0000', 'fractal-0001']
    """
    first_seed = _checks.check_integer("seed", seed)
    image_count = _checks.check_integer("count", count, minimum=1)
    return [
        Sample(
            f"fractal-{image_seed:04}",
            image=partial(_image, image_seed, options),
            truths=partial(_truths, image_seed, options),
        )
        for image_seed in range(first_seed, first_seed + image_count)
    ]


def _image(seed: int, options: dict[str, Any]) -> NDArray[np.uint8]:
    """Generate the image of a sample. Pickled samples store this function's name."""
    image, _ = fractal(seed=seed, **options)
    return image


def _truths(seed: int, options: dict[str, Any]) -> list[LabelArray]:
    """Generate the ground truth of a sample. Pickled samples store this function's name."""
    _, labels = fractal(seed=seed, **options)
    return [labels]


def _generate_noise(
    shape: tuple[int, ...], exponent: float, rng: np.random.Generator
) -> FloatArray:
    """Return periodic noise of unit variance, with the 2-D amplitude spectrum 1 / f**exponent."""
    axis_frequencies = [*map(np.fft.fftfreq, shape[:-1]), np.fft.rfftfreq(shape[-1])]
    frequency_grids = np.meshgrid(*axis_frequencies, indexing="ij", sparse=True)
    squared_frequencies = np.asarray(sum(grid**2 for grid in frequency_grids))
    squared_frequencies.flat[0] = np.inf
    spectrum = np.fft.rfftn(rng.standard_normal(shape))
    # A volume needs a larger exponent for its slices to have the spectrum of a 2-D image.
    adjusted_exponent = exponent + len(shape) / 2 - 1
    spectrum *= squared_frequencies ** (-adjusted_exponent / 2)
    noise = np.fft.irfftn(spectrum, shape, range(len(shape)))
    return np.asarray(noise / (noise.std() or 1))


def _generate_shading(
    labels: LabelArray, region_count: int, channel_count: int, rng: np.random.Generator
) -> FloatArray:
    """Return 1/f noise of shape (*labels.shape, channel_count)."""
    shape = labels.shape
    # Each region samples the noise at its own offset, so it is discontinuous at every boundary.
    region_offsets = rng.integers(0, shape, (region_count, len(shape)))
    coordinates = np.indices(shape) + region_offsets.T[:, labels - 1]
    flat_indices = np.ravel_multi_index(tuple(coordinates), shape, mode="wrap")

    def sample_noise() -> FloatArray:
        noise = _generate_noise(shape, _SHADING_EXPONENT, rng)
        return np.asarray(noise.flat[flat_indices])

    common_noise = sample_noise()[..., None]
    if channel_count == 1:
        return common_noise
    channel_noise = np.stack([sample_noise() for _ in range(channel_count)], axis=-1)
    return _COMMON_SHADING_WEIGHT * common_noise + _CHANNEL_SHADING_WEIGHT * channel_noise


def _sample_farthest_points(points: FloatArray, count: int) -> FloatArray:
    """Select `count` points greedily, each as far as possible from the previous ones."""
    selected_points = []
    min_squared_distances = np.full(len(points), np.inf)
    for _ in range(count):
        farthest_point = points[min_squared_distances.argmax()]
        selected_points.append(farthest_point)
        squared_distances = ((points - farthest_point) ** 2).sum(axis=1)
        min_squared_distances = np.minimum(min_squared_distances, squared_distances)
    return np.array(selected_points)


def _generate_regions(
    shape: tuple[int, ...], region_count: int, roughness: float, rng: np.random.Generator
) -> LabelArray:
    """Return the connected Voronoi cells of randomly warped pixel coordinates."""
    from scipy.spatial import KDTree

    pixel_count = math.prod(shape)
    region_width = (pixel_count / region_count) ** (1 / len(shape))
    warp_amplitude = roughness * region_width
    warped_axes = [
        coordinates + warp_amplitude * _generate_noise(shape, _WARP_EXPONENT, rng)
        for coordinates in np.indices(shape)
    ]
    warped_points = np.stack(warped_axes, axis=-1).reshape(pixel_count, -1)
    # The sites are positions of pixels, so that no cell is empty.
    candidate_count = min(pixel_count, region_count * _CANDIDATES_PER_POINT)
    candidate_indices = rng.choice(pixel_count, candidate_count, replace=False)
    sites = _sample_farthest_points(warped_points[candidate_indices], region_count)
    _, nearest_sites = KDTree(sites).query(warped_points)
    # Warping can disconnect a cell.
    largest_components = _keep_largest_components(np.reshape(nearest_sites, shape))
    return _label_components(_expand_labels(largest_components))


def _keep_largest_components(cells: NDArray[np.integer]) -> LabelArray:
    """Label the largest connected component of each cell, and set the other pixels to 0."""
    components = _label_components(cells)
    component_sizes = np.bincount(components.ravel())
    component_cells = np.zeros(len(component_sizes), np.intp)
    component_cells[components] = cells
    size_order = np.argsort(-component_sizes, kind="stable")
    _, first_ranks = np.unique(component_cells[size_order], return_index=True)
    return np.where(np.isin(components, size_order[first_ranks]), components, 0)


def _expand_labels(labels: LabelArray) -> LabelArray:
    """Dilate the regions through pixel faces until no pixel has label 0."""
    padded = np.pad(labels, 1, constant_values=-1)
    strides = np.array(padded.strides) // padded.itemsize
    neighbor_offsets = np.concatenate([strides, -strides])
    while len(unlabeled_indices := np.flatnonzero(padded == 0)):
        neighbor_labels = padded.flat[unlabeled_indices[:, None] + neighbor_offsets]
        padded.flat[unlabeled_indices] = neighbor_labels.max(axis=1).clip(0)
    return padded[(slice(1, -1),) * labels.ndim]


def _label_components(labels: NDArray[np.integer]) -> LabelArray:
    return connected_components(labels, connectivity=1, channel_axis=None)
