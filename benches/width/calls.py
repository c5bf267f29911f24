"""For each public function, a factory that binds its arguments. Only the bound call is timed."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter

import numpy as np

import partita as pt
from benches.width.scenes import Scene
from partita.methods.registry import METHODS

type Call = Callable[[], object]


def _bind_live_wire(scene: Scene) -> Call:
    def trace_path() -> object:
        wire = pt.LiveWire(scene.image)
        wire.anchor(scene.endpoints[0])
        return wire.path_to(scene.endpoints[1])

    return trace_path


def _bind_class_model(scene: Scene) -> Call:
    return lambda: pt.ClassModel.fit([scene.image], [scene.ground_truth % 3]).segment(scene.image)


def _bind_hierarchy_cut(scene: Scene) -> Call:
    return partial(scene.hierarchy.cut, n_segments=min(20, int(scene.hierarchy.leaves.max())))


#: Each function's arguments: a string names an attribute of the scene, and any other is a literal.
_ARGUMENTS: dict[str, tuple] = {
    "blobs": ("image",),
    "boundaries": ("image",),
    "features": ("image",),
    "grabcut": ("image", "box"),
    "graph_cut": ("image", "seeds"),
    "local_texture": ("image",),
    "matte": ("image", "foreground_mask"),
    "mean_shift_filter": ("image",),
    "mrf_labels": ("unary",),
    "mrf_restore": ("image",),
    "mrf_restore_energy": ("image", "image"),
    "mumford_shah": ("image",),
    "mumford_shah_energy": ("image", "image"),
    "ownerships": ("image",),
    "potts_energy": ("image", "image"),
    "potts_fit": ("image",),
    "total_variation": ("image",),
    "total_variation_energy": ("image", "image"),
    "cluster.gaussian_mixture": ("points", 5),
    "cluster.kmeans": ("points", 5),
    "evaluate.boundary_map": ("labels",),
    "evaluate.compactness": ("labels",),
    "evaluate.dice": ("foreground_mask", "valid_mask"),
    "evaluate.explained_variation": ("labels", "image"),
    "evaluate.fractal": ("shape",),
    "evaluate.iou": ("foreground_mask", "valid_mask"),
    "evaluate.scores": ("labels", "ground_truth"),
    "evaluate.superpixel_scores": ("labels", "ground_truth"),
    "graph.affinity": ("image",),
    "graph.alpha_expansion": ("unary", 1 - np.eye(4)),
    "graph.dncuts": ("affinity", 8, "shape"),
    "graph.eigenvectors": ("affinity", 8),
    "graph.felzenszwalb": ("cost_graph",),
    "graph.laplacian": ("affinity",),
    "graph.minimum_spanning_tree": ("cost_graph",),
    "graph.normalized_cut": ("affinity", 8),
    "graph.normalized_cut_value": ("affinity", "labels"),
    "graph.shortest_paths": ("cost_graph", 0),
    "io.read": ("tiff_path",),
    "plot.mean_colors": ("labels", "image"),
    "plot.outlines": ("labels", "image"),
    "plot.picture": ("image",),
    "regions.adjacency": ("labels",),
    "regions.coco": ("labels",),
    "regions.polygons": ("labels",),
    "regions.statistics": ("labels", "image"),
    "video.hierarchy": ("clip",),
    "video.supervoxels": ("clip",),
}


def _bind_function(name: str, scene: Scene) -> Call:
    arguments = [
        getattr(scene, item) if isinstance(item, str) else item for item in _ARGUMENTS[name]
    ]
    return partial(attrgetter(name)(pt), *arguments)


def _bind_method(name: str, scene: Scene) -> Call:
    return partial(METHODS[name].function, scene.image, **METHODS[name].required_values)


def _estimate_bandwidth(scene: Scene) -> float:
    return max(float(np.linalg.norm(scene.points[::50].std(axis=0))) / 4, 1)


CALL_FACTORIES: dict[str, Callable[[Scene], Call]] = {
    **{name: partial(_bind_method, name) for name in METHODS},
    **{name: partial(_bind_function, name) for name in _ARGUMENTS},
    "ClassModel": _bind_class_model,
    "Hierarchy.cut": _bind_hierarchy_cut,
    "Hierarchy.ucm": lambda scene: scene.hierarchy.ucm,
    "LiveWire": _bind_live_wire,
    "edge_regions": lambda scene: partial(
        pt.edge_regions, scene.image, pt.evaluate.boundary_map(scene.ground_truth)
    ),
    "mrf_labels_energy": lambda scene: partial(
        pt.mrf_labels_energy, scene.unary, scene.ground_truth % 4
    ),
    "potts_1d": lambda scene: partial(pt.potts_1d, scene.gray.ravel(), 6500),
    "potts_1d_energy": lambda scene: partial(
        pt.potts_1d_energy, scene.gray.ravel(), scene.gray.ravel(), 1
    ),
    "cluster.mean_shift": lambda scene: partial(
        pt.cluster.mean_shift, scene.points, _estimate_bandwidth(scene)
    ),
    "evaluate.best_overlap": lambda scene: partial(
        pt.evaluate.best_overlap, [scene.hierarchy], [scene.ground_truth]
    ),
    "evaluate.bsds": lambda scene: partial(
        pt.evaluate.bsds, [scene.hierarchy], [[scene.ground_truth]]
    ),
    "evaluate.class_iou": lambda scene: partial(
        pt.evaluate.class_iou, [scene.labels % 9], [scene.ground_truth]
    ),
    "evaluate.human_agreement": lambda scene: partial(
        pt.evaluate.human_agreement, [[scene.ground_truth, scene.labels]]
    ),
    "graph.grid_max_flow": lambda scene: partial(pt.graph.grid_max_flow, *scene.flow_problem),
    "graph.max_flow": lambda scene: partial(
        pt.graph.max_flow, scene.cost_graph, 0, scene.cost_graph.shape[0] - 1
    ),
    "io.write": lambda scene: partial(pt.io.write, scene.directory / "labels.tif", scene.labels),
    "io.write_picture": lambda scene: partial(
        pt.io.write_picture, scene.directory / "picture.tif", pt.plot.picture(scene.image)
    ),
    "learn.forest": lambda scene: partial(pt.learn.forest, [scene.image], [scene.ground_truth]),
    "learn.itml": lambda scene: partial(pt.learn.itml, [scene.image], [scene.ground_truth]),
    "learn.lmnn": lambda scene: partial(pt.learn.lmnn, [scene.image], [scene.ground_truth]),
    "regions.merge": lambda scene: partial(
        pt.regions.merge, scene.labels, scene.image, n_segments=2
    ),
    "regions.remove_small": lambda scene: partial(
        pt.regions.remove_small, scene.labels, min_size=300
    ),
    "regions.write_coco": lambda scene: partial(
        pt.regions.write_coco, scene.directory / "a.json", scene.labels
    ),
    "regions.write_csv": lambda scene: partial(
        pt.regions.write_csv,
        scene.directory / "a.csv",
        pt.regions.statistics(scene.labels, scene.image),
    ),
    "regions.write_geojson": lambda scene: partial(
        pt.regions.write_geojson, scene.directory / "a.geojson", scene.labels
    ),
    "tiled.segment": lambda scene: lambda: pt.tiled.segment(scene.image, "felzenszwalb").compute(),
    "video.optical_flow": lambda scene: partial(
        pt.video.optical_flow, scene.gray, np.roll(scene.gray, 2, -1)
    ),
    "video.stream": lambda scene: lambda: list(pt.video.stream(scene.clip)),
}
