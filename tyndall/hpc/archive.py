"""A database read from files: each file is a block, of a size that is unknown until it is read.

A file's part is keyed by its name, size and time of change, so a new file disturbs no other and a changed one is
read again. Parts are kept, and packed in the order of the names. A chunk's tag is a digest of the slices in it,
so only chunks whose content moved are packed again.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tyndall.core import digest
from tyndall.core.atomic import write_text
from tyndall.core.errors import UserError, passing_fault
from tyndall.hpc.database import Database, Definition, Packing
from tyndall.hpc.layout import Layout, Variable
from tyndall.hpc.parts import Parts
from tyndall.hpc.runner import Task
from tyndall.hpc.store import Store, listing

Read = Callable[[Path], Mapping[str, ArrayLike]]
"""Reads one file. A `UserError` rejects the file without stopping the rest."""

_REJECTION = re.compile(r"([0-9a-f-]{8,})\.rejected")
_STORED = re.compile(r"([0-9a-f]{32})-([0-9a-f]{16})\.(\d+\.npz|rejected)")
_UNREAD = "0" * 16


def _key(name: str, paths: list[Path]) -> str:
    """A hash of a file's name, and one of its version: the sizes and times of `paths`, it and its companions."""
    statuses = map(Path.stat, paths)
    version = digest.of_value([value for status in statuses for value in (status.st_size, status.st_mtime_ns)])
    return f"{digest.of_value(name)}-{version[:16]}"


def recorded_files(folder: Path) -> list[str]:
    """The names of the files that the database in `folder` was last fitted to."""
    store = Store(folder)
    names = store.read_fixed("file") if store.header() else None
    return [] if names is None else [name for name in names.tolist() if name]


