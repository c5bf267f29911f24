"""A command whose options are generated from the selected method's signature and docstring."""

from collections.abc import Iterable
from typing import Any

import click

from partita.cli._parameter_types import MethodArgument, MethodName
from partita.methods.options import list_options
from partita.methods.registry import DEFAULT_METHOD, DEFAULT_SEGMENT_COUNT, METHODS, Method

# Keys of `click.Context.meta`.
_METHOD_KEY = "partita.method"
_METHOD_OPTIONS_KEY = "partita.method_options"


class MethodCommand(click.Command):
    """A command with `--method`, and with an option for each parameter of that method.

    The callback receives the `Method` as `selected_method`, and as keywords only the parameters
    that the user passed.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.insert(0, _create_method_option())

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # The method determines which options exist, so it is parsed first.
        method = _parse_method(ctx, args)
        ctx.meta[_METHOD_KEY] = method
        ctx.meta[_METHOD_OPTIONS_KEY] = _create_parameter_options(method)
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            _reject_option_of_other_method(error.option_name, method, ctx)
            raise

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *ctx.meta.get(_METHOD_OPTIONS_KEY, [])]

    def invoke(self, ctx: click.Context) -> Any:
        for option in ctx.meta[_METHOD_OPTIONS_KEY]:
            if ctx.get_parameter_source(option.name) is click.core.ParameterSource.DEFAULT:
                del ctx.params[option.name]
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Options"):
            formatter.write_dl(_list_help_records(super().get_params(ctx), ctx))
        with formatter.section(f"Parameters of {ctx.meta[_METHOD_KEY].name}"):
            formatter.write_dl(_list_help_records(ctx.meta[_METHOD_OPTIONS_KEY], ctx))
        with formatter.section("Methods (--method NAME --help lists each one's parameters)"):
            formatter.write_dl([(name, METHODS[name].summary) for name in sorted(METHODS)])


def _parse_method(ctx: click.Context, args: list[str]) -> Method:
    """Return the value of `--method`, and ignore all other arguments."""
    parser = click.Command(None, params=[_create_method_option()], add_help_option=False)
    parser_context = parser.make_context(
        ctx.info_name, list(args), ctx.parent, ignore_unknown_options=True, allow_extra_args=True
    )
    method: Method = parser_context.params["selected_method"]
    return method


def _list_help_records(
    parameters: Iterable[click.Parameter], ctx: click.Context
) -> list[tuple[str, str]]:
    options = [parameter for parameter in parameters if isinstance(parameter, click.Option)]
    records = [option.get_help_record(ctx) for option in options]
    return [record for record in records if record is not None]


def _reject_option_of_other_method(option_name: str, method: Method, ctx: click.Context) -> None:
    """Fail with the names of the methods that have `option_name`, if there are any."""
    supporting_names = []
    for name in sorted(METHODS):
        if any(option_name in option.opts for option in _create_parameter_options(METHODS[name])):
            supporting_names.append(name)
    if supporting_names:
        valid_options = ", ".join(option.opts[-1] for option in _create_parameter_options(method))
        ctx.fail(
            f"the method {method.name} has no {option_name}: it takes "
            f"{valid_options or 'no parameters'}. To use {option_name}, set --method to one of: "
            f"{', '.join(supporting_names)}"
        )


def _create_method_option() -> click.Option:
    return click.Option(
        ["-m", "--method", "selected_method"],
        default=DEFAULT_METHOD,
        type=MethodName(),
        show_default=True,
        help="One of the methods listed below.",
    )


def _create_parameter_options(method: Method) -> list[click.Option]:
    """Return an option for each parameter of `method` that is not an array."""
    options = []
    for parameter in list_options(method.function):
        if not parameter.is_array:
            default = method.required_values.get(parameter.name, parameter.default)
            default_text = str(default).lower()
            options.append(_create_option(parameter.name, parameter.description, default_text))
    if method.is_hierarchy:
        count_help = "Cut the hierarchy into this many regions."
        threshold_help = "Cut it at this level instead, from 0 to 1."
        options.append(_create_option("n_segments", count_help, str(DEFAULT_SEGMENT_COUNT)))
        options.append(_create_option("threshold", threshold_help, ""))
    return options


def _create_option(name: str, help_text: str, default_text: str) -> click.Option:
    # `--method` selects the method, so a parameter called `method` needs another option name.
    option_name = "variant" if name == "method" else name.replace("_", "-")
    if default_text:
        help_text += f"  [default: {default_text}]"
    if default_text in ("true", "false"):
        return click.Option([f"--{option_name}/--no-{option_name}"], default=None, help=help_text)
    declarations = [f"--{option_name}", name]
    if name == "n_segments":
        declarations.insert(0, "-n")
    return click.Option(declarations, type=MethodArgument(), help=help_text)
