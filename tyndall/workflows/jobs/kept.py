"""Results that a stage makes in its own process, kept so that a killed run does not make them again."""

import pickle
from collections.abc import Callable
from typing import TypeVar

import cloudpickle

from tyndall.hpc.journal import Journal
from tyndall.workflows.workflow import Stage

Result = TypeVar("Result")


def kept(stage: Stage, name: str, make: Callable[[], Result]) -> Result:
    """The result of `make()`: from the checkpoints if an earlier run finished it, or else made here and kept.

    Training's checkpoints belong to one set of rows, labels and settings, so a change to those starts afresh.

    Args:
        stage: the train stage.
        name: tells this result from all others of the stage, as "fold 2 by day" would.
        make: a fit or a score that is the same in every run. Whatever it writes or logs is not repeated.
    """
    journal = Journal(stage.checkpoints / "kept")
    key = journal.key("kept", name)
    pickled = journal.read(key)
    if pickled is None:
        pickled = cloudpickle.dumps(make())
        journal.write(key, pickled)
    # A new result is loaded too, so that a resumed run goes on with just what an undisturbed one has.
    return pickle.loads(pickled)
