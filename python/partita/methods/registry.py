"""The registry of the methods that require only an image, which the CLI and the viewer list."""

import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from partita._hierarchy import Hierarchy
from partita._input import ImageLike
from partita._keywords import takes_image
from partita._labels import LabelArray
from partita.methods.options import list_specific_parameters

#: The default for cutting a hierarchy, and for a method that requires a region count.
DEFAULT_SEGMENT_COUNT = 20
DEFAULT_METHOD = "segment"

_CUT_KEYWORDS = ("n_segments", "threshold")


@dataclass(frozen=True)
class Method:
    """A registered function from an image to labels or to a `Hierarchy`."""

    function: Callable[..., LabelArray | Hierarchy]
    #: The parameter grid that the benchmarks search.
    sweep_grid: Mapping[str, Sequence[object]]
    #: Values for previews, where a parameter has no default or the default is uninformative.
    preview_values: Mapping[str, object]

    @property
    def name(self) -> str:
        """The name of the function."""
        return self.function.__name__

    @property
    def summary(self) -> str:
        """The first line of the function's docstring."""
        return (self.function.__doc__ or "").partition("\n")[0]

    @property
    def is_hierarchy(self) -> bool:
        """Whether the function returns a `Hierarchy`."""
        return_type = inspect.signature(self.function).return_annotation
        return isinstance(return_type, type) and issubclass(return_type, Hierarchy)

    @property
    def parameters(self) -> list[inspect.Parameter]:
        """The function's parameters, without the image and the shared keywords."""
        return list_specific_parameters(self.function)

    @property
    def required_values(self) -> dict[str, object]:
        """The `preview_values` values of the parameters that have no default."""
        return {
            parameter.name: self.preview_values[parameter.name]
            for parameter in self.parameters
            if parameter.default is parameter.empty
        }

    def compute_labels(self, image: ImageLike, **keywords: Any) -> LabelArray:
        """Segment `image`. A hierarchy is cut at the keyword `n_segments` or `threshold`."""
        cut_keywords = {}
        if self.is_hierarchy:
            for name in keywords.keys() & _CUT_KEYWORDS:
                cut_keywords[name] = keywords.pop(name)
        result = self.function(image, **keywords)
        if not isinstance(result, Hierarchy):
            return result
        cut_keywords = cut_keywords or {"n_segments": DEFAULT_SEGMENT_COUNT}
        return result.cut(**cut_keywords, threads=keywords.get("threads"))


METHODS: dict[str, Method] = {}


def register_method[Function: Callable[..., LabelArray | Hierarchy]](
    *,
    sweep_grid: Mapping[str, Sequence[object]] | None = None,
    preview_values: Mapping[str, object] | None = None,
) -> Callable[[Function], Function]:
    """Return a decorator that applies `takes_image` to a function and adds it to `METHODS`."""

    def register_function(function: Function) -> Function:
        METHODS[function.__name__] = Method(
            takes_image(function), sweep_grid or {}, preview_values or {}
        )
        return function

    return register_function


def list_hierarchy_methods() -> list[str]:
    """Return the sorted names of the methods that return a `Hierarchy`."""
    return sorted(name for name, entry in METHODS.items() if entry.is_hierarchy)


def expand_parameter_grid(grid: Mapping[str, Sequence[object]]) -> list[dict[str, object]]:
    """Return the Cartesian product of a parameter grid, as keyword dictionaries."""
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
