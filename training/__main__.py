"""The recipe's commands. Each imports PyTorch only if it needs it."""

from pathlib import Path
from typing import Any

import click

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)
RATE = click.FloatRange(min=0, min_open=True)


@click.group()
def main() -> None:
    """Fit, export and score the boundary network.

    IMAGES is a folder of grey or RGB images. For each image NAME.*, the folder LABELS holds a
    label map NAME.*, a BSDS file NAME.mat, or a folder NAME with a map from each annotator.
    """


@main.command()
@click.argument("images", type=FOLDER)
@click.argument("labels", type=FOLDER)
@click.argument("run", type=click.Path(file_okay=False, path_type=Path))
@click.option("--steps", type=COUNT, required=True, help="Steps in all.")
@click.option("--cool-down", type=COUNT, required=True, help="Final steps at a falling rate.")
@click.option("--seed", type=click.IntRange(min=0), help="Of the first weights and the crops.")
@click.option("--rate", type=RATE, help="The learning rate.")
@click.option("--bfloat16/--float32", default=None, help="bfloat16 needs hardware support.")
@click.option("--threads", type=COUNT, default=1, help="Another count rounds differently.")
def fit(
    images: Path, labels: Path, run: Path, steps: int, cool_down: int, threads: int, **changes: Any
) -> None:
    """Train, with checkpoints in the folder RUN, and export RUN/model.safetensors.

    A run resumes from its last checkpoint that fits the schedule, so it can be lengthened, or
    ended early with fewer --steps. The result is that of one unbroken run.
    """
    import torch

    from . import examples, export, fit

    if cool_down > steps:
        raise click.BadParameter(f"must be at most --steps, {steps}", param_hint="--cool-down")
    torch.set_num_threads(threads)
    recipe = fit.Recipe(**{name: value for name, value in changes.items() if value is not None})
    data = examples.load(images, labels)
    checkpoint = fit.fit(data, recipe, fit.Schedule(steps, cool_down), run)
    export.export(checkpoint, data, run / "model.safetensors")


@main.command()
@click.argument("images", type=FOLDER)
@click.argument("labels", type=FOLDER)
@click.argument("checkpoint", type=FILE)
def export(images: Path, labels: Path, checkpoint: Path) -> None:
    """Write a .safetensors model beside CHECKPOINT, which was trained on IMAGES."""
    import torch

    from . import examples, export

    torch.set_num_threads(1)
    export.export(checkpoint, examples.load(images, labels), checkpoint.with_suffix(".safetensors"))


@main.command()
@click.argument("images", type=FOLDER)
@click.argument("labels", type=FOLDER)
@click.argument("model", type=FILE)
def score(images: Path, labels: Path, model: Path) -> None:
    """Print the scores of the contour hierarchy that an exported MODEL gives."""
    from . import score

    click.echo(score.score(model, images, labels))


@main.command()
@click.argument("images", type=FOLDER)
@click.argument("maps", type=click.Path(file_okay=False, path_type=Path))
@click.option("--model", default="facebook/sam2.1-hiera-tiny", help="A SAM 2.1 name or directory.")
@click.option("--grid-size", type=COUNT, default=10, help="The point prompts along each side.")
@click.option("--mirror", is_flag=True, help="Average with the map of the mirror image.")
def label(images: Path, maps: Path, model: str, grid_size: int, mirror: bool) -> None:
    """Write a model-labelled boundary map MAPS/NAME.webp for each image that has none yet."""
    from .teacher.labelling import label_directory

    label_directory(images, maps, model, grid_size, mirror=mirror)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        raise SystemExit(f"Error: {error}") from None
