"""The `partita` CLI."""

from pathlib import Path
from typing import Any

import click

from partita import __version__
from partita.cli.compare import compare
from partita.cli.cutout import cutout
from partita.cli.evaluate import evaluate
from partita.cli.regions import regions
from partita.cli.segment import segment
from partita.cli.video import video
from partita.cli.view import view


class _CommandGroup(click.Group):
    """Suggests `partita segment` when a file name is passed instead of a command."""

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in self.commands and Path(args[0]).suffix and not ctx.resilient_parsing:
            ctx.fail(f"a command must come first, as in: partita segment {args[0]}")
        return super().resolve_command(ctx, args)


@click.group(
    cls=_CommandGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="partita")
def main() -> None:
    """Segment images, volumes and video."""


main.add_command(cutout)
main.add_command(regions)
main.add_command(segment)
main.add_command(video)
main.add_command(evaluate)
main.add_command(compare)
main.add_command(view)
