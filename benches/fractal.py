"""Print the fractal table of docs/accuracy.md: `python -m benches.fractal [METHOD...]`."""

import click

import partita as pt
from benches.tables import print_header, print_row
from partita.evaluate._bsds import format_setting
from partita.methods.registry import METHODS

#: On color images, these use the trained boundary detector.
TRAINED_METHODS = {"contour_hierarchy", "segment"}
COLUMNS = ["method", "boundary ODS", "covering ODS", "VI", "best for boundaries"]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(sorted(METHODS)))
@click.option(
    "--count", "image_count", type=click.IntRange(min=1), default=10, help="Number of images."
)
def main(names: list[str], image_count: int) -> None:
    """Score methods, by default all untrained ones, over their parameter sweeps on fractal images.

    Rows are in descending order of boundary ODS.
    """
    dataset = pt.evaluate.fractal_set(image_count)
    methods = names or METHODS.keys() - TRAINED_METHODS
    results = {name: pt.evaluate.sweep(name, dataset) for name in methods}
    print_header(COLUMNS)
    for name in sorted(results, key=lambda name: (-results[name].boundary.ods, name)):
        scores = results[name]
        best_setting = format_setting(scores.setting(scores.boundary.best.threshold))
        cells = [f"{scores.boundary.ods:.3f}", f"{scores.covering.ods:.3f}", f"{scores.vi.ods:.2f}"]
        print_row([f"`{name}`", *cells, best_setting])


if __name__ == "__main__":
    main()
