"""Rendering of segmentations, as uint8 RGB arrays with the spatial shape of the labels."""

from partita.plot._eigenvectors import eigenvectors
from partita.plot._pictures import mean_colors, outlines, picture

__all__ = ["eigenvectors", "mean_colors", "outlines", "picture"]
