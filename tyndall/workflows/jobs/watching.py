"""The key of `[train]` that says what is spent on the error against the number of rows."""

from typing import Literal

from pydantic import Field, field_validator

from tyndall.io.config import Settings


class Watching(Settings):
    """A part of each workflow's `[train]` table.

    Attributes:
        learning_curve: whether to fit subsets of the rows too, to see if more rows would help. A long training's
            subsets get fewer steps than the model, unless this is "full".
    """

    # At its default it is left out of a dump, so that a model from before this key stays up to date.
    learning_curve: bool | Literal["full"] = Field(True, exclude_if=lambda wanted: wanted is True)

    @field_validator("learning_curve", mode="before")
    @classmethod
    def _is_one_of_three(cls, given: object) -> object:
        if not isinstance(given, bool) and given != "full":
            raise ValueError('it should be true, false or "full"')
        return given
