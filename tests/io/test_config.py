from pathlib import Path
from typing import Literal

import pytest

from tyndall import UserError
from tyndall.io.config import Settings, validate


class PlugIn(Settings):
    solver: Literal["monte_carlo", "DISORT", "two stream"] = "DISORT"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("monte_carlo", "monte_carlo"),
        ("Monte-Carlo", "monte_carlo"),
        ("disort", "DISORT"),
        ("Two_Stream", "two stream"),
    ],
)
def test_a_choice_may_hold_capitals_underscores_and_spaces(typed, meant):
    assert validate(PlugIn, {"solver": typed}, Path("job.toml")).solver == meant


def test_a_wrong_choice_gets_the_nearest():
    with pytest.raises(UserError, match='Did you mean "monte_carlo"'):
        validate(PlugIn, {"solver": "montecarlo"}, Path("job.toml"))
