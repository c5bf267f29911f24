"""Region measurements."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from partita import _core
from partita._image import Image
from partita._input import ImageLike
from partita._keywords import ImageOptions, takes_image
from partita.regions._input import prepare_labels

type Table = dict[str, NDArray[np.integer | np.floating]]

#: In the order in which the Rust extension returns them.
_AXIS_STATISTICS = ("centroid", "start", "stop")
_CHANNEL_STATISTICS = ("mean", "std", "min", "max")


@takes_image
def statistics(
    labels: ImageLike,
    image: ImageLike | None = None,
    *,
    band_names: Sequence[str] | None = None,
    **options: Unpack[ImageOptions],
) -> Table:
    """Measure the size, position and intensity statistics of every region.

    Sizes are in the units of `spacing`. Intensities are not rescaled, so `data_range` and `color`
    have no effect. A pixel that is nodata in the image belongs to no region.

    Parameters
    ----------
    labels : array_like of int or Image, shape ([Z,] Y, X)
        The label map, with 0 for nodata.
    image : array_like or Image, shape ([Z,] Y, X[, C]), optional
        An image with any number of channels. An `Image` also provides its mask, spacing and
        transform.
    band_names : sequence of str, optional
        A name for each channel, which replaces its index in the column names.

    Returns
    -------
    table : dict of str to ndarray, shape (N,)
        Columns that `pandas.DataFrame` accepts, with one row for each region in ascending order
        of label.

        - ``label``, ``pixels``, and ``area``, which is the volume in 3-D.
        - ``perimeter``, or ``surface`` in 3-D: measured along pixel edges, including holes.
        - ``centroid_0``, ...: the mean index along each axis, multiplied by its spacing.
        - ``start_0``, ``stop_0``, ...: the bounding box, as slice indices.
        - ``world_x``, ``world_y``, ``world_z``: the centroid, if the image has a transform.
        - ``mean``, ``std``, ``min``, ``max``, or ``mean_0``, ... for several channels.

    Raises
    ------
    ValueError
        If `labels` does not hold integers, the spatial shapes differ, or `band_names` does not
        have one distinct name for each channel.

    See Also
    --------
    write_csv, write_geojson : Write the table to a file.

    Notes
    -----
    All columns are computed in one pass, in time linear in the number of samples.

    Examples
    --------
    >>> import partita as pt
    >>> table = pt.regions.statistics([[4, 4, 9]], [[10, 20, 5]], spacing=(2, 2))
    >>> table["label"], table["area"], table["mean"]
    (array([4, 9]), array([8., 4.]), array([15.,  5.]))
    """
    source = prepare_labels(labels, image, **options)
    ndim = source.ids.ndim
    channel_count = 0 if source.image is None else source.image.bands
    suffixes = _get_column_suffixes(band_names, channel_count)
    measurements = _core.regions.compute_statistics(source)
    region_ids, pixel_counts, (areas, perimeters), axis_columns, channel_columns = measurements

    table: Table = {"label": region_ids - source.id_offset, "pixels": pixel_counts, "area": areas}
    table["perimeter" if ndim == 2 else "surface"] = perimeters
    for index, name in enumerate(_AXIS_STATISTICS):
        for axis, columns in enumerate(axis_columns):
            table[f"{name}_{axis}"] = columns[index]

    transform = _get_first_transform(image, labels)
    if transform is not None:
        spacing = source.spacing or (1.0,) * ndim
        centroids = [centroid for centroid, _, _ in axis_columns]
        table |= _compute_world_centroids(centroids, transform, spacing)
        table["area"] = areas * _compute_shear_factor(transform[:-1, :ndim], spacing)

    for index, name in enumerate(_CHANNEL_STATISTICS):
        for suffix, values in zip(suffixes, channel_columns, strict=True):
            table[name + suffix] = values[index]
    return table


def _get_column_suffixes(band_names: Sequence[str] | None, channel_count: int) -> list[str]:
    if band_names is None:
        return [""] if channel_count == 1 else [f"_{index}" for index in range(channel_count)]
    suffixes = [f"_{name}" for name in band_names]
    if isinstance(band_names, str) or not len(suffixes) == len(set(suffixes)) == channel_count:
        raise ValueError(f"band_names must be {channel_count} distinct names, got {band_names!r}")
    return suffixes


def _get_first_transform(*images: ImageLike | None) -> NDArray[np.float64] | None:
    for image in images:
        if isinstance(image, Image) and image.transform is not None:
            return np.asarray(image.transform, float)
    return None


def _compute_world_centroids(
    centroids: list[NDArray[np.float64]], transform: NDArray[np.float64], spacing: Sequence[float]
) -> dict[str, NDArray[Any]]:
    """Return the world coordinates of `centroids`, which are in the units of `spacing`."""
    columns = {}
    for name, row in zip("xyz", transform[:-1], strict=False):
        terms = (row[axis] / spacing[axis] * centroid for axis, centroid in enumerate(centroids))
        columns[f"world_{name}"] = sum(terms, start=row[-1])
    return columns


def _compute_shear_factor(basis_vectors: NDArray[np.float64], spacing: Sequence[float]) -> float:
    """Return a pixel's area divided by the product of its side lengths.

    The factor is 1 if `spacing` overrides the lengths of the columns of `basis_vectors`.
    """
    side_lengths = np.linalg.norm(basis_vectors, axis=0)
    if not np.allclose(side_lengths, spacing, atol=0):
        return 1.0
    unit_vectors = basis_vectors / side_lengths
    factor = float(np.sqrt(abs(np.linalg.det(unit_vectors.T @ unit_vectors))))
    return 1.0 if abs(factor - 1) < 1e-12 else factor
