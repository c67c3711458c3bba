"""A task's validation error against its number of training particles."""

import numpy as np

from tyndall.kernels.arrays import Array
from tyndall.kernels.sp2.traces import Signal
from tyndall.surrogates.arrays import AnyArray
from tyndall.surrogates.boosting import Boosting, BoostingSettings, fit_boosting
from tyndall.workflows.jobs.curves import Scored, record_curve
from tyndall.workflows.jobs.splits import in_subset, validation_rows
from tyndall.workflows.sp2.job.settings import Sp2Stage
from tyndall.workflows.sp2.science.windows import Task

_VALIDATION_SHARE = 0.2
_VALIDATION_SEED = 2 * 10**6  # Far from the seeds of the splits and of the sample.
_MOST_SCORED = 20_000
_FEWEST_FITTED = 10


def record_task_curve(
    stage: Sp2Stage,
    task: Task,
    x: Signal,
    y: Array,
    keys: AnyArray,
    settings: BoostingSettings,
) -> None:
    """Fit subsets of the training particles, and score them on others of those that are set aside.

    Args:
        stage: the train stage.
        task: the curve is of its first label.
        x: the windows of the training particles, and of no test particle.
        y: (particles, 1), the logarithms of that label.
        keys: particles that share one stay together.
        settings: those of the stored model.
    """
    validates = validation_rows(keys, _VALIDATION_SHARE, _VALIDATION_SEED)

    def errors(model: Boosting, rows: AnyArray) -> Array:
        scored = np.flatnonzero(rows)
        scored = scored[:: len(scored) // _MOST_SCORED + 1]
        return abs(model.predict(x[scored]) - y[scored])[:, 0]

    def score(share: float) -> Scored | None:
        fitted = in_subset(keys, share) & ~validates
        if fitted.sum() < _FEWEST_FITTED:
            return None
        model = fit_boosting(x[fitted], y[fitted], settings)
        return Scored(int(fitted.sum()), errors(model, validates), float(errors(model, fitted).mean()))

    label = next(iter(task.outputs))
    record_curve(stage, task.title, score, metric=f"mean absolute error of log {label}", unit="particles")
