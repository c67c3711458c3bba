"""Blocks that wait, each in a file of its own, until they are packed into chunks.

These are blocks that are smaller than a chunk, or of unknown size. A part is
`parts/<key>.<rows>.npz`. It appears atomically and has zip's checksums, so it is its own marker,
and one listing gives every block's size. Long arrays are cut into pieces, so that a slice can be
read alone.
"""

import re
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tyndall.core.atomic import replacing
from tyndall.core.errors import RunError, passing_fault
from tyndall.hpc.layout import Arrays, Values, row_count
from tyndall.hpc.store import listing

_PIECE_ROWS = 2**14
_LABEL = "label"  # Unlike a piece, it has no slash in its name.
_PART = re.compile(r"(?P<key>[0-9a-f-]{8,})\.(?P<rows>\d+)\.npz")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError)


class PartSlice(NamedTuple):
    """Some consecutive rows of a part."""

    path: Path
    rows: range


@dataclass(frozen=True)
class Parts:
    """`parts/` in a job's output folder."""

    folder: Path

    def path(self, key: str, rows: int) -> Path:
        """Where the part with that key and row count is."""
        return self.folder / f"{key}.{rows}.npz"

    def stored(self) -> list[tuple[str, int]]:
        """Each part's key and row count. Of two with one key, the longer comes last."""
        return sorted((match["key"], int(match["rows"])) for match in listing(self.folder, _PART))

    def write(self, key: str, arrays: Arrays, label: str = "") -> None:
        """Store a part, whole or not at all. `label_of` gives back the label."""
        rows = row_count(arrays)
        pieces: dict[str, Values] = {}
        if label:
            pieces[_LABEL] = np.array(label)
        for name, values in arrays.items():
            for start in range(0, rows, _PIECE_ROWS):
                pieces[f"{name}/{start}"] = values[start : start + _PIECE_ROWS]
        self.folder.mkdir(exist_ok=True)
        with replacing(self.path(key, rows)) as draft, draft.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **pieces)

    def remove(self, parts: Iterable[tuple[str, int]]) -> None:
        """Delete parts, given as `stored` lists them."""
        for key, rows in parts:
            self.path(key, rows).unlink(missing_ok=True)

    def sweep(self) -> None:
        """Delete what killed writers left behind. Only for when nothing else is writing."""
        for path in self.folder.glob(".*.partial"):
            path.unlink(missing_ok=True)


def gather(slices: Sequence[PartSlice], names: Iterable[str]) -> Arrays:
    """Those variables of those slices, end to end."""
    pieces_by_name: dict[str, list[Values]] = {name: [] for name in names}
    for path, rows in slices:
        first_piece = rows.start - rows.start % _PIECE_ROWS
        try:
            with np.load(path) as part:
                for start in range(first_piece, rows.stop, _PIECE_ROWS):
                    wanted = slice(max(rows.start - start, 0), rows.stop - start)
                    for name, pieces in pieces_by_name.items():
                        pieces.append(part[f"{name}/{start}"][wanted])
        except _ZIP_ERRORS as error:
            raise RunError(f"{path} is damaged ({error}). Run `tyndall verify --repair`.") from None
    return {name: np.concatenate(pieces) for name, pieces in pieces_by_name.items()}


def label_of(path: Path) -> str:
    """The label that a part was stored with. Empty if it has none, or is damaged."""
    try:
        with path.open("rb") as file, np.load(file) as part:
            return str(part[_LABEL])
    except (*_ZIP_ERRORS, OSError, RuntimeError) as error:
        if passing_fault(error):
            raise
        return ""


def is_damaged(path: Path) -> bool:
    """Whether a part fails its checksums. A passing fault of the machine is raised instead."""
    try:
        with zipfile.ZipFile(path) as part:
            return part.testzip() is not None
    except (*_ZIP_ERRORS, OSError, RuntimeError) as error:
        if passing_fault(error):
            raise
        return True
