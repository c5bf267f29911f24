"""Fast classical image segmentation for photos, rasters, volumes and video."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from partita._class_map import ClassMap
from partita._core import __version__
from partita._features import features
from partita._hierarchy import Hierarchy
from partita._image import Image
from partita.methods._pyramid import Pyramid
from partita.methods.blobworld import Blobs, LocalTexture, blobs, blobworld, local_texture
from partita.methods.boundaries import boundaries
from partita.methods.class_model import Classified, ClassModel
from partita.methods.connected_components import connected_components
from partita.methods.contour_hierarchy import contour_hierarchy
from partita.methods.edison import edison
from partita.methods.felzenszwalb import felzenszwalb
from partita.methods.felzenszwalb_hierarchy import felzenszwalb_hierarchy
from partita.methods.gaussian_mixture import gaussian_mixture, ownerships
from partita.methods.grabcut import GrabCut, grabcut, matte
from partita.methods.graph_cut import GraphCut, graph_cut
from partita.methods.kmeans import kmeans
from partita.methods.live_wire import LiveWire
from partita.methods.mean_shift import mean_shift, mean_shift_filter
from partita.methods.mrf import mrf_labels, mrf_labels_energy, mrf_restore, mrf_restore_energy
from partita.methods.mumford_shah import (
    edge_regions,
    mumford_shah,
    mumford_shah_energy,
    total_variation,
    total_variation_energy,
)
from partita.methods.normalized_cut import normalized_cut
from partita.methods.potts import potts, potts_1d, potts_1d_energy, potts_energy, potts_fit
from partita.methods.segment import segment
from partita.methods.single_linkage import single_linkage
from partita.methods.slic import slic
from partita.methods.spectral_min_cut import spectral_min_cut
from partita.methods.swa import swa
from partita.methods.watershed import watershed

if TYPE_CHECKING:
    from partita import cluster, evaluate, graph, io, learn, plot, regions, tiled, video

__all__ = [
    "Blobs",
    "ClassMap",
    "ClassModel",
    "Classified",
    "GrabCut",
    "GraphCut",
    "Hierarchy",
    "Image",
    "LiveWire",
    "LocalTexture",
    "Pyramid",
    "__version__",
    "blobs",
    "blobworld",
    "boundaries",
    "cluster",
    "connected_components",
    "contour_hierarchy",
    "edge_regions",
    "edison",
    "evaluate",
    "features",
    "felzenszwalb",
    "felzenszwalb_hierarchy",
    "gaussian_mixture",
    "grabcut",
    "graph",
    "graph_cut",
    "io",
    "kmeans",
    "learn",
    "local_texture",
    "matte",
    "mean_shift",
    "mean_shift_filter",
    "mrf_labels",
    "mrf_labels_energy",
    "mrf_restore",
    "mrf_restore_energy",
    "mumford_shah",
    "mumford_shah_energy",
    "normalized_cut",
    "ownerships",
    "plot",
    "potts",
    "potts_1d",
    "potts_1d_energy",
    "potts_energy",
    "potts_fit",
    "regions",
    "segment",
    "single_linkage",
    "slic",
    "spectral_min_cut",
    "swa",
    "tiled",
    "total_variation",
    "total_variation_energy",
    "video",
    "watershed",
]


def __getattr__(name: str) -> ModuleType:
    # Only submodules get here. They load on first use, which keeps `import partita` quick.
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
