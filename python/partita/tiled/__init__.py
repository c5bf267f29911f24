"""Segment rasters and volumes that are larger than memory, in overlapping tiles."""

from partita.tiled._plans import METHODS
from partita.tiled._segment import segment, segment_to

__all__ = ["METHODS", "segment", "segment_to"]
