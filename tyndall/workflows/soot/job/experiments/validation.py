"""Validation rows, which come out of a split's training rows, and the errors on them against the number of rows."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tyndall.kernels.arrays import Array
from tyndall.workflows.jobs.curves import Scored, record_curve
from tyndall.workflows.jobs.problems import Regression
from tyndall.workflows.jobs.search.network import Network
from tyndall.workflows.jobs.splits import in_subset, validation_rows
from tyndall.workflows.soot.job.experiments.learners import papers_inputs
from tyndall.workflows.soot.job.experiments.splits import Split
from tyndall.workflows.soot.job.settings import SootStage
from tyndall.workflows.soot.science.particle import OUTPUTS

_VALIDATE_ONE_IN = 5
_FEWEST_FITTED = 10


def validation_split(rows: pd.DataFrame, split: Split) -> Split:
    """The split's training rows alone, of which about a fifth now test: whole groups, if it has groups."""
    validates = np.zeros(len(rows), bool)
    if split.groups is None:
        keys = rows["row_key"].to_numpy()[split.training]
        validates[split.training] = validation_rows(keys, 1 / _VALIDATE_ONE_IN, seed=0)
    else:
        # There may be only three groups, of which a random draw could miss all.
        groups = np.unique(split.groups)
        validates[split.training] = np.isin(split.groups, groups[1::_VALIDATE_ONE_IN])
    return Split(split.name, training=split.training & ~validates, test=validates, groups=None)


def validated_network(stage: SootStage, rows: pd.DataFrame, split: Split) -> Network:
    """The MLP of that split, with its validation rows set aside."""
    inner = validation_split(rows, split)
    inputs = papers_inputs(rows, inner)
    optics = rows[list(OUTPUTS)].to_numpy()
    problem = Regression(
        x=inputs[inner.training],
        y=optics[inner.training],
        keys=rows["row_key"].to_numpy()[inner.training],
        validation=(inputs[inner.test], optics[inner.test]),
    )
    return Network(f"MLP, {split.name} split", problem, stage.job.train.network)


def record_split_curve(
    stage: SootStage,
    name: str,
    rows: pd.DataFrame,
    split: Split,
    predict: Callable[[Split], Array],
) -> None:
    """The learning curve of a model that `predict` fits to a split's training rows, and applies to its test rows."""
    inner = validation_split(rows, split)
    truth = rows[list(OUTPUTS)].to_numpy()[inner.test]

    def score(share: float) -> Scored | None:
        fitted = inner.training & in_subset(rows["row_key"].to_numpy(), share)
        if fitted.sum() < _FEWEST_FITTED:
            return None
        predicted = predict(Split(split.name, training=fitted, test=inner.test, groups=None))
        return Scored(int(fitted.sum()), abs(predicted - truth).mean(axis=1))

    record_curve(stage, name, score, metric="mean absolute error of q_abs, q_sca and g")
