"""The Berkeley benchmark, compared with its official output and with reference implementations."""

import json
import pickle

import numpy as np
import pytest
import scipy.io
import scipy.ndimage
import scipy.sparse
import skimage.morphology
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

import partita as pt
from partita import evaluate

ONES = np.ones((4, 5), int)


def compute_reference_scores(predicted_boundaries, ground_truths):
    """Return recall and precision, from SciPy's minimum-cost assignment."""
    predicted_points = np.argwhere(predicted_boundaries)
    radius = 0.0075 * np.hypot(*predicted_boundaries.shape)
    match_count = 0
    true_point_count = 0
    is_matched = np.zeros(len(predicted_points), bool)
    for ground_truth in ground_truths:
        true_points = np.argwhere(evaluate.boundary_map(ground_truth))
        costs = KDTree(true_points).sparse_distance_matrix(
            KDTree(predicted_points), radius, output_type="coo_matrix"
        )
        costs.data = np.rint(100 * costs.data) + 1
        outlier_costs = 1e7 * scipy.sparse.identity(len(true_points))
        all_costs = scipy.sparse.hstack([costs, outlier_costs], "csr")
        _, columns = min_weight_full_bipartite_matching(all_costs)
        matched_indices = columns[columns < len(predicted_points)]
        is_matched[matched_indices] = True
        match_count += len(matched_indices)
        true_point_count += len(true_points)
    return match_count / true_point_count, is_matched.mean()


def assert_matches_reference(result, strengths, ground_truths, thresholds, indices, tolerance):
    scores = evaluate.bsds([result], [ground_truths], thresholds=thresholds)
    for index in indices:
        thinned = skimage.morphology.thin(strengths >= scores.thresholds[index])
        recall, precision = compute_reference_scores(thinned, ground_truths)
        assert scores.boundary.recall[index] == recall
        # Matchings of equal cost can select different pixels.
        assert scores.boundary.precision[index] == pytest.approx(precision, abs=tolerance)


@pytest.mark.parametrize(
    ("case", "result_directory"), [(1, "ucm2"), (2, "png"), (3, "segs"), (4, "segs"), (5, "segs")]
)
def test_official_output(data_directory, case, result_directory):
    root = data_directory / "bsds_oracle"
    options = {"thresholds": 99 if case == 3 else 5, "kind": "boundaries" if case == 2 else None}
    scores = evaluate.score_folder(root / result_directory, evaluate.bsds_set(root), **options)

    def assert_matches_file(name, actual, tolerance, columns=slice(None)):
        expected = np.loadtxt(root / f"test_{case}/eval_{name}.txt")[..., columns]
        assert_allclose(actual, expected, rtol=0, atol=tolerance)

    if case != 5:
        boundary = scores.boundary
        ois_values = [boundary.ois_recall, boundary.ois_precision, boundary.ois]
        summary = [*vars(boundary.best).values(), *ois_values, boundary.ap]
        assert_matches_file("bdry", summary, 0.001)
        assert_matches_file("bdry_thr", boundary.f, 0.001, 3)
        assert_matches_file("bdry_img", [point.f for point in boundary.images], 0.002, 4)
    if case in (1, 4, 5):
        covering = scores.covering
        summary = [covering.threshold, covering.ods, covering.ois, covering.best]
        assert_matches_file("cover", summary, 1e-5)
        assert_matches_file("cover_th", covering.values, 1e-5, 1)
        assert_matches_file("cover_img", covering.images.max(axis=1), 1e-5, 2)
        best_indices = covering.images.argmax(axis=1)
        assert_matches_file("cover_img", covering.reverse[range(5), best_indices], 1e-5, 3)
        pri = scores.pri
        vi = scores.vi
        summary = [pri.threshold, pri.ods, pri.ois, vi.threshold, vi.ods, vi.ois]
        assert_matches_file("RI_VOI", summary, 1e-5)
        assert_matches_file("RI_VOI_thr", np.c_[scores.thresholds, pri.values, vi.values], 1e-5)


