"""The Berkeley segmentation benchmark (BSDS)."""

import dataclasses
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partita import _checks, _core
from partita._arrays import as_real_array
from partita._formatting import format_count
from partita._hierarchy import Hierarchy
from partita._input import Runner, create_runner
from partita._keywords import Progress, takes_runner
from partita.evaluate._aggregation import aggregate_boundary_counts, aggregate_region_scores
from partita.evaluate._arguments import (
    DEFAULT_THRESHOLD_COUNT,
    expand_thresholds,
    prefix_errors,
    zip_images,
)
from partita.evaluate._curves import BoundaryScores, CoveringScores, FloatArray, Point, RegionScores
from partita.evaluate._labels import GroundTruths, LabelKeys, as_ground_truth_keys, as_label_keys
from partita.plot import _html

#: A method's output for one image: a hierarchy, a UCM, a soft boundary map or label maps.
type Result = Hierarchy | ArrayLike | Iterable[ArrayLike]
#: The parameter values of one run of a method.
type Setting = Mapping[str, object]
type JsonValue = dict[str, JsonValue] | list[JsonValue] | str | float | bool | None

MAX_DISTANCE = _core.evaluate.MAX_DISTANCE


@dataclass(frozen=True, eq=False)
class BsdsScores:
    """The result of `bsds`. For soft boundary maps, the region scores are None."""

    boundary: BoundaryScores
    covering: CoveringScores | None
    #: The probabilistic Rand index.
    pri: RegionScores | None
    #: The variation of information, in bits. Lower is better.
    vi: RegionScores | None
    #: The thresholds. For label maps, these are 1, 2, 3 and so on.
    thresholds: FloatArray = field(repr=False)
    #: The parameter values that correspond to each threshold.
    settings: list[Setting] = field(repr=False)

    def setting(self, threshold: float) -> Setting:
        """Return the setting whose threshold is nearest to the given one.

        Parameters
        ----------
        threshold : float
            A threshold, such as ``boundary.best.threshold``.

        Returns
        -------
        setting : mapping
            An element of `settings`.
        """
        return self.settings[abs(self.thresholds - threshold).argmin()]

    def to_dict(self) -> dict[str, JsonValue]:
        """Convert all fields to nested dicts, lists and numbers, which `json` can serialize."""
        return dataclasses.asdict(self, dict_factory=_to_json_object)

    def _get_region_scores(self) -> dict[str, RegionScores | None]:
        return {"covering": self.covering, "PRI": self.pri, "VI": self.vi}

    def _format_table_rows(self, title: str) -> list[list[str]]:
        """Format the scores as the rows of a table, starting with its header."""
        boundary = self.boundary
        boundary_cells = [f"{value:.4f}" for value in (boundary.ods, boundary.ois, boundary.ap)]
        rows = [
            [title, "ODS", "OIS", "AP", "best setting"],
            ["boundary F", *boundary_cells, format_setting(self.setting(boundary.best.threshold))],
        ]
        for name, scores in self._get_region_scores().items():
            if scores is not None:
                best_setting = format_setting(self.setting(scores.threshold))
                rows.append([name, f"{scores.ods:.4f}", f"{scores.ois:.4f}", "", best_setting])
        return rows

    def _repr_html_(self) -> str:
        rows = self._format_table_rows(format_count(len(self.boundary.images), "image"))
        return _html.format_table(rows) + self.boundary._format_plot()


class _ImageScores(NamedTuple):
    result_type: Literal["labels", "UCM", "soft boundary map"]
    #: The four boundary pixel counts at each threshold.
    boundary_counts: list[list[int]]
    #: The covering, the reverse covering, the PRI and the VI at each threshold.
    region_scores: list[list[float]]
    best_covering: float

    @property
    def label_map_count(self) -> int | None:
        return len(self.boundary_counts) if self.result_type == "labels" else None

    @property
    def description(self) -> str:
        if self.label_map_count is None:
            return f"a {self.result_type}"
        return format_count(self.label_map_count, "label map")


