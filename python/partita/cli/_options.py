"""Command-line options made from the methods' signatures and docstrings."""

import difflib
import math
from collections.abc import Callable, Collection
from typing import Any

import click

from partita.methods.options import own_options, parse
from partita.methods.table import DEFAULT_METHOD, DEFAULT_SEGMENTS, METHODS, Method


class Value(click.ParamType[Any]):
    """Whatever `parse` reads. The method checks it."""

    name = "value"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return parse(value) if isinstance(value, str) else value


class NumberList(click.ParamType[Any]):
    """Finite numbers of `number_type` with commas between, as many as one of `lengths`."""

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
        if len(numbers) not in self._lengths or not all(abs(n) < math.inf for n in numbers):
            counts = " or ".join(map(str, self._lengths))
            noun = "integers" if self._number_type is int else "finite numbers"
            self.fail(f"expected {counts} {noun} with commas between, got {value}", param, ctx)
        if self._positive and min(numbers) <= 0:
            self.fail(f"expected numbers greater than 0, got {value}", param, ctx)
        if self._ascending and not numbers[0] < numbers[-1]:
            self.fail(f"expected the minimum and then a larger maximum, got {value}", param, ctx)
        return numbers


class ChannelAxis(Value):
    """An integer, none or auto."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        axis = super().convert(value, param, ctx)
        if not (type(axis) is int or axis in (None, "auto")):
            self.fail(f"expected an integer, none or auto, got {value}", param, ctx)
        return axis


class MethodName(click.ParamType[Any]):
    """One of `names`, in any case and with dashes or underscores. It gives the `Method`."""

    name = "name"

    def __init__(self, names: Collection[str] = METHODS) -> None:
        self._names = names

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if isinstance(value, Method):
            return value
        if (name := value.lower().replace("-", "_")) in self._names:
            return METHODS[name]
        if name in ("grabcut", "graph_cut"):
            self.fail(f"{name} needs a box or strokes: use partita cutout", param, ctx)
        close = difflib.get_close_matches(name, self._names, 1, 0.8)
        guess = f" Did you mean {close[0]}?" if close else ""
        known = ", ".join(sorted(self._names))
        raise click.BadParameter(f"{value!r} is not one of {known}.{guess}", ctx, param)


class MethodCommand(click.Command):
    """A command with `--method`, whose other options include that method's own parameters.

    Those that the user gives reach the callback as keywords, and the `Method` as
    `selected_method`.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.insert(0, _method_option())

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # The method decides which options exist, so it is picked out first.
        first_look = click.Command(None, params=[_method_option()], add_help_option=False)
        lenient: dict[str, Any] = {"ignore_unknown_options": True, "allow_extra_args": True}
        found = first_look.make_context(ctx.info_name, list(args), ctx.parent, **lenient)
        ctx.meta["partita.parameters"] = parameter_options(found.params["selected_method"])
        ctx.meta["partita.method"] = found.params["selected_method"]
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            _explain_foreign_option(error.option_name, found.params["selected_method"], ctx)
            raise

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *ctx.meta.get("partita.parameters", [])]

    def invoke(self, ctx: click.Context) -> Any:
        for option in ctx.meta["partita.parameters"]:
            if ctx.get_parameter_source(option.name) is click.core.ParameterSource.DEFAULT:
                del ctx.params[option.name]
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        def records(options: list[click.Parameter]) -> list[tuple[str, str]]:
            named = [option for option in options if isinstance(option, click.Option)]
            return [record for option in named if (record := option.get_help_record(ctx))]

        with formatter.section("Options"):
            formatter.write_dl(records(super().get_params(ctx)))
        with formatter.section(f"Parameters of {ctx.meta['partita.method'].name}"):
            formatter.write_dl(records(ctx.meta["partita.parameters"]))
        with formatter.section("Methods (--method NAME --help lists each one's parameters)"):
            formatter.write_dl([(name, METHODS[name].summary) for name in sorted(METHODS)])


def _explain_foreign_option(flag: str, chosen: Method, ctx: click.Context) -> None:
    """Fail with the methods that take `flag`, if there are any."""
    options = {name: parameter_options(METHODS[name]) for name in sorted(METHODS)}
    owners = [name for name, own in options.items() if any(flag in o.opts for o in own)]
    if owners:
        taken = ", ".join(option.opts[-1] for option in options[chosen.name])
        ctx.fail(
            f"the method {chosen.name} has no {flag}: it takes {taken or 'no parameters'}. "
            f"These have it, and --method picks one: {', '.join(owners)}"
        )


def _method_option() -> click.Option:
    return click.Option(
        ["-m", "--method", "selected_method"],
        default=DEFAULT_METHOD,
        type=MethodName(),
        show_default=True,
        help="One of the methods listed below.",
    )


def parameter_options(method: Method) -> list[click.Parameter]:
    """An option for each parameter of `method` that is not an array."""
    described = [
        (o.name, o.description, str(method.required.get(o.name, o.default)).lower())
        for o in own_options(method.function)
        if not o.is_array
    ]
    if method.is_hierarchy:
        described += [
            ("n_segments", "Cut the hierarchy into this many regions.", str(DEFAULT_SEGMENTS)),
            ("threshold", "Cut it at this level instead, from 0 to 1.", ""),
        ]
    return [_parameter_option(*description) for description in described]


def _parameter_option(name: str, text: str, default: str) -> click.Option:
    # `--method` is taken, so a parameter of that name goes by another.
    dashed = "variant" if name == "method" else name.replace("_", "-")
    text += f"  [default: {default}]" if default else ""
    if default in ("true", "false"):
        return click.Option([f"--{dashed}/--no-{dashed}"], default=None, help=text)
    short = ["-n"] if name == "n_segments" else []
    return click.Option([*short, f"--{dashed}", name], type=Value(), help=text)


def option_group(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """One decorator that adds `options` in their order."""

    def add(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return add


data_range_option = click.option(
    "--data-range",
    type=NumberList(float, lengths=(2,), ascending=True),
    metavar="LOW,HIGH",
    help="The minimum and maximum of the intensity scale.  [default: from the data]",
)

#: The keywords of the input contract, which `ImageReader.pop_from` uses.
image_options = option_group(
    click.option(
        "--channel-axis",
        type=ChannelAxis(),
        default="auto",
        metavar="AXIS",
        help="The band axis of a .npy array or a TIFF stack, or none for a volume.",
    ),
    data_range_option,
    click.option(
        "--mask",
        type=click.Path(exists=True, dir_okay=False),
        help="An image that is 0 where there is no data.",
    ),
    click.option("--nodata", type=float, help="Leave out pixels whose bands all hold this."),
    click.option(
        "--spacing",
        type=NumberList(float, lengths=(2, 3), positive=True),
        metavar="[Z,]Y,X",
        help="The size of a pixel along each axis.  [default: from the file]",
    ),
    click.option("--no-color", is_flag=True, help="Treat three channels as plain bands."),
)


threads_option = click.option(
    "--threads", type=click.IntRange(min=1), help="The most threads to use.  [default: all cores]"
)


quiet_option = click.option("-q", "--quiet", is_flag=True, help="Print only errors and warnings.")


overwrite_option = click.option(
    "--overwrite",
    is_flag=True,
    help="Replace any file but an input.  [default: only unmodified outputs of earlier runs]",
)
