"""Runs the CLI in the test process."""

from click.testing import CliRunner

from partita.cli import main


def run_cli(command_line, *arguments, exit_code=0, command=main):
    """Run `command` (`partita` by default), assert its exit code, and return click's result.

    `command_line` is split at whitespace. Each of `arguments` is appended as one word.
    """
    words = [*command_line.split(), *map(str, arguments)]
    result = CliRunner().invoke(command, words, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result
