"""Render the weighted aggregation pyramid of an image, and list its most salient segments.

Usage: python swa_pyramid.py [IMAGE]
"""

import sys

import numpy as np

import partita as pt


def create_disk_image():
    """Return a noisy image of disks with different radii."""
    rng = np.random.default_rng(0)
    y, x = np.indices((240, 320))
    image = np.full((240, 320, 3), 90.0)
    for radius in (70, 45, 30, 20, 12, 7):
        row, column = rng.uniform(radius, np.subtract(y.shape, radius))
        image[np.hypot(y - row, x - column) < radius] = rng.uniform(0, 255, 3)
    return rng.normal(image, 12).clip(0, 255).astype(np.uint8)


image = pt.io.read(sys.argv[1]) if len(sys.argv) > 1 else create_disk_image()
pyramid = pt.swa(image)
for level, node, saliency, volume in pyramid.salient_segments(6):
    centroid = pyramid.statistics(level)["centroid"][node].round()
    print(f"level {level:2}: {volume:8.0f} pixels around {centroid}, saliency {saliency:.1e}")
pt.io.write_picture("swa_pyramid.png", pyramid.picture())
print("Wrote swa_pyramid.png")