class ArchiveDatabase(Database):
    """The database of some input files.

    Args:
        folder: the job's output folder.
        files: maps the name that the database records for each file to where that file is now.
        companions: gives the other files that a file's rows depend on. It is read again when they change.
        recorded: those of `recorded_files` that the job still asks for. They keep their rows even if `files` lacks
            them, since their disk may only be away.
        frozen: keep to the recorded files, as they were when they were read.
    """

    keeps_parts = True

    def __init__(
        self,
        folder: Path,
        files: Mapping[str, Path],
        companions: Callable[[Path], list[Path]],
        recorded: Collection[str] = (),
        frozen: bool = False,
    ) -> None:
        super().__init__(folder, len(files))
        keys = {name: _key(name, [path, *companions(path)]) for name, path in files.items()}
        stored = self._stored_keys(recorded)
        rows = dict(self.parts.stored())
        refused = self._rejections()
        for name in sorted(stored.keys() - keys.keys()):
            gave_nothing = stored[name] in refused or rows.get(stored[name]) == 0
            if not gave_nothing:
                self.vanished.append(name)
                keys[name] = stored[name]
        if frozen:
            self.outgrown = any(stored.get(name) != key for name, key in keys.items())
            keys = {name: stored[name] for name in keys if name in stored}
        self.files = files
        self.names = sorted(keys)
        self.keys = [keys[name] for name in self.names]
        self.blocks = len(self.names)

    def _stored_keys(self, names: Collection[str]) -> dict[str, str]:
        """The key under which each of those files was read, or one that matches nothing if it never was."""
        versions = {match[1]: match[2] for match in listing(self.parts.folder, _STORED)}
        hashes = {name: digest.of_value(name) for name in names}
        return {name: f"{hashed}-{versions.get(hashed, _UNREAD)}" for name, hashed in hashes.items()}

    def block_name(self, block: int) -> str:
        return f"block {block} ({self.names[block]})"

    def _chunk_name(self, chunk: int) -> str:
        return f"chunk {chunk}"

    def _counts(self) -> list[int | None]:
        """The rows of each file that has been read."""
        stored = dict(self.parts.stored()) if self.store.path.exists() else {}
        return [stored.get(key) for key in self.keys]

    def _rejections(self) -> dict[str, Path]:
        matches = listing(self.parts.folder, _REJECTION) if self.store.path.exists() else []
        return {match[1]: self.parts.folder / match[0] for match in matches}

    def rejected(self) -> dict[str, str]:
        notes = self._rejections()
        pairs = zip(self.names, self.keys, strict=True)
        return {name: notes[key].read_text(encoding="utf-8") for name, key in pairs if key in notes}

    def forget_rejections(self) -> None:
        for note in self._rejections().values():
            note.unlink()

    def missing(self) -> list[int]:
        notes = self._rejections()
        return [block for block, rows in enumerate(self._counts()) if rows is None and self.keys[block] not in notes]

    def _part_names(self) -> dict[Path, str]:
        counts = enumerate(self._counts())
        return {self.parts.path(self.keys[i], rows): self.block_name(i) for i, rows in counts if rows is not None}

    def _extent(self, layout: Layout) -> tuple[Layout, dict[str, Any]]:
        counts = np.array([rows or 0 for rows in self._counts()], np.int64)
        index = {
            "file": (Variable("1", "input file", "str"), np.array(self.names)),
            "file_rows": (Variable("1", "consecutive rows that came from the file", "int64", ("file",)), counts),
        }
        row_key = Variable("1", "lasting identity of a row: a hash of its file's name, plus its place there", "uint64")
        return Layout({**layout.variables, "row_key": row_key}, {**layout.fixed, **index}), {
            "rows": int(counts.sum()),
            "chunk_rows": (self.store.header() or {}).get("chunk_rows", layout.full_chunk_rows),
            "files_digest": digest.of_value(self.keys),
        }

    def begin(self, definition: Definition) -> None:
        fresh = self.store.header() is None
        latest = dict(key.split("-") for key in self.keys)
        # Earlier versions of a listed file go. Parts of files that left the list stay, in case they come back.
        for match in listing(self.parts.folder, _STORED):
            if fresh or latest.get(match[1], match[2]) != match[2]:
                (self.parts.folder / match[0]).unlink()
        if fresh:
            self._create(definition)

    def tasks(self, blocks: Sequence[int], definition: Definition, compute: Read) -> Iterator[Task]:
        for block in blocks:
            path = self.files[self.names[block]]
            read = partial(_read, compute, path, self.keys[block], definition.layout, self.parts)
            yield Task(f"block-{block}", self.block_name(block), read)

    def _chunks(self) -> list[Packing]:
        """Every chunk of the files read so far."""
        header = self.store.header()
        if header is None:
            return []
        size, position = header["chunk_rows"], 0
        chunks: list[list[tuple[Path, range]]] = []
        for key, rows in zip(self.keys, self._counts(), strict=True):
            start = 0
            while rows and start < rows:
                if position % size == 0:
                    chunks.append([])
                stop = min(rows, start + size - position % size)
                chunks[-1].append((self.parts.path(key, rows), range(start, stop)))
                start, position = stop, position + stop - start
        return [
            Packing(chunk, digest.of_value([(path.name, rows.start, rows.stop) for path, rows in slices]), slices)
            for chunk, slices in enumerate(chunks)
        ]

    def _sealed(self) -> dict[int, str]:
        marked, present = set(self.store.marked()), self.store.present()
        return {c.chunk: c.tag for c in self._chunks() if (c.chunk, c.tag) in marked and c.chunk in present}

    def _packings(self) -> Iterator[Packing]:
        sealed = self._sealed()
        return (packing for packing in self._chunks() if packing.chunk not in sealed)


def _read(compute: Read, path: Path, key: str, layout: Layout, parts: Parts) -> None:
    try:
        arrays = layout.conform(compute(path))
    except UserError as error:
        if passing_fault(error) or not path.exists():
            raise  # The machine is at fault, so the block fails, and the file is not blamed.
        parts.folder.mkdir(exist_ok=True)
        write_text(parts.folder / f"{key}.rejected", str(error))
    else:
        rows = len(next(iter(arrays.values())))
        parts.write(key, arrays | {"row_key": np.uint64(int(key[:15], 16)) + np.arange(rows, dtype=np.uint64)})
