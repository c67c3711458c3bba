"""A database read from files: each file is a block, of a size that is unknown until it is read.

A file's part is keyed by its name and its version, so a new file disturbs no other and a changed
one is read again. A file with a new time and the same bytes keeps the key that it was read under.
Parts are kept, and packed in the order of the names. A chunk's tag is a digest of the slices in
it, so only chunks whose content moved are packed again.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from tyndall.core import digest
from tyndall.core.atomic import write_text
from tyndall.hpc import reading, versions
from tyndall.hpc.database import Database, Definition, Packing
from tyndall.hpc.layout import Layout, Variable
from tyndall.hpc.parts import PartSlice
from tyndall.hpc.runner import Task
from tyndall.hpc.store import Header, Store, listing

_REJECTION = re.compile(r"(?P<key>[0-9a-f-]{8,})\.rejected")
_PART_OR_REJECTION = re.compile(
    r"(?P<name_hash>[0-9a-f]{32})-(?P<version>[0-9a-f]{16})\.(\d+\.npz|rejected)",
)
_NEVER_READ = "0" * versions.VERSION_DIGITS

# What an archive's database holds beside the workflow's own variables.
_FILE = Variable("1", "input file", "str")
_FILE_ROWS = Variable("1", "consecutive rows that came from the file", "int64", ("file",))
_ROW_KEY = Variable(
    units="1",
    long_name="lasting identity of a row: a hash of its file's name, plus its place there",
    dtype="uint64",
)


def recorded_files(folder: Path) -> list[str] | None:
    """The names of the files that the database in `folder` was last fitted to.

    None if that list is damaged.
    """
    store = Store(folder)
    if not store.header():
        return []
    names = store.read_fixed("file")
    if names is None or "" in names:  # A lost chunk reads as empty text.
        return None
    return names.tolist()


class ArchiveDatabase(Database):
    """The database of some input files.

    Args:
        folder: the job's output folder.
        files: maps the name that the database records for each file to where that file is now.
        companions: gives the other files that a file's rows depend on. It is read again when
            they change.
        recorded: those of `recorded_files` that the job still asks for. They keep their rows even
            if `files` lacks them, since their disk may only be away. None if that list is damaged.
        frozen: keep to the recorded files, as they were when they were read.

    Attributes:
        grown: the files that are longer now than when they were read.
        rewritten: the files that have changed in any other way.
    """

    keeps_parts = True

    def __init__(
        self,
        folder: Path,
        files: Mapping[str, Path],
        companions: Callable[[Path], list[Path]],
        recorded: Collection[str] | None = (),
        frozen: bool = False,
    ) -> None:
        super().__init__(folder, len(files))
        self.grown: list[str] = []
        self.rewritten: list[str] = []
        self._paths = {name: [path, *companions(path)] for name, path in files.items()}
        self._records = self._records_by_name_hash()
        self._known_aliases = self._read_aliases()
        self._aliases: dict[str, str] = {}

        keys = {name: self._present_key(name) for name in files}
        if recorded is None:
            recorded = [name for name in files if self._stored_key(name)]
            self.vanished += self._nameless_vanished(recorded)
        fruitless = self._keys_that_gave_no_rows()
        gone = {name: self._last_key(name) for name in sorted(set(recorded) - keys.keys())}
        self.vanished += [name for name, key in gone.items() if key not in fruitless]
        if self.vanished:  # The database then stays as it is, even with the files that gave no rows.
            keys |= gone
        if frozen:
            kept = {name: self._stored_key(name) or keys[name] for name in recorded if name in keys}
            self.outgrown = kept != keys
            keys = kept
        self.names = sorted(keys)
        self.keys = [keys[name] for name in self.names]
        self.blocks = len(self.names)

    def block_name(self, block: int) -> str:
        return reading.block_name(block, self.names[block])

    def _chunk_name(self, chunk: int) -> str:
        return f"chunk {chunk}"

    # Which version of each file has been read.

    def _records_by_name_hash(self) -> dict[str, str]:
        """The name of the part or the note of each file that has been read."""
        stored = listing(self.parts.folder, _PART_OR_REJECTION)
        return {match["name_hash"]: match.group() for match in stored}

    def _stored_key(self, name: str) -> str | None:
        record = self._records.get(digest.of_value(name))
        if record is None:
            return None
        return record.partition(".")[0]

    def _last_key(self, name: str) -> str:
        """The key of a file that is gone."""
        return self._stored_key(name) or f"{digest.of_value(name)}-{_NEVER_READ}"

    def _present_key(self, name: str) -> str:
        """The key of the file as it is now, and a note of how it differs from what was read."""
        paths = self._paths[name]
        key = versions.key_of(name, paths)
        stored_key = self._stored_key(name)
        if stored_key is None or stored_key == key:
            return key
        if self._known_aliases.get(key) != stored_key:
            read = reading.stored_content(self.parts.folder / self._records[digest.of_value(name)])
            if read is None or not versions.still_hold(paths, read):
                self._note_change(name, read)
                return key
        self._aliases[key] = stored_key
        return stored_key

    def _note_change(self, name: str, read: versions.Content | None) -> None:
        if read is not None and versions.size_of(self._paths[name]) > read.size:
            self.grown.append(name)
        else:
            self.rewritten.append(name)

    @property
    def _alias_file(self) -> Path:
        """The stored key of each file whose time alone has changed. It spares their checksums."""
        return self.parts.folder / "aliases.json"

    def _read_aliases(self) -> dict[str, str]:
        with suppress(FileNotFoundError, NotADirectoryError, ValueError):
            return json.loads(self._alias_file.read_bytes())
        return {}

    def _nameless_vanished(self, read: list[str]) -> list[str]:
        """With the list of names damaged, any part that no present file explains may be a loss."""
        keys = [self._stored_key(name) for name in sorted(read)]
        if digest.of_value(keys) == self.store.attribute("files_digest"):
            return []
        explained = set(keys)
        return [
            f"the file of parts/{self.parts.path(key, rows).name}, whose stored name is damaged"
            for key, rows in self.parts.stored()
            if rows and key not in explained
        ]

    # What is on the disk.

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
            name: reading.rejection_reason(notes[key])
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
        if self._aliases != self._known_aliases:
            write_text(self._alias_file, json.dumps(self._aliases))
            self._known_aliases = self._aliases

    def source(self, block: int) -> reading.Source:
        """All that it takes to read a block."""
        name = self.names[block]
        paths = [str(path) for path in self._paths[name]]
        return reading.Source(block, name, self.keys[block], paths)

    def tasks(
        self,
        blocks: Sequence[int],
        definition: Definition,
        compute: reading.Read,
    ) -> Iterator[Task]:
        for block in blocks:
            yield reading.task(self.source(block), compute, definition.layout, self.parts)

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