def bsds(
    results: Iterable[Result],
    truths: Iterable[GroundTruths],
    *,
    thresholds: int | Sequence[float] = DEFAULT_THRESHOLD_COUNT,
    max_distance: float = MAX_DISTANCE,
    settings: Sequence[Setting] | None = None,
    names: Sequence[str] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> BsdsScores:
    """Evaluate a method's results with the Berkeley segmentation benchmark.

    Parameters
    ----------
    results : iterable
        One result per image, in one of these forms. A generator is consumed one image at a time.

        - A `Hierarchy`, or an ultrametric contour map (UCM) of shape (2H + 1, 2W + 1).
        - A soft boundary map of shape (H, W): floats from 0 to 1, or bools.
        - A list of label maps of shape (H, W), one per setting of the method. A single integer map
          needs no list, unless it is uint8, which could also be a boundary map.
    truths : iterable
        The ground truth of each image: one label map of shape (H, W), or a list of them.
    thresholds : int or sequence of float
        Number of evenly spaced thresholds between 0 and 1, or the thresholds in ascending order.
    max_distance : float
        Maximum distance between matched boundary pixels, as a fraction of the image diagonal.
    settings : sequence of mapping, optional
        The parameter values of each label map. The maps form a curve only if exactly one numeric
        parameter varies, monotonically. Otherwise ODS is not interpolated, and AP is computed on
        the Pareto frontier. By default, the maps are assumed to form a curve.
    names : sequence of str, optional
        Names of the images, for error messages.
    threads : int, optional
        Maximum number of threads.
    progress : callable, optional
        Called after each image with the completed fraction, if `names` or `truths` has a length.

    Returns
    -------
    scores : BsdsScores
        ``.boundary`` with ``.ods``, ``.ois`` and ``.ap``, and ``.covering``, ``.pri`` and ``.vi``
        with ``.ods`` and ``.ois``.

    Raises
    ------
    ValueError
        If a result is missing, does not match the shape of its ground truth, is a bare uint8 array
        of shape (H, W), or differs in form from the first result.

    See Also
    --------
    sweep, score_folder, scores, plot_precision_recall

    Notes
    -----
    Boundaries are thinned, and their pixels are matched one to one with those of each ground truth
    by a minimum-cost maximum matching. Each threshold updates the matching and the contingency
    table of the previous one, so the time depends much more on the number of boundary pixels than
    on the number of thresholds.

    References
    ----------
    .. [1] P. Arbeláez, M. Maire, C. Fowlkes and J. Malik, "Contour detection and hierarchical
           image segmentation", IEEE TPAMI, 2011.

    Examples
    --------
    >>> import numpy as np, partita as pt
    >>> ground_truth = np.repeat([[1, 2]], 100, axis=1).repeat(200, axis=0)
    >>> scores = pt.evaluate.bsds([[np.ones_like(ground_truth), ground_truth]], [[ground_truth]])
    >>> scores.boundary.ods, scores.covering.values.tolist()
    (1.0, [0.5, 1.0])
    """
    threshold_values = expand_thresholds(thresholds)
    run_options = create_runner(threads, progress)._replace(progress=None)
    max_distance = _checks.check_float("max_distance", max_distance)
    image_count = len(names or (truths if isinstance(truths, Sequence) else ()))
    all_scores: list[_ImageScores] = []
    covering_weights = []
    for name, result, ground_truth in zip_images(results, truths, names):
        with prefix_errors(name):
            true_keys = as_ground_truth_keys(ground_truth, 2)
            scores = _score_image(result, true_keys, threshold_values, max_distance, run_options)
            all_scores.append(scores)
            _check_result_form(scores, all_scores[0], settings)
        covering_weights.append(len(true_keys) * true_keys[0].size)
        if progress and image_count:
            progress(min(len(all_scores) / image_count, 1))

    label_map_count = all_scores[0].label_map_count
    if label_map_count is None:
        settings = [{"threshold": threshold} for threshold in threshold_values.tolist()]
    else:
        threshold_values = np.arange(1, label_map_count + 1, dtype=np.float64)
        settings = settings or [{"map": int(number)} for number in threshold_values]
    return _aggregate_image_scores(
        all_scores,
        np.array(covering_weights, np.float64),
        threshold_values,
        [dict(setting) for setting in settings],
    )


@takes_runner
def human_agreement(truths: Iterable[GroundTruths], *, threads: int | None = None) -> Point | None:
    """Compute the leave-one-out boundary agreement between the annotators of a data set.

    Each ground truth is scored against the others of its image, and the counts are pooled.

    Parameters
    ----------
    truths : iterable
        For each image, a list of 2-D label maps, as in `bsds`.

    Returns
    -------
    point : Point or None
        The human point of a precision-recall plot, or None if no image has two ground truths.

    See Also
    --------
    plot_precision_recall

    Examples
    --------
    >>> import partita as pt
    >>> pt.evaluate.human_agreement([[[[1, 2]], [[7, 5]]]]).f
    1.0
    """
    all_counts = []
    for ground_truths in truths:
        true_keys = as_ground_truth_keys(ground_truths, 2)
        if len(true_keys) < 2:
            continue
        for index, held_out_keys in enumerate(true_keys):
            other_keys = true_keys[:index] + true_keys[index + 1 :]
            counts, _, _ = _core.evaluate.score_labels(
                [held_out_keys], other_keys, None, MAX_DISTANCE, create_runner(threads)
            )
            all_counts.append(counts)
    if not all_counts:
        return None
    return aggregate_boundary_counts(np.array(all_counts), np.ones(1), is_ordered=False).best


def format_setting(setting: Setting) -> str:
    """Format a setting as keyword arguments."""
    keywords = [
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in setting.items()
    ]
    return ", ".join(keywords) or "defaults"


def is_boundary_map(array: NDArray[Any], image_shape: tuple[int, ...]) -> bool:
    """Return whether a result is a UCM or a soft boundary map, as opposed to labels."""
    is_ucm = array.shape == tuple(2 * length + 1 for length in image_shape)
    return is_ucm or (array.shape == image_shape and array.dtype.kind in "fb")


def _to_json_object(items: list[tuple[str, Any]]) -> dict[str, JsonValue]:
    return {
        name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in items
    }


def _score_image(
    result: Any,
    true_keys: list[LabelKeys],
    thresholds: FloatArray,
    max_distance: float,
    run_options: Runner,
) -> _ImageScores:
    shape = true_keys[0].shape
    if len(shape) != 2:
        raise ValueError(
            f"the ground truth must be 2-D, got shape {shape}: "
            "score volumes with pt.evaluate.scores"
        )
    if isinstance(result, Hierarchy):
        if result.shape != shape:
            raise ValueError(
                f"the hierarchy has shape {result.shape}, expected the ground truth's {shape}"
            )
        result = result.ucm(threads=run_options.threads)
    elif isinstance(result, Iterable) and not isinstance(result, np.ndarray | str):
        result = list(result)

    is_list_of_maps = isinstance(result, list) and (not result or np.ndim(result[0]) >= 2)
    if not is_list_of_maps:
        array = np.asarray(as_real_array("the result", result))
        if array.dtype == np.uint8 and array.shape == shape:
            raise ValueError(
                "the result has dtype uint8, so it could hold labels or boundaries: "
                "put labels in a list, or divide a boundary map by 255"
            )
        if is_boundary_map(array, shape):
            return _score_boundary_map(array, true_keys, thresholds, max_distance, run_options)
        is_stack_of_maps = array.ndim == 3 and array.shape[1:] == shape
        result = array if is_stack_of_maps else [array]

    name_template = "label map {} of the result" if len(result) > 1 else "the result"
    predicted_keys = [
        as_label_keys(name_template.format(number), labels, shape)
        for number, labels in enumerate(result, 1)
    ]
    scores = _core.evaluate.score_labels(predicted_keys, true_keys, None, max_distance, run_options)
    return _ImageScores("labels", *scores)


def _score_boundary_map(
    array: NDArray[Any],
    true_keys: list[LabelKeys],
    thresholds: FloatArray,
    max_distance: float,
    run_options: Runner,
) -> _ImageScores:
    is_ucm = array.shape != true_keys[0].shape
    if array.dtype.kind == "f":
        # A float32 strength of 0.3 must compare equal to the threshold 0.3.
        thresholds = thresholds.astype(array.dtype).astype(np.float64)
    scores = _core.evaluate.score_map(
        _as_boundary_strengths(array), is_ucm, thresholds, true_keys, max_distance, run_options
    )
    return _ImageScores("UCM" if is_ucm else "soft boundary map", *scores)


def _as_boundary_strengths(array: NDArray[Any]) -> FloatArray:
    strengths = array / 255 if array.dtype == np.uint8 else array
    if not (strengths.min() >= 0 and strengths.max() <= 1 + 1e-6):
        raise ValueError(
            f"the boundary map must be within 0 to 1, got {strengths.min()} to {strengths.max()}: "
            "if it contains labels, put it in a list"
        )
    return np.require(strengths, np.float64, ["C_CONTIGUOUS", "ALIGNED"])


def _check_result_form(
    scores: _ImageScores, first_scores: _ImageScores, settings: Sequence[Setting] | None
) -> None:
    """Reject a result whose form differs from the first image's, or does not match `settings`."""
    if scores.description != first_scores.description:
        raise ValueError(
            f"the result must be {first_scores.description} as for the first image, "
            f"got {scores.description}"
        )
    if settings is not None and scores.label_map_count != len(settings):
        raise ValueError(
            f"the result must have one label map for each of the {len(settings)} settings, "
            f"got {scores.description}"
        )


def _is_monotonic_sweep(settings: list[Setting]) -> bool:
    """Return whether exactly one parameter varies, and it is numeric and monotonic."""
    parameter_names = {name for setting in settings for name in setting}
    columns = [[setting.get(name) for setting in settings] for name in parameter_names]
    varying_columns = [column for column in columns if len(set(map(repr, column))) > 1]
    if len(varying_columns) != 1:
        return False
    (values,) = varying_columns
    if not all(isinstance(value, numbers.Real) for value in values):
        return False
    differences = np.diff(np.array(values, np.float64))
    return bool((differences >= 0).all() or (differences <= 0).all())


def _aggregate_image_scores(
    all_scores: list[_ImageScores],
    covering_weights: FloatArray,
    thresholds: FloatArray,
    settings: list[Setting],
) -> BsdsScores:
    counts = np.array([scores.boundary_counts for scores in all_scores])
    is_ordered = _is_monotonic_sweep(settings)
    boundary = aggregate_boundary_counts(counts, thresholds, is_ordered=is_ordered)
    if not all_scores[0].region_scores:
        return BsdsScores(boundary, None, None, None, thresholds, settings)
    region_scores = np.array([scores.region_scores for scores in all_scores])
    covering, reverse_covering, pri, vi = np.moveaxis(region_scores, -1, 0)
    best_coverings = [scores.best_covering for scores in all_scores]
    return BsdsScores(
        boundary,
        CoveringScores(
            **vars(aggregate_region_scores(covering, thresholds, weights=covering_weights)),
            best=float(np.average(best_coverings, weights=covering_weights)),
            reverse=reverse_covering,
        ),
        aggregate_region_scores(pri, thresholds),
        aggregate_region_scores(vi, thresholds, is_lower_better=True),
        thresholds,
        settings,
    )
