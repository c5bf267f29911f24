"""`partita evaluate`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import partita as pt
from partita.cli._evaluation_report import EvaluationReport, check_report_paths
from partita.cli._method_command import MethodCommand
from partita.cli._options import overwrite_option, threads_option
from partita.cli._output_registry import OutputRegistry
from partita.cli._parameter_types import FILE_PATH, MethodName
from partita.cli._terminal import report_errors, show_progress_bar
from partita.methods.registry import Method

if TYPE_CHECKING:
    from partita.evaluate import ClassScores, Sample, SweepScores

#: Computes one table of scores from the keywords `thresholds`, `threads` and `progress`.
type _ScoringJob = Callable[..., SweepScores]

_DEFAULT_FRACTAL_COUNT = 20


@click.command(cls=MethodCommand)
@click.argument("dataset")
@click.option(
    "--versus",
    "baselines",
    multiple=True,
    type=MethodName(),
    help="Also score this method, over its default sweep. May be repeated.",
)
@click.option(
    "--results",
    "result_directories",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Score this directory of results, with a file named after each image. May be repeated.",
)
@click.option(
    "--kind",
    "result_kind",
    type=click.Choice(["labels", "boundaries", "classes"]),
    help="What the results represent, if they are 8-bit or 16-bit images.",
)
@click.option("--split", "split_name", metavar="NAME", help="The data set split.  [default: val]")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Use the first N images.")
@click.option(
    "--thresholds",
    type=click.IntRange(1, 2**16 - 1),
    default=99,
    metavar="N",
    help="The number of thresholds for a hierarchy or a boundary map.  [default: 99]",
)
@click.option("--fractal-seed", type=click.IntRange(min=0), default=0, help="The first seed.")
@click.option("--fractal-contrast", type=click.FloatRange(0, 1), help="As in pt.evaluate.fractal.")
@click.option("--json", "json_path", type=FILE_PATH, help="Where to write every score.")
@click.option("--plot", "plot_path", type=FILE_PATH, help="Where to plot precision and recall.")
@overwrite_option
@threads_option
def evaluate(
    dataset: str,
    selected_method: Method,
    baselines: tuple[Method, ...],
    result_directories: tuple[Path, ...],
    result_kind: str | None,
    split_name: str | None,
    limit: int | None,
    thresholds: int,
    fractal_seed: int,
    fractal_contrast: float | None,
    json_path: Path | None,
    plot_path: Path | None,
    overwrite: bool,
    threads: int | None,
    **parameters: Any,
) -> None:
    """Score a method over a parameter sweep, or another tool's results.

    DATASET is a BSDS or Pascal VOC directory, or the word fractal for generated images. A parameter
    given as a list, such as --scale 100,300, replaces those values in the method's default sweep.
    With --results, a method runs only if --method or one of its parameters is passed.
    """
    runs_method = not result_directories or bool(parameters) or _is_method_explicit()
    with report_errors():
        if dataset == "fractal":
            samples = _generate_fractals(limit, fractal_seed, fractal_contrast)
        else:
            samples = _load_samples(Path(dataset), split_name)[:limit]
        check_report_paths(json_path, plot_path, samples, [Path(dataset), *result_directories])
        registry = OutputRegistry(_flatten_values(parameters), overwrite=overwrite)
        json_output = registry.reserve(json_path, "the --json file") if json_path else None
        plot_output = registry.reserve(plot_path, "the --plot file") if plot_path else None
        report = EvaluationReport(dataset, samples, json_output, plot_output)

        if result_kind == "classes":
            if runs_method or baselines or plot_path or samples[0].classes is None:
                raise click.UsageError(
                    "--kind classes needs a VOC directory and --results, and takes no method or "
                    "plot"
                )
            report.write_class_scores(
                {str(path): _score_class_maps(path, samples) for path in result_directories}
            )
            return

        jobs = _create_directory_jobs(result_directories, samples, result_kind)
        if runs_method:
            job = _create_method_job(selected_method, parameters, samples, threads)
            jobs[selected_method.name] = job
        for baseline in baselines:
            title = f"{baseline.name} (own sweep)" if baseline.name in jobs else baseline.name
            jobs[title] = partial(pt.evaluate.sweep, baseline.name, samples)
        report.write_sweep_scores(_run_jobs(jobs, thresholds, threads), threads)


def _is_method_explicit() -> bool:
    source = click.get_current_context().get_parameter_source("selected_method")
    return source is not click.core.ParameterSource.DEFAULT


def _generate_fractals(count: int | None, seed: int, contrast: float | None) -> Sequence[Sample]:
    keywords = {} if contrast is None else {"contrast": contrast}
    return pt.evaluate.fractal_set(count or _DEFAULT_FRACTAL_COUNT, seed=seed, **keywords)


def _load_samples(directory: Path, split_name: str | None) -> Sequence[Sample]:
    if not directory.is_dir():
        raise ValueError(
            f"DATASET must be a BSDS or Pascal VOC directory, or the word fractal, got {directory}"
        )
    if (directory / "SegmentationObject").is_dir():
        return pt.evaluate.voc_set(directory, split_name)
    return pt.evaluate.bsds_set(directory, split_name)


def _flatten_values(parameters: dict[str, Any]) -> list[Any]:
    """Return every value of the sweep. Some are paths of model files."""
    values: list[Any] = []
    for value in parameters.values():
        values += value if isinstance(value, tuple) else [value]
    return values


def _create_directory_jobs(
    directories: Sequence[Path], samples: Sequence[Sample], result_kind: Any
) -> dict[str, _ScoringJob]:
    return {
        str(directory): partial(pt.evaluate.score_folder, directory, samples, kind=result_kind)
        for directory in directories
    }


def _create_method_job(
    method: Method, parameters: dict[str, Any], samples: Sequence[Sample], threads: int | None
) -> _ScoringJob:
    parameter_grid = {**method.sweep_grid, **parameters}
    sweeps_cut_level = "n_segments" in parameter_grid or "threshold" in parameter_grid
    if method.is_hierarchy and sweeps_cut_level:
        fixed_keywords: dict[str, Any] = method.required_values | {"threads": threads}
        compute_cut = partial(method.compute_labels, **fixed_keywords)
        return partial(pt.evaluate.sweep, compute_cut, samples, parameter_grid)
    return partial(pt.evaluate.sweep, method.function, samples, parameter_grid)


def _run_jobs(
    jobs: dict[str, _ScoringJob], threshold_count: int, threads: int | None
) -> dict[str, SweepScores]:
    scores = {}
    with show_progress_bar() as update_bar:
        for title, job in jobs.items():
            progress = partial(update_bar, title)
            scores[title] = job(thresholds=threshold_count, threads=threads, progress=progress)
    return scores


def _score_class_maps(directory: Path, samples: Sequence[Sample]) -> ClassScores:
    from partita.evaluate._results import ResultDirectory

    results = ResultDirectory(directory, samples, "labels")
    if results.settings:
        raise ValueError(
            f"--results must contain one class map per image, got subdirectories in {directory}"
        )
    paths = [path for (path,) in results.paths]
    predictions = map(pt.io.read_labels, paths)
    ground_truths = (sample.classes() for sample in samples if sample.classes)
    return pt.evaluate.class_iou(predictions, ground_truths, names=list(map(str, paths)))
