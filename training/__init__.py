"""Training of the boundary network. See ``python -m training --help``."""
