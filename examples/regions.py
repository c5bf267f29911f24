"""Convert labels to a table of region statistics and to polygons.

Usage: python regions.py [IMAGE]

Writes regions.csv, regions.geojson, regions-coco.json, and regions.png, which shows the exact
polygons beside the simplified ones.
"""

import sys

import numpy as np
import PIL.Image
import PIL.ImageDraw
import shapely

import partita as pt

if len(sys.argv) > 1:
    image = pt.io.read(sys.argv[1])
else:
    pixels, _ = pt.evaluate.fractal(contrast=0.8)
    image = pt.Image(np.atleast_3d(pixels), "YXC")

labels = pt.regions.merge(pt.felzenszwalb(image, scale=50), image, n_segments=40)
table = pt.regions.statistics(labels, image)
pt.regions.write_csv("regions.csv", table, like=image)
pt.regions.write_geojson("regions.geojson", labels, like=image, properties=table, simplify=1.5)
pt.regions.write_coco("regions-coco.json", labels, like=image)

scale_factor = max(1, 1000 // max(labels.shape))
upsampled_image = pt.plot.picture(image).repeat(scale_factor, 0).repeat(scale_factor, 1)
panels = []
for tolerance in (0, 1.5):
    polygons = list(pt.regions.polygons(labels, simplify=tolerance).values())
    print(f"simplify={tolerance}: {shapely.get_num_coordinates(polygons).sum()} vertices")
    panel = PIL.Image.fromarray(upsampled_image)
    for ring in shapely.get_rings(shapely.get_parts(polygons)):
        vertices = scale_factor * shapely.get_coordinates(ring)
        PIL.ImageDraw.Draw(panel).line(vertices.ravel().tolist(), fill="yellow")
    panels.append(np.asarray(panel))
pt.io.write_picture("regions.png", np.hstack(panels), like=image)
