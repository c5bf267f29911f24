"""`partita cutout`."""

from functools import partial
from pathlib import Path
from typing import Any

import click
from numpy.typing import NDArray

import partita as pt
from partita.cli._image_reader import ImageReader
from partita.cli._options import (
    NumberList,
    image_options,
    overwrite_option,
    quiet_option,
    threads_option,
)
from partita.cli._output_registry import OutputRegistry
from partita.cli._terminal import print_line, report_errors, report_usage_errors, show_progress_bar
from partita.io._listing import get_stem
from partita.methods._cutout import write_cutout
from partita.methods.grabcut import compute_box_bounds

_PATH = click.Path(path_type=Path, dir_okay=False)


@click.command()
@click.argument("photo", type=_PATH)
@click.option(
    "--box",
    type=NumberList(float, lengths=(4, 6)),
    metavar="ROW0,COL0,ROW1,COL1",
    help="A box round the object.",
)
@click.option(
    "--strokes",
    type=_PATH,
    help="A label image: 1 on the object, 2 on the background and 0 elsewhere.",
)
@click.option("-o", "--output", type=_PATH, help="An RGBA file.  [default: NAME-cutout.png]")
@click.option("--tight/--loose", default=None, help="Whether the object reaches the box's sides.")
@click.option("--hard", is_flag=True, help="Leave the border sharp, with no matting.")
@image_options
@overwrite_option
@threads_option
@quiet_option
def cutout(
    photo: Path,
    box: Any,
    strokes: Path | None,
    output: Path | None,
    tight: bool | None,
    hard: bool,
    overwrite: bool,
    threads: int | None,
    quiet: bool,
    **keywords: Any,
) -> None:
    """Cut an object out, from a box, strokes or both, and make the rest transparent."""
    if box is None and strokes is None:
        raise click.UsageError("give --box, --strokes or both")
    reader = ImageReader.pop_from(keywords)
    output = output or Path(f"{get_stem(photo)}-cutout.png")
    with report_errors(), show_progress_bar(hidden=quiet) as show:
        registry = OutputRegistry([photo, strokes, reader.mask], overwrite=overwrite)
        output_path = registry.check(output)
        image = reader.read(photo)
        with report_usage_errors():
            compute_box_bounds(box, image.spatial_shape)
        pt.io.check_writable(output, shape=(*image.spatial_shape, 4), like=image, picture=True)
        marks = None if strokes is None else _read_strokes(strokes, image)
        shared: dict[str, Any] = {"threads": threads, "progress": partial(show, photo.name)}
        if box is None and marks is not None and 1 in marks and 2 in marks:
            inside = pt.graph_cut(image, marks, **shared) == 1
        else:
            prior: Any = "auto" if tight is None else tight
            inside = pt.grabcut(image, box, trimap=marks, tight=prior, **shared)
        if not inside.any():
            raise ValueError(f"no object was found in {photo}: move the box, or add strokes")
        write_cutout(output_path, image, inside, hard=hard, threads=threads)
    if not quiet:
        print_line(f"{photo}: {inside.mean():.1%} of the pixels -> {output}")


def _read_strokes(path: Path, image: pt.Image) -> NDArray[Any]:
    marks = pt.io.read_labels(path)
    if marks.shape != image.spatial_shape:
        raise ValueError(f"{path} has shape {marks.shape}, but the image {image.spatial_shape}")
    if marks.min() < 0 or marks.max() > 2:
        raise ValueError(f"{path} must hold only 1 (object), 2 (background) and 0 (unmarked)")
    return marks
