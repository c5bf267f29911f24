"""Evaluation on a data set, of a method over a parameter grid or of a directory of results."""

import dataclasses
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

import numpy as np

from partita import _checks
from partita._formatting import format_duration
from partita._hierarchy import Hierarchy
from partita._keywords import Progress
from partita.evaluate._arguments import DEFAULT_THRESHOLD_COUNT, prefix_errors
from partita.evaluate._bsds import (
    BsdsScores,
    Result,
    Setting,
    bsds,
    format_setting,
    is_boundary_map,
)
from partita.evaluate._curves import RegionScores
from partita.evaluate._datasets import Sample
from partita.evaluate._files import PathLike
from partita.evaluate._results import ResultDirectory, ResultKind
from partita.evaluate._voc import OverlapAccumulator, OverlapScores
from partita.methods.registry import METHODS, expand_parameter_grid

#: The value or values of each parameter, or an explicit list of settings.
type ParameterGrid = Mapping[str, object] | Sequence[Setting]


class BsdsOptions(TypedDict, total=False):
    """The keywords of `bsds`."""

    thresholds: int | Sequence[float]
    max_distance: float
    settings: Sequence[Setting] | None
    names: Sequence[str] | None
    threads: int | None
    progress: Progress | None


@dataclass(frozen=True, eq=False)
class SweepScores(BsdsScores):
    """The result of `sweep` and `score_folder`."""

    #: The best overlap with objects, for label maps and hierarchies on Pascal VOC.
    overlap: OverlapScores | None
    #: The names of the images.
    names: list[str] = dataclasses.field(repr=False)
    #: The method's median time per image, for each setting that it ran with.
    seconds: list[float] = dataclasses.field(repr=False)

    def __str__(self) -> str:
        boundary = self.boundary
        lines = [
            f"boundary  ODS {boundary.ods:.4f}  OIS {boundary.ois:.4f}  AP {boundary.ap:.4f}"
            f"  at {format_setting(self.setting(boundary.best.threshold))}"
        ]
        for name in ("covering", "pri", "vi", "overlap"):
            if scores := getattr(self, name):
                setting = format_setting(self.setting(scores.threshold))
                lines.append(f"{name:8}  ODS {scores.ods:.4f}  OIS {scores.ois:.4f}  at {setting}")
        if self.seconds:
            lines.append(f"{self._format_mean_duration()} for each call")
        return "\n".join(lines)

    def _get_region_scores(self) -> dict[str, RegionScores | None]:
        return super()._get_region_scores() | {"best overlap": self.overlap}

    def _format_table_rows(self, title: str) -> list[list[str]]:
        if self.seconds:
            title = f"{title} ({self._format_mean_duration()})"
        return super()._format_table_rows(title)

    def _format_mean_duration(self) -> str:
        return format_duration(float(np.mean(self.seconds)))


class _ParameterSweep:
    """Runs a method at each of its settings, and measures the duration of each call."""

    def __init__(
        self, method: str | Callable[..., Result], grid: ParameterGrid | None, threads: int | None
    ) -> None:
        if isinstance(method, str):
            method = METHODS[_checks.check_choice("method", method, sorted(METHODS))].function
        registered = next((entry for entry in METHODS.values() if entry.function is method), None)
        self._function: Callable[..., Any] = method
        self._fixed_keywords = (
            registered.required_values | {"threads": threads} if registered else {}
        )
        if grid is None:
            grid = registered.sweep_grid if registered else {}
        if isinstance(grid, Mapping):
            grid = expand_parameter_grid(
                {name: _as_value_list(values) for name, values in grid.items()}
            )
        self.settings = list(grid)
        if not self.settings:
            raise ValueError("grid must have at least one setting, got none")
        self._durations: list[list[float]] = [[] for _ in self.settings]

    @property
    def median_seconds(self) -> list[float]:
        """The median duration of a call at each setting."""
        return [float(np.median(durations)) for durations in self._durations]

    def generate_results(self, dataset: Sequence[Sample]) -> Iterator[Result]:
        """Yield each image's single result, or the list of its label maps at all settings."""
        for sample in dataset:
            image = sample.image()
            results = []
            for setting, durations in zip(self.settings, self._durations, strict=True):
                start_time = time.perf_counter()
                with prefix_errors(sample.name):
                    results.append(self._function(image, **(self._fixed_keywords | dict(setting))))
                durations.append(time.perf_counter() - start_time)
                if isinstance(results[0], Hierarchy) and len(self.settings) > 1:
                    raise ValueError(
                        "grid must have one value per parameter for a hierarchy, which is swept "
                        f"over its thresholds, got {len(self.settings)} settings"
                    )
            yield results if len(results) > 1 else results[0]


