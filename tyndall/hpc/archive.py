"""A database read from files: each file is a block, of a size that is unknown until it is read.

A file's part is keyed by its name, size and time of change, so a new file disturbs no other and a
changed one is read again. A file that cannot be read leaves a note, `<key>.rejected`, instead.
Parts are kept, and packed in the order of the names. A chunk's tag is a digest of the slices in
it, so only chunks whose content moved are packed again.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tyndall.core import digest
from tyndall.core.atomic import write_text
from tyndall.core.errors import UserError, passing_fault
from tyndall.hpc.database import Database, Definition, Packing
from tyndall.hpc.layout import Layout, Variable, row_count
from tyndall.hpc.parts import Parts, PartSlice
from tyndall.hpc.runner import Task
from tyndall.hpc.store import Header, Store, listing

Read = Callable[[Path], Mapping[str, ArrayLike]]
"""Reads one file. A `UserError` rejects the file without stopping the rest."""

_REJECTION = re.compile(r"(?P<key>[0-9a-f-]{8,})\.rejected")
_PART_OR_REJECTION = re.compile(
    r"(?P<name_hash>[0-9a-f]{32})-(?P<version>[0-9a-f]{16})\.(\d+\.npz|rejected)",
)
_VERSION_DIGITS = 16
_NEVER_READ = "0" * _VERSION_DIGITS
_ROW_KEY_DIGITS = 15  # 60 bits of the name's hash, which leaves room to add a row's place.

# What an archive's database holds beside the workflow's own variables.
_FILE = Variable("1", "input file", "str")
_FILE_ROWS = Variable("1", "consecutive rows that came from the file", "int64", ("file",))
_ROW_KEY = Variable(
    units="1",
    long_name="lasting identity of a row: a hash of its file's name, plus its place there",
    dtype="uint64",
)


def recorded_files(folder: Path) -> list[str]:
    """The names of the files that the database in `folder` was last fitted to."""
    store = Store(folder)
    if not store.header():
        return []
    names = store.read_fixed("file")
    if names is None:
        return []
    return [name for name in names.tolist() if name]


class ArchiveDatabase(Database):
    """The database of some input files.

    Args:
        folder: the job's output folder.
        files: maps the name that the database records for each file to where that file is now.
        companions: gives the other files that a file's rows depend on. It is read again when
            they change.
        recorded: those of `recorded_files` that the job still asks for. They keep their rows even
            if `files` lacks them, since their disk may only be away.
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
        stored_keys = self._stored_keys(recorded)
        fruitless = self._keys_that_gave_no_rows()
        for name in sorted(stored_keys.keys() - keys.keys()):
            if stored_keys[name] not in fruitless:
                self.vanished.append(name)
                keys[name] = stored_keys[name]
        if frozen:
            self.outgrown = any(stored_keys.get(name) != key for name, key in keys.items())
            keys = {name: stored_keys[name] for name in keys if name in stored_keys}
        self.files = files
        self.names = sorted(keys)
        self.keys = [keys[name] for name in self.names]
        self.blocks = len(self.names)

    def block_name(self, block: int) -> str:
        return f"block {block} ({self.names[block]})"

    def _chunk_name(self, chunk: int) -> str:
        return f"chunk {chunk}"

    # What is on the disk.

    def _stored_keys(self, names: Collection[str]) -> dict[str, str]:
        """The key under which each file was read, or one that matches nothing if it never was."""
        stored = listing(self.parts.folder, _PART_OR_REJECTION)
        versions = {match["name_hash"]: match["version"] for match in stored}
        keys = {}
        for name in names:
            name_hash = digest.of_value(name)
            keys[name] = f"{name_hash}-{versions.get(name_hash, _NEVER_READ)}"
        return keys

    def _keys_that_gave_no_rows(self) -> set[str]:
        rows_by_key = dict(self.parts.stored())
        empty = {key for key, rows in rows_by_key.items() if rows == 0}
        return empty | set(self._rejection_notes())

    def _rows_by_block(self) -> dict[int, int]:
        """The rows of each file that has been read, in the order of the blocks."""
        if not self.store.path.exists():
            return {}
        stored = dict(self.parts.stored())
        return {block: stored[key] for block, key in enumerate(self.keys) if key in stored}

    def _rejection_notes(self) -> dict[str, Path]:
        if not self.store.path.exists():
            return {}
        notes = listing(self.parts.folder, _REJECTION)
        return {match["key"]: self.parts.folder / match.group() for match in notes}

    def rejected(self) -> dict[str, str]:
        notes = self._rejection_notes()
        return {
            name: notes[key].read_text(encoding="utf-8")
            for name, key in zip(self.names, self.keys, strict=True)
            if key in notes
        }

    def forget_rejections(self) -> None:
        for note in self._rejection_notes().values():
            note.unlink()

    def missing(self) -> list[int]:
        notes = self._rejection_notes()
        read = self._rows_by_block()
        unread = [block for block in range(self.blocks) if block not in read]
        return [block for block in unread if self.keys[block] not in notes]

    def _part_names(self) -> dict[Path, str]:
        return {
            self.parts.path(self.keys[block], rows): self.block_name(block)
            for block, rows in self._rows_by_block().items()
        }

    def _extent(self, layout: Layout) -> tuple[Layout, Header]:
        read = self._rows_by_block()
        file_rows = np.array([read.get(block, 0) for block in range(self.blocks)], np.int64)
        stored_layout = Layout(
            variables={**layout.variables, "row_key": _ROW_KEY},
            fixed={
                **layout.fixed,
                "file": (_FILE, np.array(self.names)),
                "file_rows": (_FILE_ROWS, file_rows),
            },
        )
        extent = {
            "rows": int(file_rows.sum()),
            "chunk_rows": self.store.attribute("chunk_rows", layout.full_chunk_rows),
            "files_digest": digest.of_value(self.keys),
        }
        return stored_layout, extent

    def _sealed(self) -> dict[int, str]:
        marked = set(self.store.marked())
        present = self.store.present()
        return {
            packing.chunk: packing.tag
            for packing in self._all_packings()
            if (packing.chunk, packing.tag) in marked and packing.chunk in present
        }

    # The work.

    def begin(self, definition: Definition) -> None:
        is_new = self.store.header() is None
        latest_versions = dict(key.split("-") for key in self.keys)
        # Earlier versions of a listed file go. Parts of files that left the list stay, in case
        # they come back.
        for match in listing(self.parts.folder, _PART_OR_REJECTION):
            latest = latest_versions.get(match["name_hash"])
            is_outdated = latest is not None and latest != match["version"]
            if is_new or is_outdated:
                (self.parts.folder / match.group()).unlink()
        if is_new:
            self._create(definition)

    def tasks(self, blocks: Sequence[int], definition: Definition, compute: Read) -> Iterator[Task]:
        for block in blocks:
            path = self.files[self.names[block]]
            read = partial(_read, compute, path, self.keys[block], definition.layout, self.parts)
            yield Task(f"block-{block}", self.block_name(block), read)

    def _packings(self) -> Iterator[Packing]:
        sealed = self._sealed()
        return (packing for packing in self._all_packings() if packing.chunk not in sealed)

    def _all_packings(self) -> list[Packing]:
        """Every chunk of the files read so far, sealed or not."""
        header = self.store.header()
        if header is None:
            return []
        whole_parts = [
            PartSlice(self.parts.path(self.keys[block], rows), range(rows))
            for block, rows in self._rows_by_block().items()
        ]
        chunks = _cut_into_chunks(whole_parts, header["chunk_rows"])
        return [Packing(chunk, _tag(slices), slices) for chunk, slices in enumerate(chunks)]


