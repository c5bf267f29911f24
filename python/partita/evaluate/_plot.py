"""Precision-recall plots."""

from collections.abc import Mapping

from partita.evaluate._bsds import BsdsScores
from partita.evaluate._curves import Point
from partita.evaluate._figures import Figure, create_figure, draw_precision_recall


def plot_precision_recall(scores: Mapping[str, BsdsScores], human: Point | None = None) -> Figure:
    """Plot each method's boundary precision-recall curve and ODS point, over iso-F contours.

    Parameters
    ----------
    scores : mapping from str to BsdsScores
        The scores of each method, by its name in the legend.
    human : Point, optional
        The result of `human_agreement`, which is drawn as a star.

    Returns
    -------
    figure : matplotlib.figure.Figure
        For a sweep of label maps, every setting has a marker.

    Raises
    ------
    ModuleNotFoundError
        If the `plot` extra is not installed.

    See Also
    --------
    bsds, sweep, human_agreement

    Examples
    --------
    >>> import partita as pt
    >>> scores = pt.evaluate.sweep("felzenszwalb", pt.evaluate.fractal_set(1), {"scale": [99, 500]})
    >>> figure = pt.evaluate.plot_precision_recall({"felzenszwalb": scores})
    """
    figure = create_figure(side_inches=6.4, dpi=150)
    curves = []
    for name in sorted(scores, key=lambda name: -scores[name].boundary.ods):
        is_label_sweep = scores[name].thresholds[0] == 1
        curves.append(scores[name].boundary._to_curve(name, has_markers=is_label_sweep))
    human_point = None if human is None else (human.recall, human.precision, human.f)
    draw_precision_recall(figure.subplots(), curves, human_point)
    return figure
