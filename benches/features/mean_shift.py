"""Mean shift on images with both bandwidths 8, and for "small" also on 100,000 points."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import MeanShift
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments, format_region_count

POINT_COUNT = 100_000


def generate_cases(input_name: str) -> Iterator[Case]:
    image = inputs.load_image(input_name)
    pixel_count = inputs.count_pixels(input_name)
    channel_axis = inputs.get_channel_axis(input_name)

    def create_segmentation_case(name: str, function, peer=(), **keywords) -> Case:
        run_partita = bind_arguments(function, image, channel_axis=channel_axis, **keywords)
        return Case(name, run_partita, pixel_count, *peer, format_quality=format_region_count)

    run_opencv = partial(cv2.pyrMeanShiftFiltering, image, 8, 8, maxLevel=0)
    peer = () if input_name == "3d" else ("OpenCV, filter only", run_opencv)
    yield create_segmentation_case("to labels", pt.mean_shift, peer)
    yield create_segmentation_case("edison", pt.edison)
    if input_name != "small":
        return
    run_filter = bind_arguments(pt.mean_shift_filter, image, channel_axis=channel_axis)
    yield Case("filter only", run_filter, pixel_count)
    yield create_segmentation_case("exact", pt.mean_shift, exact=True)
    yield create_segmentation_case("gaussian", pt.mean_shift, kernel="gaussian")
    for dimension_count, bandwidth in ((2, 1.5), (5, 3)):
        points, _ = make_blobs(POINT_COUNT, dimension_count, centers=5, random_state=1)
        yield _create_clustering_case(f"points, {dimension_count}-D blobs", points, bandwidth)
    colors = image.reshape(-1, 3)[:POINT_COUNT].astype(float)
    yield _create_clustering_case("points, colours", colors, 25)


def _create_clustering_case(name: str, points: NDArray[np.float64], bandwidth: float) -> Case:
    return Case(
        name,
        bind_arguments(pt.cluster.mean_shift, points, bandwidth),
        len(points),
        "scikit-learn",
        lambda: MeanShift(bandwidth=bandwidth, bin_seeding=True).fit(points),
        format_quality=_compare_clusterings,
    )


def _compare_clusterings(model, peer_model) -> str:
    if peer_model is None:
        return f"{len(model.modes)} modes"
    score = adjusted_rand_score(model.labels, peer_model.labels_)
    peer_mode_count = len(peer_model.cluster_centers_)
    return f"{len(model.modes)} / {peer_mode_count} modes, adjusted Rand {score:.3f}"
