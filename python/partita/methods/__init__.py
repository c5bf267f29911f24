"""The segmentation methods, one per module. `partita` exports all of them."""