def _holder(path: Path) -> Path:
    """The file on disk: `path` itself, or the file that it names a part of, as in book.xlsx/June."""
    if path.exists():
        return path
    return next((parent for parent in path.parents if parent.is_file()), path)


def _key(name: str, paths: list[Path]) -> str:
    """`<hash of the name>-<version>`. The version follows the sizes and times of `paths`."""
    sizes_and_times = []
    for path in paths:
        status = _holder(path).stat()
        sizes_and_times += [status.st_size, status.st_mtime_ns]
    version = digest.of_value(sizes_and_times)[:_VERSION_DIGITS]
    return f"{digest.of_value(name)}-{version}"


def _cut_into_chunks(parts: list[PartSlice], chunk_rows: int) -> list[list[PartSlice]]:
    """Lay the parts end to end, and cut after every `chunk_rows` rows."""
    chunks: list[list[PartSlice]] = []
    room = 0
    for path, rows in parts:
        while rows:
            if room == 0:
                chunks.append([])
                room = chunk_rows
            taken = rows[:room]
            chunks[-1].append(PartSlice(path, taken))
            rows = rows[room:]
            room -= len(taken)
    return chunks


def _tag(slices: list[PartSlice]) -> str:
    return digest.of_value([(path.name, rows.start, rows.stop) for path, rows in slices])


def _read(compute: Read, path: Path, key: str, layout: Layout, parts: Parts) -> None:
    """Store a file's rows as a part, or a note of why it was rejected."""
    try:
        arrays = layout.conform(compute(path))
    except UserError as error:
        if passing_fault(error) or not _holder(path).exists():
            raise  # The machine is at fault, so the block fails, and the file is not rejected.
        parts.folder.mkdir(exist_ok=True)
        write_text(parts.folder / f"{key}.rejected", str(error))
        return
    first_row_key = np.uint64(int(key[:_ROW_KEY_DIGITS], 16))
    arrays["row_key"] = first_row_key + np.arange(row_count(arrays), dtype=np.uint64)
    parts.write(key, arrays)
