"""The settings of each trial: every combination if they are few, and otherwise a draw by Optuna's Sobol sampler."""

import itertools
import math
import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

import optuna

from tyndall.workflows.jobs.search.space import Range, Space
from tyndall.workflows.jobs.search.study import new_study

Candidate: TypeAlias = dict[str, Any]

_DRAWS_PER_TRIAL = 20  # A draw that repeats an earlier one is passed over.
_DIGITS = 3  # Few enough to copy into a job file.


def candidates(space: Space, trials: int, seed: int) -> list[Candidate]:
    """Up to `trials` different combinations, each with a value for every key of `space`."""
    grid = _grid(space)
    if grid is not None and math.prod(len(values) for values in grid) <= trials:
        return [dict(zip(space, values, strict=True)) for values in itertools.product(*grid)]
    return _drawn(space, trials, seed)


def _grid(space: Space) -> list[Sequence[Any]] | None:
    """All values of each key, or None if a range of real numbers is among them."""
    grid: list[Sequence[Any]] = []
    for values in space.values():
        if not isinstance(values, Range):
            grid.append(values)
        elif isinstance(values.low, int):
            grid.append(range(values.low, int(values.high) + 1))
        else:
            return None
    return grid


def _drawn(space: Space, trials: int, seed: int) -> list[Candidate]:
    """A Sobol sequence spreads a few trials more evenly over each key's values than random draws do."""
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        study = new_study(optuna.samplers.QMCSampler(scramble=True, seed=seed))
    drawn: list[Candidate] = []
    for _ in range(_DRAWS_PER_TRIAL * trials):
        trial = study.ask()
        candidate = {key: _suggestion(trial, key, values) for key, values in space.items()}
        study.tell(trial, 0.0)  # The sampler learns the keys from a finished trial, and ignores its score.
        if candidate not in drawn:
            drawn.append(candidate)
        if len(drawn) == trials:
            break
    return drawn


def _suggestion(trial: optuna.Trial, key: str, values: list[Any] | Range) -> Any:
    if not isinstance(values, Range):
        return values[trial.suggest_int(key, 0, len(values) - 1)]
    if isinstance(values.low, int):
        return trial.suggest_int(key, values.low, int(values.high), log=True)
    exact = trial.suggest_float(key, values.low, values.high, log=True)
    rounded = float(f"{exact:.{_DIGITS}g}")
    return min(max(rounded, values.low), values.high)
