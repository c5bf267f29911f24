"""A photo mixed into 200 noisy bands, as an image and as points."""

from collections.abc import Iterator

import partita as pt
from benches.case import Case, bind_arguments
from benches.features.clustering import create_kmeans_case, create_mixture_case
from benches.width.scenes import Scene

#: The points are subsampled, as scikit-learn's mixture would take over a minute on all of them.
MIXTURE_STRIDE = 8


def generate_cases(input_name: str) -> Iterator[Case]:
    if input_name != "small":
        return
    scene = Scene("bands")
    yield create_kmeans_case(scene.points, "200-D ")
    yield create_mixture_case(scene.points[::MIXTURE_STRIDE].copy(), "200-D ")
    for function in (pt.gaussian_mixture, pt.blobworld, pt.total_variation, pt.mumford_shah):
        run_partita = bind_arguments(function, scene.image)
        yield Case(f"`{function.__name__}`, 200 bands", run_partita, len(scene.points))
