"""The trees that a LightGBM fit has grown so far, kept so that a killed fit goes on from them."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from tyndall.core.atomic import write_text
from tyndall.surrogates.history import Point

INTERVAL_S = 15.0
_SHARE_OF_TIME = 0.02  # The most of a fit that saving may take.


class Growth(BaseModel):
    """How far one booster has come.

    Attributes:
        rounds: how many it has made. A round that finds no split adds no tree.
        text: its trees, in LightGBM's format.
        validation_losses: one for each round, if it has validation rows.
        points: its history.
        is_finished: whether it has made its last round.
    """

    rounds: int = 0
    text: str = ""
    validation_losses: list[float] = []
    points: list[Point] = []
    is_finished: bool = False


_GROWTHS = TypeAdapter(dict[str, Growth])


class TreeCheckpoint:
    """One file with the `Growth` of each booster of a fit, by name.

    Args:
        path: the file, which is read at once. With None, nothing is kept.
    """

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.growths: dict[str, Growth] = {}
        if path is not None:
            with suppress(FileNotFoundError, ValidationError):  # Trees that are damaged are grown again.
                self.growths = _GROWTHS.validate_json(path.read_bytes())
        self._saved_at = time.time()  # Unlike the monotonic clock, this one means the same on a worker.
        self._interval_s = INTERVAL_S

    @property
    def is_due(self) -> bool:
        """True every `INTERVAL_S`, or less often if the trees are so many that saving is slow."""
        return self.path is not None and time.time() >= self._saved_at + self._interval_s

    def save(self) -> None:
        """Write all `growths`, whole or not at all."""
        assert self.path is not None
        started = time.time()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_text(self.path, _GROWTHS.dump_json(self.growths).decode())
        self._saved_at = time.time()
        self._interval_s = max(INTERVAL_S, (self._saved_at - started) / _SHARE_OF_TIME)

    def read_only(self) -> TreeCheckpoint:
        """A copy that is never due, for all workers but one."""
        copy = TreeCheckpoint(None)
        copy.growths = {name: growth.model_copy(deep=True) for name, growth in self.growths.items()}
        return copy
