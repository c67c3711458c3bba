"""Which rows train, which validate and which only test. None changes sides when a database grows."""

from typing import NamedTuple

from tyndall.surrogates.base import Rows
from tyndall.surrogates.splits import held_out
from tyndall.workflows.jobs.seeds import row_seeds
from tyndall.workflows.workflow import Stage

_SUBSET_SEED = 2**62  # No job's own seed is likely to be this, so the subsets are independent of its split.


class Split(NamedTuple):
    """Three masks, of which each row is in one.

    Attributes:
        training: the rows that fit a model.
        validation: the rows that watch its training, and choose among models.
        test: the rows that only test the chosen one.
    """

    training: Rows
    validation: Rows
    test: Rows


def split_rows(stage: Stage, holdout: float, validation: float, enough: int | None = None) -> Split:
    """The sides of all of a simulated database's rows, as Dask arrays.

    Args:
        stage: has the rows.
        holdout: the share of them that test.
        validation: the share of the others that validate.
        enough: about how many validation rows are of any use. The rows after the last of those all train or test.
    """
    keys = stage.rows["row_key"].data
    seed = row_seeds(stage, stage.rows)
    tests = held_out(keys, holdout, seed)
    validates = validation_rows(keys, validation, seed) & ~tests
    if enough and validation:
        validates &= keys < enough / validation  # A key is the row's number in its own database.
    return Split(training=~(tests | validates), validation=validates, test=tests)


def validation_rows(keys: Rows, fraction: float, seed: int | Rows) -> Rows:
    """A mask of about that fraction of the keys, which is independent of `held_out` with the same seed."""
    return held_out(keys, fraction, seed + 1)


def in_subset(keys: Rows, share: float) -> Rows:
    """A mask of about that share of the keys. Each subset holds all smaller ones."""
    return held_out(keys, share, _SUBSET_SEED)
