"""Statistics, graphs, polygons and masks of about 10,000 superpixels, and of a class map."""

from collections.abc import Iterator

import numpy as np
import pycocotools.mask
import rasterio.features
import shapely
import skimage.graph
import skimage.measure

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments

PEER_PROPERTIES = ["label", "area", "centroid", "bbox"]
PEER_PROPERTIES += ["intensity_mean", "intensity_std", "intensity_min", "intensity_max"]


def generate_cases(input_name: str) -> Iterator[Case]:
    image = inputs.load_image(input_name)
    pixel_count = inputs.count_pixels(input_name)
    labels = pt.slic(image, 10_000, channel_axis=inputs.get_channel_axis(input_name))
    is_2d = labels.ndim == 2
    include_slow_peers = pixel_count < 1e6

    def compare_statistics(table, peer_table) -> str:
        text = f"{len(table['label']):,} regions"
        column = "std_0" if is_2d else "std"
        peer_column = "intensity_std-0" if is_2d else "intensity_std"
        if peer_table and np.allclose(table[column], peer_table[peer_column]):
            text += ", same values"
        return text

    yield Case(
        "`statistics`",
        bind_arguments(pt.regions.statistics, labels, image),
        pixel_count,
        "scikit-image",
        lambda: skimage.measure.regionprops_table(labels, image, PEER_PROPERTIES),
        format_quality=compare_statistics,
    )
    yield Case(
        "`adjacency`",
        bind_arguments(pt.regions.adjacency, labels),
        pixel_count,
        "scikit-image" if include_slow_peers else "",
        (lambda: skimage.graph.RAG(labels, connectivity=1)) if include_slow_peers else None,
    )
    yield Case("`merge` to 100", bind_arguments(pt.regions.merge, labels, image, 100), pixel_count)
    min_size = pixel_count // 15_000
    yield Case(
        "`remove_small`",
        bind_arguments(pt.regions.remove_small, labels, min_size=min_size),
        pixel_count,
        "rasterio sieve" if is_2d else "",
        (lambda: rasterio.features.sieve(labels, max(min_size, 1))) if is_2d else None,
    )
    if is_2d:
        yield _create_polygon_case("`polygons`", labels)
        class_map = 1 + image[..., 1].astype(np.int32) // 32
        yield _create_polygon_case("`polygons` of 8 classes", class_map)
        yield _create_simplification_case(labels)
        yield _create_coco_case(labels, include_peer=include_slow_peers)


def _create_polygon_case(name: str, labels: np.ndarray) -> Case:
    def verify_areas(polygons, _) -> str:
        sizes = np.bincount(labels.ravel())
        is_exact = all(polygon.area == sizes[label] for label, polygon in polygons.items())
        return "areas exact" if is_exact else ""

    return Case(
        name,
        bind_arguments(pt.regions.polygons, labels),
        labels.size,
        "rasterio",
        lambda: list(rasterio.features.shapes(labels)),
        format_quality=verify_areas,
    )


def _create_simplification_case(labels: np.ndarray) -> Case:
    exact_polygons = list(pt.regions.polygons(labels).values())
    return Case(
        "`polygons`, simplified",
        bind_arguments(pt.regions.polygons, labels, simplify=1.5),
        labels.size,
        "GEOS, given polygons",
        lambda: shapely.coverage_simplify(exact_polygons, 2),
        format_quality=_format_vertex_counts,
    )


def _format_vertex_counts(polygons, peer_polygons) -> str:
    text = f"{shapely.get_num_coordinates(list(polygons.values())).sum():,}"
    if peer_polygons is not None:
        text += f" / {shapely.get_num_coordinates(peer_polygons).sum():,}"
    return f"{text} vertices"


def _create_coco_case(labels: np.ndarray, *, include_peer: bool) -> Case:
    column_major = np.asfortranarray(labels)
    label_values = range(1, labels.max() + 1)

    def run_pycocotools():
        return [pycocotools.mask.encode(column_major == label) for label in label_values]

    peer = ("pycocotools", run_pycocotools) if include_peer else ()
    return Case("`coco`", bind_arguments(pt.regions.coco, labels), labels.size, *peer)
