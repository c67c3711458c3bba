"""A simulated database: each block has a fixed range of rows and a seed of its own.

In a small database a block is one chunk, which its worker writes straight into the store. That
takes a file for each variable. So in a larger one each block waits as a part, which is one file,
and several are packed into a chunk.
A chunk's tag is its row count.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from tyndall.core.atomic import recover
from tyndall.hpc.database import Database, Definition, Fault, Packing
from tyndall.hpc.layout import Arrays, Layout
from tyndall.hpc.parts import PartSlice
from tyndall.hpc.runner import Task
from tyndall.hpc.store import Header

Simulate = Callable[[range, np.random.SeedSequence], Mapping[str, ArrayLike]]
"""Computes one block, from its rows and its seed."""

MAX_CHUNKS = 2048
_FEW_BLOCKS = 64  # Up to here, the files are few whatever the layout.
_MAX_FILES_PER_BLOCK = 3
_CHUNK_GROWTH = 4  # Chunks grow by this factor, so that a growing database is seldom repacked.


class SimulatedDatabase(Database):
    """The database of a number of simulated rows.

    Args:
        folder: the job's output folder.
        samples: how many rows the job asks for.
        block_size: the rows in a block. The last may have fewer.
        seed: from which each block's seed is spawned.
        frozen: keep to the rows that the database was begun for, however many `samples` asks for.
    """

    def __init__(
        self,
        folder: Path,
        samples: int,
        block_size: int,
        seed: int,
        frozen: bool = False,
    ) -> None:
        super().__init__(folder, blocks=math.ceil(samples / block_size))
        self.samples = samples
        self.block_size = block_size
        self.seed = seed
        self._chunk_rows = self._stored_chunk_rows()
        header = self.store.header()
        if frozen and header:
            ends = [chunk * self._chunk_rows + rows for chunk, rows in self._held_rows().items()]
            self.samples = min(samples, max([header["rows"], *ends]))
            self.blocks = math.ceil(self.samples / block_size)
            self.outgrown = self.samples < samples

    # Rows, blocks and chunks.

    def _stored_chunk_rows(self) -> int:
        return self.store.attribute("chunk_rows", self.block_size)

    def _best_chunk_rows(self, layout: Layout) -> int:
        """One block, or as many as keep the files few without making a chunk too large."""
        blocks_per_chunk = 1
        while self._makes_too_many_files(layout, blocks_per_chunk):
            if blocks_per_chunk * self.block_size >= layout.full_chunk_rows:
                break
            blocks_per_chunk *= _CHUNK_GROWTH
        return blocks_per_chunk * self.block_size

    def _makes_too_many_files(self, layout: Layout, blocks_per_chunk: int) -> bool:
        if self.blocks > blocks_per_chunk * MAX_CHUNKS:
            return True
        files_per_chunk = len(layout.variables) + 1  # With its marker.
        return self.blocks > _FEW_BLOCKS and files_per_chunk > blocks_per_chunk * _MAX_FILES_PER_BLOCK

    def _rows_of_block(self, block: int) -> range:
        return range(block * self.block_size, min((block + 1) * self.block_size, self.samples))

    def _rows_of_chunk(self, chunk: int) -> range:
        return range(chunk * self._chunk_rows, min((chunk + 1) * self._chunk_rows, self.samples))

    def _blocks_of(self, chunk: int) -> range:
        blocks_per_chunk = self._chunk_rows // self.block_size
        return range(chunk * blocks_per_chunk, min((chunk + 1) * blocks_per_chunk, self.blocks))

    def block_name(self, block: int) -> str:
        rows = self._rows_of_block(block)
        return f"block {block} (rows {rows.start}-{rows.stop - 1})"

    def _chunk_name(self, chunk: int) -> str:
        blocks = self._blocks_of(chunk)
        if len(blocks) > 1:
            return f"blocks {blocks[0]}-{blocks[-1]}"
        return self.block_name(blocks.start)

    def _extent(self, layout: Layout) -> tuple[Layout, Header]:
        return layout, {"rows": self.samples, "chunk_rows": self._chunk_rows, "seed": self.seed}

    def _with_row_keys(self, dataset: xr.Dataset) -> xr.Dataset:
        keys = da.arange(dataset.sizes["row"], chunks=(dataset.chunksizes["row"],), dtype=np.uint64)
        return dataset.assign(row_key=("row", keys))

    # What is on the disk.

    def _held_rows(self) -> dict[int, int]:
        """The rows in each whole chunk. After `samples` was lowered, that is more than is asked."""
        present = self.store.present()
        return {chunk: int(tag) for chunk, tag in self.store.marked() if chunk in present}

    def _sealed(self) -> dict[int, str]:
        sealed = {}
        for chunk, rows in self._held_rows().items():
            wanted = len(self._rows_of_chunk(chunk))
            if 0 < wanted <= rows:
                sealed[chunk] = str(rows)
        return sealed

    def _waiting(self) -> dict[int, Path]:
        """The part of each block that has enough rows in one."""
        return {
            int(key): self.parts.path(key, rows)
            for key, rows in self.parts.stored()
            if 0 < len(self._rows_of_block(int(key))) <= rows
        }

    def _part_names(self) -> dict[Path, str]:
        return {path: self.block_name(block) for block, path in self._waiting().items()}

    def missing(self) -> list[int]:
        if self.store.header() is None:
            return list(range(self.blocks))
        # Parts first: one that is packed meanwhile then shows up in its chunk.
        done = set(self._waiting())
        for chunk in self._sealed():
            done.update(self._blocks_of(chunk))
        return [block for block in range(self.blocks) if block not in done]

    def _loose_parts(self) -> dict[int, dict[range, PartSlice]]:
        sealed = self._sealed()
        by_chunk: dict[int, dict[range, PartSlice]] = {}
        for block, path in sorted(self._waiting().items()):
            rows = self._rows_of_block(block)
            chunk = rows.start // self._chunk_rows
            if chunk not in sealed:
                by_chunk.setdefault(chunk, {})[rows] = PartSlice(path, range(len(rows)))
        return by_chunk

    def faults_at(self, rows: Iterable[int], reason: str) -> list[Fault]:
        """What must go from a finished database, so that these rows are computed again."""
        sealed = self._sealed()
        waiting = self._waiting()
        faults = []
        for chunk in sorted({int(row) // self._chunk_rows for row in rows}):
            description = f"{self._chunk_name(chunk)}: {reason}"
            records = [waiting[block] for block in self._blocks_of(chunk) if block in waiting]
            records.append(self.store.marker(chunk, sealed[chunk]))
            faults += [Fault(description, record, costs_blocks=True) for record in records]
        return faults

    # The work.

    def begin(self, definition: Definition) -> None:
        best_chunk_rows = self._best_chunk_rows(definition.layout)
        if self.store.header() is None:
            self.parts.remove(self.parts.stored())
            self._chunk_rows = best_chunk_rows
            self._create(definition)
            return
        recover(self.store.path)
        self._chunk_rows = self._stored_chunk_rows()
        # A finished database stays as it is, though an earlier release may have cut it finer.
        if best_chunk_rows > self._chunk_rows and self.missing():
            self._unpack(definition)
            self._chunk_rows = best_chunk_rows
            self.store.clear(*self._description(definition, finished=False))
        elif self.missing():
            self.unseal(definition)

    def _unpack(self, definition: Definition) -> None:
        """Copy every stored block into a part, so that larger chunks can be packed from them."""
        held = self._held_rows()
        if not held:
            return
        # The arrays must reach to the last stored row, even if the job now asks for fewer.
        layout, header = self._description(definition, finished=False)
        header["rows"] = max(self.samples, (max(held) + 1) * self._chunk_rows)
        self.store.describe(layout, header)
        for chunk, rows in held.items():
            if self.store.faults(self.store.marker(chunk, str(rows))):
                continue
            first_row = chunk * self._chunk_rows
            arrays = self.store.read(range(first_row, first_row + rows))
            for start in range(0, rows, self.block_size):
                in_block = slice(start, start + self.block_size)
                # Zarr's type for text does not fit in a part, so the values go by way of lists.
                lists = {name: values[in_block].tolist() for name, values in arrays.items()}
                block = (first_row + start) // self.block_size
                self.parts.write(_part_key(block), layout.conform(lists))

    def tasks(
        self,
        blocks: Sequence[int],
        definition: Definition,
        compute: Simulate,
    ) -> Iterator[Task]:
        for block in blocks:
            rows = self._rows_of_block(block)
            seed = np.random.SeedSequence(self.seed, spawn_key=(block,))
            if self._chunk_rows == self.block_size:
                save = partial(self.store.write, block, str(len(rows)))
            else:
                save = partial(self.parts.write, _part_key(block))
            seed_text = f"SeedSequence({self.seed}, spawn_key=({block},))"
            yield Task(
                name=f"block-{block}",
                inputs=f"{self.block_name(block)} with {seed_text}",
                run=partial(_simulate, compute, rows, seed, definition.layout, save),
            )

    def _packings(self) -> Iterator[Packing]:
        waiting = self._waiting()
        sealed = self._sealed()
        for chunk in range(math.ceil(self.samples / self._chunk_rows)):
            blocks = self._blocks_of(chunk)
            if chunk in sealed or not all(block in waiting for block in blocks):
                continue
            slices = []
            for block in blocks:
                wanted = len(self._rows_of_block(block))  # Its part may hold more.
                slices.append(PartSlice(waiting[block], range(wanted)))
            rows = len(self._rows_of_chunk(chunk))
            # A short last chunk keeps its parts, for when the database grows.
            yield Packing(chunk, str(rows), slices, consumes=rows == self._chunk_rows)


def _part_key(block: int) -> str:
    return f"{block:08d}"


def _simulate(
    compute: Simulate,
    rows: range,
    seed: np.random.SeedSequence,
    layout: Layout,
    save: Callable[[Arrays], None],
) -> None:
    save(layout.conform(compute(rows, seed), len(rows)))
