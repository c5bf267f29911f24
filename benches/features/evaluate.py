"""The Berkeley benchmark on one image, and the scores of one pair of label maps.

pyEdgeEval requires NumPy 1: set PARTITA_PYEDGEEVAL to the Python of an environment that has it.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy.ndimage
import skimage.metrics
import sklearn.metrics

import partita as pt
from benches import inputs
from benches.case import Case, bind_arguments
from benches.measure import time_call

#: pyEdgeEval is slow, so it runs on every eleventh threshold, and its time is extrapolated.
PEER_THRESHOLDS = slice(5, None, 11)

PEER_SCRIPT = """
import json, sys, time
import numpy as np
from pyEdgeEval.common.binary_label import evaluate_boundaries_threshold_multiple_gts as evaluate
arrays = dict(np.load(sys.argv[1]))
start = time.perf_counter()
counts = evaluate(arrays["thresholds"], arrays["strengths"], arrays["true_boundaries"])
print(json.dumps([time.perf_counter() - start, np.array(counts).tolist()]))
"""


def generate_cases(input_name: str) -> Iterator[Case]:
    if input_name == "small":
        yield from _generate_bsds_cases()
    image = inputs.load_image(input_name)
    labels = pt.felzenszwalb(image, scale=300, channel_axis=inputs.get_channel_axis(input_name))
    ground_truth = pt.felzenszwalb(
        image, scale=1000, channel_axis=inputs.get_channel_axis(input_name)
    )
    run_partita = bind_arguments(pt.evaluate.scores, labels, ground_truth)
    yield Case(
        "all scores of a pair",
        run_partita,
        labels.size,
        "scikit-image and scikit-learn, region scores",
        partial(_compute_peer_region_scores, labels, ground_truth),
        format_quality=_format_max_difference,
    )
    yield Case(
        "all scores of a pair",
        run_partita,
        labels.size,
        "scikit-image, VI alone",
        lambda: skimage.metrics.variation_of_information(ground_truth, labels).sum(),
        format_quality=lambda scores, peer_vi: f"VI {scores.vi:.4f} / {peer_vi:.4f}",
    )


def _format_max_difference(scores, peer_scores) -> str:
    if peer_scores is None:
        return ""
    differences = [abs(getattr(scores, name) - value) for name, value in peer_scores.items()]
    return f"within {max(differences):.0e}"


def _compute_peer_region_scores(labels, ground_truth) -> dict[str, float]:
    """Return the region scores of `pt.evaluate.scores`. Neither peer has a boundary matcher."""
    table = skimage.metrics.contingency_table(
        ground_truth, labels, normalize=True, sparse_type="array"
    )
    true_sizes = table.sum(axis=1)
    predicted_sizes = table.sum(axis=0)
    intersections = table.tocoo()
    unions = true_sizes[intersections.row] + predicted_sizes[intersections.col] - intersections.data
    max_ious = np.zeros(len(true_sizes))
    np.maximum.at(max_ious, intersections.row, intersections.data / unions)
    region_ious = max_ious[true_sizes > 0]
    return {
        "covering": max_ious @ true_sizes,
        "pri": sklearn.metrics.rand_score(ground_truth.ravel(), labels.ravel()),
        "vi": skimage.metrics.variation_of_information(ground_truth, labels, table=table).sum(),
        "iou": region_ious.mean(),
        "dice": (2 * region_ious / (1 + region_ious)).mean(),
    }


def _generate_bsds_cases() -> Iterator[Case]:
    directory = inputs.get_data_directory() / "bsds500"
    image = inputs.load_image("small")
    ground_truths = pt.evaluate.read_truths(directory / "groundTruth/val/101085.mat")
    ucm = pt.evaluate.read_result(directory / "gpb_ucm2/val/101085.mat")
    gradient = scipy.ndimage.gaussian_gradient_magnitude(image.mean(axis=2), 2)
    label_maps = [pt.felzenszwalb(image, scale=scale) for scale in np.geomspace(100, 2000, 20)]

    def bind_result(result):
        return bind_arguments(pt.evaluate.bsds, [result], [ground_truths])

    def compare_with_pyedgeeval(scores, _) -> str:
        python = os.environ.get("PARTITA_PYEDGEEVAL")
        if not python:
            return "no PARTITA_PYEDGEEVAL"
        thresholds = scores.thresholds[PEER_THRESHOLDS]
        peer_seconds, peer_f = _run_pyedgeeval(python, ucm[2::2, 2::2], ground_truths, thresholds)
        peer_seconds *= len(scores.thresholds) / len(thresholds)
        run_single_threaded = partial(bind_result(ucm), 1)
        seconds = min(time_call(run_single_threaded)[1] for _ in range(3))
        return (
            f"pyEdgeEval, boundaries alone: {peer_seconds:.0f} s, scaled from {len(thresholds)} "
            f"thresholds = **{peer_seconds / seconds:.0f}x** on 1 thread; "
            f"F within {abs(peer_f - scores.boundary.f[PEER_THRESHOLDS]).max():.4f}"
        )

    pixel_count = ground_truths[0].size
    yield Case(
        "gPb ucm, 99 thresholds",
        bind_result(ucm),
        pixel_count,
        format_quality=compare_with_pyedgeeval,
    )
    yield Case("gradient map, 99 thresholds", bind_result(gradient / gradient.max()), pixel_count)
    yield Case("20 label maps", bind_result(label_maps), pixel_count)


def _run_pyedgeeval(python: str, strengths, ground_truths, thresholds) -> tuple[float, np.ndarray]:
    """Return the seconds excluding startup and I/O, and the F-measure at each threshold."""
    with tempfile.TemporaryDirectory() as directory:
        path = f"{directory}/arrays.npz"
        true_boundaries = [pt.evaluate.boundary_map(labels) for labels in ground_truths]
        np.savez(path, thresholds=thresholds, strengths=strengths, true_boundaries=true_boundaries)
        command = [python, "-c", PEER_SCRIPT, path]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    seconds, counts = json.loads(output.splitlines()[-1])
    recall, precision = np.divide(counts[0::2], np.maximum(counts[1::2], 1))
    return seconds, 2 * recall * precision / np.maximum(recall + precision, 1e-12)
