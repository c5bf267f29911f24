"""The keywords that functions of an image share, and the decorators that document them."""

import inspect
import re
from annotationlib import Format
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypedDict

from numpy.typing import ArrayLike

type Progress = Callable[[float], object]


class ImageOptions(TypedDict, total=False):
    """The keywords that every function of an image accepts."""

    channel_axis: int | Literal["auto"] | None
    data_range: tuple[float, float] | None
    mask: ArrayLike | None
    color: bool | Literal["auto"]
    spacing: Sequence[float] | None
    threads: int | None
    progress: Progress | None


_DEFAULTS = dict.fromkeys(ImageOptions.__annotations__) | {"channel_axis": "auto", "color": "auto"}

_IMAGE_KEYWORD_ENTRIES = """\
channel_axis : int, None or "auto", optional
    Index of the channel axis, or None if there is none. "auto" treats a 2-D array as grayscale
    and a last axis of length 1, 3 or 4 in a 3-D array as channels, and rejects any other shape.
data_range : (float, float), optional
    Minimum and maximum of the intensity scale. By default (0, 255) for uint8, (0, 1) for bool and
    for floats within that range, and otherwise the extremes of the valid pixels without outliers.
mask : array_like of bool, optional
    Has the image's spatial shape. False marks nodata, as do NaN, infinity and the mask of a masked
    array. Nodata pixels get label 0.
color : bool or "auto", optional
    "auto" treats three channels as sRGB unless their file specifies otherwise. False treats them
    as independent bands.
spacing : sequence of float, optional
    Pixel size along each spatial axis. Lengths are in pixels of the axis with the smallest spacing.
"""
_RUNNER_KEYWORD_ENTRIES = {
    "threads": """\
threads : int, optional
    Maximum number of threads. By default, the number of CPUs that the process can use.
""",
    "progress": """\
progress : callable, optional
    Called periodically on the calling thread with the completed fraction, from 0 to 1.
""",
}
# The first section that numpydoc orders after "Other Parameters", or else the docstring's end.
_INSERTION_POINT = re.compile(
    r"^(?:Raises|Warns|Warnings|See Also|Notes|References|Examples)\n---|\Z", re.MULTILINE
)


def takes_image[Function: Callable[..., Any]](function: Function) -> Function:
    """Expand ``**options`` into the shared keywords in the signature and the docstring."""
    signature = _get_signature(function)
    parameters = [
        parameter
        for parameter in signature.parameters.values()
        if parameter.kind is not parameter.VAR_KEYWORD
    ]
    parameters += [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=_DEFAULTS[name], annotation=annotation
        )
        for name, annotation in ImageOptions.__annotations__.items()
    ]
    vars(function)["__signature__"] = signature.replace(parameters=parameters)
    _insert_other_parameters(function, _IMAGE_KEYWORD_ENTRIES + _get_runner_entries(function))
    return function


def takes_runner[Function: Callable[..., Any]](function: Function) -> Function:
    """Document `threads` and `progress` for a `function` that declares either of them itself."""
    _insert_other_parameters(function, _get_runner_entries(function))
    return function


def check_keywords(options: ImageOptions) -> None:
    """Raise TypeError if ``**options`` holds anything but the shared keywords."""
    if unknown_names := options.keys() - _DEFAULTS.keys():
        raise TypeError(f"got an unexpected keyword argument {min(unknown_names)!r}")


def _get_signature(function: Callable[..., Any]) -> inspect.Signature:
    # A method's annotations can name its class, which is undefined while decorators run.
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def _get_runner_entries(function: Callable[..., Any]) -> str:
    parameters = _get_signature(function).parameters
    return "".join(entry for name, entry in _RUNNER_KEYWORD_ENTRIES.items() if name in parameters)


def _insert_other_parameters(function: Callable[..., Any], entries: str) -> None:
    docstring = inspect.getdoc(function) or ""
    index = next(_INSERTION_POINT.finditer(docstring)).start()
    section = f"Other Parameters\n----------------\n{entries}"
    function.__doc__ = f"{docstring[:index].rstrip()}\n\n{section}\n{docstring[index:]}"
