"""What both kinds of database share: blocks become chunks, and the disk says how far that has got.

A block is the work of one task. It goes straight into a chunk of the `Store`, or waits as a part
until it is packed. A chunk is *sealed* when its files and its marker are there, and the marker's
tag shows that it holds what the job now asks of it. No record of progress is kept anywhere else.
"""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from tyndall.core import digest
from tyndall.hpc import checksums, loose
from tyndall.hpc.layout import Layout
from tyndall.hpc.parts import Parts, PartSlice, gather, is_damaged
from tyndall.hpc.runner import Task
from tyndall.hpc.store import Header, Store

Compute: TypeAlias = Callable[..., Mapping[str, ArrayLike]]
"""Gives one block's arrays. Its arguments depend on the kind of database."""

_ROWS_PER_READ = 2**16


@dataclass(frozen=True)
class Definition:
    """What a database is, apart from its extent. None of it may change once the database exists.

    Attributes:
        settings: the job's settings that decide the rows, as JSON.
        prepared: what the workflow found out before the first block, as JSON.
        layout: the variables.
    """

    settings: Mapping[str, Any]
    prepared: Mapping[str, Any]
    layout: Layout


@dataclass(frozen=True)
class Fault:
    """Damage to a database.

    Attributes:
        description: what is wrong, for a person.
        record: the marker or part to delete so that the work is done again, if there is one.
        costs_blocks: whether blocks must then be computed again, and not only packed.
    """

    description: str
    record: Path | None
    costs_blocks: bool = False


@dataclass(frozen=True)
class Packing:
    """A chunk that can be made from slices of parts, which are deleted afterwards if `consumes`."""

    chunk: int
    tag: str
    slices: Sequence[PartSlice]
    consumes: bool = False


def stored_settings(folder: Path) -> dict[str, Any]:
    """The settings of the database in `folder`. Empty if there is none."""
    return json.loads(Store(folder).attribute("settings", "{}"))


def stored_preparation(folder: Path) -> dict[str, Any]:
    """What was prepared for the database in `folder`. Empty if there is none."""
    return json.loads(Store(folder).attribute("prepared", "{}"))


def read_definition(folder: Path) -> Definition | None:
    """The definition that the database in `folder` gives of itself, or None if there is none."""
    store = Store(folder)
    header = store.header()
    if header is None:
        return None
    return Definition(
        settings=json.loads(header["settings"]),
        prepared=json.loads(header["prepared"]),
        layout=store.layout(),
    )


