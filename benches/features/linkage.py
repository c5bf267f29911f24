"""Connected components, hierarchies and minimum spanning trees."""

from collections.abc import Iterator

import higra
import numpy as np
import skimage.measure
from scipy import sparse
from scipy.sparse import csgraph

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments


def build_higra_graph(image):
    """Return the 4-connected pixel graph and its Euclidean edge weights."""
    graph = higra.get_4_adjacency_graph(image.shape[:2])
    return graph, higra.weight_graph(graph, image.astype("f4"), higra.WeightFunction.L2)


def generate_cases(input_name: str) -> Iterator[Case]:
    image = inputs.load_image(input_name)
    pixel_count = inputs.count_pixels(input_name)
    gray = image if input_name == "3d" else image[..., 1]
    classes = gray // 32
    yield Case(
        "components of 8 classes",
        bind_arguments(pt.connected_components, classes, channel_axis=None),
        pixel_count,
        "scikit-image",
        lambda: skimage.measure.label(classes, background=-1, connectivity=1),
        format_quality=_compare_labels,
    )
    if input_name == "3d":
        return
    yield Case(
        "`single_linkage`",
        bind_arguments(pt.single_linkage, image),
        pixel_count,
        "Higra",
        lambda: higra.bpt_canonical(*build_higra_graph(image)),
    )
    yield Case(
        "`felzenszwalb_hierarchy`", bind_arguments(pt.felzenszwalb_hierarchy, image), pixel_count
    )
    if input_name == "12mp":
        return
    graph, weights = build_higra_graph(image)
    # SciPy drops edges of weight 0.
    shape = (pixel_count, pixel_count)
    matrix = sparse.csr_array((weights + 1.0, graph.edge_list()), shape, np.float64)
    yield Case(
        "`graph.minimum_spanning_tree`",
        bind_arguments(pt.graph.minimum_spanning_tree, matrix),
        pixel_count,
        "SciPy",
        lambda: csgraph.minimum_spanning_tree(matrix),
        format_quality=_compare_tree_weights,
    )


def _compare_labels(labels, peer_labels) -> str:
    return "same labels" if np.array_equal(labels, peer_labels) else ""


def _compare_tree_weights(tree, peer_tree) -> str:
    is_equal = peer_tree is not None and np.isclose(tree.sum(), peer_tree.sum())
    return "same weight" if is_equal else ""
