"""Validation of boolean arguments."""

import numpy as np
import pytest

from partita._checks import check_bool, check_bool_or_auto


@pytest.mark.parametrize("check", [check_bool, check_bool_or_auto])
@pytest.mark.parametrize("convert", [bool, np.bool_, np.array])
def test_boolean_types(check, convert):
    assert check("flag", convert(True)) is True
    assert check("flag", convert(False)) is False


@pytest.mark.parametrize("check", [check_bool, check_bool_or_auto])
@pytest.mark.parametrize("value", ["no", 1, None, np.array([True, False])])
def test_non_boolean_values(check, value):
    with pytest.raises(ValueError, match=r"flag must be True.*False.*, got"):
        check("flag", value)


def test_auto():
    assert check_bool_or_auto("flag", "auto") == "auto"
    with pytest.raises(ValueError, match="flag must be True or False, got 'auto'"):
        check_bool("flag", "auto")
