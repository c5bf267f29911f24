"""Drawing of score curves with matplotlib, which is an optional dependency."""

import io
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partita import _extras
from partita.plot import _html

if TYPE_CHECKING:
    import matplotlib.axes
    import matplotlib.figure

# Aliases are evaluated lazily, so `inspect.signature` works without the imports.
type Axes = matplotlib.axes.Axes
type Figure = matplotlib.figure.Figure

_NOTEBOOK_SIDE_INCHES = 4.8
_NOTEBOOK_DPI = 80
_ISO_F_POINT_COUNT = 400


class PrecisionRecallCurve(NamedTuple):
    """The plotted data of one method. Each point is a pair of recall and precision."""

    label: str
    line_points: NDArray[np.float64]
    marker_points: NDArray[np.float64] | None
    best_point: tuple[float, float]


def create_figure(side_inches: float, dpi: int) -> Figure:
    """Create a square figure that is not registered with pyplot."""
    figure_module = _extras.import_optional("matplotlib.figure", "plot")
    figure: Figure = figure_module.Figure((side_inches, side_inches), dpi=dpi, layout="constrained")
    return figure


def format_figure(draw: Callable[[Axes], None], alt_text: str) -> str:
    """Return a figure as an inline HTML image, or an empty string without matplotlib."""
    try:
        figure = create_figure(_NOTEBOOK_SIDE_INCHES, _NOTEBOOK_DPI)
    except ModuleNotFoundError:
        return ""
    draw(figure.subplots())
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=_NOTEBOOK_DPI)
    return _html.format_image(buffer.getvalue(), "png", alt_text)


def format_legend_label(name: str, f_measure: float) -> str:
    return f"[F = {f_measure:.3f}] {name}"


def draw_precision_recall(
    axes: Axes,
    curves: Sequence[PrecisionRecallCurve],
    human_point: tuple[float, float, float] | None = None,
) -> None:
    """Draw `curves` over iso-F contours. `human_point` is a recall, a precision and an F."""
    _draw_iso_f_contours(axes)
    if human_point is not None:
        recall, precision, f_measure = human_point
        label = format_legend_label("human", f_measure)
        axes.plot(recall, precision, "k*", markersize=12, label=label)
    for curve in curves:
        (line,) = axes.plot(*curve.line_points.T, label=curve.label)
        color = line.get_color()
        if curve.marker_points is not None:
            axes.plot(*curve.marker_points.T, ".", color=color, alpha=0.5)
        axes.plot(*curve.best_point, "o", color=color, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="Recall", ylabel="Precision", aspect="equal")
    if curves or human_point:
        for text in axes.legend(loc="lower left", fontsize=9).get_texts():
            text.set_parse_math(False)


def draw_score_curve(axes: Axes, scores: NDArray[np.float64]) -> None:
    """Draw a region score against the number of its threshold or setting."""
    axes.plot(np.arange(1, len(scores) + 1), scores, ".-", clip_on=False)
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    max_score = math.ceil(max(scores.max(), 1))
    axes.set(ylim=(0, max_score), xlabel="Threshold or setting number", ylabel="Score")


def _draw_iso_f_contours(axes: Axes) -> None:
    for f_measure in np.arange(1, 10) / 10:
        recall = np.geomspace(f_measure / (2 - f_measure), 1, _ISO_F_POINT_COUNT)
        precision = f_measure * recall / (2 * recall - f_measure)
        axes.plot(recall, precision, color="0.85", linewidth=0.8, zorder=0)
        label = f"F = {f_measure:.1f}"
        axes.text(1.01, precision[-1], label, color="0.45", fontsize=8, va="center")
