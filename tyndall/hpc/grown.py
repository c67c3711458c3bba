"""A simulated database that grows in rounds, each at points that were chosen from the rows before it.

Round 0 is the start of a plain database. Every later round has a file in `rounds/`, which is whole
before any of its blocks runs. It holds a point for each row, and the errors of the model that chose
them. How far the database reaches follows from those files and from the job alone: to the budget,
or to the first round whose errors were already small enough.
"""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tyndall.hpc.database import Compute, Definition, Fault
from tyndall.hpc.layout import Layout, Variable
from tyndall.hpc.parts import Parts, PartSlice, gather, is_damaged, label_of
from tyndall.hpc.runner import Task
from tyndall.hpc.simulated import SimulatedDatabase
from tyndall.hpc.store import Header, Store

CHOSEN_IN_ROUND = "chosen_in_round"
"""The variable that a grown database has beside its workflow's."""

_CHOSEN_IN_ROUND = Variable("1", "the round that chose this row's inputs, or 0 if they are a uniform draw", "int16")
_POINTS = "points"

Errors = Mapping[str, float]
"""A model's errors on the validation rows: their number `rows`, and the `mean`, `rms` and `worst`."""


class Round(NamedTuple):
    """One round of a database.

    Attributes:
        number: counted from 0.
        rows: those of its rows that the job asks for.
        errors: of the model that was trained after it, if one was.
    """

    number: int
    rows: range
    errors: Errors | None = None


class GrownDatabase(SimulatedDatabase):
    """The database of the rounds that have been chosen so far.

    Args:
        folder: the job's output folder.
        budget: the most rows that the job asks for.
        block_size: the rows in a block. A round is a whole number of blocks.
        seed: from which each block's seed is spawned.
        first_rows: the least size of round 0.
        is_enough: whether a round's errors stop the growth.
        frozen: no round may be added.

    Attributes:
        rounds: those that the database reaches to.
        stopped_by: "error" or "budget" if the last of them ends the growth, and otherwise "".
    """

    def __init__(
        self,
        folder: Path,
        budget: int,
        block_size: int,
        seed: int,
        first_rows: int,
        is_enough: Callable[[Errors], bool],
        frozen: bool = False,
    ) -> None:
        self.budget = budget
        self._choices = Parts(folder / "rounds")
        self._choice_files: dict[int, tuple[Path, int]] = {}
        if Store(folder).header():  # Choices that have outlived their database do not count.
            for key, rows in self._choices.stored():
                self._choice_files[int(key)] = (self._choices.path(key, rows), rows)

        first_blocks = math.ceil(first_rows / block_size)
        self.rounds = [Round(0, range(min(first_blocks * block_size, budget)))]
        self.stopped_by = self._follow_choices(is_enough)
        super().__init__(folder, self.rounds[-1].rows.stop, block_size, seed, frozen)
        if frozen and not self.stopped_by:
            self.outgrown = True

    def _follow_choices(self, is_enough: Callable[[Errors], bool]) -> Literal["error", "budget", ""]:
        """Extend `rounds` as far as the stored choices and the job allow, and say what ends them."""
        while self.rounds[-1].rows.stop < self.budget:
            last = self.rounds[-1]
            number = last.number + 1
            if number not in self._choice_files:
                return ""
            path, rows = self._choice_files[number]
            label = label_of(path)
            if not label:  # It is damaged.
                return ""
            errors = json.loads(label)
            self.rounds[-1] = last._replace(errors=errors)
            if errors and is_enough(errors):
                return "error"
            start = last.rows.stop
            self.rounds.append(Round(number, range(start, min(start + rows, self.budget))))
        return "budget"

    def add_round(self, points: NDArray[np.float32], chosen: NDArray[np.bool_], errors: Errors | None) -> None:
        """Store the next round. A database that is opened afterwards reaches to its end.

        Args:
            points: one for each row of the whole round, even if the budget ends sooner.
            chosen: which of them a model chose. The others are uniform.
            errors: that model's.
        """
        number = len(self.rounds)
        choice = {_POINTS: points, CHOSEN_IN_ROUND: np.where(chosen, np.int16(number), np.int16(0))}
        self._choices.sweep()
        self._choices.write(f"{number:08d}", choice, label=json.dumps(errors))

    def _extent(self, layout: Layout) -> tuple[Layout, Header]:
        layout, header = super()._extent(_with_rounds(layout))
        rounds = []
        for each in self.rounds:
            rounds.append({"first_row": each.rows.start, "rows": len(each.rows), "errors": each.errors})
        return layout, header | {"rounds": json.dumps(rounds), "stopped_by": self.stopped_by}

    def _description(self, definition: Definition, finished: bool) -> tuple[Layout, Header]:
        return super()._description(definition, finished and bool(self.stopped_by))

    def is_finished(self, definition: Definition) -> bool:
        return bool(self.stopped_by) and super().is_finished(definition)

    def begin(self, definition: Definition) -> None:
        if self.store.header() is None:
            self._choices.remove(self._choices.stored())
        super().begin(definition)

    def tasks(self, blocks: Sequence[int], definition: Definition, compute: Compute) -> Iterator[Task]:
        places = [(self._choice_files[each.number][0], each.rows) for each in self.rounds[1:]]
        with_rounds = replace(definition, layout=_with_rounds(definition.layout))
        return super().tasks(blocks, with_rounds, partial(_simulate_as_chosen, compute, places))

    def faults(self) -> list[Fault]:
        faults = super().faults()
        for number, (path, _) in self._choice_files.items():
            if is_damaged(path):
                faults.append(Fault(f"round {number}: rounds/{path.name} is damaged", path, costs_blocks=True))
        return faults


def _with_rounds(layout: Layout) -> Layout:
    return replace(layout, variables={**layout.variables, CHOSEN_IN_ROUND: _CHOSEN_IN_ROUND})


def _simulate_as_chosen(
    compute: Compute,
    places: Sequence[tuple[Path, range]],
    rows: range,
    seed: np.random.SeedSequence,
) -> dict[str, ArrayLike]:
    """One block. `places` has the file and the rows of each round but the first."""
    for path, round_rows in places:
        if rows.start in round_rows:
            within_round = range(rows.start - round_rows.start, rows.stop - round_rows.start)
            choice = gather([PartSlice(path, within_round)], [_POINTS, CHOSEN_IN_ROUND])
            block = compute(rows, seed, choice[_POINTS].astype(np.float64))
            return {**block, CHOSEN_IN_ROUND: choice[CHOSEN_IN_ROUND]}
    return {**compute(rows, seed), CHOSEN_IN_ROUND: np.zeros(len(rows))}
