"""Markdown table output."""

from collections.abc import Sequence

import click


def print_row(cells: Sequence[object]) -> None:
    click.echo(f"| {' | '.join(map(str, cells))} |")


def print_header(columns: Sequence[str], *, right_align_values: bool = False) -> None:
    """Print a header and its delimiter row. Values are all the columns but the first."""
    print_row(columns)
    value_delimiter = "|--:" if right_align_values else "|---"
    click.echo(f"|---{value_delimiter * (len(columns) - 1)}|")
