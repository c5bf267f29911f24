"""The napari plugin. Its modules need the `viewer` extra, and napari imports them on demand."""
