"""An extreme value of a numeric parameter gives a result, or a ValueError that names it."""

import inspect
import math
import re
import time
from operator import attrgetter

import numpy as np
import pytest

import partita as pt
from helpers.synthetic_images import make_voronoi_image
from partita.methods.options import list_union_members
from partita.methods.registry import METHODS

IMAGE = make_voronoi_image((18, 22))
LABELS = 1 + np.arange(18 * 22).reshape(18, 22) % 22 // 6
SEEDS = np.where(np.arange(18)[:, None] == 9, LABELS, 0)
POINTS = IMAGE.reshape(-1, 3).astype(float)
COSTS = IMAGE / 255
CLIP = pt.Image(make_voronoi_image((3, 10, 12)), "TYXC")
AFFINITY = pt.graph.affinity(IMAGE, radius=1)

EXTREME_FLOATS = [0, -1, 1e-300, 1e-20, 1e6, 1e20, 1e300, np.inf, np.nan]
EXTREME_INTEGERS = [0, -1, 1, 500, 2**31, 2**62, 10**30]
#: Far above the duration of these calls, so that only a non-terminating one reaches it.
TIMEOUT_SECONDS = 60

#: The positional arguments and the required keywords of each function.
CALLS = {name: ([IMAGE], method.required_values) for name, method in METHODS.items()} | {
    "boundaries": ([IMAGE], {}),
    "edge_regions": ([IMAGE, SEEDS > 0], {}),
    "features": ([IMAGE], {"extra": COSTS}),
    "grabcut": ([IMAGE, (4, 4, 14, 18)], {}),
    "graph_cut": ([IMAGE, SEEDS], {}),
    "LiveWire": ([IMAGE], {}),
    "local_texture": ([IMAGE], {}),
    "matte": ([IMAGE, LABELS > 2], {}),
    "mean_shift_filter": ([IMAGE], {}),
    "mrf_labels": ([COSTS], {"guide": IMAGE}),
    "mrf_restore": ([IMAGE[..., 0]], {}),
    "mumford_shah": ([IMAGE], {}),
    "potts_1d": ([POINTS], {"gamma": 1}),
    "total_variation": ([IMAGE], {}),
    "cluster.gaussian_mixture": ([POINTS], {"k": 3}),
    "cluster.kmeans": ([POINTS], {"k": 3}),
    "cluster.mean_shift": ([POINTS], {"bandwidth": 30}),
    "evaluate.bsds": ([[COSTS[..., 0]], [[LABELS]]], {}),
    "evaluate.fractal": ([(18, 22)], {}),
    "evaluate.scores": ([LABELS, LABELS], {}),
    "evaluate.superpixel_scores": ([LABELS, LABELS], {}),
    "graph.affinity": ([IMAGE], {}),
    "graph.alpha_expansion": ([COSTS, 1 - np.eye(3)], {}),
    "graph.eigenvectors": ([AFFINITY], {"k": 3}),
    "graph.felzenszwalb": ([AFFINITY], {}),
    "graph.normalized_cut": ([AFFINITY], {"n_segments": 3}),
    "graph.shortest_paths": ([AFFINITY], {"source": 0}),
    "learn.itml": ([[IMAGE], [LABELS]], {"n_pairs": 200}),
    "learn.lmnn": ([[IMAGE], [LABELS]], {"n_pixels": 60}),
    "plot.outlines": ([LABELS, IMAGE], {}),
    "video.supervoxels": ([CLIP], {}),
}


def list_numeric_parameters():
    cases = []
    for name in CALLS:
        for parameter in inspect.signature(attrgetter(name)(pt)).parameters.values():
            # Another channel axis changes the spatial shape, which invalidates other arguments.
            if parameter.name == "channel_axis":
                continue
            members = list_union_members(parameter.annotation)
            if float in members or int in members:
                values = EXTREME_FLOATS if float in members else EXTREME_INTEGERS
                case_id = f"{name}-{parameter.name}"
                cases.append(pytest.param(name, parameter.name, values, id=case_id))
    return cases


def make_timeout_callback(value):
    """Return a `progress` callback that fails the call with `value` after `TIMEOUT_SECONDS`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS

    def check_deadline(fraction):
        assert time.monotonic() < deadline, f"the call with {value} does not terminate"

    return check_deadline


@pytest.mark.parametrize(("name", "parameter", "values"), list_numeric_parameters())
def test_extreme_values(name, parameter, values):
    function = attrgetter(name)(pt)
    arguments, required_keywords = CALLS[name]
    for value in values:
        keywords = required_keywords | {parameter: value}
        if "progress" in inspect.signature(function).parameters:
            keywords["progress"] = make_timeout_callback(value)
        try:
            result = function(*arguments, **keywords)
        except ValueError as error:
            error_message = str(error)
        else:
            error_message = None
            assert not math.isnan(value), "NaN was accepted"
            if isinstance(result, np.ndarray):
                assert np.isfinite(result).all(), value
        assert error_message is None or re.search(rf"\b{parameter}\b", error_message), value
