"""The work that a job has left, in a form that can be sampled."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tyndall.hpc import versions
from tyndall.hpc.archive import ArchiveDatabase
from tyndall.hpc.database import Database
from tyndall.workflows.jobs.job import Job
from tyndall.workflows.jobs.planning.timing import Piece


class Simulation:
    """Blocks of rows. One that takes long is timed on its first rows alone.

    Attributes:
        blocks: how many are missing.
        size: their rows.
        whole_size: the rows of the finished database.
        largest_block: the rows of a block.
    """

    def __init__(self, job: Job, database: Database, simulate: Callable[..., Any]) -> None:
        assert job.database.samples
        self._simulate = simulate
        self._seed = job.database.seed
        self._missing = database.missing()
        self._shuffled = itertools.cycle(_shuffled(self._missing))
        self.whole_size = job.database.samples
        self.largest_block = min(job.database.block_size, self.whole_size)
        self.blocks = len(self._missing)
        self.size = sum(len(self._rows_of(block)) for block in self._missing)
        self._next_row: dict[int, int] = {}

    def _rows_of(self, block: int) -> range:
        return range(block * self.largest_block, min((block + 1) * self.largest_block, self.whole_size))

    def smallest_piece(self) -> Piece:
        """One row, to get a process going."""
        return self._piece(self._missing[0], self._rows_of(self._missing[0])[:1])

    def next_piece(self, most_rows: int) -> Piece:
        """Rows of a random block. Where the blocks are few and long, it goes on from the last piece of that block."""
        block = next(self._shuffled)
        rows = self._rows_of(block)
        first = self._next_row.get(block, 0)
        if first + most_rows > len(rows):
            first = 0
        self._next_row[block] = first + most_rows
        return self._piece(block, rows[first : first + most_rows])

    def _piece(self, block: int, rows: range) -> Piece:
        seed = np.random.SeedSequence(self._seed, spawn_key=(block,))
        return Piece(f"rows {rows[0]}-{rows[-1]}", len(rows), partial(self._simulate, rows, seed))


class Reading:
    """The files of an archive. The attributes are those of `Simulation`, with sizes in bytes."""

    def __init__(self, database: ArchiveDatabase, read: Callable[..., Any]) -> None:
        self._read = read
        self._paths = [Path(database.source(block).paths[0]) for block in range(database.blocks)]
        self._sizes = [max(versions.size_of([path]), 1) for path in self._paths]
        self._missing = database.missing()
        self.whole_size = sum(self._sizes)
        self.largest_block = max(self._sizes[block] for block in self._missing)
        self.blocks = len(self._missing)
        self.size = sum(self._sizes[block] for block in self._missing)
        largest = max(self._missing, key=self._sizes.__getitem__)  # It decides the memory, so it goes first.
        others = [block for block in _shuffled(self._missing) if block != largest]
        self._shuffled = itertools.cycle([largest, *others])

    def smallest_piece(self) -> Piece:
        """The smallest file, to get a process going."""
        return self._piece(min(self._missing, key=self._sizes.__getitem__))

    def next_piece(self, most_rows: int) -> Piece:
        """A whole file, whatever its rows."""
        return self._piece(next(self._shuffled))

    def _piece(self, block: int) -> Piece:
        path = self._paths[block]
        return Piece(str(path), self._sizes[block], partial(self._read, path), may_be_rejected=True)


Work = Simulation | Reading


def _shuffled(blocks: list[int]) -> Iterator[int]:
    return iter(np.random.default_rng(0).permutation(blocks).tolist())
