"""Render the montage of docs/choosing.md: each method on scenes that are hard for some of them.

The photograph is NASA's, in the public domain, and comes with scikit-image. The other scenes are
synthetic. For your own image, use `partita compare`.
"""

import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageFont

import partita as pt

TILE_SIDE_PIXELS = 160
TILE_STRIDE_PIXELS = TILE_SIDE_PIXELS + 4
TITLE_HEIGHT_PIXELS = 22

METHODS = {
    "segment": lambda image, _: pt.segment(image),
    "felzenszwalb": lambda image, _: pt.felzenszwalb(image),
    "mean_shift": lambda image, _: pt.mean_shift(image),
    "potts": lambda image, _: pt.potts(image),
    "kmeans, 2 classes": lambda image, _: pt.kmeans(image, 2),
    "normalized_cut, n": pt.normalized_cut,
    "swa, cut at n": lambda image, region_count: pt.swa(image).cut(region_count),
}


def create_scenes():
    """Return each scene's image, and its region count for the methods that require one."""
    y, x = np.indices((TILE_SIDE_PIXELS, TILE_SIDE_PIXELS))
    disk = np.hypot(y - 80, x - 80) < 40
    dots = np.hypot(y % 16 - 8, x % 16 - 8) < 4
    noise = np.random.default_rng(0).normal(size=disk.shape)
    synthetic_scenes = {
        "shading": (20 + 1.1 * x + 40 * disk + 2 * noise, 2),
        "open outline": (110 + 1.2 * np.clip(115 - x, 0, 80) * disk + 2 * noise, 2),
        "noise": (100 + 50 * disk + 25 * noise, 2),
        "stripes": (128 + 60 * np.sin(1.2 * np.where(disk, x, y)) + 3 * noise, 2),
        "specks": (60 + 120 * dots + 5 * noise, 101),
    }
    scenes = {"photo": (skimage.data.astronaut()[:320:2, 64:384:2], 8)}
    for name, (intensities, region_count) in synthetic_scenes.items():
        scenes[name] = (np.uint8(intensities.clip(0, 255)), region_count)
    return scenes


scenes = create_scenes()
width = (len(METHODS) + 1) * TILE_STRIDE_PIXELS
height = len(scenes) * TILE_STRIDE_PIXELS + TITLE_HEIGHT_PIXELS
montage = Image.new("RGB", (width, height), "white")
draw = ImageDraw.Draw(montage)
font = ImageFont.load_default(15)
for column, name in enumerate(METHODS, 1):
    draw.text((column * TILE_STRIDE_PIXELS, 2), name, "black", font)
for row, (name, (image, region_count)) in enumerate(scenes.items()):
    top = TITLE_HEIGHT_PIXELS + row * TILE_STRIDE_PIXELS
    tiles = [pt.plot.outlines(method(image, region_count), image) for method in METHODS.values()]
    for column, tile in enumerate([pt.plot.picture(image), *tiles]):
        montage.paste(Image.fromarray(tile), (column * TILE_STRIDE_PIXELS, top))
    draw.rectangle((0, top, TILE_SIDE_PIXELS - 1, top + TITLE_HEIGHT_PIXELS - 3), "white")
    draw.text((2, top), f"{name}, n = {region_count}", "black", font)
# `write_picture` has no JPEG quality setting, and the file must be small.
with pt.io.atomic("choosing.jpg") as temporary_path:
    montage.save(temporary_path, quality=60, optimize=True, progressive=True)
