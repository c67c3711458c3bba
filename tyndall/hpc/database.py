"""What both kinds of database share: blocks become chunks, and the disk alone says how far that has got."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from tyndall.core import digest
from tyndall.hpc.layout import Layout
from tyndall.hpc.parts import Parts, gather, is_damaged
from tyndall.hpc.runner import Task
from tyndall.hpc.store import Store

_ROWS_PER_READ = 2**16


@dataclass(frozen=True)
class Definition:
    """What a database is, apart from its extent. None of it may change once the database exists.

    `prepared` is what the workflow found out before the first block.
    """

    settings: Mapping[str, Any]
    prepared: Mapping[str, Any]
    layout: Layout


@dataclass(frozen=True)
class Fault:
    """Damage, and the record to delete so that the work is done again. `costs_blocks` if they must be recomputed."""

    description: str
    record: Path | None
    costs_blocks: bool = False


@dataclass(frozen=True)
class Packing:
    """A chunk that can be made from parts, which are deleted afterwards if `consumes`."""

    chunk: int
    tag: str
    slices: Sequence[tuple[Path, range]]
    consumes: bool = False


def stored_settings(folder: Path) -> dict[str, Any]:
    """The settings of the database in `folder`. Empty if there is none."""
    return json.loads((Store(folder).header() or {}).get("settings", "{}"))


def read_definition(folder: Path) -> Definition | None:
    """The definition that the database in `folder` gives of itself, or None if there is no database."""
    store = Store(folder)
    header = store.header()
    if header is None:
        return None
    return Definition(json.loads(header["settings"]), json.loads(header["prepared"]), store.layout())


def stored_preparation(folder: Path) -> dict[str, Any]:
    """What was prepared for the database in `folder`. Empty if there is none."""
    return json.loads((Store(folder).header() or {}).get("prepared", "{}"))


class Database(ABC):
    """The database that a job asks for, in `folder`. Making this object changes nothing on disk.

    Attributes:
        vanished: input files that the database holds and the job asks for, but that are no longer there.
        outgrown: the database is frozen, and the job asks for rows that it lacks.
    """

    keeps_parts = False
    """Whether a lost chunk can be packed again from its parts."""

    def __init__(self, folder: Path, blocks: int) -> None:
        self.folder, self.blocks = folder, blocks
        self.store, self.parts = Store(folder), Parts(folder / "parts")
        self.vanished: list[str] = []
        self.outgrown = False

    @abstractmethod
    def missing(self) -> list[int]:
        """The blocks still to be computed."""

    @abstractmethod
    def block_name(self, block: int) -> str:
        """How messages refer to a block."""

    @abstractmethod
    def begin(self, definition: Definition) -> None:
        """Create the database, or fit it to the job. One process does this, before any block runs."""

    @abstractmethod
    def tasks(self, blocks: Sequence[int], definition: Definition, compute: Callable[..., Any]) -> Iterator[Task]:
        """The work of computing and storing those blocks."""

    @abstractmethod
    def _sealed(self) -> dict[int, str]:
        """The tag of each chunk that holds what the job asks of it."""

    @abstractmethod
    def _packings(self) -> Iterator[Packing]:
        """The chunks that are not sealed, but whose parts are all there."""

    @abstractmethod
    def _chunk_name(self, chunk: int) -> str: ...

    @abstractmethod
    def _part_names(self) -> dict[Path, str]:
        """The parts in use, with the name of each one's block."""

    @abstractmethod
    def _extent(self, layout: Layout) -> tuple[Layout, dict[str, Any]]:
        """The stored layout, and the attributes that follow the job: at least `rows` and `chunk_rows`."""

    def rejected(self) -> dict[str, str]:
        """Input files that could not be read, with the reasons."""
        return {}

    def forget_rejections(self) -> None:  # noqa: B027
        """Make those files missing again, so that they get another try."""

    def _description(self, definition: Definition, finished: bool) -> tuple[Layout, dict[str, Any]]:
        layout, extent = self._extent(definition.layout)
        return layout, extent | {
            "settings": json.dumps(definition.settings),
            "prepared": json.dumps(definition.prepared),
            "state": "finished" if finished else "unfinished",
        }

    def _create(self, definition: Definition) -> None:
        self.store.create(*self._description(definition, finished=False))

    def packing_tasks(self, definition: Definition) -> list[Task]:
        """The work of moving finished parts into chunks."""
        packings = list(self._packings())
        if packings:
            self.unseal(definition)
        names = list(self._extent(definition.layout)[0].variables)
        return [
            Task(f"chunk-{each.chunk}", self._chunk_name(each.chunk), partial(_pack, self.store, names, each))
            for each in packings
        ]

    def unseal(self, definition: Definition) -> None:
        """Declare the database unfinished, and withdraw the markers of the chunks that will be written."""
        self.store.describe(*self._description(definition, finished=False))
        sealed, wanted = self._sealed(), self._chunk_count()
        for chunk, tag in self.store.marked():
            if chunk < wanted and sealed.get(chunk) != tag:
                self.store.marker(chunk, tag).unlink()

    def _chunk_count(self) -> int:
        header = self.store.header()
        return -(-header["rows"] // header["chunk_rows"]) if header else 0

    def finish(self, definition: Definition) -> None:
        """Record the present extent, and that the database is finished if it is."""
        whole = not self.missing() and next(self._packings(), None) is None
        layout, header = self._description(definition, whole)
        if not header.items() <= (self.store.header() or {}).items() or self.store.metadata_faults():
            self.store.describe(layout, header)
        if whole:
            self.store.sweep()
            self.parts.sweep()

    def is_finished(self, definition: Definition) -> bool:
        described = self._description(definition, finished=True)[1].items() <= (self.store.header() or {}).items()
        return described and not self.missing() and len(self._sealed()) == self._chunk_count()

    def faults(self) -> list[Fault]:
        """Check every stored byte against its checksum."""
        header = self.store.header()
        if header is None:
            return []
        found = [Fault(text, None) for text in self.store.metadata_faults()] if header["state"] == "finished" else []
        wanted = self._chunk_count()
        for chunk, tag in self.store.marked():
            marker = self.store.marker(chunk, tag)
            if chunk < wanted and (faults := self.store.faults(marker)):
                found.append(Fault(f"{self._chunk_name(chunk)}: {', '.join(faults)}", marker, not self.keeps_parts))
        damaged = {path: name for path, name in self._part_names().items() if is_damaged(path)}
        return found + [Fault(f"{name}: parts/{path.name} is damaged", path, True) for path, name in damaged.items()]

    def fingerprint(self) -> str:
        """A digest that changes when the finished rows do."""
        header = self.store.header() or {}
        markers = [self.store.marker(*item).read_text() for item in sorted(self._sealed().items())]
        return digest.of_value([header.get("rows"), markers])

    def finish_times(self) -> list[float]:
        """When each stored block was written, as far as the disk remembers."""
        paths = [*self._part_names()] or [self.store.marker(*item) for item in self.store.marked()]
        return sorted(path.stat().st_mtime for path in paths if path.exists())

    def open(self) -> xr.Dataset:
        """The finished rows, lazily. `row_key` identifies a row for good, however the database grows."""
        header = self.store.header()
        assert header is not None
        size = header["chunk_rows"]
        dataset = self._with_row_keys(self.store.open(max(_ROWS_PER_READ // size, 1) * size))
        sealed = self._sealed()
        if len(sealed) == self._chunk_count():
            return dataset
        starts = [chunk for chunk in sorted(sealed) if chunk - 1 not in sealed]
        stops = [chunk + 1 for chunk in sorted(sealed) if chunk + 1 not in sealed]
        runs = [dataset.isel(row=slice(a * size, b * size)) for a, b in zip(starts, stops, strict=True)]
        joined = xr.concat(runs or [dataset.isel(row=slice(0))], "row", data_vars="minimal", coords="minimal")
        return joined.chunk(row=max(size, _ROWS_PER_READ))

    def _with_row_keys(self, dataset: xr.Dataset) -> xr.Dataset:
        return dataset


def _pack(store: Store, names: list[str], packing: Packing) -> None:
    store.write(packing.chunk, packing.tag, gather(packing.slices, names))
    if packing.consumes:
        for path, _ in packing.slices:
            path.unlink(missing_ok=True)
