"""The keys of `[train]` that ask for a search."""

from typing import Any

from pydantic import BaseModel, Field

from tyndall.io.config import Settings
from tyndall.surrogates.base import LearnerSettings
from tyndall.surrogates.mlp import MLPSettings

DEFAULT_TRIALS = 16


class Searching(Settings):
    """A part of the `[train]` table of each workflow that trains networks. `space.space_of` checks it.

    Attributes:
        search: for some of the network's keys, a list of values to try, or a range.
        trials: the most combinations that are tried.
    """

    # At their defaults they are left out of a dump, so that a model from before these keys stays up to date.
    search: dict[str, Any] = Field({}, exclude_if=lambda search: not search)
    trials: int = Field(DEFAULT_TRIALS, ge=1, le=1000, exclude_if=lambda trials: trials == DEFAULT_TRIALS)

    def searched_learner(self) -> LearnerSettings:
        """The settings whose keys may be searched. A table that is not itself an MLP's overrides this.

        Raises:
            ValueError: with the reason, if this job can have no search.
        """
        return MLPSettings(**self.model_dump(include=set(MLPSettings.model_fields)))


def is_searched(train: BaseModel) -> bool:
    """Whether a `[train]` table asks for a search among networks. That of sp2 or regimes is another kind."""
    return isinstance(train, Searching) and bool(train.search)
