"""How a network's training is watched. This is apart from the loops, so that it needs no JAX."""

from dataclasses import dataclass
from pathlib import Path

from tyndall.core.errors import RunError
from tyndall.surrogates.base import Rows


class DivergedError(RunError):
    """The loss or the validation error is no longer finite."""


@dataclass(frozen=True)
class Monitor:
    """What to record of a network's training, and where to pause it. Only `steps` changes the weights.

    Args:
        validation: rows and their targets, of the same form as the training rows, that do not train.
            A fixed sample of them is scored at each point of the history.
        history: a JSON file in which to keep the `History` as training goes.
        stop_at: the share of the schedule after which to return the model as it then is. A later
            call with a larger share and the same `checkpoints` goes on from there.
        steps: the length of the whole schedule, in place of the one that the epochs give.
    """

    validation: tuple[Rows, Rows] | None = None
    history: Path | None = None
    stop_at: float = 1.0
    steps: int | None = None

    def __post_init__(self) -> None:
        if not 0 < self.stop_at <= 1:
            raise ValueError(f"stop_at must be above 0 and at most 1, not {self.stop_at}.")


UNWATCHED = Monitor()
"""Records nothing, and trains to the end."""