def test_gpb_validation_ods(data_directory):
    dataset = evaluate.bsds_set(data_directory / "bsds500")
    thresholds = np.arange(8, 25) / 100  # The optimum is in this range.
    scores = evaluate.score_folder(
        data_directory / "bsds500/gpb_ucm2/val", dataset, thresholds=thresholds
    )
    assert scores.boundary.ods == pytest.approx(0.710, abs=0.002)


def test_gpb_matches_exact_assignment(data_directory):
    ucm = evaluate.read_result(data_directory / "bsds500/gpb_ucm2/val/42049.mat")
    ground_truths = evaluate.read_truths(data_directory / "bsds500/groundTruth/val/42049.mat")
    assert_matches_reference(ucm, ucm[2::2, 2::2], ground_truths[:2], 99, [0, 9], 0.002)


def test_boundary_map_matches_dataset(data_directory):
    for path in (data_directory / "bsds_oracle/groundTruth").glob("*.mat"):
        for cell in scipy.io.loadmat(path, simplify_cells=True)["groundTruth"]:
            assert np.array_equal(evaluate.boundary_map(cell["Segmentation"]), cell["Boundaries"])


@pytest.mark.parametrize("sigma", [0, 1.5])
@pytest.mark.parametrize(("annotator_count", "tolerance"), [(1, 0), (3, 0.005)])
def test_dense_maps_match_exact_assignment(sigma, annotator_count, tolerance):
    shape = (65, 385)
    ground_truths = [
        evaluate.fractal(shape, 6, roughness=0.1 + index / 80)[1]
        for index in range(annotator_count)
    ]
    noise = scipy.ndimage.gaussian_filter(np.random.default_rng(0).random(shape), sigma)
    noise = (noise - noise.min()) / np.ptp(noise)
    assert_matches_reference(noise, noise, ground_truths, 19, [2, 7, 10, 13], tolerance)


