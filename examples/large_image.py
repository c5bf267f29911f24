"""Segment a raster from file to file, without loading it into memory.

Usage: python large_image.py [IMAGE.zarr | IMAGE.tif]
"""

import sys

import dask.array as da
import numpy as np
import zarr

import partita as pt


def write_sample_raster(path):
    """Write a noisy grid of regions with sinusoidal boundaries, one chunk at a time."""
    y, x = da.indices((1200, 1500), chunks=500)
    cell_rows = (y + 40 * np.sin(x / 90)) // 170
    cell_columns = (x + 60 * np.sin(y / 130)) // 230
    intensities = (7 * cell_rows + 3 * cell_columns) % 11 * 20 + 25
    noise = da.random.default_rng(0).normal(0, 4, intensities.shape, chunks=500)
    (intensities + noise).astype(np.uint8).to_zarr(path, mode="w")


if len(sys.argv) > 1:
    path = sys.argv[1]
else:
    path = "fields.zarr"
    write_sample_raster(path)

region_count = pt.tiled.segment_to("labels.zarr", path, "felzenszwalb", min_size=500, tile=512)
labels = zarr.open_array("labels.zarr", mode="r")
print(f"{region_count} regions in labels.zarr, with shape {labels.shape} and dtype {labels.dtype}")
