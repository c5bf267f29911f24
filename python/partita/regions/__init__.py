"""Region measurements, the region adjacency graph, merging, polygons and their file formats.

A region is the set of pixels with the same nonzero label. Labels can have any integer dtype and
need not be consecutive, and regions need not be connected. Results list the regions in ascending
order of label.
"""

from partita.regions._coco import coco, write_coco
from partita.regions._csv import write_csv
from partita.regions._geojson import write_geojson
from partita.regions._graph import adjacency, merge, remove_small
from partita.regions._polygons import polygons
from partita.regions._statistics import statistics

__all__ = [
    "adjacency",
    "coco",
    "merge",
    "polygons",
    "remove_small",
    "statistics",
    "write_coco",
    "write_csv",
    "write_geojson",
]
