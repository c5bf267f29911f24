"""The CLI that prints the tables of docs/width.md."""

import multiprocessing
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import click

# Importing these takes over a second, which every child process would otherwise measure.
import dask.array  # noqa: F401
import numpy as np
import sklearn.ensemble  # noqa: F401
import zarr  # noqa: F401

from benches.measure import Clock, Measurement
from benches.tables import print_header, print_row
from benches.width import scenes
from benches.width.calls import CALL_FACTORIES, Call
from benches.width.scenes import Scene
from partita.methods.registry import METHODS

#: Each call is repeated for this long, and its minimum time is reported.
BUDGET_SECONDS = 0.15
#: The cell of a function that rejects its input.
REJECTED = "-"

#: A duration in seconds, or the reason that there is none.
type Cell = float | str


def _measure_in_subprocess(create_call: Callable[[], Call], clock: Clock, timeout: float) -> Cell:
    """Time a call in a child process, which is killed after `timeout` seconds."""
    try:
        call = create_call()
    except ValueError, MemoryError:
        return REJECTED
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def send_duration() -> None:
        measurement = Measurement(call, clock)
        try:
            measurement.repeat_call(BUDGET_SECONDS)
        except (ValueError, MemoryError, subprocess.CalledProcessError) as error:
            click.echo(f"rejected: {error}", err=True)
            sender.send(REJECTED)
        else:
            sender.send(measurement.min_seconds)

    child = context.Process(target=send_duration)
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(timeout) else f"> {timeout:g} s"
    except EOFError:
        return "FAILED"
    finally:
        child.kill()
        child.join()


def _create_cli_call(method: str, scene: Scene) -> Call:
    output_path = scene.directory / "labels.tif"
    arguments = ["segment", scene.tiff_path, "--method", method, "-o", output_path]
    command = [sys.executable, "-m", "partita", *arguments]
    return partial(subprocess.run, command, check=True, capture_output=True)


def _run_rust_benchmarks(scene: Scene, name_filter: str) -> dict[str, Cell]:
    samples_path = scene.directory / "samples"
    mask_path = scene.directory / "mask"
    scene.image.array.tofile(samples_path)
    scene.valid_mask.tofile(mask_path)
    item_size = str(scene.image.array.itemsize)
    arguments = [name_filter, samples_path, mask_path, item_size, *map(str, scene.shape)]
    command = ["cargo", "bench", "-q", "--bench", "methods", "--", *arguments]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return {name: float(seconds) for name, seconds in map(str.split, output.splitlines())}


def _format_milliseconds(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    return np.format_float_positional(1e3 * cell, 2, fractional=False, trim="-")


def _format_growth(cells: dict[str, Cell]) -> str:
    """Return the ratio of the times on the inputs "tenfold" and "small", if both were measured."""
    match cells:
        case {"small": float(small_seconds), "tenfold": float(tenfold_seconds)}:
            return f"{tenfold_seconds / small_seconds:.1f}x"
    return ""


@click.command()
@click.argument("interface", default="python", type=click.Choice(["python", "rust", "command"]))
@click.option("-i", "--input", "input_names", multiple=True, type=click.Choice(scenes.NAMES))
@click.option(
    "-k", "--only", "name_filter", default="", help="Time only functions whose name contains this."
)
@click.option("--limit", "timeout", default=20.0, help="Timeout of each measurement, in seconds.")
@click.option("--cpu", "use_cpu_time", is_flag=True, help="Measure CPU time, which is less noisy.")
def main(
    interface: str,
    input_names: tuple[str, ...],
    name_filter: str,
    timeout: float,
    use_cpu_time: bool,
) -> None:
    """Time every function through one interface, in milliseconds. A dash is a rejected input."""
    clock = time.process_time if use_cpu_time else time.perf_counter
    input_names = input_names or scenes.NAMES
    scenes_by_name = {name: Scene(name) for name in input_names}
    rows: dict[str, dict[str, Cell]] = defaultdict(dict)
    if interface == "rust":
        for input_name, scene in scenes_by_name.items():
            for function_name, cell in _run_rust_benchmarks(scene, name_filter).items():
                rows[function_name][input_name] = cell
    else:
        factories = CALL_FACTORIES
        if interface == "command":
            factories = {method: partial(_create_cli_call, method) for method in METHODS}
        # Each function's inputs are timed consecutively, since a shared machine's speed drifts.
        for function_name, factory in factories.items():
            if name_filter not in function_name:
                continue
            for input_name, scene in scenes_by_name.items():
                cell = _measure_in_subprocess(partial(factory, scene), clock, timeout)
                rows[function_name][input_name] = cell
    print_header(["", *input_names, "growth"], right_align_values=True)
    for function_name in sorted(rows, key=lambda name: ("." in name, name.lower())):
        cells = rows[function_name]
        durations = [_format_milliseconds(cells.get(name, REJECTED)) for name in input_names]
        print_row([f"`{function_name}`", *durations, _format_growth(cells)])


if __name__ == "__main__":
    main()
