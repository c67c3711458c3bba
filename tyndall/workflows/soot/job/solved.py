"""The rows of a simulated database that a model can learn from, in three parts."""

from dataclasses import dataclass

import numpy as np

from tyndall.kernels.arrays import Array, Indices, Mask
from tyndall.workflows.growth import VALIDATION_SHARE
from tyndall.workflows.jobs.splits import Split, split_rows
from tyndall.workflows.soot.job.settings import SootStage
from tyndall.workflows.soot.science.particle import INPUTS, OUTPUTS, Particles
from tyndall.workflows.workflow import Stage


@dataclass(frozen=True)
class SolvedRows:
    """Aggregates and their exact optics.

    Attributes:
        particles: their inputs.
        optics: rows of Qabs, Qsca and g.
        keys: their row keys.
        training: the rows that fit the models.
        validation: the rows that choose among them, and calibrate the intervals.
        test: the rows that only test.
    """

    particles: Particles
    optics: Array
    keys: Indices
    training: Mask
    validation: Mask
    test: Mask


def solved_rows(stage: SootStage) -> SolvedRows:
    """The solved aggregates of two spheres or more. For one sphere, the baseline is exact."""
    rows = stage.rows[[*INPUTS, *OUTPUTS, "row_key"]].compute()
    usable = rows["q_abs"].notnull() & (rows["monomers"] > 1)
    rows = rows.isel(row=usable.values)

    training, validation, test = split_of(stage, usable.values)
    return SolvedRows(
        particles={name: rows[name].values for name in INPUTS},
        optics=np.column_stack([rows[name] for name in OUTPUTS]),
        keys=rows["row_key"].values,
        training=training,
        validation=validation,
        test=test,
    )


def split_of(stage: Stage, usable: Mask) -> Split:
    """Which of the usable rows are for training, for validation and for testing, in memory."""
    of_all_rows = split_rows(stage, stage.job.train.holdout, VALIDATION_SHARE)
    return Split(*(np.asarray(side)[usable] for side in of_all_rows))