def test_result_forms_are_equivalent():
    image, ground_truth = evaluate.fractal((130, 200))
    ground_truths = [ground_truth, np.roll(ground_truth, 2, axis=1) // 2]
    hierarchy = pt.felzenszwalb_hierarchy(image)
    thresholds = np.arange(0.0501, 1, 0.1)
    expected = evaluate.bsds([hierarchy], [ground_truths], thresholds=thresholds)

    ucm = hierarchy.ucm()
    ucm_scores = evaluate.bsds([ucm], [ground_truths], thresholds=thresholds)
    assert ucm_scores.to_dict() == expected.to_dict()

    soft_map_scores = evaluate.bsds([ucm[2::2, 2::2]], [ground_truths], thresholds=thresholds)
    assert np.array_equal(soft_map_scores.boundary.f, expected.boundary.f)
    assert soft_map_scores.covering is None

    cuts = [hierarchy.cut(threshold=threshold) for threshold in expected.thresholds]
    fortran_float_cuts = [np.asfortranarray(cut * -1000.0) for cut in cuts]
    for label_maps in (cuts, np.array(cuts), iter(cuts), fortran_float_cuts):
        actual = evaluate.bsds(iter([label_maps]), iter([ground_truths]))
        assert np.array_equal(actual.boundary.recall, expected.boundary.recall)
        for name in ("covering", "pri", "vi"):
            assert_allclose(getattr(actual, name).values, getattr(expected, name).values)
        assert actual.covering.best == pytest.approx(expected.covering.best)


def test_ucm_with_open_contours():
    ucm = np.random.default_rng(1).random((21, 27)) ** 0.1
    ucm[1::2, 1::2] = 0
    _, ground_truth = evaluate.fractal((10, 13), 3)
    scores = evaluate.bsds([ucm], [ground_truth], thresholds=19)
    label_maps = []
    for threshold in scores.thresholds:
        components, _ = scipy.ndimage.label(ucm <= threshold, np.ones((3, 3)))
        label_maps.append(components[1::2, 1::2])
    assert_allclose(scores.vi.values, evaluate.bsds([label_maps], [ground_truth]).vi.values)


def test_thread_invariance_and_serialization():
    image, ground_truth = evaluate.fractal()
    results = [pt.felzenszwalb_hierarchy(image)]
    ground_truths = [[ground_truth, np.roll(ground_truth, 1), ground_truth // 2]]
    expected = evaluate.bsds(results, ground_truths, threads=1)
    unpickled = pickle.loads(pickle.dumps(evaluate.bsds(results, ground_truths)))
    assert json.dumps(unpickled.to_dict()) == json.dumps(expected.to_dict())


def test_interpolation_requires_monotonic_sweep():
    columns = np.arange(200)[None].repeat(10, axis=0)
    label_maps = [columns // 10, columns // 120]

    def compute_boundary_scores(settings):
        return evaluate.bsds([label_maps], [columns // 40], settings=settings).boundary

    one_parameter = compute_boundary_scores([{"a": 1, "b": 1}, {"a": 2, "b": 1}])
    two_parameters = compute_boundary_scores([{"a": 1, "b": 2}, {"a": 2, "b": 1}])
    assert two_parameters.ods == two_parameters.f.max() == pytest.approx(0.4)
    assert one_parameter.ods > 0.6
    assert one_parameter.ods == compute_boundary_scores(None).ods


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (64, 64)])
def test_single_region(shape):
    constant = np.zeros(shape, int)
    scores = evaluate.bsds([pt.single_linkage(constant)], [[constant, constant]])
    assert (scores.boundary.ods, scores.covering.ods, scores.pri.ods, scores.vi.ods) == (0, 1, 1, 0)


@pytest.mark.parametrize(
    ("results", "ground_truths", "options", "message"),
    [
        ([], [], {}, "empty"),
        ([ONES], [ONES, ONES], {}, "image 1 has no result"),
        ([ONES, ONES.T], [ONES, ONES], {"names": ["a", "b"]}, r"b: .*\(5, 4\).*\(4, 5\)"),
        ([ONES, [ONES, ONES]], [ONES, ONES], {}, "image 1: .*first image"),
        ([[]], [ONES], {}, "empty"),
        ([ONES], [[]], {}, "empty"),
        ([ONES], [[ONES, ONES.T]], {}, "ground truth 2 has shape"),
        ([ONES * 2.0], [ONES], {}, "within 0 to 1"),
        ([ONES * np.nan], [ONES], {}, "within 0 to 1"),
        ([[ONES / 2]], [ONES], {}, r"must hold integers.*, got 0\.5"),
        ([np.ones((9, 11))], [ONES], {}, r"ucm .* got 1 at \(1, 1\)"),
        ([ONES / 2], [ONES], {"thresholds": [0.5, 0.2]}, "thresholds"),
        ([ONES / 2], [ONES], {"thresholds": 10**12}, "thresholds"),
        ([ONES], [ONES], {"max_distance": -1}, "max_distance"),
    ],
)
def test_invalid_arguments(results, ground_truths, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate.bsds(results, ground_truths, **options)


def test_ambiguous_uint8_result():
    labels = np.repeat(np.uint8([[1, 2]]), 20, axis=1).repeat(30, axis=0)
    boundary_image = np.where(evaluate.boundary_map(labels), np.uint8(255), np.uint8(0))
    for result in (labels, boundary_image):
        with pytest.raises(ValueError, match="could hold labels or boundaries"):
            evaluate.bsds([result], [labels])
    assert evaluate.bsds([[labels]], [labels]).covering.ods == 1
    assert evaluate.bsds([boundary_image / 255], [labels]).boundary.ods == 1


@pytest.mark.parametrize("dtype", [np.int8, np.int32])
def test_sweep_overlap_label_dtypes(dtype):
    labels = np.repeat([[1, 2]], 20, axis=1).repeat(30, axis=0)
    sample = evaluate.Sample("halves", lambda: labels, lambda: [labels], lambda: labels)
    assert evaluate.sweep(lambda image: image.astype(dtype), [sample]).overlap.ods == 1
