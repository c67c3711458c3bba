"""The CSV file of a watch, and the record beside it of what the watch has written and read.

The table is only ever added to, and only while its length and checksum are those on record. A batch
goes into the record first, and then into the table. So a restart can tell what a killed watch had
begun to write, and finish it.
"""

import io
import json
import os
import re
import warnings
import zlib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from tyndall.core.atomic import abandon, sync, write_text
from tyndall.core.errors import ResultWarning, UserError
from tyndall.io.csv_rows import append_csv

_CHUNK_BYTES = 2**22
_TORN_ROW = re.compile(rb"\d{4}-\d\d-\d\d \d\d:[^\n]{0,1000}")  # A row's start, with no end.


@dataclass(frozen=True)
class State:
    """The record of a watch, which is stored as JSON under these names.

    Attributes:
        settings: the options that the table is made with.
        length: the table's bytes, before the pending text.
        checksum: the CRC-32 of those bytes. The first release kept none.
        pending: a batch of rows that may be in the table in part.
        read: the bytes done of each particle file, with the pending rows.
        beams: what the chain had learnt by then.
    """

    settings: list[Any]
    length: int = 0
    checksum: int | None = None
    pending: str = ""
    read: dict[str, int] = field(default_factory=dict)
    beams: dict[str, dict[str, Any]] = field(default_factory=dict)


def record_folder(table: Path) -> Path:
    """Where the record of a table is kept. Lock it before opening a `LiveTable`."""
    return table.with_name(f".{table.name}.watch")


def require_own(table: Path) -> None:
    """Refuse a file that no watch has a record of."""
    if table.exists() and not (record_folder(table) / "state.json").exists():
        raise UserError(f"{table} already exists, and is not from a watch. Choose another name.")


class LiveTable:
    """Starts a table, or goes on with one that was made with the same `settings`."""

    def __init__(self, path: Path, settings: list[Any]) -> None:
        self._path = path
        self._state_file = record_folder(path) / "state.json"
        require_own(path)
        abandon(self._state_file)
        if path.exists():
            self.state = self._stored_state()
            if self.state.settings != settings:
                raise UserError(f"{path} was made with other options. Choose another name.")
            self._recover()
        else:
            self._save(State(settings, checksum=0))
            path.touch()
            sync(path.parent)
        self._seen = self._fingerprint()

    def append(self, rows: pd.DataFrame, read: dict[str, int], beams: dict[str, dict[str, Any]]) -> None:
        """Add rows, and record how far the watch has come with them."""
        if self._fingerprint() != self._seen:
            self._recover()
        text = io.BytesIO()
        append_csv(rows, text)
        batch = text.getvalue().decode()
        if self.state.length:
            _header, batch = batch.split("\n", 1)
        self._save(replace(self.state, pending=batch, read=read, beams=beams))
        self._write_pending(written=0)
        self._seen = self._fingerprint()

    def _stored_state(self) -> State:
        try:
            return State(**json.loads(self._state_file.read_bytes()))
        except (ValueError, TypeError):
            raise UserError(
                f"{self._state_file} is damaged, so {self._path} cannot go on. Choose another name."
            ) from None

    def _save(self, state: State) -> None:
        write_text(self._state_file, json.dumps(asdict(state)))
        self.state = state

    def _fingerprint(self) -> tuple[int, int, int]:
        """Changes whenever the table is written to or replaced."""
        try:
            status = self._path.stat()
        except FileNotFoundError:
            raise UserError(
                f"{self._path} was moved or deleted during the watch. Put it back, or start again."
            ) from None
        return status.st_ino, status.st_size, status.st_ctime_ns

    def _recover(self) -> None:
        """Check that the table is as the watch left it, and finish a batch that was interrupted."""
        pending = self.state.pending.encode()
        with self._path.open("rb") as file:
            checksum = _crc32(file, self.state.length)
            long_enough = file.tell() == self.state.length
            rest = file.read(len(pending) + _CHUNK_BYTES)
        intact = long_enough and self.state.checksum in (None, checksum)
        torn = not pending and _TORN_ROW.fullmatch(rest) is not None
        rest_is_explained = torn or pending.startswith(rest)
        if not (intact and rest_is_explained):
            raise UserError(f"{self._path} has been edited or replaced since the watch wrote it. Choose another name.")
        if torn:
            self._set_aside(rest)
        if self.state.checksum is None:
            message = f"{self._path} was begun by an earlier release, whose rows have no negative coatings."
            warnings.warn(message, ResultWarning, stacklevel=2)
            self._save(replace(self.state, checksum=checksum))
        if pending:
            self._write_pending(written=len(rest))

    def _set_aside(self, torn: bytes) -> None:
        """Half a row would spoil the next one. It may not be ours, so it is moved and not deleted."""
        kept = self._state_file.with_name("torn_rows.txt")
        _append(kept, torn + b"\n")
        os.truncate(self._path, self.state.length)
        warnings.warn(f"{self._path} ended in half a row, which is now in {kept}.", ResultWarning, stacklevel=2)

    def _write_pending(self, written: int) -> None:
        """Finish the pending batch, of which `written` bytes are in the table."""
        pending = self.state.pending.encode()
        _append(self._path, pending[written:])
        checksum = zlib.crc32(pending, self.state.checksum or 0)
        length = self.state.length + len(pending)
        self._save(replace(self.state, length=length, checksum=checksum, pending=""))


def _crc32(file: BinaryIO, length: int) -> int:
    """The checksum of a file's next `length` bytes."""
    checksum = 0
    for start in range(0, length, _CHUNK_BYTES):
        chunk = file.read(min(_CHUNK_BYTES, length - start))
        checksum = zlib.crc32(chunk, checksum)
    return checksum


def _append(path: Path, content: bytes) -> None:
    with path.open("ab") as file:
        file.write(content)
    sync(path)
