"""Click parameter types that parse the CLI's option values."""

import difflib
import math
from collections.abc import Collection
from pathlib import Path
from typing import Any

import click

from partita.methods.options import parse_value
from partita.methods.registry import METHODS, Method

#: A file or directory that the command validates itself, with a one-line error.
UNCHECKED_PATH = click.Path(path_type=Path, readable=False)
FILE_PATH = click.Path(path_type=Path, dir_okay=False)


class MethodArgument(click.ParamType[Any]):
    """Any value that `parse` reads. The method validates it."""

    name = "value"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return parse_value(value) if isinstance(value, str) else value


class NumberList(click.ParamType[Any]):
    """Comma-separated finite numbers of `number_type`, whose count is one of `lengths`."""

    name = "numbers"

    def __init__(
        self,
        number_type: type[int | float],
        *,
        lengths: tuple[int, ...],
        positive: bool = False,
        ascending: bool = False,
    ) -> None:
        self._number_type = number_type
        self._lengths = lengths
        self._positive = positive
        self._ascending = ascending

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            numbers = tuple(map(self._number_type, value.split(",")))
        except ValueError:
            numbers = ()
        are_finite = all(abs(number) < math.inf for number in numbers)
        if len(numbers) not in self._lengths or not are_finite:
            counts = " or ".join(map(str, self._lengths))
            noun = "integers" if self._number_type is int else "finite numbers"
            self.fail(f"expected {counts} {noun} separated by commas, got {value}", param, ctx)
        if self._positive and min(numbers) <= 0:
            self.fail(f"expected numbers greater than 0, got {value}", param, ctx)
        if self._ascending and not numbers[0] < numbers[-1]:
            self.fail(f"expected the minimum and then a larger maximum, got {value}", param, ctx)
        return numbers


class ChannelAxis(MethodArgument):
    """An integer, none or auto."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        axis = super().convert(value, param, ctx)
        if not (type(axis) is int or axis in (None, "auto")):
            self.fail(f"expected an integer, none or auto, got {value}", param, ctx)
        return axis


class MethodName(click.ParamType[Any]):
    """One of `names`, in any case and with dashes or underscores. It converts to the `Method`."""

    name = "name"

    def __init__(self, names: Collection[str] = METHODS) -> None:
        self._names = names

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if isinstance(value, Method):
            return value
        name = value.lower().replace("-", "_")
        if name in self._names:
            return METHODS[name]
        if name in ("grabcut", "graph_cut"):
            self.fail(f"{name} needs a box or scribbles: use partita cutout", param, ctx)
        message = f"{value!r} is not one of {', '.join(sorted(self._names))}."
        if close_matches := difflib.get_close_matches(name, self._names, n=1, cutoff=0.8):
            message += f" Did you mean {close_matches[0]}?"
        raise click.BadParameter(message, ctx, param)