class Database(ABC):
    """The database that a job asks for, in `folder`. Making this object changes nothing on disk.

    Attributes:
        blocks: how many blocks it has when it is finished.
        vanished: input files that the database holds and the job asks for, but that are no
            longer there.
        outgrown: the database is frozen, and the job asks for rows that it lacks.
    """

    keeps_parts = False
    """Whether a lost chunk can be packed again from its parts."""

    def __init__(self, folder: Path, blocks: int) -> None:
        self.folder = folder
        self.blocks = blocks
        self.store = Store(folder)
        self.parts = Parts(folder / "parts")
        self.vanished: list[str] = []
        self.outgrown = False

    # What each kind of database fills in.

    @abstractmethod
    def missing(self) -> list[int]:
        """The blocks still to be computed."""

    @abstractmethod
    def block_name(self, block: int) -> str:
        """How messages refer to a block."""

    @abstractmethod
    def begin(self, definition: Definition) -> None:
        """Create the database, or fit it to the job. One process does this, before any block."""

    @abstractmethod
    def tasks(
        self,
        blocks: Sequence[int],
        definition: Definition,
        compute: Compute,
    ) -> Iterator[Task]:
        """The work of computing and storing those blocks."""

    @abstractmethod
    def _sealed(self) -> dict[int, str]:
        """The tag of each chunk that holds what the job asks of it."""

    @abstractmethod
    def _packings(self) -> Iterator[Packing]:
        """The chunks that are not sealed, but whose parts are all there."""

    @abstractmethod
    def _chunk_name(self, chunk: int) -> str:
        """How messages refer to a chunk."""

    @abstractmethod
    def _part_names(self) -> dict[Path, str]:
        """The parts in use, with the name of each one's block."""

    @abstractmethod
    def _extent(self, layout: Layout) -> tuple[Layout, Header]:
        """The stored layout, and the attributes that follow the job, as `rows` and `chunk_rows`."""

    def rejected(self) -> dict[str, str]:
        """Input files that could not be read, with the reasons."""
        return {}

    def forget_rejections(self) -> None:  # noqa: B027
        """Make those files missing again, so that they get another try."""

    def _loose_parts(self) -> dict[int, dict[range, PartSlice]]:
        """For each chunk that is not sealed, the rows and the part of each finished block."""
        return {}

    def _with_row_keys(self, dataset: xr.Dataset) -> xr.Dataset:
        """Add `row_key`, where it is not stored."""
        return dataset

    # From blocks to a finished database.

    def _description(self, definition: Definition, finished: bool) -> tuple[Layout, Header]:
        layout, extent = self._extent(definition.layout)
        header = {
            **extent,
            "settings": json.dumps(definition.settings),
            "prepared": json.dumps(definition.prepared),
            "state": "finished" if finished else "unfinished",
        }
        return layout, header

    def _is_described_by(self, header: Header) -> bool:
        """Whether the stored header has all of these entries."""
        stored = self.store.header()
        return stored is not None and header.items() <= stored.items()

    def _chunk_count(self) -> int:
        header = self.store.header()
        if not header:
            return 0
        return math.ceil(header["rows"] / header["chunk_rows"])

    def _create(self, definition: Definition) -> None:
        self.store.create(*self._description(definition, finished=False))

    def unseal(self, definition: Definition) -> None:
        """Declare the database unfinished, and withdraw the markers of chunks to be written."""
        self.store.describe(*self._description(definition, finished=False))
        sealed = self._sealed()
        chunk_count = self._chunk_count()
        for chunk, tag in self.store.marked():
            if chunk < chunk_count and sealed.get(chunk) != tag:
                self.store.marker(chunk, tag).unlink()

    def packing_tasks(self, definition: Definition) -> list[Task]:
        """The work of moving finished parts into chunks. If there is any, this unseals."""
        packings = list(self._packings())
        if packings:
            self.unseal(definition)
        layout, _ = self._extent(definition.layout)
        names = list(layout.variables)
        tasks = []
        for packing in packings:
            pack = partial(_pack, self.store, names, packing)
            tasks.append(Task(f"chunk-{packing.chunk}", self._chunk_name(packing.chunk), pack))
        return tasks

    def finish(self, definition: Definition) -> None:
        """Record the present extent, and that the database is finished if it is."""
        finished = not self.missing() and next(self._packings(), None) is None
        layout, header = self._description(definition, finished)
        checksum = {}
        if header["state"] == "finished":
            checksum[checksums.OF_CHUNKS] = checksums.of_chunks(path.read_bytes() for path in self._markers())
        expected = header
        if self.store.attribute(checksums.OF_CHUNKS):  # A database of 039646f stays as it is, without one.
            expected = header | checksum
        if not self._is_described_by(expected) or self.store.metadata_faults():
            self.store.describe(layout, header | checksum)
        if finished:
            self.store.sweep()
            self.parts.sweep()

    # Questions that change nothing.

    def is_finished(self, definition: Definition) -> bool:
        """Whether every chunk is sealed, and the header says so."""
        _, header = self._description(definition, finished=True)
        if not self._is_described_by(header) or self.missing():
            return False
        return len(self._sealed()) == self._chunk_count()

    def faults(self) -> list[Fault]:
        """Check every stored byte against its checksum."""
        header = self.store.header()
        if header is None:
            return []
        faults = []
        if header["state"] == "finished":
            faults += [Fault(text, record=None) for text in self.store.metadata_faults()]
        return faults + self._chunk_faults() + self._part_faults()

    def _chunk_faults(self) -> list[Fault]:
        chunk_count = self._chunk_count()
        faults = []
        for chunk, tag in self.store.marked():
            if chunk >= chunk_count:
                continue
            marker = self.store.marker(chunk, tag)
            damage = self.store.faults(marker)
            if damage:
                description = f"{self._chunk_name(chunk)}: {', '.join(damage)}"
                faults.append(Fault(description, marker, costs_blocks=not self.keeps_parts))
        return faults

    def _part_faults(self) -> list[Fault]:
        return [
            Fault(f"{name}: parts/{path.name} is damaged", path, costs_blocks=True)
            for path, name in self._part_names().items()
            if is_damaged(path)
        ]

    def check_finished_sources(self) -> None:  # noqa: B027
        """Refuse to go on with another job's database, if that is unfinished."""

    def check_unchanged(self) -> None:  # noqa: B027
        """Refuse what was made from another job's database, if that job has written in it meanwhile."""

    def _markers(self) -> list[Path]:
        """Those of the sealed chunks, in order."""
        return [self.store.marker(chunk, tag) for chunk, tag in sorted(self._sealed().items())]

    def fingerprint(self) -> str:
        """A digest that changes when the finished rows do."""
        rows = self.store.attribute("rows")
        sealed = [marker.read_text() for marker in self._markers()]
        waiting = [part.path.name for parts in self._loose_parts().values() for part in parts.values()]
        return digest.of_value([rows, sealed + waiting])

    def finish_times(self) -> list[float]:
        """When each stored block was written, as far as the disk remembers."""
        records = list(self._part_names())
        if not records:
            records = [self.store.marker(chunk, tag) for chunk, tag in self.store.marked()]
        return sorted(path.stat().st_mtime for path in records if path.exists())

    def open(self) -> xr.Dataset:
        """The finished rows, lazily. `row_key` names a row for good, however the database grows."""
        header = self.store.header()
        assert header is not None
        chunk_rows = header["chunk_rows"]
        dataset = self._with_row_keys(self.store.open())
        sealed = self._sealed()
        if len(sealed) == self._chunk_count():
            return dataset

        stretches = {}
        for chunks in _consecutive_runs(sealed):
            rows = slice(chunks.start * chunk_rows, chunks.stop * chunk_rows)
            stretches[chunks.start] = dataset.isel(row=rows)
        layout = self.store.layout()
        for chunk, parts in self._loose_parts().items():
            blank = dataset.isel(row=np.concatenate(list(parts)))
            stretches[chunk] = loose.filled(blank, list(parts.values()), layout)
        in_order = [stretches[chunk] for chunk in sorted(stretches)]
        if not in_order:
            in_order.append(dataset.isel(row=slice(0)))
        joined = xr.concat(in_order, "row", data_vars="minimal", coords="minimal")
        return joined.chunk(row=max(chunk_rows, _ROWS_PER_READ))


def _consecutive_runs(numbers: Collection[int]) -> list[range]:
    starts = [number for number in sorted(numbers) if number - 1 not in numbers]
    stops = [number + 1 for number in sorted(numbers) if number + 1 not in numbers]
    return [range(start, stop) for start, stop in zip(starts, stops, strict=True)]


def _pack(store: Store, names: list[str], packing: Packing) -> None:
    store.write(packing.chunk, packing.tag, gather(packing.slices, names))
    if packing.consumes:
        for part in packing.slices:
            part.path.unlink(missing_ok=True)
