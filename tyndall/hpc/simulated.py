"""A simulated database: each block has a fixed range of rows and a seed of its own.

A block is one chunk, which its worker writes straight into the store. Past `MAX_CHUNKS` blocks that would make
masses of small files, so blocks wait as parts, and many are packed into a chunk. A chunk's tag is its row count.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from tyndall.core.atomic import recover
from tyndall.hpc.database import Database, Definition, Fault, Packing
from tyndall.hpc.layout import Arrays, Layout
from tyndall.hpc.runner import Task

Simulate = Callable[[range, np.random.SeedSequence], Mapping[str, ArrayLike]]

MAX_CHUNKS = 2048


class SimulatedDatabase(Database):
    """A `frozen` database keeps to the rows that it was begun for, however many `samples` asks for."""

    def __init__(self, folder: Path, samples: int, block_size: int, seed: int, frozen: bool = False) -> None:
        super().__init__(folder, -(-samples // block_size))
        self.samples = samples
        self.block_size = block_size
        self.seed = seed
        self._chunk_rows = self._stored_chunk_rows()
        header = self.store.header()
        if frozen and header:
            chunk_ends = [chunk * self._chunk_rows + rows for chunk, rows in self._held().items()]
            self.samples = min(samples, max([header["rows"], *chunk_ends]))
            self.blocks = -(-self.samples // block_size)
            self.outgrown = self.samples < samples

    def _stored_chunk_rows(self) -> int:
        return (self.store.header() or {}).get("chunk_rows", self.block_size)

    def _rows(self, index: int, size: int) -> range:
        return range(index * size, min((index + 1) * size, self.samples))

    def _blocks_of(self, chunk: int) -> range:
        group = self._chunk_rows // self.block_size
        return range(chunk * group, min((chunk + 1) * group, self.blocks))

    def block_name(self, block: int) -> str:
        rows = self._rows(block, self.block_size)
        return f"block {block} (rows {rows.start}-{rows.stop - 1})"

    def _chunk_name(self, chunk: int) -> str:
        blocks = self._blocks_of(chunk)
        return f"blocks {blocks[0]}-{blocks[-1]}" if len(blocks) > 1 else self.block_name(blocks.start)

    def _held(self) -> dict[int, int]:
        """The rows that each whole chunk holds. After `samples` was lowered, that is more than the job asks for."""
        present = self.store.present()
        return {chunk: int(tag) for chunk, tag in self.store.marked() if chunk in present}

    def _sealed(self) -> dict[int, str]:
        held = self._held().items()
        return {chunk: str(rows) for chunk, rows in held if 0 < len(self._rows(chunk, self._chunk_rows)) <= rows}

    def _waiting(self) -> dict[int, Path]:
        """The part of each block that has enough rows in one."""
        return {
            int(key): self.parts.path(key, rows)
            for key, rows in self.parts.stored()
            if 0 < len(self._rows(int(key), self.block_size)) <= rows
        }

    def _part_names(self) -> dict[Path, str]:
        return {path: self.block_name(block) for block, path in self._waiting().items()}

    def missing(self) -> list[int]:
        if self.store.header() is None:
            return list(range(self.blocks))
        # Parts first: one that is packed meanwhile then shows up in its chunk.
        done = {*self._waiting(), *(block for chunk in self._sealed() for block in self._blocks_of(chunk))}
        return [block for block in range(self.blocks) if block not in done]

    def _extent(self, layout: Layout) -> tuple[Layout, dict[str, Any]]:
        return layout, {"rows": self.samples, "chunk_rows": self._chunk_rows, "seed": self.seed}

    def begin(self, definition: Definition) -> None:
        group = 1
        while self.blocks > group * MAX_CHUNKS and group * self.block_size < definition.layout.full_chunk_rows:
            group *= 4
        chunk_rows = group * self.block_size
        if self.store.header() is None:
            self.parts.remove(self.parts.stored())
            self._chunk_rows = chunk_rows
            self._create(definition)
            return
        recover(self.store.path)
        self._chunk_rows = self._stored_chunk_rows()
        if chunk_rows > self._chunk_rows:
            self._unpack(definition)
            self._chunk_rows = chunk_rows
            self.store.clear(*self._description(definition, finished=False))
        elif self.missing():
            self.unseal(definition)

    def _unpack(self, definition: Definition) -> None:
        """Copy every stored block into a part, so that a database which has outgrown its chunks can be repacked."""
        held = self._held()
        if not held:
            return
        layout, header = self._description(definition, finished=False)
        self.store.describe(layout, header | {"rows": max(self.samples, (max(held) + 1) * self._chunk_rows)})
        for chunk, rows in held.items():
            if self.store.faults(self.store.marker(chunk, str(rows))):
                continue
            first = chunk * self._chunk_rows
            arrays = self.store.read(range(first, first + rows))
            for start in range(0, rows, self.block_size):
                block = {name: values[start : start + self.block_size].tolist() for name, values in arrays.items()}
                self.parts.write(_key((first + start) // self.block_size), layout.conform(block))

    def tasks(self, blocks: Sequence[int], definition: Definition, compute: Simulate) -> Iterator[Task]:
        for block in blocks:
            rows, seed = self._rows(block, self.block_size), np.random.SeedSequence(self.seed, spawn_key=(block,))
            direct = self._chunk_rows == self.block_size
            save = (
                partial(self.store.write, block, str(len(rows))) if direct else partial(self.parts.write, _key(block))
            )
            inputs = f"{self.block_name(block)} with SeedSequence({self.seed}, spawn_key=({block},))"
            yield Task(f"block-{block}", inputs, partial(_simulate, compute, rows, seed, definition.layout, save))

    def _packings(self) -> Iterator[Packing]:
        waiting, sealed = self._waiting(), self._sealed()
        for chunk in range(-(-self.samples // self._chunk_rows)):
            blocks = self._blocks_of(chunk)
            if chunk not in sealed and all(block in waiting for block in blocks):
                rows = len(self._rows(chunk, self._chunk_rows))
                slices = [(waiting[block], range(len(self._rows(block, self.block_size)))) for block in blocks]
                # A short last chunk keeps its parts, for when the database grows.
                yield Packing(chunk, str(rows), slices, consumes=rows == self._chunk_rows)

    def faults_at(self, rows: Iterable[int], reason: str) -> list[Fault]:
        """What must go from a finished database, so that these rows are computed again."""
        sealed = self._sealed()
        waiting = self._waiting()
        found = []
        for chunk in sorted({int(row) // self._chunk_rows for row in rows}):
            description = f"{self._chunk_name(chunk)}: {reason}"
            parts = [waiting[block] for block in self._blocks_of(chunk) if block in waiting]
            found += [Fault(description, record, True) for record in [*parts, self.store.marker(chunk, sealed[chunk])]]
        return found

    def _with_row_keys(self, dataset: xr.Dataset) -> xr.Dataset:
        keys = da.arange(dataset.sizes["row"], chunks=(dataset.chunksizes["row"],), dtype=np.uint64)
        return dataset.assign(row_key=("row", keys))


def _key(block: int) -> str:
    return f"{block:08d}"


def _simulate(
    compute: Simulate, rows: range, seed: np.random.SeedSequence, layout: Layout, save: Callable[[Arrays], None]
) -> None:
    save(layout.conform(compute(rows, seed), len(rows)))
