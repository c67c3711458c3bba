"""Successive halving (Jamieson and Talwalkar, 2016): after each rung, the better half train for twice as long.

A rung is judged only when all its trials have reported, so the order in which they end changes nothing.
"""

import math
from collections.abc import Mapping

import optuna

from tyndall.workflows.jobs.search.study import new_study

_FINALISTS = 2
_MOST_RUNGS = 4  # Before an eighth of its schedule, a trial shows little but its warm-up.


def rung_shares(trials: int) -> list[float]:
    """The share of its schedule that a trial has trained for at the end of each rung."""
    rungs = math.ceil(math.log2(trials))
    rungs = min(max(rungs, 1), _MOST_RUNGS)
    return [0.5**halvings for halvings in reversed(range(rungs))]


def survivors(errors: Mapping[int, float]) -> list[int]:
    """The trials that go on, given the validation error of each that has not diverged."""
    if len(errors) <= _FINALISTS:
        return list(errors)
    # The pruner is given ranks. Networks that have collapsed to a constant tie, and would all pass at the median.
    best_first = sorted(errors, key=lambda number: (errors[number], number))
    study = new_study()
    for rank in range(len(best_first)):
        study.add_trial(optuna.create_trial(value=rank, intermediate_values={0: rank}))
    pruner = optuna.pruners.MedianPruner(n_startup_trials=0)
    judged = zip(best_first, study.trials, strict=True)
    return sorted(number for number, trial in judged if not pruner.prune(study, trial))
