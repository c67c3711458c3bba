"""A search on disk. Each file appears whole and has one meaning, so any node may read or write it without a lock.

search/plan.json                       the networks, and the settings of each trial
search/rung-R.json                     the trials that were let into that rung
search/network-N/trial-T/history.json  its losses and validation errors so far
search/network-N/trial-T/state/        its checkpoint, until it is stopped
search/network-N/trial-T/rung-R.json   its result at the end of that rung
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tyndall.core.atomic import write_text


@dataclass(frozen=True)
class Plan:
    """What a search tries.

    Attributes:
        networks: their names. Each has a contest of its own among the same candidates.
        candidates: for each trial, the values of the searched keys.
        shares: for each rung, the share of its schedule that a trial has trained for at its end.
    """

    networks: list[str]
    candidates: list[dict[str, Any]]
    shares: list[float]


class Leg(NamedTuple):
    """One trial's training in one rung, which is one task. All three are counted from 0."""

    network: int
    trial: int
    rung: int


class Result(NamedTuple):
    """How a leg ended: with its validation error, or with None if it diverged."""

    error: float | None


class Board:
    """The files of the search that belongs to one training, whose folder of `checkpoints` is given."""

    def __init__(self, checkpoints: Path) -> None:
        self.folder = checkpoints / "search"

    def plan(self) -> Plan | None:
        """None until the search has begun."""
        stored = _read(self.folder / "plan.json")
        if stored is None:
            return None
        return Plan(**stored)

    def begin(self, plan: Plan) -> None:
        """Store the plan, with every trial in the first rung."""
        trials = range(len(plan.candidates))
        self.open_rung(0, [Leg(network, trial, 0) for network in range(len(plan.networks)) for trial in trials])
        _write(self.folder / "plan.json", asdict(plan))

    def legs(self, rung: int) -> list[Leg] | None:
        """All legs of a rung, finished or not. None until that rung is opened."""
        stored = _read(self.folder / f"rung-{rung}.json")
        if stored is None:
            return None
        return [Leg(*leg) for leg in stored]

    def open_rung(self, rung: int, legs: list[Leg]) -> None:
        """Store who is in a rung."""
        _write(self.folder / f"rung-{rung}.json", legs)

    def result(self, leg: Leg) -> Result | None:
        """None until the leg has ended."""
        stored = _read(self._result_file(leg))
        if stored is None:
            return None
        return Result(**stored)

    def report(self, leg: Leg, result: Result) -> None:
        """Store how a leg ended."""
        _write(self._result_file(leg), result._asdict())

    def history_file(self, leg: Leg) -> Path:
        """That of the leg's trial."""
        return self._trial_folder(leg) / "history.json"

    def state_folder(self, leg: Leg) -> Path:
        """Where the leg's trial keeps its checkpoint."""
        return self._trial_folder(leg) / "state"

    def _result_file(self, leg: Leg) -> Path:
        return self._trial_folder(leg) / f"rung-{leg.rung}.json"

    def _trial_folder(self, leg: Leg) -> Path:
        return self.folder / f"network-{leg.network}" / f"trial-{leg.trial}"


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None


def _write(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, json.dumps(value))
