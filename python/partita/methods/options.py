"""The options that the CLI and the viewer derive from a function's signature and docstring."""

import inspect
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple, TypeAliasType, Union, get_args, get_origin

from numpy.typing import ArrayLike

from partita._keywords import ImageOptions

#: Patterns of inline reStructuredText, each with its plain-text replacement.
_MARKUP_SUBSTITUTIONS = {
    "citation reference": (r"\s*\[\w+\]_", ""),
    "abbreviated cross-reference": (r"`~[\w.]*\.(\w+)`", r"`\1`"),
    "role": (r"(?::\w+)+:(?=`)", ""),
    "emphasis": (r"(?<![^\s(])(\*\*?)(\w[^*`]*)\1(?![\w*])", r"\2"),
    "literal": (r"`", ""),
    "escape": (r"\\(?=\*)", ""),
}


class Option(NamedTuple):
    """The user-facing description of one parameter."""

    name: str
    description: str
    default: object
    #: The `Literal` values in the annotation.
    choices: tuple[str, ...] = ()
    #: Whether the parameter takes an array rather than a number, so it cannot be entered as text.
    is_array: bool = False
    #: Whether the parameter accepts several values.
    accepts_sequence: bool = False


def list_options(function: Callable[..., Any]) -> list[Option]:
    """Return an `Option` for each parameter except the image and the shared keywords."""
    descriptions = _parse_descriptions(function.__doc__)
    return [
        _create_option(parameter, descriptions.get(parameter.name, ""))
        for parameter in list_specific_parameters(function)
    ]


def list_specific_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Return the parameters of `function` except ``self``, the image and the shared keywords."""
    parameters = inspect.signature(function).parameters
    _image_name, *names = (name for name in parameters if name != "self")
    return [parameters[name] for name in names if name not in ImageOptions.__annotations__]


def list_union_members(annotation: object) -> list[object]:
    """Return the members of a union annotation, with every alias but `ArrayLike` expanded."""
    if isinstance(annotation, TypeAliasType) and annotation is not ArrayLike:
        return list_union_members(annotation.__value__)
    if get_origin(annotation) is Union:
        return [member for item in get_args(annotation) for member in list_union_members(item)]
    return [annotation]


def parse_value(text: str) -> Any:
    """Parse a number, true, false, none, a string, or a comma-separated tuple of those."""
    if "," in text:
        return tuple(parse_value(item.strip()) for item in text.split(","))
    for convert in (int, float, _parse_json_literal):
        with suppress(ValueError):
            return convert(text)
    return text


def _parse_json_literal(text: str) -> Any:
    return json.loads(text.lower().replace("none", "null"))


def _parse_descriptions(docstring: str | None) -> dict[str, str]:
    """Return the plain-text description of each parameter in a numpydoc `docstring`."""
    # Imported on first use, since `import partita` loads this module.
    from docstring_parser import numpydoc

    descriptions = {}
    for entry in numpydoc.parse(docstring).params:
        description = _strip_markup(entry.description or "")
        for name in entry.arg_name.split(","):
            descriptions[name.strip()] = description
    return descriptions


def _strip_markup(text: str) -> str:
    """Return reStructuredText as one line of plain text."""
    for pattern, replacement in _MARKUP_SUBSTITUTIONS.values():
        text = re.sub(pattern, replacement, text)
    return " ".join(text.split())


def _create_option(parameter: inspect.Parameter, description: str) -> Option:
    members = list_union_members(parameter.annotation)
    literals = [member for member in members if get_origin(member) is Literal]
    has_sequence_type = any(get_origin(member) in (tuple, Sequence) for member in members)
    return Option(
        parameter.name,
        description,
        parameter.default,
        choices=tuple(choice for literal in literals for choice in get_args(literal)),
        is_array=ArrayLike in members and float not in members,
        accepts_sequence=has_sequence_type or ArrayLike in members,
    )
