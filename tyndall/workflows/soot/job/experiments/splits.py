"""The archive's rows, and the ways to divide them into training and test rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tyndall.kernels.arrays import Array, Mask
from tyndall.surrogates.splits import held_out
from tyndall.workflows.soot.job.archive import VARIABLES
from tyndall.workflows.soot.job.settings import SootStage

FOLDS = 3
"""Of the cross-validation that chooses settings."""

_TEST_FRACTION = 0.3
_FEWEST_TRAINING_ROWS = 30

# Splits that hold out a range of one column: its name, and its lowest and highest test value.
_RANGES = {
    "df-inside": ("fractal_dimension", 2.1, 2.5),
    "df-above": ("fractal_dimension", 2.5, np.inf),
    "df-below": ("fractal_dimension", -np.inf, 1.9),
    "coating-inside": ("fraction_of_coating", 30, 50),
    "coating-above": ("fraction_of_coating", 70, np.inf),
    "coating-below": ("fraction_of_coating", -np.inf, 15),
}


@dataclass(frozen=True)
class Split:
    """One experiment's rows. Training rows with one value of `groups` share a fold."""

    name: str
    training: Mask
    test: Mask
    groups: Array | None

    @property
    def has_enough_rows(self) -> bool:
        """Whether there is something to test, and enough to fit and cross-validate."""
        if not self.test.any() or self.training.sum() < _FEWEST_TRAINING_ROWS:
            return False
        return self.groups is None or len(set(self.groups)) >= FOLDS


def archive_rows(stage: SootStage) -> pd.DataFrame:
    """The whole archive, with its rows numbered from 0."""
    return stage.rows[[*VARIABLES, "row_key"]].to_dataframe().reset_index(drop=True)


def unflagged(rows: pd.DataFrame) -> Mask:
    """Which rows have no known fault."""
    return (rows["flag"] == 0).to_numpy()


def split_rows(rows: pd.DataFrame, name: str) -> Split:
    """The split of this name. Only the random one keeps flagged rows, as the paper did."""
    if name == "random":
        test = _marked_or_drawn(rows["test_random"], rows["row_key"])
        return Split(name, training=~test, test=test, groups=None)

    if name == "series":
        # One number for each pair of coating and fractal dimension.
        groups = 1000.0 * rows["fraction_of_coating"] + rows["fractal_dimension"]
        held = _marked_or_drawn(rows["test_series"], groups)
    else:
        column, lowest, highest = _RANGES[name]
        groups = rows[column]
        held = groups.between(lowest, highest).to_numpy()
    training = unflagged(rows) & ~held
    test = unflagged(rows) & held
    return Split(name, training, test, groups.to_numpy()[training])


def _marked_or_drawn(marks: pd.Series, keys: pd.Series) -> Mask:
    """The test rows that the file marks. Where it does not say, they are drawn by their keys."""
    drawn = held_out(keys.to_numpy(), _TEST_FRACTION)
    return np.where(marks < 0, drawn, marks == 1)
