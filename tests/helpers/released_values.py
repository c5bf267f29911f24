"""Readers of the public attributes and method results of the objects in `released/objects`."""

from operator import attrgetter

import numpy as np
from scipy import sparse

POINTS = np.array([[0.0, 0.0], [4.0, 5.0], [9.0, 1.0]])

POINT_FIELDS = ["threshold", "recall", "precision", "f"]
REGION_FIELDS = ["ods", "ois", "threshold", "values", "images"]
BOUNDARY_FIELDS = [
    *["ods", "ois", "ap", "ois_recall", "ois_precision", "recall", "precision", "f", "curve"],
    *[f"best.{name}" for name in POINT_FIELDS],
]
BSDS_FIELDS = [
    *[f"boundary.{name}" for name in BOUNDARY_FIELDS],
    *[f"{score}.{name}" for score in ("covering", "pri", "vi") for name in REGION_FIELDS],
    *["covering.best", "covering.reverse", "thresholds"],
]


def read_attributes(instance, *names):
    return {name: attrgetter(name)(instance) for name in names}


def read_image(image, _):
    values = read_attributes(image, "array", "axes", "spacing", "mask", "color", "data_range")
    values |= read_attributes(image, "rescale", "transform", "crs", "unit", "nifti_header")
    values |= read_attributes(image, "shape", "channel_axis", "spatial_shape", "is_georeferenced")
    control_points = image.ground_control["gcps"]
    values["ground_control"] = [(gcp.row, gcp.col, gcp.x, gcp.y) for gcp in control_points]
    return values


def read_image_from_file(image, _):
    return {"array": np.asarray(image), "path": image.path.name}


def read_hierarchy(hierarchy, _):
    values = read_attributes(hierarchy, "shape", "n_leaves", "leaves", "merges", "levels")
    return values | {"cut": hierarchy.cut(3), "ucm": hierarchy.ucm()}


def read_pyramid(pyramid, image):
    return read_hierarchy(pyramid, image) | {
        "n_nodes": pyramid.n_nodes,
        "labels": pyramid.labels(-3),
        "nodes": pyramid.nodes(-3),
        "memberships": pyramid.memberships(-3),
        "volume": pyramid.statistics(-3)["volume"],
        "graph": pyramid.graph(-3),
        "interpolation": pyramid.interpolation(-3),
        "seeds": pyramid.seeds(-3),
        "salient_segments": pyramid.salient_segments(2),
    }


def read_segment(segment, _):
    return read_attributes(segment, "level", "node", "saliency", "volume")


def read_classified(classified, image):
    values = read_attributes(classified, "regions", "classes", "probabilities", "class_map")
    return values | read_pyramid(classified.pyramid, image)


def read_class_model(model, image):
    values = read_attributes(model, "classes", "depth", "parameters", "parameters.leaf_size")
    return values | {"class_map": model.with_depth(2).segment(image).class_map}


def read_blobs(blobs, _):
    values = read_attributes(blobs, "labels", "sizes", "centroids", "colors", "histograms")
    # Squared, because the square root amplifies rounding errors near 0.
    squared_distances = blobs.distances(blobs) ** 2
    return values | {"textures": blobs.textures, "len": len(blobs), "distances": squared_distances}


def read_local_texture(texture, _):
    return read_attributes(texture, "anisotropy", "polarity", "contrast", "scale")


def read_editor(editor, _):
    values = {"marks": editor.marks}
    values["after_undo"] = editor.undo().marks
    values["after_second_undo"] = editor.undo().marks
    values["after_stroke"] = editor.add_stroke([(2, 2), (2, 9)], 2, radius=1).marks
    return values


def read_live_wire(wire, _):
    values = read_attributes(wire, "outline", "anchors")
    values["cost_to"] = wire.cost_to((12, 3))
    values["path_to"] = wire.path_to((12, 3))
    values["mask"] = wire.mask()
    wire.undo()
    values["after_undo"] = wire.outline
    return values


def read_kmeans(model, _):
    values = read_attributes(model, "labels", "centers", "inertia", "n_iter", "converged")
    return values | {"predict": model.predict(POINTS)}


def read_gaussian_mixture(model, _):
    values = read_attributes(model, "labels", "weights", "means", "covariances", "n_iter")
    values |= read_attributes(model, "log_likelihood", "description_length", "converged")
    return values | {
        "predict": model.predict(POINTS),
        "ownerships": model.ownerships(POINTS),
        "log_density": model.log_density(POINTS),
    }


def read_mean_shift(model, _):
    return read_attributes(model, "labels", "modes", "densities") | {
        "density": model.density(POINTS),
        "trajectory_ends": [trajectory[-1] for trajectory in model.trajectories()],
    }


def read_cut(cut, _):
    return read_attributes(cut, "flow", "source_side")


