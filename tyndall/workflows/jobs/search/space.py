"""The values that a search may try, checked against the learner's own rules."""

from pathlib import Path
from typing import Any, Self, TypeAlias

from pydantic import BaseModel, model_validator

from tyndall.core.errors import UserError, suggestion
from tyndall.io.config import Settings, validate
from tyndall.surrogates.base import LearnerSettings
from tyndall.workflows.jobs.job import Job
from tyndall.workflows.jobs.search.settings import Searching, is_searched

_PLACE = ("train", "search")
_NOT_SEARCHED = ("device", "balanced")  # The second changes how the validation error is measured.


class Range(Settings):
    """All numbers from `low` to `high`, on a log scale. They are whole numbers for a key that takes those."""

    low: int | float
    high: int | float

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if not 0 < self.low < self.high:
            raise ValueError("a range is on a log scale, so it needs 0 < low < high")
        return self


Space: TypeAlias = dict[str, list[Any] | Range]


def check_search(train: BaseModel, source: Path) -> None:
    """Refuse a search that could not run. `train` is any workflow's table, from the job file `source`."""
    if not isinstance(train, Searching):
        return
    if train.search:
        space_of(train, source)
    elif "trials" in train.model_fields_set:
        raise UserError(f"{source}: train.trials needs a table [train.search], with the values to try.")


def check_has_network(job: Job) -> None:
    """Refuse a search to a job with nothing to train, such as that of an npf site with no labels."""
    if is_searched(job.train) and not job.workflow.trains_network(job):
        raise UserError(f"{job.path}: train.search has nothing to search for, as this job trains no network.")


def space_of(train: Searching, source: Path) -> Space:
    """The values of each searched key, as the learner spells them. The keys are in alphabetical order."""
    try:
        learner = type(train.searched_learner())
    except ValueError as reason:
        raise UserError(f"{source}: train.search: {reason}.") from None

    space: Space = {}
    for spelling, given in train.search.items():
        key = _key(spelling, learner, source)
        if key in space:
            raise UserError(f"{source}: train.search.{key} is given twice.")
        if isinstance(given, dict):
            space[key] = _range(key, given, learner, source)
        else:
            space[key] = _values(key, given, learner, source)

    if "hidden" in space and getattr(train, "start_from", None):
        raise UserError(f"{source}: train.search.hidden cannot be searched, as train.start_from fixes the layers.")
    return dict(sorted(space.items()))


def _key(spelling: str, learner: type[LearnerSettings], source: Path) -> str:
    key = spelling.lower().replace("-", "_")
    known = [name for name in learner.model_fields if name not in _NOT_SEARCHED]
    if key not in known:
        problem = f"train.search.{spelling} is not a key that can be searched."
        raise UserError(f"{source}: {problem} {suggestion(key, known)}")
    return key


def _range(key: str, given: dict[str, Any], learner: type[LearnerSettings], source: Path) -> Range:
    if learner.model_fields[key].annotation not in (int, float):
        raise UserError(f"{source}: train.search.{key} is not a number, so it has no range. List its values.")
    bounds = validate(Range, given, source, (*_PLACE, key))
    return Range(low=_value(key, bounds.low, learner, source), high=_value(key, bounds.high, learner, source))


def _values(key: str, given: Any, learner: type[LearnerSettings], source: Path) -> list[Any]:
    """Each of the listed values once."""
    if not isinstance(given, list) or not given:
        raise UserError(f"{source}: train.search.{key} should be a list of the values to try.")
    if key == "hidden" and not all(isinstance(layers, list) for layers in given):
        raise UserError(f"{source}: train.search.hidden needs a list of widths for each network: [[8], [32, 32]].")
    values = []
    for listed in given:
        value = _value(key, listed, learner, source)
        if value not in values:
            values.append(value)
    return values


def _value(key: str, given: Any, learner: type[LearnerSettings], source: Path) -> Any:
    return getattr(validate(learner, {key: given}, source, _PLACE), key)
