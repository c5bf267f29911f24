"""Print the BSDS500 table of docs/accuracy.md: `python -m benches.accuracy [METHOD...]`."""

import click

import partita as pt
from benches import inputs
from benches.tables import print_header, print_row
from partita._formatting import format_duration
from partita.evaluate._bsds import format_setting
from partita.methods.registry import METHODS

GPB = "gpb"
COLUMNS = ["method", "boundary ODS", "OIS", "AP", "covering ODS", "OIS", "PRI", "VI"]
COLUMNS += ["best for boundaries", "best for covering", "time"]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*sorted(METHODS), GPB]))
@click.option("--limit", type=click.IntRange(min=1), help="Maximum number of images.")
def main(names: list[str], limit: int | None) -> None:
    """Score methods, by default all, over their parameter sweeps on BSDS500 val.

    The time is the median per image, at the setting with the best boundary score.
    """
    bsds_directory = inputs.get_data_directory() / "bsds500"
    dataset = pt.evaluate.bsds_set(bsds_directory, "val")[:limit]
    print_header(COLUMNS)
    for name in names or [*sorted(METHODS), GPB]:
        if name == GPB:
            title = "gPb-owt-ucm, its authors' results"
            scores = pt.evaluate.score_folder(bsds_directory / "gpb_ucm2/val", dataset)
        else:
            title = f"`{name}`"
            scores = pt.evaluate.sweep(name, dataset)
        print_row([title, *_format_scores(scores)])


def _format_scores(scores: pt.evaluate.SweepScores) -> list[str]:
    boundary = scores.boundary
    covering = scores.covering
    values = [boundary.ods, boundary.ois, boundary.ap, covering.ods, covering.ois, scores.pri.ods]
    best_setting = scores.setting(boundary.best.threshold)
    run_index = scores.settings.index(best_setting) if len(scores.seconds) > 1 else 0
    return [
        *(f"{value:.3f}" for value in values),
        f"{scores.vi.ods:.2f}",
        format_setting(best_setting),
        format_setting(scores.setting(covering.threshold)),
        format_duration(scores.seconds[run_index]) if scores.seconds else "",
    ]


if __name__ == "__main__":
    main()
