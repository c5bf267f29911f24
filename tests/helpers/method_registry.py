"""The registry of every function that takes an image, with the contract suite's call to each."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np
from scipy import ndimage, sparse

import partita as pt
from helpers.synthetic_images import make_voronoi_image
from partita.methods.registry import METHODS


@dataclass
class MethodCase:
    """A call to one or more public functions, and the parts of the contract that apply to it."""

    #: The comma-separated public names that the case covers.
    name: str
    #: Takes the image, its spatial shape (for positioning seeds) and the shared keywords.
    run: Callable
    #: Clustering and seeded methods do not guarantee connected regions.
    has_connected_regions: bool = True
    #: Labels are 1 to n in raster order. Seeded methods keep the user's labels instead.
    has_sequential_labels: bool = True
    #: If False, the result is a flat array of other values.
    returns_labels: bool = True
    #: The result is in the units of the image's values.
    has_image_units: bool = False
    #: The case makes several calls, and each reports progress from 0.
    restarts_progress: bool = False
    #: The supported numbers of spatial axes.
    ndims: tuple[int, ...] = (2, 3)
    #: The minimum length of a spatial axis for which the call is meaningful.
    min_axis_length: int = 1
    #: For a marker's name, why the tests with that marker do not apply.
    waived: Mapping[str, str] = field(default_factory=dict)
    #: For a marker's name, the defect that makes the tests with that marker fail.
    expected_failures: Mapping[str, str] = field(default_factory=dict)

    def adapt_shape(self, shape):
        """Return the supported spatial shape that is closest to `shape`."""
        ndim = len(shape) if len(shape) in self.ndims else self.ndims[0]
        volume_shape = (3, *shape)
        return tuple(max(length, self.min_axis_length) for length in volume_shape[-ndim:])


def flatten_result(result):
    """Return all values of a result as a 1-D float array."""
    if isinstance(result, pt.Image):
        result = result.array
    elif sparse.issparse(result):
        result = result.indptr, result.indices, result.data
    elif dataclasses.is_dataclass(result):
        result = dataclasses.astuple(result)
    elif isinstance(result, dict):
        result = tuple(result.values())
    if isinstance(result, tuple):
        return np.concatenate([flatten_result(item) for item in result])
    return np.ravel(result).astype(float)


def make_block_labels(shape):
    """Return labels from 1 for a grid of blocks with sides of 4 pixels."""
    block_indices = np.indices(shape) // 4
    return 1 + np.ravel_multi_index(block_indices, [length // 4 + 1 for length in shape])


def make_half_labels(shape):
    """Return label 1 for the left half and label 2 for the right half."""
    return 1 + (np.indices(shape)[-1] >= shape[-1] // 2)


def make_central_box(shape):
    starts = [length // 5 for length in shape]
    stops = [length - length // 5 for length in shape]
    return (*starts, *stops)


def make_scattered_markers(shape):
    markers = np.zeros(shape, int)
    marker_count = len(markers.flat[::97])
    markers.flat[::97] = 3 + np.arange(marker_count)
    return markers


def make_seeds(shape):
    """Return 12 seeds of three labels, which is enough for some to be on valid pixels."""
    seeds = np.zeros(shape, int)
    seeds.flat[np.linspace(0, seeds.size - 1, 12, dtype=int)] = np.repeat([3, 7, 9], 4)
    return seeds


def select_reachable_pixels(valid, count):
    """Return `count` coordinates in the largest connected component of `valid`, if it has one."""
    if not valid.any():
        return []
    components, _ = ndimage.label(valid)
    largest_component = np.bincount(components[valid]).argmax()
    coordinates = np.argwhere(components == largest_component)
    return coordinates[np.linspace(0, len(coordinates) - 1, count, dtype=int)]


def pass_image(image, shape):
    return (image,)


def pass_image_twice(image, shape):
    return image, image


def pass_blocks_and_image(image, shape):
    return make_block_labels(shape), image


def bind_function(name, get_arguments=pass_image, **parameters):
    """Return a `MethodCase.run` that calls a public function with the given arguments."""
    function = attrgetter(name)(pt)

    def run_function(image, shape, **options):
        return function(*get_arguments(image, shape), **parameters, **options)

    return run_function


def bind_metric_learner(fit_metric, **parameters):
    def fit_and_transform(image, shape, **options):
        metric = fit_metric(image, make_half_labels(shape), **parameters, **options)
        return metric.transform(image, **options)

    return fit_and_transform


def run_graph_cut_editor(image, shape, **options):
    return pt.GraphCut(image, make_seeds(shape), **options).labels


def run_grabcut_editor(image, shape, **options):
    editor = pt.GrabCut(image, make_central_box(shape), **options)
    center = np.array(shape) // 2
    editor.add_stroke([center], editor.OBJECT)
    return editor.mask, editor.alpha()


def run_live_wire(image, shape, **options):
    wire = pt.LiveWire(image, **options)
    valid = pt.connected_components(image, **options | {"progress": None}) > 0
    for point in select_reachable_pixels(valid, 6):
        wire.anchor(point)
    return (wire.outline, wire.mask()) if wire.outline.size else wire.outline


def run_edge_regions(image, shape, **options):
    _, edges = pt.mumford_shah(image, gamma=0.02, **options)
    return pt.edge_regions(image, edges, min_size=3, **options)


def run_class_model(image, shape, **options):
    model = pt.ClassModel.fit([image], [make_half_labels(shape)], n_components=1, **options)
    return model.segment(image, **options).class_map


def run_forest(image, shape, **options):
    labels = make_half_labels(shape)
    forest = pt.learn.forest(image, labels, n_pairs=60, scales=(1,), n_trees=1, **options)
    return forest.affinity(image, **options), forest.boundaries(image, **options)


def run_video_stream(clip, shape, **options):
    return np.stack(list(pt.video.stream(clip, 4, window=8, **options)))


def make_seeded_case(name, run, **traits):
    return MethodCase(name, run, has_connected_regions=False, has_sequential_labels=False, **traits)


def make_automatic_case(name, parameters=None, **traits):
    """Return the case for a method in `METHODS`."""

    def run_method(image, shape, **options):
        return METHODS[name].compute_labels(image, **parameters or {}, **options)

    return MethodCase(name, run_method, **traits)


def make_numeric_case(name, run, **traits):
    """Return a case whose result is compared as a flat array of values."""

    def run_and_flatten(image, shape, **options):
        return flatten_result(run(image, shape, **options))

    return MethodCase(name, run_and_flatten, returns_labels=False, **traits)


def make_function_case(name, get_arguments=pass_image, parameters=None, **traits):
    """Return the numeric case for a single call to a public function."""
    return make_numeric_case(name, bind_function(name, get_arguments, **parameters or {}), **traits)


def make_restoration_case(name, get_image=lambda result: result, **parameters):
    """Return the case for a function whose result has the layout and the units of its input."""

    def restore_channels_last(image, shape, **options):
        restored = get_image(getattr(pt, name)(image, **parameters, **options))
        channel_axis = options.get("channel_axis", getattr(image, "channel_axis", None))
        return restored if channel_axis is None else np.moveaxis(restored, channel_axis, -1)

    return make_numeric_case(name, restore_channels_last, has_image_units=True)


LEARNER_TRAITS = {
    "restarts_progress": True,
    "min_axis_length": 6,
    "waived": {"featureless_image": "fitting a featureless image is an error"},
}
VALUE_SCALE_WAIVER = {"value_scale": "the result is in the image's unscaled values"}
FOURTH_CHANNEL_WAIVER = {"fourth_channel": "the table has columns for every channel"}
SPACING_SCALE_WAIVER = {"spacing_scale": "the result is in absolute units"}

SEGMENTATION_CASES = [
    make_seeded_case(
        "graph_cut", bind_function("graph_cut", lambda image, shape: (image, make_seeds(shape)))
    ),
    make_seeded_case("GraphCut", run_graph_cut_editor, restarts_progress=True),
    make_automatic_case("contour_hierarchy", {"n_segments": 4}),
    make_automatic_case("segment"),
    make_automatic_case(
        "blobworld",
        expected_failures={
            "gray_hot_pixel": "the texture windows spread a hot pixel's contrast over its "
            "neighbors, which changes the mixture for the full image"
        },
    ),
    make_automatic_case("connected_components", {"threshold": 20.5}),
    make_automatic_case("edison", {"min_size": 5}),
    make_automatic_case("felzenszwalb", {"scale": 100, "min_size": 5}),
    make_automatic_case(
        "felzenszwalb_hierarchy",
        {"n_segments": 4},
        expected_failures={
            "color_hot_pixel": "the leaves come from unclipped values, so smoothing spreads a hot "
            "pixel into an extra leaf, which changes the merge order"
        },
    ),
    make_automatic_case("gaussian_mixture", has_connected_regions=False),
    make_automatic_case("kmeans", {"n_clusters": 4}, has_connected_regions=False),
    make_automatic_case("mean_shift", {"min_size": 5}),
    make_automatic_case("normalized_cut", {"n_segments": 4}),
    make_automatic_case("potts"),
    MethodCase("mumford_shah, edge_regions", run_edge_regions),
    make_automatic_case(
        "single_linkage",
        {"n_segments": 4},
        waived={"color_hot_pixel": "by definition, an outlier is one of the n_segments regions"},
    ),
    make_automatic_case("swa", {"n_segments": 4}),
    make_automatic_case("slic", {"n_segments": 12}),
    make_automatic_case("spectral_min_cut", {"min_size": 5}),
    make_automatic_case("watershed"),
    make_seeded_case(
        "watershed from markers",
        bind_function("watershed", lambda image, shape: (image, make_scattered_markers(shape))),
    ),
]

NUMERIC_CASES = [
    make_function_case("grabcut", lambda image, shape: (image, make_central_box(shape))),
    make_function_case("matte", lambda image, shape: (image, make_half_labels(shape) == 1)),
    make_numeric_case("GrabCut", run_grabcut_editor, restarts_progress=True),
    make_numeric_case("LiveWire", run_live_wire, restarts_progress=True, ndims=(2,)),
    make_function_case("blobs"),
    make_function_case("boundaries"),
    make_function_case("features"),
    make_function_case("local_texture"),
    make_function_case("ownerships", parameters={"n_components": 3}),
    make_restoration_case("mean_shift_filter", spatial_bandwidth=3),
    make_restoration_case("mrf_restore", levels=4),
    make_restoration_case("potts_fit", lambda result: result[0]),
    make_restoration_case("total_variation", max_iter=20),
    make_function_case("mrf_restore_energy", pass_image_twice),
    make_function_case("mumford_shah_energy", pass_image_twice),
    make_function_case("potts_energy", pass_image_twice),
    make_function_case("total_variation_energy", pass_image_twice),
    make_function_case("graph.affinity", parameters={"radius": 1.5}),
    make_function_case("evaluate.explained_variation", pass_blocks_and_image),
    make_function_case("plot.picture"),
    make_function_case("plot.outlines", pass_blocks_and_image),
    make_function_case("plot.mean_colors", pass_blocks_and_image),
    make_function_case(
        "regions.statistics",
        pass_blocks_and_image,
        waived=VALUE_SCALE_WAIVER | SPACING_SCALE_WAIVER | FOURTH_CHANNEL_WAIVER,
    ),
    make_function_case(
        "regions.adjacency",
        pass_blocks_and_image,
        {"weight": "contrast"},
        waived=VALUE_SCALE_WAIVER,
    ),
    make_function_case("regions.merge", pass_blocks_and_image, {"n_segments": 4}),
    make_function_case("regions.remove_small", pass_blocks_and_image, {"min_size": 20}),
    make_numeric_case("ClassModel.fit, ClassModel.segment", run_class_model, **LEARNER_TRAITS),
    make_numeric_case(
        "learn.itml, learn.Metric.transform",
        bind_metric_learner(pt.learn.itml, n_pairs=60, max_iter=2),
        **LEARNER_TRAITS,
    ),
    make_numeric_case(
        "learn.lmnn", bind_metric_learner(pt.learn.lmnn, n_pixels=30, max_iter=2), **LEARNER_TRAITS
    ),
    make_numeric_case(
        "learn.forest, learn.Forest.graph, learn.Forest.affinity, learn.Forest.boundaries",
        run_forest,
        **LEARNER_TRAITS,
    ),
    make_numeric_case(
        "video.supervoxels, video.hierarchy",
        bind_function("video.supervoxels", n_segments=4),
        ndims=(3,),
    ),
    make_numeric_case("video.stream", run_video_stream, ndims=(3,)),
]

METHOD_CASES = SEGMENTATION_CASES + NUMERIC_CASES


def run_all_cases(shape):
    """Return the result of each case on a synthetic image, by name."""
    results = {}
    for case in METHOD_CASES:
        case_shape = case.adapt_shape(shape)
        results[case.name] = case.run(make_voronoi_image(case_shape), case_shape, channel_axis=-1)
    return results
