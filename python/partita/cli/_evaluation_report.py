"""The outputs of `partita evaluate`: a table on stdout, a JSON file and a plot."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import partita as pt
from partita._extras import import_optional
from partita.cli._terminal import print_line
from partita.io._output_path import OutputPath
from partita.io._provenance import is_recorded_output

if TYPE_CHECKING:
    from partita.evaluate import ClassScores, Sample, SweepScores

_JSON_FORMAT_VERSION = 1
_PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg")


@dataclasses.dataclass(frozen=True)
class EvaluationReport:
    """Prints scores, and writes them to the requested files."""

    dataset_name: str
    samples: Sequence[Sample]
    json_output: OutputPath | None
    plot_output: OutputPath | None

    def write_sweep_scores(self, scores: dict[str, SweepScores], threads: int | None) -> None:
        """Report the scores of each method or result directory, which are keyed by title."""
        _print_table(_format_sweep_rows(scores))
        if not (self.json_output or self.plot_output):
            return
        ground_truths = (sample.truths() for sample in self.samples)
        human_agreement = pt.evaluate.human_agreement(ground_truths, threads=threads)
        self._write_json(
            human=None if human_agreement is None else dataclasses.asdict(human_agreement),
            results={title: result.to_dict() for title, result in scores.items()},
        )
        if self.plot_output:
            figure = pt.evaluate.plot_precision_recall(scores, human_agreement)
            plot_format = self.plot_output.path.suffix.lower().removeprefix(".")
            with self.plot_output.open() as file:
                figure.savefig(file, format=plot_format)

    def write_class_scores(self, scores: dict[str, ClassScores]) -> None:
        """Report the per-class IoU of each result directory."""
        _print_table(_format_class_rows(scores))
        results = {title: dataclasses.asdict(result) for title, result in scores.items()}
        self._write_json(results=results)

    def _write_json(self, **fields: Any) -> None:
        if self.json_output is None:
            return
        document = {
            "version": _JSON_FORMAT_VERSION,
            "dataset": self.dataset_name,
            "images": len(self.samples),
            **fields,
        }
        self.json_output.write_bytes(f"{json.dumps(document)}\n".encode())


def check_report_paths(
    json_path: Path | None,
    plot_path: Path | None,
    samples: Sequence[Sample],
    input_directories: Sequence[Path],
) -> None:
    """Raise, before scoring, if a path conflicts with an input or no plot can be written."""
    sample_names = {sample.name for sample in samples}
    output_paths = [path.resolve() for path in (json_path, plot_path) if path]
    for path in output_paths:
        if not any(path.is_relative_to(directory.resolve()) for directory in input_directories):
            continue
        if path.stem.removesuffix("-labels") in sample_names:
            raise ValueError(f"cannot write {path}: it has the name of an input; choose another")
        if path.exists() and not is_recorded_output(path):
            raise ValueError(f"cannot write {path}: it would replace a file of the inputs")
    if plot_path:
        import_optional("matplotlib", "plot")
        if plot_path.suffix.lower() not in _PLOT_SUFFIXES:
            raise ValueError(f"--plot must end in .png, .svg, .pdf or .jpg, got {plot_path}")


def _format_sweep_rows(scores: dict[str, SweepScores]) -> list[list[str]]:
    rows = []
    for title, result in scores.items():
        heading, *metric_rows = result._format_table_rows(title)
        rows.append(heading)
        rows += [[f"  {metric_name}", *cells] for metric_name, *cells in metric_rows]
    return rows


def _format_class_rows(scores: dict[str, ClassScores]) -> list[list[str]]:
    class_names = dict(enumerate(pt.evaluate.VOC_CLASSES))
    results = scores.values()
    class_ids = {class_id for result in results for class_id in result.iou}
    rows = [["IoU", *scores]]
    for class_id in sorted(class_ids):
        row = [class_names.get(class_id, str(class_id))]
        for result in results:
            row.append(f"{result.iou[class_id]:.4f}" if class_id in result.iou else "")
        rows.append(row)
    rows.append(["mean", *(f"{result.mean:.4f}" for result in results)])
    return rows


def _print_table(rows: list[list[str]]) -> None:
    column_widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        padded_cells = map(str.ljust, row, column_widths, strict=True)
        print_line("  ".join(padded_cells).rstrip())