def sweep(
    method: str | Callable[..., Result],
    dataset: Sequence[Sample],
    grid: ParameterGrid | None = None,
    **options: Unpack[BsdsOptions],
) -> SweepScores:
    """Run a method over a parameter grid on a data set, and evaluate it with `bsds`.

    Parameters
    ----------
    method : str or callable
        A Partita method or its name, or any function of an image and keywords that returns labels,
        a `Hierarchy`, an ultrametric contour map or a soft boundary map.
    dataset : sequence of Sample
        The result of `bsds_set`, `voc_set` or `fractal_set`. Slice it to use fewer images.
    grid : mapping or sequence of mapping, optional
        The values of each parameter, of which every combination is run, or a list of settings. By
        default, the method's own grid. Only label maps can have more than one setting.
    **options
        Keywords of `bsds`.

    Returns
    -------
    scores : SweepScores
        The result of `bsds`, with the durations in ``.seconds``. Print it for a summary.

    Raises
    ------
    ValueError
        If `grid` is empty, or has several settings for a method that returns a hierarchy.

    See Also
    --------
    bsds, score_folder

    Notes
    -----
    The results of only one image are held in memory at a time.

    Examples
    --------
    >>> import partita as pt
    >>> dataset = pt.evaluate.fractal_set(2, shading=0.01)
    >>> scores = pt.evaluate.sweep("felzenszwalb", dataset, {"scale": [1, 500]})
    >>> scores.setting(scores.covering.threshold)
    {'scale': 500}
    """
    parameter_sweep = _ParameterSweep(method, grid, options.get("threads"))
    settings = parameter_sweep.settings
    results = parameter_sweep.generate_results(dataset)
    scores = _score_dataset(results, dataset, settings if len(settings) > 1 else None, options)
    is_single_label_map = scores.settings == [{"map": 1}]
    return dataclasses.replace(
        scores,
        settings=settings if is_single_label_map else scores.settings,
        seconds=parameter_sweep.median_seconds,
    )


def score_folder(
    folder: PathLike,
    dataset: Sequence[Sample],
    *,
    kind: ResultKind | None = None,
    **options: Unpack[BsdsOptions],
) -> SweepScores:
    """Evaluate a directory of another tool's results with `bsds`.

    Parameters
    ----------
    folder : str or path-like
        A directory with one file per image, named after it: a .mat file with ``ucm2`` or ``segs``,
        a .seg file, an image or a .npy file. For a sweep, it has one subdirectory of label maps
        per setting.
    dataset : sequence of Sample
        As in `sweep`.
    kind : {"labels", "boundaries"}, optional
        The content of the files. It is required for 8-bit and 16-bit images, which are ambiguous.
    **options
        Keywords of `bsds`.

    Returns
    -------
    scores : SweepScores
        The result of `bsds`. Print it for a summary.

    Raises
    ------
    FileNotFoundError
        If an image has no result. The message names the image.
    ValueError
        If a result has the wrong shape, or is ambiguous without `kind`. The message names it.

    See Also
    --------
    sweep, read_result
    """
    results = ResultDirectory(folder, dataset, kind)
    names = [str(paths[0]) if len(paths) == 1 else paths[0].stem for paths in results.paths]
    options.setdefault("names", names)
    return _score_dataset(results, dataset, results.settings, options)


def _as_value_list(values: object) -> list[object]:
    """Return the values of one grid axis. A string or a scalar is a single value."""
    if isinstance(values, str) or not np.iterable(values):
        return [values]
    return list(values)


def _score_dataset(
    results: Iterable[Result],
    dataset: Sequence[Sample],
    settings: Sequence[Setting] | None,
    options: BsdsOptions,
) -> SweepScores:
    """Compute the BSDS scores and, for Pascal VOC, the best overlap, in one pass over `results`."""
    names = [sample.name for sample in dataset]
    accumulator = OverlapAccumulator(options.get("thresholds", DEFAULT_THRESHOLD_COUNT))

    def accumulate_overlaps() -> Iterator[Result]:
        for sample, result in zip(dataset, results, strict=True):
            yield result
            if sample.objects:
                objects = sample.objects()
                if not (isinstance(result, np.ndarray) and is_boundary_map(result, objects.shape)):
                    accumulator.add_image(result, objects)

    ground_truths = (sample.truths() for sample in dataset)
    default_options: BsdsOptions = {"names": names, "settings": settings}
    scores = bsds(accumulate_overlaps(), ground_truths, **(default_options | options))
    overlap = accumulator.compute_scores() if accumulator.image_ious else None
    return SweepScores(**vars(scores), overlap=overlap, names=names, seconds=[])
