"""The shared keywords in signatures and docstrings."""

import inspect
import re

import pytest

from partita._keywords import ImageOptions, takes_image, takes_runner


def test_signature_has_shared_keywords():
    @takes_image
    def segment(image, **options): ...

    _, *parameters = inspect.signature(segment).parameters.values()
    annotations = {parameter.name: parameter.annotation for parameter in parameters}
    assert annotations == ImageOptions.__annotations__
    assert re.findall(r"^(\w+) : ", segment.__doc__, re.MULTILINE) == list(annotations)


@pytest.mark.parametrize(
    "later_sections",
    [[], ["Examples"], ["Notes", "References"], ["See Also", "Notes"], ["Raises", "Examples"]],
)
def test_section_order(later_sections):
    def segment(*, threads=None): ...

    titles = ["Parameters", "Returns", *later_sections]
    sections = [f"{title}\n{'-' * len(title)}\nText." for title in titles]
    segment.__doc__ = "\n\n".join(["Summary.", *sections])
    docstring = takes_runner(segment).__doc__
    actual = re.findall(r"\n\n(.*)\n---", docstring)
    assert actual == ["Parameters", "Returns", "Other Parameters", *later_sections]
    assert re.findall(r"^(\w+) : ", docstring, re.MULTILINE) == ["threads"]
