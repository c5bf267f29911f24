"""Extract the object at the center of a photo, from a box and from scribbles.

Usage: python guided.py [PHOTO]
"""

import sys

import numpy as np

import partita as pt

if len(sys.argv) > 1:
    photo = pt.plot.picture(pt.io.read(sys.argv[1]))
else:
    y, x = np.ogrid[-150:150, -200:200]
    is_flower = np.hypot(y, x) < 85 + 25 * np.cos(7 * np.arctan2(y, x))
    colors = np.where(is_flower[..., None], [210, 170, 60], [60, 120, 70])
    photo = np.random.default_rng(0).normal(colors, 15).clip(0, 255).astype(np.uint8)
shape = np.array(photo.shape[:2])

grabcut = pt.GrabCut(photo, box=(*shape * 0.1, *shape * 0.9))
alpha = np.rint(255 * grabcut.alpha()).astype(np.uint8)
pt.io.write_picture("guided-box.png", np.dstack([photo, alpha]))

graph_cut = pt.GraphCut(photo)
graph_cut.add_stroke(shape * [(0.4, 0.5), (0.6, 0.5)], 1)
graph_cut.add_stroke(shape * [(0.9, 0.05), (0.05, 0.05), (0.05, 0.95), (0.9, 0.95)], 2)
pt.io.write_picture("guided-strokes.png", pt.plot.outlines(graph_cut.labels, photo))
print("Wrote guided-box.png and guided-strokes.png")
