"""Score the boundary detectors, with and without globalization: `python -m benches.detectors`."""

import click

import partita as pt
from benches import inputs
from benches.tables import print_header, print_row

COLUMNS = ["result", "detector", "globalize", "boundary ODS", "OIS", "AP", "covering ODS"]
DETECTORS = ["trained", "untrained"]
CONFIGURATIONS = [
    (pt.contour_hierarchy, {"globalize": False}),
    (pt.contour_hierarchy, {"globalize": True}),
    (pt.boundaries, {"globalize": False, "thin": True}),
]


@click.command()
@click.argument("detectors", nargs=-1, type=click.Choice(DETECTORS))
@click.option("--thresholds", "threshold_count", default=99, type=click.IntRange(min=1))
def main(detectors: list[str], threshold_count: int) -> None:
    """Score hierarchies and thinned maps on BSDS500 val, by default from both detectors."""
    dataset = pt.evaluate.bsds_set(inputs.get_data_directory() / "bsds500", "val")
    ground_truths = [sample.truths() for sample in dataset]
    print_header(COLUMNS)
    for detector in detectors or DETECTORS:
        for method, keywords in CONFIGURATIONS:
            results = (method(sample.image(), detector=detector, **keywords) for sample in dataset)
            scores = pt.evaluate.bsds(results, ground_truths, thresholds=threshold_count)
            boundary_scores = [scores.boundary.ods, scores.boundary.ois, scores.boundary.ap]
            cells = [f"`{method.__name__}`", detector, keywords["globalize"]]
            cells += [f"{score:.3f}" for score in boundary_scores]
            cells.append(f"{scores.covering.ods:.3f}" if scores.covering else "")
            print_row(cells)


if __name__ == "__main__":
    main()
