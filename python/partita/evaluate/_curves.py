"""Result types for scores over a data set, as curves over thresholds or settings."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partita.evaluate import _figures
from partita.plot import _html

type FloatArray = NDArray[np.float64]


@dataclass(frozen=True)
class Point:
    """A point on a precision-recall curve."""

    #: For label maps, the number of the setting, from 1. It can be interpolated between two.
    threshold: float
    recall: float
    precision: float
    #: The F-measure: the harmonic mean of precision and recall.
    f: float


@dataclass(frozen=True, eq=False)
class BoundaryScores:
    """Boundary precision and recall over a data set."""

    #: The F-measure at the optimal data set scale: the best single threshold for all images.
    ods: float
    #: The F-measure at the optimal image scale: the best threshold for each image.
    ois: float
    #: The average precision: the area under the precision-recall curve.
    ap: float
    #: The point at which `ods` is attained.
    best: Point = field(repr=False)
    ois_recall: float = field(repr=False)
    ois_precision: float = field(repr=False)
    #: One value per threshold or setting, as in `precision` and `f`.
    recall: FloatArray = field(repr=False)
    precision: FloatArray = field(repr=False)
    f: FloatArray = field(repr=False)
    #: The indices of the settings that form the curve, in order.
    curve: NDArray[np.intp] = field(repr=False)
    #: The point of maximum F-measure for each image.
    images: list[Point] = field(repr=False)

    def _repr_html_(self) -> str:
        table = _html.format_table(
            [["", "ODS", "OIS", "AP"], ["boundary F", self.ods, self.ois, self.ap]]
        )
        return table + self._format_plot()

    def _format_plot(self) -> str:
        curve = self._to_curve("boundary", has_markers=True)
        return _figures.format_figure(
            lambda axes: _figures.draw_precision_recall(axes, [curve]), "Precision against recall"
        )

    def _to_curve(self, name: str, *, has_markers: bool) -> _figures.PrecisionRecallCurve:
        points = np.column_stack([self.recall, self.precision])
        # Precision is undefined at a threshold that leaves no boundary pixels.
        line_indices = self.curve[self.f[self.curve] > 0]
        return _figures.PrecisionRecallCurve(
            label=_figures.format_legend_label(name, self.ods),
            line_points=points[line_indices],
            marker_points=points if has_markers else None,
            best_point=(self.best.recall, self.best.precision),
        )


@dataclass(frozen=True, eq=False)
class RegionScores:
    """One region score over a data set."""

    #: The score at the optimal data set scale: the best single threshold for all images.
    ods: float
    #: The score at the optimal image scale: the best threshold for each image.
    ois: float
    #: The threshold at which `ods` is attained. For label maps, the number of the setting, from 1.
    threshold: float
    #: The score at each threshold or setting.
    values: FloatArray = field(repr=False)
    #: The score of each image at each threshold, of shape (images, thresholds).
    images: FloatArray = field(repr=False)

    def _repr_html_(self) -> str:
        plot = _figures.format_figure(
            lambda axes: _figures.draw_score_curve(axes, self.values), "Score against threshold"
        )
        return format_fields_table(self) + plot


@dataclass(frozen=True, eq=False)
class CoveringScores(RegionScores):
    """The segmentation covering of the ground truth regions by the predicted regions."""

    #: The covering with the best threshold for each ground truth region.
    best: float
    #: The covering of the predicted regions by the ground truth, of shape (images, thresholds).
    reverse: FloatArray = field(repr=False)


def format_fields_table(scores: Any) -> str:
    """Format the numeric fields in the repr of a dataclass as an HTML table."""
    names = [score_field.name for score_field in fields(scores) if score_field.repr]
    rows = [[name, float(getattr(scores, name))] for name in names]
    return _html.format_table([[type(scores).__name__, ""], *rows])
