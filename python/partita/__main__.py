"""The entry point of `python -m partita`, which runs the CLI."""

from partita.cli import main

if __name__ == "__main__":
    main(prog_name="partita")
