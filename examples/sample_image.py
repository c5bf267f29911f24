"""Write a synthetic image to segment.

Usage: python sample_image.py [FILE]
"""

import sys

import partita as pt

output_path = sys.argv[1] if len(sys.argv) > 1 else "sample.png"
image, _ = pt.evaluate.fractal((360, 480), 9, contrast=0.8, shading=0.04, seed=3)
pt.io.write_picture(output_path, image)
