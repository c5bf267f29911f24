"""The CLI that prints the Markdown tables of docs/speed.md."""

import importlib
import pkgutil

import click

from benches import features, inputs
from benches.case import Case, measure_case
from benches.measure import limit_malloc_arenas
from benches.tables import print_header, print_row

FEATURES = [module.name for module in pkgutil.iter_modules(features.__path__)]
COLUMNS = ["job", "input", "peer", "1 thread", "all threads", "bytes each", "result"]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(FEATURES))
@click.option(
    "-i",
    "--input",
    "input_names",
    multiple=True,
    default=inputs.STANDARD_NAMES,
    type=click.Choice(inputs.NAMES),
    show_default=True,
)
@click.option(
    "-k", "--only", "name_filter", default="", help="Run only jobs whose name contains this text."
)
@click.option("--no-peers", is_flag=True, help="Time only Partita.")
def main(names: list[str], input_names: list[str], name_filter: str, no_peers: bool) -> None:
    """Time features, by default all, against their peers. Cells are "Partita / peer = speedup"."""
    limit_malloc_arenas()
    for name in names or FEATURES:
        module = importlib.import_module(f"{features.__name__}.{name}")
        click.echo()
        print_header(COLUMNS)
        for input_name in input_names:
            for case in module.generate_cases(input_name):
                if name_filter in case.name:
                    _report_case(_remove_peer(case) if no_peers else case, input_name)


def _remove_peer(case: Case) -> Case:
    return Case(case.name, case.run_partita, case.element_count)


def _report_case(case: Case, input_name: str) -> None:
    partita_runs, peer_runs = measure_case(case)
    time_cells = [_format_duration(run.min_seconds) for run in partita_runs]
    for index, peer_run in enumerate(peer_runs):
        speedup = peer_run.min_seconds / partita_runs[index].min_seconds
        time_cells[index] += f" / {_format_duration(peer_run.min_seconds)} = **{speedup:.1f}x**"
    peaks = [runs[-1].peak_bytes for runs in (partita_runs, peer_runs) if runs]
    memory = " / ".join(f"{peak / case.element_count:.0f}" for peak in peaks if peak is not None)
    quality = ""
    if case.format_quality:
        peer_result = peer_runs[-1].result if peer_runs else None
        quality = case.format_quality(partita_runs[-1].result, peer_result)
    print_row([case.name, input_name, case.peer_name, *time_cells, memory, quality])


def _format_duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


if __name__ == "__main__":
    main()
