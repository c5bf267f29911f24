"""Option descriptions from numpydoc docstrings."""

import pytest

from partita.methods.options import list_options
from partita.methods.registry import METHODS


def test_entry_forms():
    def segment(image, scale=1, sigma=0, low=0, high=1, labels=None):
        """Segment an image.

        Parameters
        ----------
        scale
            Without a type.
        sigma : float, optional
            With a type, on
            two lines.
        low, high : {0, 1}
            Shared.

        Returns
        -------
        labels : ndarray
            Not a parameter.
        """

    assert {option.name: option.description for option in list_options(segment)} == {
        "scale": "Without a type.",
        "sigma": "With a type, on two lines.",
        "low": "Shared.",
        "high": "Shared.",
        "labels": "",
    }


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("Like `cut`, with ``k=2``.", "Like cut, with k=2."),
        ("See :func:`~partita.io.read` and :math:`k^2`.", "See read and k^2."),
        ("The *k* of the **paper** [1]_.", "The k of the paper."),
        (r"In L*a*b* or L\*u\*v\*.", "In L*a*b* or L*u*v*."),
        ("From 2**8 to ``2 * a * b``, in [0, 1].", "From 2**8 to 2 * a * b, in [0, 1]."),
    ],
)
def test_markup_is_stripped(markup, expected):
    def segment(image, scale=1): ...

    segment.__doc__ = f"Summary.\n\nParameters\n----------\nscale : float\n    {markup}\n"
    [option] = list_options(segment)
    assert option.description == expected


@pytest.mark.parametrize("name", METHODS)
def test_every_option_is_described(name):
    options = list_options(METHODS[name].function)
    assert [option.name for option in options if not option.description] == []
