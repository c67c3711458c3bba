"""Measuring a learning curve, for any kind of learner."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from tyndall.surrogates.arrays import Array
from tyndall.workflows.jobs.kept import kept
from tyndall.workflows.jobs.learning_curve import LearningCurve, Score
from tyndall.workflows.jobs.records import write_curve
from tyndall.workflows.workflow import Stage

SHARES = (1 / 8, 1 / 4, 1 / 2, 1.0)
"""Where a fit's cost grows with its rows, the subsets together cost less than the whole."""


class Scored(NamedTuple):
    """How a fit to some of the training rows did.

    Attributes:
        rows: how many it learnt from.
        errors: one for each validation row, which are the same for every fit. Lower is better.
        training_error: the mean of the same error on rows that it learnt from, if that says anything.
    """

    rows: int
    errors: Array
    training_error: float | None = None


def wants_curve(stage: Stage) -> bool:
    """Whether the job leaves `train.learning_curve` on."""
    return bool(stage.job.train.learning_curve)


def record_curve(
    stage: Stage,
    name: str,
    score: Callable[[float], Scored | None],
    *,
    metric: str,
    unit: str = "rows",
    shares: Sequence[float] = SHARES,
    whole: Scored | None = None,
    steps: int | None = None,
    model: Scored | None = None,
) -> None:
    """Fit nested subsets of the training rows, and record their errors. A killed run repeats no finished fit.

    Args:
        stage: the train stage, whose `[train]` table is a `Watching`.
        name: what the model is of. No other curve of the job has this name.
        score: fits the share of the training rows that `splits.in_subset` gives. None, if those are too few.
        metric: what the error is, in words.
        unit: what the rows are, such as "days".
        shares: the subsets, rising to 1.
        whole: stands for the share 1, where the job has that fit already.
        steps: how many each fit takes, if it is a network.
        model: the job's own model, if it took more steps than that.
    """
    if not wants_curve(stage):
        return
    by_rows = {}
    for done, share in enumerate(shares, start=1):
        scored = whole
        if share < 1 or whole is None:
            scored = kept(stage, f"learning curve of {name} at {share}", partial(score, share))
        if scored is not None:
            by_rows[scored.rows] = scored  # Where rows are drawn in few groups, two subsets may be the same.
        stage.progress("Subsets", done, len(shares))
    if scored is None or len(by_rows) < 2 or len(scored.errors) < 2:
        return

    curve = LearningCurve(
        name=name,
        metric=metric,
        unit=unit,
        validation_rows=len(scored.errors),
        points=[_summary(each, last=scored) for each in by_rows.values()],
        steps=steps,
    )
    if model is not None:
        curve.model = _summary(model, last=scored)
    write_curve(stage, curve)


def _summary(scored: Scored, last: Scored) -> Score:
    errors = scored.errors.astype(float)  # A classifier's may be True and False.
    return Score(
        rows=scored.rows,
        error=errors.mean(),
        standard_error=_standard_error(errors),
        paired_error=_standard_error(errors - last.errors),
        training_error=scored.training_error,
    )


def _standard_error(values: Array) -> float:
    return float(values.std(ddof=1)) / math.sqrt(len(values))
