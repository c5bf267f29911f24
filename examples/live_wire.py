"""Trace an object's contour through a few anchor points, and write live_wire.png.

Usage: python live_wire.py [PHOTO ROW,COLUMN ROW,COLUMN ROW,COLUMN ...]
"""

import sys

import numpy as np

import partita as pt


def create_flower_scene():
    """Return a noisy shape with five petals, and an anchor near each tip and each notch."""
    y, x = np.ogrid[-200:200, -200:200]
    is_flower = np.hypot(y, x) < 130 + 35 * np.cos(5 * np.arctan2(y, x))
    colors = np.where(is_flower[..., None], [200, 110, 140], [70, 120, 70])
    image = np.random.default_rng(0).normal(colors, 15).clip(0, 255).astype(np.uint8)
    angles = np.arange(10) * np.pi / 5
    radii = np.tile([168, 92], 5)
    anchors = 200 + np.column_stack([radii * np.sin(angles), radii * np.cos(angles)])
    return image, anchors


def main(arguments):
    if arguments:
        image = pt.io.read(arguments[0])
        anchors = [tuple(map(float, argument.split(","))) for argument in arguments[1:]]
    else:
        image, anchors = create_flower_scene()
    wire = pt.LiveWire(image, snap=5)
    for anchor in anchors:
        wire.anchor(anchor)
    polygon = wire.close()
    mask = wire.mask()
    pt.io.write_picture("live_wire.png", pt.plot.outlines(mask + 1, image))
    print(f"{len(polygon)} vertices enclose {mask.sum()} pixels: see live_wire.png")


if __name__ == "__main__":
    main(sys.argv[1:])
