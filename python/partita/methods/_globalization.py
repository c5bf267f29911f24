"""Spectral globalization of a boundary map (Arbeláez, Maire, Fowlkes and Malik, TPAMI 2011)."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from partita import _core, graph
from partita._input import Runner

type BoundaryMap = NDArray[np.float32]

#: The eigenproblem is solved on a downsampled grid, whose pixels are called cells.
_MAX_CELL_COUNT = 40_000
_EIGENVECTOR_COUNT = 16
_AFFINITY_RADIUS_CELLS = 3
_UNSHARP_MASK_SIGMA_CELLS = 1.5
#: The boundary strength that divides an affinity by e.
_BOUNDARY_SCALE = 0.025
#: The spectral gradient magnitude at which the spectral gain is 1.
_NEUTRAL_GRADIENT_MAGNITUDE = 40.0
#: The maximum deviation of the spectral gain from 1.
_MAX_GAIN_DEVIATION = 0.6
#: This fraction of the map's local mean is subtracted, and the compensation restores the scale.
_LOCAL_MEAN_FRACTION = 0.55
_LOCAL_MEAN_SIGMA_CELLS = 2.0
_LOCAL_MEAN_COMPENSATION = 2.0
_MAX_SPACING_RATIO = 1e9


def globalize_boundary_map(
    strength: BoundaryMap,
    is_valid: NDArray[np.bool_] | None,
    spacing: tuple[float, ...] | None,
    runner: Runner,
) -> BoundaryMap:
    """Strengthen the boundaries between large regions and weaken the others. Zeros stay zero."""
    pixel_spacing = np.array(spacing or [1.0] * strength.ndim)
    relative_spacing = pixel_spacing / pixel_spacing.min()
    coarse_shape = _compute_coarse_shape(strength.shape, relative_spacing)
    if not strength.any() or math.prod(coarse_shape) <= _EIGENVECTOR_COUNT:
        return strength

    cell_means = _compute_cell_means(strength, is_valid, coarse_shape)
    cell_strength = _core.spectral.apply_unsharp_mask(
        cell_means.ravel(),
        list(coarse_shape),
        _UNSHARP_MASK_SIGMA_CELLS,
        runner._replace(progress=None),
    ).clip(max=1)
    cell_spacing = relative_spacing * strength.shape / coarse_shape
    gradient = _compute_spectral_gradient(cell_strength, cell_spacing, runner)
    gain_increase = 2 * _MAX_GAIN_DEVIATION * gradient / (gradient + _NEUTRAL_GRADIENT_MAGNITUDE)
    cell_gain = (1 - _MAX_GAIN_DEVIATION + gain_increase).astype(np.float32)

    gain = _upsample_cells(cell_gain, strength.shape)
    smoothed_means = ndimage.gaussian_filter(cell_means, _LOCAL_MEAN_SIGMA_CELLS)
    local_mean = _upsample_cells(smoothed_means, strength.shape)
    ridges: BoundaryMap = np.maximum(strength - _LOCAL_MEAN_FRACTION * local_mean, 0)
    # The gain applies to the odds, so that the result stays in [0, 1].
    amplified_ridges: BoundaryMap = _LOCAL_MEAN_COMPENSATION * gain * ridges
    return amplified_ridges / (amplified_ridges + (1 - ridges))


def _compute_coarse_shape(
    shape: tuple[int, ...], relative_spacing: NDArray[np.float64]
) -> tuple[int, ...]:
    """Return the shape of a grid of near-square cells, at least 2 finest-axis pixels wide."""
    extents = np.minimum(relative_spacing, _MAX_SPACING_RATIO) * shape
    iteration = 0
    while True:
        cell_side = 2 * 1.05**iteration
        coarse_shape = np.minimum(np.ceil(extents / cell_side), shape)
        if coarse_shape.prod() <= _MAX_CELL_COUNT:
            return tuple(int(length) for length in coarse_shape)
        iteration += 1


def _compute_cell_means(
    strength: BoundaryMap, is_valid: NDArray[np.bool_] | None, coarse_shape: tuple[int, ...]
) -> BoundaryMap:
    """Return the mean of `strength` over the valid pixels of each cell.

    A cell without valid pixels copies the nearest other one, so contours stay closed at nodata.
    """
    sums = strength
    counts = np.broadcast_to(True, strength.shape) if is_valid is None else is_valid
    for axis, cell_count in reversed(list(enumerate(coarse_shape))):
        cell_starts = np.arange(cell_count) * strength.shape[axis] // cell_count
        sums = np.add.reduceat(sums, cell_starts, axis, np.float32)
        counts = np.add.reduceat(counts, cell_starts, axis, np.float32)
    nearest_valid_cell = tuple(
        ndimage.distance_transform_edt(counts == 0, return_distances=False, return_indices=True)
    )
    means: BoundaryMap = sums[nearest_valid_cell] / counts[nearest_valid_cell]
    return means


def _upsample_cells(cell_values: BoundaryMap, shape: tuple[int, ...]) -> BoundaryMap:
    """Interpolate `cell_values` linearly to `shape`."""
    zoom = np.divide(shape, cell_values.shape)
    return ndimage.zoom(cell_values, zoom, order=1, mode="nearest", grid_mode=True)


def _compute_spectral_gradient(
    cell_strength: BoundaryMap, cell_spacing: NDArray[np.float64], runner: Runner
) -> NDArray[np.float64]:
    """Return the gradient magnitude of the spectral embedding. It is about 1 on a constant map.

    The embedding divides each eigenvector by the square root of its eigenvalue.
    """
    nonsingleton_axes = np.flatnonzero(np.greater(cell_strength.shape, 1))
    spacing = (cell_spacing / cell_spacing[nonsingleton_axes].min()).clip(1, _MAX_SPACING_RATIO)
    affinity = graph.affinity(
        cell_strength,
        _AFFINITY_RADIUS_CELLS,
        boundaries=cell_strength,
        boundary_scale=_BOUNDARY_SCALE,
        channel_axis=None,
        spacing=spacing.tolist(),
        threads=runner.threads,
    )
    eigenvalues, eigenvectors = graph.eigenvectors(affinity, _EIGENVECTOR_COUNT, **runner._asdict())
    embedding = eigenvectors[:, 1:] / np.sqrt(eigenvalues[1:].clip(1e-12))
    embedding = embedding.astype(np.float32).reshape(*cell_strength.shape, -1)
    squared_gradient = np.zeros(cell_strength.shape)
    for axis in nonsingleton_axes:
        derivatives = np.gradient(embedding, spacing[axis], axis=int(axis))
        squared_gradient += np.einsum("...k,...k", derivatives, derivatives)
    # The eigenvectors have unit norm over the graph, so this factor cancels the graph's size.
    magnitude: NDArray[np.float64] = np.sqrt(
        squared_gradient * affinity.nnz * _AFFINITY_RADIUS_CELLS**2 / (16 * _EIGENVECTOR_COUNT)
    )
    return magnitude
