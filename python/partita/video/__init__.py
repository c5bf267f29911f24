"""Video segmentation into supervoxels, which are spatiotemporal regions."""

from partita.video._motion import optical_flow
from partita.video._supervoxels import hierarchy, stream, supervoxels

__all__ = ["hierarchy", "optical_flow", "stream", "supervoxels"]
