"""Denoise and segment an image jointly.

Usage: python piecewise.py [IMAGE]

Writes piecewise.png: the image and its Potts fit, above its Mumford-Shah fit and regions.
"""

import sys

import numpy as np

import partita as pt

if len(sys.argv) > 1:
    image = pt.plot.picture(pt.io.read(sys.argv[1]))
else:
    clean_image, _ = pt.evaluate.fractal(contrast=0.8, shading=0.03)
    noise = np.random.default_rng(0).normal(0, 15, clean_image.shape)
    image = np.uint8(np.clip(clean_image + noise, 0, 255))

piecewise_constant, _ = pt.potts_fit(image, gamma=0.25)
piecewise_smooth, edges = pt.mumford_shah(image)
overlay = pt.plot.outlines(pt.edge_regions(piecewise_smooth, edges), image)

top_row = np.hstack([image, piecewise_constant])
bottom_row = np.hstack([piecewise_smooth, overlay])
montage = np.vstack([top_row, bottom_row])
pt.io.write_picture("piecewise.png", np.uint8(montage.round().clip(0, 255)))
