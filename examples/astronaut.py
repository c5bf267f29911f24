"""Render the README's figure from a public-domain NASA photograph in scikit-image's data."""

import numpy as np
import skimage.data

import partita as pt

image = skimage.data.astronaut()
labels = pt.segment(image)
inverted_boundaries = np.uint8(255 * (1 - pt.boundaries(image)))
panels = [
    np.dstack([inverted_boundaries] * 3),
    pt.plot.outlines(labels, image, line_width=2),
    pt.plot.mean_colors(labels, image),
]
pt.io.write_picture("astronaut.jpg", np.hstack(panels))