def read_max_flow(graph, image):
    values = read_cut(graph.solve(), image)
    graph.set_terminals(0, source=0, sink=np.inf)
    updated = graph.solve()
    return values | {"updated_flow": updated.flow, "updated_source_side": updated.source_side}


def read_flow_problem(problem, _):
    return read_attributes(problem, "capacities", "source", "sink")


def read_shortest_paths(paths, _):
    return read_attributes(paths, "distances", "predecessors") | {"path_to": paths.path_to(3)}


def read_eigenpairs(eigenpairs, _):
    return read_attributes(eigenpairs, "values", "vectors")


def read_metric(metric, image):
    return {"matrix": metric.matrix, "transform": metric.transform(image).array}


def read_forest(forest, image):
    return read_attributes(forest, "scales", "classifier.n_estimators") | {
        "graph": forest.graph(image).data,
        "affinity": forest.affinity(image).sum(axis=1),
        "boundaries": forest.boundaries(image),
    }


def read_point(point, _):
    return read_attributes(point, *POINT_FIELDS)


def read_pair_scores(scores, _):
    values = read_attributes(scores, "precision", "recall", "f", "covering", "pri", "vi")
    return values | read_attributes(scores, "iou", "dice")


def read_superpixel_scores(scores, _):
    names = ["boundary_recall", "undersegmentation_error", "achievable_accuracy"]
    return read_attributes(scores, *names)


def read_class_scores(scores, _):
    return {"iou": list(scores.iou.items()), "mean": scores.mean}


def read_overlap_scores(scores, _):
    return read_attributes(scores, *REGION_FIELDS, "best")


def read_bsds_scores(scores, _):
    return read_attributes(scores, *BSDS_FIELDS) | {
        "image_f": [point.f for point in scores.boundary.images],
        "settings": repr(scores.settings),
        "setting": repr(scores.setting(scores.boundary.best.threshold)),
        "to_dict": scores.to_dict()["covering"]["values"],
    }


def read_sweep_scores(scores, image):
    values = read_attributes(scores, "names", "seconds", "overlap.best", "overlap.values")
    return values | read_bsds_scores(scores, image)


def read_sample(sample, _):
    return {"name": sample.name, "image": np.asarray(sample.image()), "truths": sample.truths()}


def read_voc_sample(sample, image):
    return read_sample(sample, image) | {"objects": sample.objects(), "classes": sample.classes()}


#: For each pickle's stem, its public type if it has one, and the function that reads it.
READERS = {
    "image": ("Image", read_image),
    "image_from_file": ("Image", read_image_from_file),
    "hierarchy": ("Hierarchy", read_hierarchy),
    "pyramid": ("Pyramid", read_pyramid),
    "segment": (None, read_segment),
    "classified": ("Classified", read_classified),
    "class_model": ("ClassModel", read_class_model),
    "blobs": ("Blobs", read_blobs),
    "local_texture": ("LocalTexture", read_local_texture),
    "graph_cut": ("GraphCut", read_editor),
    "grabcut": ("GrabCut", read_editor),
    "live_wire": ("LiveWire", read_live_wire),
    "kmeans": ("cluster.KMeans", read_kmeans),
    "gaussian_mixture": ("cluster.GaussianMixture", read_gaussian_mixture),
    "mean_shift": ("cluster.MeanShift", read_mean_shift),
    "cut": ("graph.Cut", read_cut),
    "max_flow_grid": ("graph.MaxFlow", read_max_flow),
    "max_flow_matrix": ("graph.MaxFlow", read_max_flow),
    "flow_problem": ("graph.FlowProblem", read_flow_problem),
    "shortest_paths": ("graph.ShortestPaths", read_shortest_paths),
    "eigenpairs": (None, read_eigenpairs),
    "metric": ("learn.Metric", read_metric),
    "forest": ("learn.Forest", read_forest),
    "point": ("evaluate.Point", read_point),
    "pair_scores": ("evaluate.PairScores", read_pair_scores),
    "superpixel_scores": ("evaluate.SuperpixelScores", read_superpixel_scores),
    "class_scores": ("evaluate.ClassScores", read_class_scores),
    "overlap_scores": ("evaluate.OverlapScores", read_overlap_scores),
    "bsds_scores": ("evaluate.BsdsScores", read_bsds_scores),
    "sweep_scores": ("evaluate.SweepScores", read_sweep_scores),
    "fractal_sample": ("evaluate.Sample", read_sample),
    "bsds_sample": ("evaluate.Sample", read_sample),
    "voc_sample": ("evaluate.Sample", read_voc_sample),
}


def read_values(name, instance, image):
    """Return the values of the object stored as `name`, as arrays with keys `name/value`."""
    _, reader = READERS[name]
    return {
        f"{name}/{key}": value.toarray() if sparse.issparse(value) else np.asarray(value)
        for key, value in reader(instance, image).items()
    }
